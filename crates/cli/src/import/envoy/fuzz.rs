//! Random configs, against a model of how envoyproxy/ratelimit finds a descriptor's limit.

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use weir_core::{Attributes, Check, RuleSet};
use weir_engine::rule_files::yaml;

use super::*;

const VALUES: [&str; 12] = ["", "a", "ab", "b", "a*", "ab*", "*b", "a*b", "a*a", "*", "é*", "b*a*b"];
const SENT: [&str; 11] = ["a", "ab", "b", "aa", "abb", "ba", "bab", "c", "é", "è", "a\nb"];

#[derive(Clone, Debug)]
struct Entry {
    key: String,
    value: &'static str,
    limit: Option<u32>,
    children: Vec<Entry>,
}

fn level(depth: usize) -> BoxedStrategy<Vec<Entry>> {
    let children = if depth < 2 { level(depth + 1) } else { Just(Vec::new()).boxed() };
    let entry =
        (select(vec!["x", "x", "x", "y"]), select(&VALUES[..]), prop::option::weighted(0.8, 1..u32::MAX), children)
            .prop_map(move |(key, value, limit, children)| Entry {
                key: format!("{key}{depth}"),
                value,
                limit,
                children,
            });
    let distinct = |mut entries: Vec<Entry>| {
        let mut seen = BTreeSet::new();
        entries.retain(|entry| seen.insert((entry.key.clone(), entry.value)));
        entries
    };
    prop::collection::vec(entry, 0..5 - depth).prop_map(distinct).boxed()
}

fn config(entries: &[Entry]) -> Vec<Value> {
    let descriptor = |entry: &Entry| {
        let limit = entry.limit.map(|limit| json!({"unit": "hour", "requests_per_unit": limit}));
        json!({"key": entry.key, "value": entry.value, "rate_limit": limit, "descriptors": config(&entry.children)})
    };
    entries.iter().map(descriptor).collect()
}

fn glob(pattern: &[u8], value: &[u8]) -> bool {
    match pattern {
        [] => value.is_empty(),
        [b'*', rest @ ..] => (0..=value.len()).any(|skipped| glob(rest, &value[skipped..])),
        [first, rest @ ..] => value.first() == Some(first) && glob(rest, &value[1..]),
    }
}

/// The exact value, else the first wildcard, else the bare key; no backtracking; only at the descriptor's depth.
fn envoys_limit(entries: &[Entry], descriptor: &[(String, &str)]) -> Option<u32> {
    let [(key, value), rest @ ..] = descriptor else { return None };
    let find = |is_it: &dyn Fn(&str) -> bool| entries.iter().find(|entry| entry.key == *key && is_it(entry.value));
    let entry = find(&|own| own == *value)
        .or_else(|| find(&|own| own.contains('*') && glob(own.as_bytes(), value.as_bytes())))
        .or_else(|| find(&str::is_empty))?;
    if rest.is_empty() { entry.limit } else { envoys_limit(&entry.children, rest) }
}

/// `None` if it is refused, which only a pattern with two stars may cause.
fn import(text: &str, one_descriptor: bool) -> Option<RuleSet> {
    let mut documents = Vec::new();
    yaml::parse(text, |document| documents.push(document.unwrap()));
    let Converted { rules, faults, .. } = convert(&documents, one_descriptor, &AttributePolicy::default());
    assert!(faults.iter().all(|fault| fault.message.starts_with("\"b*a*b\" cannot carry over")), "{faults:?}");
    let (count, mut editor) = (rules.len(), RuleSet::default().edit());
    rules.into_iter().for_each(|rule| _ = editor.put_rule(rule));
    let set = editor.finish();
    assert_eq!(set.rule_count(), count, "two rules share a name");
    faults.is_empty().then_some(set)
}

fn weirs_limits(set: &RuleSet, descriptor: &[(String, &str)]) -> BTreeSet<u32> {
    let attributes: Attributes = descriptor.iter().map(|(key, value)| (key.as_str(), *value)).collect();
    let decision = set.plan(&Check::new(attributes), Timestamp::UNIX_EPOCH).unwrap();
    decision.outcomes.iter().map(|outcome| outcome.rule.spec().limit as u32).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 200, failure_persistence: None, ..Default::default() })]

    #[test]
    fn imported_rules_pick_the_limits_that_envoy_picks(
        entries in level(0),
        requests in prop::collection::vec(prop::collection::vec((select(vec!["x", "x", "x", "y"]), select(&SENT[..])), 1..4), 40),
    ) {
        let text = json!({"domain": "default", "descriptors": config(&entries)}).to_string();
        let (Some(pooled), Some(single)) = (import(&text, false), import(&text, true)) else { return Ok(()) };
        for request in requests {
            let sent: Vec<_> = (0..).zip(request).map(|(depth, (key, value))| (format!("{key}{depth}"), value)).collect();
            let at_every_depth = (1..=sent.len()).filter_map(|depth| envoys_limit(&entries, &sent[..depth])).collect();
            prop_assert_eq!(weirs_limits(&pooled, &sent), at_every_depth, "{:?}", sent);
            if sent.iter().all(|(key, _)| text.contains(key)) {
                prop_assert_eq!(weirs_limits(&single, &sent), envoys_limit(&entries, &sent).into_iter().collect(), "{:?}", sent);
            }
        }
    }
}
