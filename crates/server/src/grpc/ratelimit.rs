//! Envoy's `RateLimitService`.

use std::time::Duration;

use bytes::Bytes;
use weir_core::{Calendar, Check, Decision, Figures, HeaderStyles, MAX_ATTRIBUTES, Outcome, REQUEST_ID};

use super::descriptors::{self, Parts};
use super::proto::Pair;
use super::proto::ratelimit::{DescriptorStatus, OK, OVER_LIMIT, RateLimit, Request, Response, Seconds, Struct, Value};
use super::wire::{self, Status};
use crate::gateway::{self, PROBLEM_JSON};
use crate::limiter::{Interface, Limiter};
use crate::net::body::Unread;
use crate::refusal::{Reason, Refusal};

const INTERFACE: Interface = Interface::EnvoyRateLimit;

pub async fn answer(
    limiter: &Limiter,
    message: Result<Bytes, Unread>,
    deadline: Option<Duration>,
) -> Result<Bytes, Status> {
    let request: Request = match wire::decode(message).map_err(|refusal| limiter.refused(INTERFACE, refusal)) {
        Ok(request) => request,
        Err(refusal) if refusal.reason == Reason::TooLarge => return Ok(deny(refusal, 0)),
        Err(refusal) => return Err(refusal.into()),
    };
    let (mut check, of_descriptor) = match descriptors::parts(&request) {
        Ok(Parts { parts, of_descriptor }) => {
            let domains = gateway::domains(&request.domain);
            (Check { domains, deadline, from_gateway: true, ..Check::of_parts(parts) }, of_descriptor)
        }
        Err(refusal) => return refuse(limiter, refusal, &request),
    };
    match limiter.decide(INTERFACE, &mut check).await {
        Ok(decision) => Ok(respond(&decision, &of_descriptor, limiter.shared.header_styles)),
        Err(refusal) => refuse(limiter, refusal, &request),
    }
}

fn refuse(limiter: &Limiter, refusal: Refusal, request: &Request) -> Result<Bytes, Status> {
    match limiter.refused(INTERFACE, refusal) {
        refusal if refusal.is_outage() => Err(refusal.into()),
        refusal => Ok(deny(refusal, request.descriptors.len())),
    }
}

fn respond(decision: &Decision, of_descriptor: &[u128], styles: HeaderStyles) -> Bytes {
    let summary = decision.summary();
    let status_of = |&parts: &u128| {
        let is_reached = |outcome: &&Outcome| outcome.parts & parts != 0;
        let reaches_all = decision.outcomes.iter().all(|outcome| is_reached(&outcome));
        status(if reaches_all { summary } else { Outcome::most_pressing(decision.outcomes.iter().filter(is_reached)) })
    };
    let mut response =
        Response { overall_code: OK, statuses: of_descriptor.iter().map(status_of).collect(), ..Response::default() };
    decision.headers(summary, styles, |name, value| {
        response.response_headers_to_add.push(Pair::header(name.as_str(), value))
    });
    if !decision.allowed() {
        over_limit(&mut response, gateway::denial_body(decision, summary));
    } else if let Some(id) = &decision.request_id {
        let fields = [(REQUEST_ID.to_owned(), Value { string_value: id.clone() })].into();
        response.dynamic_metadata = Some(Struct { fields });
    }
    wire::encode(&response)
}

/// An error would make Envoy let the request through.
fn deny(refusal: Refusal, descriptors: usize) -> Bytes {
    // A caller that reads nothing must not make us hold an answer as large as its request.
    let statuses = (0..descriptors.min(MAX_ATTRIBUTES))
        .map(|_| DescriptorStatus { code: OVER_LIMIT, ..DescriptorStatus::default() });
    let mut response = Response { statuses: statuses.collect(), ..Response::default() };
    over_limit(&mut response, gateway::denial_for(refusal).to_json());
    wire::encode(&response)
}

fn over_limit(response: &mut Response, body: Vec<u8>) {
    response.overall_code = OVER_LIMIT;
    response.response_headers_to_add.push(Pair { key: "content-type".into(), value: PROBLEM_JSON.into() });
    response.raw_body = body;
}

fn status(most_pressing: Option<(&Outcome, Figures)>) -> DescriptorStatus {
    let Some((outcome, figures)) = most_pressing else {
        return DescriptorStatus { code: OK, ..DescriptorStatus::default() };
    };
    let saturate = |amount: u64| u32::try_from(amount).unwrap_or(u32::MAX);
    DescriptorStatus {
        code: if outcome.denies() { OVER_LIMIT } else { OK },
        current_limit: Some(RateLimit { requests_per_unit: saturate(figures.limit), unit: unit(outcome, figures) }),
        limit_remaining: saturate(figures.remaining),
        duration_until_reset: Some(Seconds { seconds: figures.reset_seconds }),
    }
}

/// Envoy's unit for the rule's window, or its UNKNOWN where "this limit in each unit" would not be true.
fn unit(outcome: &Outcome, figures: Figures) -> i32 {
    const SECOND: i32 = 1;
    const MINUTE: i32 = 2;
    const HOUR: i32 = 3;
    const DAY: i32 = 4;
    const MONTH: i32 = 5;
    const WEEK: i32 = 7;
    match (outcome.rule.spec().calendar, outcome.rule.window().map(|window| window.as_millis())) {
        _ if outcome.op.quota.limit as u64 != figures.limit => 0,
        (_, Some(1000)) => SECOND,
        (_, Some(60_000)) => MINUTE,
        (_, Some(3_600_000)) => HOUR,
        (Some(Calendar::Day), _) | (_, Some(86_400_000)) => DAY,
        (Some(Calendar::Week), _) | (_, Some(604_800_000)) => WEEK,
        (Some(Calendar::Month), _) => MONTH,
        _ => 0,
    }
}
