//! Rules in plain words, and putting one in Shadow for a time.

use std::ops::Bound;

use axum::extract::{Path, State};
use axum::{Extension, Json};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use weir_api::admin::{
    AuditKind, AuditQuery, Counts, ForcedShadow, RangeQuery, Reason, RuleDetail, RulePage, RuleQuery, RuleSummary,
    ShadowRule,
};
use weir_core::{API_VERSION, RuleSpec};
use weir_store::usage::{Facet, TallyFilter};

use super::auth::{Asker, Who};
use super::catalog::StoredRule;
use super::charts::Periods;
use super::error::{Error, Result};
use super::input::{self, Body, Paging, Query};
use super::{Admin, audit, catalog, overview};

const TOP: i64 = 20;
const HISTORY: u32 = 20;
/// Thirty days, and the hour that a change to winter time adds.
const LONGEST_SHADOW: SignedDuration = SignedDuration::from_hours(30 * 24 + 2);

type RulePath = Path<(String, String)>;

pub async fn list(State(admin): State<Admin>, Query(query): Query<RuleQuery>) -> Result<Json<RulePage>> {
    let paging = Paging::<(String, String)>::new(query.cursor.as_deref(), query.limit)?;
    let catalog = admin.catalog().await?;
    let text = query.q.unwrap_or_default().trim().to_lowercase();
    let wanted = |stored: &&StoredRule| {
        let mut texts = [Some(stored.rule.name()), stored.rule.spec().description.as_deref()].into_iter().flatten();
        query.domain.as_ref().is_none_or(|domain| domain == stored.rule.domain())
            && texts.any(|own| own.to_lowercase().contains(&text))
    };
    let rest = catalog.rules.range((paging.after.clone().map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
    let mut page: Vec<_> = rest.map(|(_, stored)| &**stored).filter(wanted).take(paging.to_fetch() as usize).collect();
    let next_cursor = paging.cut(&mut page, |last| (last.object.domain.clone(), last.object.name.clone()));
    let mut domains: Vec<_> = catalog.rules.keys().map(|(domain, _)| domain).collect();
    domains.dedup();
    let items = summarise(&admin, &page, &Periods::new(query.range, Timestamp::now())).await?;
    Ok(Json(RulePage { items, next_cursor, domains: domains.into_iter().cloned().collect() }))
}

pub async fn detail(
    State(admin): State<Admin>,
    Path((domain, name)): RulePath,
    Query(query): Query<RangeQuery>,
) -> Result<Json<RuleDetail>> {
    let catalog = admin.catalog().await?;
    let (stored, periods) = (catalog.rule(&domain, &name)?, Periods::new(query.range, Timestamp::now()));
    let only = [(&*domain, &*name)];
    let of = |facet| TallyFilter { rules: Some(&only), ..periods.of(facet) };
    let (traffic, denied, would_block) = tokio::try_join!(
        admin.store.tallies(of(Facet::Rule)),
        admin.store.most_denied(of(Facet::Key), true, TOP),
        admin.store.most_denied(of(Facet::Key), false, TOP),
    )?;
    let (kind, object) = (Some(AuditKind::Rule), Some(format!("{domain}/{name}")));
    let history = AuditQuery { kind, object, limit: Some(HISTORY), ..AuditQuery::default() };
    Ok(Json(RuleDetail {
        rule: summarise(&admin, &[stored], &periods).await?.remove(0),
        yaml: manifest(stored)?,
        series: periods.series(&traffic).0,
        top_denied: overview::offenders(&admin, denied).await?,
        would_block: overview::offenders(&admin, would_block).await?,
        history: audit::list(State(admin.clone()), Query(history)).await?.0.items,
    }))
}

pub async fn shadow(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Path(rule): RulePath,
    Body(ShadowRule { until, reason }): Body<ShadowRule>,
) -> Result<Json<RuleSummary>> {
    let now = Timestamp::now();
    if until <= now || until > now + LONGEST_SHADOW {
        return Err(Error::field(
            "until",
            "give a time in the next 30 days; for longer, set mode: Shadow on the resource",
        ));
    }
    set_shadow(&admin, &asker, rule, Some(until), &reason).await
}

pub async fn unshadow(
    State(admin): State<Admin>,
    Extension(asker): Who,
    Path(rule): RulePath,
    Body(Reason { reason }): Body<Reason>,
) -> Result<Json<RuleSummary>> {
    set_shadow(&admin, &asker, rule, None, &reason).await
}

async fn set_shadow(
    admin: &Admin,
    asker: &Asker,
    (domain, name): (String, String),
    until: Option<Timestamp>,
    reason: &str,
) -> Result<Json<RuleSummary>> {
    let (reason, catalog) = (input::text("reason", reason)?, admin.catalog().await?);
    let object = &catalog.rule(&domain, &name)?.object;
    if until.or(object.shadow_until).is_none() {
        return Err(Error::conflict("No admin has put it in Shadow. Its resource decides its mode."));
    }
    let mut change = admin.store.change(asker.actor()).await?;
    change.because(reason).set_shadow(&object.id, until).await?;
    change.commit().await?;
    let (catalog, periods) = (admin.catalog().await?, Periods::new(None, Timestamp::now()));
    Ok(Json(summarise(admin, &[catalog.rule(&domain, &name)?], &periods).await?.remove(0)))
}

async fn summarise(admin: &Admin, rules: &[&StoredRule], periods: &Periods) -> Result<Vec<RuleSummary>> {
    let names: Vec<_> = rules.iter().map(|stored| (stored.rule.domain(), stored.rule.name())).collect();
    let totals = admin.store.totals(TallyFilter { rules: Some(&names), ..periods.of(Facet::Rule) }).await?;
    let (fleet, now) = (admin.fleet().await?, Timestamp::now());
    let mut summaries = Vec::new();
    for StoredRule { object, rule } in rules {
        let mut shadow = None;
        if let Some(until) = object.shadow_until.filter(|&until| until > now) {
            let (by, reason) =
                admin.store.last_shadowing(&object.id).await?.map(|entry| (entry.actor, entry.reason)).unzip();
            shadow =
                Some(ForcedShadow { until, by: by.unwrap_or_default(), reason: reason.flatten().unwrap_or_default() });
        }
        let total = totals.iter().find(|total| total.domain == object.domain && total.rule == object.name);
        summaries.push(RuleSummary {
            domain: object.domain.clone(),
            name: object.name.clone(),
            summary: rule.describe() + &super::explain::cut(admin.factors.borrow().of(rule, now)),
            spec: rule.spec().clone(),
            mode: rule.mode_at(now),
            shadow,
            resource: catalog::resource(object),
            updated_at: object.updated_at,
            rollout: fleet.rollout(object),
            totals: total.map_or_else(Counts::default, |total| Counts {
                allowed: total.allowed,
                denied: total.denied,
                would_deny: total.would_deny,
            }),
        });
    }
    Ok(summaries)
}

fn manifest(StoredRule { object, rule }: &StoredRule) -> Result<String> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Manifest<'a> {
        api_version: &'a str,
        kind: &'a str,
        metadata: std::collections::BTreeMap<&'a str, &'a str>,
        spec: &'a RuleSpec,
    }

    let namespace = object.resource.as_ref().map(|resource| ("namespace", &*resource.namespace));
    let metadata = namespace.into_iter().chain([("name", rule.name())]).collect();
    let manifest = Manifest { api_version: API_VERSION, kind: "RateLimitRule", metadata, spec: rule.spec() };
    serde_saphyr::to_string(&manifest)
        .map_err(|error| Error::unavailable(format!("The rule has no YAML form: {error}.")))
}
