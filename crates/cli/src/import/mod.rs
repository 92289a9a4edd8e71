//! `weir import`: from the short form, or a config of envoyproxy/ratelimit, to manifests.

mod envoy;
mod names;
mod wildcard;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use serde::Serialize;
use serde_json::json;
use weir_core::{API_VERSION, AttributePolicy, OverrideMeta, OverrideSpec, RuleSpec};
use weir_engine::rule_files::yaml::{self, Fault};
use weir_engine::rule_files::{self, FileError, LoadErrors, Object};

use crate::flags::Policy;
use crate::output::{Output, Report, warn};

/// Turn the short form, or a config of envoyproxy/ratelimit, into manifests
#[derive(Args)]
#[command(after_help = "Example:\n  weir import examples/envoy-ratelimit.yaml > rules.yaml")]
pub struct Import {
    /// The file to convert
    file: PathBuf,

    /// Envoy sends one descriptor a request, so a limit applies only when no other key of the config is sent
    #[arg(long)]
    one_descriptor: bool,

    #[command(flatten)]
    pub output: Output,

    #[command(flatten)]
    policy: Policy,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    api_version: &'static str,
    kind: &'static str,
    metadata: Metadata,
    spec: Spec,
}

#[derive(Serialize)]
struct Metadata {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Spec {
    Rule(Box<RuleSpec>),
    Override(Box<OverrideSpec>),
}

impl From<&Object> for Manifest {
    fn from(object: &Object) -> Self {
        let (kind, name, namespace, spec) = match object {
            Object::Rule(rule) => ("RateLimitRule", rule.name(), None, Spec::Rule(rule.spec().clone().into())),
            Object::Override(granted) => {
                let OverrideMeta { id, name, .. } = granted.meta();
                let namespace = id.strip_suffix(&format!("/{name}")).map(str::to_owned);
                ("CustomerOverride", name.as_str(), namespace, Spec::Override(granted.spec().clone().into()))
            }
        };
        Self { api_version: API_VERSION, kind, metadata: Metadata { name: name.to_owned(), namespace }, spec }
    }
}

impl Import {
    pub fn run(&self) -> anyhow::Result<Report> {
        let file: Arc<Path> = self.file.as_path().into();
        let bytes = yaml::read_bytes(&file).map_err(|fault| refusal(&file, vec![fault]))?;
        let (objects, notes) = convert(&file, &bytes, self.one_descriptor, &self.policy.get())?;
        notes.into_iter().for_each(|note| warn(&FileError::new(&file, note)));
        report(&objects)
    }
}

/// Rules and overrides, with notes on what may not work as it did.
type Converted = Result<(Vec<Object>, Vec<Fault>), LoadErrors>;

fn convert(file: &Arc<Path>, bytes: &[u8], one_descriptor: bool, policy: &AttributePolicy) -> Converted {
    let (mut documents, mut faults) = (Vec::new(), Vec::new());
    let text = yaml::decode(bytes).map_err(|fault| refusal(file, vec![fault]))?;
    yaml::parse(&text, |document| documents.extend(document.map_err(|fault| faults.push(fault))));
    if !documents.iter().any(envoy::is_config) {
        return convert_short_form(file, bytes, policy);
    }
    let converted = envoy::convert(&documents, one_descriptor, policy);
    faults.extend(converted.faults);
    if !faults.is_empty() {
        return Err(refusal(file, faults));
    }
    Ok((converted.rules.into_iter().map(|rule| Object::Rule(rule.into())).collect(), converted.notes))
}

fn convert_short_form(file: &Path, bytes: &[u8], policy: &AttributePolicy) -> Converted {
    let loaded = rule_files::load_bytes(file, bytes.to_vec(), policy)?;
    let unfit = loaded.objects.iter().filter_map(|placed| {
        let Object::Rule(rule) = &placed.object else { return None };
        let (name, fit) = (rule.name(), names::slug(rule.name()));
        let note = format!("kubectl will refuse the name {name:?}; rename it to {fit:?}, also where it is a rule_id");
        (!names::is_kubernetes_name(name)).then(|| Fault::new(placed.place.line, "id", note))
    });
    let notes = unfit.collect();
    Ok((loaded.objects.into_iter().map(|placed| placed.object).collect(), notes))
}

fn refusal(file: &Arc<Path>, mut faults: Vec<Fault>) -> LoadErrors {
    faults.sort_by_key(|fault| fault.line);
    LoadErrors(faults.into_iter().map(|fault| FileError::new(file, fault)).collect())
}

fn report(objects: &[Object]) -> anyhow::Result<Report> {
    let manifests: Vec<_> = objects.iter().map(Manifest::from).collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests});
    // An empty file would read as one that is half-written.
    let text = if manifests.is_empty() {
        serde_saphyr::to_string(&list)
    } else {
        serde_saphyr::to_string_multiple(&manifests)
    };
    Ok(Report::new(text?, list))
}

#[cfg(test)]
mod fuzz;
