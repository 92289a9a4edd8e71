//! The one validator of rules: the operator, the admin API, rule files and the CLI all come through here.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::{GLOBAL, Rule};
use crate::Algorithm::{Concurrency, FixedWindow, LeakyBucket, SlidingWindowCounter, SlidingWindowLog, TokenBucket};
use crate::condition::Condition;
use crate::key::KeySeed;
use crate::route::RoutePattern;
use crate::{
    Accuracy, Adaptive, Algorithm, AttributePolicy, Calendar, MAX_AMOUNT, MAX_ITEMS, MAX_SET_LIMIT, MAX_VALUES,
    MatchExpression, Operator, Problems, RuleSpec, looks_pasted, parse_duration,
};

const MAX_WINDOW: Duration = Duration::from_secs(400 * 24 * 3600);
const MAX_DELAY: Duration = Duration::from_secs(60);
/// A rule travels as one NATS message, which holds 1 MiB with escapes.
const MAX_MATCH_BYTES: usize = 128 * 1024;
/// What a rule's regular expressions may compile to, together.
const MAX_REGEX_BYTES: usize = 1 << 20;

impl Rule {
    /// Validates a spec, and reports everything that is wrong with it.
    pub fn new(name: impl Into<String>, mut spec: RuleSpec, policy: &AttributePolicy) -> Result<Self, Problems> {
        let (name, mut problems) = (name.into(), Problems::default());
        problems.name("metadata.name", &name);
        problems.name("spec.domain", &spec.domain);
        problems.text("spec.description", spec.description.as_deref().unwrap_or_default());
        problems.period(spec.starts_at, spec.expires_at);
        check_key(&spec, &mut problems);
        check_amounts(&spec, &mut problems);
        check_fields_belong(&spec, &mut problems);
        check_adaptive(&spec, &mut problems);
        let conditions = conditions(&mut spec, policy, &mut problems);
        let costs = costs(&spec, &mut problems);
        let window = window(&spec, &mut problems).unwrap_or_default();
        super::regions::check(&spec, window, &mut problems);
        let max_delay = max_delay(&spec, &mut problems).unwrap_or_default();
        let zone = zone(&spec, &mut problems).unwrap_or(TimeZone::UTC);
        let seed = KeySeed::new(&spec.domain, &name, &state_shape(&spec, window));
        problems.or(Self { name, spec, conditions, costs, seed, window, max_delay, zone, shadow_until: None })
    }
}

/// Names what a stored state means. An edit that changes this name starts new counters.
fn state_shape(spec: &RuleSpec, window: Duration) -> String {
    match (spec.algorithm, spec.calendar) {
        (TokenBucket | LeakyBucket, _) => "level".to_owned(),
        // A stored period runs to its end, so a new time zone takes over without a reset.
        (_, Some(calendar)) => calendar.to_string(),
        (algorithm, None) => format!("{algorithm} {}", window.as_micros()),
    }
}

fn check_key(spec: &RuleSpec, problems: &mut Problems) {
    problems.count("spec.key", spec.key.len(), MAX_ITEMS);
    if spec.key.is_empty() {
        problems.add("spec.key", "is empty; name an attribute, like [api_key], or use [global] for one counter");
    }
    if spec.key.len() > 1 && spec.key.iter().any(|name| name == GLOBAL) {
        problems.add("spec.key", "has global beside attributes; use [global] alone, or remove it");
    }
    for (index, name) in spec.key.iter().enumerate().take(MAX_ITEMS) {
        problems.attribute(&format!("spec.key[{index}]"), name);
        if spec.key[..index].contains(name) {
            problems.add(&format!("spec.key[{index}]"), format!("{name:?} is there twice; remove one"));
        }
    }
    for (field, name) in [("spec.costFrom", &spec.cost_from), ("spec.resetDayFrom", &spec.reset_day_from)] {
        name.iter().for_each(|name| problems.attribute(field, name));
    }
}

fn check_amounts(spec: &RuleSpec, problems: &mut Problems) {
    if spec.algorithm == SlidingWindowLog && spec.limit > MAX_SET_LIMIT {
        let fix = format!("use at most {MAX_SET_LIMIT}, or algorithm: SlidingWindowCounter");
        problems.add("spec.limit", format!("{} is too large for SlidingWindowLog; {fix}", spec.limit));
    } else {
        problems.range("spec.limit", spec.limit, 0..=MAX_AMOUNT);
    }
    spec.burst.iter().for_each(|&burst| problems.range("spec.burst", burst, 1..=MAX_AMOUNT));
    spec.enforce_percent.iter().for_each(|&percent| problems.range("spec.enforcePercent", percent, 0..=100));
}

fn check_fields_belong(spec: &RuleSpec, problems: &mut Problems) {
    const WITH_COST: &[Algorithm] = &[TokenBucket, LeakyBucket, FixedWindow, SlidingWindowCounter, SlidingWindowLog];
    let is_inexact = spec.accuracy.is_some_and(|accuracy| accuracy != Accuracy::Exact);
    let fields: [(&str, bool, &[Algorithm]); 6] = [
        ("spec.burst", spec.burst.is_some(), &[TokenBucket]),
        ("spec.maxDelay", spec.max_delay.is_some(), &[LeakyBucket]),
        ("spec.calendar", spec.calendar.is_some(), &[FixedWindow]),
        ("spec.costs", !spec.costs.is_empty(), WITH_COST),
        ("spec.costFrom", spec.cost_from.is_some(), WITH_COST),
        ("spec.accuracy", is_inexact, &[TokenBucket, FixedWindow, SlidingWindowCounter]),
    ];
    for (field, is_set, algorithms) in fields {
        if is_set && !algorithms.contains(&spec.algorithm) {
            let others = algorithms.iter().map(|algorithm| algorithm.as_str()).collect::<Vec<_>>().join(" or ");
            problems.add(field, format!("does not apply to {}; remove it, or use {others}", spec.algorithm));
        }
    }
    if spec.timezone.is_some() && spec.calendar.is_none() {
        problems.add("spec.timezone", "applies only to a calendar; set calendar, or remove it");
    }
    if spec.reset_day_from.is_some() && spec.calendar != Some(Calendar::Month) {
        problems.add("spec.resetDayFrom", "applies only to months; set calendar: Month, or remove it");
    }
    if spec.cost_from.is_some() && !spec.costs.is_empty() {
        problems.add("spec.costs", "conflicts with costFrom; keep one of them");
    }
}

fn check_adaptive(spec: &RuleSpec, problems: &mut Problems) {
    let Some(Adaptive { query, target, min_percent }) = &spec.adaptive else { return };
    problems.text("spec.adaptive.query", query);
    if query.trim().is_empty() {
        problems.add("spec.adaptive.query", "is empty; give PromQL whose value rises with load, such as a latency");
    }
    if !(*target > 0.0 && target.is_finite()) {
        problems.add("spec.adaptive.target", format!("{target} is not above 0; give the highest healthy value"));
    }
    min_percent.iter().for_each(|&percent| problems.range("spec.adaptive.minPercent", percent, 1..=100));
    // A cut would lock out whoever had used that share of a quota, however little they send now.
    if spec.calendar.is_some() {
        problems.add("spec.adaptive", "does not apply to a calendar quota; put it on a rule with a short window");
    }
}

/// Also replaces the secret values in `spec` with their digests.
fn conditions(spec: &mut RuleSpec, policy: &AttributePolicy, problems: &mut Problems) -> Vec<Condition> {
    problems.count("spec.match", spec.matches.len(), MAX_ITEMS);
    problems.count("spec.matchExpressions", spec.match_expressions.len(), MAX_ITEMS);
    let mut sources = Vec::new();
    for (key, value) in &mut spec.matches {
        let field = format!("spec.match.{key:.64}");
        seal(&field, key, value, policy, problems);
        let source = MatchExpression { key: key.clone(), operator: Operator::In, values: vec![value.clone()] };
        sources.push((field.clone(), field, source));
    }
    for (index, source) in spec.match_expressions.iter_mut().enumerate() {
        let field = format!("spec.matchExpressions[{index}]");
        if matches!(source.operator, Operator::In | Operator::NotIn) {
            let field = format!("{field}.values");
            source.values.iter_mut().for_each(|value| seal(&field, &source.key, value, policy, problems));
        }
        sources.push((format!("{field}.key"), format!("{field}.values"), source.clone()));
    }
    let bytes: usize = sources.iter().flat_map(|(.., source)| &source.values).map(String::len).sum();
    if bytes > MAX_MATCH_BYTES {
        let fix = format!("keep them to {MAX_MATCH_BYTES}, or split the rule");
        problems.add("spec.matchExpressions", format!("has {bytes} bytes of values; {fix}"));
        return Vec::new();
    }
    let regexes = sources.iter().filter(|(.., source)| source.operator == Operator::Regex).count();
    let compile = |(key_field, values_field, source): (String, String, MatchExpression)| {
        problems.attribute(&key_field, &source.key);
        problems.count(&values_field, source.values.len(), MAX_VALUES);
        source.values.iter().for_each(|value| problems.text(&values_field, value));
        problems.take(&values_field, Condition::new(source, MAX_REGEX_BYTES / regexes.max(1)))
    };
    sources.into_iter().take(2 * MAX_ITEMS).filter_map(compile).collect()
}

/// Once a secret is a digest, nobody can see that it was mistyped.
fn seal(field: &str, attribute: &str, value: &mut String, policy: &AttributePolicy, problems: &mut Problems) {
    if policy.is_secret(attribute) && (value.contains('*') || looks_pasted(value)) {
        let fix = "retype it, use Prefix for a pattern, or give its sha256:<hex> digest";
        problems.add(field, format!("has a *, stray spaces or curly quotes in an exact secret; {fix}"));
    }
    *value = policy.seal(attribute, value);
}

fn costs(spec: &RuleSpec, problems: &mut Problems) -> Vec<(RoutePattern, i64)> {
    problems.count("spec.costs", spec.costs.len(), MAX_ITEMS);
    let mut costs: Vec<(RoutePattern, i64)> = Vec::new();
    for (text, &cost) in spec.costs.iter().take(MAX_ITEMS) {
        let field = format!("spec.costs.{text:.64}");
        problems.text(&field, text);
        problems.range(&field, cost, 0..=MAX_AMOUNT);
        let Some(pattern) = problems.take(&field, RoutePattern::parse(text)) else { continue };
        if costs.iter().any(|(other, _)| *other == pattern) {
            problems.add(&field, "matches the same routes as another entry; keep one of them");
        }
        costs.push((pattern, cost));
    }
    costs.sort_by_cached_key(|(pattern, _)| pattern.generality());
    costs
}

fn window(spec: &RuleSpec, problems: &mut Problems) -> Option<Duration> {
    let window = match (&spec.window, spec.calendar) {
        (None, Some(_)) => return None,
        (Some(_), Some(_)) => Err("conflicts with calendar; keep one of them".to_owned()),
        (None, None) if spec.algorithm == Concurrency => {
            Err("is missing; give the time after which a slot frees itself, like \"1m\"".to_owned())
        }
        (None, None) => Err("is missing; give a duration, like \"1m\"".to_owned()),
        (Some(text), None) => parse_duration(text).and_then(|window| {
            let is_in_range = (Duration::from_millis(1)..=MAX_WINDOW).contains(&window);
            is_in_range.then_some(window).ok_or_else(|| format!("{text:?} is out of range; use 1ms to 400d"))
        }),
    };
    problems.take("spec.window", window)
}

fn max_delay(spec: &RuleSpec, problems: &mut Problems) -> Option<Duration> {
    let text = spec.max_delay.as_ref()?;
    let delay = parse_duration(text).and_then(|delay| {
        (delay <= MAX_DELAY)
            .then_some(delay)
            .ok_or_else(|| format!("{text:?} is too long to hold a request; use at most 1m"))
    });
    problems.take("spec.maxDelay", delay)
}

fn zone(spec: &RuleSpec, problems: &mut Problems) -> Option<TimeZone> {
    let name = spec.timezone.as_ref()?;
    // The bundled database, so that every binary agrees whatever its image holds, and core reads no file.
    let zone = jiff::tz::TimeZoneDatabase::bundled()
        .get(name)
        .map_err(|_| format!("{name:.64?} is not a time zone; use an IANA name, like \"America/New_York\""));
    problems.take("spec.timezone", zone)
}
