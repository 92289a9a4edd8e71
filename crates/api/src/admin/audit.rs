//! Who changed what, when and why.

use jiff::Timestamp;

use super::Source;

wire! {
    #[derive(Copy)]
    pub enum AuditKind {
        Rule,
        Override,
        Counter,
        Token,
        /// The database was wiped or restored.
        Epoch,
    }

    pub struct AuditEntry {
        pub id: i64,
        pub at: Timestamp,
        pub actor: String,
        pub source: Source,
        pub kind: AuditKind,
        /// One word, such as `created`, `updated`, `deleted`, `extended`, `revoked`, `expired`, `shadowed` or `reset`.
        pub action: String,
        /// A rule's `domain/name` (for a counter too), an override's id, or a token's id.
        pub object: String,
        /// What changed, in a few words.
        pub summary: String,
        pub reason: Option<String>,
        /// The spec before and after.
        #[schema(value_type = Option<Object>)]
        pub before: Option<serde_json::Value>,
        #[schema(value_type = Option<Object>)]
        pub after: Option<serde_json::Value>,
        /// Made here, and still the object's latest change.
        pub revertible: bool,
    }

    /// Newest first.
    pub struct AuditPage {
        pub items: Vec<AuditEntry>,
        pub next_cursor: Option<String>,
    }
}

queries! {
    pub struct AuditQuery {
        #[param(inline)]
        pub kind: Option<AuditKind>,
        #[param(inline)]
        pub source: Option<Source>,
        /// An entry's `object`, for the history of one thing.
        pub object: Option<String>,
        pub actor: Option<String>,
        /// The `nextCursor` of the page before.
        pub cursor: Option<String>,
        pub limit: Option<u32>,
    }
}
