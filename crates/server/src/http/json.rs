//! The JSON API.

use std::time::Duration;

use futures::future::join_all;
use http::StatusCode;
use hyper::body::Incoming;
use serde::de::DeserializeOwned;
use weir_api::check::{CheckRequest, CheckResponse, RuleFigures, RuleKey};
use weir_core::{
    Attributes, Check, DEFAULT_DOMAIN, Decision, Figures, MAX_ATTRIBUTES, MAX_BATCH_CHECKS, MAX_MESSAGE_BYTES,
    NamedKey, Outcome, Part, Phase,
};

use super::reply::{self, Reply};
use crate::limiter::{Interface, Limiter};
use crate::refusal::{Reason, Refusal};
use crate::to_json;

#[derive(Clone, Copy)]
pub enum Call {
    Check,
    Batch,
    Report,
}

pub async fn answer(limiter: &Limiter, call: Call, body: Incoming) -> Result<Reply, Refusal> {
    let body = limiter.reader.read(body, MAX_MESSAGE_BYTES).await?;
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body).trim_ascii_start();
    let phase = match call {
        Call::Batch => return Box::pin(batch(limiter, body)).await,
        // serde would read a list as the object's fields in order.
        _ if !body.starts_with(b"{") => {
            return Err(Refusal::malformed(r#"the body is not a JSON object; send {"attributes": {"plan": "free"}}"#));
        }
        Call::Check => Phase::Check,
        Call::Report => Phase::Report,
    };
    let request: CheckRequest = parse(body)?;
    let decision = limiter.decide(Interface::Http, &mut to_check(&request, phase)?).await?;

    let summary = decision.summary();
    let status = if decision.allowed() { StatusCode::OK } else { StatusCode::TOO_MANY_REQUESTS };
    let mut reply = reply::json(status, to_json(&to_response(&decision, summary, request.detail)));
    decision.add_headers(summary, limiter.shared.header_styles, reply.headers_mut());
    Ok(reply)
}

async fn batch(limiter: &Limiter, body: &[u8]) -> Result<Reply, Refusal> {
    if !body.starts_with(b"[") {
        return Err(Refusal::malformed(r#"the body is not a JSON list; send [{"attributes": {"plan": "free"}}]"#));
    }
    // Counted first, since a megabyte of `{}` would take fifty to hold.
    if parse::<Vec<serde::de::IgnoredAny>>(body)?.len() > MAX_BATCH_CHECKS {
        let detail = format!("the batch is too long; send at most {MAX_BATCH_CHECKS} checks");
        return Err(Refusal::new(Reason::TooLarge, StatusCode::PAYLOAD_TOO_LARGE, detail));
    }
    let requests: Vec<CheckRequest> = parse(body)?;
    // A batch that is refused must have charged nothing.
    let mut checks = Vec::with_capacity(requests.len());
    for (index, request) in requests.iter().enumerate() {
        let mut check = to_check(request, Phase::Check).map_err(|refusal| refusal.in_batch(index))?;
        limiter
            .rehearse(&mut check)
            .map_err(|refusal| if refusal.is_outage() { refusal } else { refusal.in_batch(index) })?;
        checks.push(check);
    }
    let answers = join_all(checks.iter_mut().map(async |check| {
        let decision = limiter.decide(Interface::Http, check).await?;
        Ok(to_response(&decision, decision.summary(), check.detail))
    }));
    let answers: Vec<_> = answers.await.into_iter().collect::<Result<_, Refusal>>()?;
    Ok(reply::json(StatusCode::OK, to_json(&answers)))
}

/// Tracking the path costs time, so only a body that has failed is read that way.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(|error| {
        match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(body)) {
            Err(located) if error.is_data() => Refusal::of_field(Reason::Malformed, located.path().to_string(), error),
            Err(located)
                if located.path().iter().any(|part| !matches!(part, serde_path_to_error::Segment::Unknown)) =>
            {
                let refusal =
                    Refusal::of_field(Reason::Malformed, located.path().to_string(), format!("is not JSON: {error}"));
                Refusal { status: StatusCode::BAD_REQUEST, ..refusal }
            }
            _ => Refusal::malformed(format!("the body is not JSON: {error}")),
        }
    })
}

fn to_check(request: &CheckRequest, phase: Phase) -> Result<Check<'_>, Refusal> {
    if request.attributes.len() > MAX_ATTRIBUTES {
        return Err(Refusal::too_many("attributes"));
    }
    // Room for `route`, `client_ip` and `region`.
    let mut attributes = Attributes::with_capacity(request.attributes.len() + 3);
    for (name, value) in &request.attributes {
        Refusal::if_too_long(value.as_bytes(), || format!("attributes.{name}"))?;
        attributes.insert_text(name, value);
    }
    let keys = match request.keys.as_deref() {
        None => Vec::new(),
        Some([]) => return Err(Refusal::of_field(Reason::Malformed, "keys", "is empty; name a rule, or leave it out")),
        Some(keys) => keys.iter().enumerate().map(named_key).collect::<Result<_, _>>()?,
    };
    Ok(Check {
        domains: request.domain.as_deref().unwrap_or(DEFAULT_DOMAIN).into(),
        keys,
        deadline: request.timeout_ms.map(Duration::from_millis),
        detail: request.detail,
        slots_only: request.slots_only && phase == Phase::Report,
        ..Check::of_parts(vec![Part { attributes, cost: request.cost.unwrap_or(1), phase }])
    })
}

fn named_key((index, RuleKey { rule_id, key }): (usize, &RuleKey)) -> Result<NamedKey<'_>, Refusal> {
    for value in key {
        Refusal::if_too_long(value.as_bytes(), || format!("keys[{index}].key"))?;
    }
    Ok(NamedKey { rule: rule_id.into(), values: key.iter().map(|value| value.as_bytes().into()).collect() })
}

fn to_response(decision: &Decision, summary: Option<(&Outcome, Figures)>, detail: bool) -> CheckResponse {
    let (allowed, figures) = (decision.allowed(), summary.map(|(_, figures)| figures));
    CheckResponse {
        allowed,
        limit: figures.map(|figures| figures.limit),
        remaining: figures.map(|figures| figures.remaining),
        reset_seconds: figures.map(|figures| figures.reset_seconds),
        retry_after_seconds: figures.and_then(|figures| figures.retry_after_seconds),
        rule: summary.map(|(outcome, _)| outcome.rule.name().to_owned()),
        degraded: decision.degraded(),
        warnings: decision.warnings().map(|outcome| outcome.rule.name().to_owned()).collect(),
        request_id: decision.request_id.clone().filter(|_| allowed),
        rules: detail.then(|| decision.outcomes.iter().filter_map(rule_figures).collect()),
    }
}

fn rule_figures(outcome: &Outcome) -> Option<RuleFigures> {
    let figures = outcome.figures().filter(|_| outcome.is_visible())?;
    Some(RuleFigures {
        domain: outcome.rule.domain().to_owned(),
        rule: outcome.rule.name().to_owned(),
        allowed: !outcome.denies(),
        limit: figures.limit,
        remaining: figures.remaining,
        reset_seconds: figures.reset_seconds,
        retry_after_seconds: if outcome.denies() { figures.retry_after_seconds } else { Some(0) },
        degraded: outcome.degraded.is_some(),
    })
}
