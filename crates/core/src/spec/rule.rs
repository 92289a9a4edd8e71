use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Regions, default_domain, text};

/// A limit on the requests that match, counted apart for each value of its key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RuleSpec {
    /// What this rule is for. Support staff see it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The rule set that a caller names. Rule names are unique in a domain.
    #[serde(default = "default_domain")]
    pub domain: String,
    /// Attributes and their exact values. `route` takes a pattern: `POST /login`, `GET /users/{id}`, `/admin/*`.
    #[serde(rename = "match", default, deserialize_with = "text::map", skip_serializing_if = "BTreeMap::is_empty")]
    pub matches: BTreeMap<String, String>,
    /// Further conditions on attributes. All must hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<MatchExpression>,
    /// The attributes whose values pick the counter. `[global]` is one counter for all.
    pub key: Vec<String>,
    /// What to do with a request that lacks an attribute of the key. Skip by default; Shared when failMode is Closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_missing_key: Option<OnMissingKey>,
    /// How requests are counted.
    pub algorithm: Algorithm,
    /// How much is admitted in each window, from 0 (nothing) to 10^15.
    pub limit: i64,
    /// A duration such as `500ms`, `90s`, `1h30m` or `1d`. Required unless `calendar` is set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<String>,
    /// TokenBucket: the most that can be spent at once. The limit by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub burst: Option<i64>,
    /// LeakyBucket: the longest that a request may wait for its turn. `0s` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_delay: Option<String>,
    /// FixedWindow, in place of `window`: count by the calendar. Weeks start on Monday.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calendar: Option<Calendar>,
    /// With `calendar`: an IANA time zone such as `America/New_York`. UTC by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    /// With `calendar: Month`: the attribute that holds the customer's billing day, 1 to 31.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reset_day_from: Option<String>,
    /// Route patterns and what a request to each costs. The most specific pattern wins.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub costs: BTreeMap<String, i64>,
    /// The attribute that holds this rule's cost, such as tokens or bytes. Absent means 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_from: Option<String>,
    /// Enforce (the default) denies. Warn allows and tells the caller. Shadow only records. Disabled does nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
    /// The share of keys that is enforced, always the same ones; the rest is shadowed. 100 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enforce_percent: Option<i64>,
    /// Without Redis: Local (the default; each pod enforces the limit alone), Open or Closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fail_mode: Option<FailMode>,
    /// Exact (the default) asks Redis on each check. Leased reserves in batches. Approximate counts locally and syncs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<Accuracy>,
    /// How regions share the limit. Each counts alone by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub regions: Option<Regions>,
    /// When the rule starts to apply, in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub starts_at: Option<Timestamp>,
    /// When the rule stops applying, in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// Whether overrides may loosen it. By default they may when the key has `api_key` or the override's attribute,
    /// and failMode is not Closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overridable: Option<bool>,
    /// Shrinks the limit while a Prometheus query is above a target, and then restores it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adaptive: Option<Adaptive>,
}

impl RuleSpec {
    /// The mode while an admin has, or has not, put the rule in Shadow.
    pub fn mode_when(&self, is_shadowed: bool) -> Mode {
        match self.mode.unwrap_or(Mode::Enforce) {
            Mode::Enforce | Mode::Warn if is_shadowed => Mode::Shadow,
            mode => mode,
        }
    }

    /// A spec with every optional field at its default.
    pub fn new(algorithm: Algorithm, key: &[&str], limit: i64, window: Option<&str>) -> Self {
        Self {
            description: None,
            domain: default_domain(),
            matches: BTreeMap::new(),
            match_expressions: Vec::new(),
            key: key.iter().map(|&name| name.to_owned()).collect(),
            on_missing_key: None,
            algorithm,
            limit,
            window: window.map(str::to_owned),
            burst: None,
            max_delay: None,
            calendar: None,
            timezone: None,
            reset_day_from: None,
            costs: BTreeMap::new(),
            cost_from: None,
            mode: None,
            enforce_percent: None,
            fail_mode: None,
            accuracy: None,
            regions: None,
            starts_at: None,
            expires_at: None,
            overridable: None,
            adaptive: None,
        }
    }
}

/// What makes a limit follow the health of the backend that it protects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Adaptive {
    /// PromQL whose value rises with load, such as a latency. Of several series, the highest counts.
    pub query: String,
    /// The highest healthy value of the query. Above 0.
    pub target: f64,
    /// The least share of the limit that is left, from 1 to 100. 10 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_percent: Option<i64>,
}

impl Adaptive {
    /// The least factor.
    pub fn floor(&self) -> f64 {
        self.min_percent.unwrap_or(10) as f64 / 100.0
    }
}

/// A condition on one attribute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MatchExpression {
    /// The attribute's name.
    pub key: String,
    /// How the attribute is compared. NotIn and NotInCidr also hold when it is absent.
    pub operator: Operator,
    /// Values, prefixes, regular expressions or CIDR ranges. Exists and DoesNotExist take none.
    #[serde(default, deserialize_with = "text::list", skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

macro_rules! choices {
    ($name:ident: $($variant:ident),+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, ToSchema)]
        pub enum $name {
            $($variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($variant)),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(super) use choices;

choices!(Operator: In, NotIn, Exists, DoesNotExist, Prefix, Regex, InCidr, NotInCidr);
choices!(OnMissingKey: Skip, Shared, Deny);
choices!(Algorithm: TokenBucket, LeakyBucket, FixedWindow, SlidingWindowCounter, SlidingWindowLog, Concurrency);
choices!(Calendar: Day, Week, Month);
choices!(Mode: Enforce, Warn, Shadow, Disabled);
choices!(FailMode: Local, Open, Closed);
choices!(Accuracy: Exact, Leased, Approximate);
