//! The log of sampled denials.

use axum::Json;
use axum::extract::State;
use weir_api::admin::{Denial, DenialPage, DenialQuery};
use weir_store::usage::DenialFilter;

use super::Admin;
use super::error::Result;
use super::input::{Paging, Query};
use super::subjects::{parse_term, term};

pub async fn list(State(admin): State<Admin>, Query(query): Query<DenialQuery>) -> Result<Json<DenialPage>> {
    let paging = Paging::new(query.cursor.as_deref(), query.limit)?;
    let subject =
        query.value.map(|value| admin.subject_in_url("value", query.attribute.as_deref(), &value)).transpose()?;
    let subject = subject.map(|subject| term(&subject.attribute, &subject.value));
    let filter = DenialFilter {
        subject: subject.as_deref(),
        domain: query.domain.as_deref(),
        rule: query.rule.as_deref(),
        enforced: query.enforced,
        before: paging.after,
        limit: paging.to_fetch(),
    };
    let mut rows = admin.store.denials(filter).await?;
    let next_cursor = paging.cut(&mut rows, |row| row.id);
    let items = rows.into_iter().map(|row| Denial {
        id: row.id,
        at: row.at,
        domain: row.domain,
        rule: row.rule,
        enforced: row.enforced,
        count: row.count,
        subject: row.subjects.first().and_then(|term| parse_term(term)),
        attributes: row.attributes,
        retry_after_seconds: row.retry_after_seconds,
        degraded: row.degraded,
        explanation: row.explanation,
    });
    Ok(Json(DenialPage { items: items.collect(), next_cursor }))
}
