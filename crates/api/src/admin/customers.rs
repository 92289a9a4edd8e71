//! Finding a customer, and why they are limited.

use jiff::Timestamp;
use weir_core::{Algorithm, Mode};

use super::{AttributeMap, Counts, Override, Range, Subject, TrafficPoint};

requests! {
    /// A POST, so that a pasted API key is in no URL. Link to a result by its `subject`, never by the query.
    pub struct CustomerSearch {
        /// The start of a customer, user or address, or a whole API key. Empty lists who was denied last.
        pub query: String,
    }

    /// Sets one counter back to unused.
    pub struct ResetCounter {
        pub domain: String,
        pub rule: String,
        /// The counter's `attributes`, as the customer's detail gives them.
        pub attributes: AttributeMap,
        pub reason: String,
    }

    pub struct ExplainRequest {
        pub attributes: AttributeMap,
        /// `default` unless given. Several are separated by commas.
        pub domain: Option<String>,
        /// The time to explain for. Now unless given.
        pub at: Option<Timestamp>,
    }
}

queries! {
    pub struct CustomerQuery {
        /// The installation's customer attribute unless given.
        pub attribute: Option<String>,
        /// For a secret attribute only `sha256:<hex>`, as the search gives it.
        pub value: String,
        #[param(inline)]
        pub range: Option<Range>,
    }

    pub struct DenialQuery {
        /// With `value`. The installation's customer attribute unless given.
        pub attribute: Option<String>,
        pub value: Option<String>,
        pub domain: Option<String>,
        pub rule: Option<String>,
        /// True for real denials only, false for "would have blocked" only.
        pub enforced: Option<bool>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        pub limit: Option<u32>,
    }
}

wire! {
    pub struct CustomerMatches {
        /// Best first, at most 20.
        pub items: Vec<CustomerMatch>,
        /// The query read as each secret attribute, for opening a key that has no recorded traffic.
        pub as_secret: Vec<Subject>,
    }

    pub struct CustomerMatch {
        pub subject: Subject,
        /// The customer that a user, address or key was last seen with.
        pub customer: Option<String>,
        pub plan: Option<String>,
        /// Null for one who is known only from an override.
        pub last_seen_at: Option<Timestamp>,
        pub last_denied_at: Option<Timestamp>,
    }

    pub struct CustomerDetail {
        pub subject: Subject,
        /// The customer that a user, address or key was last seen with; a customer's own name.
        pub customer: Option<String>,
        pub plan: Option<String>,
        pub paying: bool,
        pub last_seen_at: Option<Timestamp>,
        /// True for a customer. Charts of other subjects come from the top keys, and may count too little.
        pub exact: bool,
        /// The rules that their requests met, those that deny first.
        pub rules: Vec<CustomerRule>,
        /// Active and scheduled overrides that name them or their customer, then the latest expired ones.
        pub overrides: Vec<Override>,
        /// The latest 20.
        pub denials: Vec<Denial>,
        /// Why `remaining` is null everywhere, when no limiter answered.
        pub live_error: Option<String>,
    }

    pub struct CustomerRule {
        pub domain: String,
        pub rule: String,
        /// The rule in plain words.
        pub summary: String,
        pub description: Option<String>,
        pub algorithm: Algorithm,
        pub mode: Mode,
        /// Whether an override for this subject may loosen it.
        pub overridable: bool,
        pub limit: LimitInForce,
        /// A rule keyed by API key has one for each of a customer's keys. The emptiest first.
        pub counters: Vec<Counter>,
        pub totals: Counts,
        pub series: Vec<TrafficPoint>,
    }

    /// A limit, and where it comes from.
    pub struct LimitInForce {
        /// Null when exempt, 0 when blocked.
        pub limit: Option<i64>,
        /// The rule's own limit.
        pub base_limit: i64,
        /// `1m`, `1h30m`, or for a calendar quota `day`, `week` or `month`.
        pub per: String,
        /// Short: "1,000 per minute", "No limit", "Blocked".
        pub text: String,
        /// "100 per minute from rule plan-free × 10". The override's end and reason are not in it.
        pub origin: String,
        pub override_id: Option<String>,
        pub override_reason: Option<String>,
        pub override_expires_at: Option<Timestamp>,
    }

    pub struct Counter {
        /// The values of the rule's key. Empty for a global rule.
        pub key: Vec<Subject>,
        /// The attributes of a recent request. Send them back to reset this counter.
        pub attributes: AttributeMap,
        /// The most that can be spent at once. Null, like the next two, when exempt or when no limiter answered.
        pub capacity: Option<i64>,
        pub remaining: Option<i64>,
        pub reset_seconds: Option<i64>,
        /// The figures were not read from Redis.
        pub degraded: bool,
    }

    /// One sampled denial, standing for `count` of the same caller and rule within a few seconds.
    pub struct Denial {
        pub id: i64,
        pub at: Timestamp,
        pub domain: String,
        pub rule: String,
        /// False for "would have blocked".
        pub enforced: bool,
        pub count: i64,
        /// Whom to open: the customer if there is one, or else the first value of the rule's key.
        pub subject: Option<Subject>,
        pub attributes: AttributeMap,
        pub retry_after_seconds: Option<i64>,
        pub degraded: bool,
        /// Why, in one sentence.
        pub explanation: String,
    }

    /// Newest first.
    pub struct DenialPage {
        pub items: Vec<Denial>,
        pub next_cursor: Option<String>,
    }

    pub struct Explanation {
        /// Those that apply first.
        pub rules: Vec<ExplainedRule>,
    }

    pub struct ExplainedRule {
        pub domain: String,
        pub rule: String,
        pub summary: String,
        pub mode: Mode,
        pub applies: bool,
        /// Why it does or does not apply.
        pub reason: String,
        pub limit: Option<LimitInForce>,
    }
}
