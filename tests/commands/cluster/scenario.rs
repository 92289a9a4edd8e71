//! The life of one installation, from `helm install` with no values but the stand-in images, to its end.

use std::net::SocketAddr;
use std::process::Command;

use serde_json::{Value, json};
use weir_tests::limiter::Answer;
use weir_tests::manifests::rule;
use weir_tests::programs::output;
use weir_tests::{Metrics, eventually, eventually_eq, http, repository};

use crate::images::{BUSYBOX, tag_weir};
use crate::node::Node;
use crate::step;
use crate::traffic::Traffic;

pub const LIMITER: &str = "http://weir-limiter.weir.svc:8080";
const OVERRIDES: &str = "http://weir-control.weir.svc:8090/api/v1/overrides";
const LIMITERS: &str = "--selector=app.kubernetes.io/component=limiter";
const QUOTA: u64 = 1_000_000_000;

pub async fn play(node: &Node) {
    step("Installing into a namespace that enforces the restricted profile");
    node.kubectl(&["create", "namespace", "weir"]);
    node.kubectl(&["label", "namespace", "weir", "pod-security.kubernetes.io/enforce=restricted"]);
    ["volume-1", "volume-2", "volume-3"].into_iter().for_each(|name| node.add_volume(name));
    install(node);
    helm(node, &["test", "weir"]);

    step("Applying examples/rules.yaml, and getting a 429 through the Service");
    node.kubectl(&["apply", "--filename=examples/rules.yaml"]);
    let quota = json!({"match": {"plan": "load"}, "key": ["global"], "algorithm": "FixedWindow", "limit": QUOTA, "calendar": "Month"});
    node.apply(&rule("load", quota));
    wait_for_rules(node);
    the_free_plan_runs_out().await;

    step("Upgrading, and adding a limiter, under load");
    let token = admin_token(node);
    let checks = upgrade_under_load(node).await;
    assert_eq!(admin_token(node), token);
    assert_eq!(quota_used().await, Some(checks), "each check is counted once");

    step("Backing up and restoring as docs/backup.md says");
    grant(&token, "before-the-backup").await;
    run_documented(node, "Back up");
    grant(&token, "after-the-backup").await;
    run_documented(node, "Restore");
    node.apply(&rule(
        "later",
        json!({"match": {"plan": "later"}, "key": ["global"], "algorithm": "TokenBucket", "limit": 1, "window": "1s"}),
    ));
    wait_for_rules(node);
    eventually_eq("the backup is in force", vec!["before-the-backup"], async || granted(&token).await).await;

    step("Uninstalling");
    uninstall(node).await;
    assert_eq!(node.kubectl(&["get", "ratelimitrules", "--output=name"]).lines().count(), 6);

    step("Installing again on the old volumes, with the passwords lost");
    node.kubectl(&["delete", "--namespace=weir", "secret/weir-passwords"]);
    install(node);
    let new_token = admin_token(node);
    assert_ne!(new_token, token);
    eventually_eq("Postgres kept the override", vec!["before-the-backup"], async || granted(&new_token).await).await;
    eventually_eq("Redis kept the monthly quota", Some(checks), quota_used).await;
}

fn helm(node: &Node, arguments: &[&str]) {
    output(node.client("helm").args(arguments).args(["--namespace=weir", "--timeout=10m"]));
}

fn install(node: &Node) {
    let images = ["postgres", "nats", "redis"].map(|name| format!("{name}.image=localhost/{name}:stand-in")).join(",");
    // The timeout is long so that a stall of a busy machine does not make a check go uncounted.
    let values = format!("--set={images},test.image={BUSYBOX},limiter.settings.redisTimeout=10s");
    helm(node, &["install", "weir", "charts/weir", "--wait", &values]);
}

async fn uninstall(node: &Node) {
    helm(node, &["uninstall", "weir"]);
    wait_for_pods(node, "--selector=app.kubernetes.io/name=weir", 0).await;
}

fn wait_for_rules(node: &Node) {
    node.kubectl(&["wait", "--for=condition=Ready", "ratelimitrules", "--all", "--timeout=120s"]);
}

/// Waits until so many pods are left, counting those that are stopping, and returns their addresses.
async fn wait_for_pods(node: &Node, selector: &str, count: usize) -> Vec<String> {
    let list = |field: &str| {
        let format = format!("--output=jsonpath={{.items[{field}}}");
        node.kubectl(&["get", "pods", "--namespace=weir", selector, &format])
            .split_whitespace()
            .map(String::from)
            .collect::<Vec<_>>()
    };
    for stopping in list("?(@.metadata.deletionTimestamp)].metadata.name") {
        node.kubectl(&["wait", "--for=delete", "--namespace=weir", "pod", &stopping, "--timeout=120s"]);
    }
    eventually_eq("the old pods are gone", count, async || list("*].metadata.name").len()).await;
    list("*].status.podIP")
}

async fn the_free_plan_runs_out() {
    let (client, check) = (http::client(), json!({"attributes": {"plan": "free", "api_key": "k1"}, "cost": 60}));
    let send = async || Answer::to(client.post(format!("{LIMITER}/v1/check")).json(&check)).await;
    let (first, second) = (send().await, send().await);
    assert_eq!((first.status, first.degraded()), (200, false), "{first:?}");
    assert_eq!((second.status, &second.body["rule"]), (429, &json!("plan-free")), "{second:?}");
}

/// Returns how many checks were made.
async fn upgrade_under_load(node: &Node) -> u64 {
    tag_weir("next");
    let traffic = Traffic::start().await;
    helm(
        node,
        &["upgrade", "weir", "charts/weir", "--wait", "--reuse-values", "--set=image.tag=next,limiter.replicas=4"],
    );
    for address in wait_for_pods(node, LIMITERS, 4).await {
        let url = format!("http://{}", SocketAddr::new(address.parse().unwrap(), 8082));
        let from_envoy =
            async || Metrics::scrape(&url).await.sum("weir_checks_total", &[("interface", "envoy_ratelimit")]);
        eventually("Envoy uses every new pod", async || from_envoy().await > 0.0).await;
    }
    let (passed, failures) = traffic.stop().await;
    println!("{passed} checks passed, and {} failed.", failures.len());
    assert!(passed > 0 && failures.is_empty(), "{:#?}", &failures[..failures.len().min(10)]);
    passed
}

async fn quota_used() -> Option<u64> {
    let look = json!({"attributes": {"plan": "load"}, "cost": 0});
    let answer = http::client().post(format!("{LIMITER}/v1/check")).json(&look).send().await.ok()?;
    Some(QUOTA - answer.json::<Value>().await.ok()?["remaining"].as_u64()?)
}

fn admin_token(node: &Node) -> String {
    let format = r#"--output=go-template={{index .data "admin-token" | base64decode}}"#;
    node.kubectl(&["get", "--namespace=weir", "secret/weir-passwords", format])
}

async fn grant(token: &str, customer: &str) {
    let spec = json!({"customer": customer, "multiplier": 2, "permanent": true, "reason": "A test"});
    let answer = Answer::to(http::client().post(OVERRIDES).bearer_auth(token).json(&spec)).await;
    assert_eq!(answer.status, 201, "{answer:?}");
}

/// The customers that have an override; none while the control plane is away.
async fn granted(token: &str) -> Vec<String> {
    let page = async { http::client().get(OVERRIDES).bearer_auth(token).send().await?.json::<Value>().await };
    let page = page.await.unwrap_or_default();
    page["items"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|item| item["spec"]["customer"].as_str().unwrap().into())
        .collect()
}

/// Runs the first block of commands under a heading of docs/backup.md.
fn run_documented(node: &Node, heading: &str) {
    let commands = weir_tests::markdown::commands_under("docs/backup.md", heading);
    let kubectl = node.client("kubectl");
    let path = format!("{}:/usr/bin:/bin", repository(".tools/bin").display());
    let mut shell = Command::new("sh");
    shell.envs(kubectl.get_envs().filter_map(|(name, value)| Some((name, value?)))).env("PATH", path);
    output(shell.args(["-ec", &commands]).current_dir("/run"));
}
