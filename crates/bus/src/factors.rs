//! The factors of adaptive rules. They are a message that expires, so a dead control plane cuts no limit for long.

use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use weir_core::{Factor, Factors};

use crate::{Bus, Result};

const SUBJECT: &str = "weir.factors";

/// One rule that has less than its limit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cut {
    pub domain: String,
    pub rule: String,
    pub factor: f64,
    /// Counted from the message's arrival, so that clocks need not agree.
    pub lifetime: Duration,
}

impl Bus {
    /// Replaces all earlier cuts.
    pub async fn announce(&self, cuts: &[Cut]) -> Result<()> {
        // One queued during an outage would be stale when it arrived.
        if self.is_connected() {
            self.client.publish(SUBJECT, serde_json::to_vec(cuts)?.into()).await?;
        }
        Ok(())
    }

    /// The latest factors, for as long as the receiver lives.
    pub fn factors(&self) -> watch::Receiver<Factors> {
        let (sender, receiver) = watch::channel(Factors::default());
        let client = self.client.clone();
        tokio::spawn(async move {
            let Ok(messages) = client.subscribe(SUBJECT).await else { return };
            let mut messages = std::pin::pin!(messages.take_until(sender.closed()));
            while let Some(message) = messages.next().await {
                if let Ok(cuts) = serde_json::from_slice(&message.payload) {
                    let factors = factors_of(cuts, Timestamp::now());
                    sender.send_if_modified(|earlier| std::mem::replace(earlier, factors.clone()) != factors);
                }
            }
        });
        receiver
    }
}

fn factors_of(cuts: Vec<Cut>, now: Timestamp) -> Factors {
    let mut factors = Factors::default();
    for Cut { domain, rule, factor, lifetime } in cuts {
        factors.insert(domain, rule, Factor { value: factor, until: now.checked_add(lifetime).unwrap_or(now) });
    }
    factors
}
