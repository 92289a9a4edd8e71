use super::{Folder, grant, rule};

#[test]
fn the_example_passes() {
    assert!(Folder::with(&[]).weir("test examples").exits(0).ends_with("\n2 scenarios: 2 passed, 0 failed\n"));
}

#[test]
fn a_failure_names_its_line_and_both_values_and_other_scenarios_still_run() {
    let scenarios = "scenarios:
- name: too hopeful
  attributes: {plan: free, api_key: k}
  steps:
  - times: 101
    expect:
      allowed: true
      remaining: 5
- name: counters start afresh
  steps: [{check: {plan: free, api_key: k}, expect: {remaining: 99}}]
- name: a slip in an attribute
  steps: [{check: {plna: free}, expect: denied}]
";
    let folder = Folder::with(&[("a.yaml", scenarios)]);
    assert_eq!(
        folder.weir("test a.yaml --rules examples/rules.yaml").exits(1),
        "\
FAIL  too hopeful
      a.yaml:7: allowed: expected true, got true for 100 of 101 (denied by plan-free)
      a.yaml:8: remaining: expected 5, got 0
ok    counters start afresh
FAIL  a slip in an attribute
      a.yaml:12: allowed: expected false, got true (no rule counted it)

3 scenarios: 1 passed, 2 failed
"
    );
    let json = folder.weir("test a.yaml --rules examples/rules.yaml -o json").json(1);
    assert_eq!((&json["failed"], &json["scenarios"][0]["failures"][1]["line"]), (&2.into(), &8.into()));
}

#[test]
fn scenarios_cover_calendars_overrides_reports_slots_delays_and_modes() {
    let named = |name: &str, spec: &str| rule(name, &format!("match: {{case: {name}}}, key: [customer], {spec}"));
    let rules = [
        named("month", "algorithm: FixedWindow, limit: 1, calendar: Month, timezone: America/New_York"),
        named("tokens", "algorithm: FixedWindow, limit: 1000, window: 1d, costFrom: tokens"),
        named("slots", "algorithm: Concurrency, limit: 1, window: 1m"),
        named("queue", "algorithm: LeakyBucket, limit: 10, window: 1s, maxDelay: 200ms"),
        named("warn", "algorithm: FixedWindow, limit: 1, window: 1m, mode: Warn"),
        named("shadow", "algorithm: FixedWindow, limit: 1, window: 1m, mode: Shadow"),
        grant("more", "customer: vip, multiplier: 3, expiresAt: 2030-02-10T00:00:00Z, reason: r"),
    ];
    let scenarios = "start: 2030-02-01T12:00:00Z
scenarios:
- name: month
  attributes: {case: month, customer: a}
  steps:
  - {times: 2, expect: {passed: 1}}
  - {at: 2030-03-01T04:59:59Z, expect: {allowed: false, retry_after_seconds: 1}}
  - after: 1s
  - {expect: allowed}
  - {cost: 2, expect: {retry_after_seconds: null}}
- name: override
  attributes: {case: month, customer: vip}
  steps: [{expect: {limit: 3}}, {after: 9d, expect: {limit: 1, allowed: false}}]
- name: report and refund
  attributes: {case: tokens, customer: a}
  steps:
  - report: {tokens: 4000}
  - {expect: denied}
  - {report: {}, keys: [{rule_id: tokens, key: [a]}], cost: -3500, expect: {remaining: 500}}
- name: slots
  attributes: {case: slots, customer: a, request_id: r1}
  steps: [{times: 2, expect: {passed: 1}}, {report: }, {expect: allowed}]
- {name: queue, attributes: {case: queue, customer: a}, steps: [{times: 3, expect: {delay_ms: 200}}, {expect: denied}]}
- {name: warn, attributes: {case: warn, customer: a}, steps: [{times: 2, expect: {passed: 2, warnings: [warn]}}]}
- {name: shadow, attributes: {case: shadow, customer: a}, steps: [{times: 2, expect: {rule: null, would_block: [shadow]}}]}
";
    let folder = Folder::with(&[("limits/rules.yaml", &rules.concat()), ("limits/all.test.yaml", scenarios)]);
    assert!(folder.weir("test limits").exits(0).ends_with("7 scenarios: 7 passed, 0 failed\n"));
}

#[test]
fn a_scenario_that_could_not_fail_is_refused() {
    let refuses = |steps: &str, words: &str| {
        let folder = Folder::with(&[("a.yaml", &format!("scenarios:\n- {{name: a, steps: [{steps}]}}"))]);
        folder.weir("test a.yaml --rules examples/rules.yaml").complains(1, &format!("a.yaml:2: scenarios[0]{words}"));
    };
    refuses("{check: {plan: free}}", ": expects nothing");
    refuses("{expcet: denied}", ".steps[0].expcet: is not a known field; did you mean expect?");
    refuses("{expect: {remainig: 1}}", ".steps[0].expect.remainig: is not a known field; did you mean remaining?");
    refuses("{expect: deny}", ".steps[0].expect: is not an outcome");
    refuses("{times: 0, expect: denied}", ".steps[0].times: 0 is out of range");
    refuses("{at: 1m}, {at: 1s, expect: denied}", ".steps[1].at: ");
    Folder::with(&[("empty/a.yaml", "")]).weir("test empty").complains(1, "empty has no scenarios");
}

#[test]
fn a_start_before_the_epoch_is_refused() {
    let folder =
        Folder::with(&[("a.yaml", "scenarios: [{name: a, start: 1960-01-01T00:00Z, steps: [expect: allowed]}]")]);
    folder.weir("test a.yaml --rules examples/rules.yaml").complains(1, "set start to 1970 or later");
}
