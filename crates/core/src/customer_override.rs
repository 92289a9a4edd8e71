//! An override that has passed validation, and which of several wins.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Algorithm, Attribute, AttributePolicy, Digest, Limits, MAX_AMOUNT, MAX_ITEMS, MAX_SET_LIMIT, OverrideAction,
    OverrideSpec, Problems, Rule, Stage,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema)]
pub enum OverrideSource {
    Kubernetes,
    File,
    /// The admin UI or its API.
    Admin,
}

/// What is known of an override besides its spec.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OverrideMeta {
    /// Unique among all overrides of a rule set.
    pub id: String,
    /// What people call it.
    pub name: String,
    pub source: OverrideSource,
    pub created_at: Timestamp,
}

#[derive(Debug)]
pub struct Override {
    meta: OverrideMeta,
    spec: OverrideSpec,
    customer: Digest,
}

/// What an override makes of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Limits(Limits),
    Exempt,
    Block,
}

impl Override {
    /// Validates a spec, and reports everything that is wrong with it.
    pub fn new(meta: OverrideMeta, mut spec: OverrideSpec, policy: &AttributePolicy) -> Result<Self, Problems> {
        let mut problems = Problems::default();
        let attribute = spec.attribute.get_or_insert_with(|| policy.customer_attribute.clone()).clone();
        problems.attribute("spec.attribute", &attribute);
        problems.name("spec.domain", &spec.domain);
        if spec.customer.is_empty() {
            problems.add("spec.customer", format!("is empty; give the value of {attribute} that this is for"));
        } else if spec.customer.trim() != spec.customer {
            problems.add("spec.customer", "starts or ends with white space; remove it");
        }
        spec.customer = policy.seal(&attribute, &spec.customer);
        problems.text("spec.customer", &spec.customer);
        let customer = problems.take("spec.customer", Digest::in_manifest(&spec.customer)).flatten();
        let customer = customer.unwrap_or_else(|| *Attribute::new(&attribute, spec.customer.as_bytes()).digest());
        problems.count("spec.rules", spec.rules.len(), MAX_ITEMS);
        for (index, rule) in spec.rules.iter().enumerate().take(MAX_ITEMS) {
            problems.name(&format!("spec.rules[{index}]"), rule);
        }
        check_effect(&spec, &mut problems);
        check_period(&spec, &mut problems);
        problems.text("spec.reason", &spec.reason);
        if spec.reason.trim().is_empty() {
            problems.add("spec.reason", "is empty; say why, for whoever finds this override later");
        }
        problems.or(Self { meta, spec, customer })
    }

    pub fn meta(&self) -> &OverrideMeta {
        &self.meta
    }

    /// The spec as it may be stored and sent: `attribute` is filled in, and a secret `customer` is a digest.
    pub fn spec(&self) -> &OverrideSpec {
        &self.spec
    }

    pub fn attribute(&self) -> &str {
        self.spec.attribute.as_deref().unwrap_or_default()
    }

    /// The digest of the value that it is for, whether or not that is a secret.
    pub fn customer_digest(&self) -> &Digest {
        &self.customer
    }

    pub fn is_active(&self, now: Timestamp) -> bool {
        Stage::of(self.spec.starts_at, self.spec.expires_at, now) == Stage::Active
    }

    /// Whether it changes this rule while it is active and no other override wins.
    pub fn covers(&self, rule: &Rule) -> bool {
        rule.domain() == self.spec.domain && self.covers_in_domain(rule)
    }

    /// For a rule of its own domain, whose name would cost a check another cache miss.
    pub(crate) fn covers_in_domain(&self, rule: &Rule) -> bool {
        let is_overridable = || rule.is_overridable_by(self.attribute());
        if self.spec.rules.is_empty() {
            return is_overridable();
        }
        // A block loosens nothing, so it may name any rule.
        self.spec.rules.iter().any(|name| name == rule.name()) && (self.is_block() || is_overridable())
    }

    pub fn effect_on(&self, rule: &Rule) -> Effect {
        let most = if rule.spec().algorithm == Algorithm::SlidingWindowLog { MAX_SET_LIMIT } else { MAX_AMOUNT };
        let Limits { limit, burst } = match (self.spec.action, self.spec.limit) {
            (Some(OverrideAction::Exempt), _) => return Effect::Exempt,
            (Some(OverrideAction::Block), _) => return Effect::Block,
            (None, Some(limit)) => {
                let burst = self.spec.burst.filter(|_| rule.spec().algorithm == Algorithm::TokenBucket);
                Limits { limit, burst: burst.unwrap_or(limit) }
            }
            (None, None) => rule.limits().scaled(self.spec.multiplier.unwrap_or(1.0)),
        };
        Effect::Limits(Limits { limit: limit.min(most), burst: burst.min(most) })
    }

    /// The greatest wins: a block, then one that names its rules, then one from the admin UI, then the newest.
    pub(crate) fn precedence(&self) -> impl Ord {
        let Self { meta, spec, .. } = self;
        (self.is_block(), !spec.rules.is_empty(), meta.source == OverrideSource::Admin, meta.created_at, &meta.id)
    }

    fn is_block(&self) -> bool {
        self.spec.action == Some(OverrideAction::Block)
    }
}

impl Effect {
    /// With an adaptive factor or a region's share, which cuts an override's limit in the same proportion as the rule's own.
    pub fn scaled(self, factor: f64) -> Self {
        match self {
            Self::Limits(limits) if factor < 1.0 => Self::Limits(limits.scaled(factor)),
            other => other,
        }
    }
}

impl Limits {
    /// Rounds down, but never to nothing.
    pub fn scaled(self, factor: f64) -> Self {
        // 100 × 0.29 is a hair under 29 in binary.
        let scale = |amount: i64| ((amount as f64 * factor + 1e-6) as i64).clamp(amount.min(1), MAX_AMOUNT);
        Self { limit: scale(self.limit), burst: scale(self.burst) }
    }
}

fn check_effect(spec: &OverrideSpec, problems: &mut Problems) {
    match [spec.multiplier.is_some(), spec.limit.is_some(), spec.action.is_some()]
        .into_iter()
        .filter(|&set| set)
        .count()
    {
        0 => problems.add("spec.multiplier", "is missing; set one of multiplier, limit and action"),
        1 => {}
        _ => problems.add("spec", "has more than one of multiplier, limit and action; keep one"),
    }
    if let Some(multiplier) = spec.multiplier.filter(|&multiplier| !(multiplier > 0.0 && multiplier.is_finite())) {
        let fix = "use 2 to double the limit, 0.5 to halve it, or action: Block";
        problems.add("spec.multiplier", format!("{multiplier} is not a number above 0; {fix}"));
    }
    if let Some(limit) = spec.limit {
        problems.range("spec.limit", limit, 0..=MAX_AMOUNT);
        if spec.rules.is_empty() {
            problems.add("spec.rules", "is missing; name the rules whose limit this replaces");
        }
    }
    if let Some(burst) = spec.burst {
        problems.range("spec.burst", burst, 1..=MAX_AMOUNT);
        if spec.limit.is_none() {
            problems.add("spec.burst", "applies only with limit; set limit, or remove it");
        }
    }
}

fn check_period(spec: &OverrideSpec, problems: &mut Problems) {
    problems.period(spec.starts_at, spec.expires_at);
    match (spec.expires_at, spec.permanent == Some(true)) {
        (None, false) => {
            problems
                .add("spec.expiresAt", "is missing; give a time like \"2030-06-02T00:00:00Z\", or set permanent: true");
        }
        (Some(_), true) => problems.add("spec.expiresAt", "conflicts with permanent: true; keep one of them"),
        _ => {}
    }
}
