//! Sends each call to the primary that serves its tag, and follows failovers and moving slots.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use redis::{Cmd, Value};
use tokio::sync::{Notify, SetOnce};
use tokio::time::{sleep, timeout};
use weir_core::{CounterKey, TAGS};

use super::address::{Endpoint, RedisUrl, Topology};
use super::discovery::Discovery;
use super::shard::{PATIENCE, Shard};
use super::{Failure, ShardHealth};

const MAX_REDIRECTS: usize = 3;
/// Sentinel may promote a replica while the old primary still takes writes, so this stays short.
const ASK_EVERY: Duration = Duration::from_millis(250);
const ASK_AT_MOST_EVERY: Duration = Duration::from_millis(100);

pub(super) struct Router {
    url: RedisUrl,
    timeout: Duration,
    /// By lane.
    routes: Mutex<Vec<Option<Arc<Shard>>>>,
    /// Shards that are importing a slot, and serve no lane yet.
    importing: Mutex<Vec<Arc<Shard>>>,
    first_discovery: SetOnce<()>,
    doubt: Arc<Notify>,
}

impl Router {
    pub fn start(url: RedisUrl, timeout: Duration) -> Arc<Self> {
        let lanes = if matches!(url.topology, Topology::Cluster) { TAGS.len() } else { 1 };
        let router = Arc::new(Self {
            url: url.clone(),
            timeout,
            routes: Mutex::new(vec![None; lanes]),
            importing: Mutex::default(),
            first_discovery: SetOnce::new(),
            doubt: Arc::default(),
        });
        tokio::spawn(keep_discovering(Arc::downgrade(&router), Discovery::new(url), router.doubt.clone()));
        router
    }

    /// Keys of one lane can share a call.
    pub fn lane_count(&self) -> usize {
        self.routes.lock().len()
    }

    /// False while a call is sure to fail at once.
    pub fn is_available(&self, lane: usize) -> bool {
        self.routes.lock()[lane].as_ref().map_or(!self.first_discovery.initialized(), |shard| !shard.is_open())
    }

    /// Returns when every shard is connected, or has had its chance.
    pub async fn connect(&self) {
        let _ = timeout(2 * PATIENCE, async {
            self.first_discovery.wait().await;
            futures::future::join_all(self.shards().iter().map(|shard| shard.connect())).await;
        })
        .await;
    }

    pub fn health(&self) -> Vec<ShardHealth> {
        let shards = self.shards();
        if shards.is_empty() {
            let address = self.url.seeds[0].to_string();
            return vec![ShardHealth { address, breaker_open: true, used_memory: None, max_memory: None }];
        }
        shards.iter().map(|shard| shard.health()).collect()
    }

    pub async fn run_script(&self, lane: usize, command: &impl Fn(bool) -> Cmd) -> Result<Value, Failure> {
        self.follow_redirects(lane, |shard, asking| async move { shard.run_script(command, asking).await }).await
    }

    pub async fn delete(&self, lane: usize, key: CounterKey) -> Result<(), Failure> {
        let command = || redis::cmd("DEL").arg(&key.redis_key()[..]).take();
        self.follow_redirects(lane, |shard, asking| async move { shard.send(command(), asking).await }).await.map(drop)
    }

    async fn follow_redirects<F: Future<Output = Result<Value, Failure>>>(
        &self,
        lane: usize,
        send: impl Fn(Arc<Shard>, bool) -> F,
    ) -> Result<Value, Failure> {
        if !self.first_discovery.initialized() {
            let _ = timeout(self.timeout, self.first_discovery.wait()).await;
        }
        let (mut shard, mut asking) = (self.routes.lock()[lane].clone().ok_or(Failure::Unavailable)?, false);
        for _ in 0..=MAX_REDIRECTS {
            if shard.is_open() {
                break;
            }
            let failure = match send(shard.clone(), asking).await {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            self.doubt.notify_one();
            let Failure::Redis(error) = &failure else { return Err(failure) };
            // A redirect proves that nothing ran, so sending again is safe.
            let Some((address, _)) = error.redirect_node() else { return Err(failure) };
            if !matches!(self.url.topology, Topology::Cluster) {
                tracing::warn!("this Redis is a Cluster; start its URL with redis+cluster://");
                return Err(failure);
            }
            let named = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
            let (host, port) = named.ok_or(Failure::Unavailable)?;
            asking = error.code() == Some("ASK");
            shard = self.shard_at(shard.endpoint.sibling(host, port), lane).ok_or(Failure::Unavailable)?;
            if asking {
                let mut importing = self.importing.lock();
                importing.retain(|other| other.endpoint != shard.endpoint);
                importing.push(shard.clone());
            } else {
                self.routes.lock()[lane] = Some(shard.clone());
            }
        }
        Err(Failure::Unavailable)
    }

    fn shards(&self) -> Vec<Arc<Shard>> {
        let mut shards: Vec<_> = self.routes.lock().iter().flatten().cloned().collect();
        shards.sort_unstable_by(|a, b| a.endpoint.cmp(&b.endpoint));
        shards.dedup_by(|a, b| Arc::ptr_eq(a, b));
        shards
    }

    fn shard_at(&self, endpoint: Endpoint, lane: usize) -> Option<Arc<Shard>> {
        let (routes, importing) = (self.routes.lock(), self.importing.lock());
        let known = routes.iter().flatten().chain(&*importing).find(|shard| shard.endpoint == endpoint).cloned();
        known.or_else(|| {
            let client = self.url.client(&endpoint, &self.url.login).ok()?;
            Some(Shard::start(endpoint, client, self.timeout, lane as u8))
        })
    }

    /// Returns whether anything changed.
    fn adopt(&self, primaries: Vec<Option<Endpoint>>) -> bool {
        let mut changed = false;
        for (lane, primary) in primaries.into_iter().enumerate() {
            if self.routes.lock()[lane].as_ref().map(|shard| &shard.endpoint) != primary.as_ref() {
                let shard = primary.and_then(|endpoint| self.shard_at(endpoint, lane));
                self.routes.lock()[lane] = shard;
                changed = true;
            }
        }
        self.importing.lock().retain(|shard| !changed && !shard.is_open());
        changed
    }
}

async fn keep_discovering(router: Weak<Router>, mut discovery: Discovery, doubt: Arc<Notify>) {
    let mut is_failing = false;
    while let Some(router) = router.upgrade() {
        let in_doubt = router.shards().iter().any(|shard| shard.is_open());
        match discovery.primaries(in_doubt).await {
            Ok(primaries) => {
                is_failing = false;
                if router.adopt(primaries) {
                    let primaries: Vec<_> = router.shards().iter().map(|shard| shard.endpoint.to_string()).collect();
                    tracing::debug!(?primaries, "counting on these Redis primaries");
                }
            }
            Err(cause) if !std::mem::replace(&mut is_failing, true) => {
                tracing::warn!(%cause, seeds = ?router.url, "cannot learn which Redis is the primary");
            }
            Err(_) => {}
        }
        let _ = router.first_discovery.set(());
        if matches!(router.url.topology, Topology::Standalone) {
            return;
        }
        drop(router);
        sleep(ASK_AT_MOST_EVERY).await;
        let _ = timeout(ASK_EVERY - ASK_AT_MOST_EVERY, doubt.notified()).await;
    }
}
