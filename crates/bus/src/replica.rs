//! A limiter's copy of the bucket: what it has applied, and how what it has read since then differs.

use std::collections::{BTreeSet, HashMap};

use bytes::Bytes;
use weir_core::{AttributePolicy, Override, OverrideMeta, OverrideSource, Rule, RuleSet};

use crate::entry::Fingerprint;
use crate::{Entry, Head, Kind};

/// The most ids that a heartbeat lists as refused.
const MAX_REFUSED: usize = 1000;

#[derive(Default)]
pub(crate) struct Replica {
    set: RuleSet,
    applied: HashMap<String, Fingerprint>,
    /// The domain and name that each rule's id stands for in `set`, and the reverse.
    rule_names: HashMap<String, (String, String)>,
    rule_ids: HashMap<(String, String), String>,
    refused: BTreeSet<String>,
    /// `None` is a deletion.
    pending: HashMap<String, Option<(Fingerprint, Bytes)>>,
    /// Of `applied` with `pending` on top.
    digest: Fingerprint,
}

enum Compiled {
    Rule(Box<Rule>),
    Override(Box<Override>),
}

impl Replica {
    /// Prepares to read the bucket from its start. Entries that turn out unchanged are not compiled again.
    pub fn forget_bucket(&mut self) {
        self.pending = self.applied.keys().map(|id| (id.clone(), None)).collect();
        self.digest = Fingerprint::default();
    }

    pub fn receive(&mut self, id: String, value: Option<Bytes>) {
        let applied = self.applied.get(&id).copied();
        let before = self.pending.remove(&id).map_or(applied, |pending| pending.map(|(fingerprint, _)| fingerprint));
        let after = value.as_ref().map(|value| Fingerprint::of(&id, value));
        self.digest.toggle(before);
        self.digest.toggle(after);
        if after != applied {
            self.pending.insert(id, after.zip(value));
        }
    }

    pub fn matches(&self, head: &Head) -> bool {
        self.digest.to_hex() == head.digest
    }

    pub fn refused(&self) -> Vec<String> {
        self.refused.iter().take(MAX_REFUSED).cloned().collect()
    }

    /// Applies what is pending. An entry that cannot be used leaves its earlier version in force.
    pub fn commit(&mut self, policy: &AttributePolicy) -> RuleSet {
        let mut editor = self.set.edit();
        for (id, change) in std::mem::take(&mut self.pending) {
            let compiled = match change {
                Some((fingerprint, value)) => {
                    self.applied.insert(id.clone(), fingerprint);
                    match compile(&id, &value, policy) {
                        Ok(compiled) => Some(compiled),
                        Err(error) => {
                            tracing::warn!(id, %error, "cannot use an entry; is this limiter older than the operator?");
                            self.refused.insert(id);
                            continue;
                        }
                    }
                }
                None => self.applied.remove(&id).and(None),
            };
            self.refused.remove(&id);
            if let Some(name) = self.rule_names.remove(&id) {
                editor.remove_rule(&name.0, &name.1);
                self.rule_ids.remove(&name);
            }
            match compiled {
                Some(Compiled::Rule(rule)) => {
                    // A name can pass from one resource to another, whose entries come here in any order.
                    let name = (rule.domain().to_owned(), rule.name().to_owned());
                    if let Some(former_holder) = self.rule_ids.insert(name.clone(), id.clone()) {
                        self.rule_names.remove(&former_holder);
                    }
                    self.rule_names.insert(id, name);
                    editor.put_rule(rule)
                }
                Some(Compiled::Override(granted)) => editor.put_override(granted),
                None => editor.remove_override(&id),
            };
        }
        self.set = editor.finish();
        self.set.clone()
    }
}

fn compile(id: &str, value: &[u8], policy: &AttributePolicy) -> Result<Compiled, Box<dyn std::error::Error>> {
    let Entry { kind, name, created_at, resource, shadow_until, spec } = serde_json::from_slice(value)?;
    Ok(match kind {
        Kind::Rule => {
            let rule = Rule::new(name, serde_json::from_str(spec.get())?, policy)?;
            Compiled::Rule(Box::new(match shadow_until {
                Some(until) => rule.with_shadow_until(until),
                None => rule,
            }))
        }
        Kind::Override => {
            let source = if resource.is_some() { OverrideSource::Kubernetes } else { OverrideSource::Admin };
            let meta = OverrideMeta { id: id.to_owned(), name, source, created_at };
            Compiled::Override(Box::new(Override::new(meta, serde_json::from_str(spec.get())?, policy)?))
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rule(name: &str, limit: i64) -> Option<Bytes> {
        let spec = json!({"key": ["global"], "algorithm": "TokenBucket", "limit": limit, "window": "1m"});
        Some(
            json!({"kind": "rule", "name": name, "createdAt": "2030-01-01T00:00:00Z", "spec": spec}).to_string().into(),
        )
    }

    fn commit(replica: &mut Replica) -> Vec<(String, i64)> {
        let set = replica.commit(&AttributePolicy::default());
        let limits: BTreeSet<_> = set.rules().map(|rule| (rule.name().to_owned(), rule.spec().limit)).collect();
        limits.into_iter().collect()
    }

    #[test]
    fn the_digest_depends_on_the_entries_and_not_on_how_they_came() {
        let (mut direct, mut winding) = (Replica::default(), Replica::default());
        direct.receive("a".into(), rule("a", 1));
        direct.receive("b".into(), rule("b", 2));
        winding.receive("c".into(), rule("c", 3));
        winding.receive("b".into(), rule("b", 9));
        commit(&mut winding);
        winding.receive("b".into(), rule("b", 2));
        winding.receive("a".into(), rule("a", 1));
        assert_ne!(winding.digest, direct.digest);

        winding.receive("c".into(), None);
        assert_eq!(winding.digest, direct.digest);
    }

    #[test]
    fn reading_again_drops_what_the_bucket_no_longer_holds() {
        let mut replica = Replica::default();
        replica.receive("a".into(), rule("a", 1));
        replica.receive("b".into(), rule("b", 2));
        commit(&mut replica);

        replica.forget_bucket();
        replica.receive("a".into(), rule("a", 1));
        assert_eq!(replica.pending.keys().collect::<Vec<_>>(), ["b"]);
        assert_eq!(commit(&mut replica), [("a".into(), 1)]);
    }

    #[test]
    fn a_name_passes_between_resources_in_one_revision() {
        let mut replica = Replica::default();
        // Each round meets the two entries in a new hash order.
        for round in 1..50 {
            replica.receive(format!("{}", round - 1), None);
            replica.receive(format!("{round}"), rule("shared", round));
            assert_eq!(commit(&mut replica), [("shared".into(), round)]);
        }
    }

    #[test]
    fn an_unusable_entry_keeps_its_earlier_version_and_harms_no_other() {
        let mut replica = Replica::default();
        replica.receive("a".into(), rule("a", 1));
        commit(&mut replica);

        replica.receive("a".into(), rule("a", -5));
        replica.receive("b".into(), rule("b", 2));
        assert_eq!(commit(&mut replica), [("a".into(), 1), ("b".into(), 2)]);
        assert_eq!(replica.refused(), ["a"]);

        replica.receive("a".into(), None);
        assert_eq!(commit(&mut replica), [("b".into(), 2)]);
        assert!(replica.refused().is_empty());
    }
}
