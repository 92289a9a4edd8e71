//! Walks the tree of descriptors, and finds the conditions under which each limit is the one that is reached.

use std::collections::{BTreeMap, BTreeSet};

use weir_core::{Attribute, AttributePolicy, GLOBAL, MAX_VALUES, MatchExpression, Operator, ROUTE};
use weir_engine::rule_files::yaml::{Fault, Node};

use super::config::{Descriptor, RateLimit};
use crate::import::names::fingerprint;
use crate::import::wildcard::Wildcard;

/// The way from the root to one descriptor.
#[derive(Clone, Default)]
pub struct Branch {
    pub line: usize,
    pub field: String,
    /// `key` or `key=value` for each level, with no secret in it.
    pub words: Vec<String>,
    pub keys: Vec<String>,
    /// The keys whose values each have a counter.
    pub counted_by: Vec<String>,
    pub conditions: Vec<MatchExpression>,
    /// Why no rule can stand for it. That matters only if it leads to a limit.
    pub obstacles: Vec<Fault>,
    /// A `*` beside it, or beside one above it, takes every value first.
    pub is_unreachable: bool,
}

pub struct Limit {
    pub branch: Branch,
    pub rate_limit: RateLimit,
    pub is_shadow: bool,
}

pub struct Walk<'a> {
    pub policy: &'a AttributePolicy,
    pub faults: &'a mut Vec<Fault>,
    pub limits: Vec<Limit>,
    /// Every key of the config.
    pub keys: BTreeSet<String>,
}

struct Sibling<'a> {
    node: &'a Node,
    field: String,
    descriptor: Descriptor,
}

impl Sibling<'_> {
    fn fault(&self, name: &str, message: impl Into<String>) -> Fault {
        Fault::new(self.node.line_of(name), format!("{}.{name}", self.field), message)
    }

    fn wildcard(&self) -> Option<Wildcard<'_>> {
        Wildcard::parse(&self.descriptor.value)
    }
}

impl Walk<'_> {
    pub fn descend(&mut self, parent: &Node, above: &Branch) {
        let mut by_key = BTreeMap::<String, Vec<Sibling>>::new();
        for (index, node) in parent.get("descriptors").and_then(Node::items).unwrap_or_default().iter().enumerate() {
            let field = format!("{}.descriptors[{index}]", above.field).trim_start_matches('.').to_owned();
            if let Some(descriptor) = node.read::<Descriptor>(&field, self.faults) {
                by_key.entry(descriptor.key.clone()).or_default().push(Sibling { node, field, descriptor });
            }
        }
        for (key, siblings) in by_key {
            self.refuse_repeats(&siblings);
            let mut earlier = Vec::new();
            for sibling in &siblings {
                let is_bare = sibling.descriptor.value.is_empty();
                let all = || siblings.iter().filter(|other| other.wildcard().is_some()).collect();
                let stronger = if is_bare { &all() } else { &earlier };
                let branch = self.branch(above, sibling, &siblings, stronger);
                self.descend(sibling.node, &branch);
                self.add_limit(branch, sibling);
                earlier.extend(sibling.wildcard().map(|_| sibling));
            }
            self.keys.insert(key);
        }
    }

    fn refuse_repeats(&mut self, siblings: &[Sibling]) {
        let mut seen = BTreeMap::new();
        for sibling in siblings {
            let Descriptor { key, value, .. } = &sibling.descriptor;
            let is_exact = !value.is_empty() && sibling.wildcard().is_none();
            let normal =
                if is_exact { Attribute::new(key, value.as_bytes()).value().to_vec() } else { value.clone().into() };
            if let Some(line) = seen.insert(normal, sibling.node.line) {
                let message = format!("is the same {key} to Weir as the descriptor on line {line}; keep one of them");
                self.faults.push(sibling.fault("value", message));
            }
        }
    }

    fn add_limit(&mut self, branch: Branch, sibling: &Sibling) {
        let descriptor = &sibling.descriptor;
        if descriptor.quota_mode {
            let message =
                "cannot carry over: in Weir any one spent limit denies; remove it, or merge the quotas into one";
            self.faults.push(sibling.fault("quota_mode", message));
        }
        if descriptor.share_threshold && sibling.wildcard().is_none() {
            self.faults.push(sibling.fault("share_threshold", "applies only to a value with * in it; remove it"));
        }
        let limit = |rate_limit| Limit { branch, rate_limit, is_shadow: descriptor.shadow_mode };
        self.limits.extend(descriptor.rate_limit.clone().map(limit).filter(|limit| !limit.branch.is_unreachable));
    }

    /// An exact value wins, then the first wildcard that matches, then the bare key.
    fn branch(&self, above: &Branch, own: &Sibling, siblings: &[Sibling], stronger: &[&Sibling]) -> Branch {
        let (Descriptor { key, value, share_threshold, .. }, wildcard) = (&own.descriptor, own.wildcard());
        let mut branch = Branch { line: own.node.line, field: own.field.clone(), ..above.clone() };
        branch.obstacles.extend(obstacle(own, above));
        branch.keys.push(key.clone());
        branch.counted_by.extend((!share_threshold).then(|| key.clone()));
        branch.words.push(match value {
            _ if value.is_empty() => key.clone(),
            _ if self.policy.is_secret(key) && wildcard.is_none() => format!("{key}={}", fingerprint(value)),
            _ => format!("{key}={value}"),
        });
        let mut require =
            |operator, values| branch.conditions.push(MatchExpression { key: key.clone(), operator, values });
        match wildcard.map(|wildcard| (wildcard, wildcard.prefix())) {
            None if !value.is_empty() => {
                require(Operator::In, vec![value.clone()]);
                return branch;
            }
            None | Some((_, Some(""))) => require(Operator::Exists, Vec::new()),
            // A Prefix of a path would also take the path without its last slash.
            Some((_, Some(prefix))) if key != "path" => require(Operator::Prefix, vec![prefix.to_owned()]),
            Some((wildcard, _)) => require(Operator::Regex, vec![wildcard.regex()]),
        }
        let exact = siblings.iter().map(|other| &other.descriptor.value).filter(|v| !v.is_empty() && !v.contains('*'));
        let exact: Vec<_> =
            exact.filter(|v| key == "path" || wildcard.is_none_or(|own| own.matches(v))).cloned().collect();
        exact.chunks(MAX_VALUES).for_each(|values| require(Operator::NotIn, values.to_vec()));
        for other in stronger {
            let Some(rival) = other.wildcard().filter(|&rival| wildcard.is_none_or(|own| own.overlaps(rival))) else {
                continue;
            };
            match rival.complement() {
                Some(regexes) if regexes.is_empty() => branch.is_unreachable = true,
                Some(regexes) => require(Operator::Regex, regexes),
                None => branch.obstacles.push(other.fault(
                    "value",
                    format!(
                        "{:?} cannot carry over: a rule cannot leave out a pattern with text between two stars, as the \
                     descriptor on line {} needs; use one star, or remove that descriptor",
                        rival.text, own.node.line
                    ),
                )),
            }
        }
        branch
    }
}

fn obstacle(own: &Sibling, above: &Branch) -> Option<Fault> {
    const RENAME: &str = "give it another descriptor_key, here and in Envoy";
    let Descriptor { key, value, .. } = &own.descriptor;
    let (field, why) = match key.as_str() {
        _ if above.keys.contains(key) => {
            ("key", format!("{key:?} is already a key above it, and a check has one value a key; {RENAME}"))
        }
        GLOBAL | ROUTE | "phase" => ("key", format!("{key:?} has a meaning of its own in Weir; {RENAME}")),
        "path" if value.contains(['?', '#', ';', '%', '\\']) => {
            ("value", format!("Weir decodes a path and drops its query and parameters; {RENAME}"))
        }
        "host" if value.rsplit(']').next().is_some_and(|end| end.contains(':')) => {
            ("value", format!("Weir drops a host's port; leave it out, or {RENAME}"))
        }
        _ => return None,
    };
    Some(own.fault(field, format!("cannot carry over: {why}")))
}
