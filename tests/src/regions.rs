//! Three regions 100 ms apart, each with its own Redis, NATS and limiter, and one control plane.

use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::installation::{Flags, Installation, put_rules};
use crate::{Limiter, Nats, Process, Proxy, Ready, Redis, eventually, free_port, tool};

/// The first has the control plane, and the others' NATS servers are leaf nodes of its own.
pub const NAMES: [&str; 3] = ["eu", "us", "ap"];
pub const STRATEGIES: [&str; 4] = ["Independent", "Share", "Home", "Synced"];
/// In each direction.
pub const DISTANCE: Duration = Duration::from_millis(100);

pub struct Regions {
    /// In the order of [`NAMES`].
    pub limiters: Vec<Limiter>,
    pub hub: Installation,
    /// Everything that crosses between regions.
    links: Vec<Proxy>,
    _leaves: Vec<(Redis, Process, NamedTempFile)>,
}

/// What a client got from one strategy.
pub struct Served {
    pub admitted: u64,
    pub degraded: u64,
    /// Outside the first region, and sorted.
    pub latencies: Vec<Duration>,
}

impl Regions {
    /// One rule for each strategy, which `{"strategy": <name>}` matches. `eu` is the home.
    pub async fn start(spec: Value) -> Self {
        let leaf_port = free_port();
        let nats_link = Proxy::start(leaf_port);
        // Told the hub's own address, a leaf would go round the proxy.
        let advertised = format!("advertise: \"127.0.0.1:{}\"", nats_link.port);
        let hub_config = config(&format!("leafnodes {{ listen: \"127.0.0.1:{leaf_port}\", {advertised} }}"));
        let nats = [("--config", hub_config.path().to_str().unwrap())];
        let flags = Flags { limiter: &[("--region", NAMES[0])], nats: &nats, ..Flags::default() };
        let mut hub = Installation::start(rules(&spec), 1, flags).await;

        let links = vec![nats_link, Proxy::start(hub.redis.port)];
        links.iter().for_each(|link| link.delay(DISTANCE));
        let leaves = join_all(NAMES[1..].iter().map(|name| leaf(name, links[0].port, links[1].port))).await;
        let (others, _leaves): (Vec<_>, _) = leaves.into_iter().unzip();
        Self { limiters: hub.limiters.drain(..).chain(others).collect(), hub, links, _leaves }
    }

    /// Changes all four rules, and waits until every region enforces them.
    pub async fn set_quota(&self, spec: Value) {
        let revision = async |limiter: &Limiter| limiter.metrics().await.sum("weir_rules_revision", &[]);
        let before = revision(&self.limiters[0]).await;
        put_rules(&self.hub.store, &rules(&spec)).await;
        for limiter in &self.limiters {
            eventually("the region has the new rules", async || revision(limiter).await > before).await;
        }
    }

    /// What each region has left for this key.
    pub async fn left_of_synced(&self, key: &str) -> Vec<u64> {
        let look = json!({"attributes": {"strategy": "Synced", "api_key": key}, "cost": 0});
        let answers = join_all(self.limiters.iter().map(|limiter| limiter.post("/v1/check", look.clone()))).await;
        answers.iter().map(|answer| answer.body["remaining"].as_u64().unwrap()).collect()
    }

    pub fn partition(&self) {
        self.links.iter().for_each(Proxy::cut);
    }

    pub fn heal(&self) {
        self.links.iter().for_each(|link| link.delay(DISTANCE));
    }

    /// Sends checks for one key, evenly over `period` and over the regions.
    pub async fn offer(&self, strategy: &str, checks: u32, period: Duration) -> Served {
        let mut ticks = tokio::time::interval(period / checks);
        // After a stall, the checks that were missed must not come as a burst.
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut sent = Vec::new();
        for (region, limiter) in self.limiters.iter().enumerate().cycle().take(checks as usize) {
            ticks.tick().await;
            let body = json!({"attributes": {"strategy": strategy, "api_key": "client"}});
            let (request, start) =
                (limiter.client.post(format!("{}/v1/check", limiter.url)).json(&body), Instant::now());
            sent.push(tokio::spawn(
                async move { (region, crate::limiter::Answer::to(request).await, start.elapsed()) },
            ));
        }
        let answers: Vec<_> = join_all(sent).await.into_iter().map(Result::unwrap).collect();
        let mut latencies: Vec<_> = answers.iter().filter(|(region, ..)| *region > 0).map(|&(.., took)| took).collect();
        latencies.sort_unstable();
        Served {
            admitted: answers.iter().filter(|(_, answer, _)| answer.allowed()).count() as u64,
            degraded: answers.iter().filter(|(_, answer, _)| answer.degraded()).count() as u64,
            latencies,
        }
    }
}

/// A window of one minute and a few milliseconds, chosen so that one begins about `from_now` from now. That spares
/// a wait for the full minute. Returns the window, and when it begins.
pub fn minute_that_begins_in(from_now: Duration) -> (String, tokio::time::Instant) {
    let (now, wait) = (jiff::Timestamp::now().as_millisecond(), from_now.as_millis() as i64);
    let until_next = |window: i64| window - now % window;
    let window = (60_000..61_000).min_by_key(|&window| (until_next(window) - wait).abs()).unwrap();
    (format!("{window}ms"), tokio::time::Instant::now() + Duration::from_millis(until_next(window) as u64 + 5))
}

fn rules(spec: &Value) -> Value {
    let rules = STRATEGIES.map(|strategy| {
        let mut spec = spec.clone();
        spec["match"] = json!({"strategy": strategy});
        spec["regions"] = match strategy {
            "Share" => json!({"strategy": strategy, "shares": {"eu": 34, "us": 33, "ap": 33}}),
            "Home" => json!({"strategy": strategy, "home": "eu"}),
            _ => json!({"strategy": strategy}),
        };
        (strategy.to_lowercase(), spec)
    });
    Value::Object(rules.into_iter().collect())
}

async fn leaf(name: &str, hub_port: u16, home_port: u16) -> (Limiter, (Redis, Process, NamedTempFile)) {
    let (redis, port) = (Redis::start().await, free_port());
    let file = config(&format!(
        "listen: \"127.0.0.1:{port}\"\nleafnodes {{ remotes: [{{ url: \"nats-leaf://127.0.0.1:{hub_port}\" }}] }}"
    ));
    let mut command = tool("nats-server");
    command.arg("--config").arg(file.path());
    let nats =
        Process::start(&format!("nats-server in {name}"), command, Ready::Log("Leafnode connection created")).await;
    let limiter = Limiter::builder().nats(&Nats::url_at(port)).redis(&redis.url()).flag("--region", name);
    let limiter =
        limiter.flag("--region-redis", format!("eu=redis://127.0.0.1:{home_port}")).flag("--region-timeout", "30s");
    (limiter.start().await, (redis, nats, file))
}

fn config(text: &str) -> NamedTempFile {
    let file = NamedTempFile::with_prefix("weir-nats-").unwrap();
    // Without this, NATS keeps JetStream's API from crossing a leaf connection.
    std::fs::write(&file, format!("{text}\ndefault_js_domain: {{\"$G\": \"\"}}")).unwrap();
    file
}
