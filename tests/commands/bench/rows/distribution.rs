//! How long rules take from the API server, and from Postgres, to the limiters.

use std::time::{Duration, Instant};

use futures::StreamExt;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use weir_core::OverrideSpec;
use weir_store::{Actor, Draft, Kind, Store};
use weir_tests::manifests::{manifest, rule};
use weir_tests::{Control, Kubernetes, Limiter, Nats, Plane, Postgres, http, median};

use crate::Settings;
use crate::report::{Line, count, latency};

const EDITS: usize = 200;
const KUBECTL_EDITS: usize = 100;
const STORED_OVERRIDES: usize = 100_000;
const PATIENCE: Duration = Duration::from_secs(120);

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
        until_enforced(&limiters, limit).await;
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
            until_enforced(&limiters, limit).await;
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
    let (total, rules) = (settings.resources as usize, settings.resources as usize / 10);
    let (mut plane, limiters) = plane_with_three_limiters(settings).await;
    plane.operator.process.terminate().await;
    let api = Api::of(&plane.kubernetes);
    let create = |index| {
        let (plural, resource) = match index < rules {
            true => ("ratelimitrules", plan(&format!("plan-{index}"), 100)),
            false => ("customeroverrides", manifest("CustomerOverride", &format!("c{index}"), json!(doubling(index)))),
        };
        send(api.request(Method::POST, plural).json(&resource))
    };
    let start = Instant::now();
    futures::stream::iter(0..total).map(create).buffer_unordered(16).count().await;
    eprintln!("The API server took the resources in {:.1} s.", start.elapsed().as_secs_f64());

    let servers_cpu = || plane.kubernetes.api_server.cpu_time() + plane.kubernetes.etcd.cpu_time();
    let (start, cpu_before) = (Instant::now(), servers_cpu());
    plane.operator.process.restart().await;
    // The first sync is one revision, so one resource stands for all.
    let (last_plan, last_customer) = (format!("plan-{}", rules - 1), format!("c{}", total - 1));
    for limiter in &limiters {
        until(Duration::from_millis(50), async || limit_on(limiter, &last_plan, &last_customer).await == 200).await;
    }
    let enforced = start.elapsed();
    // Listing every resource would take the API server's time, so that waits until the operator says that it is done.
    let metric = async |name| plane.operator.metrics().await.sum(name, &[]);
    let is_done = async || metric("weir_operator_resources_ready").await == total as f64;
    while !is_done().await && start.elapsed() < PATIENCE {
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    let (elapsed, cpu) = (start.elapsed(), servers_cpu() - cpu_before);
    let mut ready = 0;
    for plural in ["ratelimitrules", "customeroverrides"] {
        let list = send(api.request(Method::GET, plural)).await;
        ready += list["items"].as_array().unwrap().iter().filter(|item| is_ready(item)).count();
    }
    vec![Line {
        measure: "Many resources, from the operator's start",
        target: "10,000 synced in under 60 s",
        measured: format!(
            "{} enforced on 3 pods in {:.1} s; {} Ready in {:.1} s, after {} status writes. The API server and etcd \
             used {:.1} s of CPU; the operator used {:.1} s, and holds {} MB",
            count(total as f64),
            enforced.as_secs_f64(),
            count(ready as f64),
            elapsed.as_secs_f64(),
            count(metric("weir_operator_status_writes_total").await),
            cpu.as_secs_f64(),
            plane.operator.process.cpu_time().as_secs_f64(),
            plane.operator.process.memory() / 1_000_000
        ),
        met: (total >= 10_000).then_some(ready == total && elapsed < Duration::from_secs(60)),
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

async fn until_enforced(limiters: &[Limiter], limit: usize) {
    for limiter in limiters {
        until(Duration::from_millis(1), async || limit_on(limiter, "probe", "nobody").await == limit).await;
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
