//! Lists of overrides, and revoking one.

use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use sqlx::{FromRow, Postgres, QueryBuilder};

use super::{MaybeTime, narrow, starting_with};
use crate::{Change, Object, Result, Store};

#[derive(Clone, Debug, FromRow)]
pub struct OverrideRow {
    #[sqlx(flatten)]
    pub object: Object,
    pub revoked: bool,
    #[sqlx(try_from = "MaybeTime")]
    pub used_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Scheduled,
    Active,
    /// Active, and ends within three days.
    EndingSoon,
    Ended,
}

#[derive(Debug, Default)]
pub struct OverrideFilter<'a> {
    pub stage: Option<Stage>,
    pub customer_prefix: Option<&'a str>,
    pub domain: Option<&'a str>,
    /// The last row of the page before: its end for `EndingSoon` and otherwise its creation, and its id.
    pub after: Option<(Timestamp, String)>,
    pub limit: i64,
}

fn overrides() -> QueryBuilder<Postgres> {
    QueryBuilder::new(
        "select *, (select used_at from override_uses where override_uses.id = objects.id)
         from objects where kind = 'override'",
    )
}

const LIVE: &str = " and not expired and (expires_at is null or expires_at > now())";
const STARTED: &str = " and (starts_at is null or starts_at <= now())";

impl Store {
    pub async fn override_row(&self, id: &str) -> Result<Option<OverrideRow>> {
        let mut query = overrides();
        narrow(&mut query, [("id =", Some(id))]);
        Ok(self.list(query).await?.pop())
    }

    pub async fn overrides(&self, filter: OverrideFilter<'_>) -> Result<Vec<OverrideRow>> {
        let mut query = overrides();
        match filter.stage {
            None => &mut query,
            Some(Stage::Scheduled) => query.push(LIVE).push(" and starts_at > now()"),
            Some(Stage::Active) => query.push(LIVE).push(STARTED),
            Some(Stage::EndingSoon) => {
                query.push(STARTED).push(" and not expired and expires_at between now() and now() + interval '3 days'")
            }
            Some(Stage::Ended) => query.push(" and (expired or expires_at <= now())"),
        };
        let pattern = filter.customer_prefix.map(starting_with);
        narrow(&mut query, [("lower(customer) like", pattern.as_deref()), ("domain =", filter.domain)]);
        let (beyond, order) = match filter.stage {
            Some(Stage::EndingSoon) => (" and (expires_at, id) > (", " order by expires_at, id limit "),
            _ => (" and (created_at, id) < (", " order by created_at desc, id desc limit "),
        };
        if let Some((time, id)) = filter.after {
            query.push(beyond).push_bind(time.to_sqlx()).push(", ").push_bind(id).push(")");
        }
        query.push(order).push_bind(filter.limit);
        self.list(query).await
    }

    /// The overrides that name one of the values: those that have not ended first, then the newest.
    pub async fn overrides_naming(&self, values: &[&str], limit: i64) -> Result<Vec<OverrideRow>> {
        let mut query = overrides();
        query.push(" and customer = any(").push_bind(values).push(") order by expired, created_at desc limit ");
        query.push_bind(limit);
        self.list(query).await
    }
}

impl Change {
    /// Follows the `put` of an override. A revoked one leaves the limiters at once, whatever their clocks say.
    pub async fn mark_revoked(&mut self, id: &str, revoked: bool) -> Result<()> {
        let mark =
            "update objects set revoked = $2, expired = $2 or coalesce(expires_at <= now(), false) where id = $1";
        sqlx::query(mark).bind(id).bind(revoked).execute(self.connection()).await?;
        Ok(())
    }

    pub async fn override_row(&mut self, id: &str) -> Result<Option<OverrideRow>> {
        let mut query = overrides();
        narrow(&mut query, [("id =", Some(id))]);
        Ok(query.build_query_as().fetch_optional(self.connection()).await?)
    }
}
