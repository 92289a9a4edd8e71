//! Log lines about single checks, sampled so that an attack cannot flood the log.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tracing::{info, warn};
use weir_core::{AttributePolicy, Check, Decision, Mode, Outcome};

use crate::limiter::Interface;
use crate::refusal::{Reason, Refusal};

/// Of each kind, on each thread.
const LINES_A_SECOND: u32 = 5;

/// One thread's log. Each kind has its own allowance, so that a flood of one hides no other.
#[derive(Default)]
pub struct SampledLog {
    denials: Sampler,
    would_block: Sampler,
    refusals: Sampler,
    unknown_domains: Sampler,
}

#[derive(Default)]
struct Sampler {
    second_ends: Cell<Option<Instant>>,
    written: Cell<u32>,
    left_out: Cell<u64>,
}

impl Sampler {
    /// `Some` if a line may be written, with the number left out since the last.
    fn admit(&self, now: Instant) -> Option<u64> {
        if self.second_ends.get().is_none_or(|end| now >= end) {
            self.second_ends.set(Some(now + Duration::from_secs(1)));
            self.written.set(0);
        }
        if self.written.get() == LINES_A_SECOND {
            self.left_out.update(|count| count + 1);
            return None;
        }
        self.written.update(|count| count + 1);
        Some(self.left_out.take())
    }
}

impl SampledLog {
    pub fn decision(
        &self,
        interface: Interface,
        check: &Check,
        decision: &Decision,
        policy: &AttributePolicy,
        now: Instant,
    ) {
        let interface = interface.name();
        for outcome in decision.outcomes.iter().filter(|outcome| !outcome.passes()) {
            let (sampler, message) = match outcome.mode {
                Mode::Enforce => (&self.denials, "denied"),
                Mode::Shadow => (&self.would_block, "would have blocked"),
                _ => continue,
            };
            if let Some(left_out) = sampler.admit(now) {
                let (domain, rule, key) = (outcome.rule.domain(), outcome.rule.name(), key(check, outcome, policy));
                let retry_after_seconds = outcome.figures().and_then(|figures| figures.retry_after_seconds);
                let degraded = outcome.degraded.is_some();
                info!(domain, rule, key, retry_after_seconds, degraded, interface, left_out, "{message}");
            }
        }
        if decision.unknown_domain
            && let Some(left_out) = self.unknown_domains.admit(now)
        {
            let domain = format!("{:.253}", check.domains);
            warn!(domain, interface, left_out, "a check named a domain that has no rules");
        }
    }

    pub fn refusal(&self, interface: Interface, refusal: &Refusal) {
        if let Some(left_out) = self.refusals.admit(Instant::now()) {
            warn!(
                reason = Reason::NAMES[refusal.reason as usize],
                interface = interface.name(),
                left_out,
                "refused a request"
            );
        }
    }
}

/// The counter's key, such as `api_key=sha256:…`.
fn key(check: &Check, outcome: &Outcome, policy: &AttributePolicy) -> String {
    let named = outcome.named_attributes(check).unwrap_or_default();
    let pairs = outcome.rule.key_attributes().iter().enumerate().filter_map(|(index, name)| {
        let attribute = named.get(index).or_else(|| outcome.part(check).attributes.get(name))?;
        Some(format!("{name}={:.128}", attribute.sealed(policy)))
    });
    pairs.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use weir_core::{Attributes, NamedKey, Rule, RuleSet};

    use super::*;

    #[test]
    fn a_rule_that_is_named_twice_is_logged_with_each_key() {
        let (policy, mut editor) = (AttributePolicy::default(), RuleSet::default().edit());
        let spec = serde_json::json!({"key": ["user"], "algorithm": "TokenBucket", "limit": 1, "window": "1s"});
        editor.put_rule(Rule::new("r", serde_json::from_value(spec).unwrap(), &policy).unwrap());
        let keys = [b"a", b"b"].map(|user| NamedKey { rule: "r".into(), values: vec![user.into()] }).into();
        let check = Check { keys, ..Check::new(Attributes::default()) };

        let outcomes = editor.finish().plan(&check, jiff::Timestamp::UNIX_EPOCH).unwrap().outcomes;

        let mut logged: Vec<_> = outcomes.iter().map(|outcome| key(&check, outcome, &policy)).collect();
        logged.sort();
        assert_eq!(logged, ["user=a", "user=b"]);
    }

    #[test]
    fn a_flood_gets_five_lines_a_second_and_the_next_line_counts_the_rest() {
        let (sampler, start) = (Sampler::default(), Instant::now());

        assert_eq!((0..1000).filter_map(|_| sampler.admit(start)).count(), 5);
        assert_eq!(sampler.admit(start + Duration::from_secs(1)), Some(995));
    }
}
