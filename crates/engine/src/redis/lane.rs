//! Batches checks without making them wait: whatever is ready goes in one call, and a lone check goes at once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use redis::Value;
use tokio::sync::oneshot;
use weir_core::{Op, Reading};

use super::call::{Call, Reply};
use super::deadline::go_to_back_of_queue;
use super::router::Router;
use super::{CallObserver, Failure};

const MAX_BATCH_OPS: usize = 128;
/// Enough to keep Redis busy while replies are read. More would only queue inside Redis, against the timeout.
const MAX_CALLS: usize = 4;
/// A check that is turned away is decided beside Redis's count, and its caller sends the next at once. Waiting costs
/// little more than the request already holds, and slows the caller down.
const MAX_QUEUED: usize = 131_072;

pub(super) type Answer = Result<Vec<Reading>, Failure>;

struct Job {
    ops: Vec<Op>,
    at: Option<f64>,
    answer: oneshot::Sender<Answer>,
}

/// The checks of one runtime that can share a call.
pub(super) struct Lane {
    index: usize,
    router: Arc<Router>,
    observer: Option<CallObserver>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Job>,
    senders: usize,
    /// A sender is about to take a batch, so a new job needs no other.
    has_taker: bool,
}

impl Lane {
    pub fn new(index: usize, router: Arc<Router>, observer: Option<CallObserver>) -> Arc<Self> {
        Arc::new(Self { index, router, observer, queue: Mutex::default() })
    }

    /// The ops run even if the answer is dropped.
    pub fn submit(self: &Arc<Self>, ops: Vec<Op>, at: Option<f64>) -> oneshot::Receiver<Answer> {
        let (answer, receiver) = oneshot::channel();
        let mut queue = self.queue.lock();
        if queue.jobs.len() >= MAX_QUEUED {
            let _ = answer.send(Err(Failure::QueueFull));
        } else {
            queue.jobs.push_back(Job { ops, at, answer });
            self.call_taker(&mut queue);
        }
        receiver
    }

    /// A call of its own, for a key whose slot is moving.
    pub async fn send_alone(&self, op: Op, at: Option<f64>) -> Result<Reading, Failure> {
        let (answer, receiver) = oneshot::channel();
        self.send(vec![Job { ops: vec![op], at, answer }], 1).await;
        Ok(receiver.await.unwrap_or(Err(Failure::Unavailable))?[0])
    }

    /// The new task runs after those that are ready now, so their checks join its batch.
    fn call_taker(self: &Arc<Self>, queue: &mut Queue) {
        if !queue.has_taker && queue.senders < MAX_CALLS && !queue.jobs.is_empty() {
            (queue.has_taker, queue.senders) = (true, queue.senders + 1);
            tokio::spawn(self.clone().send_batches());
        }
    }

    async fn send_batches(self: Arc<Self>) {
        loop {
            let (batch, op_count) = self.take_batch();
            if !batch.is_empty() {
                self.send(batch, op_count).await;
            }
            {
                let mut queue = self.queue.lock();
                if queue.has_taker || queue.jobs.is_empty() {
                    queue.senders -= 1;
                    return;
                }
                queue.has_taker = true;
            }
            go_to_back_of_queue().await;
        }
    }

    fn take_batch(self: &Arc<Self>) -> (Vec<Job>, usize) {
        let mut queue = self.queue.lock();
        let (mut batch, mut op_count) = (Vec::<Job>::with_capacity(queue.jobs.len().min(MAX_BATCH_OPS)), 0);
        while op_count < MAX_BATCH_OPS
            && let Some(job) = queue.jobs.pop_front_if(|job| batch.first().is_none_or(|first| first.at == job.at))
        {
            op_count += job.ops.len();
            batch.push(job);
        }
        queue.has_taker = false;
        self.call_taker(&mut queue);
        (batch, op_count)
    }

    async fn send(&self, mut batch: Vec<Job>, op_count: usize) {
        let mut call = Call::new(batch[0].at, op_count);
        batch.iter().for_each(|job| call.add(&job.ops));
        let start = Instant::now();
        let result = self.router.run_script(self.index, &|with_source| call.command(with_source)).await;
        if let Some(observer) = self.observer.as_ref().filter(|_| !matches!(result, Err(Failure::Unavailable))) {
            observer(start.elapsed(), result.as_ref().err().is_none_or(Failure::is_redirect));
        }
        let mut reply = match &result {
            Ok(Value::BulkString(bytes)) => Reply::new(bytes).ok_or(Failure::Garbled),
            Ok(_) => Err(Failure::Garbled),
            Err(failure) => Err(failure.clone()),
        };
        if matches!(reply, Err(Failure::Timeout)) {
            // These have been waiting for the same silent Redis.
            batch.extend(self.queue.lock().jobs.drain(..));
        }
        for Job { ops, answer, .. } in batch {
            let _ = answer.send(match &mut reply {
                Ok(reply) => reply.read(&ops).ok_or(Failure::Garbled),
                Err(failure) => Err(failure.clone()),
            });
        }
    }
}
