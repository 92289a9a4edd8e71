//! Decides whether a resource may be stored, and what its row should then be.

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::de::DeserializeOwned;
use weir_core::{
    AttributePolicy, MAX_TEXT_BYTES, Override, OverrideMeta, OverrideSource, OverrideSpec, Rule, RuleSpec,
};
use weir_store::{Draft, Kind, Object};

use crate::grants::Grants;
use crate::resource::Resource;

pub type Verdict = Result<Draft, Refusal>;

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub reason: &'static str,
    pub message: String,
}

/// What makes the database agree with the cluster about one id.
pub enum Step<'a> {
    Keep,
    Put(&'a Draft),
    Remove,
}

pub struct Judge {
    pub cluster: String,
    pub grants: Grants,
    pub policy: AttributePolicy,
}

impl Judge {
    pub fn id_of(&self, kind: Kind, object: &DynamicObject) -> String {
        kind.id_of(&self.cluster, &object.namespace().unwrap_or_default(), &object.name_any())
    }

    pub fn judge(&self, kind: Kind, object: &DynamicObject) -> Verdict {
        let (id, name) = (self.id_of(kind, object), object.name_any());
        let namespace = object.namespace().unwrap_or_default();
        let created_at = object.creation_timestamp().map(|time| time.0).unwrap_or_default();
        let (domain, draft) = match kind {
            Kind::Rule => {
                let rule = Rule::new(&name, read_spec::<RuleSpec>(object)?, &self.policy).map_err(invalid)?;
                (rule.spec().domain.clone(), Draft::new(kind, &id, &name, rule.spec()))
            }
            Kind::Override => {
                let meta =
                    OverrideMeta { id: id.clone(), name: name.clone(), source: OverrideSource::Kubernetes, created_at };
                let granted = Override::new(meta, read_spec::<OverrideSpec>(object)?, &self.policy).map_err(invalid)?;
                (granted.spec().domain.clone(), Draft::new(kind, &id, &name, granted.spec()))
            }
        };
        if !self.grants.allow(&namespace, &domain) {
            let message = format!(
                "spec.domain: the namespace {namespace:?} may not write to the domain {domain:?}; set \
                 `domain: {namespace}`, or have the chart grant it (the operator's --grants {domain}={namespace})"
            );
            return Err(Refusal { reason: "DomainNotGranted", message });
        }
        let mut draft = draft.map_err(invalid)?;
        draft.created_at = created_at;
        draft.actor = Some(match last_manager(object) {
            Some(manager) => format!("{} in {}/{namespace}", storable(manager), self.cluster),
            None => format!("{}/{namespace}", self.cluster),
        });
        draft.reason = object.annotations().get("kubernetes.io/change-cause").map(|cause| storable(cause));
        draft.resource = Some(weir_store::Resource {
            cluster: self.cluster.clone(),
            namespace,
            uid: object.uid().unwrap_or_default(),
            generation: object.metadata.generation.unwrap_or_default(),
        });
        Ok(draft)
    }

    pub fn step<'a>(&self, resource: Option<&'a Resource>, stored: Option<&Object>) -> Step<'a> {
        match (resource.map(|resource| (resource, &resource.verdict)), stored) {
            (Some((_, Ok(draft))), Some(stored)) if draft.is_stored_as(stored) => Step::Keep,
            (Some((_, Ok(draft))), _) => Step::Put(draft),
            (Some((resource, Err(_))), Some(stored)) if self.is_last_good_version(resource, stored) => Step::Keep,
            (_, Some(_)) => Step::Remove,
            (_, None) => Step::Keep,
        }
    }

    /// A version outlives a bad edit, but not its resource, nor the grant of its domain.
    fn is_last_good_version(&self, resource: &Resource, stored: &Object) -> bool {
        stored.resource.as_ref().is_some_and(|source| source.uid == resource.uid)
            && self.grants.allow(&resource.namespace, &stored.domain)
    }
}

fn read_spec<S: DeserializeOwned>(object: &DynamicObject) -> Result<S, Refusal> {
    serde_path_to_error::deserialize(&object.data["spec"]).map_err(|error| match error.path().iter().next() {
        Some(_) => invalid(format!("spec.{}: {}", error.path(), error.inner())),
        None => invalid(format!("spec: {}", error.inner())),
    })
}

fn invalid(problem: impl ToString) -> Refusal {
    Refusal { reason: "InvalidSpec", message: problem.to_string() }
}

/// Kubernetes records the tool that wrote a resource, but not the person.
fn last_manager(object: &DynamicObject) -> Option<&str> {
    let of_spec = object.managed_fields().iter().filter(|entry| entry.subresource.as_deref().unwrap_or("").is_empty());
    of_spec.max_by_key(|entry| &entry.time)?.manager.as_deref()
}

fn storable(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_TEXT_BYTES)].replace('\0', "")
}
