//! Reading totals, charts and rankings.

use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use serde::Serialize;
use sqlx::{FromRow, Postgres, QueryBuilder};

use super::{Facet, Grain, Spending, Tally};
use crate::admin::narrow;
use crate::change::column;
use crate::{Result, Store};

#[derive(Clone, Debug)]
pub struct UsageFilter {
    pub grain: Grain,
    /// The period that holds it is the first.
    pub from: Timestamp,
    pub to: Timestamp,
    pub customer: Option<String>,
    pub domain: Option<String>,
    pub rule: Option<String>,
    /// The start, customer, domain and rule of the last row of the page before.
    pub after: Option<(Timestamp, String, String, String)>,
    pub limit: i64,
}

#[derive(Clone, Copy, Debug)]
pub struct TallyFilter<'a> {
    pub facet: Facet,
    pub grain: Grain,
    /// The start of each period, up to the one that is under way.
    pub starts: &'a [Timestamp],
    /// Domains and names. All rules if `None`.
    pub rules: Option<&'a [(&'a str, &'a str)]>,
    pub name: Option<&'a str>,
}

/// A tally summed over its periods.
#[derive(Clone, Debug, FromRow)]
pub struct Ranked {
    pub domain: String,
    pub rule: String,
    pub name: String,
    pub allowed: i64,
    pub denied: i64,
    pub would_deny: i64,
}

#[derive(Clone, Debug, FromRow, Serialize)]
pub struct QuotaRow {
    pub customer: String,
    pub domain: String,
    pub rule: String,
    pub counter: String,
    pub used: i64,
    pub quota: i64,
    #[sqlx(try_from = "jiff_sqlx::Timestamp")]
    pub resets_at: Timestamp,
    #[sqlx(try_from = "jiff_sqlx::Timestamp")]
    pub seen_at: Timestamp,
}

#[derive(Clone, Copy, Debug, FromRow)]
pub struct UsageGaps {
    pub overflow_checks: i64,
    pub dropped_checks: i64,
    pub missing_batches: i64,
}

impl TallyFilter<'_> {
    fn query(self, select: &str) -> QueryBuilder<Postgres> {
        self.query_in(select, &[(self.grain, self.starts)])
    }

    /// The same sums from fewer rows: where the periods fill a longer one, that one stands in for them.
    fn sums(self) -> QueryBuilder<Postgres> {
        let (longer, seconds) = match self.grain {
            Grain::Minute => (Grain::Hour, 3600),
            Grain::Hour => (Grain::Day, 86_400),
            Grain::Day | Grain::Month => return self.query(SUMS),
        };
        let begins_longer = |start: &Timestamp| start.as_second() % seconds == 0;
        let leading: Vec<_> = self.starts.iter().copied().take_while(|start| !begins_longer(start)).collect();
        let whole: Vec<_> = self.starts.iter().copied().filter(begins_longer).collect();
        self.query_in(SUMS, &[(self.grain, &leading), (longer, &whole)])
    }

    fn query_in(self, select: &str, periods: &[(Grain, &[Timestamp])]) -> QueryBuilder<Postgres> {
        let mut query = QueryBuilder::new(select);
        query.push(" from tallies where (false");
        for (grain, starts) in periods {
            query.push(" or grain = ").push_bind(grain.as_str());
            query.push(" and start = any(").push_bind(column(starts, |start| start.to_sqlx())).push(")");
        }
        query.push(")");
        narrow(&mut query, [("facet =", Some(self.facet.as_str())), ("name =", self.name)]);
        if let Some(rules) = self.rules {
            // A name can recur in another domain, so this may give more rules than were asked for.
            query.push(" and domain = any(").push_bind(column(rules, |rule| rule.0));
            query.push(") and rule = any(").push_bind(column(rules, |rule| rule.1)).push(")");
        }
        query
    }
}

const SUMS: &str = "select domain, rule, name, sum(allowed)::bigint as allowed, sum(denied)::bigint as denied,
                           sum(would_deny)::bigint as would_deny";

impl Store {
    /// By period, then customer, domain and rule.
    pub async fn spending(&self, filter: &UsageFilter) -> Result<Vec<Spending>> {
        let grain = filter.grain.as_str();
        let mut query = QueryBuilder::new("select *, customer as name from usage where start < ");
        query.push_bind(filter.to.to_sqlx());
        narrow(&mut query, [("grain =", Some(grain)), ("customer =", filter.customer.as_deref())]);
        narrow(&mut query, [("domain =", filter.domain.as_deref()), ("rule =", filter.rule.as_deref())]);
        if let Some((start, customer, domain, rule)) = &filter.after {
            query.push(" and (start, customer, domain, rule) > (");
            query.separated(", ").push_bind(start.to_sqlx()).push_bind(customer).push_bind(domain).push_bind(rule);
        } else {
            query.push(" and start >= date_trunc(").push_bind(grain).push(", ").push_bind(filter.from.to_sqlx());
            query.push(", 'UTC'");
        }
        query.push(") order by start, customer, domain, rule limit ").push_bind(filter.limit);
        self.list(query).await
    }

    pub async fn tallies(&self, filter: TallyFilter<'_>) -> Result<Vec<Tally>> {
        self.list(filter.query("select *")).await
    }

    pub async fn totals(&self, filter: TallyFilter<'_>) -> Result<Vec<Ranked>> {
        let mut query = filter.sums();
        query.push(" group by 1, 2, 3");
        self.list(query).await
    }

    /// Those that were denied most; or, unless `enforced`, that would have been.
    pub async fn most_denied(&self, filter: TallyFilter<'_>, enforced: bool, limit: i64) -> Result<Vec<Ranked>> {
        let measure = if enforced { "denied" } else { "would_deny" };
        let mut query = filter.sums();
        query.push(format_args!(" and {measure} > 0 group by 1, 2, 3 order by {measure} desc, 1, 2, 3 limit "));
        query.push_bind(limit);
        self.list(query).await
    }

    /// The calendar quotas in force of which at least `share` is used, the fullest first.
    pub async fn full_quotas(&self, share: f64, offset: i64, limit: i64) -> Result<Vec<QuotaRow>> {
        let query = sqlx::query_as(
            "select * from quotas
             where share >= $1 and resets_at > now() and (domain, rule) in
                 (select domain, name from objects where kind = 'rule' and published and spec ? 'calendar')
             order by share desc, customer, domain, rule offset $2 limit $3",
        );
        Ok(query.bind(share).bind(offset).bind(limit).fetch_all(&self.pool).await?)
    }

    /// Takes a quota off the list. Its row stays, so that a reading that is still on its way does not put it back.
    pub async fn forget_quota(&self, customer: &str, domain: &str, rule: &str) -> Result<()> {
        let query = sqlx::query(
            "update quotas set used = 0, resets_at = now(), seen_at = greatest(now(), seen_at + interval '1 microsecond')
             where (customer, domain, rule) = ($1, $2, $3)",
        );
        query.bind(customer).bind(domain).bind(rule).execute(&self.pool).await?;
        Ok(())
    }

    /// A missing batch has no time, so those of every limiter that has run since `from` count.
    pub async fn usage_gaps(&self, grain: Grain, from: Timestamp, to: Timestamp) -> Result<UsageGaps> {
        let query = sqlx::query_as(
            "select coalesce(sum(allowed + denied) filter (where facet = 'overflow'), 0)::bigint as overflow_checks,
                    coalesce(sum(allowed + denied) filter (where facet = 'dropped'), 0)::bigint as dropped_checks,
                    (select coalesce(sum(upper(hole) - lower(hole)), 0)::bigint
                     from usage_sources, unnest(int8multirange(int8range(1, upper(applied))) - applied) hole
                     where seen_at >= $3) as missing_batches
             from tallies
             where facet in ('overflow', 'dropped') and grain = $1 and start >= date_trunc($2, $3, 'UTC') and start < $4",
        );
        let tallied = if grain == Grain::Month { Grain::Day } else { grain };
        let query = query.bind(tallied.as_str()).bind(grain.as_str()).bind(from.to_sqlx()).bind(to.to_sqlx());
        Ok(query.fetch_one(&self.pool).await?)
    }
}
