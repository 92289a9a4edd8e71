//! A limiter joins: it follows the rule set, and says which revision it enforces.

use std::time::Duration;

use futures::{Stream, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use weir_core::{AttributePolicy, RuleSet};

use crate::follower::{Applied, follow};
use crate::{Bus, Result, Revision};

const HEARTBEATS: &str = "weir.heartbeats";
const ROLL_CALL: &str = "weir.roll-call";
const INTERVAL: Duration = Duration::from_secs(2);

/// How a limiter appears in the admin UI.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// New each time the process starts.
    pub id: String,
    pub name: String,
    pub region: Option<String>,
    pub version: String,
}

impl Identity {
    /// This process, named after its pod.
    pub fn new(region: Option<String>) -> Self {
        Self {
            id: format!("{:016x}", rand::random::<u64>()),
            name: std::env::var("HOSTNAME").unwrap_or_else(|_| format!("weir-{}", std::process::id())),
            region,
            version: env!("CARGO_PKG_VERSION").to_owned(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Heartbeat {
    pub limiter: Identity,
    pub sequence: i64,
    pub revision: Revision,
    /// The ids of entries whose latest version this limiter could not use.
    pub refused: Vec<String>,
    /// `None` for counters in memory.
    pub redis_up: Option<bool>,
    pub leaving: bool,
}

/// A limiter's place among those that follow the rule set. Dropping it stops the following and the heartbeats.
pub struct Membership {
    following: JoinHandle<()>,
    beating: JoinHandle<()>,
    leave: Option<oneshot::Sender<()>>,
}

impl Membership {
    /// Says goodbye, so that no rollout waits for this limiter. Takes at most a second.
    pub async fn leave(mut self) {
        self.leave.take();
        let _ = tokio::time::timeout(Duration::from_secs(1), &mut self.beating).await;
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.following.abort();
        self.beating.abort();
    }
}

type Enforced = Option<(Revision, Vec<String>)>;

impl Bus {
    /// Hands each complete rule set to `enforce`, and reports its revision once `enforce` has returned. The same
    /// revision comes again when the factors of adaptive rules change.
    ///
    /// A limiter sends no heartbeat before its first set, so that starting one makes no rule unready.
    pub fn join(
        &self,
        limiter: Identity,
        policy: AttributePolicy,
        mut enforce: impl FnMut(RuleSet, &Revision) + Send + 'static,
        redis_up: impl Fn() -> Option<bool> + Send + 'static,
    ) -> Membership {
        let (report, enforced) = watch::channel(None);
        let (apply, mut applied) = watch::channel(None);
        let reading = follow(self.clone(), policy, move |next| drop(apply.send_replace(Some(next))));
        let mut factors = self.factors();
        let enforcing = async move {
            loop {
                let is_new_revision = tokio::select! {
                    Ok(()) = applied.changed() => true,
                    Ok(()) = factors.changed() => false,
                    else => return,
                };
                let Some(Applied { set, revision, refused }) = applied.borrow().clone() else { continue };
                enforce(set.with_factors(factors.borrow().clone()), &revision);
                if is_new_revision {
                    report.send_replace(Some((revision, refused)));
                }
            }
        };
        let following = tokio::spawn(async { tokio::join!(reading, enforcing).0 });
        let (leave, left) = oneshot::channel();
        let bus = self.clone();
        let beating = tokio::spawn(async move {
            if let Err(error) = bus.beat(limiter, enforced, redis_up, left).await {
                tracing::warn!(%error, "heartbeats have stopped");
            }
        });
        Membership { following, beating, leave: Some(leave) }
    }

    /// The heartbeats of all limiters, starting with a fresh one from each.
    pub async fn heartbeats(&self) -> Result<impl Stream<Item = Heartbeat> + Send + Unpin + use<>> {
        let messages = self.client.subscribe(HEARTBEATS).await?;
        self.client.publish(ROLL_CALL, "".into()).await?;
        Ok(messages.filter_map(|message| std::future::ready(serde_json::from_slice(&message.payload).ok())))
    }

    async fn beat(
        &self,
        limiter: Identity,
        mut enforced: watch::Receiver<Enforced>,
        redis_up: impl Fn() -> Option<bool>,
        mut left: oneshot::Receiver<()>,
    ) -> Result<()> {
        let mut roll_calls = self.client.subscribe(ROLL_CALL).await?;
        for sequence in 1.. {
            let leaving = tokio::select! {
                _ = &mut left => true,
                Ok(()) = enforced.changed() => false,
                Some(_) = roll_calls.next() => false,
                () = tokio::time::sleep(INTERVAL) => false,
            };
            let current = enforced.borrow_and_update().clone();
            // One queued during an outage would be stale when it arrived.
            if let Some((revision, refused)) = current.filter(|_| self.is_connected()) {
                let (limiter, redis_up) = (limiter.clone(), redis_up());
                let heartbeat = Heartbeat { limiter, sequence, revision, refused, redis_up, leaving };
                self.client.publish(HEARTBEATS, serde_json::to_vec(&heartbeat)?.into()).await?;
            }
            if leaving {
                break;
            }
        }
        Ok(self.client.flush().await?)
    }
}
