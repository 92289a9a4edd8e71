//! Takes the limiters' usage from NATS into Postgres. A batch is settled only once it is committed.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use weir_bus::usage::{Batch, Delivery, Inbox};

use super::rollup::Rollup;
use super::{Admin, PATIENCE};

/// After this many empty rounds the queue is opened again, in case NATS has lost it.
const QUIET_ROUNDS: u32 = 4;

impl Admin {
    pub async fn ingest_usage(self, replicas: usize) {
        let mut failures = 0_u32;
        loop {
            let reading = async { self.read(self.bus.usage_inbox(replicas).await?).await };
            match reading.await {
                Ok(()) => failures = 0,
                Err(error) => {
                    failures += 1;
                    // The first few are usual while NATS and Postgres start.
                    if failures % 120 == 10 {
                        tracing::warn!(%error, "usage is waiting");
                    }
                    sleep(Duration::from_millis(500)).await;
                }
            }
        }
    }

    async fn read(&self, inbox: Inbox) -> anyhow::Result<()> {
        let mut quiet = 0;
        while quiet < QUIET_ROUNDS {
            let deliveries = inbox.receive().await?;
            quiet = if deliveries.is_empty() { quiet + 1 } else { 0 };
            timeout(PATIENCE, self.settle(&deliveries)).await??;
        }
        Ok(())
    }

    async fn settle(&self, deliveries: &[Delivery]) -> anyhow::Result<()> {
        match self.apply(deliveries).await {
            // One bad batch must not hold up the others for ever. Its number stays missing, and so is shown.
            Err(error) if error.is_bad_value() => {
                for delivery in deliveries {
                    match self.apply(std::slice::from_ref(delivery)).await {
                        Err(error) if error.is_bad_value() => tracing::error!(%error, "dropped a batch of usage"),
                        result => result?,
                    }
                }
            }
            result => result?,
        }
        for delivery in deliveries {
            delivery.settle().await?;
        }
        Ok(())
    }

    async fn apply(&self, deliveries: &[Delivery]) -> weir_store::Result<()> {
        let read = |delivery: &Delivery| {
            delivery.batch().inspect_err(|error| tracing::error!(%error, "dropped a batch of usage")).ok()
        };
        let batches: Vec<Batch> = deliveries.iter().filter_map(read).collect();
        if batches.is_empty() {
            return Ok(());
        }
        let mut write = self.intake.write_usage().await?;
        let mut rollup = Rollup::new(self);
        for batch in batches {
            if write.claim(&batch.source, batch.number).await? {
                rollup.add(batch);
            }
        }
        rollup.write(&mut write).await?;
        write.commit().await
    }
}
