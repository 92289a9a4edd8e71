//! Usage for customers and billing, as JSON and CSV.

use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures::{StreamExt, stream};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use weir_api::admin::{Period, Quota, QuotaPage, QuotaQuery, UsagePage, UsageQuery, UsageRow};
use weir_store::usage::{Grain, OVERFLOW, Spending, UsageFilter};

use super::auth::{Asker, Who};
use super::error::{Error, Result};
use super::input::{Paging, Query};
use super::{Admin, overview};

const CSV_HEADER: &str =
    "start,customer,domain,rule,allowed_cost,denied_cost,allowed_checks,denied_checks,overflow\r\n";
const CSV_PAGE: i64 = 5000;

pub async fn list(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Query(query): Query<UsageQuery>,
) -> Result<Json<UsagePage>> {
    let paging = Paging::new(query.cursor.as_deref(), query.limit)?;
    let filter =
        UsageFilter { after: paging.after.clone(), limit: paging.to_fetch(), ..filter(&admin, &asker, query)? };
    let mut rows = admin.store.spending(&filter).await?;
    let next_cursor = paging.cut(&mut rows, position);
    let gaps = match asker.customer {
        Some(_) => None,
        None => Some(overview::gaps(&admin, filter.grain, filter.from, filter.to).await?),
    };
    let present = |Spending { tally, allowed_cost, denied_cost }| UsageRow {
        start: tally.start,
        customer: Some(tally.name).filter(|name| name != OVERFLOW),
        domain: tally.domain,
        rule: tally.rule,
        allowed_cost,
        denied_cost,
        allowed_checks: tally.allowed,
        denied_checks: tally.denied,
    };
    Ok(Json(UsagePage { items: rows.into_iter().map(present).collect(), next_cursor, gaps }))
}

/// Streams a page at a time. If Postgres fails midway the response breaks off, and so is never taken for whole.
pub async fn export(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Query(query): Query<UsageQuery>,
) -> Result<Response> {
    let filter = filter(&admin, &asker, query)?;
    let first = admin.store.spending(&filter).await?;
    let pages = stream::try_unfold((admin, filter, first), |(admin, mut filter, rows)| async move {
        let Some(last) = rows.last() else { return Ok(None) };
        filter.after = Some(position(last));
        let next = admin.store.spending(&filter).await?;
        anyhow::Ok(Some((csv_lines(&rows)?, (admin, filter, next))))
    });
    let body = axum::body::Body::from_stream(stream::iter([Ok(CSV_HEADER.into())]).chain(pages));
    let headers =
        [(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=\"usage.csv\"")];
    Ok((headers, body).into_response())
}

fn csv_lines(rows: &[Spending]) -> anyhow::Result<Vec<u8>> {
    // Quotes keep a name whole in a spreadsheet that splits at semicolons or tabs.
    let mut csv = csv::WriterBuilder::new()
        .terminator(csv::Terminator::CRLF)
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(Vec::new());
    for Spending { tally, allowed_cost, denied_cost } in rows {
        let [customer, domain, rule] = [&tally.name, &tally.domain, &tally.rule].map(|name| inert(name));
        let overflow = u8::from(tally.name == OVERFLOW);
        csv.serialize((
            tally.start,
            customer,
            domain,
            rule,
            allowed_cost,
            denied_cost,
            tally.allowed,
            tally.denied,
            overflow,
        ))?;
    }
    Ok(csv.into_inner()?)
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula, and before an apostrophe, so that
/// removing one leading apostrophe always gives the name back.
fn inert(text: &str) -> String {
    let formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let guard = if formula || text.starts_with(['\t', '\r', '\n', '\'']) { "'" } else { "" };
    format!("{guard}{text}")
}

fn position(row: &Spending) -> (Timestamp, String, String, String) {
    (row.tally.start, row.tally.name.clone(), row.tally.domain.clone(), row.tally.rule.clone())
}

fn filter(admin: &Admin, asker: &Asker, query: UsageQuery) -> Result<UsageFilter> {
    let now = Timestamp::now();
    let from = match &query.from {
        Some(from) => time("from", from)?,
        None => time("from", &now.strftime("%Y-%m-01").to_string())?,
    };
    // A limiter whose clock is ahead may already be in the next period.
    let to = query.to.as_ref().map_or(Ok(now + SignedDuration::from_hours(1)), |to| time("to", to))?;
    if to <= from {
        return Err(Error::field("to", "it is not after from; periods that start before it are listed"));
    }
    let grain = match query.period.unwrap_or_default() {
        Period::Hour => Grain::Hour,
        Period::Day => Grain::Day,
        Period::Month => Grain::Month,
    };
    let customer = admin.readable_customer(asker, query.customer.as_deref())?;
    Ok(UsageFilter { grain, from, to, customer, domain: query.domain, rule: query.rule, after: None, limit: CSV_PAGE })
}

fn time(field: &str, text: &str) -> Result<Timestamp> {
    // The plus of an offset that was typed into a URL arrives as a space.
    let text = if text.contains('T') { text.trim().replace(' ', "+") } else { text.trim().to_owned() };
    let midnight = || Ok::<_, jiff::Error>(Date::strptime("%F", &text)?.to_zoned(TimeZone::UTC)?.timestamp());
    let time = text.parse().or_else(|_| midnight());
    time.map_err(|_| Error::field(field, "give a date like 2030-06-01, or a time like 2030-06-01T09:00:00Z"))
}

pub async fn quotas(State(admin): State<Admin>, Query(query): Query<QuotaQuery>) -> Result<Json<QuotaPage>> {
    // Shares move with every request, so a page starts at a place, not after a row.
    let paging = Paging::<u32>::new(query.cursor.as_deref(), query.limit)?;
    let (share, skip) = (f64::from(query.percent.unwrap_or(80)) / 100.0, paging.after.unwrap_or(0));
    let mut rows = admin.store.full_quotas(share, skip.into(), paging.to_fetch()).await?;
    let next_cursor = paging.cut(&mut rows, |_| skip.saturating_add(paging.to_fetch() as u32 - 1));
    let items = rows.into_iter().map(|row| Quota {
        customer: row.customer,
        domain: row.domain,
        rule: row.rule,
        used: row.used,
        limit: row.quota,
        resets_at: row.resets_at,
        seen_at: row.seen_at,
    });
    Ok(Json(QuotaPage { items: items.collect(), next_cursor }))
}
