//! Usage: exact totals for customers, tallies for charts and rankings, and samples of callers and denials.

mod callers;
mod read;
mod retention;
mod write;

pub use callers::{CallerRow, CustomerRow, DenialFilter, DenialRow};
pub use read::{QuotaRow, Ranked, TallyFilter, UsageFilter, UsageGaps};
pub use retention::Retention;
pub use write::{NewDenial, UsageWrite};

use jiff::Timestamp;
use sqlx::FromRow;

/// The customer, or the name in a ranking, that sums all who are past the cap.
pub const OVERFLOW: &str = "";

/// The length of a period. Periods are in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grain {
    Minute,
    Hour,
    Day,
    Month,
}

impl Grain {
    fn as_str(self) -> &'static str {
        match self {
            Self::Minute => "minute",
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Month => "month",
        }
    }
}

/// What a tally counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Facet {
    /// All checks.
    Checks,
    Degraded,
    /// Checks that took up to the microseconds in the name.
    Latency,
    /// Checks whose usage a limiter gave up.
    Dropped,
    /// Checks in the customers' overflow row.
    Overflow,
    Rule,
    /// A ranking of denials, like the three after it.
    Plan,
    Route,
    /// Named `attribute value`.
    Key,
    /// Named `attribute value`, after a paying customer.
    Paying,
}

impl Facet {
    const RANKINGS: [Self; 4] = [Self::Plan, Self::Route, Self::Key, Self::Paying];

    fn as_str(self) -> &'static str {
        match self {
            Self::Checks => "checks",
            Self::Degraded => "degraded",
            Self::Latency => "latency",
            Self::Dropped => "dropped",
            Self::Overflow => "overflow",
            Self::Rule => "rule",
            Self::Plan => "plan",
            Self::Route => "route",
            Self::Key => "key",
            Self::Paying => "paying",
        }
    }
}

/// Numbers of checks in the period that holds `start`. Parts that the facet lacks are empty.
#[derive(Clone, Debug, FromRow)]
pub struct Tally {
    #[sqlx(try_from = "jiff_sqlx::Timestamp")]
    pub start: Timestamp,
    pub domain: String,
    pub rule: String,
    pub name: String,
    pub allowed: i64,
    pub denied: i64,
    pub would_deny: i64,
}

/// A customer's tally under one rule, with its cost.
#[derive(Clone, Debug, FromRow)]
pub struct Spending {
    /// Its `name` is the customer.
    #[sqlx(flatten)]
    pub tally: Tally,
    pub allowed_cost: i64,
    pub denied_cost: i64,
}
