//! Reading what has changed, and starting over when the database is not the one that was published.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use sqlx::PgExecutor;

use crate::{Actor, Change, Draft, Note, Object, Result, Store};

/// A point in the database's history.
#[derive(Clone, Debug, PartialEq, Eq, sqlx::FromRow)]
pub struct Position {
    pub epoch: String,
    pub revision: i64,
    pub stamp: String,
}

/// What takes a reader to `position`.
#[derive(Debug)]
pub struct Changes {
    pub position: Position,
    /// Whether `objects` is all that there is, so that the reader must forget anything else.
    pub complete: bool,
    pub objects: Vec<Object>,
    pub removed: Vec<String>,
}

impl Store {
    pub async fn position(&self) -> Result<Position> {
        position(&self.pool).await
    }

    /// Whether this database has been at that revision. A wiped or restored one may not have.
    pub async fn has_been_at(&self, revision: i64, stamp: &str) -> Result<bool> {
        has_been_at(&self.pool, revision, stamp).await
    }

    /// The changes after `known`; or everything, if `known` is not of this epoch and history.
    pub async fn changes_since(&self, known: Option<&Position>) -> Result<Changes> {
        let mut snapshot = self.pool.begin_with("begin isolation level repeatable read read only").await?;
        let position = position(&mut *snapshot).await?;
        let mut changes = Changes { position, complete: false, objects: Vec::new(), removed: Vec::new() };
        match known.filter(|known| known.epoch == changes.position.epoch) {
            Some(known) if *known == changes.position => {}
            Some(known) if has_been_at(&mut *snapshot, known.revision, &known.stamp).await? => {
                let touched = "select distinct unnest(object_ids) from revisions where revision > $1";
                let ids: Vec<String> =
                    sqlx::query_scalar(touched).bind(known.revision).fetch_all(&mut *snapshot).await?;
                let present = sqlx::query_as("select * from objects where id = any($1)").bind(&ids);
                changes.objects = present.fetch_all(&mut *snapshot).await?;
                let present: HashSet<&str> = changes.objects.iter().map(|object| object.id.as_str()).collect();
                changes.removed = ids.into_iter().filter(|id| !present.contains(id.as_str())).collect();
            }
            _ => {
                changes.complete = true;
                changes.objects = sqlx::query_as("select * from objects").fetch_all(&mut *snapshot).await?;
            }
        }
        snapshot.commit().await?;
        Ok(changes)
    }

    /// Whether an operator has filled the database. Until then, its emptiness does not mean "no rules".
    pub async fn is_filled(&self) -> Result<bool> {
        let query = "select exists (select from clusters) or exists (select from objects where kind = 'rule')";
        Ok(sqlx::query_scalar(query).fetch_one(&self.pool).await?)
    }

    /// Starts a new epoch in which the objects from Kubernetes are those that limiters already enforce, each with
    /// the end of its Shadow period. The new epoch then makes each operator sync again.
    ///
    /// Unless `published` is `whole`, an object that is missing from it is kept.
    pub async fn begin_epoch(&self, published: Vec<(Draft, Option<Timestamp>)>, whole: bool) -> Result<()> {
        let mut change = self.change(Actor::System).await?;
        let reason = "The database was wiped or restored";
        change.called("recovered").because(reason);
        let shadows: HashMap<_, _> = published.iter().map(|(draft, until)| (draft.id.clone(), *until)).collect();
        if whole {
            let stored = sqlx::query_scalar("select id from objects where cluster is not null and published");
            let mut stale: Vec<String> = stored.fetch_all(change.connection()).await?;
            stale.retain(|id| !shadows.contains_key(id));
            change.remove(&stale).await?;
        }
        change.put(&published.into_iter().map(|(draft, _)| draft).collect::<Vec<_>>()).await?;

        let (ids, ends): (Vec<_>, Vec<_>) = shadows.into_iter().map(|(id, end)| (id, end.map(ToSqlx::to_sqlx))).unzip();
        sqlx::query(
            "update objects set shadow_until = shadow.until from unnest($1::text[], $2::timestamptz[]) shadow (id, until)
             where objects.id = shadow.id and shadow_until is distinct from shadow.until",
        )
        .bind(ids)
        .bind(ends)
        .execute(change.connection())
        .await?;

        let renew = sqlx::query_scalar("update state set epoch = gen_random_uuid() returning epoch");
        let epoch: String = renew.fetch_one(change.connection()).await?;
        let note =
            Note { action: "started", kind: "epoch", name: Some(&epoch), reason: Some(reason), ..Note::default() };
        change.note(note).await?;
        change.commit().await.map(drop)
    }

    /// Forgets old revisions and limiters that are long gone. The audit log is kept.
    pub async fn prune_history(&self) -> Result<()> {
        let statements = "
            delete from revisions
            where revision < (select revision - 1000 from state) and committed_at < now() - interval '30 days';
            delete from limiters where seen_at < now() - interval '10 minutes'";
        sqlx::raw_sql(statements).execute(&self.pool).await?;
        Ok(())
    }
}

impl Change {
    /// Whether this change continues the history in which the caller last read.
    pub async fn follows(&mut self, known: &Position) -> Result<bool> {
        has_been_at(self.connection(), known.revision, &known.stamp).await
    }
}

async fn position(from: impl PgExecutor<'_>) -> Result<Position> {
    let query = "select epoch, revision, stamp from state join revisions using (revision)";
    Ok(sqlx::query_as(query).fetch_one(from).await?)
}

async fn has_been_at(from: impl PgExecutor<'_>, revision: i64, stamp: &str) -> Result<bool> {
    let query = "select exists (select from revisions where revision = $1 and stamp = $2)";
    Ok(sqlx::query_scalar(query).bind(revision).bind(stamp).fetch_one(from).await?)
}
