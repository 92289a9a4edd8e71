use std::fs;

use weir_core::{Attributes, RuleSpec};

use super::*;

pub(super) const CLEAN: &str = include_str!("../../../../examples/rules.yaml");
pub(super) const SHORT: &str = include_str!("../../../../examples/short-form.yaml");

pub(super) fn loaded(text: impl AsRef<[u8]>) -> Result<Loaded, Vec<String>> {
    load_bytes(Path::new("f"), text.as_ref().to_vec(), &AttributePolicy::default())
        .map_err(|errors| errors.0.iter().map(FileError::to_string).collect())
}

fn specs(text: impl AsRef<[u8]>) -> Vec<(String, RuleSpec)> {
    let set = loaded(text).unwrap().set;
    let mut specs: Vec<_> = set
        .rules()
        .map(|rule| (rule.name().to_owned(), RuleSpec { description: None, ..rule.spec().clone() }))
        .collect();
    specs.sort_by(|a, b| a.0.cmp(&b.0));
    specs
}

fn errors(text: impl AsRef<[u8]>) -> Vec<String> {
    loaded(text).unwrap_err()
}

fn manifest(kind: &str, name: &str, spec: &str) -> String {
    format!("---\napiVersion: weir.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
}

pub(super) fn short(fields: &str) -> String {
    format!("rules:\n- {{id: a, key: user, {fields}}}\n")
}

#[test]
fn a_list_that_holds_only_other_objects_is_no_rule_set() {
    let list = "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: ConfigMap}]";
    assert!(errors(list)[0].contains("what a ConfigMap holds is not read"));
    assert_eq!(specs("apiVersion: v1\nkind: List\nitems: []"), []);
}

#[test]
fn a_slip_beside_an_api_key_is_an_error_that_does_not_show_it() {
    for slip in [
        "matchExpressions: [{key: api_key, operator: In, values: hunter2}]",
        "match: api_key=hunter2",
        "match: {api_key:hunter2}",
        "match: {api_key=hunter2}",
        "match: {api_key: 'hunter2 '}",
        "match: {api_key: 'hunter2*'}",
        "matchExpressions: [{key: api_key, operator: NotIn, values: [“hunter2”]}]",
    ] {
        let spec = format!("{slip}, key: [global], algorithm: FixedWindow, limit: 1, window: 1m");
        let errors = errors(manifest("RateLimitRule", "a", &spec)).concat();
        assert!(errors.contains("spec.match") && !errors.contains("hunter2"), "{errors}");
    }
}

#[test]
fn a_file_as_people_save_it_has_the_same_rules() {
    let as_list = |document: &str| {
        let extra = "metadata:\n  uid: 1-2\n  annotations: {a: '{\"b\": 1}'}\n  creationTimestamp: null\n";
        format!(
            "- {}\n  status: {{conditions: [{{type: Ready}}]}}\n",
            document.replace("metadata:\n", extra).trim().replace('\n', "\n  ")
        )
    };
    let items: String = CLEAN.split("---\n").map(as_list).collect();
    let utf16: Vec<u8> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let variants: [Vec<u8>; 7] = [
        format!("\u{feff}{CLEAN}").into(),
        CLEAN.replace('\n', "\r\n").into(),
        utf16,
        format!("# Limits\n---\n---\n{}---\n# none\n", CLEAN.replace('\n', " # why\n")).into(),
        format!("apiVersion: v1\nitems:\n{items}kind: List\nmetadata: {{resourceVersion: \"\"}}\n").into(),
        format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: a}}\n---\n{CLEAN}").into(),
        SHORT.into(),
    ];
    for variant in variants {
        assert_eq!(specs(&variant), specs(CLEAN), "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn anchors_and_merges_expand_and_own_fields_win() {
    let text = "base: &base {key: user, algorithm: fixed_window, limit: 1, window_seconds: 60}\n\
        rules:\n- {limit: 2, <<: *base, id: a}\n- {<<: [{limit: 3}, *base], id: b}\n";
    assert_eq!(specs(text).iter().map(|(_, spec)| spec.limit).collect::<Vec<_>>(), [2, 3]);
}

#[test]
fn an_unquoted_value_is_the_text_that_was_written() {
    let spec = "match: {tier: 2, beta: true, country: NO, version: 1.10, zip: 01234}, key: [a], algorithm: FixedWindow";
    let specs = specs(manifest("RateLimitRule", "7", &format!("{spec}, limit: 1_000, window: 1m")));
    assert_eq!(specs[0].1.matches.values().collect::<Vec<_>>(), ["true", "NO", "2", "1.10", "01234"]);
    assert_eq!((specs[0].0.as_str(), specs[0].1.limit), ("7", 1000));
}

#[test]
fn every_error_comes_at_once_with_its_line_field_and_fix() {
    let text = "apiVersion: weir.dev/v1alpha1\nkind: RateLimitRule\nmetadata: {name: a}\nspec:\n  match: {plan: }\n  \
        key: user\n  algorithm: token_bucket\n  limit: 010\n  window: 60\n  brust: 5\n---\nb: [\n---\nrules:\n- id: a\n";
    let found = errors(text);
    assert_eq!(
        found[..6],
        [
            "f:5: spec.match.plan: has no value; write one value, in quotes if it is empty or starts with [ or {",
            "f:6: spec.key: is text, not a list; put it in brackets, like [a, b]",
            "f:7: spec.algorithm: \"token_bucket\" is not a choice; did you mean TokenBucket?",
            "f:8: spec.limit: \"010\" is not a whole number; write digits with no leading zero, like 1000",
            "f:9: spec.window: \"60\" is not a duration; give a number and a unit (ms, s, m, h, d), like \"30s\"",
            "f:10: spec.brust: is not a known field; did you mean burst?",
        ]
    );
    assert!(found[6].starts_with("f:12: is not valid YAML or JSON (unclosed bracket"), "{found:?}");
    assert_eq!(found[7], "f:15: rules[0].key: is missing; add it");
    assert_eq!(found.last().unwrap(), "f:15: id: \"a\" is also the name at f:3; rename or remove one of them");
}

#[test]
fn a_slip_never_makes_a_rule_vanish() {
    let first = |text: String| errors(text).remove(0);
    assert!(
        first(CLEAN.replacen("---\n", "", 1))
            .contains("apiVersion: is there twice; remove one, or put a line with ---")
    );
    assert!(first(CLEAN.replacen("RateLimitRule", "RatelimitRule", 1)).ends_with("did you mean RateLimitRule?"));
    assert!(first(CLEAN.replacen("weir.dev", "wier.dev", 1)).ends_with("use weir.dev/v1alpha1"));
    assert!(first(SHORT.replace("rules:", "rule:")).contains("is not a rule"));
    assert!(first(CLEAN.replace("Closed", "")).ends_with("spec.failMode: has no value; give it one, or remove it"));
    assert!(
        first(SHORT.replace("{plan: free}", "")).ends_with("rules[0].match: has no value; give it one, or remove it")
    );
    assert_eq!(specs(CLEAN.replace("Closed", "null"))[0].1.fail_mode, None);
    assert!(first(CLEAN.replacen("kind: ", "kind:\u{a0}", 1)).contains("no-break spaces"));
    assert!(first("# nothing\n".to_owned()).contains("has no rules"));
    assert!(first("{apiVersion: v1, kind: ConfigMap}".to_owned()).contains("what a ConfigMap holds is not read"));
    assert_eq!(errors(b"rules: []\n# caf\xe9\n"), ["f:2: is not UTF-8 text; save the file as UTF-8"]);
}

#[test]
fn alias_bombs_deep_nesting_and_oversized_files_are_refused() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(10));
    let bomb = format!("a0: &a0 lol\n{}", (1..12).map(level).collect::<String>());
    assert!(errors(bomb)[0].ends_with("has aliases that expand to more than 32 MiB; use fewer aliases"));
    let chain: String = (1..100).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    assert!(errors(format!("a0: &a0 x\n{chain}"))[0].ends_with("levels deep; flatten it"));
    assert!(errors("a: &a [*a]")[0].contains("alias"));
    assert_eq!(errors("[".repeat(100_000)).len(), 1);

    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 30).unwrap();
    let refusal = load(file.path(), &AttributePolicy::default()).unwrap_err().to_string();
    assert!(refusal.ends_with("is larger than 32 MiB; split it into several files"), "{refusal}");
}

#[test]
fn a_fractional_refill_becomes_a_whole_limit_in_a_natural_window() {
    for (refill, limit, window) in
        [("200", 200, "1s"), ("0.5", 30, "1m"), ("1.67", 6012, "1h"), ("0.001", 10, "10000s")]
    {
        let specs = specs(short(&format!("algorithm: token_bucket, capacity: 7, refill_per_second: {refill}")));
        let spec = &specs[0].1;
        assert_eq!((spec.limit, spec.window.as_deref(), spec.burst), (limit, Some(window), Some(7)));
    }
    let leaky = specs(short("algorithm: leaky_bucket, capacity: 11, refill_per_second: 5"));
    assert_eq!(leaky[0].1.max_delay.as_deref(), Some("2s"));
}

#[test]
fn errors_of_the_short_form_name_its_own_fields() {
    for (fields, start) in [
        ("algorithm: token_bucket, capacity: 0, refill_per_second: 1", "capacity: 0 is out of range"),
        ("algorithm: token_bucket, capacity: 5, refill_per_second: -1", "refill_per_second: -1 is not a usable rate"),
        ("algorithm: token_bucket, capacity: 5", "refill_per_second: is missing"),
        ("algorithm: token_bucket, capacity: 5, limit: 5", "capacity: conflicts with limit"),
        ("algorithm: fixed_window, capacity: 5, refill_per_second: 1", "capacity: applies only to token_bucket"),
        ("algorithm: fixed_window, limit: 5, window_seconds: 0", "window_seconds: 0 is not a usable window"),
        ("algorithm: fixed_window, limit: 5, window_seconds: 1e9", "window_seconds: "),
    ] {
        let found = errors(short(fields));
        assert!(found.len() == 1 && found[0].starts_with(&format!("f:2: rules[0].{start}")), "{found:?}");
    }
}

#[test]
fn in_a_folder_the_later_override_wins_and_only_rule_files_are_read() {
    let grant = |name, by| {
        manifest("CustomerOverride", name, &format!("customer: 42, multiplier: {by}, permanent: true, reason: r"))
    };
    let folder = tempfile::TempDir::new().unwrap();
    fs::create_dir(folder.path().join("b")).unwrap();
    for (name, text) in [
        ("a.yml", CLEAN.to_owned() + &grant("z", 2)),
        ("b/more.yaml", grant("y", 3) + &grant("x", 4)),
        ("c.json", "{\n\t\"rules\": []\n}".to_owned()),
        ("a.test.yaml", "scenarios: []".to_owned()),
        (".a.yaml", "[".to_owned()),
        ("README.md", "[".to_owned()),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let Loaded { set, objects, .. } = load(folder.path(), &AttributePolicy::default()).unwrap();
    let attributes = Attributes::from_iter([("plan", "free"), ("api_key", "k"), ("customer", "42")]);
    let decision = set.plan(&weir_core::Check::new(attributes), Timestamp::UNIX_EPOCH).unwrap();
    assert_eq!(decision.outcomes[0].winning_override.as_ref().unwrap().meta().name, "x");
    assert_eq!(objects[6].place, Place { file: folder.path().join("b/more.yaml").into(), line: 9 });
}

#[test]
fn a_merge_key_in_quotes_is_text() {
    let specs = specs(short("match: {'<<': a}, algorithm: fixed_window, limit: 1, window_seconds: 1"));
    assert_eq!(specs[0].1.matches["<<"], "a");
}

#[test]
fn a_field_of_the_spec_is_not_lost_in_metadata() {
    let found = errors(CLEAN.replacen("spec:", "  mode: Shadow\nspec:", 1));
    assert!(found.len() == 1 && found[0].starts_with("f:5: metadata.mode: is not a known field; "), "{found:?}");
}
