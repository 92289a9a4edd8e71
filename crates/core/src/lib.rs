//! Weir's rules, matching and arithmetic. Nothing here does I/O or reads a clock.
//!
//! A [`RuleSpec`] becomes a [`Rule`] by validation, and rules make a [`RuleSet`]. [`RuleSet::plan`] turns a
//! [`Check`] into a [`Decision`] whose pending outcomes a store then settles.

mod address;
mod attributes;
mod calendar;
mod check;
mod condition;
mod counter;
mod customer_override;
mod decision;
mod evaluate;
mod headers;
mod key;
mod period;
mod problems;
mod route;
mod rule;
mod rule_set;
mod secret;
mod spec;

pub use address::{forwarded_client, parse_address, parse_range};
pub use attributes::{Attribute, Attributes, CLIENT_IP, REQUEST_ID, ROUTE};
pub use check::*;
pub use counter::{ExpiringSet, Figures, Op, Quota, Reading, Role, Shape, SlotId, State, settle_states};
pub use customer_override::{Effect, Override, OverrideMeta, OverrideSource};
pub use decision::{Decision, Outcome, SkipReason, Skipped, Verdict};
pub use headers::HeaderStyles;
pub use key::{CounterKey, TAGS};
pub use period::Stage;
pub use problems::{Problem, Problems, is_name, looks_pasted, parse_duration};
pub use route::RoutePattern;
pub use rule::{GLOBAL, Limits, Rule};
pub use rule_set::{Applies, Explanation, Factor, Factors, Finding, RuleSet, RuleSetEditor};
pub use secret::{AttributePolicy, Digest};
pub use spec::*;
