//! Types that several parts of the admin API share.

use std::collections::BTreeMap;

use jiff::Timestamp;

/// The rows of a page when `limit` is not given.
pub const DEFAULT_PAGE: u32 = 50;
/// The largest `limit`.
pub const MAX_PAGE: u32 = 1000;

/// A check's attributes. The value of a secret attribute is always given back as `sha256:<hex>`.
pub type AttributeMap = BTreeMap<String, String>;

wire! {
    /// The body of every error, sent as `application/problem+json`.
    pub struct ApiProblem {
        pub status: u16,
        pub title: String,
        /// What went wrong and what to do, fit to show to a person.
        pub detail: String,
        /// For a 422: each wrong field.
        pub errors: Vec<FieldError>,
    }

    pub struct FieldError {
        /// Its name in the request, such as `expiresAt`.
        pub field: String,
        pub message: String,
    }

    /// How far back a page looks. Charts have a point a minute for `1h`, an hour up to `7d`, and a UTC day for `30d`.
    #[derive(Copy, Default)]
    pub enum Range {
        #[default]
        #[serde(rename = "1h")]
        Hour,
        #[serde(rename = "24h")]
        Day,
        #[serde(rename = "7d")]
        Week,
        #[serde(rename = "30d")]
        Month,
    }

    /// Numbers of checks.
    #[derive(Copy, Default)]
    pub struct Counts {
        pub allowed: i64,
        pub denied: i64,
        /// Among `allowed`: over the limit of a Shadow or Warn rule.
        pub would_deny: i64,
    }

    /// One step of a chart. A series has every step of its range, oldest first; the last is still filling.
    pub struct TrafficPoint {
        pub at: Timestamp,
        pub allowed: i64,
        pub denied: i64,
        pub would_deny: i64,
    }

    /// Someone who makes requests: a customer, a user, an address or an API key.
    #[derive(Eq, Hash)]
    pub struct Subject {
        pub attribute: String,
        /// `sha256:<hex>` for a secret attribute.
        pub value: String,
    }

    /// Where an object or a change came from.
    #[derive(Copy)]
    pub enum Source {
        Kubernetes,
        /// The admin UI or API.
        Admin,
        /// Weir itself, such as when an override expires.
        System,
    }

    /// The Kubernetes resource that an object came from.
    pub struct Resource {
        pub cluster: String,
        pub namespace: String,
        pub name: String,
    }

    /// How far a change has spread. It is complete when `ready` equals `pods` and is above 0.
    #[derive(Copy)]
    pub struct Rollout {
        pub revision: i64,
        /// Live limiter pods that enforce this revision or a later one.
        pub ready: i64,
        pub pods: i64,
    }
}

requests! {
    /// Why something is done. It is kept in the audit log.
    pub struct Reason {
        pub reason: String,
    }
}

queries! {
    pub struct RangeQuery {
        #[param(inline)]
        pub range: Option<Range>,
    }
}
