//! The whole installation at a glance.

use jiff::Timestamp;

use super::{Counts, Subject};

wire! {
    /// Each ranking has its top ten.
    pub struct Overview {
        /// Over the last minute or two.
        pub checks_per_second: f64,
        pub totals: Counts,
        /// Checks that were decided without Redis.
        pub degraded: i64,
        /// Null without checks.
        pub latency: Option<Latency>,
        pub step_seconds: i64,
        pub series: Vec<OverviewPoint>,
        pub denials_by_rule: Vec<RuleDenials>,
        pub denials_by_plan: Vec<NamedDenials>,
        pub denials_by_route: Vec<NamedDenials>,
        pub top_offenders: Vec<Offender>,
        pub paying_limited: Vec<Offender>,
        pub gaps: UsageGaps,
    }

    /// Time to decide a check, in milliseconds, from a histogram.
    #[derive(Copy)]
    pub struct Latency {
        pub p50_ms: f64,
        pub p99_ms: f64,
    }

    pub struct OverviewPoint {
        pub at: Timestamp,
        pub allowed: i64,
        pub denied: i64,
        pub degraded: i64,
        pub latency: Option<Latency>,
    }

    pub struct RuleDenials {
        pub domain: String,
        pub rule: String,
        pub denied: i64,
    }

    pub struct NamedDenials {
        /// Null for the row that sums requests without one, and all past the cap.
        pub name: Option<String>,
        pub denied: i64,
    }

    pub struct Offender {
        /// Null for a global counter, and when `overflow` is true.
        pub subject: Option<Subject>,
        /// The row that sums all who were past the cap.
        pub overflow: bool,
        pub customer: Option<String>,
        pub plan: Option<String>,
        pub domain: String,
        pub rule: String,
        pub denied: i64,
        pub would_deny: i64,
    }

    /// What usage does not attribute to a customer. All are 0 when the figures are whole.
    #[derive(Copy, Default)]
    pub struct UsageGaps {
        /// Checks (one for each rule) summed in the overflow row, since there were more customers than the cap.
        pub overflow_checks: i64,
        /// Checks whose usage a limiter gave up, since NATS was away for longer than its buffer lasts.
        pub dropped_checks: i64,
        /// Batches that a limiter numbered and that have not arrived, though later ones have.
        pub missing_batches: i64,
    }

    pub struct Limiters {
        /// The newest revision in Postgres.
        pub revision: i64,
        pub pods: Vec<LimiterPod>,
        /// As one limiter sees it. Null when none answered, or when counters are in memory.
        pub redis: Option<RedisStatus>,
    }

    pub struct LimiterPod {
        pub name: String,
        pub region: Option<String>,
        pub version: String,
        pub revision: i64,
        /// It enforces the newest revision.
        pub current: bool,
        pub redis_healthy: bool,
        pub last_seen_at: Timestamp,
    }

    #[derive(Copy)]
    pub struct RedisStatus {
        pub healthy: bool,
        pub used_memory_bytes: Option<i64>,
        /// Null when Redis has no `maxmemory`.
        pub max_memory_bytes: Option<i64>,
    }
}
