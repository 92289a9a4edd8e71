//! An adaptive rule before a backend that slows under load, with real Prometheus between them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};
use weir_store::{Draft, Kind, Store};
use weir_tests::limiter::Answer;
use weir_tests::{Control, Limiter, Nats, Postgres, Prometheus, eventually, eventually_eq, http};

use super::support::{admin, rule};

const LIMIT: u64 = 100;
/// The requests in one round at which the backend's latency is at its target.
const CAPACITY: u64 = 50;
const TARGET_SECONDS: f64 = 0.2;

/// Its latency follows from how many requests the last round let through, so a slow machine does not change it.
struct Backend {
    port: u16,
    requests: Arc<AtomicU64>,
    scrapes: Arc<AtomicU64>,
    rounds: u64,
}

impl Backend {
    async fn start() -> Self {
        let (requests, scrapes) = (Arc::<AtomicU64>::default(), Arc::<AtomicU64>::default());
        let (load, scraped) = (requests.clone(), scrapes.clone());
        let metrics = async move || {
            scraped.fetch_add(1, Ordering::Relaxed);
            let utilisation = load.load(Ordering::Relaxed) as f64 / CAPACITY as f64;
            format!("backend_latency_seconds {}\n", TARGET_SECONDS * utilisation.powi(2))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(metrics)).into_future());
        Self { port, requests, scrapes, rounds: 0 }
    }

    /// Offers this many requests on a fresh counter, and returns how many reached the backend.
    async fn round(&mut self, limiter: &Limiter, offered: u64) -> u64 {
        self.rounds += 1;
        let check = json!({"attributes": {"api_key": format!("round-{}", self.rounds)}});
        let answers = limiter.post("/v1/check/batch", json!(vec![check; offered as usize])).await.body;
        let admitted = answers.as_array().unwrap().iter().filter(|answer| answer["allowed"] == true).count() as u64;
        self.requests.store(admitted, Ordering::Relaxed);
        admitted
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_adaptive_limit_falls_comes_to_rest_and_returns() {
    let mut backend = Backend::start().await;
    let job = json!({"job_name": "backend", "static_configs": [{"targets": [format!("127.0.0.1:{}", backend.port)]}]});
    let config = json!({"global": {"scrape_interval": "100ms"}, "scrape_configs": [job]}).to_string();
    let (mut prometheus, postgres, nats) = tokio::join!(Prometheus::start(&config), Postgres::start(), Nats::start());
    let flags = ["--prometheus", &prometheus.url, "--adaptive-interval", "200ms"];
    let mut control = Control::with_flags(&postgres.url(), &nats.url(), &flags).await;
    let adaptive = json!({"query": "backend_latency_seconds", "target": TARGET_SECONDS});
    store_rules(&postgres, [("api", adaptive), ("typo", json!({"query": "sum(", "target": 1}))]).await;
    let limiter = Limiter::builder().nats(&nats.url()).redis("none").start().await;
    let factor = async |rule| limiter.metrics().await.sum("weir_adaptive_factor", &[("rule", rule)]);

    // A limit that swings would never stay the same for twenty scrapes.
    let mut steady = (0, 0);
    eventually("the limit rests just under the backend's capacity", async || {
        let (admitted, scrapes) = (backend.round(&limiter, LIMIT).await, backend.scrapes.load(Ordering::Relaxed));
        if admitted != steady.0 {
            steady = (admitted, scrapes);
        }
        (40..=CAPACITY).contains(&admitted) && scrapes >= steady.1 + 20
    })
    .await;
    eventually("the cut shows in the metrics and the admin API", async || {
        let shown = Answer::to(http::client().get(format!("{}/api/v1/rules", control.url)).bearer_auth(&control.token));
        shown.await.body["items"][0]["summary"].as_str().unwrap().contains("cut to") && factor("api").await < 1.0
    })
    .await;
    assert_eq!(factor("typo").await, 1.0);
    eventually("the log says why", async || control.process.log().contains("Prometheus refused the query")).await;

    backend.round(&limiter, 1).await;
    eventually_eq("the limit returns when the load ends", 1.0, async || factor("api").await).await;

    let overload = async || {
        backend.requests.store(10 * CAPACITY, Ordering::Relaxed);
        eventually_eq("the limit falls to its floor", 0.1, async || factor("api").await).await;
    };
    overload().await;
    prometheus.process.freeze();
    eventually_eq("the limit returns without data", 1.0, async || factor("api").await).await;
    prometheus.process.thaw();

    overload().await;
    control.process.kill();
    eventually_eq("the limit returns without a control plane", LIMIT, async || {
        backend.round(&limiter, 2 * LIMIT).await
    })
    .await;
}

async fn store_rules(postgres: &Postgres, rules: [(&str, Value); 2]) {
    let drafts = rules.map(|(name, adaptive)| {
        let manifest = rule("default", name, json!({"limit": LIMIT, "window": "400d", "adaptive": adaptive}));
        Draft::new(Kind::Rule, name, name, &manifest["spec"]).unwrap()
    });
    let mut change = Store::new(&postgres.url()).unwrap().change(admin()).await.unwrap();
    change.put(&drafts).await.unwrap();
    change.commit().await.unwrap();
}
