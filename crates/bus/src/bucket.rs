//! The publisher's side of the bucket.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};

use crate::entry::{Fingerprint, HEAD, STREAM, SUBJECT_PREFIX};
use crate::reader::{Reader, Record};
use crate::{Bus, Entry, Error, Head, Result, Revision};

const WRITES_IN_FLIGHT: usize = 512;

/// The bucket as one publisher last saw it. Each write is a compare-and-set against that view, so it fails if another
/// publisher has come since. After any error, open the bucket again.
pub struct Bucket {
    bus: Bus,
    stream: stream::Stream,
    held: HashMap<String, Held>,
    markers: VecDeque<(Instant, String, u64)>,
    digest: Fingerprint,
    last_sequence: u64,
    head: Option<Head>,
}

#[derive(Clone, Copy, Default)]
struct Held {
    sequence: u64,
    /// `None` for a deletion marker, and for `head`.
    fingerprint: Option<Fingerprint>,
}

impl Bucket {
    /// Creates the bucket if it is missing, and reads it.
    pub async fn open(bus: &Bus, replicas: usize) -> Result<Self> {
        // A key-value bucket is this stream. The client's own way to make one fails on NATS 2.9.
        let config = stream::Config {
            name: STREAM.to_owned(),
            subjects: vec![format!("{SUBJECT_PREFIX}>")],
            max_messages_per_subject: 1,
            discard: stream::DiscardPolicy::New,
            allow_rollup: true,
            deny_delete: true,
            num_replicas: replicas,
            ..stream::Config::default()
        };
        bus.jetstream.create_or_update_stream(config).await?;
        let stream = bus.jetstream.get_stream(STREAM).await?;
        let last_sequence = stream.cached_info().state.last_sequence;
        let (held, markers, digest) = Default::default();
        let mut bucket = Self { bus: bus.clone(), stream, held, markers, digest, last_sequence, head: None };
        read_up_to(bus, last_sequence, |record| bucket.note(record.key, record.value.as_deref(), record.sequence))
            .await?;
        Ok(bucket)
    }

    pub fn head(&self) -> Option<&Head> {
        self.head.as_ref()
    }

    /// Whether the entries are exactly the set that `head` describes.
    pub fn is_whole(&self) -> bool {
        self.head.as_ref().is_some_and(|head| head.digest == self.digest.to_hex())
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.held.iter().filter(|(_, held)| held.fingerprint.is_some()).map(|(id, _)| id.as_str())
    }

    /// Reads every entry that can be understood.
    pub async fn entries(&self) -> Result<HashMap<String, Entry>> {
        let mut entries = HashMap::new();
        read_up_to(&self.bus, self.last_sequence, |record| {
            match record.value.and_then(|value| serde_json::from_slice(&value).ok()) {
                Some(entry) => entries.insert(record.key, entry),
                None => entries.remove(&record.key),
            };
        })
        .await?;
        Ok(entries)
    }

    /// Writes those of the changes that make a difference (`None` deletes), then `head`.
    pub async fn publish(
        &mut self,
        changes: impl IntoIterator<Item = (String, Option<Entry>)>,
        revision: Revision,
        stamp: String,
    ) -> Result<()> {
        let mut writes = Vec::new();
        for (id, entry) in changes {
            let value = entry.map(|entry| serde_json::to_vec(&entry)).transpose()?.map(Bytes::from);
            let held = self.held.get(&id).copied().unwrap_or_default();
            if held.fingerprint != value.as_ref().map(|value| Fingerprint::of(&id, value)) {
                writes.push((id, value));
            }
        }
        let wrote_entries = !writes.is_empty();
        self.write(writes).await?;

        let head = Head { revision, stamp, digest: self.digest.to_hex() };
        // Limiters compare what they hold only on reading `head`, so it must come last.
        let head_is_last = self.held.get(HEAD).is_some_and(|held| held.sequence == self.last_sequence);
        if wrote_entries || !head_is_last || self.head.as_ref() != Some(&head) {
            self.write(vec![(HEAD.to_owned(), Some(serde_json::to_vec(&head)?.into()))]).await?;
        }
        Ok(())
    }

    /// Whether nothing but this publisher has written to, trimmed or replaced the bucket.
    pub async fn is_as_left(&self) -> Result<bool> {
        let info = self.stream.get_info().await?;
        Ok(info.created == self.stream.cached_info().created
            && info.state.last_sequence == self.last_sequence
            && info.state.messages == self.held.len() as u64)
    }

    /// Drops old deletion markers, for a few milliseconds at most, so that the bucket does not grow for ever.
    pub async fn drop_markers_older_than(&mut self, age: Duration) -> Result<()> {
        let began = Instant::now();
        while let Some((_, id, sequence)) = self.markers.pop_front_if(|(since, ..)| since.elapsed() >= age) {
            if self.held.get(&id).is_some_and(|held| held.sequence == sequence) {
                self.stream.purge().filter(format!("{SUBJECT_PREFIX}{id}")).sequence(sequence + 1).await?;
                self.held.remove(&id);
            }
            if began.elapsed() > Duration::from_millis(20) {
                break;
            }
        }
        Ok(())
    }

    async fn write(&mut self, writes: Vec<(String, Option<Bytes>)>) -> Result<()> {
        let (jetstream, held) = (&self.bus.jetstream, &self.held);
        let written: Vec<_> = futures::stream::iter(writes)
            .map(|(key, value)| async move {
                let expected = held.get(&key).map_or(0, |held| held.sequence);
                let message = PublishMessage::build().expected_last_subject_sequence(expected);
                let message = match &value {
                    Some(value) => message.payload(value.clone()),
                    None => message.header("KV-Operation", "DEL"),
                };
                let ack = jetstream.send_publish(format!("{SUBJECT_PREFIX}{key}"), message).await?.await?;
                Ok::<_, Error>((key, value, ack.sequence))
            })
            .buffer_unordered(WRITES_IN_FLIGHT)
            .try_collect()
            .await?;
        for (key, value, sequence) in written {
            self.note(key, value.as_deref(), sequence);
        }
        Ok(())
    }

    fn note(&mut self, key: String, value: Option<&[u8]>, sequence: u64) {
        self.last_sequence = self.last_sequence.max(sequence);
        let mut fingerprint = None;
        match value {
            _ if key == HEAD => self.head = value.and_then(|value| serde_json::from_slice(value).ok()),
            Some(value) => fingerprint = Some(Fingerprint::of(&key, value)),
            None => self.markers.push_back((Instant::now(), key.clone(), sequence)),
        }
        let before = self.held.insert(key, Held { sequence, fingerprint });
        self.digest.toggle(before.and_then(|held| held.fingerprint));
        self.digest.toggle(fingerprint);
    }
}

/// An entry that is replaced meanwhile may be missed, and then the bucket is no longer as it was left.
async fn read_up_to(bus: &Bus, last_sequence: u64, mut visit: impl FnMut(Record)) -> Result<()> {
    let mut reader = Reader::open(bus).await?;
    let mut done = reader.began_empty;
    while !done {
        let record = tokio::time::timeout(Duration::from_secs(10), reader.next()).await.map_err(Error::nats)??;
        // The last write may have been purged, so its sequence alone would not do.
        done = record.is_latest || record.sequence >= last_sequence;
        visit(record);
    }
    Ok(())
}
