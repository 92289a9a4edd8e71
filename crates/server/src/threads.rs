//! The threads that serve. Each has a single-threaded runtime, and shares no connection with another.

use std::rc::Rc;
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{debug, error};

use crate::config::Connections;
use crate::limiter::{Limiter, Shared};
use crate::net::Port;
use crate::net::connection::{self, Activity};
use crate::net::listen::{Accepted, Listener};
use crate::net::stream::Stream;

/// Starts the threads. They end after `stop`, once their connections have, and the tracker then empties.
pub fn start(
    count: usize,
    shared: &Arc<Shared>,
    mut listeners: Vec<Listener>,
    limits: Connections,
    stop: &CancellationToken,
) -> std::io::Result<TaskTracker> {
    let running = TaskTracker::new();
    let (mut inboxes, receivers): (Vec<_>, Vec<_>) = (0..count).map(|_| unbounded_channel()).unzip();
    for (index, inbox) in receivers.into_iter().enumerate() {
        // The first thread also accepts, which the main thread might put off while it loads rules.
        let (listeners, inboxes) = (std::mem::take(&mut listeners), std::mem::take(&mut inboxes));
        let (shared, stop, token) = (shared.clone(), stop.clone(), running.token());
        std::thread::Builder::new().name(format!("weir-{index}")).spawn(move || {
            // A limiter that has lost a thread must not go on with a share of its connections unserved.
            let _stop_all = stop.clone().drop_guard();
            let _running = token;
            match Builder::new_current_thread().enable_all().build_local(LocalOptions::default()) {
                Ok(runtime) => runtime.block_on(async {
                    for listener in listeners {
                        tokio::task::spawn_local(listener.run(inboxes.clone(), stop.clone()));
                    }
                    drop(inboxes);
                    serve(Rc::new(Limiter::new(shared)), inbox, limits, &stop).await;
                }),
                Err(error) => error!(%error, "cannot start a runtime"),
            }
        })?;
    }
    running.close();
    Ok(running)
}

async fn serve(
    limiter: Rc<Limiter>,
    mut inbox: UnboundedReceiver<Accepted>,
    limits: Connections,
    stop: &CancellationToken,
) {
    limiter.worker.connect().await;
    let connections = TaskTracker::new();
    // A token of this thread's own, so that its connections take no lock that another thread wants.
    let stop = stop.child_token();
    while let Some(Accepted { port, socket, seat }) = inbox.recv().await {
        let (limiter, stop) = (limiter.clone(), stop.clone());
        connections.spawn_local(async move {
            limiter.shared.metrics.count_connection(port, 1);
            connection::watch(limits, &stop, |activity| face(limiter.clone(), port, socket, activity)).await;
            limiter.shared.metrics.count_connection(port, -1);
            drop(seat);
        });
    }
    connections.close();
    connections.wait().await;
    limiter.worker.flush().await;
}

async fn face(limiter: Rc<Limiter>, port: Port, socket: std::net::TcpStream, activity: Rc<Activity>) {
    let open = async {
        let socket = TcpStream::from_std(socket)?;
        socket.set_nodelay(true)?;
        match &limiter.shared.tls {
            Some(tls) if port != Port::Probes => Box::pin(tls.accept(port, socket)).await,
            _ => Ok(Stream::new(socket)),
        }
    };
    let mut stream = match open.await {
        Ok(stream) => stream,
        Err(error) => return debug!(port = port.name(), %error, "a connection failed before its first request"),
    };
    match port {
        Port::Grpc => crate::grpc::serve(&limiter, &mut stream, &activity).await,
        Port::Http | Port::Probes => crate::http::serve(&limiter, port, &mut stream, &activity).await,
    }
    stream.close().await;
}
