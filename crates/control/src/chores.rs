//! What every replica does in the background. Doing any of it twice does no harm.

use std::time::{Duration, Instant};

use futures::StreamExt;
use jiff::Timestamp;
use tokio::time::{sleep, timeout};
use weir_bus::{Bus, Heartbeat};
use weir_store::{Limiter, Position, Store};

use crate::PATIENCE;
use crate::metrics::Metrics;

const TICK: Duration = Duration::from_secs(1);
const PRUNE_EVERY: Duration = Duration::from_secs(600);

/// Migrates, then audits expiries, prunes history and keeps the gauges current.
pub async fn keep_house(store: Store, bus: Bus, metrics: Metrics) {
    store.migrate_when_reachable().await;
    let mut earlier: Option<Position> = None;
    let mut pruned = Instant::now();
    loop {
        let round = async {
            store.record_expiries().await?;
            let (position, live) = (store.position().await?, store.live_limiters().await?);
            // Measured against the last round, so that a rollout under way counts no limiter as behind.
            let due = earlier.take().filter(|due| due.epoch == position.epoch).unwrap_or_else(|| position.clone());
            let behind = live.iter().filter(|limiter| !limiter.has_reached(&due.epoch, due.revision));
            metrics.limiters_behind.set(behind.count() as i64);
            metrics.limiters.set(live.len() as i64);
            metrics.revision.set(position.revision);
            earlier = Some(position);
            if pruned.elapsed() > PRUNE_EVERY {
                pruned = Instant::now();
                store.prune_history().await?;
            }
            anyhow::Ok(())
        };
        let result = timeout(PATIENCE, round).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let was_up = metrics.postgres_up.set(result.is_ok().into()) == 1;
        if let (Err(error), true) = (result, was_up) {
            tracing::warn!(%error, "waiting for Postgres");
        }
        metrics.nats_up.set(bus.is_connected().into());
        sleep(TICK).await;
    }
}

pub async fn record_heartbeats(store: Store, bus: Bus) {
    let Ok(heartbeats) = bus.heartbeats().await else { return };
    // A batch holds what queued up during the last write, of which only each limiter's latest is kept.
    let mut batches = heartbeats.map(to_row).ready_chunks(1024);
    while let Some(batch) = batches.next().await {
        if let Ok(Err(error)) = timeout(PATIENCE, store.record_heartbeats(&batch)).await {
            tracing::debug!(%error, "cannot record heartbeats");
        }
    }
}

fn to_row(heartbeat: Heartbeat) -> Limiter {
    let Heartbeat { limiter, sequence, revision, refused, redis_up, leaving } = heartbeat;
    Limiter {
        id: limiter.id,
        name: limiter.name,
        region: limiter.region,
        version: limiter.version,
        sequence,
        epoch: revision.epoch,
        revision: revision.number,
        refused,
        redis_up,
        leaving,
        seen_at: Timestamp::now(),
    }
}
