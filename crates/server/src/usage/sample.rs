//! A request as one rule saw it, and the sample that is kept of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use weir_bus::usage::{Caller, Counts, Denial, IDENTITIES, PLAN, recorded};
use weir_core::{Attribute, Check, Effect, Mode, Outcome, Part, ROUTE, Verdict};

use super::Settings;

/// Stands for one version of a rule, while a ledger holds that version.
pub type RuleAddress = usize;

pub struct Request<'a> {
    pub settings: &'a Settings,
    pub outcome: &'a Outcome,
    check: &'a Check<'a>,
    part: &'a Part<'a>,
    /// The key's values, where the check gave them in `keys`.
    named: Vec<Attribute<'a>>,
}

impl<'a> Request<'a> {
    #[inline]
    pub fn new(settings: &'a Settings, check: &'a Check, part: &'a Part, outcome: &'a Outcome) -> Self {
        Self { settings, outcome, check, part, named: outcome.named_attributes(check).unwrap_or_default() }
    }

    /// Looks in the other parts too, since a descriptor with a cost of its own is lent nothing.
    pub fn attribute(&self, name: &str) -> Option<&Attribute<'a>> {
        let named = self.named.iter().find(|attribute| attribute.name() == name);
        let others = || self.check.parts.iter().filter(|other| !std::ptr::eq(*other, self.part));
        named.or_else(|| self.part.attributes.get(name)).or_else(|| others().find_map(|part| part.attributes.get(name)))
    }

    pub fn customer(&self) -> Option<&Attribute<'a>> {
        self.attribute(&self.settings.policy.customer_attribute).filter(|customer| !customer.value().is_empty())
    }

    pub fn rule_address(&self) -> RuleAddress {
        Arc::as_ptr(&self.outcome.rule).addr()
    }

    pub fn counter(&self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|index| self.outcome.op.key.digest[index]))
    }

    /// Only the attributes that say who this was and which limit they met. The others may be anything.
    #[cold]
    pub fn sample(&self, was_limited: bool) -> Caller {
        let (rule, policy) = (&self.outcome.rule, &self.settings.policy);
        let of_rule = rule.key_attributes().iter().chain(rule.spec().matches.keys()).chain(&rule.spec().reset_day_from);
        let names = of_rule.map(String::as_str).chain([&*policy.customer_attribute, PLAN, ROUTE]).chain(IDENTITIES);
        let mut attributes = BTreeMap::new();
        for name in names.chain(self.outcome.winning_override.as_ref().map(|winner| winner.attribute())) {
            if let Some(attribute) = self.attribute(name).filter(|attribute| !attribute.value().is_empty()) {
                attributes.insert(name.to_owned(), recorded(attribute, policy));
            }
        }
        Caller {
            domain: rule.domain().to_owned(),
            rule: rule.name().to_owned(),
            key: rule.key_attributes().to_vec(),
            attributes,
            counts: Counts::default(),
            denial: was_limited.then(|| denial(self.outcome)),
        }
    }
}

fn denial(outcome: &Outcome) -> Denial {
    let retry_after_seconds = outcome.figures().and_then(|figures| figures.retry_after_seconds).map(|wait| wait as i64);
    Denial {
        at: Timestamp::now(),
        enforced: outcome.mode == Mode::Enforce,
        retry_after_seconds,
        degraded: outcome.degraded.is_some(),
        explanation: explanation(outcome, retry_after_seconds),
    }
}

fn explanation(outcome: &Outcome, wait: Option<i64>) -> String {
    let (rule, winner) = (&outcome.rule, outcome.winning_override.as_ref());
    let key = rule.key_attributes().join(" and ");
    let limit = match winner.map(|winner| winner.effect_on(rule)) {
        Some(Effect::Limits(limits)) => format!("{}, set by an override,", rule.describe_limits(limits)),
        _ => rule.describe_limits(rule.limits()),
    };
    let whose = match () {
        () if key.is_empty() => "that all callers share".to_owned(),
        () if outcome.key_is_missing => format!("that all callers with no {key} share"),
        () => format!("for this {key}"),
    };
    let why = match (outcome.verdict, wait) {
        (Verdict::Blocked { .. }, _) => "an override blocks this caller".to_owned(),
        (Verdict::ZeroLimit, _) => "its limit is 0".to_owned(),
        (Verdict::MissingKey, _) => format!("the request has no {key}"),
        (Verdict::BadCost, _) => "the request's cost is not a number".to_owned(),
        (Verdict::FailedClosed, _) => "Redis did not answer, and the rule fails closed".to_owned(),
        (_, None) => {
            format!("a cost of {} can never fit in its limit of {}", outcome.cost, limit.trim_end_matches(','))
        }
        (_, Some(wait)) => {
            let spent = if outcome.cost > 1 {
                format!("had no room for a cost of {}", outcome.cost)
            } else {
                "was used up".into()
            };
            let wait = match SignedDuration::from_secs(wait) {
                wait if wait.as_hours() >= 48 => format!("{} days", (wait.as_hours() + 12) / 24),
                wait => format!("{wait:#}"),
            };
            format!("the limit of {limit} {whose} {spent}, with room again in {wait}")
        }
    };
    let did = if outcome.mode == Mode::Enforce { "denied" } else { "would have denied" };
    format!("Rule {} {did} it: {why}.", rule.name())
}
