//! The two manifests as users write them. Doc comments here are what `kubectl explain` shows.

mod customer_override;
mod regions;
mod rule;
mod text;

pub use customer_override::{OverrideAction, OverrideSpec};
pub use regions::{RegionStrategy, Regions};
pub use rule::{
    Accuracy, Adaptive, Algorithm, Calendar, FailMode, MatchExpression, Mode, OnMissingKey, Operator, RuleSpec,
};

pub const API_GROUP: &str = "weir.dev";
pub const API_VERSION: &str = "weir.dev/v1alpha1";
pub const DEFAULT_DOMAIN: &str = "default";

/// The largest limit, burst or cost. Sums of a few of these are still exact in Lua's doubles.
pub const MAX_AMOUNT: i64 = 1_000_000_000_000_000;
/// The largest limit of an algorithm that stores one entry for each admission.
pub const MAX_SET_LIMIT: i64 = 10_000;
/// The most entries in any one list or map of a spec, but for an expression's values.
pub const MAX_ITEMS: usize = 64;
/// The most values in one expression.
pub const MAX_VALUES: usize = 1024;
/// The longest name of a rule or an attribute, in bytes.
pub const MAX_NAME_BYTES: usize = 253;
/// The longest value, description or reason, in bytes.
pub const MAX_TEXT_BYTES: usize = 2048;

fn default_domain() -> String {
    DEFAULT_DOMAIN.to_owned()
}
