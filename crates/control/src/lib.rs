//! Publishes Weir's rules, and serves its admin API and UI.

mod adaptive;
mod admin;
mod chores;
mod config;
mod entries;
mod metrics;
mod publisher;
mod ui;

use std::time::Duration;

use axum::serve::ListenerExt;
pub use config::Config;
use futures::FutureExt;
use prometheus_client::registry::Registry;
use tokio::task::JoinSet;
use weir_bus::Bus;
use weir_store::Store;

use crate::metrics::Metrics;

/// How long requests in flight get after SIGTERM.
const DRAIN: Duration = Duration::from_secs(5);
/// A connection to a database that has vanished may never answer.
const PATIENCE: Duration = Duration::from_secs(120);

pub async fn run(config: Config) -> anyhow::Result<()> {
    config.settings.start_log();
    let stop = weir_daemon::stop_signal()?.shared();
    let store = Store::new(&config.postgres)?;
    let bus = Bus::connect(&config.nats, config.nats_ca.as_deref()).await?;
    let mut registry = Registry::with_prefix("weir_control");
    let metrics = Metrics::register(&mut registry);

    // None of these ends unless it panics, and then the process ends with it.
    let mut tasks = JoinSet::new();
    tasks.spawn(chores::keep_house(store.clone(), bus.clone(), metrics.clone()));
    tasks.spawn(chores::record_heartbeats(store.clone(), bus.clone()));
    // It runs on this thread, so that a large rule set holds up no task: not the probes, and not its own lock's.
    let publishing = publisher::run(store.clone(), bus.clone(), config.nats_replicas.into(), metrics.clone());
    let policy = config.settings.policy();
    let adapter = adaptive::Adapter::new(&config.adaptive, store.clone(), bus.clone(), policy, &mut registry)?;
    tasks.spawn(adapter.run(move || metrics.publisher.get() == 1));

    let admin = admin::Admin::new(store.clone(), bus, config.admin, config.settings.policy())?;
    tasks.spawn(admin.clone().keep_house());
    tasks.spawn(admin.clone().ingest_usage(config.nats_replicas.into()));

    let router =
        weir_daemon::probes(store, registry).merge(admin.router()).fallback_service(axum::routing::get(ui::serve));
    let router = router.layer(axum::middleware::map_response(admin::secure));

    let listener = weir_daemon::listen(config.listen).await?.tap_io(|socket| drop(socket.set_nodelay(true)));
    let serving = axum::serve(listener, router);
    tokio::select! {
        result = tokio::spawn(serving.with_graceful_shutdown(stop.clone()).into_future()) => Ok(result??),
        () = publishing => anyhow::bail!("the publisher has ended"),
        () = stop.then(|()| tokio::time::sleep(DRAIN)) => Ok(()),
        ended = tasks.join_next() => anyhow::bail!("a background task has ended: {ended:?}"),
    }
}
