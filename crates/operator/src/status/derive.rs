//! Works out the status that a resource should have. Nothing here does I/O.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use weir_core::{Algorithm, Finding, OverrideSpec, RuleSpec, Stage};
use weir_store::{Kind, Limiter, Object, Rollout};

use super::{NO_LIMITERS, ROLLING_OUT, State, Status};
use crate::mirror::Mirror;
use crate::resource::Resource;
use crate::verdict::Refusal;

const MAX_MESSAGE_BYTES: usize = 4096;

pub struct Facts<'a> {
    pub mirror: &'a Mirror,
    pub limiters: &'a [Limiter],
    /// Why the operator cannot sync, in which case the other facts may be old.
    pub failure: Option<&'a str>,
    pub now: Timestamp,
}

/// A status, and the resource whose earlier conditions it continues.
struct Builder<'a> {
    status: Status,
    resource: &'a Resource,
    facts: &'a Facts<'a>,
}

impl Status {
    /// `None` when the status that the resource has is the best that is known.
    pub fn of(id: &str, resource: &Resource, facts: &Facts) -> Option<Self> {
        let is_reported = resource.status.as_ref().is_some_and(|was| was.observed_generation == resource.generation);
        let stored = facts.mirror.own(id).filter(|row| row.resource.as_ref().is_some_and(|of| of.uid == resource.uid));
        let generation = stored.and_then(|row| row.resource.as_ref()).map(|of| of.generation);
        let is_stored = generation == Some(resource.generation);
        match facts.failure {
            Some(_) if is_reported => return None,
            None if resource.verdict.is_ok() && !is_stored => return None,
            _ => {}
        }

        let enforced = stored.filter(|row| !row.outranked);
        let status = Self {
            observed_generation: resource.generation,
            enforced_generation: enforced.and(generation),
            state: State::Scheduled,
            pods: None,
            limit: None,
            mode: None,
            shadow_until: None,
            note: None,
            conditions: Vec::new(),
        };
        let mut builder = Builder { status, resource, facts };
        let rollout = enforced.map(|row| builder.describe(row));
        match (&resource.verdict, stored.filter(|_| is_stored), rollout) {
            (Err(refusal), ..) => builder.refuse(refusal),
            (Ok(_), None, _) => builder.accept_unstored(),
            (Ok(_), Some(row), None) => builder.refuse(&name_conflict(row, facts.mirror)),
            (Ok(_), Some(row), Some(rollout)) => builder.accept(row, rollout),
        }
        Some(builder.status)
    }
}

impl Builder<'_> {
    /// Fills in the fields that tell of the version in force.
    fn describe(&mut self, row: &Object) -> Rollout {
        let (status, now) = (&mut self.status, self.facts.now);
        if let (Kind::Rule, Ok(spec)) = (row.kind, row.rule_spec()) {
            status.state = state(spec.starts_at, spec.expires_at, now);
            status.limit = Some(rule_limit(&spec));
            status.shadow_until = row.shadow_until.filter(|until| now < *until);
            status.mode = Some(spec.mode_when(status.shadow_until.is_some()));
            status.note = status.shadow_until.map(|_| "Shadowed".to_owned());
        } else if let Ok(spec) = row.override_spec() {
            status.state = state(spec.starts_at, spec.expires_at, now);
            status.limit = override_limit(&spec);
        }
        let epoch = self.facts.mirror.position.as_ref().map_or("", |position| &position.epoch);
        let rollout = Rollout::of(&row.id, epoch, row.revision, self.facts.limiters);
        status.pods = Some(format!("{}/{}", rollout.enforcing, rollout.live));
        rollout
    }

    fn refuse(&mut self, refusal: &Refusal) {
        self.status.state = State::Invalid;
        self.status.note = Some(refusal.reason.to_owned());
        self.condition("Accepted", false, refusal.reason, &refusal.message);
        let message = match self.status.enforced_generation {
            Some(generation) => format!("Not accepted; generation {generation} stays in force"),
            None => "Not accepted".to_owned(),
        };
        self.condition("Ready", false, "NotAccepted", &message);
    }

    fn accept_unstored(&mut self) {
        self.status.note = Some("NotStored".to_owned());
        self.condition("Accepted", true, "Accepted", "The spec is valid");
        self.condition("Ready", false, "NotStored", self.facts.failure.unwrap_or_default());
    }

    fn accept(&mut self, row: &Object, rollout: Rollout) {
        self.condition("Accepted", true, "Accepted", "The spec is valid");
        if rollout.is_complete() {
            self.condition("Ready", true, "Enforced", "Every live limiter has this generation");
        } else if rollout.live == 0 {
            let message = "No limiter is reporting; check the limiter pods, weir-control and NATS";
            self.condition("Ready", false, NO_LIMITERS, message);
        } else if self.facts.limiters.iter().any(|limiter| limiter.refused.contains(&row.id)) {
            let message = "A limiter cannot use this spec; its log says why, and it may need an upgrade";
            self.condition("Ready", false, "RefusedByLimiter", message);
        } else {
            self.condition("Ready", false, ROLLING_OUT, "Some limiters do not have this generation yet");
        }

        let set = &self.facts.mirror.set;
        if let Some(granted) = set.override_by_id(&row.id).filter(|_| self.status.state != State::Expired) {
            let findings = set.override_findings(granted, self.facts.now);
            self.status.note = findings.first().map(|finding| finding.reason().to_owned());
            match findings.first() {
                Some(first) => {
                    let messages: Vec<_> = findings.iter().map(Finding::to_string).collect();
                    self.condition("Effective", false, first.reason(), &messages.join(". "));
                }
                None => self.condition("Effective", true, "Effective", "Its rules exist, and no override hides it"),
            }
        }
    }

    fn condition(&mut self, kind: &str, holds: bool, reason: &str, message: &str) {
        let status = if holds { "True" } else { "False" };
        let earlier =
            self.resource.status.as_ref().and_then(|was| was.condition(kind)).filter(|was| was.status == status);
        self.status.conditions.push(Condition {
            type_: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned(),
            observed_generation: Some(self.resource.generation),
            last_transition_time: earlier.map_or(Time(self.facts.now), |was| was.last_transition_time.clone()),
        });
    }
}

fn name_conflict(rule: &Object, mirror: &Mirror) -> Refusal {
    let place = mirror.holder(rule).map(|of| format!(" (namespace {:?}, cluster {:?})", of.namespace, of.cluster));
    let message = format!(
        "metadata.name: an older rule{} has the name {:?} in the domain {:?}; rename this one, or delete that one",
        place.unwrap_or_default(),
        rule.name,
        rule.domain
    );
    Refusal { reason: "NameConflict", message }
}

fn state(starts_at: Option<Timestamp>, expires_at: Option<Timestamp>, now: Timestamp) -> State {
    match Stage::of(starts_at, expires_at, now) {
        Stage::Scheduled => State::Scheduled,
        Stage::Active => State::Active,
        Stage::Expired => State::Expired,
    }
}

fn rule_limit(spec: &RuleSpec) -> String {
    match (spec.algorithm, spec.calendar) {
        (Algorithm::Concurrency, _) => format!("{} at once", spec.limit),
        (_, Some(calendar)) => format!("{}/{calendar}", spec.limit),
        _ => format!("{}/{}", spec.limit, spec.window.as_deref().unwrap_or_default()),
    }
}

fn override_limit(spec: &OverrideSpec) -> Option<String> {
    let multiplier = spec.multiplier.map(|multiplier| format!("x{multiplier}"));
    multiplier.or(spec.limit.map(|limit| limit.to_string())).or(spec.action.map(|action| action.to_string()))
}
