//! A connection's bytes, with or without TLS.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};

const LINGER: Duration = Duration::from_secs(2);

trait Io: AsyncRead + AsyncWrite {}

impl<T: AsyncRead + AsyncWrite> Io for T {}

/// Offers no vectored writes, on purpose. Given those, h2 makes a system call for each message over 256 bytes. Without
/// them it copies the answers that are ready into one buffer, and they leave in one write.
pub struct Stream(Pin<Box<dyn Io>>);

impl Stream {
    pub fn new(io: impl AsyncRead + AsyncWrite + 'static) -> Self {
        Self(Box::pin(io))
    }

    /// To close with input unread resets the connection, and the caller may then miss the last answers. If one refused
    /// a malformed request, a gateway would take Weir for down and let that request through.
    pub async fn close(mut self) {
        let linger = async {
            let _ = self.shutdown().await;
            tokio::io::copy(&mut self, &mut tokio::io::sink()).await
        };
        let _ = tokio::time::timeout(LINGER, linger).await;
    }
}

impl AsyncRead for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_read(cx, buffer)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.0.as_mut().poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.as_mut().poll_shutdown(cx)
    }
}
