//! The share of its limit that each adaptive rule has for now.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::RuleSet;
use crate::Rule;

/// A rule's limit is multiplied by `value` until then.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Factor {
    pub value: f64,
    pub until: Timestamp,
}

/// By domain and rule. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Factors(Arc<BTreeMap<String, BTreeMap<String, Factor>>>);

impl Factors {
    pub fn insert(&mut self, domain: String, rule: String, factor: Factor) {
        Arc::make_mut(&mut self.0).entry(domain).or_default().insert(rule, factor);
    }

    /// 1 for a rule that is not adaptive, or whose factor has lapsed. Never below the rule's own floor.
    pub fn of(&self, rule: &Rule, now: Timestamp) -> f64 {
        let Some(adaptive) = &rule.spec().adaptive else { return 1.0 };
        let factor = self.0.get(rule.domain()).and_then(|rules| rules.get(rule.name()));
        factor.filter(|factor| now < factor.until).map_or(1.0, |factor| factor.value.min(1.0).max(adaptive.floor()))
    }
}

impl RuleSet {
    pub fn with_factors(self, factors: Factors) -> Self {
        Self { factors, ..self }
    }

    pub fn factor(&self, rule: &Rule, now: Timestamp) -> f64 {
        self.factors.of(rule, now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Adaptive, Algorithm, AttributePolicy, Attributes, Calendar, Effect, RuleSpec};

    fn spec(min_percent: Option<i64>) -> RuleSpec {
        let adaptive = Some(Adaptive { query: "latency".to_owned(), target: 0.2, min_percent });
        RuleSpec { adaptive, ..RuleSpec::new(Algorithm::FixedWindow, &["global"], 200, Some("1s")) }
    }

    /// The limit in force at `second`, with a factor that lapses at second 10.
    fn limit(spec: RuleSpec, value: f64, second: i64) -> i64 {
        let (mut editor, mut factors) = (RuleSet::default().edit(), Factors::default());
        editor.put_rule(Rule::new("search", spec, &AttributePolicy::default()).unwrap());
        factors.insert("default".into(), "search".into(), Factor { value, until: Timestamp::constant(10, 0) });
        let set = editor.finish().with_factors(factors);
        let explained = set.explain("default", &Attributes::default(), Timestamp::constant(second, 0)).unwrap();
        let Effect::Limits(limits) = explained[0].result.as_ref().unwrap().effect else { panic!("it has no limit") };
        limits.limit
    }

    #[test]
    fn a_factor_cuts_the_limit_until_it_lapses() {
        assert_eq!([9, 10].map(|second| limit(spec(None), 0.25, second)), [50, 200]);
    }

    #[test]
    fn no_factor_takes_a_limit_below_its_floor_or_above_itself() {
        assert_eq!([0.0, -1.0, 3.0, f64::NAN].map(|value| limit(spec(Some(30)), value, 0)), [60, 60, 200, 200]);
    }

    #[test]
    fn a_rule_that_is_no_longer_adaptive_ignores_its_factor() {
        assert_eq!(limit(RuleSpec { adaptive: None, ..spec(None) }, 0.25, 0), 200);
    }

    #[test]
    fn each_mistake_in_adaptive_is_named() {
        let adaptive = Some(Adaptive { query: " ".to_owned(), target: 0.0, min_percent: Some(0) });
        let spec = RuleSpec { adaptive, window: None, calendar: Some(Calendar::Month), ..spec(None) };
        let problems = Rule::new("search", spec, &AttributePolicy::default()).unwrap_err().0;
        let fields: Vec<_> = problems.iter().map(|problem| &problem.field).collect();
        assert_eq!(
            fields,
            ["spec.adaptive.query", "spec.adaptive.target", "spec.adaptive.minPercent", "spec.adaptive"]
        );
    }
}
