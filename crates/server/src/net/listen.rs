//! Accepts connections, and hands each to the thread that has the fewest.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use socket2::{Domain, Socket, Type};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::Port;

const BACKLOG: i32 = 4096;

pub struct Listener {
    port: Port,
    socket: TcpListener,
    room: Arc<Semaphore>,
}

/// A connection on its way to a thread.
pub struct Accepted {
    pub port: Port,
    pub socket: TcpStream,
    pub seat: Seat,
}

/// Counts a connection against its port and its thread until it is dropped.
pub struct Seat {
    _room: Option<OwnedSemaphorePermit>,
    _thread: Arc<()>,
}

/// A thread's inbox, with a handle that each of its connections on this port holds.
struct Thread {
    inbox: UnboundedSender<Accepted>,
    connections: Arc<()>,
}

impl Listener {
    pub fn bind(port: Port, address: SocketAddr, max_connections: u32) -> anyhow::Result<Self> {
        let socket = bind(address).with_context(|| format!("--{}: cannot listen on {address}", port.name()))?;
        Ok(Self { port, socket, room: Arc::new(Semaphore::new(max_connections as usize)) })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// Accepts until `stop`. The inboxes are bounded by the port's seats.
    pub async fn run(self, inboxes: Vec<UnboundedSender<Accepted>>, stop: CancellationToken) -> io::Result<()> {
        let Self { port, socket, room } = self;
        let threads: Vec<_> = inboxes.into_iter().map(|inbox| Thread { inbox, connections: Arc::new(()) }).collect();
        let hand_over = |socket, room| {
            if let Some(thread) = threads.iter().min_by_key(|thread| Arc::strong_count(&thread.connections)) {
                let seat = Seat { _room: room, _thread: thread.connections.clone() };
                let _ = thread.inbox.send(Accepted { port, socket, seat });
            }
        };

        let listener = tokio::net::TcpListener::from_std(socket)?;
        let accept = async {
            while let Ok(room) = room.clone().acquire_owned().await {
                match listener.accept().await.and_then(|(socket, _)| socket.into_std()) {
                    Ok(socket) => hand_over(socket, Some(room)),
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => {
                        // Out of file descriptors, most likely. Trying again at once would only spin.
                        warn!(port = port.name(), %error, "cannot accept a connection");
                        tokio::time::sleep(Duration::from_millis(250)).await;
                    }
                }
            }
        };
        stop.run_until_cancelled(accept).await;

        // Closing the port would reset the connections in the kernel's queue, whose callers may have sent a check.
        for socket in listener.into_std()?.incoming().take(BACKLOG as usize).map_while(Result::ok) {
            socket.set_nonblocking(true)?;
            hand_over(socket, None);
        }
        Ok(())
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = match Socket::new(Domain::for_address(address), Type::STREAM, None) {
        // `[::]` means everywhere, also on a kernel that was built without IPv6.
        Err(_) if address.is_ipv6() && address.ip().is_unspecified() => {
            return bind(SocketAddr::from(([0, 0, 0, 0], address.port())));
        }
        socket => socket?,
    };
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}
