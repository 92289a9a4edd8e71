//! Keeps the bucket equal to Postgres, on whichever replica holds the lock.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use weir_bus::{Bucket, Bus, Revision};
use weir_store::{Changes, Position, Store};

use crate::metrics::Metrics;
use crate::{PATIENCE, entries};

const POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(250);
/// How often every object is compared, which also finds a row that was edited by hand.
const FULL_COMPARISON: Duration = Duration::from_secs(600);
/// A limiter that misses a deletion has to read everything again, so its marker stays for a while.
const MARKER_LIFETIME: Duration = Duration::from_secs(60);

pub async fn run(store: Store, bus: Bus, replicas: usize, metrics: Metrics) {
    let revisions = store.signals().revisions;
    let mut publisher = Publisher { store, bus, replicas, metrics, revisions };
    let mut last_error = String::new();
    loop {
        // A replica that is cut off from NATS leaves the lock to one that is not.
        if !publisher.bus.is_connected() {
            sleep(Duration::from_millis(50)).await;
            continue;
        }
        let began = Instant::now();
        if let Err(error) = publisher.take_turn().await {
            let error = error.to_string();
            if error != last_error || began.elapsed() > Duration::from_secs(60) {
                tracing::warn!(error, "not publishing; limiters keep the rules that they have");
            }
            last_error = error;
            publisher.metrics.publish_failures.inc();
        }
        publisher.metrics.publisher.set(0);
        sleep(RETRY).await;
    }
}

struct Publisher {
    store: Store,
    bus: Bus,
    replicas: usize,
    metrics: Metrics,
    revisions: watch::Receiver<()>,
}

impl Publisher {
    async fn take_turn(&mut self) -> Result<()> {
        let mut lock = self.store.publisher_lock().await?;
        timeout(PATIENCE, self.store.migrate()).await??;
        tokio::select! {
            () = lock.lost() => bail!("the connection that holds the lock was lost"),
            result = self.publish_until_error() => result,
        }
    }

    async fn publish_until_error(&mut self) -> Result<()> {
        ensure!(self.bus.is_connected(), "not connected to NATS");
        let mut bucket = Bucket::open(&self.bus, self.replicas).await?;
        tracing::info!("this replica is the publisher");
        self.metrics.publisher.set(1);
        let mut published = None;
        let (mut checked, mut compared) = (Instant::now(), Instant::now());
        loop {
            self.revisions.mark_unchanged();
            published = self.catch_up(&mut bucket, published).await?;
            let _ = timeout(POLL, self.revisions.changed()).await;

            if checked.elapsed() >= POLL {
                checked = Instant::now();
                if !bucket.is_as_left().await? {
                    tracing::warn!("the bucket was changed or replaced; repairing it from Postgres");
                    self.metrics.repairs.inc();
                    (bucket, published) = (Bucket::open(&self.bus, self.replicas).await?, None);
                }
                bucket.drop_markers_older_than(MARKER_LIFETIME).await?;
            }
            if compared.elapsed() >= FULL_COMPARISON {
                (compared, published) = (Instant::now(), None);
            }
        }
    }

    /// What came after `published`, or everything. `None` while the database has never had a rule set.
    async fn read(&self, bucket: &Bucket, published: Option<&Position>) -> Result<Option<Changes>> {
        if bucket.head().is_none() && !self.store.is_filled().await? {
            return Ok(None);
        }
        let mut changes = self.store.changes_since(published).await?;
        if changes.complete
            && let Some(head) = bucket.head()
            && !self.store.has_been_at(head.revision.number, &head.stamp).await?
        {
            self.begin_epoch(bucket).await?;
            changes = self.store.changes_since(None).await?;
        }
        Ok(Some(changes))
    }

    /// Publishes what came after `published`, or compares everything. Returns the new position.
    async fn catch_up(&self, bucket: &mut Bucket, published: Option<Position>) -> Result<Option<Position>> {
        // The lock lives on while this waits, so waiting for ever would keep every standby out too.
        let changes = timeout(PATIENCE, self.read(bucket, published.as_ref())).await??;
        let Some(Changes { position, complete, objects, mut removed }) = changes else { return Ok(None) };
        if published.as_ref() != Some(&position) {
            if complete {
                removed = bucket.ids().map(str::to_owned).collect();
            }
            let mut wanted: HashMap<_, _> = removed.into_iter().map(|id| (id, None)).collect();
            wanted.extend(objects.into_iter().map(entries::from_object));
            let revision = Revision { epoch: position.epoch.clone(), number: position.revision };
            bucket.publish(wanted, revision, position.stamp.clone()).await?;
            tracing::debug!(revision = position.revision, "published");
            self.metrics.published_revision.set(position.revision);
        }
        Ok(Some(position))
    }

    /// The bucket knows the resources better than this database does, until each operator has synced again.
    async fn begin_epoch(&self, bucket: &Bucket) -> Result<()> {
        tracing::warn!("the database was wiped or restored; keeping the published resources, and starting a new epoch");
        let entries = bucket.entries().await?;
        // Had the bucket been lost in the middle of that read, too few would have come back.
        ensure!(bucket.is_as_left().await?, "the bucket changed while it was read");
        let drafts = entries.into_iter().filter_map(|(id, entry)| entries::to_draft(&id, entry)).collect();
        self.store.begin_epoch(drafts, bucket.is_whole()).await?;
        self.metrics.epochs.inc();
        Ok(())
    }
}
