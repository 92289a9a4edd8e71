//! A timeout that blames Redis only for Redis's own time.

use std::pin::Pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::poll;

/// A timer that is this late shows that the process was not running.
const STALL: Duration = Duration::from_millis(3);

/// Waits for a reply for `timeout`, counted from when the request is on the socket.
pub(super) async fn within<F: Future>(timeout: Duration, mut reply: Pin<&mut F>) -> Option<F::Output> {
    if let Poll::Ready(reply) = poll!(reply.as_mut()) {
        return Some(reply);
    }
    // The connection's task now has the request, and stands ahead of this one in the run queue.
    go_to_back_of_queue().await;
    let start = Instant::now();
    if let Ok(reply) = tokio::time::timeout(timeout, reply.as_mut()).await {
        return Some(reply);
    }
    // Whatever stalled this process may have stalled the request too.
    if start.elapsed() > timeout + STALL
        && let Ok(reply) = tokio::time::timeout(STALL.min(timeout), reply.as_mut()).await
    {
        return Some(reply);
    }
    // A reply that has arrived needs a turn of the reactor, and one of the connection's task.
    for _ in 0..3 {
        tokio::task::yield_now().await;
        if let Poll::Ready(reply) = poll!(reply.as_mut()) {
            return Some(reply);
        }
    }
    None
}

/// Unlike `yield_now`, this costs no system call.
pub(super) async fn go_to_back_of_queue() {
    let mut has_waited = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
