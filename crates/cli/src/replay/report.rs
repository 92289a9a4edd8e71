//! What a replay found, as tables and as JSON.

use serde_json::{Value, json};
use weir_core::{ROUTE, SkipReason};

use super::feed::Summary;
use super::tally::{Caller, Callers, Changed, Difference, RuleTally, Tally};
use crate::output::{Page, Report, counted, grouped, rule_label};

/// With more than one request in this many out of order, the figures are not to be trusted.
const TOLERATED_LATE: u64 = 100;

pub struct Replayed<'a> {
    pub summary: Summary,
    /// Attributes that the rules use, and no request had.
    pub absent: Vec<&'a str>,
    pub before: &'a Tally,
    pub after: Option<(&'a Tally, &'a Difference)>,
    pub top: usize,
}

impl Replayed<'_> {
    pub fn report(&self, is_strict: bool) -> Report {
        let Self { summary, before, after, top, .. } = self;
        let unreadable: u64 = summary.unreadable.values().map(|(count, _)| count).sum();
        let (errors, warnings) = (self.errors(), self.warnings());

        let mut page = Page::default();
        let span = summary.span.map(|(from, to)| format!(" from {from:.0} to {to:.0}")).unwrap_or_default();
        let (requests, lines) = (counted(before.requests, "request"), counted(unreadable, "line"));
        page.line(format!("{requests}{span}; {lines} could not be read"));
        let mut json = json!({
            "lines": summary.lines, "unreadable": unreadable, "late": summary.late, "requests": before.requests,
            "from": summary.span.map(|(from, _)| from), "to": summary.span.map(|(_, to)| to),
            "denied": before.denied, "rules": before.rules, "callers": callers_json(&before.callers, *top),
            "errors": errors.iter().map(|message| json!({"message": message})).collect::<Vec<_>>(),
            "warnings": warnings.iter().map(|message| json!({"message": message})).collect::<Vec<_>>(),
        });
        match after {
            None => self.describe(&mut page),
            Some((after, difference)) => {
                self.describe_difference(&mut page, after, difference);
                let changed = |c: &Changed| json!({"requests": c.requests, "callers": callers_json(&c.callers, *top)});
                json["compared"] = json!({
                    "denied": after.denied, "rules": after.rules, "callers": callers_json(&after.callers, *top),
                    "newly_denied": changed(&difference.newly_denied),
                    "newly_allowed": changed(&difference.newly_allowed),
                });
            }
        }
        if errors.len() + warnings.len() > 0 {
            page.gap();
        }
        errors.iter().for_each(|error| _ = page.line(format!("error: {error}")));
        warnings.iter().for_each(|warning| _ = page.line(format!("warning: {warning}")));

        let differs =
            after.is_some_and(|(_, changes)| changes.newly_denied.requests + changes.newly_allowed.requests > 0);
        page.report(json).finding_if(!errors.is_empty() || differs || (is_strict && before.denied + unreadable > 0))
    }

    fn describe(&self, page: &mut Page) {
        let Tally { requests, denied, rules, callers, .. } = self.before;
        let share = *denied as f64 * 100.0 / (*requests).max(1) as f64;
        page.line(format!("{} would have been denied ({share:.2}%)", grouped(*denied)));
        let row = |rule: &RuleTally| {
            let [a, b, c, d] = [rule.matched, rule.denied, rule.would_deny, rule.callers].map(grouped);
            [rule_label(&rule.domain, &rule.rule), a, b, c, d]
        };
        let rows = rules.iter().filter(|rule| rule.matched > 0).map(row);
        page.table(["RULE", "MATCHED", "DENIED", "SHADOW OR WARN", "CALLERS"], rows);
        self.list(page, "OVER THE LIMIT", callers);
    }

    fn describe_difference(
        &self,
        page: &mut Page,
        after: &Tally,
        Difference { newly_denied, newly_allowed }: &Difference,
    ) {
        let [was, is, more, fewer] =
            [self.before.denied, after.denied, newly_denied.requests, newly_allowed.requests].map(grouped);
        page.line(format!("{was} denied before and {is} after: {more} newly denied, {fewer} newly allowed"));
        let mut denied = std::collections::BTreeMap::<String, [u64; 2]>::new();
        for (side, tally) in [self.before, after].into_iter().enumerate() {
            for rule in tally.rules.iter().filter(|rule| rule.denied > 0) {
                denied.entry(rule_label(&rule.domain, &rule.rule)).or_default()[side] = rule.denied;
            }
        }
        let rows = denied.into_iter().map(|(rule, [before, after])| [rule, grouped(before), grouped(after)]);
        page.table(["RULE", "DENIED BEFORE", "DENIED AFTER"], rows);
        self.list(page, "NEWLY DENIED", &newly_denied.callers);
        self.list(page, "NEWLY ALLOWED", &newly_allowed.callers);
    }

    fn list(&self, page: &mut Page, title: &str, callers: &Callers) {
        let row = |Caller { rule, mode, key, requests, first, last }: &Caller| {
            let rule = rule_label(rule.domain(), rule.name());
            [key.clone(), rule, mode.to_string(), grouped(*requests), format!("{first:.0}"), format!("{last:.0}")]
        };
        page.table([title, "RULE", "MODE", "REQUESTS", "FIRST", "LAST"], callers.top(self.top).into_iter().map(row));
    }

    fn errors(&self) -> Vec<String> {
        let mut errors = self.summary.errors.clone();
        if self.before.requests == 0 {
            errors.push("no request could be read; give a log in the combined format, Envoy's default or JSON".into());
        }
        if self.summary.late * TOLERATED_LATE > self.before.requests {
            let late = counted(self.summary.late, "request");
            errors.push(format!(
                "{late} came far out of order; name each log apart rather than joining them, or sort them"
            ));
        }
        errors
    }

    fn warnings(&self) -> Vec<String> {
        let unreadable = self.summary.unreadable.iter();
        let mut warnings: Vec<_> = unreadable
            .map(|(cause, (count, first))| {
                format!("{}, first {first}: {}", counted(*count, "line"), cause.explanation())
            })
            .collect();
        for name in self.absent.iter().filter(|_| self.before.requests > 0) {
            let source = if *name == ROUTE { "path" } else { name };
            let fix = format!("give it with --attribute {source}=FIELD or --set {source}=VALUE");
            warnings.push(format!("the rules use {name}, which no request has; {fix}"));
        }
        let tallies = || std::iter::once(self.before).chain(self.after.map(|(after, _)| after));
        for rule in tallies().flat_map(|tally| &tally.rules) {
            let why = match rule.why_skipped {
                None => continue,
                Some(SkipReason::MissingKey) => "they lack its key",
                Some(SkipReason::NoEnd) => "a replay does not free Concurrency slots",
                Some(SkipReason::BadCost) => "their cost is no number",
            };
            let (name, requests) = (rule_label(&rule.domain, &rule.rule), counted(rule.skipped, "request"));
            let warning = format!("{name} skipped {requests}, since {why}");
            warnings.extend((!warnings.contains(&warning)).then_some(warning));
        }
        if tallies().any(|tally| tally.callers.is_truncated) {
            warnings.push("over a million callers were limited; those who came later are only in the totals".into());
        }
        warnings
    }
}

fn callers_json(callers: &Callers, top: usize) -> Vec<Value> {
    let json = |Caller { rule, mode, key, requests, first, last }: &Caller| {
        json!({
            "domain": rule.domain(), "rule": rule.name(), "mode": mode, "key": key,
            "requests": requests, "first": first, "last": last,
        })
    };
    callers.top(top).into_iter().map(json).collect()
}
