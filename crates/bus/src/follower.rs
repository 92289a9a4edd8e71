//! Keeps a limiter's rule set equal to the last complete one in the bucket.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::{sleep, timeout};
use weir_core::{AttributePolicy, RuleSet};

use crate::entry::{HEAD, STREAM, SUBJECT_PREFIX};
use crate::reader::Reader;
use crate::replica::Replica;
use crate::{Bus, Error, Head, Result, Revision};

/// How long the bucket may be quiet before the follower checks that it has not missed anything.
const QUIET: Duration = Duration::from_secs(1);

/// A complete rule set, and the ids of the entries in it that this limiter could not use.
#[derive(Clone)]
pub(crate) struct Applied {
    pub set: RuleSet,
    pub revision: Revision,
    pub refused: Vec<String>,
}

pub(crate) async fn follow(bus: Bus, policy: AttributePolicy, mut apply: impl FnMut(Applied)) {
    let mut follower = Follower { bus, policy, replica: Replica::default(), doubted: None };
    let mut failures = 0_u32;
    loop {
        match follower.read(&mut apply).await {
            Ok(()) => failures = 0,
            Err(error) => {
                if failures.is_multiple_of(100) {
                    tracing::warn!(%error, "waiting for the rule set from weir-control");
                }
                failures += 1;
                sleep(Duration::from_millis(250)).await;
            }
        }
    }
}

struct Follower {
    bus: Bus,
    policy: AttributePolicy,
    replica: Replica,
    /// The sequence of the last `head` that did not match, which is worth reading everything again only once.
    doubted: Option<u64>,
}

impl Follower {
    /// Reads the bucket from its start and then follows it, until there is a reason to start again.
    async fn read(&mut self, apply: &mut impl FnMut(Applied)) -> Result<()> {
        if !self.bus.is_connected() {
            return Err(Error::nats("not connected"));
        }
        let mut reader = Reader::open(&self.bus).await?;
        self.replica.forget_bucket();
        let mut last_head = None;
        let mut was_behind = false;
        // The sequence of the last record, if that was a `head` that did not match.
        let mut unmatched = None;
        loop {
            let Ok(record) = timeout(QUIET, reader.next()).await else {
                if unmatched.is_some_and(|sequence| self.doubts(sequence)) {
                    return Ok(());
                }
                // A bucket that was made anew counts from 1 again, and a resumed reader skips that in silence.
                let is_behind = self.current_head().await.is_some_and(|head| Some(head) != last_head);
                if is_behind && was_behind {
                    return Ok(());
                }
                was_behind = is_behind;
                continue;
            };
            let record = record?;
            (was_behind, unmatched) = (false, None);
            if record.key != HEAD {
                self.replica.receive(record.key, record.value);
                continue;
            }
            let value = record.value.unwrap_or_default();
            let head = serde_json::from_slice::<Head>(&value).ok().filter(|head| self.replica.matches(head));
            last_head = Some(value);
            match head {
                Some(head) => apply(self.commit(head.revision).await?),
                None if record.is_latest && self.doubts(record.sequence) => return Ok(()),
                None => unmatched = Some(record.sequence),
            }
        }
    }

    /// Whether this `head`, which does not match, is a new reason to read everything again.
    fn doubts(&mut self, sequence: u64) -> bool {
        let is_new = self.doubted.replace(sequence) != Some(sequence);
        if is_new {
            tracing::warn!("the rule set does not match its digest; reading it again");
        }
        is_new
    }

    /// Compiles on another thread, since a first set can take a second.
    async fn commit(&mut self, revision: Revision) -> Result<Applied> {
        let (mut replica, policy) = (std::mem::take(&mut self.replica), self.policy.clone());
        let compiling = tokio::task::spawn_blocking(move || (replica.commit(&policy), replica));
        let set;
        (set, self.replica) = compiling.await.map_err(Error::nats)?;
        Ok(Applied { set, revision, refused: self.replica.refused() })
    }

    async fn current_head(&self) -> Option<Bytes> {
        if !self.bus.is_connected() {
            return None;
        }
        let stream = self.bus.jetstream.get_stream_no_info(STREAM).await.ok()?;
        Some(stream.get_last_raw_message_by_subject(&format!("{SUBJECT_PREFIX}{HEAD}")).await.ok()?.payload)
    }
}
