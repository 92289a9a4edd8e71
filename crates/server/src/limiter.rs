//! The one path from every face to the engine.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::anyhow;
use parking_lot::Mutex;
use weir_core::{AttributePolicy, Check, Decision, HeaderStyles, RuleSet};
use weir_engine::rule_files::Watcher;
use weir_engine::{Engine, EngineConfig};

use crate::Config;
use crate::gateway::HeaderReader;
use crate::log::SampledLog;
use crate::metrics::{Metrics, ThreadTally};
use crate::net::body::Reader;
use crate::net::tls::Tls;
use crate::net::token::Tokens;
use crate::refusal::Refusal;
use crate::usage::{Recorder, Usage};

const REGION: &str = "region";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    Http,
    ForwardAuth,
    EnvoyRateLimit,
    EnvoyExtAuthz,
}

impl Interface {
    pub const NAMES: [&str; 4] = ["http", "forward_auth", "envoy_ratelimit", "envoy_ext_authz"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// What all threads share.
pub struct Shared {
    pub engine: Engine,
    pub rule_files: OnceLock<Watcher>,
    pub state: State,
    pub metrics: Metrics,
    /// Set before the threads start, if there is a control plane to send it to.
    pub usage: OnceLock<Arc<Usage>>,
    pub policy: AttributePolicy,
    pub paid_plans: Vec<String>,
    pub region: Option<String>,
    /// How long ago each other region's ledger of Synced usage was read to its end.
    pub region_lags: Mutex<Vec<(String, Duration)>>,
    pub header_styles: HeaderStyles,
    pub header_reader: HeaderReader,
    pub tokens: Tokens,
    pub tls: Option<Tls>,
}

#[derive(Default)]
pub struct State {
    has_rules: AtomicBool,
    is_stopping: AtomicBool,
    revision: AtomicI64,
}

/// One thread's limiter.
pub struct Limiter {
    pub shared: Arc<Shared>,
    pub reader: Reader,
    /// The engine, with this thread's own connections to Redis.
    pub worker: Engine,
    tally: ThreadTally,
    log: SampledLog,
    usage: Option<Recorder>,
}

impl Shared {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let mut paid_plans: Vec<_> = config.paid_plans.iter().filter(|plan| !plan.is_empty()).cloned().collect();
        paid_plans.sort();
        paid_plans.dedup();
        let metrics = Metrics::default();
        let (calls, url) = (metrics.redis.clone(), config.redis.as_deref().map(str::trim).filter(|&url| url != "none"));
        let region = config.region.clone().filter(|region| !region.is_empty());
        let homes = config.region_redis.iter().flat_map(|list| list.split_whitespace()).map(|entry| {
            let (name, url) = entry
                .split_once('=')
                .filter(|(name, _)| !name.contains(':'))
                .ok_or("give a region and its URL, like eu=redis://host:6379")?;
            Ok((name.to_owned(), url.parse()?))
        });
        let engine = Engine::new(EngineConfig {
            redis: url.map(str::parse).transpose().map_err(|error| anyhow!("--redis: {error}"))?,
            redis_timeout: config.redis_timeout,
            region: region.clone(),
            region_redis: homes.collect::<Result<_, String>>().map_err(|error| anyhow!("--region-redis: {error}"))?,
            region_timeout: config.region_timeout,
            max_counters: config.max_counters,
            on_redis_call: Some(Arc::new(move |took, worked| calls.count(took, worked))),
        });
        Ok(Self {
            engine,
            rule_files: OnceLock::new(),
            state: State::default(),
            metrics,
            usage: OnceLock::new(),
            policy: config.policy.get(),
            paid_plans,
            region,
            region_lags: Mutex::default(),
            header_styles: config.headers,
            header_reader: HeaderReader::new(config.attribute.clone(), config.trusted_proxies.clone()),
            tokens: Tokens::new(&config.security.token)?,
            tls: Tls::new(&config.security)?,
        })
    }

    /// Puts a complete rule set in force.
    pub fn enforce(&self, rules: RuleSet, revision: i64) {
        self.engine.set_rules(rules);
        self.state.revision.store(revision, Ordering::Relaxed);
        self.state.has_rules.store(true, Ordering::Release);
    }
}

impl State {
    pub fn is_ready(&self) -> bool {
        self.has_rules() && !self.is_stopping.load(Ordering::Relaxed)
    }

    pub fn begin_stopping(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    pub fn revision(&self) -> i64 {
        self.revision.load(Ordering::Relaxed)
    }

    fn has_rules(&self) -> bool {
        self.has_rules.load(Ordering::Acquire)
    }
}

impl Limiter {
    /// Call it on the runtime that will use it.
    pub fn new(shared: Arc<Shared>) -> Self {
        let (worker, tally) = (shared.engine.worker(), shared.metrics.add_thread());
        let usage = shared.usage.get().map(|usage| usage.add_thread());
        Self { shared, reader: Reader::default(), worker, tally, log: SampledLog::default(), usage }
    }

    /// Decides, and holds the answer until a LeakyBucket's turn has come.
    pub async fn decide<'a>(&'a self, interface: Interface, check: &mut Check<'a>) -> Result<Decision, Refusal> {
        self.prepare(check)?;
        // The answer must still get back before the caller gives up.
        check.deadline = check.deadline.map(|deadline| deadline - deadline / 5);
        let start = Instant::now();
        let decision = self.worker.check(check).await?;
        self.observe(interface, check, &decision, start);
        let delay = decision.delay();
        if !delay.is_zero() {
            Box::pin(tokio::time::sleep(delay)).await;
        }
        Ok(decision)
    }

    /// Finds what `decide` would refuse, and charges nothing.
    pub fn rehearse<'a>(&'a self, check: &mut Check<'a>) -> Result<(), Refusal> {
        self.prepare(check)?;
        self.shared.engine.rules().plan(check, jiff::Timestamp::now())?;
        Ok(())
    }

    /// Counts and logs a refusal.
    pub fn refused(&self, interface: Interface, refusal: Refusal) -> Refusal {
        self.tally.lock().count_error(interface, refusal.reason);
        self.log.refusal(interface, &refusal);
        refusal
    }

    fn prepare<'a>(&'a self, check: &mut Check<'a>) -> Result<(), Refusal> {
        // With no rules yet, every check would pass.
        if !self.shared.state.has_rules() {
            return Err(Refusal::not_ready());
        }
        if let Some(region) = &self.shared.region {
            for part in check.parts.iter_mut().filter(|part| part.attributes.get(REGION).is_none()) {
                part.attributes.insert_text(REGION, region);
            }
        }
        Ok(())
    }

    /// Everything that learns of decisions is called from here, on the check's own thread.
    fn observe(&self, interface: Interface, check: &Check, decision: &Decision, start: Instant) {
        let now = Instant::now();
        self.tally.lock().count(interface, check, decision, now - start, &self.shared.paid_plans);
        self.log.decision(interface, check, decision, &self.shared.policy, now);
        if let Some(usage) = &self.usage {
            usage.record(check, decision, now - start);
        }
    }
}
