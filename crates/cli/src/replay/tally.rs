//! Sums up decisions by rule and by caller.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;
use weir_core::{AttributePolicy, Check, CounterKey, Decision, Mode, Outcome, Rule, SkipReason};

const MAX_CALLERS: usize = 1_000_000;
const MAX_LABEL_CHARS: usize = 200;

pub struct Tally {
    pub requests: u64,
    pub denied: u64,
    /// By domain and name.
    pub rules: Vec<RuleTally>,
    /// From the address of a rule to its place in `rules`, which spares hashing its name.
    places: HashMap<usize, usize>,
    /// Those whom any rule found over its limit, enforced or not.
    pub callers: Callers,
}

#[derive(Default, Serialize)]
pub struct RuleTally {
    pub domain: String,
    pub rule: String,
    pub matched: u64,
    pub denied: u64,
    /// Over the limit of a Shadow or Warn rule.
    pub would_deny: u64,
    /// How many counters were ever over the limit.
    pub callers: u64,
    pub skipped: u64,
    #[serde(skip)]
    pub why_skipped: Option<SkipReason>,
}

impl Tally {
    pub fn new(rules: impl Iterator<Item = Arc<Rule>>, policy: AttributePolicy) -> Self {
        let (places, rules) = (rules.enumerate())
            .map(|(place, rule)| {
                let (domain, name) = (rule.domain().to_owned(), rule.name().to_owned());
                ((address(&rule), place), RuleTally { domain, rule: name, ..RuleTally::default() })
            })
            .unzip();
        Self { requests: 0, denied: 0, rules, places, callers: Callers::new(policy) }
    }

    pub fn add(&mut self, decision: &Decision, check: &Check, time: Timestamp) {
        self.requests += 1;
        self.denied += u64::from(!decision.allowed());
        for outcome in &decision.outcomes {
            let rule = &mut self.rules[self.places[&address(&outcome.rule)]];
            rule.matched += 1;
            if !outcome.passes() {
                *if outcome.denies() { &mut rule.denied } else { &mut rule.would_deny } += 1;
                rule.callers += u64::from(self.callers.add(outcome, check, time));
            }
        }
        for skipped in &decision.skipped {
            let rule = &mut self.rules[self.places[&address(&skipped.rule)]];
            rule.skipped += 1;
            rule.why_skipped = Some(skipped.reason);
        }
    }
}

fn address(rule: &Arc<Rule>) -> usize {
    Arc::as_ptr(rule).addr()
}

/// The requests that two rule sets decide differently.
pub struct Difference {
    pub newly_denied: Changed,
    pub newly_allowed: Changed,
}

pub struct Changed {
    pub requests: u64,
    /// Under the rules that deny, on whichever side that is.
    pub callers: Callers,
}

impl Difference {
    pub fn new(policy: AttributePolicy) -> Self {
        let none = || Changed { requests: 0, callers: Callers::new(policy.clone()) };
        Self { newly_denied: none(), newly_allowed: none() }
    }

    pub fn add(&mut self, before: &Decision, after: &Decision, check: &Check, time: Timestamp) {
        let (changed, denial) = match (before.allowed(), after.allowed()) {
            (true, false) => (&mut self.newly_denied, after),
            (false, true) => (&mut self.newly_allowed, before),
            _ => return,
        };
        changed.requests += 1;
        for outcome in denial.outcomes.iter().filter(|outcome| outcome.denies()) {
            changed.callers.add(outcome, check, time);
        }
    }
}

/// One entry for each counter, up to a cap.
pub struct Callers {
    by_counter: HashMap<CounterKey, Caller>,
    policy: AttributePolicy,
    /// Some found no room, so only the totals have them.
    pub is_truncated: bool,
}

pub struct Caller {
    pub rule: Arc<Rule>,
    pub mode: Mode,
    /// `client_ip=192.0.2.1`. A secret is shown as its digest.
    pub key: String,
    pub requests: u64,
    pub first: Timestamp,
    pub last: Timestamp,
}

impl Callers {
    fn new(policy: AttributePolicy) -> Self {
        Self { by_counter: HashMap::default(), policy, is_truncated: false }
    }

    /// Returns whether the caller is new.
    fn add(&mut self, outcome: &Outcome, check: &Check, time: Timestamp) -> bool {
        let has_room = self.by_counter.len() < MAX_CALLERS;
        match self.by_counter.entry(outcome.op.key) {
            Entry::Occupied(known) => {
                let caller = known.into_mut();
                (caller.requests, caller.last) = (caller.requests + 1, time);
            }
            Entry::Vacant(new) if has_room => {
                let (rule, key) = (outcome.rule.clone(), label(outcome, check, &self.policy));
                new.insert(Caller { rule, mode: outcome.mode, key, requests: 1, first: time, last: time });
                return true;
            }
            Entry::Vacant(_) => self.is_truncated = true,
        }
        false
    }

    /// Those with the most requests first.
    pub fn top(&self, count: usize) -> Vec<&Caller> {
        let mut callers: Vec<_> = self.by_counter.values().collect();
        callers.sort_unstable_by_key(|c| (std::cmp::Reverse(c.requests), c.rule.domain(), c.rule.name(), &c.key));
        callers.truncate(count);
        callers
    }
}

fn label(outcome: &Outcome, check: &Check, policy: &AttributePolicy) -> String {
    let names = outcome.rule.key_attributes();
    let attributes = names.iter().map(|name| check.parts[0].attributes.get(name).ok_or(name));
    match attributes.collect::<Result<Vec<_>, _>>() {
        Err(missing) => format!("(all with no {missing})"),
        Ok(attributes) if attributes.is_empty() => "(everyone)".to_owned(),
        Ok(attributes) => {
            let pairs = attributes.iter().map(|a| format!("{}={:.MAX_LABEL_CHARS$}", a.name(), a.sealed(policy)));
            pairs.collect::<Vec<_>>().join(" ")
        }
    }
}
