//! Usage for customers and billing.

use jiff::Timestamp;

use super::UsageGaps;

wire! {
    /// Periods are in UTC.
    #[derive(Copy, Default)]
    pub enum Period {
        Hour,
        #[default]
        Day,
        Month,
    }

    /// What one customer spent on one rule in one period.
    pub struct UsageRow {
        pub start: Timestamp,
        /// Null for the overflow row, which sums the customers past the cap.
        pub customer: Option<String>,
        pub domain: String,
        pub rule: String,
        /// The cost of allowed checks, plus reports, less refunds.
        pub allowed_cost: i64,
        /// The cost of the checks that this rule denied.
        pub denied_cost: i64,
        pub allowed_checks: i64,
        pub denied_checks: i64,
    }

    /// By period, then customer, domain and rule.
    pub struct UsagePage {
        pub items: Vec<UsageRow>,
        pub next_cursor: Option<String>,
        /// For the whole installation between `from` and `to`. Null for a token of one customer.
        pub gaps: Option<UsageGaps>,
    }

    /// A customer's calendar quota as of their last request.
    pub struct Quota {
        pub customer: String,
        pub domain: String,
        pub rule: String,
        pub used: i64,
        pub limit: i64,
        pub resets_at: Timestamp,
        pub seen_at: Timestamp,
    }

    /// The fullest first.
    pub struct QuotaPage {
        pub items: Vec<Quota>,
        pub next_cursor: Option<String>,
    }

    /// What a customer has left now, under each enforced rule that counts them apart from others.
    pub struct RemainingQuota {
        pub customer: String,
        pub items: Vec<Remaining>,
    }

    /// Where a customer has several counters under a rule, the emptiest.
    pub struct Remaining {
        pub domain: String,
        pub rule: String,
        /// Null, like `remaining`, when exempt.
        pub limit: Option<i64>,
        pub per: String,
        pub remaining: Option<i64>,
        pub reset_seconds: Option<i64>,
    }
}

queries! {
    pub struct UsageQuery {
        #[param(inline)]
        pub period: Option<Period>,
        /// RFC 3339, or a date in UTC. The period that holds it is the first. The start of this month unless given.
        pub from: Option<String>,
        /// RFC 3339, or a date in UTC. Only periods that start before it. Now unless given.
        pub to: Option<String>,
        pub customer: Option<String>,
        pub domain: Option<String>,
        pub rule: Option<String>,
        /// The `nextCursor` of the page before. CSV has no pages.
        pub cursor: Option<String>,
        pub limit: Option<u32>,
    }

    pub struct QuotaQuery {
        /// The share of the quota that has been used, at least. 80 unless given.
        pub percent: Option<u32>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        pub limit: Option<u32>,
    }

    pub struct RemainingQuery {
        /// Required, unless the token is scoped to a customer.
        pub customer: Option<String>,
    }
}
