use serde_json::json;

use super::{Folder, grant, rule};

const LIMIT: &str = "algorithm: FixedWindow, limit: 5, window: 1m";

#[test]
fn valid_rules_are_counted() {
    let run = Folder::with(&[]).weir("validate examples/rules.yaml --strict");
    assert_eq!(run.exits(0), "4 valid rules, 0 valid overrides, 0 errors, 0 warnings\n");
}

#[test]
fn every_error_of_every_file_is_reported_at_once() {
    let folder = Folder::with(&[
        (
            "rules/a.yaml",
            &(rule("a", &format!("key: [user], {LIMIT}")) + &rule("b", &format!("key: [], {LIMIT}, burst: 2"))),
        ),
        ("rules/b.yaml", &rule("a", &format!("key: [user], {LIMIT}"))),
    ]);
    assert_eq!(
        folder.weir("validate rules").exits(1),
        "error: rules/a.yaml:10: spec.key: is empty; name an attribute, like [api_key], or use [global] for one counter\n\
         error: rules/a.yaml:10: spec.burst: does not apply to FixedWindow; remove it, or use TokenBucket\n\
         error: rules/b.yaml:4: metadata.name: \"a\" is also the name at rules/a.yaml:4; rename or remove one of them\n\
         1 valid rule, 0 valid overrides, 3 errors, 0 warnings\n"
    );
    let json = folder.weir("validate rules --output json").json(1);
    let message = "does not apply to FixedWindow; remove it, or use TokenBucket";
    assert_eq!(
        json["errors"][1],
        json!({"file": "rules/a.yaml", "line": 10, "field": "spec.burst", "message": message})
    );
    assert_eq!(json["valid"], false);
    assert!(
        folder.weir("validate absent.yaml").exits(1).starts_with("error: absent.yaml: cannot be read: No such file")
    );
}

fn warnings(text: &str) -> Vec<String> {
    let json = Folder::with(&[("f.yaml", text)]).weir("validate f.yaml -o json").json(0);
    json["warnings"].as_array().unwrap().iter().map(|warning| warning["message"].as_str().unwrap().to_owned()).collect()
}

/// Rules named by their position, each with conditions written `key operator values`.
fn rules_with(conditions: &[&[&str]]) -> String {
    let expression = |condition: &&str| {
        let mut words = condition.splitn(3, ' ');
        let [key, operator, values] = std::array::from_fn(|_| words.next().unwrap_or_default());
        format!("{{key: {key}, operator: {operator}, values: [{values}]}}")
    };
    let spec = |all: &[&str]| all.iter().map(expression).collect::<Vec<_>>().join(", ");
    let rules = conditions.iter().enumerate();
    rules
        .map(|(n, all)| rule(&format!("r{n}"), &format!("matchExpressions: [{}], key: [user], {LIMIT}", spec(all))))
        .collect()
}

#[test]
fn a_rule_that_cannot_match_is_a_warning() {
    let impossible: &[&[&str]] = &[
        &["plan In free", "plan In pro"],
        &["plan In free, pro", "plan NotIn free", "plan NotIn pro"],
        &["plan Exists", "plan DoesNotExist"],
        &["plan In free", "plan Regex ^p"],
        &["plan Prefix a", "plan Prefix b"],
        &["api_key In k1", "api_key In k2"],
        &["client_ip InCidr 10.0.0.0/8", "client_ip InCidr 192.168.0.0/16"],
        &["client_ip In 10.0.0.1", "client_ip NotInCidr 10.0.0.0/8"],
        &["route In POST /login", "route In GET /login"],
        &["route In /a/*", "route NotIn /a/*"],
        &["user DoesNotExist"],
    ];
    let found = warnings(&rules_with(impossible));
    assert_eq!(found.len(), impossible.len(), "{found:#?}");
    assert!(
        found.iter().enumerate().all(|(n, warning)| warning.starts_with(&format!("rule r{n} can never"))),
        "{found:#?}"
    );
    for (condition, words) in [
        ("path In /api/*", "only an exact route takes patterns"),
        ("email NotIn '*@example.com'", "takes patterns"),
        ("agent Prefix bot-*", "takes patterns"),
        ("client_ip In 10.0.0.0/8", "use InCidr"),
        ("plan In “free”", "curly quotes"),
        ("plan Prefix “free”", "curly quotes"),
    ] {
        assert!(warnings(&rules_with(&[&[condition]]))[0].contains(words), "{condition}");
    }
}

#[test]
fn a_rule_that_can_match_is_no_warning() {
    let possible: &[&[&str]] = &[
        &["plan In free, pro", "plan NotIn free"],
        &["plan NotIn free", "plan DoesNotExist"],
        &["plan Prefix a", "plan Prefix ab"],
        &["api_key In k1", "api_key Prefix k"],
        &["client_ip InCidr 10.0.0.0/8", "client_ip InCidr 10.1.0.0/16"],
        &["route In GET /a/*", "route In /a/b"],
    ];
    assert_eq!(warnings(&rules_with(possible)), [""; 0]);
}

#[test]
fn an_override_that_does_nothing_is_a_warning_and_fails_only_when_strict() {
    let text = [
        rule("plan", &format!("key: [api_key], {LIMIT}")),
        rule("login", &format!("key: [client_ip], {LIMIT}")),
        grant("typo", "customer: a, rules: [plna], multiplier: 2, permanent: true, reason: r"),
        grant("ended", "customer: b, multiplier: 2, expiresAt: 2020-01-01T00:00:00Z, reason: r"),
        grant("fixed", "customer: c, rules: [login], multiplier: 2, permanent: true, reason: r"),
        grant("older", "customer: d, multiplier: 2, permanent: true, reason: r"),
        grant("newer", "customer: d, multiplier: 3, permanent: true, reason: r"),
    ];
    let folder = Folder::with(&[("f.yaml", &text.concat())]);
    let run = folder.weir("validate f.yaml");
    let starts = [
        "warning: f.yaml:14: spec.rules: override typo does less than it says: there is no rule \"plna\"",
        "warning: f.yaml:19: spec.expiresAt: override ended ended at 2020-01-01T00:00:00Z; remove it",
        "warning: f.yaml:24: spec.rules: override fixed does less than it says: rule \"login\" is not overridable",
        "warning: f.yaml:29: spec.customer: override older is hidden by override \"newer\" on plan",
        "2 valid rules, 5 valid overrides, 0 errors, 4 warnings",
    ];
    assert!(run.exits(0).lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{}", run.stdout);
    assert_eq!(folder.weir("validate f.yaml --strict").exits(1), run.stdout);
}
