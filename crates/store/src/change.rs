//! The one write path: objects, the next revision and the audit log, in one transaction.

use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use serde_json::Value;
use sqlx::{PgConnection, PgExecutor, Postgres, Transaction};

use crate::signals::REVISIONS;
use crate::{Draft, Error, Kind, Object, Result, Store};

/// Who makes a change.
#[derive(Clone, Debug)]
pub enum Actor {
    Kubernetes { cluster: String },
    Admin { name: String },
    System,
}

impl Actor {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Kubernetes { cluster: name } | Self::Admin { name } => name,
            Self::System => "weir",
        }
    }

    fn source(&self) -> &'static str {
        match self {
            Self::Kubernetes { .. } => "kubernetes",
            Self::Admin { .. } => "admin",
            Self::System => "system",
        }
    }
}

/// An audit entry for something other than an edit of a spec, such as a counter reset.
#[derive(Clone, Debug, Default)]
pub struct Note<'a> {
    pub action: &'a str,
    pub kind: &'a str,
    pub object_id: Option<&'a str>,
    pub domain: Option<&'a str>,
    pub name: Option<&'a str>,
    pub customer: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

/// A transaction that becomes one revision. Changes run one at a time. Dropping one rolls it back.
pub struct Change {
    pub(crate) transaction: Transaction<'static, Postgres>,
    pub(crate) revision: i64,
    pub(crate) touched: Vec<String>,
    rule_names: Vec<String>,
    actor: Actor,
    action: Option<String>,
    reason: Option<String>,
}

impl Store {
    pub async fn change(&self, actor: Actor) -> Result<Change> {
        // The timeout keeps a frozen process from blocking every other writer.
        let begin = "begin; set local idle_in_transaction_session_timeout = '30s'";
        let mut transaction = self.pool.begin_with(begin).await?;
        let next = "update state set revision = revision + 1 returning revision";
        let revision = sqlx::query_scalar(next).fetch_one(&mut *transaction).await?;
        let (touched, rule_names) = Default::default();
        Ok(Change { transaction, revision, touched, rule_names, actor, action: None, reason: None })
    }

    /// Audits something that changes no rule or override.
    pub async fn note(&self, actor: &Actor, note: Note<'_>) -> Result<()> {
        insert_note(&self.pool, None, actor, note).await
    }
}

impl Change {
    /// The reason that the audit log gives from here on. By default it is an override's own.
    pub fn because(&mut self, reason: &str) -> &mut Self {
        self.reason = Some(reason.to_owned());
        self
    }

    /// What the audit log calls the writes from here on, in place of `created`, `updated` and `deleted`.
    pub fn called(&mut self, action: &str) -> &mut Self {
        self.action = Some(action.to_owned());
        self
    }

    /// For further statements in the same transaction.
    pub fn connection(&mut self) -> &mut PgConnection {
        &mut self.transaction
    }

    /// Creates or replaces objects, whose ids must differ.
    pub async fn put(&mut self, drafts: &[Draft]) -> Result<()> {
        for drafts in drafts.chunks(5_000) {
            sqlx::query(include_str!("put.sql"))
                .bind(column(drafts, |draft| draft.id.as_str()))
                .bind(column(drafts, |draft| draft.kind.as_str()))
                .bind(column(drafts, |draft| draft.name.as_str()))
                .bind(column(drafts, |draft| draft.spec.get()))
                .bind(column(drafts, |draft| draft.starts_at.map(ToSqlx::to_sqlx)))
                .bind(column(drafts, |draft| draft.expires_at.map(ToSqlx::to_sqlx)))
                .bind(column(drafts, |draft| draft.resource.as_ref().map(|resource| resource.cluster.as_str())))
                .bind(column(drafts, |draft| draft.resource.as_ref().map(|resource| resource.namespace.as_str())))
                .bind(column(drafts, |draft| draft.resource.as_ref().map(|resource| resource.uid.as_str())))
                .bind(column(drafts, |draft| draft.resource.as_ref().map(|resource| resource.generation)))
                .bind(column(drafts, |draft| draft.created_at.to_sqlx()))
                .bind(column(drafts, |draft| draft.actor.as_deref().unwrap_or(self.actor.name())))
                .bind(column(drafts, |draft| draft.reason.as_deref().or(self.reason.as_deref())))
                .bind(self.revision)
                .bind(self.actor.source())
                .bind(&self.action)
                .execute(&mut *self.transaction)
                .await?;
        }
        self.touched.extend(drafts.iter().map(|draft| draft.id.clone()));
        self.rule_names.extend(drafts.iter().filter(|draft| draft.kind == Kind::Rule).map(|draft| draft.name.clone()));
        Ok(())
    }

    /// Removes those of the objects that exist.
    pub async fn remove(&mut self, ids: &[String]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let rule_names: Vec<String> = sqlx::query_scalar(
            "with gone as (delete from objects where id = any($1) returning *),
             logged as (
                 insert into audit (revision, actor, source, action, kind, object_id, domain, name, customer, reason, before)
                 select $2, $3, $4, coalesce($5, 'deleted'), kind, id, domain, name, customer, $6, spec from gone
             )
             select name from gone where kind = 'rule'",
        )
        .bind(ids)
        .bind(self.revision)
        .bind(self.actor.name())
        .bind(self.actor.source())
        .bind(&self.action)
        .bind(&self.reason)
        .fetch_all(&mut *self.transaction)
        .await?;
        self.touched.extend_from_slice(ids);
        self.rule_names.extend(rule_names);
        Ok(())
    }

    /// Puts a rule in Shadow until a time, or takes it out again. Its spec stays as it is.
    pub async fn set_shadow(&mut self, id: &str, until: Option<Timestamp>) -> Result<()> {
        let rule = sqlx::query_as("select * from objects where id = $1 and kind = 'rule'").bind(id);
        let rule: Object = rule.fetch_optional(self.connection()).await?.ok_or(Error::NotFound)?;
        sqlx::query("update objects set shadow_until = $2, revision = $3, version = version + 1 where id = $1")
            .bind(id)
            .bind(until.map(ToSqlx::to_sqlx))
            .bind(self.revision)
            .execute(self.connection())
            .await?;
        self.touched.push(rule.id);
        let note = Note {
            action: self.action.as_deref().unwrap_or(if until.is_some() { "shadowed" } else { "unshadowed" }),
            kind: Kind::Rule.as_str(),
            object_id: Some(id),
            domain: Some(&rule.domain),
            name: Some(&rule.name),
            customer: None,
            reason: self.reason.as_deref(),
            before: Some(serde_json::json!({"shadowUntil": rule.shadow_until})),
            after: Some(serde_json::json!({"shadowUntil": until})),
        };
        insert_note(&mut *self.transaction, Some(self.revision), &self.actor, note).await
    }

    pub async fn note(&mut self, note: Note<'_>) -> Result<()> {
        insert_note(&mut *self.transaction, Some(self.revision), &self.actor, note).await
    }

    /// Commits, wakes the publisher, and returns the new revision.
    pub async fn commit(mut self) -> Result<i64> {
        self.settle_names().await?;
        sqlx::query(
            "with added as (insert into revisions (revision, object_ids) values ($1, $2)) select pg_notify($3, '')",
        )
        .bind(self.revision)
        .bind(&self.touched)
        .bind(REVISIONS)
        .execute(&mut *self.transaction)
        .await?;
        self.transaction.commit().await?;
        Ok(self.revision)
    }

    /// Gives each name in a domain to its oldest rule, in the same revision that frees or contests it.
    async fn settle_names(&mut self) -> Result<()> {
        if self.rule_names.is_empty() {
            return Ok(());
        }
        // Kubernetes keeps creation times in whole seconds. In a tie, the holder keeps the name.
        let changed: Vec<String> = sqlx::query_scalar(
            "update objects set outranked = ranked.outranked, revision = $2
             from (
                 select id, outranked as was,
                        row_number() over (partition by domain, name order by created_at, outranked, id) > 1 as outranked
                 from objects where kind = 'rule' and name = any($1)
             ) ranked
             where objects.id = ranked.id and ranked.was <> ranked.outranked
             returning objects.id",
        )
        .bind(&self.rule_names)
        .bind(self.revision)
        .fetch_all(&mut *self.transaction)
        .await?;
        self.touched.extend(changed);
        Ok(())
    }
}

pub(crate) fn column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}

pub(crate) async fn insert_note(
    to: impl PgExecutor<'_>,
    revision: Option<i64>,
    actor: &Actor,
    note: Note<'_>,
) -> Result<()> {
    sqlx::query(
        "insert into audit (revision, actor, source, action, kind, object_id, domain, name, customer, reason, before, after)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
    )
    .bind(revision)
    .bind(actor.name())
    .bind(actor.source())
    .bind(note.action)
    .bind(note.kind)
    .bind(note.object_id)
    .bind(note.domain)
    .bind(note.name)
    .bind(note.customer)
    .bind(note.reason)
    .bind(note.before)
    .bind(note.after)
    .execute(to)
    .await?;
    Ok(())
}
