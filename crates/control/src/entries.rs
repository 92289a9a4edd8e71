//! Between the database's objects and the bucket's entries.

use jiff::Timestamp;
use weir_bus::Entry;
use weir_store::{Draft, Kind, Object, Resource};

/// `None` for an object that limiters must not have.
pub fn from_object(object: Object) -> (String, Option<Entry>) {
    let entry = Entry {
        kind: match object.kind {
            Kind::Rule => weir_bus::Kind::Rule,
            Kind::Override => weir_bus::Kind::Override,
        },
        name: object.name,
        created_at: object.created_at,
        resource: object.resource.map(|Resource { cluster, namespace, uid, generation }| weir_bus::Resource {
            cluster,
            namespace,
            uid,
            generation,
        }),
        shadow_until: object.shadow_until,
        spec: object.spec,
    };
    (object.id, object.published.then_some(entry))
}

/// An entry from Kubernetes, with the end of its Shadow period. `None` for any other.
pub fn to_draft(id: &str, entry: Entry) -> Option<(Draft, Option<Timestamp>)> {
    let weir_bus::Resource { cluster, namespace, uid, generation } = entry.resource?;
    let kind = match entry.kind {
        weir_bus::Kind::Rule => Kind::Rule,
        weir_bus::Kind::Override => Kind::Override,
    };
    let mut draft = Draft::new(kind, id, &entry.name, &entry.spec).ok()?;
    draft.resource = Some(Resource { cluster, namespace, uid, generation });
    draft.created_at = entry.created_at;
    Some((draft, entry.shadow_until))
}
