//! weir-control reads and resets counters by asking any one limiter, so that only limiters speak to Redis.

use std::collections::BTreeMap;
use std::time::Duration;

use async_nats::Request;
use futures::StreamExt;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_core::{Attributes, Check, Digest, NamedKey, Rule};

use crate::{Bus, Error, Result};

const SUBJECT: &str = "weir.questions";
/// One limiter of each region hears these.
const TO_EACH_REGION: &str = "weir.questions.regions";
const TIMEOUT: Duration = Duration::from_secs(5);
const AT_ONCE: usize = 16;

/// The counter that a request with these attributes reaches. Secret values are digests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counter {
    pub domain: String,
    pub rule: String,
    pub attributes: BTreeMap<String, String>,
}

impl Counter {
    /// A look at this counter alone, whatever the rule's `match`. A part of the key that is absent counts as empty.
    pub fn look<'a>(&'a self, rule: &Rule) -> Check<'a> {
        let value = |name| self.attributes.get(name).map_or(&[][..], String::as_bytes).into();
        let key =
            NamedKey { rule: self.rule.as_str().into(), values: rule.key_attributes().iter().map(value).collect() };
        Check { keys: vec![key], detail: true, ..Check::new(unseal(&self.attributes)) }
            .in_domains(&self.domain)
            .with_cost(0)
    }
}

/// Attributes in which a digest stands for its value.
pub fn unseal(sealed: &BTreeMap<String, String>) -> Attributes<'_> {
    let mut attributes = Attributes::default();
    for (name, value) in sealed {
        match Digest::parse(value) {
            Some(digest) => attributes.insert_digest(name, digest),
            None => attributes.insert_text(name, value),
        }
    }
    attributes
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Reading {
    pub capacity: i64,
    pub remaining: i64,
    pub reset_seconds: i64,
    pub degraded: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RedisState {
    pub healthy: bool,
    pub used_memory: Option<i64>,
    pub max_memory: Option<i64>,
}

/// A limiter's side of the questions.
pub trait Answerer {
    /// `None` if the rule does not count such a request.
    fn look(&self, counter: &Counter) -> impl Future<Output = Option<Reading>>;
    /// The error is shown to the person who asked.
    fn reset(&self, counter: &Counter) -> impl Future<Output = std::result::Result<(), String>>;
    /// `None` for counters in memory.
    fn redis(&self) -> impl Future<Output = Option<RedisState>>;
}

#[derive(Serialize, Deserialize)]
enum Question {
    Look(Vec<Counter>),
    Reset(Counter),
    Redis,
}

impl Bus {
    /// A reading for each counter, in order.
    pub async fn look(&self, counters: Vec<Counter>) -> Result<Vec<Option<Reading>>> {
        self.ask(Question::Look(counters)).await
    }

    pub async fn reset(&self, counter: Counter) -> Result<std::result::Result<(), String>> {
        self.ask(Question::Reset(counter)).await
    }

    pub async fn redis_state(&self) -> Result<Option<RedisState>> {
        self.ask(Question::Redis).await
    }

    async fn ask<T: DeserializeOwned>(&self, question: Question) -> Result<T> {
        // Queued during an outage, a reset would happen long after it was reported to have failed.
        if !self.is_connected() {
            return Err(Error::nats("not connected"));
        }
        let subject = if matches!(question, Question::Reset(_)) { TO_EACH_REGION } else { SUBJECT };
        let request = Request::new().payload(serde_json::to_vec(&question)?.into()).timeout(Some(TIMEOUT));
        Ok(serde_json::from_slice(&self.client.send_request(subject, request).await?.payload)?)
    }

    /// Takes this limiter's share of the questions, for as long as it is polled.
    pub async fn answer(&self, region: Option<&str>, limiter: &impl Answerer) -> Result<()> {
        let questions = futures::stream::select(
            self.client.queue_subscribe(SUBJECT, "limiters".to_owned()).await?,
            self.client.queue_subscribe(TO_EACH_REGION, format!("limiters-{}", region.unwrap_or_default())).await?,
        );
        let answer = async |message: async_nats::Message| -> Result<()> {
            let Some(asker) = message.reply else { return Ok(()) };
            let answer = match serde_json::from_slice(&message.payload)? {
                Question::Look(counters) => {
                    let looks = counters.iter().map(|counter| limiter.look(counter));
                    serde_json::to_vec(&futures::future::join_all(looks).await)
                }
                Question::Reset(counter) => serde_json::to_vec(&limiter.reset(&counter).await),
                Question::Redis => serde_json::to_vec(&limiter.redis().await),
            };
            Ok(self.client.publish(asker, answer?.into()).await?)
        };
        questions
            .for_each_concurrent(AT_ONCE, |message| async {
                if let Err(error) = answer(message).await {
                    tracing::warn!(%error, "cannot answer weir-control");
                }
            })
            .await;
        Ok(())
    }
}
