//! The custom resource definitions, generated from core's specs and the operator's status.

mod checks;

use std::path::Path;

use anyhow::{Context, Result};
use kube::api::{ApiResource, GroupVersionKind};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};
use weir_core::{API_GROUP, OverrideSpec, RuleSpec};
use weir_store::Kind;

use crate::status::Status;

const VERSION: &str = "v1alpha1";
const KINDS: [Kind; 2] = [Kind::Rule, Kind::Override];

pub fn api_resource(kind: Kind) -> ApiResource {
    let name = match kind {
        Kind::Rule => "RateLimitRule",
        Kind::Override => "CustomerOverride",
    };
    ApiResource::from_gvk(&GroupVersionKind::gvk(API_GROUP, VERSION, name))
}

pub fn write_all(folder: &Path) -> Result<()> {
    KINDS.into_iter().try_for_each(|kind| {
        let path = folder.join(file_name(kind));
        std::fs::create_dir_all(folder)?;
        std::fs::write(&path, manifest(kind)?).with_context(|| format!("cannot write {}", path.display()))
    })
}

fn file_name(kind: Kind) -> String {
    format!("{}.yaml", api_resource(kind).plural)
}

fn manifest(kind: Kind) -> Result<String> {
    let mut definition = definition(kind);
    definition.sort_all_objects();
    Ok(format!("# Written by `weir-operator crds crds/`. Do not edit.\n{}", serde_saphyr::to_string(&definition)?))
}

fn definition(kind: Kind) -> Value {
    let (spec, short_name, columns) = match kind {
        Kind::Rule => (
            checks::rule(schema::<RuleSpec>()),
            "rlr",
            vec![
                column("Algorithm", ".spec.algorithm"),
                column("Limit", ".status.limit"),
                column("Mode", ".status.mode"),
            ],
        ),
        Kind::Override => (
            checks::customer_override(schema::<OverrideSpec>()),
            "cov",
            vec![
                column("Customer", ".spec.customer"),
                column("Limit", ".status.limit"),
                // As a `date`, a time in the future would show as <invalid>.
                column("Expires", ".spec.expiresAt"),
            ],
        ),
    };
    let shared_columns = [
        column("State", ".status.state"),
        column("Pods", ".status.pods"),
        column("Note", ".status.note"),
        json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
        wide(column("Domain", ".spec.domain")),
        wide(column("Message", ".status.conditions[?(@.status==\"False\")].message")),
    ];
    let mut status = schema::<Status>();
    status["properties"]["conditions"]["x-kubernetes-list-type"] = json!("map");
    status["properties"]["conditions"]["x-kubernetes-list-map-keys"] = json!(["type"]);
    if kind == Kind::Override {
        let fields = status["properties"].as_object_mut().into_iter();
        fields.for_each(|fields| fields.retain(|name, _| name != "mode" && name != "shadowUntil"));
    }

    let ApiResource { kind, plural, .. } = api_resource(kind);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{API_GROUP}")},
        "spec": {
            "group": API_GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "singular": kind.to_lowercase(),
                "plural": plural,
                "shortNames": [short_name],
                "categories": ["weir"],
            },
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns.into_iter().chain(shared_columns).collect::<Vec<_>>(),
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "description": spec["description"],
                    "required": ["spec"],
                    "properties": {"spec": spec, "status": status},
                }},
            }],
        },
    })
}

fn column(name: &str, path: &str) -> Value {
    json!({"name": name, "type": "string", "jsonPath": path})
}

fn wide(mut column: Value) -> Value {
    column["priority"] = json!(1);
    column
}

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let settings = settings.with_transform(RecursiveTransform(make_structural));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Kubernetes takes one type for each field. It drops nulls and refuses unknown fields by itself.
fn make_structural(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|keyword, value| keyword != "title" && !(keyword == "additionalProperties" && *value == false));
    if let Some(Value::Array(types)) = schema.get("type") {
        schema["type"] = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
    }
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_definitions_match_the_types() {
        for kind in KINDS {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crds").join(file_name(kind));
            let is_current = std::fs::read_to_string(&path).unwrap() == manifest(kind).unwrap();
            assert!(is_current, "{} has drifted; run `cargo run -p weir-operator -- crds crds/`", file_name(kind));
        }
    }
}
