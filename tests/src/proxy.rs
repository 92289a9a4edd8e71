//! A TCP proxy that stands for the network between two processes.

use std::net::Ipv4Addr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Up { delay: Duration },
    Stalled,
    Cut,
}

/// Listens on `port` and forwards to another loopback port, on a thread of its own.
pub struct Proxy {
    pub port: u16,
    link: watch::Sender<Link>,
    _stop: oneshot::Sender<()>,
}

impl Proxy {
    pub fn start(upstream_port: u16) -> Self {
        let port = crate::free_port();
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let (link, watcher) = watch::channel(Link::Up { delay: Duration::ZERO });
        let (stop, stopped) = oneshot::channel();
        // The test's own runtime stands still whenever the test blocks, as it does on kubectl.
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.spawn(async move {
                let listener = TcpListener::from_std(listener).unwrap();
                while let Ok((client, _)) = listener.accept().await {
                    tokio::spawn(relay(client, upstream_port, watcher.clone()));
                }
            });
            let _ = runtime.block_on(stopped);
        });
        Self { port, link, _stop: stop }
    }

    /// Closes every connection, and each new one at once.
    pub fn cut(&self) {
        self.link.send_replace(Link::Cut);
    }

    /// Passes nothing and closes nothing, as a network that drops packets. Held bytes arrive after [`Proxy::heal`].
    pub fn stall(&self) {
        self.link.send_replace(Link::Stalled);
    }

    /// Holds each read for this long, in each direction.
    pub fn delay(&self, delay: Duration) {
        self.link.send_replace(Link::Up { delay });
    }

    pub fn heal(&self) {
        self.delay(Duration::ZERO);
    }
}

async fn relay(client: TcpStream, upstream_port: u16, link: watch::Receiver<Link>) -> std::io::Result<()> {
    let upstream = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream_port)).await?;
    client.set_nodelay(true)?;
    upstream.set_nodelay(true)?;
    let ((from_client, to_client), (from_upstream, to_upstream)) = (client.into_split(), upstream.into_split());
    let both_ways = futures::future::try_join(
        copy(from_client, to_upstream, link.clone()),
        copy(from_upstream, to_client, link.clone()),
    );
    let mut link = link;
    tokio::select! {
        biased;
        _ = link.wait_for(|link| *link == Link::Cut) => Ok(()),
        ended = both_ways => ended.map(drop),
    }
}

async fn copy(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, mut link: watch::Receiver<Link>) -> std::io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let length = from.read(&mut buffer).await?;
        let state = link.wait_for(|link| *link != Link::Stalled).await.map(|link| *link);
        let Ok(Link::Up { delay }) = state else { return Ok(()) };
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        if length == 0 {
            return Ok(());
        }
        to.write_all(&buffer[..length]).await?;
    }
}
