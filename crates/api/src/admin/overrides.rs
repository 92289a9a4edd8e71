//! Granting, changing and listing overrides.

use jiff::Timestamp;
use weir_core::OverrideSpec;

use super::{LimitInForce, Resource, Rollout, Source, Subject};

wire! {
    #[derive(Copy)]
    pub enum OverrideState {
        Scheduled,
        Active,
        Expired,
        Revoked,
    }

    /// `endingSoon` is active and ends within three days. `expired` has revoked ones too.
    #[derive(Copy)]
    pub enum OverrideFilter {
        Active,
        Scheduled,
        EndingSoon,
        Expired,
    }

    pub struct Override {
        pub id: String,
        /// Send it back with a change. If someone else changed it meanwhile, the answer is 409.
        pub version: i64,
        pub spec: OverrideSpec,
        pub subject: Subject,
        /// "×10", "500 in place of the limit", "Exempt" or "Blocked".
        pub effect: String,
        pub state: OverrideState,
        pub source: Source,
        /// Set for one from Kubernetes, which is read-only here.
        pub resource: Option<Resource>,
        pub created_by: String,
        pub created_at: Timestamp,
        pub updated_at: Timestamp,
        pub last_used_at: Option<Timestamp>,
        pub rollout: Rollout,
        /// Sentences such as that a rule is missing, or that another override hides this one. Empty in lists.
        pub findings: Vec<String>,
        pub hidden_by: Vec<HiddenBy>,
    }

    /// An override that wins over another on some rules.
    pub struct HiddenBy {
        /// The sentence in `findings` that is about it.
        pub finding: String,
        pub id: String,
        /// "×10 for acme until 8 Jan 2027, 23:59 UTC", as in the audit log.
        pub summary: String,
        pub reason: String,
        pub rules: Vec<String>,
    }

    pub struct OverridePage {
        pub items: Vec<Override>,
        pub next_cursor: Option<String>,
    }

    /// What an override would change. Nothing is stored.
    pub struct OverridePreview {
        /// The rules that the customer's requests met; for an unknown customer, all that it could change.
        pub rules: Vec<RulePreview>,
        pub findings: Vec<String>,
        pub hidden_by: Vec<HiddenBy>,
        /// Why the caller's role may not create it. Null if it may.
        pub refusal: Option<String>,
    }

    pub struct RulePreview {
        pub domain: String,
        pub rule: String,
        pub before: LimitInForce,
        pub after: LimitInForce,
        pub changed: bool,
        /// For a calendar quota: what happens to it when the override ends.
        pub when_it_ends: Option<String>,
    }
}

requests! {
    /// Moves the end of an override that has not been revoked.
    pub struct ExtendOverride {
        pub version: i64,
        pub expires_at: Timestamp,
        pub reason: String,
    }

    pub struct RevokeOverride {
        pub version: i64,
        pub reason: String,
    }
}

queries! {
    pub struct OverrideQuery {
        /// All unless given. `endingSoon` lists the soonest first, the others the newest first.
        #[param(inline)]
        pub state: Option<OverrideFilter>,
        /// The start of the customer's name, in any case.
        pub customer: Option<String>,
        pub domain: Option<String>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        pub limit: Option<u32>,
    }
}
