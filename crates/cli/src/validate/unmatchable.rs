//! Finds rules that no request can meet. It says so only when it is sure, and asks the real evaluator.

use std::collections::BTreeMap;

use ipnet::IpNet;
use jiff::Timestamp;
use weir_core::Operator::{DoesNotExist, Exists, In, InCidr, NotIn, NotInCidr, Prefix};
use weir_core::{
    Algorithm, AttributePolicy, Attributes, Check, Digest, GLOBAL, MatchExpression, OnMissingKey, ROUTE, Rule, RuleSet,
    RuleSpec, looks_pasted,
};

use super::Doubt;

pub fn doubts(rule: &Rule) -> Vec<Doubt> {
    let spec = rule.spec();
    let exact = spec.matches.iter().map(|(key, value)| {
        (format!("spec.match.{key}"), MatchExpression { key: key.clone(), operator: In, values: vec![value.clone()] })
    });
    let expressions = spec.match_expressions.iter().cloned().enumerate();
    let mut by_attribute = BTreeMap::<String, (String, Vec<MatchExpression>)>::new();
    let mut doubts = Vec::new();
    for (field, condition) in exact.chain(expressions.map(|(at, e)| (format!("spec.matchExpressions[{at}]"), e))) {
        let doubt = [literal_wildcard, literal_range, pasted_text].iter().find_map(|find| find(&condition));
        doubts.extend(doubt.map(|doubt| (field.clone(), doubt)));
        let (last_field, conditions) = by_attribute.entry(condition.key.clone()).or_default();
        *last_field = field;
        conditions.push(condition);
    }
    for (attribute, (field, conditions)) in by_attribute {
        let is_absent = conditions.iter().any(|condition| condition.operator == DoesNotExist);
        if conditions.len() > 1 && contradict(&conditions, is_absent) {
            let doubt = format!("can never match, since no {attribute} meets all its conditions; remove one of them");
            doubts.push((field, doubt));
        } else if is_absent && spec.key.contains(&attribute) && rule.on_missing_key() == OnMissingKey::Skip {
            let fix = "change its key, or set onMissingKey: Shared";
            doubts
                .push((field, format!("can never apply, since it counts by {attribute}, which must be absent; {fix}")));
        }
    }
    doubts
}

fn literal_wildcard(MatchExpression { key, operator, values }: &MatchExpression) -> Option<String> {
    let is_pattern = |value: &&String| value.contains('*') || value.contains("/{");
    let value = values
        .iter()
        .find(is_pattern)
        .filter(|_| *operator == Prefix || matches!(operator, In | NotIn) && key != ROUTE)?;
    Some(format!(
        "compares {key} with {value:?} letter by letter; only an exact route takes patterns, so use Exists, Regex, or Prefix with no *"
    ))
}

fn literal_range(MatchExpression { key, operator, values }: &MatchExpression) -> Option<String> {
    let is_range = |value: &&String| value.parse::<IpNet>().is_ok_and(|range| range.prefix_len() != 64);
    let value = values.iter().find(is_range).filter(|_| matches!(operator, In | NotIn))?;
    Some(format!("compares {key} with {value:?} letter by letter; use InCidr or NotInCidr for a range"))
}

fn pasted_text(MatchExpression { key, operator, values }: &MatchExpression) -> Option<String> {
    let is_odd = |value: &&String| match operator {
        In | NotIn => looks_pasted(value),
        // "Bearer " is a prefix that people mean.
        Prefix => looks_pasted(value.trim_ascii_end()),
        _ => false,
    };
    let value = values.iter().find(is_odd)?;
    Some(format!("compares {key} with {value:?}, which has stray spaces or curly quotes; retype it"))
}

fn contradict(conditions: &[MatchExpression], is_absent: bool) -> bool {
    let of = |operators: &[_]| conditions.iter().filter(|c| operators.contains(&c.operator)).collect::<Vec<_>>();
    if is_absent {
        return of(&[DoesNotExist, NotIn, NotInCidr]).len() < conditions.len();
    }
    let (key, all) = (conditions[0].key.as_str(), conditions.iter().collect::<Vec<_>>());
    let is_excluded = |value: &String| of(&[NotIn]).iter().any(|excluded| excluded.values.contains(value));
    let is_impossible = |list: &&MatchExpression| {
        let values = || list.values.iter().map(String::as_str);
        if list.values.iter().all(is_excluded) {
            true
        } else if values().any(|value| Digest::parse(value).is_some()) {
            // A digest does not tell how its value starts.
            none_meets(key, values(), &of(&[In, NotIn, Exists]))
        } else {
            let is_one_value = |value: &str| key != ROUTE || !(value.starts_with('/') || value.contains(['*', '{']));
            values().all(is_one_value) && none_meets(key, values(), &all)
        }
    };
    // Prefixes and ranges nest, so if they have a value in common, the start of one of them is such a value.
    let share_nothing = |nested: Vec<&MatchExpression>, start: fn(&str) -> &str| {
        let starts = nested.iter().flat_map(|condition| &condition.values).map(|value| start(value));
        nested.len() > 1 && none_meets(key, starts, &nested)
    };
    of(&[In]).iter().any(is_impossible)
        || (![ROUTE, "path"].contains(&key) && share_nothing(of(&[Prefix]), |prefix| prefix))
        || share_nothing(of(&[InCidr]), |range| range.split('/').next().unwrap_or(range))
}

fn none_meets<'a>(key: &str, mut values: impl Iterator<Item = &'a str>, conditions: &[&MatchExpression]) -> bool {
    let mut spec = RuleSpec::new(Algorithm::FixedWindow, &[GLOBAL], 1, Some("1s"));
    spec.match_expressions = conditions.iter().copied().cloned().collect();
    let no_secrets = AttributePolicy { secret_attributes: Vec::new(), ..AttributePolicy::default() };
    let Ok(probe) = Rule::new("probe", spec, &no_secrets) else { return false };
    let mut editor = RuleSet::default().edit();
    editor.put_rule(probe);
    let set = editor.finish();
    values.all(|value| {
        let mut attributes = Attributes::default();
        match Digest::parse(value) {
            Some(digest) => attributes.insert_digest(key, digest),
            None => attributes.insert_text(key, value),
        }
        set.plan(&Check::new(attributes), Timestamp::UNIX_EPOCH).is_ok_and(|decision| decision.outcomes.is_empty())
    })
}
