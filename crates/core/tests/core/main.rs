//! Core through its public API. Counting is tested against each store, in the workspace's `tests`.

mod fuzz;
mod headers;
mod matching;
mod overrides;
mod validation;

use jiff::Timestamp;
use serde_json::{Value, json};
use weir_core::{AttributePolicy, Attributes, Check, Decision, Problems, Rule, RuleSet};

fn now() -> Timestamp {
    "2030-01-01T00:00:00Z".parse().unwrap()
}

/// A null in `changes` removes the field.
fn merged(mut base: Value, changes: Value) -> Value {
    let fields = base.as_object_mut().unwrap();
    fields.extend(changes.as_object().unwrap().clone());
    fields.retain(|_, value| !value.is_null());
    base
}

fn try_rule(name: &str, changes: Value) -> Result<Rule, Problems> {
    let base = json!({"key": ["api_key"], "algorithm": "TokenBucket", "limit": 100, "window": "1m"});
    Rule::new(name, serde_json::from_value(merged(base, changes)).unwrap(), &AttributePolicy::default())
}

fn set_of(rules: impl IntoIterator<Item = (&'static str, Value)>) -> RuleSet {
    let mut editor = RuleSet::default().edit();
    for (name, changes) in rules {
        editor.put_rule(try_rule(name, changes).unwrap());
    }
    editor.finish()
}

/// With `api_key=k` unless it is given.
fn attributes<'a>(pairs: &[(&'a str, &'a str)]) -> Attributes<'a> {
    [("api_key", "k")].iter().chain(pairs).copied().collect()
}

fn plan(set: &RuleSet, pairs: &[(&str, &str)]) -> Decision {
    set.plan(&Check::new(attributes(pairs)), now()).unwrap()
}
