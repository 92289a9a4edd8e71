//! Adaptive limits: the publisher reads each such rule's query, and announces the factors that result.

mod governor;
mod prometheus;

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::Args;
use futures::future::join_all;
use jiff::Timestamp;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::{MissedTickBehavior, timeout, timeout_at};
use weir_bus::{Bus, Cut};
use weir_core::{AttributePolicy, Factors, Rule};
use weir_store::Store;

use self::governor::Governor;
use self::prometheus::Prometheus;

/// The oldest this many are governed, which keeps their factors within one NATS message.
const MAX_RULES: i64 = 1000;
/// A factor outlives its last reading by this many intervals, so that one failed query does not undo a cut.
const INTERVALS_TO_LAPSE: u32 = 6;
const SHORTEST_LIFETIME: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(next_help_heading = "Adaptive limits")]
pub struct AdaptiveConfig {
    /// The Prometheus that answers the queries of adaptive rules, such as http://prometheus:9090
    #[arg(long, env = "WEIR_PROMETHEUS", value_name = "URL", hide_env_values = true)]
    prometheus: Option<String>,

    /// How often each query is read
    #[arg(long, env = "WEIR_ADAPTIVE_INTERVAL", value_name = "DURATION", default_value = "10s", value_parser = interval)]
    adaptive_interval: Duration,
}

fn interval(text: &str) -> Result<Duration, String> {
    let range = Duration::from_millis(100)..=Duration::from_secs(600);
    Some(weir_core::parse_duration(text)?).filter(|time| range.contains(time)).ok_or_else(|| "use 100ms to 10m".into())
}

type Name = [(&'static str, String); 2];
type ByRule = Family<Name, Gauge<f64, AtomicU64>>;

pub struct Adapter {
    prometheus: Option<Prometheus>,
    interval: Duration,
    store: Store,
    bus: Bus,
    policy: AttributePolicy,
    /// What any replica last announced, from which a new publisher carries on.
    announced: watch::Receiver<Factors>,
    governed: HashMap<Name, Governed>,
    factor: ByRule,
    has_data: ByRule,
}

struct Governed {
    governor: Governor,
    last_reading: Instant,
    is_failing: bool,
}

impl Adapter {
    pub fn new(
        config: &AdaptiveConfig,
        store: Store,
        bus: Bus,
        policy: AttributePolicy,
        registry: &mut Registry,
    ) -> Result<Self> {
        let interval = config.adaptive_interval;
        let connect = |url| Prometheus::new(url, lifetime(interval) / 3);
        let prometheus = config.prometheus.as_deref().map(connect).transpose()?;
        let (factor, has_data) = (ByRule::default(), ByRule::default());
        registry.register("adaptive_factor", "The share of its limit that an adaptive rule has", factor.clone());
        registry.register("adaptive_has_data", "1 while an adaptive rule's query gives a value", has_data.clone());
        let (announced, governed) = (bus.factors(), HashMap::new());
        Ok(Self { prometheus, interval, store, bus, policy, announced, governed, factor, has_data })
    }

    /// Works only while `is_publisher`, so that limiters hear one opinion.
    pub async fn run(mut self, is_publisher: impl Fn() -> bool) {
        let mut ticks = tokio::time::interval(self.interval);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if !is_publisher() {
                self.governed.clear();
                self.factor.clear();
                self.has_data.clear();
            } else if let Err(error) = self.round().await {
                tracing::warn!(%error, "cannot adapt limits");
            }
        }
    }

    async fn round(&mut self) -> Result<()> {
        let lifetime = lifetime(self.interval);
        let objects = timeout(lifetime, self.store.adaptive_rules(MAX_RULES)).await??;
        let rules: Vec<_> = objects.iter().filter_map(|object| object.to_rule(&self.policy)).collect();
        // Slow queries must not keep the others' factors from being renewed.
        let deadline = tokio::time::Instant::now() + lifetime / 2;
        let loads = join_all(rules.iter().map(|rule| timeout_at(deadline, self.load(rule)))).await;

        let mut earlier = std::mem::take(&mut self.governed);
        let mut cuts = Vec::new();
        for (rule, load) in rules.iter().zip(loads) {
            let name = [("domain", rule.domain().to_owned()), ("rule", rule.name().to_owned())];
            let mut governed = earlier.remove(&name).unwrap_or_else(|| Governed {
                governor: Governor::starting_at(self.announced.borrow().of(rule, Timestamp::now())),
                last_reading: Instant::now(),
                is_failing: false,
            });
            cuts.extend(governed.update(rule, load.unwrap_or_else(|late| Err(late.into())), lifetime));
            self.factor.get_or_create(&name).set(governed.governor.factor);
            self.has_data.get_or_create(&name).set(if governed.is_failing { 0.0 } else { 1.0 });
            self.governed.insert(name, governed);
        }
        for gone in earlier.keys() {
            self.factor.remove(gone);
            self.has_data.remove(gone);
        }
        Ok(self.bus.announce(&cuts).await?)
    }

    /// The query's value over its target.
    async fn load(&self, rule: &Rule) -> Result<f64> {
        let prometheus = self.prometheus.as_ref().context("weir-control has no --prometheus")?;
        let adaptive = rule.spec().adaptive.as_ref().context("the rule is not adaptive")?;
        Ok(prometheus.highest(&adaptive.query).await? / adaptive.target)
    }
}

impl Governed {
    fn update(&mut self, rule: &Rule, load: Result<f64>, lifetime: Duration) -> Option<Cut> {
        let (domain, name) = (rule.domain(), rule.name());
        let was_failing = std::mem::replace(&mut self.is_failing, load.is_err());
        match load {
            Ok(load) => {
                self.governor.read(load, rule.spec().adaptive.as_ref()?.floor());
                self.last_reading = Instant::now();
            }
            Err(error) if !was_failing => {
                let error = format!("{error:#}");
                tracing::warn!(domain, rule = name, error, "an adaptive rule has no reading, and returns to its limit");
            }
            Err(_) => {}
        }
        let lifetime = lifetime.saturating_sub(self.last_reading.elapsed());
        if lifetime.is_zero() {
            self.governor = Governor::starting_at(1.0);
        }
        let factor = self.governor.factor;
        (factor < 1.0).then(|| Cut { domain: domain.to_owned(), rule: name.to_owned(), factor, lifetime })
    }
}

fn lifetime(interval: Duration) -> Duration {
    (interval * INTERVALS_TO_LAPSE).max(SHORTEST_LIFETIME)
}
