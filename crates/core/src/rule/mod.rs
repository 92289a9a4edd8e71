//! A rule that has passed validation, ready to evaluate.

mod describe;
mod regions;
mod validate;

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::condition::Condition;
use crate::key::KeySeed;
use crate::route::RoutePattern;
use crate::{
    Accuracy, Algorithm, Attributes, FailMode, Mode, OnMissingKey, Quota, RuleSpec, Shape, Stage, calendar::period_ends,
};

/// The key of a rule that has one counter for all callers.
pub const GLOBAL: &str = "global";

#[derive(Debug)]
pub struct Rule {
    name: String,
    spec: RuleSpec,
    pub(crate) conditions: Vec<Condition>,
    /// The most specific first.
    pub(crate) costs: Vec<(RoutePattern, i64)>,
    pub(crate) seed: KeySeed,
    /// Zero for a calendar.
    window: Duration,
    max_delay: Duration,
    zone: TimeZone,
    shadow_until: Option<Timestamp>,
}

/// A rule's limit and burst, with or without an override.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub limit: i64,
    /// Equal to `limit` for every algorithm but TokenBucket.
    pub burst: i64,
}

impl Rule {
    /// Holds the rule in Shadow until then, whatever its `mode`.
    pub fn with_shadow_until(self, until: Timestamp) -> Self {
        Self { shadow_until: Some(until), ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn domain(&self) -> &str {
        &self.spec.domain
    }

    /// The spec as it may be stored and sent: secret values are digests.
    pub fn spec(&self) -> &RuleSpec {
        &self.spec
    }

    pub fn shadow_until(&self) -> Option<Timestamp> {
        self.shadow_until
    }

    /// `None` for a calendar rule.
    pub fn window(&self) -> Option<Duration> {
        self.spec.calendar.is_none().then_some(self.window)
    }

    pub fn limits(&self) -> Limits {
        Limits { limit: self.spec.limit, burst: self.spec.burst.unwrap_or(self.spec.limit) }
    }

    pub fn fail_mode(&self) -> FailMode {
        self.spec.fail_mode.unwrap_or(FailMode::Local)
    }

    pub fn accuracy(&self) -> Accuracy {
        self.spec.accuracy.unwrap_or(Accuracy::Exact)
    }

    pub fn on_missing_key(&self) -> OnMissingKey {
        let default = if self.fail_mode() == FailMode::Closed { OnMissingKey::Shared } else { OnMissingKey::Skip };
        self.spec.on_missing_key.unwrap_or(default)
    }

    /// The attributes that pick the counter: none for `[global]`.
    pub fn key_attributes(&self) -> &[String] {
        if self.spec.key[0] == GLOBAL { &[] } else { &self.spec.key }
    }

    /// The mode at this time: Disabled before the rule starts and after it ends.
    pub fn mode_at(&self, now: Timestamp) -> Mode {
        match Stage::of(self.spec.starts_at, self.spec.expires_at, now) {
            Stage::Active => self.spec.mode_when(self.shadow_until.is_some_and(|until| now < until)),
            Stage::Scheduled | Stage::Expired => Mode::Disabled,
        }
    }

    /// Whether an override on this attribute may change the rule's limit.
    pub fn is_overridable_by(&self, attribute: &str) -> bool {
        self.spec.overridable.unwrap_or_else(|| {
            self.fail_mode() != FailMode::Closed && self.spec.key.iter().any(|key| key == "api_key" || key == attribute)
        })
    }

    /// The arithmetic that counts these attributes against these limits.
    pub fn quota(&self, limits: Limits, attributes: &Attributes, now: Timestamp) -> Quota {
        let (limit, mut window) = (limits.limit as f64, self.window.as_micros() as f64);
        let (shape, size) = match (self.spec.algorithm, self.spec.calendar) {
            (_, Some(calendar)) => {
                let ends = period_ends(calendar, &self.zone, self.billing_day(attributes), now);
                window = ends[1] - ends[0];
                (Shape::Calendar { ends }, limit)
            }
            (Algorithm::TokenBucket, _) => (Shape::Level, limits.burst as f64),
            // One request goes at once, and the rest queue for as long as they may wait.
            (Algorithm::LeakyBucket, _) => {
                (Shape::Level, (1.0 + self.max_delay.as_micros() as f64 * limit / window).min(crate::MAX_AMOUNT as f64))
            }
            (Algorithm::FixedWindow, _) => (Shape::Fixed, limit),
            (Algorithm::SlidingWindowCounter, _) => (Shape::Sliding, limit),
            (Algorithm::SlidingWindowLog, _) => (Shape::Log, limit),
            (Algorithm::Concurrency, _) => (Shape::Slots, limit),
        };
        Quota { shape, size, limit, window }
    }

    fn billing_day(&self, attributes: &Attributes) -> i8 {
        let given = self.spec.reset_day_from.as_ref().and_then(|name| attributes.get(name)?.number());
        given.filter(|day| (1..=31).contains(day)).map_or(1, |day| day as i8)
    }
}
