//! The commands of `docs/backup.md`, with processes in place of pods.

use std::path::Path;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;
use weir_api::admin::{AdminClient, AdminError, OverrideQuery};
use weir_core::OverrideSpec;
use weir_tests::programs::try_output;
use weir_tests::{Control, Kubernetes, Nats, Operator, Postgres, binary, eventually, eventually_eq, repository};

use super::support::*;

/// Stands in for kubectl, and runs here what it would run in a pod. The test stops and starts the programs itself.
const KUBECTL: &str = r#"kubectl() {
    case $3 in
        cp) cp "$4" "${5#*:}" ;;
        exec) shift 5; "$@" ;;
        scale | wait) ;;
        *) return 1 ;;
    esac
}"#;

/// What an uninstall keeps: the resources and the volumes.
struct Site {
    cluster: Kubernetes,
    postgres: Postgres,
    nats: Nats,
    follower: Follower,
}

/// What it removes.
struct Programs {
    admin: AdminClient,
    control: Control,
    operator: Operator,
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reinstall_and_the_documented_restores_lose_nothing_that_was_backed_up() {
    let (old, new) = Kubernetes::start_two().await;
    let (mut site, folder) = (Site::around(old).await, TempDir::new().unwrap());
    site.apply(&[("kept", 1), ("dropped", 1)]);
    let mut programs = site.install().await;
    site.follower.reaches(&limits(&[("kept", 1), ("dropped", 1)])).await;
    programs.grant("before").await;
    site.run_documented("Back up", folder.path()).unwrap();
    programs.grant("after").await;

    programs = a_reinstall_with_new_passwords_keeps_everything(&mut site, programs).await;
    programs.stop().await;
    a_dump_that_is_empty_cut_short_or_refused_changes_nothing(&site, folder.path());
    a_restore_keeps_the_newer_rules(&site, folder.path()).await;
    drop(site);
    a_new_cluster_takes_over_once_the_name_is_released(&Site::around(new).await, folder.path()).await;
}

async fn a_reinstall_with_new_passwords_keeps_everything(site: &mut Site, mut earlier: Programs) -> Programs {
    earlier.stop().await;
    site.nats.process.terminate().await;
    site.postgres.process.signal(weir_tests::process::Signal::INT);
    site.postgres.process.wait_for_exit().await;
    site.apply(&[("kept", 2)]);
    tokio::join!(site.postgres.process.restart(), site.nats.process.restart());

    let programs = site.install().await;
    site.cluster.wait_until_ready(&["rlr/kept"]);
    site.follower.reaches(&limits(&[("kept", 2), ("dropped", 1)])).await;
    assert_eq!(programs.granted().await, ["after", "before"]);
    assert_eq!(site.postgres_query("select count(*) from audit where action in ('deleted', 'recovered')"), "0");
    let old_token = AdminClient::new(&programs.control.url, &earlier.control.token).unwrap().session().await;
    assert!(matches!(old_token, Err(AdminError::Refused(problem)) if problem.status == 401));
    programs
}

fn a_dump_that_is_empty_cut_short_or_refused_changes_nothing(site: &Site, backup: &Path) {
    let (dump, folder) = (std::fs::read_to_string(backup.join("weir.sql")).unwrap(), TempDir::new().unwrap());
    let cut_short = dump.split_once("COPY public.objects").unwrap().0;
    for damaged in ["", cut_short, &dump.replace("COPY public.state", "COPY public.absent")] {
        std::fs::write(folder.path().join("weir.sql"), damaged).unwrap();
        site.run_documented("Restore", folder.path()).unwrap_err();
        assert_eq!(site.postgres_query("select count(*) from objects"), "4");
    }
}

async fn a_restore_keeps_the_newer_rules(site: &Site, backup: &Path) {
    site.run_documented("Restore", backup).unwrap();
    let programs = site.install().await;

    eventually_eq("the later override is withdrawn", 1, async || site.follower.set().overrides().len()).await;
    assert_eq!(programs.granted().await, ["before"]);
    let sets = [1, 2].map(|kept| limits(&[("kept", kept), ("dropped", 1)]));
    assert_eq!(site.follower.history(), sets, "the limit in the backup never came back");
}

async fn a_new_cluster_takes_over_once_the_name_is_released(site: &Site, backup: &Path) {
    site.apply(&[("kept", 3)]);
    let mut programs = site.install().await;
    site.follower.reaches(&limits(&[("kept", 3)])).await;
    programs.stop().await;
    site.run_documented("Restore", backup).unwrap();
    let programs = site.install().await;
    eventually("the override from the backup is enforced", async || site.follower.set().overrides().len() == 1).await;

    site.apply(&[("kept", 4)]);
    let status = status_when(&site.cluster, "default", "rlr/kept", "Ready", "NotStored").await;
    assert_says(&status, "run `weir-operator release-cluster default`");
    site.run_documented("In a new cluster", backup).unwrap();
    site.cluster.wait_until_ready(&["rlr/kept"]);
    assert_eq!(site.follower.history(), [3, 4].map(|kept| limits(&[("kept", kept)])));
    assert_eq!(programs.granted().await, ["before"]);
}

impl Site {
    async fn around(cluster: Kubernetes) -> Self {
        let (postgres, nats, ()) = tokio::join!(Postgres::start(), Nats::start(), cluster.install_crds());
        postgres.query("create database weir");
        Self { follower: Follower::join(&nats.url()).await, cluster, postgres, nats }
    }

    fn database(&self) -> String {
        format!("{}?dbname=weir", self.postgres.url())
    }

    fn postgres_query(&self, sql: &str) -> String {
        Postgres::query_at(&self.database(), sql)
    }

    fn apply(&self, rules: &[(&str, i64)]) {
        let manifests: Vec<_> =
            rules.iter().map(|(name, limit)| rule("default", name, json!({"limit": limit}))).collect();
        self.cluster.apply(&list(&manifests));
    }

    /// With a new first admin token.
    async fn install(&self) -> Programs {
        let control = Control::start(&self.database(), &self.nats.url()).await;
        let operator = Operator::start(&self.cluster.kubeconfig, &self.database()).await;
        Programs { admin: AdminClient::new(&control.url, &control.token).unwrap(), control, operator }
    }

    /// Runs the commands under a heading in `folder`, which also stands for Postgres's volume.
    fn run_documented(&self, heading: &str, folder: &Path) -> Result<String, String> {
        let server = format!("-h 127.0.0.1 -p {}", self.postgres.port);
        let commands = weir_tests::markdown::commands_under("docs/backup.md", heading);
        let commands = commands.replace("-h /tmp", &server).replace("/data/", "./");
        let operator = binary("weir-operator");
        let ours = Path::new(operator.get_program()).parent().unwrap();
        let path = format!("{}:{}:/usr/bin:/bin", repository(".tools/bin").display(), ours.display());
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{KUBECTL}\n{commands}")]).current_dir(folder);
        try_output(shell.env("PATH", path).env("WEIR_POSTGRES", self.database()))
    }
}

impl Programs {
    async fn grant(&self, customer: &str) {
        let spec = OverrideSpec { multiplier: Some(2.0), permanent: Some(true), ..OverrideSpec::new(customer, "Test") };
        let id = self.admin.create_override(&spec).await.unwrap().id;
        eventually("it is published", async || self.admin.get_override(&id).await.unwrap().rollout.ready == 1).await;
    }

    /// Newest first.
    async fn granted(&self) -> Vec<String> {
        let page = self.admin.overrides(&OverrideQuery::default()).await.unwrap();
        page.items.into_iter().map(|granted| granted.spec.customer).collect()
    }

    async fn stop(&mut self) {
        tokio::join!(self.control.process.terminate(), self.operator.process.terminate());
    }
}
