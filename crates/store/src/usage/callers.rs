//! Finding customers and callers, and their denials.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use sqlx::{FromRow, QueryBuilder};

use crate::admin::{MaybeTime, narrow, starting_with};
use crate::{Result, Store};

#[derive(Clone, Debug, FromRow)]
pub struct CustomerRow {
    pub name: String,
    pub plan: Option<String>,
    pub paying: bool,
    /// To within a minute.
    #[sqlx(try_from = "jiff_sqlx::Timestamp")]
    pub seen_at: Timestamp,
}

/// A recent request to one counter, filed under one of its attributes.
#[derive(Clone, Debug, FromRow, Serialize)]
pub struct CallerRow {
    pub attribute: String,
    pub value: String,
    pub counter: String,
    pub domain: String,
    pub rule: String,
    pub customer: Option<String>,
    #[sqlx(json)]
    pub attributes: BTreeMap<String, String>,
    #[sqlx(try_from = "jiff_sqlx::Timestamp")]
    pub seen_at: Timestamp,
    #[sqlx(try_from = "MaybeTime")]
    pub denied_at: Option<Timestamp>,
}

#[derive(Clone, Debug, FromRow)]
pub struct DenialRow {
    pub id: i64,
    #[sqlx(try_from = "jiff_sqlx::Timestamp")]
    pub at: Timestamp,
    pub domain: String,
    pub rule: String,
    pub enforced: bool,
    pub count: i64,
    pub subjects: Vec<String>,
    #[sqlx(json)]
    pub attributes: BTreeMap<String, String>,
    pub retry_after_seconds: Option<i64>,
    pub degraded: bool,
    pub explanation: String,
}

#[derive(Debug, Default)]
pub struct DenialFilter<'a> {
    /// `attribute value`.
    pub subject: Option<&'a str>,
    pub domain: Option<&'a str>,
    pub rule: Option<&'a str>,
    pub enforced: Option<bool>,
    pub before: Option<i64>,
    pub limit: i64,
}

impl Store {
    pub async fn customers(&self, names: &[&str]) -> Result<Vec<CustomerRow>> {
        Ok(sqlx::query_as("select * from customers where name = any($1)").bind(names).fetch_all(&self.pool).await?)
    }

    /// The attributes and values that start with `prefix`, in any case: up to `limit` each from customers, callers and
    /// overrides. The attribute is `None` for the installation's customer attribute.
    pub async fn subjects_starting(&self, prefix: &str, limit: i64) -> Result<Vec<(Option<String>, String)>> {
        let query = sqlx::query_as(
            "(select null, name from customers where lower(name) like $1 order by lower(name) using ~<~ limit $2)
             union all
             (select attribute, value from callers where lower(value) like $1 group by lower(value), attribute, value
              order by lower(value) using ~<~ limit $2)
             union all
             (select spec ->> 'attribute', customer from objects where lower(customer) like $1 and customer is not null
              order by lower(customer) using ~<~ limit $2)",
        );
        Ok(query.bind(starting_with(prefix)).bind(limit).persistent(false).fetch_all(&self.pool).await?)
    }

    /// For each attribute and value, its latest caller, with the time of its latest denial under any rule.
    pub async fn latest_callers(&self, subjects: &[(&str, &str)]) -> Result<Vec<CallerRow>> {
        let (attributes, values): (Vec<&str>, Vec<&str>) = subjects.iter().copied().unzip();
        let query = sqlx::query_as(
            "select latest.* from unnest($1::text[], $2::text[]) wanted (attribute, value), lateral (
                 select attribute, value, counter, domain, rule, customer, attributes, seen_at,
                        max(denied_at) over () as denied_at
                 from callers where (attribute, value) = (wanted.attribute, wanted.value)
                 order by seen_at desc limit 1
             ) latest",
        );
        Ok(query.bind(attributes).bind(values).fetch_all(&self.pool).await?)
    }

    /// Up to `each` callers for each rule that the subject has met: those denied in the last hour, then the latest.
    pub async fn callers_of(&self, attribute: &str, value: &str, each: i64, limit: i64) -> Result<Vec<CallerRow>> {
        let query = sqlx::query_as(
            "select * from (
                 select *, row_number() over (
                     partition by domain, rule
                     order by coalesce(denied_at > now() - interval '1 hour', false) desc, seen_at desc
                 ) as place
                 from callers where attribute = $1 and value = $2
             ) placed
             where place <= $3 order by place, seen_at desc limit $4",
        );
        Ok(query.bind(attribute).bind(value).bind(each).bind(limit).fetch_all(&self.pool).await?)
    }

    /// Newest first.
    pub async fn denials(&self, filter: DenialFilter<'_>) -> Result<Vec<DenialRow>> {
        let mut query = QueryBuilder::new("select * from denials where id < ");
        query.push_bind(filter.before.unwrap_or(i64::MAX));
        narrow(&mut query, [("domain =", filter.domain), ("rule =", filter.rule)]);
        if let Some(enforced) = filter.enforced {
            query.push(" and enforced = ").push_bind(enforced);
        }
        match filter.subject {
            // The `+ 0` keeps Postgres from walking all denials by id in the hope of meeting a rare subject.
            Some(subject) => query.push(" and subjects @> ").push_bind([subject]).push(" order by id + 0 desc limit "),
            None => query.push(" order by id desc limit "),
        };
        query.push_bind(filter.limit);
        self.list(query).await
    }
}
