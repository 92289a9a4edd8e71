//! Reconciles Weir's custom resources into Postgres, and reports their status.

mod config;
mod crd;
mod events;
mod grants;
mod leader;
mod metrics;
mod mirror;
mod reconciler;
mod reporter;
mod resource;
mod secret;
mod status;
mod verdict;

use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use config::Config;
use futures::FutureExt;
use kube::Client;
use prometheus_client::registry::Registry;
use tokio::sync::{oneshot, watch};
use weir_store::Store;

use crate::config::Command;
use crate::grants::Grants;
use crate::leader::Election;
use crate::metrics::Metrics;
use crate::reconciler::Reconciler;
use crate::verdict::Judge;

/// The pause before asking Kubernetes or Postgres again. It does not grow, so work resumes as soon as they return.
const RETRY: Duration = Duration::from_millis(500);

pub async fn run(config: Config) -> Result<()> {
    config.settings.start_log();
    let store = || anyhow::Ok(Store::new(config.postgres.as_deref().context("set --postgres or WEIR_POSTGRES")?)?);
    match &config.command {
        None => operate(&config, store()?).await,
        Some(Command::Crds { folder }) => crd::write_all(folder),
        Some(Command::CreateSecret { name, keys }) => secret::create_once(name, keys).await,
        Some(Command::ReleaseCluster { name, remove }) => {
            let count = store()?.release_cluster(name, *remove).await.with_context(|| format!("cluster {name:?}"))?;
            let fate = if *remove { "are removed" } else { "go to the next cluster with that name" };
            println!("Released {name:?}. Its {count} rules and overrides {fate}.");
            Ok(())
        }
    }
}

async fn operate(config: &Config, store: Store) -> Result<()> {
    let stop = weir_daemon::stop_signal()?;
    let mut access = kube::Config::infer().await.context("cannot find Kubernetes; set KUBECONFIG, or run in a pod")?;
    // The client's own pauses grow to minutes, which would outlast the outage. Every caller here tries again itself.
    access.default_retry = false;
    let client = Client::try_from(access)?;
    let namespace = config.namespace.as_deref().unwrap_or(client.default_namespace());
    let grants = Grants::new(namespace, &config.grants)?;
    let judge = Judge { cluster: config.cluster.clone(), grants, policy: config.settings.policy() };
    let mut registry = Registry::with_prefix("weir_operator");
    let metrics = Metrics::register(&mut registry);
    let listener = weir_daemon::listen(config.listen).await?;
    let mut election = Election::new(client.clone(), namespace, &config.lease, config.identity.as_deref());

    let serving = tokio::spawn(axum::serve(listener, weir_daemon::probes(store.clone(), registry)).into_future());
    // In a task, so that the Lease is renewed while this thread works through a large rule set.
    let (announce, mut is_leader) = watch::channel(false);
    let (resign, resigned) = oneshot::channel::<()>();
    let database = store.clone();
    let electing = tokio::spawn(async move {
        tokio::select! {
            () = database.migrate_when_reachable().then(|()| election.contend(announce)) => {}
            _ = resigned => {}
        }
        election.resign().await
    });
    let leading = async {
        while is_leader.wait_for(|leads| *leads).await.is_ok() {
            tracing::info!("this replica is the leader");
            metrics.leader.set(1);
            tokio::select! {
                biased;
                // Any change, since another may have led between a loss and the next win.
                _ = is_leader.changed() => tracing::warn!("this replica is no longer the leader"),
                () = Reconciler::new(&client, &store, &judge, &metrics).run() => {}
            }
            metrics.end_leading();
        }
    };
    tokio::select! {
        () = stop => {}
        () = leading => bail!("the election has stopped"),
        ended = serving => bail!("the probes have stopped: {ended:?}"),
    }
    drop(resign);
    let _ = tokio::time::timeout(Duration::from_secs(5), electing).await;
    Ok(())
}

/// The pod's name, which Leases and Events show.
fn instance_name() -> String {
    std::env::var("HOSTNAME").unwrap_or_else(|_| "weir-operator".to_owned())
}
