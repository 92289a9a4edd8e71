//! Counters in Redis or Valkey: standalone, behind Sentinel, or in a Cluster.

mod address;
mod call;
mod deadline;
mod discovery;
mod lane;
mod router;
mod script;
mod shard;

use std::sync::Arc;
use std::time::Duration;

pub use address::RedisUrl;
pub(crate) use call::atomic_runs;
use lane::Lane;
use redis::{Cmd, Value};
use router::Router;
pub(crate) use script::Script;
use weir_core::{CounterKey, Op, Reading};

/// Hears how long each script call took, and whether it worked.
pub type CallObserver = Arc<dyn Fn(Duration, bool) + Send + Sync>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShardHealth {
    /// `host:port`.
    pub address: String,
    pub breaker_open: bool,
    /// In bytes. `None` if Redis does not tell, or has no limit.
    pub used_memory: Option<u64>,
    pub max_memory: Option<u64>,
}

/// Why Redis did not decide.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("Redis did not answer in time")]
    Timeout,
    #[error("Redis is unavailable")]
    Unavailable,
    #[error("too many checks are waiting for Redis")]
    QueueFull,
    #[error("Redis's reply is not the script's")]
    Garbled,
    #[error("{}", describe(.0))]
    Redis(Arc<redis::RedisError>),
}

fn describe(error: &redis::RedisError) -> String {
    match error.code() {
        Some("OOM") => format!("Redis is out of memory; raise its maxmemory ({error})"),
        _ => error.to_string(),
    }
}

impl From<redis::RedisError> for Failure {
    fn from(error: redis::RedisError) -> Self {
        Self::Redis(Arc::new(error))
    }
}

impl Failure {
    /// Redis is well, ran nothing, and points elsewhere.
    fn is_redirect(&self) -> bool {
        matches!(self, Self::Redis(error) if matches!(error.code(), Some("MOVED" | "ASK" | "TRYAGAIN")))
    }

    /// The keys lie on both sides of a slot that is moving. One at a time, they can be reached.
    pub(crate) fn wants_single_keys(&self) -> bool {
        matches!(self, Self::Redis(error) if error.code() == Some("TRYAGAIN"))
    }
}

/// One runtime's connections to one Redis.
pub(crate) struct RedisStore {
    router: Arc<Router>,
    lanes: Vec<Arc<Lane>>,
}

impl RedisStore {
    /// Its tasks run on the current runtime.
    pub fn start(url: RedisUrl, timeout: Duration, observer: Option<CallObserver>) -> Self {
        let router = Router::start(url, timeout);
        let lanes = (0..router.lane_count()).map(|index| Lane::new(index, router.clone(), observer.clone())).collect();
        Self { router, lanes }
    }

    pub async fn connect(&self) {
        self.router.connect().await;
    }

    /// Only the ops of one lane can be settled together.
    pub fn lane_of(&self, key: &CounterKey) -> usize {
        if self.lanes.len() == 1 { 0 } else { key.tag.into() }
    }

    pub fn is_available(&self, key: &CounterKey) -> bool {
        self.router.is_available(self.lane_of(key))
    }

    /// Settles the ops of one lane, all or nothing. They are on their way before the result is awaited.
    pub fn settle(&self, ops: Vec<Op>, at: Option<f64>) -> impl Future<Output = Result<Vec<Reading>, Failure>> + use<> {
        let answer = self.lanes[self.lane_of(&ops[0].key)].submit(ops, at);
        async { answer.await.unwrap_or(Err(Failure::Unavailable)) }
    }

    /// Settles one op, also while its slot is moving. It is on its way before the result is awaited.
    pub fn settle_one(&self, op: Op, at: Option<f64>) -> impl Future<Output = Result<Reading, Failure>> + use<> {
        let (lane, batched) = (self.lanes[self.lane_of(&op.key)].clone(), self.settle(vec![op], at));
        async move {
            match batched.await {
                Ok(readings) => Ok(readings[0]),
                Err(failure) if failure.wants_single_keys() => Box::pin(lane.send_alone(op, at)).await,
                Err(failure) => Err(failure),
            }
        }
    }

    /// Runs another script than the counting one, on keys with the first tag.
    pub async fn run_in_first_lane(&self, command: impl Fn(bool) -> Cmd) -> Result<Value, Failure> {
        self.router.run_script(0, &command).await
    }

    pub async fn delete(&self, key: CounterKey) -> Result<(), Failure> {
        self.router.delete(self.lane_of(&key), key).await
    }

    pub fn health(&self) -> Vec<ShardHealth> {
        self.router.health()
    }
}
