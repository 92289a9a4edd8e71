//! Usage travels from the limiters to weir-control as numbered batches on a JetStream work queue.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::{self, DiscardPolicy, RetentionPolicy};
use async_nats::jetstream::{Message, message::PublishMessage};
use bytes::Bytes;
use futures::StreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::to_raw_value;
use weir_core::{Attribute, AttributePolicy};

use crate::{Bus, Error, Result};

const STREAM: &str = "weir-usage";
const SUBJECT: &str = "weir.usage";
const CONSUMER: &str = "weir-control";
const STREAM_BYTES: i64 = 256 << 20;
/// Half of what NATS allows by default, which leaves room for the entry that crosses it.
const BATCH_BYTES: usize = 512 << 10;
/// What a limiter holds while NATS is away or the stream is full.
const OUTBOX_BYTES: usize = 32 << 20;

pub const PLAN: &str = "plan";
/// Support can search by these, as well as by the customer and by the attributes of a rule's key.
pub const IDENTITIES: [&str; 4] = ["api_key", "user", "user_id", "client_ip"];
const LONGEST_VALUE: usize = 256;

/// Whether a value can be stored as it is: short text without a NUL.
pub fn is_storable(value: &[u8]) -> bool {
    value.len() <= LONGEST_VALUE && !value.contains(&0) && str::from_utf8(value).is_ok()
}

/// A value as usage records it. A digest stands for a secret, and for what cannot be stored.
pub fn recorded(attribute: &Attribute, policy: &AttributePolicy) -> String {
    if is_storable(attribute.value()) { attribute.sealed(policy).into_owned() } else { attribute.digest().to_string() }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Batch<E = Entry> {
    /// A limiter process.
    pub source: String,
    /// From 1, with no holes.
    pub number: i64,
    /// When the interval began.
    pub at: Timestamp,
    pub entries: Vec<E>,
}

/// Checks: allowed, denied, and those among the allowed that a Shadow or Warn rule would have denied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts(pub i64, pub i64, pub i64);

impl Counts {
    pub fn checks(self) -> i64 {
        self.0 + self.1
    }

    /// Denied, or would have been.
    pub fn limited(self) -> i64 {
        self.1 + self.2
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        *self = Self(self.0 + other.0, self.1 + other.1, self.2 + other.2);
    }
}

impl std::ops::SubAssign for Counts {
    fn sub_assign(&mut self, other: Self) {
        *self = Self(self.0 - other.0, self.1 - other.1, self.2 - other.2);
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    Checks {
        counts: Counts,
        degraded: i64,
    },
    /// Checks that took up to this long, and longer than the next shorter entry's.
    Latency {
        micros: u32,
        checks: i64,
    },
    /// Checks whose usage was given up in earlier intervals.
    Dropped(i64),
    /// `untracked` is the part of `counts` that is in no top key.
    Rule {
        domain: String,
        rule: String,
        counts: Counts,
        untracked: Counts,
    },
    /// Denials. An empty name sums those without one and those past the cap, here and for a route.
    Plan {
        name: String,
        denied: i64,
    },
    Route {
        name: String,
        denied: i64,
    },
    Spent(Spent),
    Caller(Box<Caller>),
    OverrideUsed(String),
}

/// Exact totals under one rule, for as many customers as fit in a batch.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub domain: String,
    pub rule: String,
    pub customers: Vec<CustomerSpent>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct CustomerSpent {
    /// Empty for the row that sums the customers past the limiter's cap.
    #[serde(rename = "c")]
    pub customer: String,
    #[serde(rename = "p", default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(rename = "n")]
    pub counts: Counts,
    #[serde(rename = "a")]
    pub allowed_cost: i64,
    #[serde(rename = "d")]
    pub denied_cost: i64,
    #[serde(rename = "q", default, skip_serializing_if = "Option::is_none")]
    pub quota: Option<Quota>,
}

/// The state of a calendar rule's counter.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    /// Tells one of a customer's counters from another.
    pub counter: u64,
    pub used: i64,
    pub limit: i64,
    pub resets_at: Timestamp,
    /// By the counter's own clock, which puts the readings of all limiters in one order.
    pub read_at: Timestamp,
}

impl Quota {
    /// Whether this is a later reading of the same counter, or a reading of a fuller one.
    pub fn replaces(&self, known: &Self) -> bool {
        let share = |quota: &Self| quota.used as f64 / quota.limit as f64;
        match self.counter == known.counter {
            // Checks in flight together may finish in another order than they were counted in.
            true => (self.read_at, self.used) >= (known.read_at, known.used),
            false => share(self) > share(known),
        }
    }
}

/// One request, kept as a sample of its counter. Secret values are digests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caller {
    pub domain: String,
    pub rule: String,
    /// The attributes of the rule's key.
    pub key: Vec<String>,
    pub attributes: BTreeMap<String, String>,
    /// The counter's checks, if it is among the top keys.
    pub counts: Counts,
    pub denial: Option<Denial>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Denial {
    pub at: Timestamp,
    pub enforced: bool,
    pub retry_after_seconds: Option<i64>,
    pub degraded: bool,
    pub explanation: String,
}

/// A limiter's batches that NATS has not confirmed yet.
pub struct Outbox {
    bus: Bus,
    source: String,
    numbered: i64,
    waiting: VecDeque<(i64, Bytes)>,
    bytes: usize,
}

impl Outbox {
    pub fn is_full(&self) -> bool {
        self.bytes >= OUTBOX_BYTES
    }

    /// Queues the entries, in as many batches as their size needs.
    pub fn push(&mut self, at: Timestamp, entries: &[Entry]) -> Result<()> {
        let mut entries = entries.iter().peekable();
        while entries.peek().is_some() {
            let (mut part, mut bytes) = (Vec::new(), 0);
            while let Some(entry) = entries.next_if(|_| bytes < BATCH_BYTES) {
                let entry = to_raw_value(entry)?;
                bytes += entry.get().len();
                part.push(entry);
            }
            self.numbered += 1;
            let batch = Batch { source: self.source.clone(), number: self.numbered, at, entries: part };
            let payload = serde_json::to_vec(&batch)?;
            self.bytes += payload.len();
            self.waiting.push_back((self.numbered, payload.into()));
        }
        Ok(())
    }

    /// Sends all that waits, oldest first. A batch stays until it is confirmed, so this may be cancelled.
    pub async fn send(&mut self) -> Result<()> {
        while let Some((number, payload)) = self.waiting.front().cloned() {
            if !self.bus.is_connected() {
                return Err(Error::nats("not connected"));
            }
            let message = PublishMessage::build().message_id(format!("{}-{number}", self.source));
            self.bus.jetstream.send_publish(SUBJECT, message.payload(payload.clone())).await?.await?;
            self.bytes -= payload.len();
            self.waiting.pop_front();
        }
        Ok(())
    }
}

/// weir-control's end of the queue. Its replicas share the batches.
pub struct Inbox(PullConsumer);

/// A batch that comes again unless it is settled.
pub struct Delivery(Message);

impl Bus {
    /// `source` must be new each time the process starts.
    pub fn usage_outbox(&self, source: String) -> Outbox {
        Outbox { bus: self.clone(), source, numbered: 0, waiting: VecDeque::new(), bytes: 0 }
    }

    /// Makes the stream if it is missing.
    pub async fn usage_inbox(&self, replicas: usize) -> Result<Inbox> {
        if !self.is_connected() {
            return Err(Error::nats("not connected"));
        }
        let stream = stream::Config {
            name: STREAM.to_owned(),
            subjects: vec![SUBJECT.to_owned()],
            retention: RetentionPolicy::WorkQueue,
            // A full stream refuses, so that the limiter keeps the batch, or knows what it gives up.
            discard: DiscardPolicy::New,
            max_bytes: STREAM_BYTES,
            num_replicas: replicas,
            ..Default::default()
        };
        let consumer = pull::Config {
            durable_name: Some(CONSUMER.to_owned()),
            ack_wait: Duration::from_secs(10),
            ..Default::default()
        };
        self.jetstream.create_or_update_stream(stream).await?;
        let stream = self.jetstream.get_stream(STREAM).await?;
        Ok(Inbox(stream.get_or_create_consumer(CONSUMER, consumer).await?))
    }
}

impl Inbox {
    /// What arrives within half a second. Nothing arrives from a queue that NATS has lost: open it again.
    pub async fn receive(&self) -> Result<Vec<Delivery>> {
        let request = self.0.batch().max_messages(64).max_bytes(4 << 20).expires(Duration::from_millis(500));
        // The request ends with an error once it has its fill of bytes.
        let messages = request.messages().await?.take_while(|message| std::future::ready(message.is_ok()));
        Ok(messages.filter_map(|message| std::future::ready(message.ok().map(Delivery))).collect().await)
    }
}

impl Delivery {
    pub fn batch(&self) -> Result<Batch> {
        Ok(serde_json::from_slice(&self.0.payload)?)
    }

    pub async fn settle(&self) -> Result<()> {
        self.0.ack().await.map_err(Error::Nats)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(counter: u64, used: i64, second: i64) -> Quota {
        let read_at = Timestamp::from_second(second).unwrap();
        Quota { counter, used, limit: 100, resets_at: Timestamp::MAX, read_at }
    }

    #[test]
    fn only_a_later_reading_or_a_fuller_counter_replaces_a_quota() {
        let known = reading(1, 85, 10);

        assert!(!reading(1, 40, 9).replaces(&known), "it was counted earlier");
        assert!(!reading(1, 84, 10).replaces(&known), "it was counted earlier in the same call");
        assert!(reading(1, 5, 11).replaces(&known), "it follows a refund");
        assert!(!reading(2, 84, 11).replaces(&known));
        assert!(reading(2, 86, 9).replaces(&known));
    }
}
