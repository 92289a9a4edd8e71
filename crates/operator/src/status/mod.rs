//! A resource's status. Doc comments on its fields are what `kubectl explain` shows.

mod derive;

pub use derive::Facts;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_core::Mode;

const ROLLING_OUT: &str = "RollingOut";
const NO_LIMITERS: &str = "NoLimiters";

/// What Weir has made of this resource.
// An absent field is written as null, which is how a merge patch removes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation that this status is about.
    pub observed_generation: i64,
    /// The generation that limiters are given. After a bad edit it is the last good one.
    pub enforced_generation: Option<i64>,
    /// Scheduled, Active, Expired or Invalid.
    pub state: State,
    /// How many of the live limiters have the enforced generation, such as `3/3`.
    pub pods: Option<String>,
    /// The enforced generation's limit, in short.
    pub limit: Option<String>,
    /// A rule's mode, as limiters apply it now.
    pub mode: Option<Mode>,
    /// An administrator has put this rule in Shadow until then, whatever its spec says.
    pub shadow_until: Option<Timestamp>,
    /// One word for what needs attention, if anything does.
    pub note: Option<String>,
    /// Accepted: the spec is valid and allowed. Ready: every live limiter has it. Effective: nothing hides an override.
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum State {
    Scheduled,
    Active,
    Expired,
    Invalid,
}

impl Status {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }

    pub fn is_invalid(&self) -> bool {
        self.state == State::Invalid
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(|ready| ready.status == "True")
    }

    pub fn is_rolling_out(&self) -> bool {
        self.ready_reason() == ROLLING_OUT
    }

    /// Whether only the limiters have changed, and not so that the resource became Ready.
    pub fn can_wait_after(&self, earlier: &Self) -> bool {
        let without_limiters = |status: &Self| {
            let mut status = Self { pods: None, ..status.clone() };
            status.conditions.retain(|condition| condition.type_ != "Ready");
            status
        };
        let (was, is) = (earlier.ready_reason(), self.ready_reason());
        (was == is || [ROLLING_OUT, NO_LIMITERS].contains(&is)) && without_limiters(self) == without_limiters(earlier)
    }

    fn ready_reason(&self) -> &str {
        self.condition("Ready").map_or("", |ready| &ready.reason)
    }
}
