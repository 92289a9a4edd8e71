//! Writes statuses: only those that differ, at once when someone may be waiting, and slowly otherwise.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use kube::api::{DynamicObject, Patch, PatchParams};
use kube::{Api, Client};
use prometheus_client::metrics::counter::Counter;
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use weir_store::Limiter;

use crate::crd;
use crate::events::{self, Events};
use crate::resource::{Resource, Resources};
use crate::status::{Facts, Status};

const WRITES_IN_FLIGHT: usize = 16;
/// Most rollouts end within this time, and then take one write instead of two.
const ROLLOUT_GRACE: Duration = Duration::from_secs(1);
/// A change in the number of limiters alone is written once that number has been steady for this long,
const SETTLE: Duration = Duration::from_secs(5);
/// and for this many resources a second.
const SLOW_WRITES: usize = 10;
/// How many statuses are worked out before new events get their turn.
const REVIEWS_AT_A_TIME: usize = 256;

pub struct Reporter {
    client: Client,
    events: Events,
    written: Counter,
    writes: JoinSet<Option<String>>,
    /// The version of each resource that was last patched. Nothing more is written until the watch brings a newer one.
    patched: HashMap<String, String>,
    urgent: VecDeque<String>,
    queued: HashSet<String>,
    /// What is left of a pass over all resources.
    pass: Vec<String>,
    wants_pass: bool,
    /// Resources that wait for limiters, and since when.
    rolling_out: HashMap<String, Instant>,
    /// Resources whose write can wait, and has had no turn yet.
    deferred: HashSet<String>,
    limiters_changed: Instant,
    slow_writes_left: usize,
}

impl Reporter {
    pub fn new(client: Client, written: Counter) -> Self {
        Self {
            events: Events::new(client.clone()),
            client,
            written,
            writes: JoinSet::new(),
            patched: HashMap::new(),
            urgent: VecDeque::new(),
            queued: HashSet::new(),
            pass: Vec::new(),
            wants_pass: false,
            rolling_out: HashMap::new(),
            deferred: HashSet::new(),
            limiters_changed: Instant::now(),
            slow_writes_left: 0,
        }
    }

    pub fn review(&mut self, id: String) {
        if self.queued.insert(id.clone()) {
            self.urgent.push_back(id);
        }
    }

    pub fn review_all(&mut self) {
        self.wants_pass = true;
    }

    pub fn limiters_are(&mut self, before: &[Limiter], now: &[Limiter]) {
        if before.len() != now.len() {
            self.limiters_changed = Instant::now();
        }
        fn progress(limiter: &Limiter) -> (&str, i64, &[String]) {
            (&limiter.epoch, limiter.revision, &limiter.refused)
        }
        if !before.iter().map(progress).eq(now.iter().map(progress)) {
            self.review_rollouts();
            self.review_all();
        }
    }

    /// Call once a second.
    pub fn tick(&mut self, resources: &Resources) {
        self.slow_writes_left = if self.limiters_changed.elapsed() >= SETTLE { SLOW_WRITES } else { 0 };
        let due: Vec<_> = self.deferred.iter().take(self.slow_writes_left).cloned().collect();
        due.into_iter().for_each(|id| self.review(id));
        self.review_rollouts();
        self.patched.retain(|id, version| resources.by_id.get(id).is_some_and(|now| now.version == *version));
        if self.pass.is_empty() && std::mem::take(&mut self.wants_pass) {
            self.pass.extend(resources.by_id.keys().cloned());
        }
    }

    /// Returns when [`Reporter::report`] has more to do.
    pub async fn progress(&mut self) {
        if self.writes.len() < WRITES_IN_FLIGHT && !(self.urgent.is_empty() && self.pass.is_empty()) {
            return tokio::task::yield_now().await;
        }
        match self.writes.join_next().await {
            Some(Ok(Some(failed))) => {
                self.patched.remove(&failed);
                self.review(failed);
            }
            Some(_) => {}
            None => std::future::pending().await,
        }
    }

    pub fn report(&mut self, resources: &Resources, facts: &Facts) {
        for _ in 0..REVIEWS_AT_A_TIME {
            if self.writes.len() >= WRITES_IN_FLIGHT {
                return;
            }
            let Some(id) = self.urgent.pop_front().or_else(|| self.pass.pop()) else { return };
            self.queued.remove(&id);
            self.deferred.remove(&id);
            let waiting_since = self.rolling_out.remove(&id).unwrap_or_else(Instant::now);
            let Some(resource) = resources.by_id.get(&id) else { continue };
            let Some(status) = Status::of(&id, resource, facts) else { continue };
            let is_rolling_out = status.is_rolling_out();
            if is_rolling_out {
                self.rolling_out.insert(id.clone(), waiting_since);
            }
            if resource.status.as_ref() == Some(&status)
                || self.patched.get(&id) == Some(&resource.version)
                || (is_rolling_out && waiting_since.elapsed() < ROLLOUT_GRACE)
            {
                continue;
            }
            if resource.status.as_ref().is_some_and(|earlier| status.can_wait_after(earlier)) {
                let Some(left) = self.slow_writes_left.checked_sub(1) else {
                    self.deferred.insert(id);
                    continue;
                };
                self.slow_writes_left = left;
            }
            self.write(id, resource, &status);
        }
    }

    fn review_rollouts(&mut self) {
        self.rolling_out.keys().cloned().collect::<Vec<_>>().into_iter().for_each(|id| self.review(id));
    }

    fn write(&mut self, id: String, resource: &Resource, status: &Status) {
        self.patched.insert(id.clone(), resource.version.clone());
        self.written.inc();
        let kind = crd::api_resource(resource.kind);
        let api = Api::<DynamicObject>::namespaced_with(self.client.clone(), &resource.namespace, &kind);
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": resource.version}, "status": status}));
        let (name, events, news) = (resource.name.clone(), self.events.sender(), events::between(resource, status));
        self.writes.spawn(async move {
            let params = PatchParams { field_manager: Some("weir-operator".to_owned()), ..PatchParams::default() };
            let error = match timeout(Duration::from_secs(30), api.patch_status(&name, &params, &patch)).await {
                Ok(Ok(_)) => {
                    news.into_iter().for_each(|event| drop(events.try_send(event)));
                    return None;
                }
                // The watch is about to bring what happened to it.
                Ok(Err(kube::Error::Api(status))) if matches!(status.code, 404 | 409) => return None,
                Ok(Err(error)) => error.to_string(),
                Err(elapsed) => elapsed.to_string(),
            };
            tracing::warn!(error, name, "cannot write a status");
            tokio::time::sleep(Duration::from_secs(2)).await;
            Some(id)
        });
    }
}
