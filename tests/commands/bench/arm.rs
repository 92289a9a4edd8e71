//! One side of a comparison: a running system with its traffic, and what a run of it measures.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use serde_json::Value;
use weir_tests::limiter::LimiterBuilder;
use weir_tests::{Limiter, Process, Redis, RedisCluster, manifests, median};

use crate::traffic::{Interface, Traffic, header_of};
use crate::{Settings, wrk};

const WARM_UP: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub enum Store {
    Memory,
    Redis,
    Cluster,
}

pub struct Arm {
    pub traffic: Traffic,
    /// Where gRPC traffic goes. An address that is listed twice gets a double share.
    pub addresses: Vec<SocketAddr>,
    pub limiters: Vec<Limiter>,
    pub peer: Option<Process>,
    pub shards: Vec<Redis>,
}

/// Totals of one run.
#[derive(Clone, Default)]
pub struct Figures {
    pub seconds: f64,
    pub allowed: f64,
    pub denied: f64,
    pub failed: f64,
    /// Rules decided without Redis. Each is taken for a whole check, which errs against Weir.
    pub degraded: f64,
    pub p50_micros: f64,
    pub p99_micros: f64,
    pub worst_micros: f64,
    pub server_cpu_micros: f64,
    pub shard_cpu_micros: Vec<f64>,
}

/// Every run of one arm.
pub struct Runs(pub Vec<Figures>);

/// Counters that only grow.
struct Meters {
    degraded: f64,
    rules_applied: f64,
    server_cpu: Duration,
    shard_cpu: Vec<Duration>,
}

impl Arm {
    pub async fn weir(settings: &Settings, store: Store, rules: &[Value], traffic: Traffic) -> Self {
        Self::pods(settings, 1, store, Limiter::builder().rules(&manifests::file(rules)), traffic).await
    }

    /// Several limiters on one store. `builder` says where their rules come from.
    pub async fn pods(
        settings: &Settings,
        count: usize,
        store: Store,
        builder: LimiterBuilder,
        traffic: Traffic,
    ) -> Self {
        let (url, shards) = match store {
            Store::Memory => ("none".to_owned(), Vec::new()),
            Store::Redis => {
                let redis = Redis::start().await;
                (redis.url(), vec![redis])
            }
            Store::Cluster => {
                let cluster = RedisCluster::start().await;
                (cluster.url(), cluster.nodes)
            }
        };
        let mut builder =
            builder.redis(&url).flag("--threads", settings.threads).flag("--redis-timeout", &settings.redis_timeout);
        if matches!(traffic.interface, Interface::ExtAuthz | Interface::ForwardAuth) {
            for (name, _) in &traffic.attributes {
                builder = builder.flag("--attribute", format!("{name}={}", header_of(name)));
            }
        }
        let limiters = builder.start_many(count).await;
        let addresses = limiters.iter().map(|limiter| loopback(limiter.grpc_port)).collect();
        Self { traffic, addresses, limiters, peer: None, shards }
    }

    /// A server that we do not manage, so its CPU is not measured.
    pub fn at(address: SocketAddr, traffic: Traffic) -> Self {
        Self { traffic, addresses: vec![address], limiters: Vec::new(), peer: None, shards: Vec::new() }
    }

    pub async fn run(&self, duration: Duration) -> Figures {
        let before = self.meters().await;
        let figures = match self.traffic.interface {
            Interface::Json | Interface::ForwardAuth => wrk::run(&self.limiters[0].url, &self.traffic, duration),
            Interface::RateLimit | Interface::ExtAuthz => self.run_grpc(duration).await,
        };
        let after = self.meters().await;
        let applied = after.rules_applied - before.rules_applied;
        assert!(self.limiters.is_empty() || applied >= figures.answered(), "some checks matched no rule");
        let micros = |(after, before): (&Duration, &Duration)| after.saturating_sub(*before).as_secs_f64() * 1e6;
        Figures {
            degraded: after.degraded - before.degraded,
            server_cpu_micros: micros((&after.server_cpu, &before.server_cpu)),
            shard_cpu_micros: after.shard_cpu.iter().zip(&before.shard_cpu).map(micros).collect(),
            ..figures
        }
    }

    async fn run_grpc(&self, duration: Duration) -> Figures {
        let load = self.traffic.grpc_load(&self.addresses, duration);
        let outcome = tokio::task::spawn_blocking(move || load.run()).await.unwrap().expect("the server stays up");
        let [p50_micros, p99_micros, worst_micros] = [0.5, 0.99, 1.0].map(|at| outcome.latency(at).as_micros() as f64);
        Figures {
            seconds: outcome.elapsed.as_secs_f64(),
            allowed: outcome.allowed as f64,
            denied: outcome.denied as f64,
            failed: outcome.failed as f64,
            p50_micros,
            p99_micros,
            worst_micros,
            ..Figures::default()
        }
    }

    async fn meters(&self) -> Meters {
        let (mut degraded, mut rules_applied) = (0.0, 0.0);
        for limiter in &self.limiters {
            let metrics = limiter.metrics().await;
            degraded += metrics.sum("weir_degraded_decisions_total", &[]);
            rules_applied += metrics.sum("weir_rule_checks_total", &[]);
        }
        let servers = self.limiters.iter().map(|limiter| &limiter.process).chain(&self.peer);
        let shard_cpu = self.shards.iter().map(|shard| shard.process.cpu_time()).collect();
        Meters { degraded, rules_applied, server_cpu: servers.map(Process::cpu_time).sum(), shard_cpu }
    }
}

/// Warms each arm up, then runs them in turn, so that a slow spell of the machine falls on all of them.
pub async fn alternate(settings: &Settings, arms: &[&Arm]) -> Vec<Runs> {
    let mut all = Vec::new();
    for arm in arms {
        arm.run(WARM_UP).await;
        all.push(Runs(Vec::new()));
    }
    for _ in 0..settings.runs {
        for (arm, runs) in arms.iter().zip(&mut all) {
            runs.0.push(arm.run(settings.duration()).await);
        }
    }
    all
}

pub fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

impl Figures {
    pub fn answered(&self) -> f64 {
        self.allowed + self.denied
    }

    pub fn failures(&self) -> f64 {
        self.failed + self.degraded.min(self.answered())
    }

    /// Checks a second that were answered, and not degraded.
    pub fn rate(&self) -> f64 {
        (self.answered() - self.degraded).max(0.0) / self.seconds
    }
}

impl Runs {
    pub fn median(&self, figure: impl Fn(&Figures) -> f64) -> f64 {
        median(self.0.iter().map(figure).collect())
    }

    pub fn total(&self, figure: impl Fn(&Figures) -> f64) -> f64 {
        self.0.iter().map(figure).sum()
    }

    pub fn rate(&self) -> f64 {
        self.median(Figures::rate)
    }

    /// The server's CPU a check, in microseconds.
    pub fn server_cpu(&self) -> f64 {
        self.median(|run| run.server_cpu_micros / run.answered())
    }

    /// The CPU a check of all shards together, in microseconds.
    pub fn redis_cpu(&self) -> f64 {
        self.median(|run| run.shard_cpu_micros.iter().sum::<f64>() / run.answered())
    }
}
