//! Reads a request's message within limits of size, time and memory.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use hyper::body::{Body, Incoming};
use tokio::time::{sleep, timeout};

/// How long a message may take to arrive.
const PATIENCE: Duration = Duration::from_secs(10);
/// The most that one thread holds of messages that have partly arrived.
const BUDGET: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    TooLarge,
    TooSlow,
    /// Other messages have used up the thread's budget.
    NoRoom,
    Broken,
}

/// A message as it arrives, from either protocol.
pub trait Chunks: 'static {
    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Unread>>;
    fn has_ended(&self) -> bool;
    /// How many bytes the caller has promised, if it has said.
    fn promised(&self) -> u64 {
        0
    }
}

impl Chunks for h2::RecvStream {
    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Unread>> {
        let chunk = ready!(self.poll_data(cx)).transpose().map_err(|_| Unread::Broken)?;
        if let Some(chunk) = &chunk {
            self.flow_control().release_capacity(chunk.len()).map_err(|_| Unread::Broken)?;
        }
        Poll::Ready(Ok(chunk))
    }

    fn has_ended(&self) -> bool {
        self.is_end_stream()
    }
}

impl Chunks for Incoming {
    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Unread>> {
        let frame = ready!(Pin::new(self).poll_frame(cx)).transpose().map_err(|_| Unread::Broken)?;
        Poll::Ready(Ok(frame.and_then(|frame| frame.into_data().ok())))
    }

    fn has_ended(&self) -> bool {
        self.is_end_stream()
    }

    fn promised(&self) -> u64 {
        self.size_hint().lower()
    }
}

/// One thread's reader.
#[derive(Default)]
pub struct Reader {
    held: Cell<usize>,
}

/// A partly read message, counted in its reader's budget.
struct Partial<'a> {
    bytes: BytesMut,
    counted: usize,
    held: &'a Cell<usize>,
}

impl Reader {
    /// A message that arrives in one piece, as nearly all do, is not copied and sets no timer.
    pub async fn read(&self, mut body: impl Chunks, limit: usize) -> Result<Bytes, Unread> {
        let mut partial = Partial { bytes: BytesMut::new(), counted: 0, held: &self.held };
        let mut deadline = None;
        let message = poll_fn(|cx| {
            if body.promised() > limit as u64 {
                return Poll::Ready(Err(Unread::TooLarge));
            }
            while let Poll::Ready(chunk) = body.poll_chunk(cx)? {
                match chunk {
                    None => return Poll::Ready(Ok(partial.bytes.split().freeze())),
                    Some(chunk) if partial.bytes.len() + chunk.len() > limit => {
                        return Poll::Ready(Err(Unread::TooLarge));
                    }
                    Some(chunk) if partial.bytes.is_empty() && body.has_ended() => return Poll::Ready(Ok(chunk)),
                    Some(chunk) => partial.push(&chunk)?,
                }
            }
            deadline.get_or_insert_with(|| Box::pin(sleep(PATIENCE))).as_mut().poll(cx).map(|()| Err(Unread::TooSlow))
        })
        .await;
        if matches!(message, Err(Unread::TooLarge | Unread::NoRoom)) {
            discard(body);
        }
        message
    }
}

/// Reads on behind the refusal, since a caller that is cut off while it writes may never see the answer.
fn discard(mut body: impl Chunks) {
    tokio::task::spawn_local(timeout(PATIENCE, async move {
        while let Ok(Some(_)) = poll_fn(|cx| body.poll_chunk(cx)).await {}
    }));
}

impl Partial<'_> {
    fn push(&mut self, chunk: &[u8]) -> Result<(), Unread> {
        if self.held.get() + chunk.len() > BUDGET {
            return Err(Unread::NoRoom);
        }
        self.held.update(|held| held + chunk.len());
        self.counted += chunk.len();
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }
}

impl Drop for Partial<'_> {
    fn drop(&mut self) {
        self.held.update(|held| held - self.counted);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    /// Sends its chunks, and then ends or stalls.
    struct Caller {
        chunks: std::vec::IntoIter<Bytes>,
        stalls: bool,
    }

    impl Chunks for Caller {
        fn poll_chunk(&mut self, _: &mut Context<'_>) -> Poll<Result<Option<Bytes>, Unread>> {
            match self.chunks.next() {
                None if self.stalls => Poll::Pending,
                chunk => Poll::Ready(Ok(chunk)),
            }
        }

        fn has_ended(&self) -> bool {
            self.chunks.len() == 0 && !self.stalls
        }
    }

    fn caller(chunks: &[&[u8]], stalls: bool) -> Caller {
        let chunks: Vec<_> = chunks.iter().map(|chunk| Bytes::copy_from_slice(chunk)).collect();
        Caller { chunks: chunks.into_iter(), stalls }
    }

    #[tokio::test(flavor = "local")]
    async fn a_message_in_pieces_is_joined_up_to_the_limit() {
        let reader = Reader::default();

        assert_eq!(reader.read(caller(&[b"ab", b"cd"], false), 4).await, Ok(Bytes::from("abcd")));
        assert_eq!(reader.read(caller(&[b"ab", b"cde"], false), 4).await, Err(Unread::TooLarge));
    }

    #[tokio::test(flavor = "local", start_paused = true)]
    async fn a_stalled_message_holds_the_budget_only_until_it_times_out() {
        let reader = Reader::default();
        let mut stalled = Box::pin(reader.read(caller(&[&vec![0; BUDGET]], true), BUDGET));
        assert_eq!(stalled.as_mut().now_or_never(), None);

        assert_eq!(reader.read(caller(&[b"a", b"b"], false), 4).await, Err(Unread::NoRoom));
        assert_eq!(reader.read(caller(&[b"ab"], false), 4).await, Ok(Bytes::from("ab")));
        assert_eq!(stalled.await, Err(Unread::TooSlow));
        assert_eq!(reader.read(caller(&[b"a", b"b"], false), 4).await, Ok(Bytes::from("ab")));
    }
}
