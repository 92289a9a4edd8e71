//! Configs full of odd text: an import is refused with a line to look at, or prints manifests that read back.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use super::*;

const ODD: &str = r#"(a|B|NO|null|1e3|010|<<|---|sha256:|[-:#&*!|'"%/=\[{, \t\n\\é\u{85}\u{2028}\u{feff}]){0,3}"#;

fn key() -> impl Strategy<Value = String> {
    prop_oneof![9 => "a|b|A|a=b|a-b|y|<<|path|method|api_key|remote_address", 1 => ODD]
}

fn descriptors(depth: u32) -> BoxedStrategy<Vec<Value>> {
    let children = if depth > 0 { descriptors(depth - 1) } else { Just(Vec::new()).boxed() };
    let limit = (0..9, "[mn]?", prop::option::weighted(0.05, "[mn]")).prop_map(|(limit, name, replaced)| {
        let replaces = Vec::from_iter(replaced.map(|name| json!({"name": name})));
        json!({"unit": "day", "requests_per_unit": limit, "name": name, "replaces": replaces})
    });
    let value = prop_oneof!["b?|b a|::1|/b", ODD];
    let descriptor = (key(), value, prop::option::weighted(0.8, limit), children).prop_map(
        |(key, value, limit, children)| json!({"key": key, "value": value, "rate_limit": limit, "descriptors": children}),
    );
    vec(descriptor, 0..3).boxed()
}

/// The number of rules and overrides, unless the file is refused.
fn import(file: &Value, one_descriptor: bool) -> Result<Option<usize>, TestCaseError> {
    let (name, policy): (Arc<Path>, _) = (Path::new("f").into(), AttributePolicy::default());
    let objects = match convert(&name, file.to_string().as_bytes(), one_descriptor, &policy) {
        Ok((objects, _)) => objects,
        Err(LoadErrors(errors)) => {
            prop_assert!(errors.iter().all(|error| error.place.line == 1 && error.message.contains(';')), "{errors:?}");
            return Ok(None);
        }
    };
    let Report { text, json, .. } = report(&objects).unwrap();
    for printed in [text, json.to_string()] {
        let again = convert(&name, printed.as_bytes(), false, &policy);
        let (again, unfit_names) = again.map_err(|errors| TestCaseError::fail(format!("{errors}\n{printed}")))?;
        prop_assert_eq!((&report(&again).unwrap().json, unfit_names), (&json, Vec::new()), "{}", printed);
    }
    Ok(Some(objects.len()))
}

#[test]
fn descriptors_that_read_alike_get_different_names() {
    let limit = json!({"unit": "day"});
    let descriptors = json!([
        {"key": "a", "value": "b c", "rate_limit": limit},
        {"key": "a", "value": "b", "rate_limit": limit, "descriptors": [{"key": "c", "rate_limit": limit}]},
        {"key": "a=b", "rate_limit": limit},
    ]);
    assert_eq!(import(&json!({"domain": "d", "descriptors": descriptors}), false).unwrap(), Some(4));
}

#[test]
fn a_wrong_domain_is_an_error_at_its_line() {
    let config = json!({"domain": "a b", "descriptors": [{"key": "a", "rate_limit": {"unit": "day"}}]});
    assert_eq!(import(&config, false).unwrap(), None);
}

#[test]
fn overrides_of_one_name_keep_their_namespaces() {
    let grant = |namespace| {
        json!({
            "apiVersion": API_VERSION, "kind": "CustomerOverride", "metadata": {"name": "a", "namespace": namespace},
            "spec": {"customer": "c", "multiplier": 2, "permanent": true, "reason": "r"},
        })
    };
    assert_eq!(import(&json!([grant("one"), grant("other")]), false).unwrap(), Some(2));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_envoys_config_becomes_is_valid_and_reads_back(
        domain in prop_oneof![9 => "[dD_.]", 1 => ODD],
        descriptors in descriptors(2),
        one_descriptor: bool,
    ) {
        import(&json!({"domain": domain, "descriptors": descriptors}), one_descriptor)?;
    }

    #[test]
    fn what_the_short_form_becomes_is_valid_and_reads_back(
        id in "a|1|no|1e3|null|0x1",
        matches in btree_map(key(), ODD, 0..3),
        key in key(),
        algorithm in select(&["token_bucket", "leaky_bucket"][..]),
        capacity in prop_oneof![0..9i64, any::<i64>()],
        refill in prop_oneof![4 => 0.0..100f64, 1 => any::<f64>()],
    ) {
        let rule = json!({
            "id": id, "match": matches, "key": key, "algorithm": algorithm,
            "capacity": capacity, "refill_per_second": refill,
        });
        let count = import(&json!({"rules": [rule]}), false)?;
        prop_assert!(count.is_none_or(|count| count == 1));
    }
}
