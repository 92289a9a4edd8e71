//! The real programs, given exactly what the chart gives its pods.

use std::fs;

use regex::Regex;
use serde_json::{Value, json};
use weir_tests::limiter::Answer;
use weir_tests::manifests::{manifest, rule};
use weir_tests::{
    Certificates, Kubernetes, Nats, Postgres, Prometheus, Redis, eventually, eventually_eq, http, repository,
};

use super::pod::{Pod, make_passwords, secret};
use super::{alerts, helm, list, read_yaml, text};

const VALUES: &str = "--values=tests/it/chart/external.yaml";

#[tokio::test]
async fn with_external_servers_over_tls_the_operator_works_under_its_own_account_and_rules_are_enforced() {
    let certificates = Certificates::generate();
    let [ca, certificate, key] =
        [&certificates.ca, &certificates.certificate, &certificates.key].map(|path| path.to_str().unwrap());
    let nats_flags = ["--tls", "--tlscert", certificate, "--tlskey", key, "--user", "weir", "--pass", "hunter2"];
    let (kubernetes, postgres, nats, mut redis) = tokio::join!(
        Kubernetes::start(),
        Postgres::start(),
        Nats::with_flags(&nats_flags),
        Redis::with_tls(&certificates, ""),
    );
    postgres.offer_tls(&certificates).await;
    kubernetes.kubectl(&["create", "namespace", "weir"]);
    let read = |path| fs::read_to_string(path).unwrap();
    let nats_url = format!("tls://weir:hunter2@127.0.0.1:{}", nats.port);
    // Each ends in a newline, as it does in a Secret that is made from a file.
    let [postgres_url, nats_url, redis_url] = [postgres.url(), nats_url, redis.url()].map(|url| url + "\n");
    for (name, data) in [
        ("servers", json!({"postgres": postgres_url, "nats": nats_url, "redis": redis_url, "token": "for-callers\n"})),
        ("tls", json!({"ca.crt": read(ca), "tls.crt": read(certificate), "tls.key": read(key)})),
    ] {
        let metadata = json!({"name": name, "namespace": "weir"});
        kubernetes.apply(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}).to_string(),
        );
    }

    helm(&kubernetes, "install", &[VALUES]);
    assert_eq!(kubernetes.kubectl(&["get", "statefulsets", "--namespace=weir", "--output=name"]), "");
    make_passwords(&kubernetes);
    let pod = |name| Pod::of(&kubernetes, &kubernetes.get(&["deployment", "--namespace=weir", name]));
    let (mut operator, mut control, mut limiter) = (pod("weir-operator"), pod("weir-control"), pod("weir-limiter"));
    let (mut operator_process, _control, _limiter) = tokio::join!(operator.start(), control.start(), limiter.start());

    kubernetes.apply(&read(repository("examples/rules.yaml").to_str().unwrap()));
    let shadow = json!({"domain": "edge", "key": ["global"], "algorithm": "FixedWindow", "limit": 0, "window": "1d", "mode": "Shadow"});
    kubernetes.apply(&rule("granted", shadow).to_string());
    let block = json!({"customer": "acme", "action": "Block", "permanent": true, "reason": "Unpaid"});
    kubernetes.apply(&manifest("CustomerOverride", "acme", block).to_string());
    kubernetes.wait_until_ready(&["ratelimitrules,customeroverrides", "--all"]);
    eventually("an Event is recorded", async || {
        kubernetes.kubectl(&["get", "events"]).contains("ratelimitrule/plan-free")
    })
    .await;

    let (client, url) = (http::client(), format!("https://127.0.0.1:{}/v1/check", limiter.port("http")));
    let check = async |body: Value| Answer::to(client.post(&url).bearer_auth("for-callers").json(&body)).await;
    let allowed = check(json!({"attributes": {"plan": "free", "api_key": "k1"}})).await;
    assert_eq!((allowed.status, allowed.degraded(), &allowed.body["remaining"]), (200, false, &json!(99)));
    assert_eq!(check(json!({"attributes": {"plan": "pro", "api_key": "k2"}, "cost": 2001})).await.status, 429);
    assert_eq!(Answer::to(client.post(&url).json(&json!({"attributes": {}}))).await.status, 401);
    assert_eq!(postgres.query("select bool_and(ssl) from pg_stat_ssl where pid <> pg_backend_pid()"), "t");

    let rules = || client.get(format!("http://127.0.0.1:{}/api/v1/rules", control.port("http")));
    assert_eq!(Answer::to(rules()).await.status, 401);
    assert_eq!(
        Answer::to(rules().bearer_auth(&secret(&kubernetes, "weir-passwords")["admin-token"])).await.status,
        200
    );

    // A series appears when its event first happens: a shadow rule's denial, a missing key, a decision without Redis.
    check(json!({"domain": "edge", "attributes": {}})).await;
    check(json!({"attributes": {"plan": "free"}})).await;
    redis.process.kill();
    assert!(check(json!({"attributes": {"plan": "free", "api_key": "k3"}})).await.degraded());
    let ports = [limiter.port("metrics"), operator.port("metrics"), control.port("http")];
    all_that_the_dashboard_and_the_alerts_ask_for_exists(&Prometheus::scraping(&ports).await).await;

    let holder = || kubernetes.get(&["lease", "weir-operator", "--namespace=weir"])["spec"]["holderIdentity"].take();
    assert_eq!(holder(), "weir-operator", "the Lease names the pod");
    assert!(operator_process.terminate().await.success());
    assert_eq!(holder(), Value::Null);
    assert!(!operator_process.log().to_lowercase().contains("forbidden"), "{}", operator_process.log());
}

async fn all_that_the_dashboard_and_the_alerts_ask_for_exists(prometheus: &Prometheus) {
    let dashboard = read_yaml("charts/weir/files/dashboard.yaml");
    let targets = list(&dashboard["panels"]).iter().flat_map(|panel| list(&panel["targets"]));
    let panels: Vec<_> = targets
        .map(|target| text(&target["expr"]).replace("$namespace", ".*").replace("$__rate_interval", "1m"))
        .collect();
    let alerts: Vec<_> = alerts::all().iter().map(|alert| text(&alert["expr"]).to_owned()).collect();
    let selector = Regex::new(r"weir_\w+(\{[^}]*\})?").unwrap();
    let selectors =
        alerts.iter().chain(&panels).flat_map(|query| selector.find_iter(query)).map(|found| found.as_str());
    let queries: Vec<_> = selectors.chain(panels.iter().map(String::as_str)).collect();
    assert!(queries.len() > 50);

    eventually_eq("no query is left without an answer", [""; 0], async || {
        let mut unanswered = Vec::new();
        for query in &queries {
            if prometheus.query(query).await.is_empty() {
                unanswered.push(*query);
            }
        }
        unanswered
    })
    .await;
}
