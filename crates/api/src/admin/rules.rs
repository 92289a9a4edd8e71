//! Reading rules, and putting one in Shadow for a time.

use jiff::Timestamp;
use weir_core::{Mode, RuleSpec};

use super::{AuditEntry, Counts, Offender, Range, Resource, Rollout, TrafficPoint};

wire! {
    pub struct RuleSummary {
        pub domain: String,
        pub name: String,
        /// The rule in plain words.
        pub summary: String,
        /// As its resource has it.
        pub spec: RuleSpec,
        /// The mode in force: Shadow while `shadow` is set.
        pub mode: Mode,
        pub shadow: Option<ForcedShadow>,
        pub resource: Option<Resource>,
        pub updated_at: Timestamp,
        pub rollout: Rollout,
        /// Checks in the range.
        pub totals: Counts,
    }

    /// An admin has put the rule in Shadow.
    pub struct ForcedShadow {
        pub until: Timestamp,
        pub by: String,
        pub reason: String,
    }

    /// By domain and name.
    pub struct RulePage {
        pub items: Vec<RuleSummary>,
        pub next_cursor: Option<String>,
        /// Every domain that has a rule.
        pub domains: Vec<String>,
    }

    pub struct RuleDetail {
        pub rule: RuleSummary,
        pub yaml: String,
        pub series: Vec<TrafficPoint>,
        /// The keys that it denied most.
        pub top_denied: Vec<Offender>,
        /// Whom it would have blocked, and how often.
        pub would_block: Vec<Offender>,
        /// Its latest 20 changes.
        pub history: Vec<AuditEntry>,
    }
}

requests! {
    pub struct ShadowRule {
        /// When the rule's own mode returns. At most 30 days ahead.
        pub until: Timestamp,
        pub reason: String,
    }
}

queries! {
    pub struct RuleQuery {
        /// Text that the name or description contains.
        pub q: Option<String>,
        pub domain: Option<String>,
        #[param(inline)]
        pub range: Option<Range>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        pub limit: Option<u32>,
    }
}
