use serde_json::json;
use weir_core::{RuleSpec, parse_duration};

use crate::try_rule;

#[test]
fn each_fault_names_its_field_and_its_fix() {
    let expression =
        |operator, values: &[&str]| json!({"matchExpressions": [{"key": "x", "operator": operator, "values": values}]});
    let monthly = |more| crate::merged(json!({"algorithm": "FixedWindow", "calendar": "Month"}), more);
    let without_window = |mut spec: serde_json::Value| {
        spec["window"] = json!(null);
        spec
    };
    for (changes, field, fix) in [
        (json!({"window": "60"}), "spec.window", "give a number and a unit"),
        (json!({"window": "1mo"}), "spec.window", "give a number and a unit"),
        (json!({"window": "-1s"}), "spec.window", "give a number and a unit"),
        (json!({"window": "0s"}), "spec.window", "use 1ms to 400d"),
        (json!({"window": null}), "spec.window", "give a duration"),
        (json!({"limit": -1}), "spec.limit", "from 0 to 1000000000000000"),
        (json!({"limit": 1_000_000_000_000_001_i64}), "spec.limit", "from 0 to"),
        (json!({"limit": 10_001, "algorithm": "SlidingWindowLog"}), "spec.limit", "SlidingWindowCounter"),
        (json!({"burst": 0}), "spec.burst", "from 1 to"),
        (json!({"burst": 5, "algorithm": "FixedWindow"}), "spec.burst", "remove it, or use TokenBucket"),
        (json!({"maxDelay": "1s"}), "spec.maxDelay", "use LeakyBucket"),
        (json!({"maxDelay": "2m", "algorithm": "LeakyBucket"}), "spec.maxDelay", "at most 1m"),
        (json!({"costFrom": "n", "algorithm": "Concurrency"}), "spec.costFrom", "remove it"),
        (json!({"accuracy": "Leased", "algorithm": "SlidingWindowLog"}), "spec.accuracy", "use TokenBucket or"),
        (json!({"costFrom": "n", "costs": {"/a": 1}}), "spec.costs", "keep one"),
        (json!({"costs": {"/a/{x}": 1, "/a/{y}": 2}}), "spec.costs./a/{y}", "keep one"),
        (json!({"timezone": "UTC"}), "spec.timezone", "set calendar"),
        (monthly(json!({})), "spec.window", "keep one"),
        (without_window(monthly(json!({"timezone": "New York"}))), "spec.timezone", "use an IANA name"),
        (
            without_window(monthly(json!({"calendar": "Day", "resetDayFrom": "d"}))),
            "spec.resetDayFrom",
            "calendar: Month",
        ),
        (json!({"regions": {"strategy": "Share"}}), "spec.regions.shares", "give percentages"),
        (
            json!({"regions": {"strategy": "Share", "shares": {"eu": 3, "us": 2}}}),
            "spec.regions.shares",
            "add up to 100",
        ),
        (json!({"regions": {"strategy": "Home"}}), "spec.regions.home", "name the region"),
        (json!({"regions": {"strategy": "Synced", "home": "eu"}}), "spec.regions.home", "remove it"),
        (json!({"regions": {"strategy": "Synced"}, "window": "1s"}), "spec.regions.strategy", "use Share or Home"),
        (
            json!({"regions": {"strategy": "Synced"}, "algorithm": "Concurrency"}),
            "spec.regions.strategy",
            "use Share or Home",
        ),
        (json!({"key": []}), "spec.key", "use [global]"),
        (json!({"key": ["global", "user"]}), "spec.key", "use [global] alone"),
        (json!({"key": ["user, route"]}), "spec.key[0]", "without spaces or commas"),
        (json!({"domain": "a,b"}), "spec.domain", "letters, digits"),
        (json!({"enforcePercent": 101}), "spec.enforcePercent", "from 0 to 100"),
        (json!({"description": "a\0"}), "spec.description", "remove it"),
        (
            json!({"startsAt": "2031-01-01T00:00:00Z", "expiresAt": "2030-01-01T00:00:00Z"}),
            "spec.expiresAt",
            "move one",
        ),
        (json!({"match": {"route": "login"}}), "spec.match.route", "like \"POST /login\""),
        (json!({"match": {"route": "/users/:id"}}), "spec.match.route", "as {name}"),
        (json!({"match": {"route": "/api*"}}), "spec.match.route", "one whole segment"),
        (json!({"match": {"route": "/a?b=c"}}), "spec.match.route", "only the path is compared"),
        (json!({"match": {"api_key": "sha256:abc"}}), "spec.match.api_key", "64 hex digits"),
        (expression("In", &[]), "spec.matchExpressions[0].values", "give at least one"),
        (expression("Exists", &["a"]), "spec.matchExpressions[0].values", "remove them"),
        (expression("Regex", &["(a"]), "spec.matchExpressions[0].values", "unclosed group"),
        (expression("Regex", &["(a{1000}){1000}"]), "spec.matchExpressions[0].values", "size limit"),
        (expression("InCidr", &["10.0.0.0/33"]), "spec.matchExpressions[0].values", "like \"10.0.0.0/8\""),
    ] {
        let problems = try_rule("r", changes.clone()).unwrap_err().0;
        assert!(
            problems.len() == 1 && problems[0].field == field && problems[0].message.contains(fix),
            "{changes}: {problems:?}"
        );
    }
}

#[test]
fn every_fault_is_reported_at_once() {
    let problems = try_rule("a b", json!({"limit": -1, "window": "soon", "key": []})).unwrap_err().0;

    let fields: Vec<_> = problems.iter().map(|problem| problem.field.as_str()).collect();
    assert_eq!(fields, ["metadata.name", "spec.key", "spec.limit", "spec.window"]);
}

#[test]
fn an_unknown_field_or_an_unquoted_value_is_refused_with_the_cause() {
    let error = |more| {
        let spec = crate::merged(json!({"key": ["a"], "algorithm": "TokenBucket", "limit": 1}), more);
        serde_json::from_value::<RuleSpec>(spec).unwrap_err().to_string()
    };

    assert!(error(json!({"limt": 1})).starts_with("unknown field `limt`"));
    assert!(error(json!({"match": {"tier": 2}})).ends_with("put the value in quotes"));
}

#[test]
fn a_rules_regular_expressions_share_one_budget() {
    let large = json!({"key": "x", "operator": "Regex", "values": ["(?:a{1000}){10}"]});
    let with = |count| try_rule("r", json!({"matchExpressions": vec![&large; count]}));

    assert!(with(1).is_ok());
    assert!(with(64).unwrap_err().0[0].message.contains("split the rule"));
}

#[test]
fn durations_take_each_documented_form() {
    let millis = ["500ms", "90s", "1h30m", "1d", "1.5s"].map(|text| parse_duration(text).unwrap().as_millis());

    assert_eq!(millis, [500, 90_000, 5_400_000, 86_400_000, 1_500]);
}

#[test]
fn a_rule_describes_itself_in_plain_words() {
    let words = |changes| try_rule("r", changes).unwrap().describe();

    assert_eq!(
        words(json!({"limit": 2000, "match": {"plan": "pro"}})),
        "2,000 a minute for each api_key, when plan is pro"
    );
    assert_eq!(
        words(json!({"key": ["global"], "window": "90s", "burst": 500})),
        "100 every 90s (500 at once) for all callers together, on every request"
    );
}
