//! One loop for both kinds. Whatever changed while it was busy goes to Postgres as one revision.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep_until, timeout};
use weir_store::{Actor, Limiter, Store};

use crate::RETRY;
use crate::metrics::Metrics;
use crate::mirror::Mirror;
use crate::reporter::Reporter;
use crate::resource::{self, Resources, Touched};
use crate::status::Facts;
use crate::verdict::{Judge, Step};

const POLL: Duration = Duration::from_secs(1);
/// A connection to a database that has vanished may never answer.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Reconciler<'a> {
    client: &'a Client,
    store: &'a Store,
    judge: &'a Judge,
    metrics: &'a Metrics,
    resources: Resources,
    mirror: Mirror,
    reporter: Reporter,
    limiters: Vec<Limiter>,
    /// Ids on which the cluster and the database may disagree.
    unsynced: HashSet<String>,
    cluster_uid: Option<String>,
    /// Whether the database that the mirror shows knows that this cluster has its name.
    claimed: bool,
    /// Why the last sync failed, and when to try again.
    failure: Option<(String, Instant)>,
}

/// What has to be read from Postgres again.
#[derive(Clone, Copy, Default, PartialEq)]
struct Stale {
    objects: bool,
    limiters: bool,
}

impl<'a> Reconciler<'a> {
    pub fn new(client: &'a Client, store: &'a Store, judge: &'a Judge, metrics: &'a Metrics) -> Self {
        Self {
            client,
            store,
            judge,
            metrics,
            resources: Resources::default(),
            mirror: Mirror::default(),
            reporter: Reporter::new(client.clone(), metrics.status_writes.clone()),
            limiters: Vec::new(),
            unsynced: HashSet::new(),
            cluster_uid: None,
            claimed: false,
            failure: None,
        }
    }

    pub async fn run(mut self) {
        // Read by a task of its own, so that events pile up into a batch while Postgres is being written.
        let (sender, mut events) = tokio::sync::mpsc::channel(4096);
        let mut watching = resource::watch(self.client);
        let mut watcher = tokio::task::JoinSet::new();
        watcher.spawn(async move {
            while let Some(event) = watching.next().await
                && sender.send(event).await.is_ok()
            {}
        });
        let mut signals = self.store.signals();
        let mut poll = interval(POLL);
        poll.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut batch, mut stale) = (Vec::new(), Stale::default());
        loop {
            let retry_at = self.failure.as_ref().map(|(_, at)| *at);
            tokio::select! {
                () = sleep_until(retry_at.unwrap_or_else(Instant::now)), if retry_at.is_some() => stale.objects = true,
                count = events.recv_many(&mut batch, 4096) => assert!(count > 0, "the watch has ended"),
                Ok(()) = signals.revisions.changed() => stale.objects = true,
                Ok(()) = signals.limiters.changed() => stale.limiters = true,
                () = self.reporter.progress() => {}
                _ = poll.tick() => {
                    stale = Stale { objects: true, limiters: true };
                    self.tick();
                }
            }
            for (kind, event) in batch.drain(..) {
                for touched in self.resources.absorb(self.judge, kind, event) {
                    match touched {
                        Touched::Spec(id) => drop(self.unsynced.insert(id)),
                        Touched::Status(id) => self.reporter.review(id),
                    }
                }
            }
            if !self.resources.are_complete() {
                continue;
            }
            let is_backing_off = retry_at.is_some_and(|at| Instant::now() < at);
            if !is_backing_off && (stale != Stale::default() || !self.unsynced.is_empty()) {
                self.sync_or_record_failure(std::mem::take(&mut stale)).await;
            }
            let failure = self.failure.as_ref().map(|(message, _)| message.as_str());
            let facts = Facts { mirror: &self.mirror, limiters: &self.limiters, failure, now: jiff::Timestamp::now() };
            self.reporter.report(&self.resources, &facts);
        }
    }

    fn tick(&mut self) {
        if self.mirror.passed_a_start_or_end(jiff::Timestamp::now()) {
            self.reporter.review_all();
        }
        self.reporter.tick(&self.resources);
        let statuses = self.resources.by_id.values().filter_map(|resource| resource.status.as_ref());
        self.metrics.resources_ready.set(statuses.clone().filter(|status| status.is_ready()).count() as i64);
        self.metrics.resources_invalid.set(statuses.filter(|status| status.is_invalid()).count() as i64);
        self.metrics.resources.set(self.resources.by_id.len() as i64);
    }

    async fn sync_or_record_failure(&mut self, stale: Stale) {
        let result = timeout(PATIENCE, self.sync(stale)).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let Err(error) = result else {
            if self.failure.take().is_some() {
                tracing::info!("in sync with Postgres again");
                self.reporter.review_all();
            }
            return;
        };
        if error.downcast_ref().is_some_and(weir_store::Error::is_missing_table) {
            self.store.migrate_when_reachable().await;
        }
        let message = error.to_string();
        if self.failure.as_ref().is_none_or(|(earlier, _)| *earlier != message) {
            tracing::warn!(error = message, "cannot sync; limiters keep the rules that they have");
        }
        self.metrics.sync_failures.inc();
        self.failure = Some((message, Instant::now() + RETRY));
        self.reporter.review_all();
    }

    async fn sync(&mut self, stale: Stale) -> Result<()> {
        let is_recovering = self.failure.is_some() || self.mirror.position.is_none();
        if stale.objects || is_recovering {
            self.read_objects().await?;
        }
        if self.write().await? {
            self.read_objects().await?;
        }
        if stale.limiters || is_recovering {
            let limiters = self.store.live_limiters().await?;
            self.reporter.limiters_are(&self.limiters, &limiters);
            self.limiters = limiters;
        }
        Ok(())
    }

    /// Whoever changed one of this cluster's rows, it is compared with its resource again.
    async fn read_objects(&mut self) -> Result<()> {
        let changes = self.store.changes_since(self.mirror.position.as_ref()).await?;
        if self.mirror.position.as_ref() == Some(&changes.position) {
            return Ok(());
        }
        if changes.complete {
            self.claimed = false;
            self.unsynced.extend(self.resources.by_id.keys().cloned());
        }
        self.unsynced.extend(self.mirror.apply(changes, self.judge));
        self.reporter.review_all();
        Ok(())
    }

    /// Returns whether it made a revision. The first one also sweeps away the rows that have no resource.
    async fn write(&mut self) -> Result<bool> {
        let (mut drafts, mut removals) = (Vec::new(), Vec::new());
        for id in &self.unsynced {
            match self.judge.step(self.resources.by_id.get(id), self.mirror.own(id)) {
                Step::Keep => {}
                Step::Put(draft) => drafts.push(draft.clone()),
                Step::Remove => removals.push(id.clone()),
            }
        }
        let is_needed = !self.claimed || !drafts.is_empty() || !removals.is_empty();
        if is_needed && let Some(known) = self.mirror.position.clone() {
            let (cluster, uid) = (&self.judge.cluster, self.cluster_uid().await?);
            let mut change = self.store.change(Actor::Kubernetes { cluster: cluster.clone() }).await?;
            // A few changes on top of a database that was just wiped would look like a whole rule set.
            ensure!(change.follows(&known).await?, "the database was wiped or restored; reading it again");
            change.claim_cluster(cluster, &uid).await?;
            change.remove(&removals).await?;
            change.put(&drafts).await?;
            let revision = change.commit().await?;
            tracing::info!(revision, stored = drafts.len(), removed = removals.len(), "synced");
            self.claimed = true;
        }
        self.unsynced.drain().for_each(|id| self.reporter.review(id));
        Ok(is_needed)
    }

    async fn cluster_uid(&mut self) -> Result<String> {
        if self.cluster_uid.is_none() {
            self.cluster_uid = Api::<Namespace>::all(self.client.clone()).get("kube-system").await?.uid();
        }
        Ok(self.cluster_uid.clone().unwrap_or_default())
    }
}
