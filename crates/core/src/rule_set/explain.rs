//! What each rule makes of some attributes, and why. It uses the same steps as a check, and charges nothing.

use std::sync::Arc;

use jiff::Timestamp;

use super::RuleSet;
use crate::evaluate::{Standing, standing};
use crate::{Attributes, CheckError, CounterKey, Effect, Mode, OnMissingKey, Override, Rule};

#[derive(Clone, Debug)]
pub struct Explanation {
    pub rule: Arc<Rule>,
    /// How the rule applies, or else why it does not, in plain words.
    pub result: Result<Applies, String>,
}

#[derive(Clone, Debug)]
pub struct Applies {
    /// Shadow also for a key outside `enforcePercent`.
    pub mode: Mode,
    /// The limit in force.
    pub effect: Effect,
    pub winning_override: Option<Arc<Override>>,
    /// Active overrides that cover the rule, and lose.
    pub hidden_overrides: Vec<Arc<Override>>,
    pub key: CounterKey,
    /// An attribute of the key that is absent, so that `onMissingKey` (Shared or Deny) decides.
    pub missing_key: Option<String>,
}

impl RuleSet {
    /// Every rule of these comma-separated domains, by domain and name.
    pub fn explain(
        &self,
        domains: &str,
        attributes: &Attributes,
        now: Timestamp,
    ) -> Result<Vec<Explanation>, CheckError> {
        let mut explanations = Vec::new();
        let (domains, unknown) = self.named_domains(domains);
        if let Some(name) = unknown {
            return Err(CheckError::UnknownDomain(name.to_owned()));
        }
        for domain in domains {
            let granted = domain.granted(attributes, now);
            explanations.extend(domain.rules.values().map(|rule| {
                let result = check_conditions(rule, attributes).and_then(|()| {
                    let standing =
                        standing(self, rule, attributes, &granted, now).ok_or_else(|| why_disabled(rule, now))?;
                    applies(rule, standing, &granted)
                });
                Explanation { rule: rule.clone(), result }
            }));
        }
        explanations.sort_unstable_by(|a, b| (a.rule.domain(), a.rule.name()).cmp(&(b.rule.domain(), b.rule.name())));
        Ok(explanations)
    }
}

fn check_conditions(rule: &Rule, attributes: &Attributes) -> Result<(), String> {
    match rule.conditions.iter().find(|condition| !condition.holds(attributes)) {
        Some(condition) if attributes.get(condition.attribute()).is_none() => {
            Err(format!("it applies only when {condition}, and there is no {}", condition.attribute()))
        }
        Some(condition) => Err(format!("it applies only when {condition}")),
        None => Ok(()),
    }
}

fn why_disabled(rule: &Rule, now: Timestamp) -> String {
    match (rule.spec().starts_at, rule.spec().expires_at) {
        (Some(start), _) if now < start => format!("it starts at {start}"),
        (_, Some(end)) if end <= now => format!("it ended at {end}"),
        _ => "it is Disabled".to_owned(),
    }
}

fn applies(rule: &Rule, standing: Standing, granted: &[&Arc<Override>]) -> Result<Applies, String> {
    let Standing { mode, effect, winning_override, key, missing_key, .. } = standing;
    if let Some(missing) =
        missing_key.filter(|_| rule.on_missing_key() == OnMissingKey::Skip && effect != Effect::Block)
    {
        return Err(format!("it counts by {missing}, which is absent, and onMissingKey is Skip"));
    }
    let loses = |other: &&Arc<Override>| other.covers(rule) && winning_override.is_some_and(|w| !Arc::ptr_eq(w, other));
    Ok(Applies {
        mode,
        effect,
        winning_override: winning_override.cloned(),
        hidden_overrides: granted.iter().copied().filter(loses).cloned().collect(),
        key,
        missing_key: missing_key.map(str::to_owned),
    })
}
