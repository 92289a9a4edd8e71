use jiff::{Timestamp, ToSpan};
use serde_json::json;
use weir_core::Digest;
use weir_tests::programs::output;
use weir_tests::{Plane, eventually_eq, tool};

use super::support::*;

pub async fn an_override_says_what_stands_in_its_way(plane: &Plane) {
    let cluster = &plane.kubernetes;
    cluster.apply(&list(&[
        namespace("grants"),
        rule("grants", "plan", json!({})),
        rule("grants", "login", json!({"key": ["client_ip"]})),
        customer_override("grants", "early", json!({"rules": ["later"]})),
        customer_override("grants", "strict", json!({"rules": ["login"]})),
        customer_override("grants", "broad", json!({"customer": "acme"})),
        customer_override("grants", "narrow", json!({"customer": "acme", "rules": ["plan"], "multiplier": 1e-7})),
    ]));
    let effective = async |name, reason| status_when(cluster, "grants", name, "Effective", reason).await;

    assert_says(&effective("cov/early", "RuleNotFound").await, "there is no rule \"later\"");
    assert_says(&effective("cov/strict", "RuleNotOverridable").await, "rule \"login\" is not overridable");
    assert_says(&effective("cov/broad", "Hidden").await, "hidden by override \"narrow\" on plan");
    effective("cov/narrow", "Effective").await;
    has_event(cluster, "grants", "broad", "Hidden").await;

    cluster.kubectl(&["delete", "--namespace=grants", "cov/narrow"]);
    cluster.apply(&rule("grants", "later", json!({})).to_string());
    assert_eq!(effective("cov/broad", "Effective").await["limit"], "x10");
    effective("cov/early", "Effective").await;
}

pub async fn an_override_starts_and_ends_in_its_status_and_the_audit_log(plane: &Plane) {
    let cluster = &plane.kubernetes;
    let state = async |name| cluster.get(&["--namespace=grants", "cov", name])["status"]["state"].clone();
    let soon = Timestamp::now() + 2.seconds();
    cluster.apply(&list(&[
        customer_override("grants", "distant", json!({"startsAt": "2999-01-01T00:00:00Z"})),
        customer_override("grants", "starting", json!({"startsAt": soon})),
        customer_override("grants", "ending", json!({"expiresAt": soon, "permanent": null})),
    ]));

    eventually_eq("one is scheduled", "Scheduled", async || state("distant").await).await;
    eventually_eq("one has started", "Active", async || state("starting").await).await;
    eventually_eq("one has ended", "Expired", async || state("ending").await).await;
    has_event(cluster, "grants", "ending", "Expired").await;
    let actions = async || plane.postgres.query("select action, reason from audit where name = 'ending' order by id");
    eventually_eq("the end is audited once", "created|Launch\nexpired|Launch", actions).await;
}

pub async fn a_secret_customer_travels_only_as_a_digest(plane: &Plane, follower: &Follower) {
    let key = "sk-live-4f9a";
    let spec = json!({"attribute": "api_key", "customer": key});
    plane.kubernetes.apply(&customer_override("grants", "by-key", spec).to_string());
    plane.kubernetes.wait_until_ready(&["--namespace=grants", "cov/by-key"]);

    let digest = Digest::of(key.as_bytes()).to_string();
    let published = weir_bus::Bus::connect(&plane.nats.url(), None).await.unwrap();
    let published = weir_bus::Bucket::open(&published, 1).await.unwrap().entries().await.unwrap();
    for stored in [output(tool("pg_dump").arg(plane.postgres.url())), format!("{published:?}")] {
        assert!(stored.contains(&digest) && !stored.contains(key));
    }
    assert!(follower.set().overrides().any(|granted| granted.spec().customer == digest));
    assert!(!plane.operator.process.log().contains(key) && !plane.control.process.log().contains(key));
}
