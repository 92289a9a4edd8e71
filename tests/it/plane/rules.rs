use jiff::{Timestamp, ToSpan};
use serde_json::json;
use weir_core::Mode;
use weir_store::{Kind, Store};
use weir_tests::{Operator, Plane, eventually, eventually_eq, repository};

use super::support::*;

pub async fn a_rule_is_not_ready_without_limiters(plane: &Plane) {
    plane.kubernetes.kubectl(&["apply", "--filename", repository("examples/rules.yaml").to_str().unwrap()]);

    let status = status_when(&plane.kubernetes, "default", "rlr/plan-free", "Ready", "NoLimiters").await;
    assert_eq!(status["pods"], "0/0");
}

pub async fn the_examples_become_ready_and_show_their_columns(plane: &Plane, follower: &Follower) {
    plane.kubernetes.wait_until_ready(&["ratelimitrules", "--all"]);

    let examples = limits(&[("plan-free", 100), ("plan-pro", 2000), ("login-per-ip", 10), ("sms-global", 200)]);
    assert_eq!(follower.history().last(), Some(&examples));
    let table = plane.kubernetes.kubectl(&["get", "rlr", "plan-free"]);
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().take(6).collect()).collect();
    assert_eq!(rows[0], ["NAME", "ALGORITHM", "LIMIT", "MODE", "STATE", "PODS"]);
    assert_eq!(rows[1], ["plan-free", "TokenBucket", "100/1m", "Enforce", "Active", "1/1"]);
    has_event(&plane.kubernetes, "default", "plan-free", "Enforced").await;
}

pub async fn a_bad_edit_leaves_the_last_good_version_in_force(plane: &Plane, follower: &Follower) {
    let cluster = &plane.kubernetes;
    cluster.apply(&list(&[namespace("edits"), rule("edits", "edited", json!({}))]));
    status_when(cluster, "edits", "rlr/edited", "Ready", "Enforced").await;

    let bad = json!({"limit": 20, "window": "1 fortnight"});
    cluster.apply(&list(&[rule("edits", "edited", bad), rule("edits", "other", json!({}))]));
    let status = status_when(cluster, "edits", "rlr/edited", "Accepted", "InvalidSpec").await;
    assert_says(&status, "spec.window: \"1 fortnight\" is not a duration; give a number and a unit");
    assert_eq!((&status["state"], &status["enforcedGeneration"]), (&json!("Invalid"), &json!(1)));
    has_event(cluster, "edits", "edited", "InvalidSpec").await;
    status_when(cluster, "edits", "rlr/other", "Ready", "Enforced").await;
    assert_eq!((follower.limit("edits", "edited"), follower.limit("edits", "other")), (Some(10), Some(10)));

    let mut mended = rule("edits", "edited", json!({"limit": 30}));
    mended["metadata"]["annotations"] = json!({"kubernetes.io/change-cause": "More room"});
    cluster.apply(&mended.to_string());
    cluster.wait_until_ready(&["--namespace=edits", "rlr/edited"]);
    assert_eq!(follower.limit("edits", "edited"), Some(30));
    let audit = "select actor, reason, before -> 'limit', after -> 'limit' from audit where action = 'updated'";
    assert_eq!(plane.postgres.query(audit), "kubectl-client-side-apply in default/edits|More room|10|30");
}

pub async fn the_older_resource_holds_a_name_until_it_is_deleted(plane: &Plane, follower: &Follower) {
    let cluster = &plane.kubernetes;
    let shared = |namespace, limit| rule(namespace, "shared", json!({"domain": "edge", "limit": limit}));
    cluster.apply(&list(&[namespace("older"), namespace("newer"), shared("older", 1)]));
    status_when(cluster, "older", "rlr/shared", "Ready", "Enforced").await;

    cluster.apply(&shared("newer", 2).to_string());
    let status = status_when(cluster, "newer", "rlr/shared", "Accepted", "NameConflict").await;
    assert_says(&status, "an older rule (namespace \"older\", cluster \"default\")");
    assert_eq!(follower.limit("edge", "shared"), Some(1));

    cluster.kubectl(&["delete", "--namespace=older", "rlr/shared"]);
    status_when(cluster, "newer", "rlr/shared", "Ready", "Enforced").await;
    let mut seen: Vec<_> = follower.history().iter().map(|set| set.get("edge/shared").copied()).collect();
    seen.dedup();
    assert_eq!(seen, [None, Some(1), Some(2)], "the name passes on without a gap");
}

pub async fn a_namespace_cannot_write_to_the_domain_of_another(plane: &Plane, follower: &Follower) {
    let cluster = &plane.kubernetes;
    cluster.apply(&list(&[
        namespace("shop"),
        rule("shop", "trespass", json!({"domain": null})),
        customer_override("shop", "trespass", json!({"domain": "edge"})),
        rule("shop", "own", json!({})),
    ]));

    let status = status_when(cluster, "shop", "rlr/trespass", "Accepted", "DomainNotGranted").await;
    assert_says(&status, "set `domain: shop`, or have the chart grant it");
    status_when(cluster, "shop", "cov/trespass", "Accepted", "DomainNotGranted").await;
    status_when(cluster, "shop", "rlr/own", "Ready", "Enforced").await;
    assert_eq!((follower.limit("default", "trespass"), follower.set().overrides().len()), (None, 0));
}

pub async fn an_administrators_shadow_shows_in_the_status_and_ends(plane: &Plane, follower: &Follower) {
    let (cluster, store) = (&plane.kubernetes, Store::new(&plane.postgres.url()).unwrap());
    let shadow = async |until| {
        let mut change = store.change(admin()).await.unwrap();
        change.set_shadow(&Kind::Rule.id_of("default", "shop", "own"), Some(until)).await.unwrap();
        change.commit().await.unwrap();
    };
    let mode = async || follower.set().rule("shop", "own").unwrap().mode_at(Timestamp::now());

    shadow("2999-01-01T00:00:00Z".parse().unwrap()).await;
    has_event(cluster, "shop", "own", "Shadowed").await;
    cluster.apply(&rule("shop", "own", json!({"limit": 11})).to_string());
    let status = status_when(cluster, "shop", "rlr/own", "Ready", "Enforced").await;
    assert_eq!((&status["mode"], &status["shadowUntil"]), (&json!("Shadow"), &json!("2999-01-01T00:00:00Z")));
    assert_eq!(mode().await, Mode::Shadow, "an edit of the resource does not end it");

    shadow(Timestamp::now() + 100.milliseconds()).await;
    has_event(cluster, "shop", "own", "Unshadowed").await;
    eventually_eq("the rule is enforced again", Mode::Enforce, mode).await;
    let ends = async || plane.postgres.query("select actor from audit where action = 'unshadowed'");
    eventually_eq("the end is audited", "weir", ends).await;
}

pub async fn ready_waits_for_every_live_limiter(plane: &Plane) {
    let cluster = &plane.kubernetes;
    // A limiter that stays at revision 0, and stays live however slowly this test runs.
    plane.postgres.query(
        "insert into limiters (id, name, version, sequence, epoch, revision, refused, leaving, seen_at)
         select 'stuck', 'stuck', '0', 1, epoch, 0, '{}', false, now() + interval '1 hour' from state",
    );
    cluster.apply(&rule("shop", "own", json!({"limit": 12})).to_string());
    status_when(cluster, "shop", "rlr/own", "Ready", "RollingOut").await;

    plane.postgres.query("delete from limiters where id = 'stuck'");
    assert_eq!(status_when(cluster, "shop", "rlr/own", "Ready", "Enforced").await["pods"], "1/1");
}

pub async fn a_successor_writes_no_status_again_and_withdraws_what_lost_its_grant(
    plane: &mut Plane,
    follower: &Follower,
) {
    let cluster = &plane.kubernetes;
    let versions = || {
        let path = "--output=jsonpath={.items[*].status.pods} {.items[*].metadata.resourceVersion}";
        cluster.kubectl(&["get", "--namespace=default", "rlr", path])
    };
    eventually("the statuses have settled", async || versions().starts_with("1/1 1/1 1/1 1/1 ")).await;
    let before = versions();
    let successor = Operator::start(&cluster.kubeconfig, &plane.postgres.url()).await;
    assert_eq!(successor.metrics().await.sum("weir_operator_leader", &[]), 0.0);

    assert!(plane.operator.process.terminate().await.success());
    status_when(cluster, "newer", "rlr/shared", "Accepted", "DomainNotGranted").await;
    eventually_eq("the rule without a grant is gone", None, async || follower.limit("edge", "shared")).await;
    assert_eq!(follower.limit("edits", "edited"), Some(30));
    assert_eq!(versions(), before);
}
