//! From a config of envoyproxy/ratelimit to rules.

mod config;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use tree::{Branch, Limit, Walk};
use weir_core::{Algorithm, AttributePolicy, GLOBAL, MatchExpression, Mode, Operator, Rule, RuleSpec, is_name};
use weir_engine::rule_files::yaml::{Fault, Node};

use super::names::{fingerprint, slug};

#[derive(Default)]
pub struct Converted {
    pub rules: Vec<Rule>,
    /// What cannot carry over.
    pub faults: Vec<Fault>,
    /// What carries over, but may decide otherwise.
    pub notes: Vec<Fault>,
}

pub fn is_config(document: &Node) -> bool {
    let has = |name| document.entries().iter().any(|(key, _)| key == name);
    has("descriptors") || (has("domain") && !has("rules"))
}

pub fn convert(documents: &[Node], one_descriptor: bool, policy: &AttributePolicy) -> Converted {
    let (mut converted, mut drafts, mut domains) = (Converted::default(), Vec::new(), BTreeSet::new());
    for document in documents {
        let faults = &mut converted.faults;
        let Some(config::Config { domain, .. }) = document.read("", faults) else { continue };
        let refusal = |message| Fault::new(document.line_of("domain"), "domain", message);
        if !is_name(&domain) {
            faults.push(refusal(format!(
                "{domain:.64?} is not a name; use letters, digits, '-', '_' and '.', here and in Envoy"
            )));
        } else if !domains.insert(domain.clone()) {
            faults.push(refusal("is there twice; merge the two configs".to_owned()));
        }
        let mut walk = Walk { policy, faults, limits: Vec::new(), keys: BTreeSet::new() };
        walk.descend(document, &Branch::default());
        let Walk { mut limits, keys, .. } = walk;
        limits.sort_by_key(|limit| limit.branch.line);
        if one_descriptor {
            limits.iter_mut().for_each(|limit| require_absence_of_others(&mut limit.branch, &keys));
        } else {
            apply_replacements(&mut limits, faults);
            converted.notes.extend(depth_notes(&limits));
        }
        drafts.extend(limits.into_iter().map(|limit| (domain.clone(), limit)));
    }
    let plain_name = |(domain, limit): &(String, Limit)| slug(&format!("{domain} {}", limit.branch.words.join(" ")));
    let mut uses = BTreeMap::<String, usize>::new();
    drafts.iter().for_each(|draft| *uses.entry(plain_name(draft)).or_default() += 1);
    for draft @ (domain, limit) in &drafts {
        let mut name = plain_name(draft);
        if uses[&name] > 1 || name.is_empty() {
            let path = json!([domain, limit.branch.keys, limit.branch.words]).to_string();
            name = slug(&format!("{name:.190} {}", fingerprint(&path)));
        }
        match rule(name, domain, limit, policy) {
            Ok(rule) => converted.rules.extend(rule),
            Err(faults) => converted.faults.extend(faults),
        }
    }
    // An obstacle is met once for each limit below it.
    let mut seen = BTreeSet::new();
    converted.faults.retain(|fault| seen.insert((fault.line, fault.field.clone())));
    converted
}

fn require_absence_of_others(branch: &mut Branch, keys: &BTreeSet<String>) {
    let absent =
        |key: &String| MatchExpression { key: key.clone(), operator: Operator::DoesNotExist, values: Vec::new() };
    branch.conditions.extend(keys.iter().filter(|key| !branch.keys.contains(key)).map(absent));
}

/// Weir pools a request's descriptors, so it cannot tell `[a, b]` or `[b, a]` alone from the same beside `[a]`.
fn depth_notes(limits: &[Limit]) -> Vec<Fault> {
    let is_counted = |limit: &&Limit| !limit.rate_limit.unlimited;
    let mut by_word = BTreeMap::<_, Vec<_>>::new();
    for limit in limits {
        limit.branch.words.iter().for_each(|word| by_word.entry(word).or_default().push(limit));
    }
    let note = |Limit { branch, rate_limit, .. }: &Limit| {
        let overlaps = |other: &&&Limit| {
            let words = &other.branch.words;
            *words != branch.words
                && branch.words.iter().all(|word| words.contains(word))
                && !other.rate_limit.replaces.iter().any(|replaced| Some(&replaced.name) == rate_limit.name.as_ref())
        };
        let rarest = branch.words.iter().map(|word| &by_word[word]).min_by_key(|limits| limits.len())?;
        let (own, deeper) = (branch.keys.join(", "), rarest.iter().find(overlaps)?.branch.keys.join(", "));
        let note = format!(
            "this limit will also count requests that have [{deeper}]. That is as before if Envoy sends [{own}] \
             beside it; if it sends one or the other, import with --one-descriptor"
        );
        Some(Fault::new(branch.line, format!("{}.rate_limit", branch.field), note))
    };
    limits.iter().filter(is_counted).filter_map(note).collect()
}

/// A replaced limit must not match when its replacement does. Conditions can only be joined by "and", so the
/// replacement may ask just one thing more.
fn apply_replacements(limits: &mut [Limit], faults: &mut Vec<Fault>) {
    let replacing = limits.iter().flat_map(|limit| {
        limit.rate_limit.replaces.iter().map(|replaced| (replaced.name.clone(), limit.branch.clone()))
    });
    for (name, winner) in replacing.collect::<Vec<_>>() {
        for Limit { branch, .. } in limits.iter_mut().filter(|limit| limit.rate_limit.name.as_ref() == Some(&name)) {
            let more: Vec<_> = winner.conditions.iter().filter(|own| !branch.conditions.contains(own)).collect();
            let opposite = match more[..] {
                // Two values of one key come in two descriptors, which are not pooled.
                [only]
                    if only.operator == Operator::In
                        && !branch.conditions.iter().any(|own| own.key == only.key && own.operator == Operator::In) =>
                {
                    MatchExpression { operator: Operator::NotIn, ..only.clone() }
                }
                [only] if only.operator == Operator::Exists && !branch.keys.contains(&only.key) => {
                    MatchExpression { operator: Operator::DoesNotExist, ..only.clone() }
                }
                _ => {
                    let message = format!(
                        "cannot carry over: this limit and {name:?} must differ in just one more key or exact value; \
                         remove it, and add matchExpressions or a CustomerOverride after the import"
                    );
                    faults.push(Fault::new(winner.line, format!("{}.rate_limit.replaces", winner.field), message));
                    continue;
                }
            };
            branch.conditions.push(opposite);
        }
    }
}

/// `None` for `unlimited`, which needs no rule: its siblings already leave its value out.
fn rule(name: String, domain: &str, limit: &Limit, policy: &AttributePolicy) -> Result<Option<Rule>, Vec<Fault>> {
    let Limit { branch, rate_limit, is_shadow } = limit;
    let fault = |field: &str, message| Fault::new(branch.line, format!("{}{field}", branch.field), message);
    let Some(window) = rate_limit.window().map_err(|message| vec![fault(".rate_limit.unit", message)])? else {
        return Ok(None);
    };
    if !branch.obstacles.is_empty() {
        return Err(branch.obstacles.clone());
    }
    let mut spec = RuleSpec::new(Algorithm::FixedWindow, &[GLOBAL], rate_limit.requests_per_unit, Some(window));
    spec.domain = domain.to_owned();
    spec.description = rate_limit.name.clone();
    spec.mode = is_shadow.then_some(Mode::Shadow);
    if !branch.counted_by.is_empty() {
        spec.key.clone_from(&branch.counted_by);
    }
    for condition in branch.conditions.iter().cloned() {
        match (condition.operator, &condition.values[..]) {
            (Operator::In, [value]) => _ = spec.matches.insert(condition.key, value.clone()),
            _ => spec.match_expressions.push(condition),
        }
    }
    let problems = |problems: weir_core::Problems| {
        let place = |problem: weir_core::Problem| match problem.field.as_str() {
            "spec.limit" => Some(fault(".rate_limit.requests_per_unit", problem.message)),
            // That is reported once, at its own line.
            "spec.domain" => None,
            _ => Some(fault("", format!("cannot carry over: its rule's {problem}"))),
        };
        problems.0.into_iter().filter_map(place).collect()
    };
    Rule::new(name, spec, policy).map(Some).map_err(problems)
}

#[cfg(test)]
mod fuzz;
