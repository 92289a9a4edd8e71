//! This cluster's resources, as its API server last told of them.

use std::collections::{HashMap, HashSet};

use futures::{Stream, StreamExt};
use kube::api::DynamicObject;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use weir_store::Kind;

use crate::crd;
use crate::status::Status;
use crate::verdict::{Judge, Verdict};

pub struct Resource {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub generation: i64,
    pub version: String,
    pub status: Option<Status>,
    pub verdict: Verdict,
}

#[derive(Default)]
pub struct Resources {
    pub by_id: HashMap<String, Resource>,
    /// For each kind that is being listed, the ids seen so far.
    listing: HashMap<Kind, HashSet<String>>,
    listed: HashSet<Kind>,
}

/// What an event did to the resource with an id.
pub enum Touched {
    /// It was created, edited or deleted.
    Spec(String),
    Status(String),
}

/// Events for both kinds. They are read untyped, so that one malformed resource cannot fail a whole list.
pub fn watch(client: &Client) -> impl Stream<Item = (Kind, Event<DynamicObject>)> + Send + Unpin + use<> {
    futures::stream::select_all([Kind::Rule, Kind::Override].map(|kind| {
        let api = Api::all_with(client.clone(), &crd::api_resource(kind));
        let events = watcher::watcher(api, watcher::Config::default()).filter_map(move |event| async move {
            if let Err(error) = &event {
                tracing::warn!(%error, kind = kind.as_str(), "cannot watch; check the CRDs and the operator's RBAC");
                tokio::time::sleep(crate::RETRY).await;
            }
            Some((kind, event.ok()?))
        });
        events.boxed()
    }))
}

impl Resources {
    /// Until both kinds have been listed, a resource's absence means nothing.
    pub fn are_complete(&self) -> bool {
        self.listed.len() == 2
    }

    pub fn absorb(&mut self, judge: &Judge, kind: Kind, event: Event<DynamicObject>) -> Vec<Touched> {
        match event {
            Event::Init => {
                self.listing.insert(kind, HashSet::new());
                Vec::new()
            }
            Event::InitApply(object) | Event::Apply(object) => vec![self.update(judge, kind, &object)],
            Event::Delete(object) => {
                let id = judge.id_of(kind, &object);
                self.by_id.remove(&id);
                vec![Touched::Spec(id)]
            }
            Event::InitDone => {
                let seen = self.listing.remove(&kind).unwrap_or_default();
                self.listed.insert(kind);
                let gone = self.by_id.extract_if(|id, resource| resource.kind == kind && !seen.contains(id));
                gone.map(|(id, _)| Touched::Spec(id)).collect()
            }
        }
    }

    fn update(&mut self, judge: &Judge, kind: Kind, object: &DynamicObject) -> Touched {
        let id = judge.id_of(kind, object);
        if let Some(seen) = self.listing.get_mut(&kind) {
            seen.insert(id.clone());
        }
        let (uid, generation) = (object.uid().unwrap_or_default(), object.metadata.generation.unwrap_or_default());
        let version = object.resource_version().unwrap_or_default();
        let status = object.data.get("status").and_then(|status| serde::Deserialize::deserialize(status).ok());
        if let Some(known) = self.by_id.get_mut(&id).filter(|known| known.uid == uid && known.generation == generation)
        {
            (known.version, known.status) = (version, status);
            return Touched::Status(id);
        }
        let (namespace, name) = (object.namespace().unwrap_or_default(), object.name_any());
        let verdict = judge.judge(kind, object);
        self.by_id.insert(id.clone(), Resource { kind, namespace, name, uid, generation, version, status, verdict });
        Touched::Spec(id)
    }
}
