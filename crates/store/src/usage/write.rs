//! Applying batches of usage, each once.

use std::collections::HashSet;

use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use serde::Serialize;
use sqlx::PgTransaction;
use sqlx::types::Json;

use super::{CallerRow, CustomerRow, Facet, QuotaRow, Spending, Tally};
use crate::change::column;
use crate::{Result, Store};

/// A ranking keeps, for each rule and period, this many of its largest rows...
const LARGEST: i64 = 100;
/// ...and this many of its most recent, so that a newcomer has time to climb.
const MOST_RECENT: i64 = 200;

#[derive(Debug, Serialize)]
pub struct NewDenial {
    pub at: Timestamp,
    pub domain: String,
    pub rule: String,
    pub enforced: bool,
    pub count: i64,
    pub customer: Option<String>,
    pub subjects: Vec<String>,
    pub attributes: std::collections::BTreeMap<String, String>,
    pub retry_after_seconds: Option<i64>,
    pub degraded: bool,
    pub explanation: String,
}

/// A transaction that writes usage. Only one runs at a time, so caps are exact and replicas cannot deadlock.
pub struct UsageWrite(pub(super) PgTransaction<'static>);

impl Store {
    pub async fn write_usage(&self) -> Result<UsageWrite> {
        // The lock is "weiruse" in ASCII. The timeout keeps a frozen replica from holding it.
        let begin = "begin; set local idle_in_transaction_session_timeout = '30s';
                     set local plan_cache_mode = force_custom_plan;
                     select pg_advisory_xact_lock(x'77656972757365'::bigint)";
        Ok(UsageWrite(self.pool.begin_with(begin).await?))
    }
}

impl UsageWrite {
    /// Records a batch's number. False if it has been applied before.
    pub async fn claim(&mut self, source: &str, number: i64) -> Result<bool> {
        let claim = sqlx::query(
            "insert into usage_sources as known values ($1, int8multirange(int8range($2, $2, '[]')))
             on conflict (source) do update set applied = known.applied + excluded.applied, seen_at = now()
             where not known.applied @> $2",
        );
        Ok(claim.bind(source).bind(number).execute(&mut *self.0).await?.rows_affected() == 1)
    }

    /// Of these distinct customers, those who are known or for whom there is room: `cap` who pay, and `cap` who do not.
    pub async fn admit(&mut self, customers: &[CustomerRow], cap: i64) -> Result<HashSet<String>> {
        let admitted: Vec<String> = sqlx::query_scalar(include_str!("admit.sql"))
            .bind(column(customers, |customer| customer.name.as_str()))
            .bind(column(customers, |customer| customer.plan.as_deref()))
            .bind(column(customers, |customer| customer.paying))
            .bind(column(customers, |customer| customer.seen_at.to_sqlx()))
            .bind(cap)
            .fetch_all(&mut *self.0)
            .await?;
        Ok(admitted.into_iter().collect())
    }

    pub async fn add_spending(&mut self, rows: &[Spending]) -> Result<()> {
        sqlx::query(include_str!("add_spending.sql"))
            .bind(column(rows, |row| row.tally.start.to_sqlx()))
            .bind(column(rows, |row| row.tally.name.as_str()))
            .bind(column(rows, |row| row.tally.domain.as_str()))
            .bind(column(rows, |row| row.tally.rule.as_str()))
            .bind(column(rows, |row| row.allowed_cost))
            .bind(column(rows, |row| row.denied_cost))
            .bind(column(rows, |row| row.tally.allowed))
            .bind(column(rows, |row| row.tally.denied))
            .bind(column(rows, |row| row.tally.would_deny))
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    pub async fn add_tallies(&mut self, rows: &[(Facet, Tally)]) -> Result<()> {
        sqlx::query(include_str!("add_tallies.sql"))
            .bind(column(rows, |(facet, _)| facet.as_str()))
            .bind(column(rows, |(_, row)| row.start.to_sqlx()))
            .bind(column(rows, |(_, row)| row.domain.as_str()))
            .bind(column(rows, |(_, row)| row.rule.as_str()))
            .bind(column(rows, |(_, row)| row.name.as_str()))
            .bind(column(rows, |(_, row)| row.allowed))
            .bind(column(rows, |(_, row)| row.denied))
            .bind(column(rows, |(_, row)| row.would_deny))
            .execute(&mut *self.0)
            .await?;
        let ranked: Vec<_> = rows.iter().filter(|(facet, _)| Facet::RANKINGS.contains(facet)).collect();
        sqlx::query(include_str!("trim_rankings.sql"))
            .bind(column(&ranked, |(facet, _)| facet.as_str()))
            .bind(column(&ranked, |(_, row)| row.start.to_sqlx()))
            .bind(column(&ranked, |(_, row)| row.domain.as_str()))
            .bind(column(&ranked, |(_, row)| row.rule.as_str()))
            .bind(LARGEST)
            .bind(MOST_RECENT)
            .execute(&mut *self.0)
            .await?;
        Ok(())
    }

    /// Takes readings in any order.
    pub async fn set_quotas(&mut self, rows: &[QuotaRow]) -> Result<()> {
        self.run_on(rows, include_str!("set_quotas.sql")).await
    }

    pub async fn set_callers(&mut self, rows: &[CallerRow]) -> Result<()> {
        self.run_on(
            rows,
            "insert into callers as known
             select distinct on (value, attribute, counter) attribute, value, counter, domain, rule, customer, attributes,
                    seen_at, max(denied_at) over (partition by value, attribute, counter)
             from jsonb_populate_recordset(null::callers, $1) order by value, attribute, counter, seen_at desc
             on conflict (value, attribute, counter) do update
             set attributes = excluded.attributes, seen_at = excluded.seen_at,
                 denied_at = greatest(known.denied_at, excluded.denied_at)
             where excluded.seen_at >= known.seen_at",
        )
        .await
    }

    pub async fn add_denials(&mut self, rows: &[NewDenial]) -> Result<()> {
        self.run_on(
            rows,
            "insert into denials (at, domain, rule, enforced, count, customer, subjects, attributes,
                                  retry_after_seconds, degraded, explanation)
             select at, domain, rule, enforced, count, customer, subjects, attributes,
                    retry_after_seconds, degraded, explanation
             from jsonb_populate_recordset(null::denials, $1) order by at",
        )
        .await
    }

    /// Takes each override's id, and when a check used it.
    pub async fn set_override_uses(&mut self, rows: &[(String, Timestamp)]) -> Result<()> {
        self.run_on(
            rows,
            "insert into override_uses as known
             select used ->> 0, max((used ->> 1)::timestamptz) from jsonb_array_elements($1) used group by 1
             on conflict (id) do update set used_at = greatest(known.used_at, excluded.used_at)",
        )
        .await
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }

    /// Runs a statement that reads the rows as a JSON array in `$1`.
    async fn run_on(&mut self, rows: &[impl Serialize + Sync], statement: &'static str) -> Result<()> {
        if !rows.is_empty() {
            sqlx::query(statement).bind(Json(rows)).execute(&mut *self.0).await?;
        }
        Ok(())
    }
}
