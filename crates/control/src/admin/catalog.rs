//! The rules and overrides of the newest revision, compiled as a limiter compiles them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use weir_core::{AttributePolicy, Rule, RuleSet};
use weir_store::{Changes, Kind, Limiter, Object, Position, Rollout};

use super::Admin;
use super::error::{Error, Result};

#[derive(Clone, Default)]
pub struct Catalog {
    position: Option<Position>,
    pub set: RuleSet,
    /// By domain and name.
    pub rules: Arc<BTreeMap<(String, String), Arc<StoredRule>>>,
}

pub struct StoredRule {
    pub object: Object,
    pub rule: Arc<Rule>,
}

impl Catalog {
    pub fn rule(&self, domain: &str, name: &str) -> Result<&StoredRule> {
        let found = self.rules.get(&(domain.to_owned(), name.to_owned())).map(Arc::as_ref);
        found.ok_or_else(|| Error::not_found(format!("There is no rule {name:.64?} in the domain {domain:.64?}.")))
    }

    fn apply(self, changes: Changes, policy: &AttributePolicy) -> Self {
        let Self { set, mut rules, .. } = if changes.complete { Self::default() } else { self };
        let mut editor = set.edit();
        // Removals come first, since a name can pass from one rule to another in one revision.
        let ids = changes.objects.iter().map(|object| &object.id);
        let touched: HashSet<&String> = changes.removed.iter().chain(ids).collect();
        for id in &touched {
            editor.remove_override(id);
        }
        let stale = rules.iter().filter(|(_, stored)| touched.contains(&stored.object.id));
        for key in stale.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            editor.remove_rule(&key.0, &key.1);
            Arc::make_mut(&mut rules).remove(&key);
        }
        for object in changes.objects.into_iter().filter(|object| object.published) {
            match object.kind {
                Kind::Override => {
                    if let Some(compiled) = object.to_override(policy) {
                        editor.put_override(compiled);
                    }
                }
                Kind::Rule => {
                    let Some(rule) = object.to_rule(policy).map(Arc::new) else { continue };
                    editor.put_rule(rule.clone());
                    let key = (object.domain.clone(), object.name.clone());
                    Arc::make_mut(&mut rules).insert(key, Arc::new(StoredRule { object, rule }));
                }
            }
        }
        Self { position: Some(changes.position), set: editor.finish(), rules }
    }
}

pub fn resource(object: &Object) -> Option<weir_api::admin::Resource> {
    let weir_store::Resource { cluster, namespace, .. } = object.resource.clone()?;
    Some(weir_api::admin::Resource { cluster, namespace, name: object.name.clone() })
}

/// The live limiters, for telling how far each object has spread.
pub struct Fleet {
    epoch: String,
    live: Vec<Limiter>,
}

impl Fleet {
    pub fn rollout(&self, object: &Object) -> weir_api::admin::Rollout {
        let Rollout { enforcing, live } = Rollout::of(&object.id, &self.epoch, object.revision, &self.live);
        weir_api::admin::Rollout { revision: object.revision, ready: enforcing as i64, pods: live as i64 }
    }
}

impl Admin {
    /// Reads only what has changed since the last call, so a caller always sees their own writes.
    pub(super) async fn catalog(&self) -> Result<Catalog> {
        // In a task, so that a request that gives up does not throw away a first load that took seconds.
        let admin = self.clone();
        let refresh = tokio::spawn(tokio::time::timeout(super::PATIENCE, async move {
            let mut catalog = admin.catalog.lock().await;
            let changes = admin.store.changes_since(catalog.position.as_ref()).await?;
            if catalog.position.as_ref() != Some(&changes.position) {
                *catalog = tokio::task::block_in_place(|| catalog.clone().apply(changes, &admin.policy));
            }
            Ok(Catalog { set: catalog.set.clone().with_factors(admin.factors.borrow().clone()), ..catalog.clone() })
        }));
        refresh
            .await
            .ok()
            .and_then(|done| done.ok())
            .ok_or_else(|| Error::unavailable("The rules could not be read."))?
    }

    pub(super) async fn fleet(&self) -> Result<Fleet> {
        let (position, live) = tokio::try_join!(self.store.position(), self.store.live_limiters())?;
        Ok(Fleet { epoch: position.epoch, live })
    }
}
