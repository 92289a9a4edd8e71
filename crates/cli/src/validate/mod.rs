//! `weir validate`: every error in some rule files, and what is valid but surely unmeant.

mod unmatchable;

use std::path::PathBuf;

use clap::Args;
use jiff::Timestamp;
use serde_json::json;
use weir_core::{Attributes, Override, Rule, RuleSet};
use weir_engine::rule_files::{self, FileError, Loaded, Object};

use crate::flags::Policy;
use crate::output::{Output, Page, Report, counted, located};

/// Report every error in rule files, and warn of what is surely unmeant
#[derive(Args)]
#[command(after_help = "Example:\n  weir validate examples/rules.yaml")]
pub struct Validate {
    /// A rule file, or a folder of them
    path: PathBuf,

    /// Exit with 1 on a warning too
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    pub output: Output,

    #[command(flatten)]
    policy: Policy,
}

/// A field, and what is doubtful about it.
type Doubt = (String, String);

impl Validate {
    pub fn run(&self) -> anyhow::Result<Report> {
        let (loaded, errors) = rule_files::read(&self.path, &self.policy.get());
        let warnings = warnings(&loaded, errors.is_empty(), Timestamp::now());
        let (rules, overrides) = (loaded.set.rule_count(), loaded.set.overrides().len());

        let mut page = Page::default();
        for (level, found) in [("error", &errors), ("warning", &warnings)] {
            found.iter().for_each(|found| _ = page.line(format!("{level}: {found}")));
        }
        let counts = [(rules, "valid rule"), (overrides, "valid override"), (errors.len(), "error")];
        let counts = counts.map(|(count, noun)| counted(count, noun)).join(", ");
        page.line(format!("{counts}, {}", counted(warnings.len(), "warning")));
        if !loaded.foreign.is_empty() {
            page.line(format!("Passed over {} of other kinds", counted(loaded.foreign.len(), "Kubernetes object")));
        }
        let json = json!({
            "valid": errors.is_empty(),
            "rules": rules,
            "overrides": overrides,
            "errors": errors.iter().map(located).collect::<Vec<_>>(),
            "warnings": warnings.iter().map(located).collect::<Vec<_>>(),
        });
        Ok(page.report(json).finding_if(!errors.is_empty() || (self.strict && !warnings.is_empty())))
    }
}

fn warnings(loaded: &Loaded, is_whole: bool, now: Timestamp) -> Vec<FileError> {
    let mut warnings = Vec::new();
    for placed in &loaded.objects {
        let (name, doubts) = match &placed.object {
            Object::Rule(rule) => (format!("rule {}", rule.name()), rule_doubts(rule, now)),
            Object::Override(granted) => {
                let in_set = loaded.set.override_by_id(&granted.meta().id).unwrap_or(granted);
                // A rule that has an error is missing from the set, and that is no fault of the override.
                (
                    format!("override {}", granted.meta().name),
                    override_doubts(in_set, is_whole.then_some(&loaded.set), now),
                )
            }
        };
        let locate = |(field, message)| FileError { place: placed.place.clone(), field, message };
        warnings.extend(doubts.into_iter().map(|(field, doubt)| locate((field, format!("{name} {doubt}")))));
    }
    warnings
}

fn ended(expires_at: Option<Timestamp>, now: Timestamp) -> Option<Doubt> {
    let end = expires_at.filter(|&end| end <= now)?;
    Some(("spec.expiresAt".to_owned(), format!("ended at {end}; remove it, or move its end")))
}

fn rule_doubts(rule: &Rule, now: Timestamp) -> Vec<Doubt> {
    let mut doubts = unmatchable::doubts(rule);
    doubts.extend(ended(rule.spec().expires_at, now));
    let capacity = rule.quota(rule.limits(), &Attributes::default(), now).size as i64;
    for (route, cost) in rule.spec().costs.iter().filter(|&(_, &cost)| cost > capacity && capacity > 0) {
        let doubt = format!("always denies this route, since {cost} is above its {capacity} at once; lower the cost");
        doubts.push((format!("spec.costs.{route}"), doubt));
    }
    doubts
}

fn override_doubts(granted: &Override, set: Option<&RuleSet>, now: Timestamp) -> Vec<Doubt> {
    if let Some(ended) = ended(granted.spec().expires_at, now) {
        return vec![ended];
    }
    let findings = set.into_iter().flat_map(|set| set.override_findings(granted, now));
    let doubt = |finding: String| match finding.strip_prefix("spec.rules: ") {
        Some(why) => ("spec.rules".to_owned(), format!("does less than it says: {why}")),
        None => ("spec.customer".to_owned(), format!("is {finding}")),
    };
    findings.map(|finding| doubt(finding.to_string())).collect()
}
