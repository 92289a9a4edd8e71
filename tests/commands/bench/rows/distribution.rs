//! How long rules take from the API server, and from Postgres, to the limiters.

use std::time::{Duration, Instant};

use futures::StreamExt;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use weir_core::OverrideSpec;
use weir_store::{Actor, Draft, Kind, Store};
use weir_tests::manifests::{manifest, rule};
use weir_tests::{Control, Kubernetes, Limiter, Nats, Plane, Postgres, http};

use crate::Settings;
use crate::arm::median;
use crate::report::{Line, latency};

const EDITS: usize = 200;
const KUBECTL_EDITS: usize = 100;
const RULES: usize = 1_000;
const OVERRIDES: usize = 9_000;
const STORED_OVERRIDES: usize = 100_000;
const PATIENCE: Duration = Duration::from_secs(900);

pub async fn apply_to_enforced(settings: &Settings) -> Vec<Line> {
    let (plane, limiters) = plane_with_three_limiters(settings).await;
    let (cluster, api) = (&plane.kubernetes, Api::of(&plane.kubernetes));
    cluster.apply(&plan("probe", 1).to_string());
    cluster.wait_until_ready(&["rlr/probe"]);

    let (mut enforced, mut ready, mut by_kubectl) = (Vec::new(), Vec::new(), Vec::new());
    for limit in 2..2 + EDITS {
        let edit =
            api.request(Method::PATCH, "ratelimitrules/probe").body(json!({"spec": {"limit": limit}}).to_string());
        let start = Instant::now();
        let edited = send(edit.header("content-type", "application/merge-patch+json")).await;
        until_enforced(&limiters, "probe", "nobody", limit).await;
        enforced.push(start.elapsed());
        let is_done = |status: &Value| status["observedGeneration"] == edited["metadata"]["generation"];
        until(Duration::from_millis(2), async || {
            let now = send(api.request(Method::GET, "ratelimitrules/probe")).await;
            is_done(&now["status"]) && is_ready(&now)
        })
        .await;
        ready.push(start.elapsed());
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    for limit in 1_000..1_000 + KUBECTL_EDITS {
        std::fs::write(&file, plan("probe", limit).to_string()).unwrap();
        let mut kubectl = tokio::process::Command::from(cluster.client("kubectl"));
        let start = Instant::now();
        let applying = kubectl.args(["apply", "--filename"]).arg(file.path()).output();
        let enforcing = async {
            until_enforced(&limiters, "probe", "nobody", limit).await;
            start.elapsed()
        };
        let (applied, elapsed) = tokio::join!(applying, enforcing);
        assert!(applied.unwrap().status.success());
        by_kubectl.push(elapsed);
    }
    vec![
        spread("From starting `kubectl apply` to enforced on 3 pods", by_kubectl, true),
        spread("The same from its request to the API server", enforced, true),
        spread("From that request to the Ready condition", ready, false),
    ]
}

pub async fn many_resources(settings: &Settings) -> Vec<Line> {
    let (mut plane, limiters) = plane_with_three_limiters(settings).await;
    plane.operator.process.terminate().await;
    let api = Api::of(&plane.kubernetes);
    let rules = (0..RULES).map(|index| ("ratelimitrules", plan(&format!("plan-{index}"), 100)));
    let overrides = (0..OVERRIDES)
        .map(|index| ("customeroverrides", manifest("CustomerOverride", &format!("c{index}"), json!(doubling(index)))));
    let create = |(plural, resource)| send(api.request(Method::POST, plural).json(&resource));
    futures::stream::iter(rules.chain(overrides)).map(create).buffer_unordered(16).count().await;

    let start = Instant::now();
    plane.operator.process.restart().await;
    // The first sync is one revision, so one resource stands for all.
    until_enforced(&limiters, &format!("plan-{}", RULES - 1), &format!("c{}", OVERRIDES - 1), 200).await;
    let enforced = start.elapsed();
    let writes = async || plane.operator.metrics().await.sum("weir_operator_status_writes_total", &[]);
    until(Duration::from_millis(250), async || writes().await >= (RULES + OVERRIDES) as f64).await;
    let mut ready = start.elapsed();
    for plural in ["ratelimitrules", "customeroverrides"] {
        while !send(api.request(Method::GET, plural)).await["items"].as_array().unwrap().iter().all(is_ready) {
            assert!(start.elapsed() < PATIENCE, "some {plural} never became Ready");
            ready = start.elapsed();
        }
    }
    vec![Line {
        measure: "10,000 resources, from the operator's start",
        target: "Synced in under 60 s",
        measured: format!(
            "Enforced on 3 pods in {:.1} s; all Ready in {:.1} s, after {} status writes; the operator holds {} MB",
            enforced.as_secs_f64(),
            ready.as_secs_f64(),
            writes().await,
            plane.operator.process.memory() / 1_000_000
        ),
        met: Some(ready < Duration::from_secs(60)),
    }]
}

pub async fn new_pod(settings: &Settings) -> Vec<Line> {
    settings.use_release_builds(&["weir-control"]);
    let (postgres, nats) = tokio::join!(Postgres::start(), Nats::start());
    let store = Store::new(&postgres.url()).unwrap();
    store.migrate().await.unwrap();
    let draft = |index| Draft::new(Kind::Override, &format!("{index:032x}"), &format!("c{index}"), &doubling(index));
    let mut drafts: Vec<_> = (0..STORED_OVERRIDES).map(|index| draft(index).unwrap()).collect();
    drafts.push(Draft::new(Kind::Rule, "probe", "probe", &plan("probe", 100)["spec"]).unwrap());
    let mut change = store.change(Actor::System).await.unwrap();
    change.put(&drafts).await.unwrap();
    change.commit().await.unwrap();

    let start = Instant::now();
    let control = Control::start(&postgres.url(), &nats.url()).await;
    let is_published = async || control.metrics().await.sum("weir_control_published_revision", &[]) > 0.0;
    until(Duration::from_millis(50), is_published).await;
    let published = start.elapsed();

    let (mut seconds, mut memory) = (Vec::new(), 0);
    for _ in 0..settings.runs {
        let start = Instant::now();
        let limiter = Limiter::builder().nats(&nats.url()).redis("none").start().await;
        seconds.push(start.elapsed().as_secs_f64());
        memory = limiter.process.memory();
        assert_eq!(limit_on(&limiter, "probe", &format!("c{}", STORED_OVERRIDES - 1)).await, 200);
    }
    let seconds = median(seconds);
    vec![Line {
        measure: "A new pod, with 100,000 overrides",
        target: "Ready in under 3 s",
        measured: format!(
            "{seconds:.2} s, holding {} MB; filling an empty NATS took {:.1} s, and weir-control holds {} MB",
            memory / 1_000_000,
            published.as_secs_f64(),
            control.process.memory() / 1_000_000
        ),
        met: Some(seconds < 3.0),
    }]
}

async fn plane_with_three_limiters(settings: &Settings) -> (Plane, Vec<Limiter>) {
    settings.use_release_builds(&["weir-operator", "weir-control"]);
    let plane = Plane::start().await;
    let limiters = Limiter::builder().nats(&plane.nats.url()).redis("none").start_many(3).await;
    (plane, limiters)
}

fn plan(name: &str, limit: usize) -> Value {
    let (algorithm, key) = ("TokenBucket", ["api_key"]);
    let spec = json!({
        "domain": "default", "match": {"plan": name}, "key": key, "algorithm": algorithm, "limit": limit, "window": "1m",
    });
    rule(name, spec)
}

fn doubling(index: usize) -> OverrideSpec {
    let (multiplier, expires_at) = (Some(2.0), "2999-01-01T00:00:00Z".parse().ok());
    OverrideSpec { multiplier, expires_at, ..OverrideSpec::new(&format!("c{index}"), "Launch day") }
}

async fn limit_on(limiter: &Limiter, plan: &str, customer: &str) -> Value {
    let look = json!({"attributes": {"plan": plan, "customer": customer, "api_key": "k"}, "cost": 0});
    limiter.post("/v1/check", look).await.body["limit"].take()
}

async fn until_enforced(limiters: &[Limiter], plan: &str, customer: &str, limit: usize) {
    for limiter in limiters {
        until(Duration::from_millis(1), async || limit_on(limiter, plan, customer).await == limit).await;
    }
}

/// Polls at a steady pace, since a pause that grew would be measured too.
async fn until(pause: Duration, mut is_done: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !is_done().await {
        assert!(start.elapsed() < PATIENCE, "gave up waiting");
        tokio::time::sleep(pause).await;
    }
}

fn is_ready(resource: &Value) -> bool {
    let mut conditions = resource["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

fn spread(measure: &'static str, mut times: Vec<Duration>, has_target: bool) -> Line {
    times.sort();
    let [p50, p99] = [50, 99].map(|percent| times[(times.len() * percent).div_ceil(100) - 1].as_micros() as f64);
    Line {
        measure,
        target: if has_target { "p50 under 100 ms, p99 under 500 ms" } else { "" },
        measured: format!("p50 {}, p99 {} ({} edits)", latency(p50), latency(p99), times.len()),
        met: has_target.then_some(p50 < 100_000.0 && p99 < 500_000.0),
    }
}

/// Weir's resources in the namespace `default`.
struct Api<'a> {
    cluster: &'a Kubernetes,
    client: reqwest::Client,
}

impl<'a> Api<'a> {
    fn of(cluster: &'a Kubernetes) -> Self {
        Self { cluster, client: http::client() }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("https://127.0.0.1:{}/apis/weir.dev/v1alpha1/namespaces/default/{path}", self.cluster.port);
        self.client.request(method, url).bearer_auth(&self.cluster.admin_token)
    }
}

async fn send(request: RequestBuilder) -> Value {
    request.send().await.unwrap().error_for_status().unwrap().json().await.unwrap()
}
