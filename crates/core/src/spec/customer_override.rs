use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::rule::choices;
use super::{default_domain, text};

/// A different limit for one customer, for a time. Set exactly one of `multiplier`, `limit` and `action`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OverrideSpec {
    /// The value that `attribute` must have. `sha256:<hex>` names a secret value by its digest.
    #[serde(deserialize_with = "text::one")]
    pub customer: String,
    /// The attribute that identifies the customer. The installation's customer attribute by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attribute: Option<String>,
    /// The domain of the rules that it changes.
    #[serde(default = "default_domain")]
    pub domain: String,
    /// The names of the rules that it changes. All overridable rules by default.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    /// Scales limit and burst: 10 for ten times as much, 0.5 for half.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub multiplier: Option<f64>,
    /// Replaces the limit of the named rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<i64>,
    /// With `limit`: replaces a TokenBucket's burst. The new limit by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub burst: Option<i64>,
    /// Exempt lifts the limits. Block denies every request that the rules match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<OverrideAction>,
    /// When it starts, in RFC 3339. At once by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub starts_at: Option<Timestamp>,
    /// When it ends, in RFC 3339. Required unless `permanent` is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// Set to true for an override that never ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permanent: Option<bool>,
    /// Why it was granted. Shown to support staff and kept in the audit log.
    pub reason: String,
}

impl OverrideSpec {
    /// A spec with every optional field at its default. It is valid once it has an effect and an end.
    pub fn new(customer: &str, reason: &str) -> Self {
        Self {
            customer: customer.to_owned(),
            attribute: None,
            domain: default_domain(),
            rules: Vec::new(),
            multiplier: None,
            limit: None,
            burst: None,
            action: None,
            starts_at: None,
            expires_at: None,
            permanent: None,
            reason: reason.to_owned(),
        }
    }
}

choices!(OverrideAction: Exempt, Block);
