//! The life of the process: start, serve, stop.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::limiter::Shared;
use crate::net::Port;
use crate::net::listen::Listener;
use crate::source::Source;
use crate::{Config, threads};

/// Runs a limiter until SIGTERM or SIGINT.
pub fn serve(config: Config) -> anyhow::Result<()> {
    // The usual soft limit of 1,024 files is far below --max-connections.
    let most = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most });

    // This runtime does all that is not a check.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(8).build()?;
    let result = runtime.block_on(run(config));
    runtime.shutdown_background();
    result
}

async fn run(config: Config) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shared = Arc::new(Shared::new(&config)?);
    let source = Source::start(&config, &shared).await?;
    tokio::spawn(keep_house(shared.clone()));

    let (limits, stop) = (config.connections, CancellationToken::new());
    let count = config.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let running = threads::start(count, &shared, listen(&config)?, limits, &stop).context("--threads")?;
    info!(threads = count, version = env!("CARGO_PKG_VERSION"), "started");

    let delay = tokio::select! {
        _ = terminate.recv() => limits.shutdown_delay,
        _ = interrupt.recv() => Duration::ZERO,
        () = stop.cancelled() => bail!("a serving thread has ended"),
    };
    info!("stopping");
    shared.state.begin_stopping();
    tokio::select! {
        () = sleep(delay) => {}
        _ = interrupt.recv() => {}
    }
    stop.cancel();
    tokio::select! {
        () = running.wait() => {}
        () = sleep(limits.shutdown_timeout) => warn!("--shutdown-timeout has passed with connections still open"),
        _ = interrupt.recv() => {}
    }
    source.stop().await;
    info!("stopped");
    Ok(())
}

fn listen(config: &Config) -> anyhow::Result<Vec<Listener>> {
    let ports = [(Port::Http, Some(config.http)), (Port::Grpc, Some(config.grpc)), (Port::Probes, config.probes)];
    let mut listeners = Vec::new();
    for (port, address) in ports.into_iter().filter_map(|(port, address)| Some((port, address?))) {
        let listener = Listener::bind(port, address, config.connections.max_connections.get())?;
        info!(port = port.name(), address = %listener.address()?, "listening");
        listeners.push(listener);
    }
    Ok(listeners)
}

async fn keep_house(shared: Arc<Shared>) {
    let certificates = async {
        if let Some(tls) = &shared.tls {
            tls.follow_renewals().await;
        }
    };
    // Tallies hold on to removed rules until they are gathered, and nobody may be scraping.
    let tallies = async {
        loop {
            sleep(Duration::from_secs(60)).await;
            drop(shared.metrics.gather(|| shared.engine.rules()));
        }
    };
    tokio::join!(certificates, tallies);
}
