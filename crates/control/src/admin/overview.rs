//! The whole installation at a glance.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use weir_api::admin::{
    Latency, LimiterPod, Limiters, NamedDenials, Offender, Overview, OverviewPoint, Range, RangeQuery, RedisStatus,
    RuleDenials, Subject, UsageGaps,
};
use weir_store::usage::{Facet, Grain, OVERFLOW, Ranked};

use super::Admin;
use super::charts::Periods;
use super::error::Result;
use super::input::Query;
use super::subjects::parse_term;

const TOP: i64 = 10;

/// Checks by the most microseconds that they took.
type Histogram = BTreeMap<u32, i64>;

pub async fn overview(State(admin): State<Admin>, Query(query): Query<RangeQuery>) -> Result<Json<Overview>> {
    let (store, now) = (&admin.store, Timestamp::now());
    let periods = Periods::new(query.range, now);
    let most_denied = |facet| store.most_denied(periods.of(facet), true, TOP);
    let (rules, plans, routes, keys, paying) = tokio::try_join!(
        most_denied(Facet::Rule),
        most_denied(Facet::Plan),
        most_denied(Facet::Route),
        most_denied(Facet::Key),
        most_denied(Facet::Paying),
    )?;
    let tallies = |facet| store.tallies(periods.of(facet));
    let (checks, degraded, latencies) =
        tokio::try_join!(tallies(Facet::Checks), tallies(Facet::Degraded), tallies(Facet::Latency))?;

    let (checks, totals) = periods.series(&checks);
    let (degraded, all_degraded) = periods.series(&degraded);
    let (mut histograms, mut whole) = (vec![Histogram::new(); checks.len()], Histogram::new());
    for tally in latencies {
        if let (Some(index), Ok(micros)) = (periods.index(tally.start), tally.name.parse()) {
            histograms[index].insert(micros, tally.allowed);
            *whole.entry(micros).or_default() += tally.allowed;
        }
    }
    let series = checks.iter().zip(degraded).zip(&histograms).map(|((checks, degraded), histogram)| OverviewPoint {
        at: checks.at,
        allowed: checks.allowed,
        denied: checks.denied,
        degraded: degraded.allowed,
        latency: latency(histogram),
    });
    let named = |rows: Vec<Ranked>| {
        let name = |name: String| Some(name).filter(|name| name != OVERFLOW);
        rows.into_iter().map(|row| NamedDenials { name: name(row.name), denied: row.denied }).collect()
    };
    let by_rule = |row: Ranked| RuleDenials { domain: row.domain, rule: row.rule, denied: row.denied };
    Ok(Json(Overview {
        checks_per_second: checks_per_second(&admin, now).await?,
        totals,
        degraded: all_degraded.allowed,
        latency: latency(&whole),
        step_seconds: periods.step.as_secs(),
        series: series.collect(),
        denials_by_rule: rules.into_iter().map(by_rule).collect(),
        denials_by_plan: named(plans),
        denials_by_route: named(routes),
        top_offenders: offenders(&admin, keys).await?,
        paying_limited: offenders(&admin, paying).await?,
        gaps: gaps(&admin, periods.grain, periods.starts[0], now).await?,
    }))
}

async fn checks_per_second(admin: &Admin, now: Timestamp) -> Result<f64> {
    let mut minutes = Periods::new(Some(Range::Hour), now);
    minutes.starts.drain(..minutes.starts.len() - 2);
    let (_, totals) = minutes.series(&admin.store.tallies(minutes.of(Facet::Checks)).await?);
    Ok((totals.allowed + totals.denied) as f64 / now.duration_since(minutes.starts[0]).as_secs_f64())
}

fn latency(histogram: &Histogram) -> Option<Latency> {
    let total: i64 = histogram.values().sum();
    let quantile = |share: f64| {
        let mut below = 0;
        let (micros, _) = histogram.iter().find(|(_, checks)| {
            below += **checks;
            below as f64 >= share * total as f64
        })?;
        Some(f64::from(*micros) / 1000.0)
    };
    Some(Latency { p50_ms: quantile(0.5)?, p99_ms: quantile(0.99)? })
}

pub async fn gaps(admin: &Admin, grain: Grain, from: Timestamp, to: Timestamp) -> Result<UsageGaps> {
    let gaps = admin.store.usage_gaps(grain, from, to).await?;
    let weir_store::usage::UsageGaps { overflow_checks, dropped_checks, missing_batches } = gaps;
    Ok(UsageGaps { overflow_checks, dropped_checks, missing_batches })
}

/// Rows of a ranking of subjects, with the customer and plan that each was last seen with.
pub async fn offenders(admin: &Admin, rows: Vec<Ranked>) -> Result<Vec<Offender>> {
    let subjects: Vec<Option<Subject>> = rows.iter().map(|row| parse_term(&row.name)).collect();
    let known = admin.describe_subjects(subjects.iter().flatten().cloned().collect()).await?;
    let offender = |(row, subject): (Ranked, Option<Subject>)| {
        let known = known.iter().find(|known| Some(&known.subject) == subject.as_ref());
        Offender {
            overflow: row.name == OVERFLOW,
            customer: known.and_then(|known| known.customer.clone()),
            plan: known.and_then(|known| known.plan.clone()),
            subject,
            domain: row.domain,
            rule: row.rule,
            denied: row.denied,
            would_deny: row.would_deny,
        }
    };
    Ok(rows.into_iter().zip(subjects).map(offender).collect())
}

pub async fn limiters(State(admin): State<Admin>) -> Result<Json<Limiters>> {
    let (position, live) = tokio::try_join!(admin.store.position(), admin.store.live_limiters())?;
    let redis = admin.bus.redis_state().await.ok().flatten().map(|redis| RedisStatus {
        healthy: redis.healthy,
        used_memory_bytes: redis.used_memory,
        max_memory_bytes: redis.max_memory,
    });
    let pods = live.into_iter().map(|limiter| LimiterPod {
        current: limiter.has_reached(&position.epoch, position.revision),
        name: limiter.name,
        region: limiter.region,
        version: limiter.version,
        revision: limiter.revision,
        redis_healthy: limiter.redis_up != Some(false),
        last_seen_at: limiter.seen_at,
    });
    Ok(Json(Limiters { revision: position.revision, pods: pods.collect(), redis }))
}
