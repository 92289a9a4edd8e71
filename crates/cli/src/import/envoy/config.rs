//! A config of envoyproxy/ratelimit, as that program reads it.

use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub domain: String,
    #[serde(rename = "descriptors", default)]
    _descriptors: Vec<IgnoredAny>,
}

/// Its children are read from the tree, one by one, so that each keeps its line.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Descriptor {
    pub key: String,
    /// Empty for a bare key.
    #[serde(default)]
    pub value: String,
    pub rate_limit: Option<RateLimit>,
    #[serde(rename = "descriptors", default)]
    _descriptors: Vec<IgnoredAny>,
    #[serde(default)]
    pub shadow_mode: bool,
    #[serde(default)]
    pub quota_mode: bool,
    #[serde(default)]
    pub share_threshold: bool,
    #[serde(rename = "detailed_metric")]
    _detailed_metric: Option<IgnoredAny>,
    #[serde(rename = "value_to_metric")]
    _value_to_metric: Option<IgnoredAny>,
    #[serde(rename = "metadata")]
    _metadata: Option<IgnoredAny>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    pub unit: Option<String>,
    /// Absent blocks everything, as 0 does.
    #[serde(default)]
    pub requests_per_unit: i64,
    #[serde(default)]
    pub unlimited: bool,
    pub name: Option<String>,
    #[serde(default)]
    pub replaces: Vec<Replaced>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replaced {
    pub name: String,
}

impl RateLimit {
    /// `None` if it is unlimited. Windows are aligned to the epoch there as here, so no calendar is used.
    pub fn window(&self) -> Result<Option<&'static str>, String> {
        const UNITS: [(&str, &str); 7] = [
            ("second", "1s"),
            ("minute", "1m"),
            ("hour", "1h"),
            ("day", "1d"),
            ("week", "7d"),
            ("month", "30d"),
            ("year", "365d"),
        ];
        let fix = format!("use one of {}", UNITS.map(|(unit, _)| unit).join(", "));
        match (&self.unit, self.unlimited) {
            (None, true) => Ok(None),
            (Some(_), true) => Err("conflicts with unlimited; keep one of them".to_owned()),
            (None, false) => Err(format!("is missing; {fix}")),
            (Some(unit), false) => match UNITS.iter().find(|(known, _)| known.eq_ignore_ascii_case(unit)) {
                Some(&(_, window)) => Ok(Some(window)),
                None => Err(format!("{unit:.64?} is not a unit; {fix}")),
            },
        }
    }
}
