//! The Helm chart. `scripts/test --cluster` runs it as real pods.

mod alerts;
mod gateway_examples;
mod lifecycle;
mod pod;
mod running;
mod values;

use serde_json::Value;
use weir_tests::programs::{output, try_output};
use weir_tests::{Kubernetes, repository, tool};

/// Between them, these turn on every template.
const PRODUCTION: &str = "--values=examples/helm/production.yaml";
const REGION: &str = "--values=examples/helm/region.yaml";

/// `helm template`, for the release `weir` in the namespace `weir`.
fn try_render(arguments: &[&str]) -> Result<Vec<Value>, String> {
    let mut helm = tool("helm");
    helm.current_dir(repository("")).args(["template", "weir", "charts/weir", "--namespace=weir"]).args(arguments);
    Ok(serde_saphyr::from_multiple(&try_output(&mut helm)?).unwrap())
}

fn render(arguments: &[&str]) -> Vec<Value> {
    try_render(arguments).unwrap()
}

/// `helm <verb>` for that release, in a cluster.
fn helm(kubernetes: &Kubernetes, verb: &str, arguments: &[&str]) -> String {
    let chart = (verb != "uninstall").then_some("charts/weir");
    let mut helm = kubernetes.client("helm");
    output(helm.current_dir(repository("")).args([verb, "weir", "--namespace=weir"]).args(chart).args(arguments))
}

fn of_kind<'a>(objects: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["kind"] == kind)
}

fn find<'a>(objects: &'a [Value], kind: &'a str, name: &str) -> &'a Value {
    of_kind(objects, kind)
        .find(|object| object["metadata"]["name"] == name)
        .unwrap_or_else(|| panic!("no {kind} {name}"))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

fn read_yaml(path: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(repository(path)).unwrap()).unwrap()
}
