//! Answers the control plane's questions about counters. A look is no check, so it is in no metric and no usage.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use weir_bus::Bus;
use weir_bus::questions::{Answerer, Counter, Reading, RedisState};
use weir_engine::{Engine, ShardHealth};

use crate::limiter::Shared;

pub async fn answer(bus: Bus, shared: Arc<Shared>) {
    // Until it has rules, another limiter answers better.
    while !shared.state.is_ready() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    if let Err(error) = bus.answer(shared.region.as_deref(), &Counters(shared.engine.worker())).await {
        tracing::warn!(%error, "no longer answering weir-control");
    }
}

struct Counters(Engine);

impl Counters {
    /// Connects on the first question, so that a limiter that nobody asks holds no more connections.
    async fn engine(&self) -> &Engine {
        self.0.connect().await;
        &self.0
    }
}

impl Answerer for Counters {
    async fn look(&self, counter: &Counter) -> Option<Reading> {
        let check = counter.look(self.0.rules().rule(&counter.domain, &counter.rule)?);
        let outcome = self.engine().await.check(&check).await.ok()?.outcomes.pop()?;
        let figures = outcome.figures()?;
        Some(Reading {
            capacity: figures.limit as i64,
            remaining: figures.remaining as i64,
            reset_seconds: figures.reset_seconds as i64,
            degraded: outcome.degraded.is_some(),
        })
    }

    async fn reset(&self, counter: &Counter) -> Result<(), String> {
        let rules = self.0.rules();
        let plan = |rule| rules.plan(&counter.look(rule), Timestamp::now()).ok()?.outcomes.pop();
        let outcome = rules.rule(&counter.domain, &counter.rule).and_then(|rule| plan(rule));
        let key = outcome.ok_or("The limiter that answered does not enforce this rule now.")?.op.key;
        self.engine()
            .await
            .reset(key)
            .await
            .map_err(|failure| format!("The counter may not have been reset: {failure}."))
    }

    async fn redis(&self) -> Option<RedisState> {
        let shards = Some(self.0.shards()).filter(|shards| !shards.is_empty())?;
        let total =
            |bytes: fn(&ShardHealth) -> Option<u64>| shards.iter().map(|shard| Some(bytes(shard)? as i64)).sum();
        Some(RedisState {
            healthy: shards.iter().all(|shard| !shard.breaker_open),
            used_memory: total(|shard| shard.used_memory),
            max_memory: total(|shard| shard.max_memory),
        })
    }
}
