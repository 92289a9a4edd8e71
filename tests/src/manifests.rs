//! Manifests made from JSON, for `kubectl apply` or a rule file.

use serde_json::{Value, json};

pub fn manifest(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "weir.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn rule(name: &str, spec: Value) -> Value {
    manifest("RateLimitRule", name, spec)
}

/// YAML with one document each.
pub fn file(manifests: &[Value]) -> String {
    manifests.iter().map(|manifest| format!("---\n{manifest}\n")).collect()
}
