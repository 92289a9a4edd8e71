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
use kube::Client;
use prometheus_client::registry::Registry;
use weir_store::Store;

use crate::config::Command;
use crate::grants::Grants;
use crate::leader::Election;
use crate::metrics::Metrics;
use crate::reconciler::Reconciler;
use crate::verdict::Judge;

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
    let client = Client::try_default().await.context("cannot find Kubernetes; set KUBECONFIG, or run in a pod")?;
    let namespace = config.namespace.as_deref().unwrap_or(client.default_namespace());
    let grants = Grants::new(namespace, &config.grants)?;
    let judge = Judge { cluster: config.cluster.clone(), grants, policy: config.settings.policy() };
    let mut registry = Registry::with_prefix("weir_operator");
    let metrics = Metrics::register(&mut registry);
    let listener = weir_daemon::listen(config.listen).await?;
    let mut election = Election::new(client.clone(), namespace, &config.lease);

    let serving = tokio::spawn(axum::serve(listener, weir_daemon::probes(store.clone(), registry)).into_future());
    let leading = async {
        store.migrate_when_reachable().await;
        loop {
            election.win().await;
            tracing::info!("this replica is the leader");
            metrics.leader.set(1);
            tokio::select! {
                () = election.hold() => tracing::warn!("this replica is no longer the leader"),
                () = Reconciler::new(&client, &store, &judge, &metrics).run() => {}
            }
            metrics.leader.set(0);
        }
    };
    tokio::select! {
        () = stop => {}
        () = leading => {}
        ended = serving => bail!("the probes have stopped: {ended:?}"),
    }
    let _ = tokio::time::timeout(Duration::from_secs(5), election.resign()).await;
    Ok(())
}

/// The pod's name, which Leases and Events show.
fn instance_name() -> String {
    std::env::var("HOSTNAME").unwrap_or_else(|_| "weir-operator".to_owned())
}
