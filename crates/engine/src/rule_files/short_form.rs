//! The one converter from the short form to a rule.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use weir_core::{Algorithm, AttributePolicy, FailMode, Rule, RuleSpec};

use super::yaml::{Fault, Node};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Short {
    id: String,
    #[serde(rename = "match", default)]
    matches: BTreeMap<String, String>,
    /// A string or a list, so it is read apart.
    #[serde(rename = "key")]
    _key: IgnoredAny,
    algorithm: ShortAlgorithm,
    fail_mode: Option<ShortFailMode>,
    capacity: Option<i64>,
    refill_per_second: Option<f64>,
    limit: Option<i64>,
    window_seconds: Option<f64>,
}

macro_rules! snake_case {
    ($short:ident = $full:ident: $($variant:ident),+) => {
        #[derive(Clone, Copy, Deserialize)]
        #[serde(rename_all = "snake_case")]
        enum $short {
            $($variant),+
        }

        impl From<$short> for $full {
            fn from(short: $short) -> Self {
                match short {
                    $($short::$variant => Self::$variant),+
                }
            }
        }
    };
}

snake_case!(ShortAlgorithm = Algorithm:
    TokenBucket, LeakyBucket, FixedWindow, SlidingWindowCounter, SlidingWindowLog, Concurrency);
snake_case!(ShortFailMode = FailMode: Local, Open, Closed);

/// A field of the short form, and what is wrong with it.
type Complaint = (&'static str, String);

/// Converts the entry that stands at `at`. Faults name the short form's own fields.
pub(super) fn convert(item: &Node, at: &str, policy: &AttributePolicy) -> Result<Rule, Vec<Fault>> {
    let mut faults = Vec::new();
    let Some(short) = item.read::<Short>(at, &mut faults) else { return Err(faults) };
    item.refuse_empty_entries(at, &mut faults);
    let mut spec = RuleSpec::new(short.algorithm.into(), &[], 1, Some("1s"));
    spec.key = match item.get("key") {
        Some(key) if key.text().is_some() => key.text().map(str::to_owned).into_iter().collect(),
        key => key.and_then(|key| key.read(&format!("{at}.key"), &mut faults)).unwrap_or_default(),
    };
    spec.fail_mode = short.fail_mode.map(FailMode::from);
    let mut found: Vec<_> = set_amounts(&short, &mut spec).err().map(|(f, m)| (f.to_owned(), m)).into_iter().collect();
    let is_bucket = short.capacity.is_some();
    spec.matches = short.matches;
    let rule = Rule::new(short.id, spec, policy).map_err(|problems| {
        found.extend(problems.0.into_iter().map(|problem| (short_field(&problem.field, is_bucket), problem.message)));
    });
    for (field, message) in found {
        let path = format!("{at}.{field}");
        if !faults.iter().any(|fault| fault.covers(&path)) {
            faults.push(Fault::new(item.line_of(&field), path, message));
        }
    }
    rule.ok().filter(|_| faults.is_empty()).ok_or(faults)
}

fn short_field(field: &str, is_bucket: bool) -> String {
    match field.strip_prefix("spec.").unwrap_or("id") {
        "limit" | "window" if is_bucket => "refill_per_second",
        "burst" | "maxDelay" => "capacity",
        "window" => "window_seconds",
        "matchExpressions" => "match",
        same => same,
    }
    .to_owned()
}

fn set_amounts(short: &Short, spec: &mut RuleSpec) -> Result<(), Complaint> {
    const PAIRS: &str = "give capacity with refill_per_second, or limit with window_seconds";
    let missing = |field| Err((field, format!("is missing; {PAIRS}")));
    match (short.capacity, short.refill_per_second, short.limit, short.window_seconds) {
        (Some(capacity), Some(refill), None, None) => set_bucket(capacity, refill, spec),
        (None, None, Some(limit), Some(seconds)) => {
            spec.limit = limit;
            spec.window = Some(duration(seconds).ok_or_else(|| {
                ("window_seconds", format!("{seconds} is not a usable window; use whole milliseconds, from 0.001"))
            })?);
            Ok(())
        }
        (Some(_), None, None, None) => missing("refill_per_second"),
        (None, Some(_), None, None) => missing("capacity"),
        (None, None, Some(_), None) => missing("window_seconds"),
        (None, None, None, _) => missing("limit"),
        (capacity, ..) => {
            let field = if capacity.is_some() { "capacity" } else { "refill_per_second" };
            Err((field, format!("conflicts with limit and window_seconds; {PAIRS}")))
        }
    }
}

fn set_bucket(capacity: i64, refill: f64, spec: &mut RuleSpec) -> Result<(), Complaint> {
    let (limit, seconds) = whole_rate(refill).ok_or_else(|| {
        ("refill_per_second", format!("{refill} is not a usable rate; use at least 0.0000001, or limit: 0 to deny all"))
    })?;
    (spec.limit, spec.window) = (limit, duration(seconds));
    match spec.algorithm {
        Algorithm::TokenBucket => spec.burst = Some(capacity).filter(|&capacity| capacity != limit),
        // One request goes at once, and the rest of the capacity waits.
        Algorithm::LeakyBucket if capacity >= 1 => {
            spec.max_delay = duration(((capacity - 1) as f64 / refill * 1e3).ceil() / 1e3);
        }
        Algorithm::LeakyBucket => return Err(("capacity", format!("{capacity} is out of range; use at least 1"))),
        _ => {
            let message = "applies only to token_bucket and leaky_bucket; give limit with window_seconds";
            return Err(("capacity", message.to_owned()));
        }
    }
    Ok(())
}

/// A whole limit and the most natural window in seconds that give this rate, exactly to seven decimals.
fn whole_rate(per_second: f64) -> Option<(i64, f64)> {
    const LONGEST: f64 = 1e7;
    let is_whole = |seconds: &f64| ((per_second * seconds).round() / (per_second * seconds) - 1.0).abs() < 1e-12;
    let seconds = [1.0, 60.0, 3600.0, 86400.0, 1e4, 1e5, 1e6].into_iter().find(is_whole).unwrap_or(LONGEST);
    let limit = (per_second * seconds).round();
    (limit >= 1.0).then_some((limit as i64, seconds))
}

/// In the largest unit that divides it. `None` unless it is a positive, whole number of milliseconds.
fn duration(seconds: f64) -> Option<String> {
    let millis = (seconds * 1e3).round();
    let units = [(86_400_000.0, "d"), (3_600_000.0, "h"), (60_000.0, "m"), (1000.0, "s"), (1.0, "ms")];
    let (size, unit) = units.into_iter().find(|(size, _)| millis % size == 0.0)?;
    (millis >= 1.0 && (millis - seconds * 1e3).abs() < 1e-3).then(|| format!("{}{unit}", millis / size))
}
