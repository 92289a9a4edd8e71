//! The limit in force, and where it comes from.

use axum::Json;
use axum::extract::State;
use jiff::Timestamp;
use weir_api::admin::{ExplainRequest, ExplainedRule, Explanation, LimitInForce};
use weir_bus::questions::{Counter, unseal};
use weir_core::{DEFAULT_DOMAIN, Effect, MAX_ATTRIBUTES, Mode, Override, OverrideAction, OverrideSpec, Rule, RuleSet};

use super::Admin;
use super::error::{Error, Result};
use super::input::Body;

pub async fn explain(State(admin): State<Admin>, Body(request): Body<ExplainRequest>) -> Result<Json<Explanation>> {
    if request.attributes.len() > MAX_ATTRIBUTES {
        return Err(Error::field("attributes", format!("there are too many; send at most {MAX_ATTRIBUTES}")));
    }
    let (domains, at) =
        (request.domain.as_deref().unwrap_or(DEFAULT_DOMAIN), request.at.unwrap_or_else(Timestamp::now));
    let set = admin.catalog().await?.set;
    let explained = set.explain(domains, &unseal(&request.attributes), at);
    let explained =
        explained.map_err(|_| Error::field("domain", "no rule has this domain; name one that has rules"))?;
    let present = |weir_core::Explanation { rule, result }| ExplainedRule {
        domain: rule.domain().to_owned(),
        rule: rule.name().to_owned(),
        summary: rule.describe(),
        mode: result.as_ref().map_or(rule.mode_at(at), |applies| applies.mode),
        applies: result.is_ok(),
        limit: result
            .as_ref()
            .ok()
            .map(|applies| limit_under(&rule, applies.winning_override.as_deref(), set.factor(&rule, at))),
        reason: match result.map(|applies| applies.missing_key) {
            Ok(None) => "the request matches it".to_owned(),
            Ok(Some(absent)) => {
                format!("it counts by {absent}, which is absent, and onMissingKey is {}", rule.on_missing_key())
            }
            Err(why) => why,
        },
    };
    let mut rules: Vec<_> = explained.into_iter().map(present).collect();
    rules.sort_by_key(|rule| !rule.applies);
    Ok(Json(Explanation { rules }))
}

/// The mode and the limit that a request to this counter meets. `None` while the rule is disabled.
pub fn standing(set: &RuleSet, counter: &Counter, at: Timestamp) -> Option<(Mode, LimitInForce)> {
    let rule = set.rule(&counter.domain, &counter.rule)?;
    let outcome = set.plan(&counter.look(rule), at).ok()?.outcomes.pop()?;
    Some((outcome.mode, limit_under(rule, outcome.winning_override.as_deref(), set.factor(rule, at))))
}

pub fn limit_under(rule: &Rule, winner: Option<&Override>, factor: f64) -> LimitInForce {
    let (limit, text) =
        match winner.map_or(Effect::Limits(rule.limits()), |winner| winner.effect_on(rule)).scaled(factor) {
            Effect::Limits(limits) => (Some(limits.limit), rule.describe_limits(limits)),
            Effect::Exempt => (None, "No limit".to_owned()),
            Effect::Block => (Some(0), "Blocked".to_owned()),
        };
    let own = format!("{} from rule {}", rule.describe_limits(rule.limits()), rule.name());
    let origin = match winner.map(Override::spec) {
        None => own,
        Some(OverrideSpec { multiplier: Some(multiplier), .. }) => format!("{own} × {multiplier}"),
        Some(_) => format!("an override, in place of {own}"),
    };
    let calendar = rule.spec().calendar.map(|calendar| calendar.as_str().to_lowercase());
    LimitInForce {
        limit,
        base_limit: rule.limits().limit,
        per: calendar.or_else(|| rule.spec().window.clone()).unwrap_or_default(),
        text,
        origin: origin + &cut(factor),
        override_id: winner.map(|winner| winner.meta().id.clone()),
        override_reason: winner.map(|winner| winner.spec().reason.clone()),
        override_expires_at: winner.and_then(|winner| winner.spec().expires_at),
    }
}

/// The end of a sentence about a limit: empty unless an adaptive rule is being cut.
pub fn cut(factor: f64) -> String {
    if factor < 1.0 {
        format!(", cut to {:.0}% for now to protect the backend", (factor * 100.0).floor())
    } else {
        String::new()
    }
}

/// What an override does, in a word or a few.
pub fn effect(spec: &OverrideSpec) -> String {
    match (spec.action, spec.limit) {
        (Some(OverrideAction::Exempt), _) => "Exempt".to_owned(),
        (Some(OverrideAction::Block), _) => "Blocked".to_owned(),
        (None, Some(limit)) => format!("{limit} in place of the limit"),
        (None, None) => format!("×{}", spec.multiplier.unwrap_or(1.0)),
    }
}
