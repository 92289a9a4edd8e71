//! A question to the limiter. Every interface turns its wire types into this, once.

use std::borrow::Cow;
use std::time::Duration;

use crate::{Attributes, DEFAULT_DOMAIN, MAX_AMOUNT};

pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// Also the most parts, and the most named keys, of one check.
pub const MAX_ATTRIBUTES: usize = 128;
pub const MAX_VALUE_BYTES: usize = 64 << 10;
pub const MAX_BATCH_CHECKS: usize = 1000;

#[derive(Clone, Debug)]
pub struct Check<'a> {
    /// One domain, or several with commas between.
    pub domains: Cow<'a, str>,
    /// One for each of Envoy's descriptors, and otherwise just one. A counter that several reach is charged once.
    pub parts: Vec<Part<'a>>,
    /// When there are any, only these rules apply, whatever their `match`.
    pub keys: Vec<NamedKey<'a>>,
    /// How long the caller will wait. LeakyBucket denies what it would have to hold for longer.
    pub deadline: Option<Duration>,
    /// False where nobody will report that the request has ended. Concurrency rules are then skipped.
    pub reports_end: bool,
    /// A gateway would take an error as leave to pass, so its unknown domains are noted in the decision, and
    /// a `costFrom` attribute that is no number is a denial.
    pub from_gateway: bool,
    /// The caller wants fresh figures for each rule, so the blocked cache does not answer.
    pub detail: bool,
    /// Only Concurrency rules apply. A report can then repeat its check's attributes, and charge no cost again.
    pub slots_only: bool,
}

#[derive(Clone, Debug)]
pub struct Part<'a> {
    pub attributes: Attributes<'a>,
    /// 0 is a look. Negative only in a report, where it is a refund.
    pub cost: i64,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// May this go?
    Check,
    /// What happened after the work: charges `costFrom` rules and named keys, and frees a slot. Never denied.
    Report,
    /// Gives `cost` back to every rule that a check with these attributes would charge. Never denied.
    Refund,
}

#[derive(Clone)]
pub struct NamedKey<'a> {
    pub rule: Cow<'a, str>,
    /// One for each attribute of the rule's `key`. Ignored for `[global]`.
    pub values: Vec<Cow<'a, [u8]>>,
}

impl std::fmt::Debug for NamedKey<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("NamedKey").field("rule", &self.rule).finish_non_exhaustive()
    }
}

impl<'a> Check<'a> {
    /// A check of cost 1 in the default domain.
    pub fn new(attributes: Attributes<'a>) -> Self {
        Self::of_parts(vec![Part { attributes, cost: 1, phase: Phase::Check }])
    }

    pub fn of_parts(parts: Vec<Part<'a>>) -> Self {
        Self {
            domains: DEFAULT_DOMAIN.into(),
            parts,
            keys: Vec::new(),
            deadline: None,
            reports_end: true,
            from_gateway: false,
            detail: false,
            slots_only: false,
        }
    }

    pub fn in_domains(self, domains: impl Into<Cow<'a, str>>) -> Self {
        Self { domains: domains.into(), ..self }
    }

    pub fn with_cost(mut self, cost: i64) -> Self {
        self.parts.iter_mut().for_each(|part| part.cost = cost);
        self
    }

    pub fn with_phase(mut self, phase: Phase) -> Self {
        self.parts.iter_mut().for_each(|part| part.phase = phase);
        self
    }

    pub(crate) fn check_bounds(&self) -> Result<(), CheckError> {
        /// `route` and `client_ip` may have been derived.
        const DERIVED: usize = 2;
        let too_many = |field| Err(CheckError::TooMany { field });
        if self.parts.len() > MAX_ATTRIBUTES {
            return too_many("descriptors");
        }
        if self.keys.len() > MAX_ATTRIBUTES {
            return too_many("keys");
        }
        for Part { attributes, cost, phase } in &self.parts {
            let least = if *phase == Phase::Report { -MAX_AMOUNT } else { 0 };
            if !(least..=MAX_AMOUNT).contains(cost) {
                return Err(CheckError::Cost { field: "cost".into(), least });
            }
            if attributes.iter().len() > MAX_ATTRIBUTES + DERIVED {
                return too_many("attributes");
            }
        }
        Ok(())
    }
}

/// A check that cannot be answered. Each message names the field and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CheckError {
    #[error("domain: no rule has the domain {0:.253?}; name a domain that has rules")]
    UnknownDomain(String),
    #[error("keys[{index}].rule_id: there is no rule {rule:.253?} in this domain; check the name and the domain")]
    UnknownRule { index: usize, rule: String },
    #[error("keys[{index}].key: rule {rule:?} counts by [{}]; give one value for each", attributes.join(", "))]
    KeyValues { index: usize, rule: String, attributes: Vec<String> },
    #[error("{field}: is not a cost; use a whole number from {least} to {MAX_AMOUNT}")]
    Cost { field: String, least: i64 },
    #[error("{field}: there are too many; send at most {MAX_ATTRIBUTES}")]
    TooMany { field: &'static str },
}

impl CheckError {
    /// The field at fault, as in the JSON API.
    pub fn field(&self) -> String {
        match self {
            Self::UnknownDomain(_) => "domain".to_owned(),
            Self::UnknownRule { index, .. } => format!("keys[{index}].rule_id"),
            Self::KeyValues { index, .. } => format!("keys[{index}].key"),
            Self::Cost { field, .. } => field.clone(),
            Self::TooMany { field } => (*field).to_owned(),
        }
    }
}
