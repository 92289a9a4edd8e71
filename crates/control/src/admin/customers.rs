//! Why a customer is limited, and what they have left.

use std::collections::HashSet;

use axum::extract::State;
use axum::{Extension, Json};
use jiff::Timestamp;
use weir_api::admin::{
    self as api, CustomerDetail, CustomerMatch, CustomerQuery, CustomerRule, DenialQuery, Remaining, RemainingQuery,
    RemainingQuota, Subject,
};
use weir_bus::questions::{Counter, Reading};
use weir_core::{Mode, RuleSet};
use weir_store::usage::{Facet, Tally, TallyFilter, UsageFilter};

use super::auth::Who;
use super::charts::Periods;
use super::counters::{CountersByRule, counter, known_attributes};
use super::error::{Error, Result};
use super::input::Query;
use super::subjects::{subject, term};
use super::{Admin, denials, explain, overrides};

const LATEST_DENIALS: u32 = 20;
const OVERRIDES: i64 = 20;
const CHART_ROWS: i64 = 20_000;

pub async fn detail(State(admin): State<Admin>, Query(query): Query<CustomerQuery>) -> Result<Json<CustomerDetail>> {
    let who = admin.who(admin.subject_in_url("value", query.attribute.as_deref(), &query.value)?).await?;
    let (set, periods) = (admin.catalog().await?.set, Periods::new(query.range, Timestamp::now()));
    let mut counters = admin.counters_of(&set, &who).await?;
    let exact = who.subject.attribute == admin.policy.customer_attribute;
    let traffic = traffic(&admin, &who.subject, exact, &periods, &counters).await?;
    for tally in &traffic {
        counters.entry((tally.domain.clone(), tally.rule.clone())).or_default();
    }
    let Subject { attribute, value } = who.subject.clone();
    let latest = DenialQuery {
        attribute: Some(attribute),
        value: Some(value),
        limit: Some(LATEST_DENIALS),
        ..Default::default()
    };
    let (readings, overrides, denials) = tokio::join!(
        admin.bus.look(counters.values().flatten().cloned().collect()),
        overrides_of(&admin, &who.subject, &counters),
        denials::list(State(admin.clone()), Query(latest)),
    );
    let (readings, live_error) = match readings {
        Ok(readings) => (readings, None),
        Err(error) => (Vec::new(), Some(Error::from(error).detail)),
    };
    let mut rules = present_rules(&set, &who, counters, readings, &periods, &traffic);
    rules.sort_by_key(|rule| {
        let is_spent = rule.counters.first().is_some_and(|counter| counter.remaining == Some(0));
        std::cmp::Reverse((is_spent && rule.mode == Mode::Enforce, rule.totals.denied, rule.totals.allowed))
    });
    Ok(Json(CustomerDetail {
        paying: admin.config.pays(who.plan.as_deref()),
        subject: who.subject,
        customer: who.customer,
        plan: who.plan,
        last_seen_at: who.last_seen_at,
        exact,
        rules,
        overrides: overrides?,
        denials: denials?.0.items,
        live_error,
    }))
}

pub async fn remaining(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Query(query): Query<RemainingQuery>,
) -> Result<Json<RemainingQuota>> {
    let customer = admin.readable_customer(&asker, query.customer.as_deref())?;
    let customer = customer.ok_or_else(|| Error::field("customer", "it is missing; name a customer"))?;
    let who = admin.who(subject(&admin.policy.customer_attribute, &customer)).await?;
    let (set, now) = (admin.catalog().await?.set, Timestamp::now());
    let mut counters = admin.counters_of(&set, &who).await?;
    // What is left on a shared counter tells of other customers, and an address may be shared too.
    let is_own = |name: &String| admin.is_identity(name) && name != weir_core::CLIENT_IP;
    counters.retain(|(domain, name), _| {
        set.rule(domain, name).is_some_and(|rule| rule.key_attributes().iter().any(is_own))
    });
    let readings = admin.bus.look(counters.values().flatten().cloned().collect()).await?;
    let rules = present_rules(&set, &who, counters, readings, &Periods::new(None, now), &[]);
    let items =
        rules.into_iter().filter(|rule| matches!(rule.mode, Mode::Enforce | Mode::Warn)).map(|rule| Remaining {
            remaining: rule.counters.first().and_then(|counter| counter.remaining),
            reset_seconds: rule.counters.first().and_then(|counter| counter.reset_seconds),
            domain: rule.domain,
            rule: rule.rule,
            limit: rule.limit.limit,
            per: rule.limit.per,
        });
    Ok(Json(RemainingQuota { customer, items: items.collect() }))
}

impl Admin {
    pub(super) async fn who(&self, subject: Subject) -> Result<CustomerMatch> {
        Ok(self.describe_subjects(vec![subject]).await?.remove(0))
    }
}

/// `readings` has one for each counter, in order, or none at all.
fn present_rules(
    set: &RuleSet,
    who: &CustomerMatch,
    counters: CountersByRule,
    readings: Vec<Option<Reading>>,
    periods: &Periods,
    traffic: &[Tally],
) -> Vec<CustomerRule> {
    let (now, mut readings, mut rules) = (Timestamp::now(), readings.into_iter(), Vec::new());
    for ((domain, name), counters) in counters {
        let mut read: Vec<_> = counters.into_iter().map(|counter| (counter, readings.next().flatten())).collect();
        read.sort_by_key(|(_, reading)| reading.map_or(i64::MAX, |reading| reading.remaining));
        let Some(rule) = set.rule(&domain, &name) else { continue };
        let emptiest =
            read.first().map_or_else(|| counter(rule, known_attributes(who)), |(counter, _)| counter.clone());
        let Some((mode, limit)) = explain::standing(set, &emptiest, now) else { continue };
        let (series, totals) =
            periods.series(traffic.iter().filter(|tally| tally.domain == domain && tally.rule == name));
        let present = |(Counter { attributes, .. }, reading): (Counter, Option<Reading>)| api::Counter {
            key: rule.key_attributes().iter().filter_map(|name| Some(subject(name, attributes.get(name)?))).collect(),
            attributes,
            capacity: reading.map(|reading| reading.capacity),
            remaining: reading.map(|reading| reading.remaining),
            reset_seconds: reading.map(|reading| reading.reset_seconds),
            degraded: reading.is_some_and(|reading| reading.degraded),
        };
        rules.push(CustomerRule {
            domain,
            rule: name,
            summary: rule.describe(),
            description: rule.spec().description.clone(),
            algorithm: rule.spec().algorithm,
            mode,
            overridable: rule.is_overridable_by(&who.subject.attribute),
            limit,
            counters: read.into_iter().map(present).collect(),
            totals,
            series,
        });
    }
    rules
}

async fn traffic(
    admin: &Admin,
    who: &Subject,
    exact: bool,
    periods: &Periods,
    counters: &CountersByRule,
) -> Result<Vec<Tally>> {
    if !exact {
        let rules: Vec<_> = counters.keys().map(|(domain, name)| (&**domain, &**name)).collect();
        let name = term(&who.attribute, &who.value);
        let filter = TallyFilter { rules: Some(&rules), name: Some(&name), ..periods.of(Facet::Key) };
        return Ok(admin.store.tallies(filter).await?);
    }
    let filter = UsageFilter {
        grain: periods.grain,
        from: periods.starts[0],
        to: Timestamp::now(),
        customer: Some(who.value.clone()),
        domain: None,
        rule: None,
        after: None,
        limit: CHART_ROWS,
    };
    Ok(admin.store.spending(&filter).await?.into_iter().map(|spending| spending.tally).collect())
}

/// The overrides that name the subject, or anything that their requests carry.
async fn overrides_of(admin: &Admin, who: &Subject, counters: &CountersByRule) -> Result<Vec<api::Override>> {
    let carried = counters.values().flatten().flat_map(|counter| &counter.attributes);
    let subjects: HashSet<_> = carried.map(|(name, value)| subject(name, value)).chain([who.clone()]).collect();
    let values: Vec<_> = subjects.iter().map(|subject| subject.value.as_str()).collect();
    let rows = admin.store.overrides_naming(&values, OVERRIDES).await?;
    let mut found = overrides::present_all(admin, rows).await?;
    found.retain(|found| subjects.contains(&found.subject));
    Ok(found)
}
