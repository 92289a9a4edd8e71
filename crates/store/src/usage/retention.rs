//! Forgetting usage that is too old, and samples past their cap.

use super::Facet;
use crate::{Result, Store};

/// The most callers, and the most denials, that are kept of customers, and again of those who name none.
/// Kept apart, an anonymous flood does not push out what support needs.
const SAMPLES: i32 = 200_000;
/// Rows that one statement deletes from the largest table, so that usage is never held up for long.
const STEP: u64 = 50_000;

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub hourly_days: i32,
    pub daily_days: i32,
    pub denial_days: i32,
}

impl Store {
    pub async fn prune_usage(&self, keep: Retention) -> Result<()> {
        // A month is kept until its last day has gone.
        let hours = [2, keep.hourly_days * 24, keep.daily_days * 24, (keep.daily_days + 31) * 24];
        for (grain, hours) in ["minute", "hour", "day", "month"].into_iter().zip(hours) {
            let old = "delete from usage where ctid = any(array(
                           select ctid from usage where grain = $1 and start < now() - make_interval(hours => $2)
                           order by start limit $3))";
            let step = || sqlx::query(old).bind(grain).bind(hours).bind(STEP as i64).execute(&self.pool);
            while step().await?.rows_affected() == STEP {}
        }

        let mut write = self.write_usage().await?;
        let gaps = [Facet::Dropped, Facet::Overflow];
        let charts = [Facet::Checks, Facet::Degraded, Facet::Latency, Facet::Rule];
        for facet in gaps.into_iter().chain(charts).chain(Facet::RANKINGS) {
            // Gaps qualify the usage, and so last as long. The rest serves charts of up to 30 days.
            let (hourly, daily) =
                if gaps.contains(&facet) { (keep.hourly_days, keep.daily_days + 31) } else { (8, 31) };
            for (grain, hours) in [("minute", 2), ("hour", hourly * 24), ("day", daily * 24)] {
                let old = "delete from tallies where facet = $1 and grain = $2 and start < now() - make_interval(hours => $3)";
                sqlx::query(old).bind(facet.as_str()).bind(grain).bind(hours).execute(&mut *write.0).await?;
            }
        }
        for (statement, number) in [
            ("delete from denials where at < now() - make_interval(days => $1)", keep.denial_days),
            ("delete from callers where seen_at < now() - make_interval(days => $1)", keep.hourly_days),
            ("delete from customers where seen_at < now() - make_interval(days => $1)", keep.hourly_days),
            ("delete from usage_sources where seen_at < now() - make_interval(days => $1)", keep.daily_days),
            ("delete from quotas where greatest(resets_at, seen_at) < now() - make_interval(days => $1)", 1),
        ] {
            sqlx::query(statement).bind(number).execute(&mut *write.0).await?;
        }
        for statement in [
            "delete from denials where (customer is null) = $1 and id <=
                 (select id from denials where (customer is null) = $1 order by id desc offset $2 limit 1)",
            "delete from callers where (customer is null) = $1 and seen_at <=
                 (select seen_at from callers where (customer is null) = $1 order by seen_at desc offset $2 limit 1)",
        ] {
            for anonymous in [true, false] {
                sqlx::query(statement).bind(anonymous).bind(SAMPLES).execute(&mut *write.0).await?;
            }
        }
        let orphans =
            "delete from override_uses where not exists (select from objects where objects.id = override_uses.id)";
        sqlx::query(orphans).execute(&mut *write.0).await?;
        write.commit().await
    }
}
