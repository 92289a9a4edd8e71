//! A scenario file as its author writes it, and as it is run.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use weir_core::{DEFAULT_DOMAIN, Phase, parse_duration};
use weir_engine::rule_files::yaml::{self, Fault, Node};

use super::expectation::Expectation;

const MAX_TIMES: i64 = 10_000_000;

type Pairs = BTreeMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSuite {
    rules: Option<String>,
    start: Option<Timestamp>,
    #[serde(rename = "scenarios")]
    _scenarios: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenScenario {
    name: String,
    start: Option<Timestamp>,
    domain: Option<String>,
    #[serde(default)]
    attributes: Pairs,
    #[serde(rename = "steps")]
    _steps: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenStep {
    at: Option<String>,
    after: Option<String>,
    check: Option<Pairs>,
    report: Option<Pairs>,
    #[serde(default)]
    keys: Vec<RuleKey>,
    cost: Option<i64>,
    domain: Option<String>,
    times: Option<i64>,
    every: Option<String>,
    #[serde(rename = "expect")]
    _expect: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleKey {
    pub rule_id: String,
    #[serde(default)]
    pub key: Vec<String>,
}

pub struct Suite {
    pub rules: Option<String>,
    pub scenarios: Vec<Scenario>,
}

pub struct Scenario {
    pub name: String,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub line: usize,
    /// The time of its first check.
    pub at: Timestamp,
    pub times: u32,
    pub every: Duration,
    pub phase: Phase,
    pub domain: String,
    pub attributes: Pairs,
    pub keys: Vec<RuleKey>,
    pub cost: i64,
    pub expectations: Vec<Expectation>,
}

/// One suite for each document. They are fit to run only if there is no fault.
pub fn read(path: &Path) -> (Vec<Suite>, Vec<Fault>) {
    let (mut suites, mut faults) = (Vec::new(), Vec::new());
    let parsed = yaml::read_bytes(path).and_then(|bytes| {
        yaml::parse(&yaml::decode(&bytes)?, |document| match document {
            Ok(document) => suites.extend(suite(&document, &mut faults)),
            Err(fault) => faults.push(fault),
        });
        Ok(())
    });
    faults.extend(parsed.err());
    if faults.is_empty() && suites.iter().all(|suite| suite.scenarios.is_empty()) {
        faults.push(Fault::new(0, "scenarios", "is empty; add a scenario with a name and steps"));
    }
    faults.sort_by_key(|fault| fault.line);
    (suites, faults)
}

fn items<'a>(node: &'a Node, field: &str) -> impl Iterator<Item = (usize, &'a Node)> + use<'a> {
    node.get(field).and_then(Node::items).unwrap_or_default().iter().enumerate()
}

fn suite(document: &Node, faults: &mut Vec<Fault>) -> Option<Suite> {
    let written: WrittenSuite = document.read("", faults)?;
    // Midnight is the start of every window that divides a day.
    let today = Timestamp::from_second(Timestamp::now().as_second() / 86_400 * 86_400).ok()?;
    let start = written.start.unwrap_or(today);
    let scenarios = items(document, "scenarios");
    let scenarios = scenarios.filter_map(|(index, node)| scenario(node, &format!("scenarios[{index}]"), start, faults));
    Some(Suite { rules: written.rules, scenarios: scenarios.collect() })
}

fn scenario(node: &Node, field: &str, start: Timestamp, faults: &mut Vec<Fault>) -> Option<Scenario> {
    let faults_before = faults.len();
    let written: WrittenScenario = node.read(field, faults)?;
    let start = written.start.unwrap_or(start);
    if start < Timestamp::UNIX_EPOCH {
        let message = format!("starts at {start}, before counters can tell the time; set start to 1970 or later");
        faults.push(Fault::new(node.line_of("start"), field, message));
    }
    let mut clock = Clock { start, now: start };
    let steps: Vec<_> = items(node, "steps")
        .filter_map(|(index, node)| step(node, &format!("{field}.steps[{index}]"), &written, &mut clock, faults))
        .collect();
    if faults.len() == faults_before && steps.iter().all(|step| step.expectations.is_empty()) {
        faults.push(Fault::new(node.line, field, "expects nothing, so it cannot fail; add `expect` to a step"));
    }
    Some(Scenario { name: written.name, steps })
}

fn step(node: &Node, field: &str, of: &WrittenScenario, clock: &mut Clock, faults: &mut Vec<Fault>) -> Option<Step> {
    let faults_before = faults.len();
    let written: WrittenStep = node.read(field, faults)?;
    if faults.len() > faults_before {
        return None;
    }
    let expectations = Expectation::read(node, field, faults);
    let mut refuse =
        |(name, message): Complaint| faults.push(Fault::new(node.line_of(name), format!("{field}.{name}"), message));
    let (at, times, every) = clock.schedule(&written).map_err(&mut refuse).ok()?;
    // `check:` with nothing after it is a check with the scenario's attributes.
    let has = |name| node.entries().iter().any(|(key, _)| key == name);
    let phase = match (has("check"), has("report")) {
        (true, true) => {
            refuse(("report", "conflicts with check; make two steps of them".to_owned()));
            return None;
        }
        (false, true) => Phase::Report,
        (false, false) if node.entries().iter().all(|(key, _)| key == "at" || key == "after") => return None,
        _ => Phase::Check,
    };
    let mut attributes = of.attributes.clone();
    attributes.extend(written.check.or(written.report).unwrap_or_default());
    let domain = written.domain.or(of.domain.clone()).unwrap_or(DEFAULT_DOMAIN.to_owned());
    let (line, keys, cost) = (node.line, written.keys, written.cost.unwrap_or(1));
    Some(Step { line, at, times, every, phase, domain, attributes, keys, cost, expectations })
}

type Complaint = (&'static str, String);

struct Clock {
    start: Timestamp,
    now: Timestamp,
}

impl Clock {
    /// Returns the time of a step's first check, their number and their spacing, and moves on to its last.
    fn schedule(&mut self, step: &WrittenStep) -> Result<(Timestamp, u32, Duration), Complaint> {
        let duration = |name, text: &str| parse_duration(text).map_err(|message| (name, message));
        let too_late = |name| (name, "runs past the year 9999; shorten it".to_owned());
        let add = |name, time: Timestamp, more: Duration| time.checked_add(more).map_err(|_| too_late(name));
        let first = match (&step.at, &step.after) {
            (None, None) => self.now,
            (None, Some(after)) => add("after", self.now, duration("after", after)?)?,
            (Some(at), None) => at.parse().or_else(|_| add("at", self.start, duration("at", at)?))?,
            (Some(_), Some(_)) => return Err(("after", "conflicts with at; keep one of them".to_owned())),
        };
        if first < self.now {
            return Err(("at", format!("{first} is before the clock, which stands at {}; use a later time", self.now)));
        }
        let times = step.times.unwrap_or(1);
        if !(1..=MAX_TIMES).contains(&times) {
            return Err(("times", format!("{times} is out of range; use 1 to {MAX_TIMES}")));
        }
        let times = times as u32;
        let every = step.every.as_deref().map_or(Ok(Duration::ZERO), |every| duration("every", every))?;
        self.now = add("every", first, every.checked_mul(times - 1).ok_or_else(|| too_late("every"))?)?;
        Ok((first, times, every))
    }
}
