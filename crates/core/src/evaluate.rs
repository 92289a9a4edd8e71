//! The one evaluator: from a check to the counters that it must ask.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use smallvec::SmallVec;

use crate::key::{first, percentile};
use crate::rule_set::{Domain, winner};
use crate::{
    Algorithm, Attribute, Attributes, Check, CheckError, CounterKey, Decision, Digest, Effect, MAX_AMOUNT, Mode,
    OnMissingKey, Op, Outcome, Override, Part, Phase, REQUEST_ID, ROUTE, Rule, RuleSet, Shape, SkipReason, Skipped,
    Verdict,
};

/// Where a caller stands with a rule that it matches, before any counter is read.
pub(crate) struct Standing<'a> {
    pub mode: Mode,
    pub effect: Effect,
    pub winning_override: Option<&'a Arc<Override>>,
    pub key: CounterKey,
    pub missing_key: Option<&'a str>,
    /// Its key has a path that could be respelt at will.
    is_evasive: bool,
}

/// `None` while the rule is disabled.
pub(crate) fn standing<'a>(
    set: &RuleSet,
    rule: &'a Rule,
    attributes: &Attributes,
    granted: &[&'a Arc<Override>],
    now: Timestamp,
) -> Option<Standing<'a>> {
    let mut mode = Some(rule.mode_at(now)).filter(|&mode| mode != Mode::Disabled)?;
    let (mut values, mut missing_key, mut is_evasive) = (SmallVec::<[Digest; 2]>::new(), None, false);
    for name in rule.key_attributes() {
        let Some(attribute) = attributes.get(name) else {
            missing_key = Some(name.as_str());
            values.clear();
            break;
        };
        values.push(key_value(rule, attribute));
        is_evasive |= attribute.is_evasive();
    }
    // Callers without a key share one counter, which one caller's override must not resize.
    let winning_override =
        winner(granted, rule).filter(|winner| missing_key.is_none() || winner.spec().action.is_some());
    let effect = winning_override.map_or(Effect::Limits(rule.limits()), |winner| winner.effect_on(rule));
    let effect = effect.scaled(set.factor(rule, now) * rule.share_of(set.region.as_deref()));
    // A block is meant for this caller, whichever keys the rule is being tried out on, and nobody picks their own side.
    if effect != Effect::Block
        && !is_evasive
        && rule.spec().enforce_percent.is_some_and(|percent| percentile(&values) >= percent)
    {
        mode = Mode::Shadow;
    }
    Some(Standing { mode, effect, winning_override, key: rule.seed.key(&values), missing_key, is_evasive })
}

fn key_value(rule: &Rule, attribute: &Attribute) -> Digest {
    pattern_value(rule, attribute, attribute.readings()).unwrap_or_else(|| *attribute.digest())
}

/// A route counts by the rule's pattern that it matches.
fn pattern_value<'a>(
    rule: &Rule,
    attribute: &Attribute,
    readings: impl Iterator<Item = &'a [u8]> + Clone,
) -> Option<Digest> {
    let mut conditions = rule.conditions.iter().take_while(|_| attribute.name() == ROUTE);
    conditions
        .find_map(|condition| condition.matching_pattern(readings.clone()))
        .map(|pattern| Digest::of(&pattern.canonical))
}

/// The counters of the other ways to read a path in the rule's key. All are charged, since any may be the backend's.
#[cold]
fn other_counters(rule: &Rule, attributes: &Attributes, main: CounterKey) -> BTreeSet<CounterKey> {
    let key = || rule.key_attributes().iter().filter_map(|name| attributes.get(name));
    let counter = |index| {
        let value = |attribute: &Attribute| match attribute.readings().nth(index).filter(|_| attribute.is_evasive()) {
            Some(reading) => {
                pattern_value(rule, attribute, std::iter::once(reading)).unwrap_or_else(|| Digest::of(reading))
            }
            None => key_value(rule, attribute),
        };
        rule.seed.key(&key().map(value).collect::<Vec<_>>())
    };
    let readings = key().map(|attribute| attribute.readings().count()).max().unwrap_or(0);
    (0..readings).map(counter).filter(|&other| other != main).collect()
}

impl RuleSet {
    /// Finds the rules that apply. The outcomes that are still `Verdict::Pending` need a store, which settles them
    /// all or nothing.
    pub fn plan(&self, check: &Check, now: Timestamp) -> Result<Decision, CheckError> {
        check.check_bounds()?;
        let (domains, unknown) = self.named_domains(&check.domains);
        // Callers take an error as leave to pass, so one domain's last deletion must not switch off the others.
        if let Some(name) =
            unknown.filter(|_| !check.from_gateway && !split_domains(&check.domains).any(|name| self.has_domain(name)))
        {
            return Err(CheckError::UnknownDomain(name.to_owned()));
        }
        let decision = Decision { unknown_domain: unknown.is_some(), ..Decision::default() };
        let mut planner = Planner { set: self, check, now, decision };
        for (index, part) in check.parts.iter().enumerate() {
            if check.keys.is_empty() {
                planner.add_matching(&domains, index, part)?;
            } else {
                planner.add_named(&domains, index, part)?;
            }
        }
        let mut decision = planner.decision;
        if check.parts.len() > 1 || check.keys.len() > 1 {
            decision.merge_repeats();
        }
        decision.cancel_if_denied();
        Ok(decision)
    }

    /// Also returns the first name that is unknown.
    pub(crate) fn named_domains<'a>(&self, names: &'a str) -> (SmallVec<[&Domain; 2]>, Option<&'a str>) {
        let (mut domains, mut unknown) = (SmallVec::<[&Domain; 2]>::new(), None);
        for name in split_domains(names) {
            match self.domain(name) {
                Some(domain) if !domains.iter().any(|&known| std::ptr::eq(known, domain)) => domains.push(domain),
                _ if self.has_domain(name) => {}
                _ => unknown = unknown.or(Some(name)),
            }
        }
        (domains, unknown)
    }
}

fn split_domains(names: &str) -> impl Iterator<Item = &str> {
    names.split(',').map(str::trim_ascii)
}

struct Planner<'a> {
    set: &'a RuleSet,
    check: &'a Check<'a>,
    now: Timestamp,
    decision: Decision,
}

impl Planner<'_> {
    fn add_matching(&mut self, domains: &[&Domain], index: usize, part: &Part) -> Result<(), CheckError> {
        for domain in domains {
            let rules = domain.matching_rules(&part.attributes);
            if rules.is_empty() {
                continue;
            }
            let granted = domain.granted(&part.attributes, self.now);
            self.decision.outcomes.reserve_exact(if index == 0 { rules.len() } else { 0 });
            for rule in rules {
                let hears_reports = rule.spec().cost_from.is_some() || rule.spec().algorithm == Algorithm::Concurrency;
                if part.phase != Phase::Report || hears_reports {
                    self.add(rule, index, None, part, &granted)?;
                }
            }
        }
        Ok(())
    }

    fn add_named(&mut self, domains: &[&Domain], part_index: usize, part: &Part) -> Result<(), CheckError> {
        for (index, key) in self.check.keys.iter().enumerate() {
            let mut found = domains.iter().filter_map(|domain| Some((domain, domain.rule(&key.rule)?))).peekable();
            if found.peek().is_none() {
                return Err(CheckError::UnknownRule { index, rule: key.rule.to_string() });
            }
            for (domain, rule) in found {
                let names = rule.key_attributes();
                if !names.is_empty() && names.len() != key.values.len() {
                    return Err(CheckError::KeyValues { index, rule: rule.name().into(), attributes: names.to_vec() });
                }
                let mut attributes = part.attributes.borrowed();
                for (name, value) in names.iter().zip(&key.values) {
                    // An attribute that is known only by its digest must stay so, or the digest would be hashed again.
                    if attributes.get(name).is_none_or(|given| given.value() != &**value) {
                        attributes.insert(name.as_str(), &**value);
                    }
                }
                let granted = domain.granted(&attributes, self.now);
                let part = Part { attributes, cost: part.cost, phase: part.phase };
                self.add(rule, part_index, Some(index as u8), &part, &granted)?;
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        rule: &Arc<Rule>,
        index: usize,
        named_key: Option<u8>,
        part: &Part,
        granted: &[&Arc<Override>],
    ) -> Result<(), CheckError> {
        if self.check.slots_only && rule.spec().algorithm != Algorithm::Concurrency {
            return Ok(());
        }
        let Some(standing) = standing(self.set, rule, &part.attributes, granted, self.now) else { return Ok(()) };
        let is_check = part.phase == Phase::Check;
        let limits = if let Effect::Limits(limits) = standing.effect { limits } else { rule.limits() };
        let quota = rule.quota(limits, &part.attributes, self.now);
        let cost = self.cost(rule, part);
        let verdict = match (standing.effect, standing.missing_key.map(|_| rule.on_missing_key()), &cost) {
            // A report tells of work that was admitted before the block.
            (Effect::Block, ..) if is_check => {
                let until = standing.winning_override.and_then(|block| block.spec().expires_at);
                Verdict::Blocked { left: until.map(|until| until.duration_since(self.now).unsigned_abs()) }
            }
            (_, Some(OnMissingKey::Skip), _) => return self.skip(rule, SkipReason::MissingKey),
            (Effect::Exempt, ..) => Verdict::Exempt,
            (_, Some(OnMissingKey::Deny), _) => Verdict::MissingKey,
            (.., Err(_)) if standing.mode != Mode::Enforce => return self.skip(rule, SkipReason::BadCost),
            (.., Err(_)) if self.check.from_gateway => Verdict::BadCost,
            (.., Err(error)) => return Err(error.clone()),
            _ if limits.limit == 0 => Verdict::ZeroLimit,
            _ => Verdict::Pending,
        };
        if !is_check && !matches!(verdict, Verdict::Pending | Verdict::Exempt) {
            return Ok(());
        }
        let cost = cost.unwrap_or(0);
        let mut op = Op::new(standing.key, quota, cost, is_check, standing.mode == Mode::Enforce);
        if quota.shape == Shape::Slots && verdict == Verdict::Pending {
            let request_id = part.attributes.get(REQUEST_ID);
            // A Shadow rule cannot hand the caller an id, and without one its slots would never be freed.
            let is_nameless = request_id.is_none() && cost != 0 && (!is_check || standing.mode == Mode::Shadow);
            if !self.check.reports_end || is_nameless {
                return self.skip(rule, SkipReason::NoEnd);
            }
            op.slot = request_id.map(|id| first(&id.digest().0));
        }
        if let Some(deadline) = self.check.deadline.filter(|_| rule.spec().algorithm == Algorithm::LeakyBucket) {
            op.limit_wait(deadline);
        }
        self.decision.outcomes.push(Outcome {
            rule: rule.clone(),
            winning_override: standing.winning_override.cloned(),
            mode: standing.mode,
            cost,
            parts: 1 << index,
            part: index as u8,
            named_key,
            key_is_missing: standing.missing_key.is_some(),
            degraded: None,
            op,
            verdict,
        });
        if standing.is_evasive && standing.missing_key.is_none() && verdict == Verdict::Pending {
            let main = self.decision.outcomes[self.decision.outcomes.len() - 1].clone();
            let others = other_counters(rule, &part.attributes, op.key).into_iter();
            self.decision.outcomes.extend(others.map(|key| Outcome { op: Op { key, ..op }, ..main.clone() }));
            self.decision.has_other_readings = true;
        }
        Ok(())
    }

    /// What this part charges this rule. Negative gives back.
    fn cost(&self, rule: &Rule, part: &Part) -> Result<i64, CheckError> {
        let is_report = part.phase == Phase::Report;
        if rule.spec().algorithm == Algorithm::Concurrency {
            return Ok(if part.phase == Phase::Check { part.cost.min(1) } else { -1 });
        }
        let cost = match rule.spec().cost_from.as_ref().map(|name| (name, part.attributes.get(name))) {
            _ if part.cost == 0 && !is_report => 0,
            Some((name, Some(attribute))) => {
                let least = if is_report { -MAX_AMOUNT } else { 0 };
                let cost = attribute.number().filter(|cost| (least..=MAX_AMOUNT).contains(cost));
                cost.ok_or_else(|| CheckError::Cost { field: format!("attributes.{name}"), least })?
            }
            Some((_, None)) if !is_report || self.check.keys.is_empty() => 0,
            _ if is_report => part.cost,
            _ => part.cost.saturating_mul(route_cost(rule, &part.attributes)).min(MAX_AMOUNT),
        };
        Ok(if part.phase == Phase::Refund { -cost } else { cost })
    }

    fn skip(&mut self, rule: &Arc<Rule>, reason: SkipReason) -> Result<(), CheckError> {
        self.decision.skipped.push(Skipped { rule: rule.clone(), reason });
        Ok(())
    }
}

fn route_cost(rule: &Rule, attributes: &Attributes) -> i64 {
    let Some(route) = attributes.get(ROUTE).filter(|_| !rule.costs.is_empty()) else { return 1 };
    let cost_of =
        |reading| rule.costs.iter().find(|(pattern, _)| pattern.matches(reading)).map_or(1, |&(_, cost)| cost);
    route.readings().map(cost_of).max().unwrap_or(1)
}
