//! The answer to a check: each rule's outcome, and what the caller is told.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::key::first;
use crate::{
    Algorithm, Attribute, Check, Digest, FailMode, Figures, Mode, Op, Override, Part, Reading, Role, Rule, Shape,
};

#[derive(Clone, Debug, Default)]
pub struct Decision {
    /// One for each counter that the check reached. Shadow outcomes are here too, and must not reach the caller.
    pub outcomes: Vec<Outcome>,
    pub skipped: Vec<Skipped>,
    /// The check named a domain that has no rules, and was decided without it.
    pub unknown_domain: bool,
    /// The id that frees this request's Concurrency slots, if the caller gave none.
    pub request_id: Option<String>,
    /// Some rule has an outcome for each reading of a path.
    pub(crate) has_other_readings: bool,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub rule: Arc<Rule>,
    pub winning_override: Option<Arc<Override>>,
    /// Enforce, Warn or Shadow, for this key at this time.
    pub mode: Mode,
    /// What was asked of this rule. Negative gives back.
    pub cost: i64,
    /// Bit n is set if part n of the check reached this counter.
    pub parts: u128,
    /// Which of those parts it was charged for.
    pub(crate) part: u8,
    /// Which of the check's `keys` named this counter.
    pub(crate) named_key: Option<u8>,
    /// `onMissingKey` (Shared or Deny) decided.
    pub key_is_missing: bool,
    /// The fail mode that decided, because Redis did not.
    pub degraded: Option<FailMode>,
    pub op: Op,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Waits for a store. No finished decision has one.
    Pending,
    Counted(Reading),
    /// Passed uncounted: another rule had already denied the check, or the rule failed open.
    NotAsked,
    Exempt,
    /// By an override, which ends in `left` unless it is permanent.
    Blocked {
        left: Option<Duration>,
    },
    ZeroLimit,
    MissingKey,
    BadCost,
    FailedClosed,
}

#[derive(Clone, Debug)]
pub struct Skipped {
    pub rule: Arc<Rule>,
    pub reason: SkipReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SkipReason {
    MissingKey,
    /// A Concurrency rule, where the end of the request cannot be learnt.
    NoEnd,
    /// A Warn or Shadow rule whose `costFrom` attribute is no number.
    BadCost,
}

impl SkipReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::MissingKey => "missing_key",
            Self::NoEnd => "no_end",
            Self::BadCost => "bad_cost",
        }
    }
}

impl Outcome {
    /// Whether the rule has room. A Warn or Shadow rule that has none still lets the check pass.
    pub fn passes(&self) -> bool {
        match self.verdict {
            Verdict::Counted(reading) => reading.fits,
            Verdict::Pending | Verdict::NotAsked | Verdict::Exempt => true,
            _ => false,
        }
    }

    pub fn denies(&self) -> bool {
        self.mode == Mode::Enforce && !self.passes()
    }

    /// Whether the caller may learn of it.
    pub fn is_visible(&self) -> bool {
        self.mode != Mode::Shadow
    }

    /// A report or a refund, rather than a check.
    pub fn is_report(&self) -> bool {
        self.op.role == Role::Force
    }

    /// The part of its check that it was charged for.
    pub fn part<'a>(&self, check: &'a Check<'a>) -> &'a Part<'a> {
        &check.parts[usize::from(self.part)]
    }

    /// The attributes of the rule's key, if its check gave them in `keys`.
    pub fn named_attributes<'a>(&'a self, check: &'a Check) -> Option<Vec<Attribute<'a>>> {
        let values = &check.keys.get(usize::from(self.named_key?))?.values;
        Some(
            self.rule.key_attributes().iter().zip(values).map(|(name, value)| Attribute::new(name, &**value)).collect(),
        )
    }

    /// `None` when the rule neither counted nor refused.
    pub fn figures(&self) -> Option<Figures> {
        let (limit, retry_after_seconds) = match self.verdict {
            Verdict::Counted(reading) => return Some(reading.figures(&self.op)),
            Verdict::Pending | Verdict::NotAsked | Verdict::Exempt => return None,
            Verdict::Blocked { left } => (0, left.map(|left| left.as_micros().div_ceil(1_000_000).max(1) as u64)),
            Verdict::ZeroLimit => (0, None),
            Verdict::MissingKey | Verdict::BadCost => (self.op.capacity(), None),
            Verdict::FailedClosed => (self.op.capacity(), Some(1)),
        };
        Some(Figures { limit, remaining: 0, reset_seconds: retry_after_seconds.unwrap_or(0), retry_after_seconds })
    }

    /// The outcome whose figures speak for all of these: the denial with the longest wait, or else the rule with
    /// the least left (a Concurrency rule only if there is no other).
    pub fn most_pressing<'a>(outcomes: impl Iterator<Item = &'a Outcome> + Clone) -> Option<(&'a Outcome, Figures)> {
        let denials = outcomes.clone().filter(|outcome| outcome.denies());
        let denials = denials.filter_map(|outcome| Some((outcome, outcome.figures()?)));
        denials.min_by_key(|(_, figures)| Reverse(figures.retry_after_seconds.unwrap_or(u64::MAX))).or_else(|| {
            let left = |outcome: &'a Outcome| match outcome.verdict {
                _ if !outcome.is_visible() => None,
                Verdict::Counted(reading) => Some((outcome, reading.remaining(&outcome.op))),
                _ => outcome.figures().map(|figures| (outcome, figures.remaining)),
            };
            let least = outcomes.filter_map(left).min_by_key(|&(o, left)| (o.op.quota.shape == Shape::Slots, left))?.0;
            Some((least, Figures { retry_after_seconds: Some(0), ..least.figures()? }))
        })
    }
}

impl Decision {
    pub fn allowed(&self) -> bool {
        !self.outcomes.iter().any(Outcome::denies)
    }

    /// Whether a fail mode decided for any rule that the caller may learn of.
    pub fn degraded(&self) -> bool {
        self.outcomes.iter().any(|outcome| outcome.degraded.is_some() && outcome.is_visible())
    }

    /// The rule and the figures that the caller is told. `None` when no rule applies.
    pub fn summary(&self) -> Option<(&Outcome, Figures)> {
        Outcome::most_pressing(self.outcomes.iter())
    }

    /// The Warn rules that are over their limit.
    pub fn warnings(&self) -> impl Iterator<Item = &Outcome> {
        self.outcomes.iter().filter(|outcome| outcome.mode == Mode::Warn && !outcome.passes())
    }

    /// How long the answer must be held for a LeakyBucket.
    pub fn delay(&self) -> Duration {
        let queue_time = |outcome: &Outcome| match outcome.verdict {
            Verdict::Counted(reading) if outcome.op.role == Role::Gate && outcome.cost > 0 => {
                Some(reading.queue_time(&outcome.op))
            }
            _ => None,
        };
        let leaky = self.outcomes.iter().filter(|outcome| outcome.rule.spec().algorithm == Algorithm::LeakyBucket);
        leaky.filter_map(queue_time).max().filter(|_| self.allowed()).unwrap_or_default()
    }

    /// The outcomes that wait for a store. Reports come first.
    pub fn pending(&mut self) -> impl Iterator<Item = &mut Outcome> {
        self.outcomes.iter_mut().filter(|outcome| matches!(outcome.verdict, Verdict::Pending))
    }

    /// Gives the slots of a request that has no id a new one. Core has no source of randomness of its own.
    pub fn name_request(&mut self, new_id: impl Fn() -> String) {
        for outcome in &mut self.outcomes {
            let Outcome { op, verdict, .. } = outcome;
            if op.quota.shape == Shape::Slots && op.slot.is_none() && op.cost > 0.0 && *verdict == Verdict::Pending {
                op.slot = Some(first(&Digest::of(self.request_id.get_or_insert_with(&new_id).as_bytes()).0));
            }
        }
    }

    /// A denial charges no rule, so once there is one, only reports still need a store.
    pub fn cancel_if_denied(&mut self) {
        if !self.allowed() {
            self.pending()
                .filter(|outcome| !outcome.is_report())
                .for_each(|outcome| outcome.verdict = Verdict::NotAsked);
        }
    }

    /// Call it once nothing is pending. Of the readings of a path, the most pressing then stands for the request.
    pub fn finish(&mut self) {
        if !std::mem::take(&mut self.has_other_readings) {
            return;
        }
        let (mut kept, mut places) = (Vec::<Outcome>::new(), HashMap::default());
        let room = |outcome: &Outcome| {
            let wait = |figures: Figures| Reverse(figures.retry_after_seconds.unwrap_or(u64::MAX));
            let figures = outcome.figures().map(|figures| (wait(figures), figures.remaining));
            (outcome.passes(), figures.unwrap_or((Reverse(0), u64::MAX)))
        };
        for outcome in std::mem::take(&mut self.outcomes) {
            let place =
                *places.entry((Arc::as_ptr(&outcome.rule), outcome.part, outcome.named_key)).or_insert(kept.len());
            match kept.get_mut(place) {
                Some(other) if room(&outcome) < room(other) => *other = outcome,
                Some(_) => {}
                None => kept.push(outcome),
            }
        }
        self.outcomes = kept;
    }

    /// A counter that several parts reach is charged once, by the greatest of their costs.
    pub(crate) fn merge_repeats(&mut self) {
        let counter = |outcome: &Outcome| (outcome.op.key, outcome.is_report().then_some(outcome.op.slot));
        self.outcomes
            .sort_unstable_by_key(|o| (counter(o), o.passes(), Reverse(o.cost.abs()), o.verdict != Verdict::Pending));
        self.outcomes.dedup_by(|repeat, kept| {
            let is_repeat = counter(repeat) == counter(kept);
            kept.parts |= if is_repeat { repeat.parts } else { 0 };
            is_repeat
        });
        self.outcomes.sort_by(|a, b| (!a.is_report(), a.rule.name()).cmp(&(!b.is_report(), b.rule.name())));
        // A rule is not skipped just because one descriptor lacked what another had.
        self.skipped.sort_unstable_by(|a, b| (a.rule.name(), a.rule.domain()).cmp(&(b.rule.name(), b.rule.domain())));
        self.skipped.dedup_by(|a, b| Arc::ptr_eq(&a.rule, &b.rule));
        self.skipped.retain(|skipped| !self.outcomes.iter().any(|outcome| Arc::ptr_eq(&outcome.rule, &skipped.rule)));
    }
}
