//! Finds the few rules that may match a check, however many there are.
//!
//! Rules are grouped by which attributes and route segments they fix. A check costs one lookup for each group.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::{Bucket, Map};
use crate::condition::{Condition, Test};
use crate::route::{self, RoutePattern};
use crate::{Attributes, ROUTE, Rule};

#[derive(Clone, Default)]
pub(super) struct Index {
    groups: Vec<Group>,
}

#[derive(Clone)]
struct Group {
    features: Arc<[Feature]>,
    rules: Map<u64, Bucket<Rule>>,
}

/// Something about a check that a rule fixes to one value.
#[derive(Clone, PartialEq)]
enum Feature {
    Value(String),
    Digest(String),
    Method,
    Segment(usize),
}

type Fixed<'a> = Vec<(Feature, &'a [u8])>;

impl Index {
    pub fn insert(&mut self, rule: &Arc<Rule>) {
        for (features, hash) in places(rule) {
            let group = self.groups.iter().position(|group| group.features == features).unwrap_or_else(|| {
                self.groups.push(Group { features, rules: Map::default() });
                self.groups.len() - 1
            });
            self.groups[group].rules.entry(hash).or_default().push(rule.clone());
        }
    }

    pub fn remove(&mut self, rule: &Arc<Rule>) {
        for (features, hash) in places(rule) {
            for group in self.groups.iter_mut().filter(|group| group.features == features) {
                if group.rules.get_mut(&hash).is_some_and(|bucket| super::empties(bucket, rule)) {
                    group.rules.remove(&hash);
                }
            }
        }
        self.groups.retain(|group| !group.rules.is_empty());
    }

    /// Every rule that matches, among others. A rule with several route patterns may come more than once.
    pub fn candidates<'a>(&'a self, attributes: &Attributes, found: &mut impl Extend<&'a Arc<Rule>>) {
        let mut look_up = |route| {
            self.groups.iter().filter_map(|group| group.find(attributes, route)).for_each(|rules| found.extend(rules))
        };
        match attributes.get(ROUTE) {
            Some(route) => route.readings().map(Some).for_each(look_up),
            None => look_up(None),
        }
    }
}

impl Group {
    fn find(&self, attributes: &Attributes, route: Option<&[u8]>) -> Option<&Bucket<Rule>> {
        let mut hasher = FixedState::default().build_hasher();
        for feature in &*self.features {
            hasher.write(match feature {
                Feature::Value(name) => attributes.get(name)?.value(),
                Feature::Digest(name) => &attributes.get(name)?.digest().0,
                Feature::Method => route::handler_of(route::split(route?).0),
                Feature::Segment(index) => route::segments(route::split(route?).1).nth(*index)?,
            });
        }
        self.rules.get(&hasher.finish())
    }
}

/// A rule stands once for each value of its first list, since a product of lists would explode.
fn places(rule: &Rule) -> Vec<(Arc<[Feature]>, u64)> {
    let mut alternatives: Vec<Fixed> = vec![Vec::new()];
    for choices in rule.conditions.iter().map(choices) {
        if choices.len() == 1 || (choices.len() > 1 && alternatives.len() == 1) {
            let extended =
                alternatives.iter().flat_map(|so_far| choices.iter().map(move |c| [&so_far[..], c].concat()));
            alternatives = extended.collect();
        }
    }
    let place = |fixed: Fixed| {
        let mut hasher = FixedState::default().build_hasher();
        fixed.iter().for_each(|(_, value)| hasher.write(value));
        (fixed.into_iter().map(|(feature, _)| feature).collect(), hasher.finish())
    };
    alternatives.into_iter().map(place).collect()
}

/// The ways in which a condition can hold, or none if they cannot be listed.
fn choices(condition: &Condition) -> Vec<Fixed<'_>> {
    let name = || condition.attribute().to_owned();
    match &condition.test {
        // A path may have several readings, and only the route's are looked up.
        _ if condition.negated || condition.attribute() == "path" => Vec::new(),
        Test::Values(values) => values.iter().map(|value| vec![(Feature::Value(name()), &value[..])]).collect(),
        Test::Digests(digests) => digests.iter().map(|digest| vec![(Feature::Digest(name()), &digest.0[..])]).collect(),
        Test::Routes(patterns) => patterns.iter().map(fixed_by).collect(),
        _ => Vec::new(),
    }
}

fn fixed_by(pattern: &RoutePattern) -> Fixed<'_> {
    let method = (!pattern.method.is_empty()).then_some((Feature::Method, route::handler_of(&pattern.method)));
    let segments = pattern.segments.iter().enumerate();
    let literals = segments.filter_map(|(index, segment)| Some((Feature::Segment(index), segment.as_deref()?)));
    method.into_iter().chain(literals).collect()
}
