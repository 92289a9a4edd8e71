//! YAML and JSON as a tree that remembers lines, so that every fault in a file can be reported at once.

mod parse;
mod read;

pub use parse::{MAX_BYTES, decode, parse, read_bytes};

/// Something wrong in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// From 1. It is 0 for a fault of the whole file.
    pub line: usize,
    /// A path such as `spec.key[0]`. It is empty for a fault of syntax.
    pub field: String,
    pub message: String,
}

impl Fault {
    pub fn new(line: usize, field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { line, field: field.into(), message: message.into() }
    }

    /// Whether `field` is this fault's field, or lies inside it.
    pub fn covers(&self, field: &str) -> bool {
        field.strip_prefix(&self.field).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    /// For the value of a map's entry, the line of its key.
    pub line: usize,
    /// It defines an anchor, or holds a node that does.
    pub has_anchor: bool,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    /// Nothing after the colon. YAML calls that null too, but it is as often a slip.
    Empty,
    /// As written. Its reader decides whether it is a number, so `NO` and `1.10` can stay text.
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
    /// Stands in for a value whose fault is already noted, so that reading can go on.
    Blank,
}

impl Node {
    fn new(line: usize, value: Value) -> Self {
        Self { line, has_anchor: false, value }
    }

    /// A map's entry, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|(name, node)| name == key && !node.is_null()).map(|(_, node)| node)
    }

    /// Empty for anything but a map.
    pub fn entries(&self) -> &[(String, Node)] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    pub fn items(&self) -> Option<&[Node]> {
        if let Value::List(items) = &self.value { Some(items) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Scalar(text) = &self.value { Some(text) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null | Value::Empty)
    }

    /// Adds a fault for each entry of this map, which stands at `field`, that has nothing after its colon.
    pub fn refuse_empty_entries(&self, field: &str, faults: &mut Vec<Fault>) {
        for (key, node) in self.entries().iter().filter(|(_, node)| matches!(node.value, Value::Empty)) {
            let field = format!("{field}.{key:.64}");
            if !faults.iter().any(|fault| fault.field == field) {
                faults.push(Fault::new(node.line, field, "has no value; give it one, or remove it"));
            }
        }
    }

    /// The line of a field such as `spec.key[0]`, or of as much of that path as is there.
    pub fn line_of(&self, field: &str) -> usize {
        let field = field.strip_prefix('.').unwrap_or(field);
        let child = match field.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            Some((index, rest)) => index.parse().ok().and_then(|index: usize| Some((self.items()?.get(index)?, rest))),
            // Keys may hold dots, so the longest that fits is taken.
            None => (self.entries().iter())
                .filter_map(|(key, node)| Some((node, field.strip_prefix(key.as_str())?)))
                .filter(|(_, rest)| rest.is_empty() || rest.starts_with(['.', '[']))
                .min_by_key(|(_, rest)| rest.len()),
        };
        child.map_or(self.line, |(node, rest)| node.line_of(rest))
    }
}
