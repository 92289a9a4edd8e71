//! The flags, log, probes and shutdown that `weir-operator` and `weir-control` share.

mod probes;
mod settings;

use std::net::SocketAddr;
use std::process::ExitCode;

use anyhow::Context;
pub use probes::probes;
pub use settings::Settings;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

/// The allocator keeps freed memory for each thread, so one for each core of a large node could fill the pod.
const MOST_WORKERS: usize = 4;

/// Runs a program to its end, and prints its error if it has one.
pub fn main(program: impl Future<Output = anyhow::Result<()>>) -> ExitCode {
    let run = || {
        let workers = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_WORKERS);
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
        let result = runtime.block_on(program);
        runtime.shutdown_background();
        result
    };
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

pub async fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let listener = TcpListener::bind(address).await.with_context(|| format!("--listen: cannot listen on {address}"))?;
    tracing::info!(address = %listener.local_addr()?, "listening");
    Ok(listener)
}

/// Catches SIGTERM and SIGINT from now on. The future ends at the first.
pub fn stop_signal() -> anyhow::Result<impl Future<Output = ()> + Send + use<>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
