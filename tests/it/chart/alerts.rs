use serde_json::Value;
use weir_tests::programs::output;
use weir_tests::{repository, tool};

use super::{PRODUCTION, find, list, read_yaml, render, text};

const CASES: &str = "tests/it/chart/alert_cases.yaml";

/// The rules, as the chart hands them to Prometheus.
pub fn all() -> Vec<Value> {
    let objects = render(&[PRODUCTION]);
    let groups = list(&find(&objects, "PrometheusRule", "weir-alerts")["spec"]["groups"]);
    groups.iter().flat_map(|group| list(&group["rules"])).cloned().collect()
}

#[test]
fn each_alert_fires_for_its_fault_and_not_before() {
    output(tool("promtool").args(["test", "rules"]).arg(repository(CASES)));
}

#[test]
fn each_alert_has_a_case_and_an_entry_in_the_runbook() {
    let (alerts, cases) = (all(), read_yaml(CASES)["tests"].to_string());
    let runbook = std::fs::read_to_string(repository("docs/runbook.md")).unwrap();
    assert_eq!(runbook.matches("\n## Weir").count(), alerts.len());
    for name in alerts.iter().map(|alert| text(&alert["alert"])) {
        assert!(runbook.contains(&format!("\n## {name}\n")) && cases.contains(name), "{name}");
    }
}
