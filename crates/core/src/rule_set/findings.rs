//! Why a valid override may do less than its author meant.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Granted, RuleSet, winner};
use crate::{Override, Rule};

#[derive(Clone, Debug)]
pub enum Finding {
    MissingRule {
        rule: String,
    },
    NotOverridable {
        rule: String,
    },
    /// It names no rule, and no rule of its domain is overridable by its attribute.
    NoRuleCovered,
    /// Another override for the same customer wins on these rules.
    Hidden {
        by: Arc<Override>,
        rules: Vec<String>,
    },
}

impl RuleSet {
    /// What stands in the way of an override now, or when it starts if that is later. It need not be in the set.
    pub fn override_findings(&self, subject: &Override, now: Timestamp) -> Vec<Finding> {
        let (spec, mut findings) = (subject.spec(), Vec::new());
        for name in &spec.rules {
            match self.rule(&spec.domain, name) {
                None => findings.push(Finding::MissingRule { rule: name.clone() }),
                Some(rule) if !subject.covers(rule) => findings.push(Finding::NotOverridable { rule: name.clone() }),
                Some(_) => {}
            }
        }
        if spec.rules.is_empty() && self.rules_covered_by(subject).next().is_none() {
            findings.push(Finding::NoRuleCovered);
        }
        findings.extend(self.hidden(subject, spec.starts_at.map_or(now, |start| start.max(now))));
        findings
    }

    /// In no order.
    pub fn rules_covered_by<'a>(&'a self, subject: &'a Override) -> impl Iterator<Item = &'a Arc<Rule>> {
        let (domain, names) = (self.domain(&subject.spec().domain), &subject.spec().rules);
        let named = names.iter().filter_map(move |name| domain?.rule(name));
        let all = domain.filter(|_| names.is_empty()).into_iter().flat_map(|domain| domain.rules.values());
        named.chain(all).filter(|rule| subject.covers(rule))
    }

    /// Every override with the same domain, attribute and customer, `subject` included if it is in the set.
    pub fn overrides_beside<'a>(&'a self, subject: &Override) -> &'a [Arc<Override>] {
        let by_attribute = self.domains.get(&subject.spec().domain).map_or(&[][..], |domain| &domain.overrides);
        let found = by_attribute.iter().find(|(name, _)| name == subject.attribute());
        found.map_or(&[], |(_, all)| all.get(subject.customer_digest()))
    }

    /// The overrides for the same customer that `subject` would win over, on some rule at some time from `now` on.
    pub fn overrides_hidden_by<'a>(
        &'a self,
        subject: &'a Override,
        now: Timestamp,
    ) -> impl Iterator<Item = &'a Arc<Override>> {
        self.overrides_beside(subject).iter().filter(move |rival| {
            let both_begun = subject.spec().starts_at.max(rival.spec().starts_at).map_or(now, |start| start.max(now));
            rival.meta().id != subject.meta().id
                && rival.precedence() < subject.precedence()
                && rival.is_active(both_begun)
                && subject.is_active(both_begun)
                && self.rules_covered_by(subject).any(|rule| rival.covers(rule))
        })
    }

    fn hidden(&self, subject: &Override, at: Timestamp) -> Vec<Finding> {
        let is_stronger = |rival: &&Arc<Override>| {
            rival.meta().id != subject.meta().id && rival.is_active(at) && rival.precedence() > subject.precedence()
        };
        let stronger: Granted = self.overrides_beside(subject).iter().filter(is_stronger).collect();
        if stronger.is_empty() || !subject.is_active(at) {
            return Vec::new();
        }
        let mut lost: Vec<_> =
            self.rules_covered_by(subject).filter_map(|rule| Some((winner(&stronger, rule)?, rule.name()))).collect();
        lost.sort_unstable_by_key(|&(by, rule)| (&by.meta().id, rule));
        let finding = |lost: &[(&Arc<Override>, &str)]| Finding::Hidden {
            by: lost[0].0.clone(),
            rules: lost.iter().map(|&(_, rule)| rule.to_owned()).collect(),
        };
        lost.chunk_by(|a, b| Arc::ptr_eq(a.0, b.0)).map(finding).collect()
    }
}

impl Finding {
    /// A word for a condition's `reason`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::MissingRule { .. } => "RuleNotFound",
            Self::NotOverridable { .. } => "RuleNotOverridable",
            Self::NoRuleCovered => "NoOverridableRule",
            Self::Hidden { .. } => "Hidden",
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 5;
        match self {
            Self::MissingRule { rule } => {
                write!(f, "spec.rules: there is no rule {rule:?} in this domain; correct the name, or create the rule")
            }
            Self::NotOverridable { rule } => {
                write!(f, "spec.rules: rule {rule:?} is not overridable; set overridable: true on it, or leave it out")
            }
            Self::NoRuleCovered => f.write_str(
                "spec.rules: no rule in this domain is overridable by this attribute; set overridable: true on one",
            ),
            Self::Hidden { by, rules } => {
                write!(f, "hidden by override {:?} on {}", by.meta().name, rules[..rules.len().min(SHOWN)].join(", "))?;
                if rules.len() > SHOWN {
                    write!(f, " and {} more", rules.len() - SHOWN)?;
                }
                f.write_str("; overrides never stack, so end one of them")
            }
        }
    }
}
