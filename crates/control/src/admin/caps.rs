//! What the support role may grant.

use jiff::{SignedDuration, Timestamp};
use weir_api::admin::{Caps, Role};
use weir_bus::usage::{IDENTITIES, PLAN};
use weir_core::{Effect, Override, OverrideSpec, ROUTE, RuleSet};

use super::Admin;
use super::auth::Asker;
use super::error::{Error, Result};

/// "30 days" by the browser's clock and calendar may be this much longer, across a change to winter time.
const LEEWAY: SignedDuration = SignedDuration::from_mins(65);

/// Whether an attribute in a rule's key may tell callers apart. Weir's own names for kinds of request do not.
pub fn names_a_caller(attribute: &str) -> bool {
    ![ROUTE, PLAN, "path", "method", "host", "region"].contains(&attribute)
}

impl Admin {
    /// Whether each value of this attribute is known to stand for one caller.
    pub(super) fn is_identity(&self, attribute: &str) -> bool {
        attribute == self.policy.customer_attribute
            || self.policy.is_secret(attribute)
            || IDENTITIES.contains(&attribute)
    }

    pub(super) fn caps(&self) -> Caps {
        let max_duration_seconds = i64::from(self.config.support_max_days) * 86_400;
        Caps { max_multiplier: self.config.support_max_multiplier, max_duration_seconds }
    }

    pub(super) fn may_grant(&self, asker: &Asker, grant: &Override, set: &RuleSet) -> Result<()> {
        if asker.role >= Role::Admin {
            return Ok(());
        }
        may_touch(asker, grant.spec())?;
        let (spec, most, days) = (grant.spec(), self.config.support_max_multiplier, self.config.support_max_days);
        let refuse = |what: String| Err(Error::forbidden(format!("Only an admin may {what}.")));
        let latest = Timestamp::now() + SignedDuration::from_hours(i64::from(days) * 24) + LEEWAY;
        if spec.expires_at.is_none_or(|end| end > latest) {
            return refuse(format!("grant an override that ends more than {days} days from now"));
        }
        let rules: Vec<_> = set.rules_covered_by(grant).collect();
        let attribute = grant.attribute();
        if !self.is_identity(attribute) {
            return refuse(format!("override by {attribute}, which can reach many customers at once"));
        }
        // A limit for a rule that is not there yet could be any multiple of it.
        if spec.limit.is_some() && spec.rules.iter().any(|name| rules.iter().all(|rule| rule.name() != name)) {
            return refuse("set the limit of a rule that does not exist or is not overridable".to_owned());
        }
        let set_limits = rules.iter().filter(|_| spec.limit.is_some()).filter_map(|rule| match grant.effect_on(rule) {
            Effect::Limits(new) => Some([(new.limit, rule.limits().limit), (new.burst, rule.limits().burst)]),
            Effect::Exempt | Effect::Block => None,
        });
        for factor in set_limits.flatten().map(|(new, own)| new as f64 / own as f64).chain(spec.multiplier) {
            if factor > most {
                return refuse(format!("grant more than {most} times a rule's limit or burst"));
            }
            // Cutting a limit to almost nothing is a block by another name.
            if factor < 1.0 / most {
                return refuse(format!("cut a limit to less than 1/{most} of the rule's"));
            }
        }
        if set.overrides_hidden_by(grant, Timestamp::now()).any(|rival| exempts_or_blocks(rival.spec())) {
            return refuse("grant an override that would take the place of an exemption or a block".to_owned());
        }
        Ok(())
    }
}

fn exempts_or_blocks(spec: &OverrideSpec) -> bool {
    spec.action.is_some() || spec.limit == Some(0)
}

/// Making or ending an exemption, a block or a permanent override needs an admin.
pub fn may_touch(asker: &Asker, spec: &OverrideSpec) -> Result<()> {
    if asker.role < Role::Admin && (exempts_or_blocks(spec) || spec.permanent == Some(true)) {
        return Err(Error::forbidden(
            "Only an admin may make or change an exemption, a block or a permanent override.",
        ));
    }
    Ok(())
}
