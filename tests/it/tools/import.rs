use weir_tests::rls::{self, Code, RlsClient};
use weir_tests::{Kubernetes, Limiter};

use super::Folder;

/// Every unit is a year, so that a window's end falls within a test about once in ten million runs.
const CONFIG: &str = "domain: edge
descriptors:
- key: ip
  rate_limit: {unit: YEAR, requests_per_unit: 2}
- {key: ip, value: office, rate_limit: {unit: year, requests_per_unit: 4}}
- {key: ip, value: monitor, rate_limit: {unlimited: true}}
- {key: ip, value: exempt}
- {key: ip, value: banned, rate_limit: {unit: year}}
- key: type
  value: 123
  descriptors:
  - {key: to, detailed_metric: true, rate_limit: {unit: year, requests_per_unit: 1}}
- key: type
  descriptors:
  - {key: from, rate_limit: {unit: year, requests_per_unit: 3}}
- {key: file, value: 'a/*', rate_limit: {unit: year, requests_per_unit: 1}}
- {key: file, value: '*.zip', share_threshold: true, rate_limit: {unit: year, requests_per_unit: 3}}
- {key: file, value: a/x.zip, rate_limit: {unit: year, requests_per_unit: 5}}
- {key: file, rate_limit: {unit: year, requests_per_unit: 2}}
- {key: beta, value: true, shadow_mode: true, rate_limit: {unit: year, requests_per_unit: 1}}
- {key: user, rate_limit: {name: normal, unit: year, requests_per_unit: 1}}
- key: tier
  value: gold
  descriptors:
  - {key: user, rate_limit: {replaces: [{name: normal}], unit: year, requests_per_unit: 3}}
";

/// How many of six requests pass. Descriptors are written `a=1 b=2 | c=3`.
async fn passed(client: &RlsClient, descriptors: &str) -> usize {
    let entries = |descriptor: &'_ str| descriptor.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    let mut request = rls::request("edge", &[]);
    for words in descriptors.split('|').map(entries) {
        request
            .descriptors
            .push(rls::descriptor(&words.iter().filter_map(|word| word.split_once('=')).collect::<Vec<_>>()));
    }
    let mut passed = 0;
    for _ in 0..6 {
        passed += usize::from(client.send(request.clone()).await.unwrap().overall_code() == Code::Ok);
    }
    passed
}

#[tokio::test]
async fn a_limiter_on_imported_rules_decides_as_envoys_service_does() {
    let run = Folder::with(&[("c.yaml", CONFIG)]).weir("import c.yaml");
    assert_eq!(run.stderr, "");
    let limiter = Limiter::builder().rules(run.exits(0)).start().await;
    let client = limiter.rls().await;
    for (descriptors, expected, why) in [
        ("ip=a", 2, "the bare key"),
        ("ip=b", 2, "each value has its own counter"),
        ("ip=office", 4, "an exact value wins, and the bare key does not count it"),
        ("ip=monitor", 6, "unlimited"),
        ("ip=exempt", 6, "a node with no limit exempts its value"),
        ("ip=banned", 0, "an absent requests_per_unit blocks"),
        ("type=123 to=a", 1, "nested, under an unquoted number"),
        ("type=123", 6, "too short for the limit's depth"),
        ("type=123 from=a", 6, "no backtracking to the bare key"),
        ("type=7 from=a", 3, "nested under the bare key"),
        ("type=8 from=a", 3, "each parent value has its own counter"),
        ("file=a/1", 1, "a wildcard"),
        ("file=a/2.zip", 1, "the first wildcard that matches"),
        ("file=a/x.zip", 5, "an exact value before any wildcard"),
        ("file=b.zip", 3, "the second wildcard"),
        ("file=c.zip", 0, "share_threshold"),
        ("file=zip", 2, "the bare key after the wildcards"),
        ("beta=true", 6, "shadow_mode denies nothing"),
        ("user=a", 1, "a named limit"),
        ("user=b | tier=gold user=b", 3, "replaces cancels it"),
        ("other=1", 6, "no match is allowed"),
    ] {
        assert_eq!(passed(&client, descriptors).await, expected, "{descriptors}: {why}");
    }
}

#[tokio::test]
async fn a_limit_above_another_is_noted_and_one_descriptor_keeps_it_to_its_depth() {
    let config = "domain: edge\ndescriptors:\n- key: a\n  rate_limit: {unit: year, requests_per_unit: 2}\n  \
        descriptors: [{key: b, rate_limit: {unit: year, requests_per_unit: 4}}]";
    let folder = Folder::with(&[("c.yaml", config)]);
    let (pooled, single) = (folder.weir("import c.yaml"), folder.weir("import c.yaml --one-descriptor"));
    assert!(pooled.stderr.starts_with("warning: c.yaml:3: descriptors[0].rate_limit: this limit will also count"));

    let limiter = Limiter::builder().rules(pooled.exits(0)).start().await;
    assert_eq!(passed(&limiter.rls().await, "a=1 | a=1 b=1").await, 2);
    let limiter = Limiter::builder().rules(single.exits(0)).start().await;
    assert_eq!(passed(&limiter.rls().await, "a=1 b=1").await, 4);
    assert_eq!(passed(&limiter.rls().await, "a=1").await, 2);
}

#[test]
fn a_limit_whose_keys_are_among_those_of_another_branch_is_noted() {
    let config = "domain: edge\ndescriptors:\n- {key: user, rate_limit: {unit: day, requests_per_unit: 1}}\n\
        - {key: tier, value: vip, descriptors: [{key: user, rate_limit: {unlimited: true}}]}";
    let run = Folder::with(&[("c.yaml", config)]).weir("import c.yaml");
    assert!(
        run.stderr.contains(
            "c.yaml:3: descriptors[0].rate_limit: this limit will also count requests that have [tier, user]"
        )
    );
}

#[test]
fn units_become_windows_that_are_aligned_to_the_epoch() {
    let units = [("second", "1s"), ("Minute", "1m"), ("hour", "1h"), ("day", "1d"), ("week", "7d"), ("month", "30d")];
    let descriptors =
        units.map(|(unit, _)| format!("\n- {{key: {unit}, rate_limit: {{unit: {unit}, requests_per_unit: 1}}}}"));
    let config = format!("domain: d\ndescriptors:{}", descriptors.concat());
    let json = Folder::with(&[("c.yaml", &config)]).weir("import c.yaml -o json").json(0);
    for (index, (_, window)) in units.iter().enumerate() {
        let spec = &json["items"][index]["spec"];
        assert_eq!((&spec["algorithm"], &spec["window"]), (&"FixedWindow".into(), &(*window).into()));
    }
}

#[test]
fn what_cannot_carry_over_is_an_error_that_names_it() {
    let folder = Folder::with(&[]);
    for (descriptors, words) in [
        ("{key: a, quota_mode: true, L}", "[0].quota_mode: cannot carry over"),
        ("{key: a, descriptors: [{key: a, L}]}", "[0].descriptors[0].key: cannot carry over: \"a\" is already a key"),
        ("{key: route, L}", "[0].key: cannot carry over: \"route\" has a meaning of its own"),
        ("{key: global, L}", "[0].key: cannot carry over"),
        ("{key: phase, value: done, L}", "[0].key: cannot carry over"),
        ("{key: path, value: '/a?b=1', L}", "[0].value: cannot carry over: Weir decodes a path"),
        ("{key: path, value: /a, L}, {key: path, value: /A/, L}", "[1].value: is the same path to Weir"),
        ("{key: a, value: 'x*y*z', L}, {key: a, L}", "[0].value: \"x*y*z\" cannot carry over"),
        ("{key: host, value: '*.example.com:8080', L}", "[0].value: cannot carry over: Weir drops a host's port"),
        (
            "{key: a, value: all, rate_limit: {name: n, unit: day}}, {key: a, value: vip, rate_limit: {unit: day, replaces: [{name: n}]}}",
            "[1].rate_limit.replaces: cannot carry over",
        ),
        ("{key: a b, L}", "[0]: cannot carry over: its rule's spec.key[0]"),
        (
            "{key: a, rate_limit: {name: n, unit: day}}, {key: b, descriptors: [{key: c, rate_limit: {unit: day, replaces: [{name: n}]}}]}",
            "[1].descriptors[0].rate_limit.replaces: cannot carry over",
        ),
        ("{key: a, share_threshold: true, L}", "[0].share_threshold: applies only to a value with *"),
        ("{key: a, rate_limit: {unit: fortnight}}", "[0].rate_limit.unit: \"fortnight\" is not a unit"),
        ("{key: a, rate_limit: {requests_per_unit: 1}}", "[0].rate_limit.unit: is missing"),
        ("{key: a, rate_limit: {unit: day, unlimited: true}}", "[0].rate_limit.unit: conflicts with unlimited"),
        (
            "{key: a, rate_limit: {unit: day, requests_per_unit: -1}}",
            "[0].rate_limit.requests_per_unit: -1 is out of range",
        ),
        ("{key: a, ratelimit: {}}", "[0].ratelimit: is not a known field; did you mean rate_limit?"),
        ("{value: a, L}", "[0].key: is missing"),
    ] {
        let descriptors = descriptors.replace('L', "rate_limit: {unit: day, requests_per_unit: 1}");
        folder.write("c.yaml", format!("domain: d\ndescriptors: [{descriptors}]"));
        folder.weir("import c.yaml").complains(1, &format!("error: c.yaml:2: descriptors{words}"));
    }
}

#[test]
fn an_api_key_leaves_the_import_only_as_a_digest() {
    let config = "domain: d\ndescriptors:\n- {key: api_key, rate_limit: {unit: day}}\n\
        - {key: api_key, value: hunter2, rate_limit: {unit: day}}";
    let run = Folder::with(&[("c.yaml", config)]).weir("import c.yaml");
    assert!(run.exits(0).contains("sha256:") && !run.stdout.contains("hunter2"), "{}", run.stdout);
}

#[test]
fn the_short_form_becomes_the_same_manifests_as_were_written_by_hand() {
    let folder = Folder::with(&[(
        "odd.yaml",
        "rules: [{id: Free_Tier, key: a, algorithm: fixed_window, limit: 1, window_seconds: 1}]",
    )]);
    let by_hand = include_str!("../../../examples/rules.yaml").lines().filter(|line| !line.contains("description:"));
    folder.write("by-hand.yaml", by_hand.collect::<Vec<_>>().join("\n"));
    folder.write("imported.yaml", folder.weir("import /dev/stdin <examples/short-form.yaml").exits(0));
    assert_eq!(folder.weir("import imported.yaml -o json").json(0), folder.weir("import by-hand.yaml -o json").json(0));
    assert!(folder.weir("import odd.yaml").stderr.contains("rename it to \"free-tier\""));
}

#[tokio::test]
async fn kubectl_takes_what_is_imported_and_what_it_gives_back_is_a_rule_file() {
    let config = format!(
        "{CONFIG}- {{key: y, value: NO, rate_limit: {{unit: day}}}}\n- {{key: n, value: 1e3, rate_limit: {{unit: day}}}}"
    );
    let folder = Folder::with(&[("c.yaml", &config)]);
    let kubernetes = Kubernetes::start().await;
    kubernetes.install_crds().await;
    kubernetes.apply(folder.weir("import c.yaml").exits(0));
    folder.write("back.yaml", kubernetes.kubectl(&["get", "ratelimitrules", "-o", "yaml"]));

    let sorted = |file: &str| {
        let mut items = folder.weir(&format!("import {file} -o json")).json(0)["items"].as_array().unwrap().clone();
        items.sort_by_key(|item| item["metadata"]["name"].to_string());
        items
    };
    assert_eq!(sorted("back.yaml"), sorted("c.yaml"));
}
