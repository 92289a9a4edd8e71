//! All rules and overrides in force: an immutable value, which an edit copies only in part.

mod by_customer;
mod explain;
mod factors;
mod findings;
mod index;

use std::sync::Arc;

use by_customer::ByCustomer;
pub use explain::{Applies, Explanation};
pub use factors::{Factor, Factors};
pub use findings::Finding;
use index::Index;
use jiff::Timestamp;
use smallvec::SmallVec;

use crate::{Accuracy, Attributes, DEFAULT_DOMAIN, Override, Rule};

type Map<K, V> = imbl::GenericHashMap<K, V, foldhash::fast::RandomState, imbl::shared_ptr::DefaultSharedPtr>;

#[derive(Clone, Default)]
pub struct RuleSet {
    /// Where it is enforced, for rules that give each region a share.
    pub(crate) region: Option<Arc<str>>,
    domains: Map<String, Arc<Domain>>,
    overrides: Map<String, Arc<Override>>,
    factors: Factors,
}

#[derive(Clone, Default)]
pub(crate) struct Domain {
    rules: Map<String, Arc<Rule>>,
    index: Index,
    approximate_rules: usize,
    /// By attribute.
    overrides: Vec<(String, ByCustomer)>,
}

/// Nearly always one, which then costs no further cache miss.
type Bucket<T> = SmallVec<[Arc<T>; 1]>;

/// The active overrides of one caller.
pub(crate) type Granted<'a> = SmallVec<[&'a Arc<Override>; 2]>;

impl RuleSet {
    pub fn edit(&self) -> RuleSetEditor {
        RuleSetEditor(self.clone())
    }

    /// The set as a pod in this region enforces it.
    pub fn in_region(self, region: Option<&str>) -> Self {
        Self { region: region.map(Arc::from), ..self }
    }

    pub fn rule(&self, domain: &str, name: &str) -> Option<&Arc<Rule>> {
        self.domains.get(domain)?.rule(name)
    }

    /// In no order.
    pub fn rules(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.domains.values().flat_map(|domain| domain.rules.values())
    }

    pub fn rule_count(&self) -> usize {
        self.domains.values().map(|domain| domain.rules.len()).sum()
    }

    pub fn has_approximate_rules(&self) -> bool {
        self.domains.values().any(|domain| domain.approximate_rules > 0)
    }

    pub fn override_by_id(&self, id: &str) -> Option<&Arc<Override>> {
        self.overrides.get(id)
    }

    /// In no order.
    pub fn overrides(&self) -> impl ExactSizeIterator<Item = &Arc<Override>> {
        self.overrides.values()
    }

    /// A domain exists while it has a rule. `default` always does.
    pub fn has_domain(&self, name: &str) -> bool {
        name == DEFAULT_DOMAIN || self.domain(name).is_some()
    }

    pub(crate) fn domain(&self, name: &str) -> Option<&Domain> {
        self.domains.get(name).map(Arc::as_ref).filter(|domain| !domain.rules.is_empty())
    }
}

impl Domain {
    pub fn rule(&self, name: &str) -> Option<&Arc<Rule>> {
        self.rules.get(name)
    }

    fn remove_rule(&mut self, name: &str) {
        if let Some(old) = self.rules.remove(name) {
            self.index.remove(&old);
            self.approximate_rules -= usize::from(old.accuracy() == Accuracy::Approximate);
        }
    }

    /// By name, so that every pod lists them alike.
    pub fn matching_rules(&self, attributes: &Attributes) -> SmallVec<[&Arc<Rule>; 8]> {
        let mut rules = SmallVec::<[&Arc<Rule>; 8]>::new();
        self.index.candidates(attributes, &mut rules);
        rules.retain(|rule| rule.conditions.iter().all(|condition| condition.holds(attributes)));
        rules.sort_unstable_by_key(|rule| rule.name());
        rules.dedup_by(|a, b| Arc::ptr_eq(a, b));
        rules
    }

    pub fn granted(&self, attributes: &Attributes, now: Timestamp) -> Granted<'_> {
        let buckets = self.overrides.iter().filter_map(|(name, all)| Some(all.get(attributes.get(name)?.digest())));
        buckets.flatten().filter(|candidate| candidate.is_active(now)).collect()
    }
}

/// Overrides never stack: of those that cover a rule, one wins.
pub(crate) fn winner<'a>(granted: &[&'a Arc<Override>], rule: &Rule) -> Option<&'a Arc<Override>> {
    granted
        .iter()
        .copied()
        .filter(|candidate| candidate.covers_in_domain(rule))
        .max_by_key(|&candidate| candidate.precedence())
}

/// Builds the next rule set. The one that it started from stays as it is.
pub struct RuleSetEditor(RuleSet);

impl RuleSetEditor {
    /// Replaces the rule of the same domain and name.
    pub fn put_rule(&mut self, rule: impl Into<Arc<Rule>>) -> &mut Self {
        let rule = rule.into();
        self.change_domain(rule.domain(), |domain| {
            domain.remove_rule(rule.name());
            domain.rules.insert(rule.name().to_owned(), rule.clone());
            domain.index.insert(&rule);
            domain.approximate_rules += usize::from(rule.accuracy() == Accuracy::Approximate);
        })
    }

    pub fn remove_rule(&mut self, domain: &str, name: &str) -> &mut Self {
        self.change_domain(domain, |domain| domain.remove_rule(name))
    }

    /// Replaces the override of the same id.
    pub fn put_override(&mut self, new: impl Into<Arc<Override>>) -> &mut Self {
        let new = new.into();
        self.remove_override(&new.meta().id);
        self.0.overrides.insert(new.meta().id.clone(), new.clone());
        self.change_domain(&new.spec().domain, |domain| {
            let at = domain.overrides.iter().position(|(name, _)| name == new.attribute()).unwrap_or_else(|| {
                domain.overrides.push((new.attribute().to_owned(), ByCustomer::new()));
                domain.overrides.len() - 1
            });
            domain.overrides[at].1.insert(new.clone());
        })
    }

    pub fn remove_override(&mut self, id: &str) -> &mut Self {
        let Some(old) = self.0.overrides.remove(id) else { return self };
        self.change_domain(&old.spec().domain, |domain| {
            for (_, all) in domain.overrides.iter_mut().filter(|(name, _)| name == old.attribute()) {
                all.remove(&old);
            }
            domain.overrides.retain(|(_, all)| !all.is_empty());
        })
    }

    pub fn finish(self) -> RuleSet {
        self.0
    }

    fn change_domain(&mut self, name: &str, change: impl FnOnce(&mut Domain)) -> &mut Self {
        let domain = Arc::make_mut(self.0.domains.entry(name.to_owned()).or_default());
        change(domain);
        if domain.rules.is_empty() && domain.overrides.is_empty() {
            self.0.domains.remove(name);
        }
        self
    }
}

/// Takes `old` out, and returns whether nothing is left.
fn empties<T>(bucket: &mut Bucket<T>, old: &Arc<T>) -> bool {
    bucket.retain(|other| !Arc::ptr_eq(other, old));
    bucket.is_empty()
}

impl std::fmt::Debug for RuleSet {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "RuleSet({} rules, {} overrides)", self.rule_count(), self.overrides.len())
    }
}
