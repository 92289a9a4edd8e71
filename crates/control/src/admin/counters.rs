//! The counters that a subject's requests reach, and resetting one.

use std::collections::BTreeMap;

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use jiff::SignedDuration;
use weir_api::admin::{AttributeMap, CustomerMatch, ResetCounter, Role};
use weir_bus::questions::Counter;
use weir_bus::usage::PLAN;
use weir_core::RuleSet;
use weir_store::Note;

use super::Admin;
use super::auth::Who;
use super::error::{Error, Result};
use super::input::{self, Body};

const COUNTERS_A_RULE: i64 = 10;
const COUNTERS: i64 = 100;
/// After a change of plan, how long the old plan's counters are still shown.
const OLD_PLAN: SignedDuration = SignedDuration::from_hours(1);

/// By the rule's domain and name.
pub type CountersByRule = BTreeMap<(String, String), Vec<Counter>>;

impl Admin {
    /// From samples of the subject's requests. Without any, the rules that count by the subject's attribute alone.
    pub(super) async fn counters_of(&self, set: &RuleSet, who: &CustomerMatch) -> Result<CountersByRule> {
        let callers =
            self.store.callers_of(&who.subject.attribute, &who.subject.value, COUNTERS_A_RULE, COUNTERS).await?;
        let mut counters = Vec::new();
        for caller in callers {
            let on_other_plan = caller.attributes.get(PLAN).is_some_and(|plan| Some(plan) != who.plan.as_ref());
            let is_old = who.last_seen_at.is_some_and(|latest| latest.duration_since(caller.seen_at) > OLD_PLAN);
            if !(on_other_plan && is_old) {
                counters.push(Counter { domain: caller.domain, rule: caller.rule, attributes: caller.attributes });
            }
        }
        if counters.is_empty() {
            let attributes = known_attributes(who);
            let own = set.rules().filter(|rule| rule.key_attributes() == std::slice::from_ref(&who.subject.attribute));
            // A rule for another plan is not theirs. With no plan known, any could be.
            let own =
                own.filter(|rule| who.plan.as_ref().zip(rule.spec().matches.get(PLAN)).is_none_or(|(a, b)| a == b));
            counters.extend(own.take(COUNTERS as usize).map(|rule| counter(rule, attributes.clone())));
        }
        let mut by_rule = CountersByRule::new();
        for counter in counters {
            let Some(rule) = set.rule(&counter.domain, &counter.rule) else { continue };
            let of_rule = by_rule.entry((counter.domain.clone(), counter.rule.clone())).or_default();
            // Samples from before the rule's key was changed may lack a part of it, or repeat a counter.
            let key = |counter: &Counter| -> Option<Vec<String>> {
                rule.key_attributes().iter().map(|name| counter.attributes.get(name).cloned()).collect()
            };
            if key(&counter).is_some() && of_rule.iter().all(|other| key(other) != key(&counter)) {
                of_rule.push(counter);
            }
        }
        Ok(by_rule)
    }
}

pub fn known_attributes(who: &CustomerMatch) -> AttributeMap {
    let plan = who.plan.clone().map(|plan| (PLAN.to_owned(), plan));
    plan.into_iter().chain([(who.subject.attribute.clone(), who.subject.value.clone())]).collect()
}

pub fn counter(rule: &weir_core::Rule, attributes: AttributeMap) -> Counter {
    Counter { domain: rule.domain().to_owned(), rule: rule.name().to_owned(), attributes }
}

pub async fn reset(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Body(reset): Body<ResetCounter>,
) -> Result<StatusCode> {
    let reason = input::text("reason", &reset.reason)?;
    let catalog = admin.catalog().await?;
    let rule = &catalog.rule(&reset.domain, &reset.rule)?.rule;
    let sealed = |(name, value): (&String, &String)| (name.clone(), admin.seal(name, value));
    let attributes: AttributeMap = reset.attributes.iter().map(sealed).collect();
    let mut key = AttributeMap::new();
    for name in rule.key_attributes() {
        let absent = || Error::field("attributes", format!("the rule counts by {name}; give its value"));
        key.insert(name.clone(), attributes.get(name).ok_or_else(absent)?.clone());
    }
    if asker.role < Role::Admin && !key.keys().any(|name| super::caps::names_a_caller(name)) {
        return Err(Error::forbidden("All callers share this counter, so only an admin may reset it."));
    }
    let customer = attributes.get(&admin.policy.customer_attribute).cloned();
    let note = |action| Note {
        action,
        kind: "counter",
        domain: Some(rule.domain()),
        name: Some(rule.name()),
        customer: customer.as_deref(),
        reason: Some(reason),
        before: Some(serde_json::json!(key)),
        ..Note::default()
    };
    // The log comes first, since a reset cannot be taken back if Postgres then fails or the caller leaves.
    admin.store.note(&asker.actor(), note("reset")).await?;
    let answer = admin.bus.reset(counter(rule, attributes)).await;
    if let Err(error) = answer.map_err(Error::from).and_then(|done| done.map_err(Error::unavailable)) {
        admin.store.note(&asker.actor(), note("reset unconfirmed")).await?;
        return Err(error);
    }
    if let Some(customer) = &customer {
        admin.store.forget_quota(customer, rule.domain(), rule.name()).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}
