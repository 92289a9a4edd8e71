//! API tokens and sessions. Only their hashes come here.

use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use sqlx::{FromRow, QueryBuilder};

use super::MaybeTime;
use crate::{Actor, Error, Note, Result, Store};

/// A sign-in past this many ends that person's oldest session.
const SESSIONS_EACH: i64 = 100;

/// Whom a live token or session stands for.
#[derive(Clone, Debug, FromRow)]
pub struct Holder {
    pub name: String,
    pub role: String,
    pub customer: Option<String>,
    pub token_id: Option<i64>,
}

pub struct TokenDraft<'a> {
    pub hash: &'a [u8],
    pub name: &'a str,
    pub role: &'a str,
    pub customer: Option<&'a str>,
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Debug, FromRow)]
pub struct TokenRow {
    pub id: i64,
    pub name: String,
    pub role: String,
    pub customer: Option<String>,
    pub created_by: String,
    #[sqlx(try_from = "jiff_sqlx::Timestamp")]
    pub created_at: Timestamp,
    #[sqlx(try_from = "MaybeTime")]
    pub expires_at: Option<Timestamp>,
    #[sqlx(try_from = "MaybeTime")]
    pub last_used_at: Option<Timestamp>,
    #[sqlx(try_from = "MaybeTime")]
    pub revoked_at: Option<Timestamp>,
}

impl Store {
    /// Makes `hash` the first admin token, and revokes any earlier one. One that was revoked stays revoked.
    pub async fn set_first_token(&self, hash: Option<&[u8]>) -> Result<()> {
        sqlx::query(
            "with replaced as (
                 update tokens set revoked_at = now() where first and revoked_at is null and hash is distinct from $1
             )
             insert into tokens (hash, name, role, first, created_by)
             select $1, 'first admin', 'admin', true, 'weir' where $1 is not null
             on conflict (hash) do nothing",
        )
        .bind(hash)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    /// Sets the first admin token if the database has never had it.
    pub async fn restore_first_token(&self, hash: &[u8]) -> Result<()> {
        let known = sqlx::query_scalar("select exists (select from tokens where hash = $1)").bind(hash);
        if known.fetch_one(&self.pool).await? { Ok(()) } else { self.set_first_token(Some(hash)).await }
    }

    pub async fn create_token(&self, actor: &Actor, draft: TokenDraft<'_>) -> Result<TokenRow> {
        let mut transaction = self.pool.begin().await?;
        let token: TokenRow = sqlx::query_as(
            "insert into tokens (hash, name, role, customer, created_by, expires_at)
             values ($1, $2, $3, $4, $5, $6) returning *",
        )
        .bind(draft.hash)
        .bind(draft.name)
        .bind(draft.role)
        .bind(draft.customer)
        .bind(actor.name())
        .bind(draft.expires_at.map(ToSqlx::to_sqlx))
        .fetch_one(&mut *transaction)
        .await?;
        audit(transaction, actor, "created", &token).await?;
        Ok(token)
    }

    pub async fn revoke_token(&self, actor: &Actor, id: i64) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        let revoke =
            sqlx::query_as("update tokens set revoked_at = now() where id = $1 and revoked_at is null returning *");
        let token = revoke.bind(id).fetch_optional(&mut *transaction).await?.ok_or(Error::NotFound)?;
        audit(transaction, actor, "revoked", &token).await
    }

    /// Newest first.
    pub async fn tokens(&self, before: Option<i64>, limit: i64) -> Result<Vec<TokenRow>> {
        let mut query = QueryBuilder::new("select * from tokens where id < ");
        query.push_bind(before.unwrap_or(i64::MAX)).push(" order by id desc limit ").push_bind(limit);
        self.list(query).await
    }

    pub async fn token_holder(&self, hash: &[u8]) -> Result<Option<Holder>> {
        let query = sqlx::query_as(
            "with live as (
                 select * from tokens where hash = $1 and revoked_at is null and coalesce(expires_at > now(), true)
             ), used as (
                 update tokens set last_used_at = now()
                 where id = (select id from live) and coalesce(last_used_at < now() - interval '1 minute', true)
             )
             select 'token:' || name as name, role, customer, id as token_id from live",
        );
        Ok(query.bind(hash).fetch_optional(&self.pool).await?)
    }

    pub async fn session_holder(&self, hash: &[u8]) -> Result<Option<Holder>> {
        let query = sqlx::query_as(
            "select sessions.name, sessions.role, customer, token_id
             from sessions left join tokens on tokens.id = token_id
             where sessions.hash = $1 and sessions.expires_at > now()
               and revoked_at is null and coalesce(tokens.expires_at > now(), true)",
        );
        Ok(query.bind(hash).fetch_optional(&self.pool).await?)
    }

    pub async fn start_session(&self, hash: &[u8], holder: &Holder, hours: i32) -> Result<()> {
        sqlx::query(
            "with ended as (
                 delete from sessions where expires_at <= now()
                     or hash in (select hash from sessions where name = $2 order by expires_at desc offset $6 - 1)
             )
             insert into sessions values ($1, $2, $3, $4, now() + make_interval(hours => $5))",
        )
        .bind(hash)
        .bind(&holder.name)
        .bind(&holder.role)
        .bind(holder.token_id)
        .bind(hours)
        .bind(SESSIONS_EACH)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    pub async fn end_session(&self, hash: &[u8]) -> Result<()> {
        sqlx::query("delete from sessions where hash = $1").bind(hash).execute(&self.pool).await?;
        Ok(())
    }
}

/// Commits a change to a token together with its audit entry.
async fn audit(mut change: sqlx::PgTransaction<'_>, actor: &Actor, action: &str, token: &TokenRow) -> Result<()> {
    let note = Note {
        action,
        kind: "token",
        object_id: Some(&token.id.to_string()),
        name: Some(&token.name),
        customer: token.customer.as_deref(),
        after: Some(serde_json::json!({"role": token.role, "expiresAt": token.expires_at})),
        ..Note::default()
    };
    crate::change::insert_note(&mut *change, None, actor, note).await?;
    Ok(change.commit().await?)
}
