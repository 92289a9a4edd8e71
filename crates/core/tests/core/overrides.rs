use serde_json::{Value, json};
use weir_core::OverrideSource::{Admin, Kubernetes};
use weir_core::{AttributePolicy, Effect, Limits, Override, OverrideMeta, OverrideSource, Problems, RuleSet};

use crate::{attributes, merged, now, plan, set_of, try_rule};

fn try_override(id: &str, source: OverrideSource, age_seconds: u64, changes: Value) -> Result<Override, Problems> {
    let base = json!({"customer": "acme", "multiplier": 10, "expiresAt": "2031-01-01T00:00:00Z", "reason": "Launch"});
    let created_at = now() - std::time::Duration::from_secs(age_seconds);
    let meta = OverrideMeta { id: id.into(), name: id.into(), source, created_at };
    Override::new(meta, serde_json::from_value(merged(base, changes)).unwrap(), &AttributePolicy::default())
}

fn granted(changes: Value) -> Override {
    try_override("o", Kubernetes, 0, changes).unwrap()
}

fn findings(set: &RuleSet, subject: &Override) -> Vec<String> {
    set.override_findings(subject, now()).iter().map(ToString::to_string).collect()
}

#[test]
fn a_block_wins_then_a_named_rule_then_the_admin_ui_then_the_newest() {
    let mut editor = set_of([("r", json!({}))]).edit();
    editor.put_override(try_override("block", Kubernetes, 5, json!({"multiplier": null, "action": "Block"})).unwrap());
    editor.put_override(try_override("named", Kubernetes, 4, json!({"rules": ["r"]})).unwrap());
    editor.put_override(try_override("admin", Admin, 3, json!({"attribute": "api_key", "customer": "k"})).unwrap());
    editor.put_override(try_override("newer", Kubernetes, 1, json!({})).unwrap());
    editor.put_override(try_override("older", Kubernetes, 2, json!({})).unwrap());
    let mut set = editor.finish();

    for (beaten, winner) in ["block", "named", "admin", "newer", "older"].into_iter().enumerate() {
        let applied = plan(&set, &[("customer", "acme")]).outcomes.remove(0).winning_override.unwrap();
        let explained =
            set.explain("default", &attributes(&[("customer", "acme")]), now()).unwrap().remove(0).result.unwrap();
        assert_eq!((applied.meta().id.as_str(), explained.hidden_overrides.len()), (winner, 4 - beaten));
        let mut editor = set.edit();
        editor.remove_override(winner);
        set = editor.finish();
    }
    assert!(plan(&set, &[("customer", "acme")]).outcomes[0].winning_override.is_none());
}

#[test]
fn findings_name_a_missing_rule_one_that_is_not_overridable_and_what_hides_it() {
    let mut editor =
        set_of([("plan", json!({})), ("login", json!({"key": ["client_ip"], "failMode": "Closed"}))]).edit();
    editor.put_override(try_override("deal", Admin, 9, json!({"rules": ["plan"]})).unwrap());
    let set = editor.finish();

    let found = findings(&set, &granted(json!({"rules": ["nope", "login", "plan"]})));
    assert!(found[0].contains("no rule \"nope\"") && found[1].contains("\"login\" is not overridable"));
    assert!(found[2].starts_with("hidden by override \"deal\" on plan"));
    assert!(findings(&set, &granted(json!({"domain": "other"})))[0].contains("no rule in this domain"));
    assert!(findings(&set, &granted(json!({"rules": ["login"], "multiplier": null, "action": "Block"}))).is_empty());
}

#[test]
fn a_multiplier_rounds_down_but_stays_within_the_bounds_of_a_limit() {
    let scaled = |multiplier, changes| match granted(json!({"multiplier": multiplier}))
        .effect_on(&try_rule("r", changes).unwrap())
    {
        Effect::Limits(Limits { limit, burst }) => (limit, burst),
        other => panic!("{other:?}"),
    };

    assert_eq!(scaled(0.29, json!({"burst": 250})), (29, 72));
    assert_eq!(scaled(0.001, json!({})), (1, 1));
    assert_eq!(scaled(1e300, json!({})), (1_000_000_000_000_000, 1_000_000_000_000_000));
    assert_eq!(scaled(1000.0, json!({"algorithm": "SlidingWindowLog"})), (10_000, 10_000));
    assert_eq!(scaled(10.0, json!({"limit": 0})), (0, 0));
}

#[test]
fn a_secret_customer_is_kept_only_as_its_digest() {
    let stored = granted(json!({"attribute": "api_key", "customer": "foo"}));

    assert_eq!(stored.spec().customer, "sha256:2c26b46b68ffc68ff99b453c1d30413413422d706483bfa0f98a5e886266e7ae");
    assert_eq!(granted(serde_json::to_value(stored.spec()).unwrap()).spec(), stored.spec());
}

#[test]
fn each_fault_names_its_field_and_its_fix() {
    for (changes, field, fix) in [
        (json!({"multiplier": 0}), "spec.multiplier", "use 2 to double"),
        (json!({"multiplier": null}), "spec.multiplier", "set one of"),
        (json!({"action": "Block"}), "spec", "keep one"),
        (json!({"multiplier": null, "limit": 5}), "spec.rules", "name the rules"),
        (json!({"burst": 5}), "spec.burst", "set limit"),
        (json!({"expiresAt": null}), "spec.expiresAt", "set permanent: true"),
        (json!({"permanent": true}), "spec.expiresAt", "keep one"),
        (json!({"reason": " "}), "spec.reason", "say why"),
        (json!({"customer": "acme "}), "spec.customer", "remove it"),
        (json!({"customer": "sha256:zz"}), "spec.customer", "64 hex digits"),
    ] {
        let problems = try_override("o", Admin, 0, changes.clone()).unwrap_err().0;
        assert!(
            problems.len() == 1 && problems[0].field == field && problems[0].message.contains(fix),
            "{changes}: {problems:?}"
        );
    }
}

#[test]
fn a_block_denies_a_key_outside_enforce_percent() {
    let mut editor = set_of([("r", json!({"enforcePercent": 0}))]).edit();
    editor.put_override(granted(json!({"multiplier": null, "action": "Block"})));

    assert!(!plan(&editor.finish(), &[("customer", "acme")]).allowed());
}
