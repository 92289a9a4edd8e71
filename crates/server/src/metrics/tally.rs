//! Plain counts, indexed by number, so that a check looks up no label.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use weir_core::{Check, Decision, FailMode, Mode, Phase, Rule, RuleSet, SkipReason, Verdict};

use crate::limiter::Interface;
use crate::refusal::Reason;

const INTERFACES: usize = Interface::NAMES.len();

pub const OUTCOMES: [&str; 4] = ["allowed", "denied", "warned", "would_block"];
pub const SKIP_REASONS: [SkipReason; 3] = [SkipReason::MissingKey, SkipReason::NoEnd, SkipReason::BadCost];
pub const FAIL_MODES: [&str; 3] = ["local", "open", "closed"];
/// The upper bounds of the latency buckets, in microseconds.
pub const BOUNDS: [u64; 14] =
    [25, 50, 100, 250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, u64::MAX];

#[derive(Default)]
pub struct Tally {
    /// Allowed, then denied.
    pub checks: [[u64; 2]; INTERFACES],
    pub reports: [u64; INTERFACES],
    pub errors: [[u64; Reason::NAMES.len()]; INTERFACES],
    pub durations: [[u64; BOUNDS.len()]; INTERFACES],
    pub nanoseconds: [u64; INTERFACES],
    pub degraded: [u64; FAIL_MODES.len()],
    /// In the order of `--paid-plans`.
    pub paid_denials: Vec<u64>,
    /// By the rule's address, which the entry keeps from being used again.
    pub rules: HashMap<usize, RuleTally>,
}

pub struct RuleTally {
    pub rule: Arc<Rule>,
    pub outcomes: [[u64; OUTCOMES.len()]; INTERFACES],
    pub skipped: [u64; SKIP_REASONS.len()],
    pub missing_keys: u64,
}

impl Tally {
    pub fn count(
        &mut self,
        interface: Interface,
        check: &Check,
        decision: &Decision,
        took: Duration,
        paid_plans: &[String],
    ) {
        let (at, allowed) = (interface as usize, decision.allowed());
        if check.parts.is_empty() || check.parts.iter().any(|part| part.phase == Phase::Check) {
            self.checks[at][usize::from(!allowed)] += 1;
        } else {
            self.reports[at] += 1;
        }
        self.nanoseconds[at] += took.as_nanos() as u64;
        self.durations[at][bucket_of(took)] += 1;
        self.errors[at][Reason::UnknownDomain as usize] += u64::from(decision.unknown_domain);

        for outcome in &decision.outcomes {
            match outcome.degraded {
                Some(FailMode::Local) => self.degraded[0] += 1,
                Some(FailMode::Open) => self.degraded[1] += 1,
                Some(FailMode::Closed) => self.degraded[2] += 1,
                None if outcome.verdict == Verdict::NotAsked => continue,
                None => {}
            }
            let said = match outcome.mode {
                _ if outcome.is_report() => continue,
                _ if outcome.passes() => 0,
                Mode::Enforce => 1,
                Mode::Warn => 2,
                Mode::Shadow | Mode::Disabled => 3,
            };
            let counts = self.of(&outcome.rule);
            counts.outcomes[at][said] += 1;
            counts.missing_keys += u64::from(outcome.key_is_missing);
        }
        for skipped in &decision.skipped {
            let counts = self.of(&skipped.rule).skipped.iter_mut().zip(SKIP_REASONS);
            counts.for_each(|(count, reason)| *count += u64::from(reason == skipped.reason));
        }
        if !allowed
            && let Some(plan) = check.parts.iter().find_map(|part| part.attributes.get("plan"))
            && let Some(index) = paid_plans.iter().position(|paid| paid.as_bytes() == plan.value())
        {
            self.paid_denials.resize(paid_plans.len(), 0);
            self.paid_denials[index] += 1;
        }
    }

    pub fn count_error(&mut self, interface: Interface, reason: Reason) {
        self.errors[interface as usize][reason as usize] += 1;
    }

    pub fn absorb(&mut self, other: Self) {
        add(self.checks.as_flattened_mut(), other.checks.as_flattened());
        add(&mut self.reports, &other.reports);
        add(self.errors.as_flattened_mut(), other.errors.as_flattened());
        add(self.durations.as_flattened_mut(), other.durations.as_flattened());
        add(&mut self.nanoseconds, &other.nanoseconds);
        add(&mut self.degraded, &other.degraded);
        self.paid_denials.resize(self.paid_denials.len().max(other.paid_denials.len()), 0);
        add(&mut self.paid_denials, &other.paid_denials);
        for counts in other.rules.values() {
            self.of(&counts.rule).absorb(counts);
        }
    }

    /// An edited rule keeps its counts, and a removed one loses them.
    pub fn follow(&mut self, set: &RuleSet) {
        let current = |rule: &Rule| set.rule(rule.domain(), rule.name());
        let is_stale = |rule: &Arc<Rule>| !current(rule).is_some_and(|current| Arc::ptr_eq(current, rule));
        let stale: Vec<_> = self.rules.extract_if(|_, counts| is_stale(&counts.rule)).collect();
        for (_, counts) in stale {
            if let Some(successor) = current(&counts.rule) {
                self.of(successor).absorb(&counts);
            }
        }
    }

    fn of(&mut self, rule: &Arc<Rule>) -> &mut RuleTally {
        let new = || RuleTally {
            rule: rule.clone(),
            outcomes: Default::default(),
            skipped: Default::default(),
            missing_keys: 0,
        };
        self.rules.entry(Arc::as_ptr(rule).addr()).or_insert_with(new)
    }
}

impl RuleTally {
    fn absorb(&mut self, other: &Self) {
        add(self.outcomes.as_flattened_mut(), other.outcomes.as_flattened());
        add(&mut self.skipped, &other.skipped);
        self.missing_keys += other.missing_keys;
    }
}

pub fn bucket_of(took: Duration) -> usize {
    let micros = (took.as_nanos() as u64).div_ceil(1000);
    BOUNDS.partition_point(|&bound| bound < micros)
}

fn add(totals: &mut [u64], counts: &[u64]) {
    totals.iter_mut().zip(counts).for_each(|(total, count)| *total = total.wrapping_add(*count));
}
