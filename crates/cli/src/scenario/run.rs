//! Plays one scenario against counters of its own.

use weir_core::{Check, CheckError, Decision, NamedKey, RuleSet};
use weir_engine::MemoryStore;
use weir_engine::rule_files::yaml::Fault;

use super::expectation::Observed;
use super::file::{RuleKey, Scenario, Step};
use crate::flags::Policy;

const MAX_COUNTERS: usize = 1_000_000;

/// The failures of the first step that has any: what follows it would only fail for the same reason.
pub fn run(scenario: &Scenario, set: &RuleSet, policy: &Policy) -> Vec<Fault> {
    let store = MemoryStore::new(MAX_COUNTERS);
    let failures = |step: &Step| match play(step, set, &store, policy) {
        Ok(observed) => step.expectations.iter().filter_map(|expected| expected.failure(&observed)).collect(),
        Err(error) => vec![Fault::new(step.line, "", error.to_string())],
    };
    scenario.steps.iter().map(failures).find(|failures| !failures.is_empty()).unwrap_or_default()
}

fn play(step: &Step, set: &RuleSet, store: &MemoryStore, policy: &Policy) -> Result<Observed, CheckError> {
    let mut check = Check::new(policy.attributes(&step.attributes))
        .in_domains(&step.domain)
        .with_cost(step.cost)
        .with_phase(step.phase);
    for RuleKey { rule_id, key } in &step.keys {
        check.keys.push(NamedKey { rule: rule_id.into(), values: key.iter().map(|v| v.as_bytes().into()).collect() });
    }
    let mut observed = Observed { times: step.times, passed: 0, last: Decision::default() };
    for index in 0..step.times {
        observed.last = store.decide(set, &check, step.at + step.every * index)?;
        observed.passed += u32::from(observed.last.allowed());
    }
    Ok(observed)
}
