//! From a document to rules and overrides: a manifest, a list of manifests, or the short form.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use weir_core::{
    API_GROUP, API_VERSION, AttributePolicy, DEFAULT_DOMAIN, Override, OverrideMeta, OverrideSource, Problems, Rule,
};

use super::yaml::{Fault, Node};
use super::{Id, Object, Place, RuleFile, short_form};

const NAME: &str = "metadata.name";
const RULE: &str = "RateLimitRule";
const OVERRIDE: &str = "CustomerOverride";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Manifest<Spec> {
    api_version: String,
    #[serde(rename = "kind")]
    _kind: Kind,
    metadata: Metadata,
    spec: Spec,
    #[serde(rename = "status")]
    _status: Option<IgnoredAny>,
}

#[derive(Deserialize)]
enum Kind {
    RateLimitRule,
    CustomerOverride,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

/// All that Kubernetes takes in `metadata`. Any other field is a slip, such as a `mode` that belongs in `spec`.
#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum MetadataField {
    Name,
    Namespace,
    Labels,
    Annotations,
    CreationTimestamp,
    DeletionGracePeriodSeconds,
    DeletionTimestamp,
    Finalizers,
    GenerateName,
    Generation,
    ManagedFields,
    OwnerReferences,
    ResourceVersion,
    SelfLink,
    Uid,
}

impl RuleFile {
    pub(super) fn add_document(&mut self, document: &Node, policy: &AttributePolicy) {
        let text = |key| document.get(key).and_then(Node::text);
        let has = |key| document.entries().iter().any(|(name, _)| name == key);
        match (text("kind"), text("apiVersion")) {
            (Some("List" | "RateLimitRuleList" | "CustomerOverrideList"), _) => {
                for item in self.list(document, "items") {
                    self.add_document(item, policy);
                }
            }
            (Some(kind), Some(version)) if is_foreign(kind, version) => {
                self.foreign.push((Place { file: self.path.clone(), line: document.line }, kind.to_owned()));
            }
            (None, None) if has("rules") => self.add_short_form(document, policy),
            (None, None) if has("descriptors") => {
                self.add_stranger(document, "is a config of envoyproxy/ratelimit; convert it with `weir import`");
            }
            (None, None) if !has("spec") => match document.items() {
                Some(items) => items.iter().for_each(|item| self.add_document(item, policy)),
                None => self.add_stranger(
                    document,
                    "is not a rule; write a manifest with apiVersion, kind, metadata and spec, or a `rules:` list",
                ),
            },
            _ => self.add_manifest(document, policy),
        }
    }

    fn add_stranger(&mut self, document: &Node, message: &str) {
        self.add_entry(None, NAME, document.line, Err(vec![Fault::new(document.line, "", message)]));
    }

    fn list<'a>(&mut self, document: &'a Node, field: &str) -> &'a [Node] {
        let items = document.get(field).and_then(Node::items);
        if items.is_none() {
            let message = "is not a list; start each entry with \"- \", or write [] for none";
            self.add_unreadable(Fault::new(document.line_of(field), field, message));
        }
        self.has_content |= items.is_none_or(<[Node]>::is_empty);
        items.unwrap_or_default()
    }

    fn add_short_form(&mut self, document: &Node, policy: &AttributePolicy) {
        for (key, node) in document.entries().iter().filter(|(key, node)| key != "rules" && !node.has_anchor) {
            let message = "is not a known field; the short form has only rules, and entries that define anchors";
            self.add_unreadable(Fault::new(node.line, format!("{key:.64}"), message));
        }
        for (index, item) in self.list(document, "rules").iter().enumerate() {
            let name = item.get("id").and_then(Node::text);
            let id = name.map(|name| Id::Rule { domain: DEFAULT_DOMAIN.to_owned(), name: name.to_owned() });
            let rule = short_form::convert(item, &format!("rules[{index}]"), policy);
            self.add_entry(id, "id", item.line_of("id"), rule.map(|rule| Object::Rule(rule.into())));
        }
    }

    fn add_manifest(&mut self, document: &Node, policy: &AttributePolicy) {
        let text = |parent, key| document.get(parent)?.get(key)?.text();
        let kind = document.get("kind").and_then(Node::text);
        let name = text("metadata", "name").filter(|name| !name.is_empty());
        let is_override = kind == Some(OVERRIDE) || (kind != Some(RULE) && text("spec", "customer").is_some());
        let (id, object) = if is_override {
            let id = [text("metadata", "namespace"), name].into_iter().flatten().collect::<Vec<_>>().join("/");
            let object = validated(document, |name, spec| {
                let (source, created_at) = (OverrideSource::File, Timestamp::UNIX_EPOCH);
                let meta = OverrideMeta { id: id.clone(), name, source, created_at };
                Ok(Object::Override(Override::new(meta, spec, policy)?.into()))
            });
            (name.map(|_| Id::Override(id)), object)
        } else {
            let domain = text("spec", "domain").unwrap_or(DEFAULT_DOMAIN).to_owned();
            let object = validated(document, |name, spec| Ok(Object::Rule(Rule::new(name, spec, policy)?.into())));
            (name.map(|name| Id::Rule { domain, name: name.to_owned() }), object)
        };
        self.add_entry(id, NAME, document.line_of(NAME), object);
    }
}

/// A slip in one of the two fields must not make a rule vanish, so both have to be another's.
fn is_foreign(kind: &str, version: &str) -> bool {
    ![RULE, OVERRIDE].iter().any(|ours| ours.eq_ignore_ascii_case(kind)) && !version.starts_with(API_GROUP)
}

fn validated<Spec: DeserializeOwned>(
    document: &Node,
    validate: impl FnOnce(String, Spec) -> Result<Object, Problems>,
) -> Result<Object, Vec<Fault>> {
    let mut faults = Vec::new();
    let Some(Manifest { api_version, metadata, spec, .. }) = document.read("", &mut faults) else { return Err(faults) };
    document.get("spec").inspect(|spec| spec.refuse_empty_entries("spec", &mut faults));
    for (key, node) in document.get("metadata").map(Node::entries).unwrap_or_default() {
        let refusal = Node::read_key::<MetadataField>(key).err();
        faults.extend(refusal.map(|message| Fault::new(node.line, format!("metadata.{key:.64}"), message)));
    }
    let mut found = Vec::new();
    if api_version != API_VERSION {
        found.push(("apiVersion".to_owned(), format!("{api_version:.64?} is not known; use {API_VERSION}")));
    }
    let is_nameless = metadata.name.is_empty();
    let object = validate(metadata.name, spec)
        .map_err(|problems| found.extend(problems.0.into_iter().map(|problem| (problem.field, problem.message))));
    if is_nameless && !found.iter().any(|(field, _)| field == NAME) {
        found.push((NAME.to_owned(), "is empty; give a name".to_owned()));
    }
    // What follows from a blank that stands in for a faulty field is no news.
    let algorithm_is_blank = faults.iter().any(|fault| fault.field == "spec.algorithm");
    let unread = faults.len();
    for (field, message) in found {
        let is_echo = faults[..unread].iter().any(|fault| fault.covers(&field))
            || (algorithm_is_blank && message.starts_with("does not apply"));
        if !is_echo {
            faults.push(Fault::new(document.line_of(&field), field, message));
        }
    }
    object.ok().filter(|_| faults.is_empty()).ok_or(faults)
}
