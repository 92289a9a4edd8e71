//! What an override would change, worked out by the evaluator on a copy of the rule set.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use jiff::Timestamp;
use weir_api::admin::{LimitInForce, OverridePreview, RulePreview};
use weir_bus::questions::{Counter, unseal};
use weir_core::{OverrideSpec, Rule, Shape};

use super::auth::Who;
use super::counters::{counter, known_attributes};
use super::error::Result;
use super::input::Body;
use super::subjects::subject;
use super::{Admin, explain, overrides};

const RULES: usize = 100;

pub async fn preview(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Body(spec): Body<OverrideSpec>,
) -> Result<Json<OverridePreview>> {
    // People look at the effect before they write the reason.
    let reason = if spec.reason.trim().is_empty() { "Preview".to_owned() } else { spec.reason.clone() };
    let grant = Arc::new(admin.validate(overrides::new_meta(), OverrideSpec { reason, ..spec })?);
    let (spec, now) = (grant.spec(), Timestamp::now());
    let before = admin.catalog().await?.set;
    let mut after = before.edit();
    after.put_override(grant.clone());
    let after = after.finish();

    let who = admin.who(subject(grant.attribute(), &admin.seal(grant.attribute(), &spec.customer))).await?;
    let mut counters = admin.counters_of(&before, &who).await?;
    counters.retain(|(domain, _), _| *domain == spec.domain && who.last_seen_at.is_some());
    if counters.is_empty() || !spec.rules.is_empty() {
        for rule in before.rules_covered_by(&grant).take(RULES) {
            counters.entry((rule.domain().to_owned(), rule.name().to_owned())).or_default();
        }
    }
    let start = spec.starts_at.map_or(now, |start| start.max(now));
    let compare = |((domain, name), counters): ((String, String), Vec<Counter>)| {
        let rule = before.rule(&domain, &name)?;
        let counter = counters.into_iter().next().unwrap_or_else(|| counter(rule, known_attributes(&who)));
        let limit = |set, at| explain::standing(set, &counter, at).map(|(_, limit)| limit);
        let (was, will_be) = (limit(&before, start)?, limit(&after, start)?);
        let changed = will_be.override_id.as_ref() == Some(&grant.meta().id) && will_be.text != was.text;
        let end = spec.expires_at.filter(|_| changed);
        let when_it_ends = end.and_then(|end| when_it_ends(rule, &counter, end, &will_be, &limit(&before, end)?));
        Some(RulePreview { domain, rule: name, before: was, after: will_be, changed, when_it_ends })
    };
    let mut rules: Vec<_> = counters.into_iter().filter_map(compare).collect();
    rules.sort_by_key(|rule| !rule.changed);
    let refusal = admin.may_grant(&asker, &grant, &before).err().map(|error| error.detail);
    let (findings, hidden_by) = overrides::findings(&before, &grant);
    Ok(Json(OverridePreview { rules, findings, hidden_by, refusal }))
}

/// A calendar quota keeps what was used under the override, so its end can lock a customer out for weeks.
fn when_it_ends(
    rule: &Rule,
    counter: &Counter,
    end: Timestamp,
    during: &LimitInForce,
    then: &LimitInForce,
) -> Option<String> {
    let Shape::Calendar { ends } = rule.quota(rule.limits(), &unseal(&counter.attributes), end).shape else {
        return None;
    };
    let text = &then.text;
    if end.as_microsecond() == ends[0] as i64 {
        return Some(format!("It ends just as the quota resets, so the next period starts fresh with {text}."));
    }
    let resets = Timestamp::from_microsecond(ends[1] as i64).ok()?.strftime("%-d %b %Y, %H:%M UTC");
    Some(match (during.limit, then.limit) {
        (None, _) => format!("The quota returns to {text}. Requests made while exempt do not count against it."),
        (Some(during), Some(then)) if during > then => format!(
            "The quota returns to {text}, and what has been used stays counted. If that is more, the customer is \
             denied until the quota resets on {resets}. End the override at that time to avoid this."
        ),
        _ => format!("The quota returns to {text}, and what has been used stays counted until {resets}."),
    })
}
