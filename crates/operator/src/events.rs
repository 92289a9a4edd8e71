//! Kubernetes Events for what a new status brings. They are sent one at a time, and dropped when too many wait.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tokio::sync::mpsc;

use crate::crd;
use crate::resource::Resource;
use crate::status::{State, Status};

const MAX_NOTE_BYTES: usize = 1024;

pub struct Events(mpsc::Sender<Event>);

impl Events {
    pub fn new(client: Client) -> Self {
        let (sender, mut queue) = mpsc::channel::<Event>(256);
        tokio::spawn(async move {
            while let Some(event) = queue.recv().await {
                let api = Api::namespaced(client.clone(), event.metadata.namespace.as_deref().unwrap_or_default());
                if let Err(error) = api.create(&PostParams::default(), &event).await {
                    tracing::warn!(%error, "cannot record an Event");
                }
            }
        });
        Self(sender)
    }

    pub fn sender(&self) -> mpsc::Sender<Event> {
        self.0.clone()
    }
}

/// The Events that lead from a resource's present status to `status`.
pub fn between(resource: &Resource, status: &Status) -> Vec<Event> {
    let earlier = resource.status.as_ref();
    let mut events = Vec::new();
    for condition in &status.conditions {
        let is_news = earlier.and_then(|earlier| earlier.condition(&condition.type_)).is_none_or(|was| {
            (&was.reason, was.observed_generation) != (&condition.reason, condition.observed_generation)
        });
        match (condition.type_.as_str(), condition.status.as_str()) {
            _ if !is_news => {}
            ("Accepted" | "Effective", "False") => {
                events.push(event(resource, "Warning", &condition.reason, &condition.message));
            }
            ("Ready", "True") => events.push(event(resource, "Normal", &condition.reason, &condition.message)),
            _ => {}
        }
    }
    match (earlier.map(|earlier| earlier.state), status.state) {
        (Some(State::Scheduled), State::Active) => events.push(event(resource, "Normal", "Started", "It has started")),
        (was, State::Expired) if was != Some(State::Expired) => {
            events.push(event(resource, "Normal", "Expired", "It has ended, and can be deleted"));
        }
        _ => {}
    }
    match (earlier.and_then(|earlier| earlier.shadow_until), status.shadow_until) {
        (was, Some(until)) if was != Some(until) => {
            let note = format!("An administrator has put this rule in Shadow until {until}");
            events.push(event(resource, "Warning", "Shadowed", &note));
        }
        (Some(_), None) => events.push(event(resource, "Normal", "Unshadowed", "The spec's mode applies again")),
        _ => {}
    }
    events
}

fn event(resource: &Resource, severity: &str, reason: &str, note: &str) -> Event {
    let kind = crd::api_resource(resource.kind);
    let namespace = Some(resource.namespace.clone());
    Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{}-", resource.uid)),
            namespace: namespace.clone(),
            ..ObjectMeta::default()
        },
        regarding: Some(ObjectReference {
            api_version: Some(kind.api_version),
            kind: Some(kind.kind),
            namespace,
            name: Some(resource.name.clone()),
            uid: Some(resource.uid.clone()),
            ..ObjectReference::default()
        }),
        type_: Some(severity.to_owned()),
        action: Some("Reconcile".to_owned()),
        reason: Some(reason.to_owned()),
        note: Some(note[..note.floor_char_boundary(MAX_NOTE_BYTES)].to_owned()),
        event_time: Some(MicroTime(Timestamp::now())),
        reporting_controller: Some("weir.dev/operator".to_owned()),
        reporting_instance: Some(crate::instance_name()),
        ..Event::default()
    }
}
