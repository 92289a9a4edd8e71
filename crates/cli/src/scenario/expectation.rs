//! What a step's `expect` may say, and what really happened.

use serde::Deserialize;
use weir_core::{Decision, Mode, Outcome};
use weir_engine::rule_files::yaml::{Fault, Node};

#[derive(Clone, Copy, Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum Fact {
    Allowed,
    Passed,
    Rule,
    Limit,
    Remaining,
    ResetSeconds,
    RetryAfterSeconds,
    DelayMs,
    Warnings,
    WouldBlock,
}

pub struct Expectation {
    line: usize,
    name: String,
    fact: Fact,
    /// In the words that `Fact::observe` uses.
    wanted: String,
}

/// What came of the checks of one step.
pub struct Observed {
    pub times: u32,
    pub passed: u32,
    pub last: Decision,
}

impl Expectation {
    pub fn read(step: &Node, field: &str, faults: &mut Vec<Fault>) -> Vec<Self> {
        let Some((_, expect)) = step.entries().iter().find(|(key, _)| key == "expect") else { return Vec::new() };
        let allowed = |wanted: bool| {
            vec![Self { line: expect.line, name: "allowed".into(), fact: Fact::Allowed, wanted: wanted.to_string() }]
        };
        match expect.text() {
            Some("allowed") => return allowed(true),
            Some("denied") => return allowed(false),
            _ if expect.entries().is_empty() => {
                let message = "is not an outcome; write allowed, denied, or a map like {allowed: true, remaining: 9}";
                faults.push(Fault::new(expect.line, format!("{field}.expect"), message));
            }
            _ => {}
        }
        let read = |(name, node): &(String, Node)| {
            let field = format!("{field}.expect.{name}");
            let fact =
                Node::read_key(name).map_err(|message| faults.push(Fault::new(node.line, &field, message))).ok()?;
            let wanted = match fact {
                Fact::Warnings | Fact::WouldBlock => list(node.read(&field, faults)?),
                _ if node.is_null() => "null".to_owned(),
                Fact::Allowed => node.read::<bool>(&field, faults)?.to_string(),
                Fact::Rule => node.read(&field, faults)?,
                _ => node.read::<i64>(&field, faults)?.to_string(),
            };
            Some(Self { line: node.line, name: name.clone(), fact, wanted })
        };
        expect.entries().iter().filter_map(read).collect()
    }

    pub fn failure(&self, observed: &Observed) -> Option<Fault> {
        let Self { line, name, fact, wanted } = self;
        let got = fact.observe(observed);
        let by = observed.last.summary().map(|(outcome, _)| outcome.rule.name());
        let hint = match (fact, by) {
            (Fact::Allowed | Fact::Passed, Some(rule)) if !observed.last.allowed() => format!(" (denied by {rule})"),
            (_, None) => " (no rule counted it)".to_owned(),
            _ => String::new(),
        };
        (got != *wanted).then(|| Fault::new(*line, name, format!("expected {wanted}, got {got}{hint}")))
    }
}

impl Fact {
    fn observe(self, Observed { times, passed, last }: &Observed) -> String {
        let summary = last.summary();
        let figures = summary.map(|(_, figures)| figures);
        let over = |mode| {
            let over = last.outcomes.iter().filter(|outcome| outcome.mode == mode && !outcome.passes());
            list(over.map(|outcome: &Outcome| outcome.rule.name().to_owned()).collect())
        };
        let number = match self {
            Self::Allowed if passed == times || *passed == 0 => return (passed == times).to_string(),
            Self::Allowed => return format!("true for {passed} of {times}"),
            Self::Rule => return summary.map_or("null", |(outcome, _)| outcome.rule.name()).to_owned(),
            Self::Warnings => return over(Mode::Warn),
            Self::WouldBlock => return over(Mode::Shadow),
            Self::Passed => Some(u64::from(*passed)),
            Self::Limit => figures.map(|figures| figures.limit),
            Self::Remaining => figures.map(|figures| figures.remaining),
            Self::ResetSeconds => figures.map(|figures| figures.reset_seconds),
            Self::RetryAfterSeconds => figures.and_then(|figures| figures.retry_after_seconds),
            Self::DelayMs => Some(last.delay().as_millis() as u64),
        };
        number.map_or("null".to_owned(), |number| number.to_string())
    }
}

fn list(mut names: Vec<String>) -> String {
    names.sort();
    format!("[{}]", names.join(", "))
}
