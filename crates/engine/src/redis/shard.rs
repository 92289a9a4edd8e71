//! One Redis primary: its connection, its circuit breaker, and the probe that closes the breaker again.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, Cmd, InfoDict, RedisError, RedisResult, Value};
use tokio::sync::{Notify, OnceCell};
use tokio::time::timeout;
use weir_core::{CounterKey, Op, Quota, Shape};

use super::address::Endpoint;
use super::call::Call;
use super::deadline::within;
use super::{Failure, ShardHealth};

const FAILURES_TO_OPEN: u32 = 3;
/// How long a connection may take to open, or stay silent, before it is given up.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);
const PROBE_WHILE_WELL: Duration = Duration::from_secs(1);
const PROBE_WHILE_FAILING: Duration = Duration::from_millis(50);

pub(super) struct Shard {
    pub endpoint: Endpoint,
    client: Client,
    timeout: Duration,
    /// Replaced by an empty cell when the connection is given up.
    connection: Mutex<Arc<OnceCell<MultiplexedConnection>>>,
    failures_in_a_row: AtomicU32,
    trouble: Arc<Notify>,
    /// Used and most, in bytes.
    memory: Mutex<[Option<u64>; 2]>,
}

impl Shard {
    /// `tag` is one of those that it serves. Nothing connects until there is a command to send.
    pub fn start(endpoint: Endpoint, client: Client, timeout: Duration, tag: u8) -> Arc<Self> {
        let shard = Arc::new(Self {
            endpoint,
            client,
            timeout,
            connection: Mutex::default(),
            failures_in_a_row: AtomicU32::new(0),
            trouble: Arc::default(),
            memory: Mutex::default(),
        });
        tokio::spawn(keep_probing(Arc::downgrade(&shard), shard.trouble.clone(), tag));
        shard
    }

    pub fn is_open(&self) -> bool {
        self.failures_in_a_row.load(Relaxed) >= FAILURES_TO_OPEN
    }

    pub fn health(&self) -> ShardHealth {
        let [used_memory, max_memory] = *self.memory.lock();
        ShardHealth { address: self.endpoint.to_string(), breaker_open: self.is_open(), used_memory, max_memory }
    }

    pub async fn connect(&self) -> RedisResult<()> {
        let cell = self.connection.lock().clone();
        cell.get_or_try_init(|| open(&self.client, None)).await.map(drop)
    }

    /// Runs a script, and moves the breaker. A command whose fate is unknown is never sent again.
    pub async fn run_script(self: &Arc<Self>, command: &impl Fn(bool) -> Cmd, asking: bool) -> Result<Value, Failure> {
        let result = match self.send(command(false), asking).await {
            Err(Failure::Redis(error)) if error.code() == Some("NOSCRIPT") => self.send(command(true), asking).await,
            result => result,
        };
        match &result {
            Err(failure) if !failure.is_redirect() => self.record_failure(failure),
            _ => self.record_success(),
        }
        result
    }

    pub async fn send(self: &Arc<Self>, command: Cmd, asking: bool) -> Result<Value, Failure> {
        let cell = self.connection.lock().clone();
        let mut connection = match cell.get() {
            Some(connection) => connection.clone(),
            None => {
                let connecting = Box::pin(cell.get_or_try_init(|| open(&self.client, None)));
                timeout(self.timeout, connecting).await.map_err(|_| Failure::Timeout)??.clone()
            }
        };
        let mut reply = Box::pin(async move {
            if !asking {
                return connection.send_packed_command(&command).await?.extract_error();
            }
            let mut both = redis::pipe();
            both.cmd("ASKING").add_command(command);
            connection.send_packed_commands(&both, 1, 1).await?.pop().unwrap_or(Value::Nil).extract_error()
        });
        let Some(result) = within(self.timeout, reply.as_mut()).await else {
            let shard = self.clone();
            tokio::spawn(async move {
                if !timeout(PATIENCE, reply).await.is_ok_and(|late| !late.is_err_and(|error| is_fatal(&error))) {
                    shard.give_up(&cell);
                }
            });
            return Err(Failure::Timeout);
        };
        Ok(result.inspect_err(|error| {
            if is_fatal(error) {
                self.give_up(&cell)
            }
        })?)
    }

    fn give_up(&self, cell: &Arc<OnceCell<MultiplexedConnection>>) {
        let mut current = self.connection.lock();
        if Arc::ptr_eq(&current, cell) {
            *current = Arc::default();
        }
    }

    fn record_failure(&self, cause: &Failure) {
        let before = self.failures_in_a_row.fetch_add(1, Relaxed);
        if before == 0 {
            self.trouble.notify_one();
        }
        if before + 1 == FAILURES_TO_OPEN {
            tracing::warn!(shard = %self.endpoint, %cause, "Redis is unavailable, so each rule's failMode decides");
        }
    }

    fn record_success(&self) {
        if self.failures_in_a_row.swap(0, Relaxed) >= FAILURES_TO_OPEN {
            tracing::info!(shard = %self.endpoint, "Redis is available again, and counting is exact");
        }
    }

    /// A look at a counter that nobody has. Redis refuses the script wherever it would refuse a write.
    async fn probe(self: &Arc<Self>, tag: u8) {
        if let Err(error) = self.connect().await {
            return self.record_failure(&error.into());
        }
        let quota = Quota { shape: Shape::Fixed, size: 1.0, limit: 1.0, window: 1e6 };
        let mut call = Call::new(None, 1);
        call.add(&[Op::forced(CounterKey { digest: [0; 12], tag }, quota, 0.0)]);
        let _ = self.run_script(&|with_source| call.command(with_source), false).await;
    }

    async fn read_memory(self: &Arc<Self>) {
        let reply = self.send(redis::cmd("INFO").arg("memory").take(), false).await.ok();
        let info = reply.and_then(|reply| redis::from_redis_value::<InfoDict>(reply).ok());
        *self.memory.lock() =
            ["used_memory", "maxmemory"].map(|field| info.as_ref()?.get(field).filter(|&bytes| bytes > 0));
    }
}

async fn keep_probing(shard: Weak<Shard>, trouble: Arc<Notify>, tag: u8) {
    let mut memory_is_due = Instant::now();
    while let Some(shard) = shard.upgrade() {
        shard.probe(tag).await;
        let is_well = shard.failures_in_a_row.load(Relaxed) == 0;
        if memory_is_due <= Instant::now() && shard.connection.lock().initialized() {
            memory_is_due = Instant::now() + 5 * PROBE_WHILE_WELL;
            shard.read_memory().await;
        }
        drop(shard);
        let _ = timeout(if is_well { PROBE_WHILE_WELL } else { PROBE_WHILE_FAILING }, trouble.notified()).await;
    }
}

pub(super) async fn open(client: &Client, response_timeout: Option<Duration>) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(2 * PATIENCE))
        .set_response_timeout(response_timeout)
        .set_pipeline_buffer_size(256);
    client.get_multiplexed_async_connection_with_config(&config).await
}

/// After `READONLY`, a new connection may reach the new primary behind the same name.
fn is_fatal(error: &RedisError) -> bool {
    error.is_io_error()
        || error.is_unrecoverable_error() && error.code().is_none()
        || matches!(error.code(), Some("READONLY" | "NOAUTH"))
}
