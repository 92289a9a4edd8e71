//! The operator's copy of the database: its own cluster's rows, and the rule set that all sources make together.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use weir_core::RuleSet;
use weir_store::{Changes, Kind, Object, Position};

use crate::verdict::Judge;

#[derive(Default)]
pub struct Mirror {
    pub position: Option<Position>,
    pub set: RuleSet,
    own: HashMap<String, Object>,
    /// For each domain and name, the rule that holds it; and the reverse.
    holders: HashMap<(String, String), Holder>,
    names: HashMap<String, (String, String)>,
    /// The times at which a status may change with no write.
    starts_and_ends: BTreeSet<Timestamp>,
}

pub type Holder = Option<weir_store::Resource>;

impl Mirror {
    pub fn own(&self, id: &str) -> Option<&Object> {
        self.own.get(id)
    }

    pub fn holder(&self, rule: &Object) -> Option<&weir_store::Resource> {
        self.holders.get(&(rule.domain.clone(), rule.name.clone()))?.as_ref()
    }

    /// Returns the ids of this cluster's rows that have changed.
    pub fn apply(&mut self, changes: Changes, judge: &Judge) -> Vec<String> {
        if changes.complete {
            *self = Self::default();
        }
        let (mut editor, mut touched) = (self.set.edit(), Vec::new());
        for id in changes.removed.iter().chain(changes.objects.iter().map(|object| &object.id)) {
            editor.remove_override(id);
            if let Some(name) = self.names.remove(id) {
                editor.remove_rule(&name.0, &name.1);
                self.holders.remove(&name);
            }
            touched.extend(self.own.remove(id).map(|object| object.id));
        }
        for object in changes.objects {
            if object.published && object.kind == Kind::Rule {
                let name = (object.domain.clone(), object.name.clone());
                self.names.insert(object.id.clone(), name.clone());
                self.holders.insert(name, object.resource.clone());
                if let Some(rule) = object.to_rule(&judge.policy) {
                    let times = [rule.spec().starts_at, rule.spec().expires_at, object.shadow_until];
                    self.starts_and_ends.extend(times.into_iter().flatten());
                    editor.put_rule(rule);
                }
            } else if object.published
                && let Some(granted) = object.to_override(&judge.policy)
            {
                self.starts_and_ends
                    .extend([granted.spec().starts_at, granted.spec().expires_at].into_iter().flatten());
                editor.put_override(granted);
            }
            if object.resource.as_ref().is_some_and(|resource| resource.cluster == judge.cluster) {
                touched.push(object.id.clone());
                self.own.insert(object.id.clone(), object);
            }
        }
        (self.set, self.position) = (editor.finish(), Some(changes.position));
        touched
    }

    /// Whether anything has started or ended since the last call.
    pub fn passed_a_start_or_end(&mut self, now: Timestamp) -> bool {
        let ahead = self.starts_and_ends.split_off(&now);
        !std::mem::replace(&mut self.starts_and_ends, ahead).is_empty()
    }
}
