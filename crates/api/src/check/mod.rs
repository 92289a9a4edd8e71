//! The limiter's JSON API: `/v1/check`, `/v1/check/batch` and `/v1/report`.

mod client;
mod text;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use client::{Answer, LimiterClient, LimiterError};

/// A check, or a report of finished work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckRequest {
    /// What rules match and count by. A whole number or a boolean counts as its text, and `null` as absent.
    #[serde(default, deserialize_with = "text::attributes", skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(example = json!({"plan": "free", "api_key": "k1"}))]
    pub attributes: BTreeMap<String, String>,
    /// Applies only these rules, each to the counter that it names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<RuleKey>>,
    /// 1 if absent. 0 is a look, which charges nothing. In a report, a negative cost is a refund.
    #[serde(default, deserialize_with = "text::cost", skip_serializing_if = "Option::is_none")]
    pub cost: Option<i64>,
    /// The rule set, or several with commas between them. `default` if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub domain: Option<String>,
    /// Adds the figures of each rule to the answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub detail: bool,
    /// How long the caller will wait. A LeakyBucket denies a check whose turn is later than that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    /// In a report: frees the Concurrency slot, and charges no `costFrom` rule.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub slots_only: bool,
}

impl CheckRequest {
    /// A check of cost 1 in the default domain.
    pub fn new<N: Into<String>, V: Into<String>>(attributes: impl IntoIterator<Item = (N, V)>) -> Self {
        let attributes = attributes.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        Self { attributes, ..Self::default() }
    }
}

/// One counter of one rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleKey {
    /// The rule's name.
    pub rule_id: String,
    /// A value for each attribute of the rule's `key`, in its order. A `global` rule needs none.
    #[serde(default, deserialize_with = "text::one_or_several")]
    #[schema(value_type = text::OneOrSeveral)]
    pub key: Vec<String>,
}

/// The decision. Its figures are those of the denying rule with the longest wait, or else of the rule with the least
/// left, and are `null` when no rule applies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CheckResponse {
    pub allowed: bool,
    /// The most that can be spent at once.
    pub limit: Option<u64>,
    pub remaining: Option<u64>,
    /// The wait on a denial, and otherwise the time until the counter is whole again.
    pub reset_seconds: Option<u64>,
    /// The first whole second at which the same check would pass: 0 when allowed, `null` when it never can.
    pub retry_after_seconds: Option<u64>,
    /// The rule that the figures describe.
    pub rule: Option<String>,
    /// Redis did not answer in time, so a rule's `failMode` decided.
    pub degraded: bool,
    /// The `Warn` rules that are over their limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Names the Concurrency slot that the check took. Report it as the attribute `request_id` to free the slot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// Each rule's figures, if `detail` was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<Vec<RuleFigures>>,
}

/// What one rule said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RuleFigures {
    pub domain: String,
    pub rule: String,
    pub allowed: bool,
    pub limit: u64,
    pub remaining: u64,
    pub reset_seconds: u64,
    pub retry_after_seconds: Option<u64>,
    pub degraded: bool,
}

/// Why a request was refused, as `application/problem+json` (RFC 9457).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RequestProblem {
    pub status: u16,
    pub title: String,
    /// What is wrong, and the fix.
    pub detail: String,
    /// The field at fault, such as `keys[0].rule_id`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

/// What a limited client is told, as `application/problem+json`.
#[derive(Debug, Serialize)]
pub struct QuotaExceeded<'a> {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    #[serde(rename = "violated-policies")]
    violated_policies: Vec<&'a str>,
    retry_after_seconds: Option<u64>,
}

impl<'a> QuotaExceeded<'a> {
    pub fn new(rules: impl IntoIterator<Item = &'a str>, retry_after_seconds: Option<u64>) -> Self {
        Self {
            r#type: "https://iana.org/assignments/http-problem-types#quota-exceeded",
            title: "Too Many Requests",
            status: 429,
            violated_policies: rules.into_iter().collect(),
            retry_after_seconds,
        }
    }
}
