//! Reading the audit log.

use jiff::Timestamp;
use serde_json::Value;
use sqlx::{FromRow, Postgres, QueryBuilder};

use super::narrow;
use crate::{Change, Error, Result, Store};

#[derive(Clone, Debug, FromRow)]
pub struct AuditRow {
    pub id: i64,
    #[sqlx(try_from = "jiff_sqlx::Timestamp")]
    pub at: Timestamp,
    pub actor: String,
    pub source: String,
    pub action: String,
    pub kind: String,
    pub object_id: Option<String>,
    pub domain: Option<String>,
    pub name: Option<String>,
    pub customer: Option<String>,
    pub reason: Option<String>,
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// Nothing has happened to the object since.
    pub latest: bool,
}

#[derive(Debug, Default)]
pub struct AuditFilter<'a> {
    pub kind: Option<&'a str>,
    pub source: Option<&'a str>,
    pub actor: Option<&'a str>,
    pub object_id: Option<&'a str>,
    /// A rule's domain and name: its changes, and resets of its counters.
    pub rule: Option<(&'a str, &'a str)>,
    pub before: Option<i64>,
    pub limit: i64,
}

fn entries() -> QueryBuilder<Postgres> {
    QueryBuilder::new(
        "select *, not exists (select from audit later where later.object_id = audit.object_id and later.id > audit.id)
             as latest
         from audit where id ",
    )
}

impl Store {
    /// Newest first.
    pub async fn audit(&self, filter: AuditFilter<'_>) -> Result<Vec<AuditRow>> {
        let mut query = entries();
        query.push("< ").push_bind(filter.before.unwrap_or(i64::MAX));
        let (domain, name) = filter.rule.unzip();
        narrow(&mut query, [("kind =", filter.kind), ("source =", filter.source), ("actor =", filter.actor)]);
        narrow(&mut query, [("object_id =", filter.object_id), ("domain =", domain), ("name =", name)]);
        if filter.rule.is_some() {
            query.push(" and kind <> 'override'");
        }
        query.push(" order by id desc limit ").push_bind(filter.limit);
        self.list(query).await
    }

    /// The entry that last put a rule in Shadow.
    pub async fn last_shadowing(&self, rule_id: &str) -> Result<Option<AuditRow>> {
        let mut query = entries();
        query.push("= (select max(id) from audit where after ->> 'shadowUntil' is not null and object_id = ");
        query.push_bind(rule_id).push(")");
        Ok(self.list(query).await?.pop())
    }
}

impl Change {
    pub async fn audit_entry(&mut self, id: i64) -> Result<AuditRow> {
        let mut query = entries();
        query.push("= ").push_bind(id);
        query.build_query_as().fetch_optional(self.connection()).await?.ok_or(Error::NotFound)
    }
}
