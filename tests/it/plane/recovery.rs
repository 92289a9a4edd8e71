//! Two clusters on one Postgres, through outages and restores. The follower sees only the sets that were meant.

use std::io::Write;

use serde_json::json;
use weir_core::OverrideSpec;
use weir_store::{Draft, Kind, Store};
use weir_tests::programs::output;
use weir_tests::{Kubernetes, Operator, Plane, binary, eventually, eventually_eq, tool};

use super::support::*;

struct Story {
    plane: Plane,
    follower: Follower,
    /// Every set that the follower should have seen so far.
    meant: Vec<Limits>,
}

#[tokio::test(flavor = "multi_thread")]
async fn limiters_converge_and_never_see_a_partial_set() {
    let (home, abroad) = Kubernetes::start_two().await;
    let plane = Plane::around(home, &[], &[]).await;
    let follower = Follower::join(&plane.nats.url()).await;
    let mut story = Story { plane, follower, meant: Vec::new() };
    story.expect(&[]).await;
    story.apply("a", 1);
    story.expect(&[("a", 1)]).await;

    a_second_cluster_needs_its_own_name(&mut story, abroad).await;
    what_changes_while_the_operator_is_down_arrives_as_one_revision(&mut story).await;
    an_operator_that_crashed_takes_its_own_lease_back(&mut story).await;
    an_operator_that_loses_its_lease_stands_by_until_it_is_free(&mut story).await;
    an_edit_waits_while_postgres_is_down(&mut story).await;
    a_restore_loses_only_what_the_admin_api_made_since(&mut story).await;
    a_wiped_database_is_filled_again(&mut story).await;
    a_retired_cluster_is_removed_by_command(&mut story).await;
}

impl Story {
    fn apply(&self, name: &str, limit: i64) {
        self.plane.kubernetes.apply(&rule("default", name, json!({"limit": limit})).to_string());
    }

    async fn expect(&mut self, rules: &[(&str, i64)]) {
        self.meant.push(limits(rules));
        self.meant.dedup();
        self.follower.reaches(&limits(rules)).await;
        assert_eq!(self.follower.history(), self.meant);
    }

    fn epoch(&self) -> String {
        self.follower.latest().unwrap().0.epoch
    }

    async fn grant(&self, id: &str) {
        let spec = OverrideSpec { multiplier: Some(2.0), permanent: Some(true), ..OverrideSpec::new(id, "Test") };
        let mut change = Store::new(&self.plane.postgres.url()).unwrap().change(admin()).await.unwrap();
        change.put(&[Draft::new(Kind::Override, id, id, &spec).unwrap()]).await.unwrap();
        change.commit().await.unwrap();
        eventually("the override arrives", async || self.follower.set().override_by_id(id).is_some()).await;
    }

    /// Runs SQL in one transaction, again if that lost a deadlock with Weir.
    async fn load(&self, sql: &str) {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        write!(file, "drop schema public cascade; create schema public; {sql}").unwrap();
        let mut psql = tool("psql");
        psql.args(["-Xq1", "-v", "ON_ERROR_STOP=1", "-d", &self.plane.postgres.url(), "-f"]).arg(file.path());
        eventually_eq("the SQL is loaded", None, async || weir_tests::programs::try_output(&mut psql).err()).await;
    }
}

/// The second cluster then goes away for good, so nothing but the bucket remembers its rule after a restore.
async fn a_second_cluster_needs_its_own_name(story: &mut Story, abroad: Kubernetes) {
    let postgres = story.plane.postgres.url();
    abroad.install_crds().await;
    abroad.apply(&rule("default", "far", json!({"limit": 7})).to_string());

    let mut namesake = Operator::start(&abroad.kubeconfig, &postgres).await;
    let status = status_when(&abroad, "default", "rlr/far", "Ready", "NotStored").await;
    assert_says(&status, "another cluster already writes to this Postgres as \"default\"");
    namesake.process.terminate().await;

    let _operator = Operator::with_flags(&abroad.kubeconfig, &postgres, &["--cluster", "abroad"]).await;
    status_when(&abroad, "default", "rlr/far", "Ready", "Enforced").await;
    story.expect(&[("a", 1), ("far", 7)]).await;
}

async fn what_changes_while_the_operator_is_down_arrives_as_one_revision(story: &mut Story) {
    story.grant("before-backup").await;
    story.plane.operator.process.terminate().await;
    story.plane.kubernetes.kubectl(&["delete", "rlr/a"]);
    story.apply("b", 1);
    story.apply("c", 1);

    story.plane.operator.process.restart().await;
    story.expect(&[("b", 1), ("c", 1), ("far", 7)]).await;
    assert!(story.follower.set().override_by_id("before-backup").is_some(), "the sweep leaves the admin API's rows");
}

async fn an_operator_that_crashed_takes_its_own_lease_back(story: &mut Story) {
    let Plane { operator, kubernetes, .. } = &mut story.plane;
    let transitions = || kubernetes.get(&["lease", "weir-operator"])["spec"]["leaseTransitions"].as_i64().unwrap();
    let before = transitions();

    operator.process.restart().await;
    eventually_eq("it leads again", 1.0, async || operator.metrics().await.sum("weir_operator_leader", &[])).await;
    assert_eq!(transitions(), before, "it did not wait for the Lease to lapse, as a stranger must");
}

async fn an_operator_that_loses_its_lease_stands_by_until_it_is_free(story: &mut Story) {
    let Plane { operator, kubernetes, .. } = &story.plane;
    // Each new holder's name is a renewal too, so the Lease cannot lapse on a slow machine.
    let give_lease_to = |holder: &str| {
        let patch = json!({"spec": {"holderIdentity": holder}}).to_string();
        kubernetes.kubectl(&["patch", "lease", "weir-operator", "--type=merge", "--patch", &patch]);
    };
    let gauges = async || {
        let metrics = operator.metrics().await;
        ["weir_operator_leader", "weir_operator_resources_ready"].map(|name| metrics.sum(name, &[]))
    };
    eventually_eq("it counts its resources", [1.0, 2.0], gauges).await;

    eventually_eq("it stands by, and counts none", [0.0, 0.0], async || {
        give_lease_to(&format!("another-{}", rand::random::<u32>()));
        gauges().await
    })
    .await;
    give_lease_to("");
    eventually_eq("it leads again", [1.0, 2.0], gauges).await;
}

async fn an_edit_waits_while_postgres_is_down(story: &mut Story) {
    let epoch = story.epoch();
    story.plane.postgres.process.signal(weir_tests::process::Signal::INT);
    story.plane.postgres.process.wait_for_exit().await;
    story.apply("b", 2);

    story.plane.postgres.process.restart().await;
    story.expect(&[("b", 2), ("c", 1), ("far", 7)]).await;
    assert_eq!(story.epoch(), epoch);
}

async fn a_restore_loses_only_what_the_admin_api_made_since(story: &mut Story) {
    let backup = output(tool("pg_dump").arg(story.plane.postgres.url()));
    let epoch = story.epoch();
    story.apply("b", 3);
    story.expect(&[("b", 3), ("c", 1), ("far", 7)]).await;
    story.plane.kubernetes.kubectl(&["delete", "rlr/c"]);
    story.expect(&[("b", 3), ("far", 7)]).await;
    story.grant("after-backup").await;

    story.plane.operator.process.terminate().await;
    story.load(&backup).await;
    eventually("a new epoch arrives", async || story.epoch() != epoch).await;
    story.expect(&[("b", 3), ("far", 7)]).await;
    let overrides: Vec<_> = story.follower.set().overrides().map(|granted| granted.meta().id.clone()).collect();
    assert_eq!(overrides, ["before-backup"]);

    story.apply("b", 4);
    story.plane.operator.process.restart().await;
    story.plane.kubernetes.wait_until_ready(&["rlr/b"]);
    story.expect(&[("b", 4), ("far", 7)]).await;
}

async fn a_wiped_database_is_filled_again(story: &mut Story) {
    let epoch = story.epoch();
    story.load("").await;
    eventually("a new epoch arrives", async || story.epoch() != epoch).await;

    story.apply("b", 5);
    story.plane.kubernetes.wait_until_ready(&["rlr/b"]);
    story.expect(&[("b", 5), ("far", 7)]).await;
}

async fn a_retired_cluster_is_removed_by_command(story: &mut Story) {
    let mut command = binary("weir-operator");
    output(command.args(["release-cluster", "abroad", "--remove"]).env("WEIR_POSTGRES", story.plane.postgres.url()));
    story.expect(&[("b", 5)]).await;
}
