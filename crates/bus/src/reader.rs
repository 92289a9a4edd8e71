//! Reads the bucket in the order it was written: all that it holds, then each later write.

use async_nats::jetstream::consumer::push::{Ordered, OrderedConfig};
use bytes::Bytes;
use futures::StreamExt;

use crate::entry::{STREAM, SUBJECT_PREFIX};
use crate::{Bus, Error, Result};

pub(crate) struct Record {
    pub key: String,
    /// `None` for a deletion.
    pub value: Option<Bytes>,
    pub sequence: u64,
    /// Whether nothing had been written after it when it was sent. NATS may never say so to a reader that began while
    /// entries were being replaced.
    pub is_latest: bool,
}

pub(crate) struct Reader {
    messages: Ordered,
    pub began_empty: bool,
}

impl Reader {
    pub async fn open(bus: &Bus) -> Result<Self> {
        let config = OrderedConfig { deliver_subject: bus.client.new_inbox(), ..OrderedConfig::default() };
        let consumer = bus.jetstream.create_consumer_on_stream(config, STREAM).await?;
        let began_empty = consumer.cached_info().num_pending == 0;
        Ok(Self { messages: consumer.messages().await?, began_empty })
    }

    pub async fn next(&mut self) -> Result<Record> {
        let message = self.messages.next().await.ok_or_else(|| Error::nats("the connection closed"))??;
        let info = message.info().map_err(Error::Nats)?;
        let (sequence, is_latest) = (info.stream_sequence, info.pending == 0);
        let key = message.subject.strip_prefix(SUBJECT_PREFIX).unwrap_or_default().to_owned();
        let value = Some(message.message.payload).filter(|payload| !payload.is_empty());
        Ok(Record { key, value, sequence, is_latest })
    }
}
