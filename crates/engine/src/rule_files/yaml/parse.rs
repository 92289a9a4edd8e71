//! From bytes to trees, within bounds on size, depth and aliases.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use foldhash::{HashMap, HashSet};
use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, ScanError};

use super::{Fault, Node, Value};

pub const MAX_BYTES: usize = 32 << 20;
const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 4_000_000;
/// What anchors and aliases may copy in one file.
const MAX_COPIED_BYTES: usize = 32 << 20;

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| Fault::new(0, "", format!("cannot be read: {error}")))?;
    if bytes.len() > MAX_BYTES {
        return Err(Fault::new(0, "", format!("is larger than {} MiB; split it into several files", MAX_BYTES >> 20)));
    }
    Ok(bytes)
}

pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => {
            Err(Fault::new(text[..at].matches('\n').count() + 1, "", "is not UTF-8 text; save the file as UTF-8"))
        }
        None => Ok(text),
    }
}

/// Hands over each document that is not empty, or its fault. Returns early only when a bound is passed.
pub fn parse(text: &str, mut each: impl FnMut(Result<Node, Fault>)) {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut parser = Parser::new_from_str_with_options(text, options);
    let (mut builder, has_odd_spaces) = (Builder::default(), text.contains('\u{a0}'));
    while let Some(next) = parser.next_event() {
        let step = match next {
            Ok((event, span)) => builder.take(event, span.start.line()),
            Err(error) => Err(syntax(&error, has_odd_spaces)),
        };
        match step {
            Ok(None) => {}
            Ok(Some(document)) if document.is_null() => {}
            Ok(Some(document)) => each(Ok(document)),
            Err(fault) => {
                each(Err(fault));
                builder.open.clear();
                if builder.is_spent() || !parser.proceed_next_document().unwrap_or(false) {
                    return;
                }
            }
        }
    }
}

fn syntax(error: &ScanError, has_odd_spaces: bool) -> Fault {
    let fix = if has_odd_spaces {
        "the file has no-break spaces (U+00A0), as text copied from a page does; replace them with spaces"
    } else {
        "check the indentation (spaces, not tabs), brackets and quotes here and just above"
    };
    Fault::new(error.marker().line(), "", format!("is not valid YAML or JSON ({}); {fix}", error.info()))
}

#[derive(Default)]
struct Builder {
    /// The lists and maps that have not ended yet. A map's keys and values alternate.
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    nodes: usize,
    copied_bytes: usize,
}

struct Open {
    line: usize,
    anchor: usize,
    children: Vec<Node>,
    /// Which children are a `<<` with no quotes.
    merge_keys: Vec<usize>,
}

impl Builder {
    /// Returns a document once it is whole.
    fn take(&mut self, event: Event, line: usize) -> Result<Option<Node>, Fault> {
        let (mut node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_bare = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                if let Some(parent) = self.open.last_mut().filter(|_| is_bare && value == "<<") {
                    parent.merge_keys.push(parent.children.len());
                }
                let value = match &*value {
                    _ if matches!(style, ScalarStyle::Plain { implicit: true, .. }) => Value::Empty,
                    "~" | "null" | "Null" | "NULL" if is_bare => Value::Null,
                    _ => Value::Scalar(value.into_owned()),
                };
                (Node::new(line, value), anchor_id)
            }
            Event::Alias { anchor_id, .. } => (self.expand(anchor_id, line)?, 0),
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.open.push(Open { line, anchor: anchor_id, children: Vec::new(), merge_keys: Vec::new() });
                return if self.open.len() > MAX_DEPTH { Err(too_deep(line)) } else { Ok(None) };
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { line, anchor, children, merge_keys }) = self.open.pop() else { return Ok(None) };
                let has_anchor = children.iter().any(|child| child.has_anchor);
                let is_map = matches!(event, Event::MappingEnd { .. });
                let value = if is_map { Value::Map(entries(children, &merge_keys)?) } else { Value::List(children) };
                (Node { line, has_anchor, value }, anchor)
            }
            _ => return Ok(None),
        };
        self.nodes += 1;
        if anchor != 0 {
            self.copied_bytes += measure(&node).0;
            self.anchors.insert(anchor, node.clone());
            node.has_anchor = true;
        }
        self.check_bounds(line)?;
        let Some(parent) = self.open.last_mut() else { return Ok(Some(node)) };
        parent.children.push(node);
        Ok(None)
    }

    fn expand(&mut self, anchor: usize, line: usize) -> Result<Node, Fault> {
        let inside = || Fault::new(line, "", "has an alias inside its own anchor; write the value out");
        let (bytes, depth) = measure(self.anchors.get(&anchor).ok_or_else(inside)?);
        self.copied_bytes += bytes;
        self.check_bounds(line)?;
        if self.open.len() + depth > MAX_DEPTH {
            return Err(too_deep(line));
        }
        Ok(Node { line, ..self.anchors[&anchor].clone() })
    }

    fn is_spent(&self) -> bool {
        self.check_bounds(0).is_err()
    }

    fn check_bounds(&self, line: usize) -> Result<(), Fault> {
        let message = if self.copied_bytes > MAX_COPIED_BYTES {
            format!("has aliases that expand to more than {} MiB; use fewer aliases", MAX_COPIED_BYTES >> 20)
        } else if self.nodes > MAX_NODES {
            format!("has more than {MAX_NODES} values; split it into several files")
        } else {
            return Ok(());
        };
        Err(Fault::new(line, "", message))
    }
}

fn too_deep(line: usize) -> Fault {
    Fault::new(line, "", format!("is nested more than {MAX_DEPTH} levels deep; flatten it"))
}

/// The bytes that a copy takes, and its depth.
fn measure(node: &Node) -> (usize, usize) {
    let items = node.items().unwrap_or_default().iter().map(|item| (0, item));
    let entries = node.entries().iter().map(|(key, value)| (key.len(), value));
    items.chain(entries).fold((size_of::<Node>() + node.text().map_or(0, str::len), 0), |sum, (key, child)| {
        let (bytes, depth) = measure(child);
        (sum.0 + key + bytes, sum.1.max(depth + 1))
    })
}

/// Pairs keys with values, and applies `<<`: a map's own entries win, and then the earliest merged.
fn entries(children: Vec<Node>, merge_keys: &[usize]) -> Result<Vec<(String, Node)>, Fault> {
    let (mut entries, mut merged) = (Vec::with_capacity(children.len() / 2), Vec::new());
    let mut children = children.into_iter().enumerate();
    while let (Some((index, key)), Some((_, value))) = (children.next(), children.next()) {
        let merges = merge_keys.binary_search(&index).is_ok();
        match (key.value, value) {
            (_, Node { value: Value::List(maps), .. }) if merges => merged.extend(maps),
            (_, map) if merges => merged.push(map),
            (Value::Scalar(name), value) => entries.push((name, Node { line: key.line, ..value })),
            _ => return Err(Fault::new(key.line, "", "has a key that is not text; put the key or value in quotes")),
        }
    }
    let mut names = HashSet::default();
    if let Some((name, repeat)) = entries.iter().find(|(name, _)| !names.insert(name.as_str())) {
        let fix = "remove one, or put a line with --- between two manifests";
        return Err(Fault::new(repeat.line, format!("{name:.64}"), format!("is there twice; {fix}")));
    }
    if merged.is_empty() {
        return Ok(entries);
    }
    let mut names: HashSet<String> = names.into_iter().map(str::to_owned).collect();
    for map in merged {
        let Value::Map(more) = map.value else {
            return Err(Fault::new(map.line, "<<", "merges something that is not a map; give it the alias of one"));
        };
        entries.extend(more.into_iter().filter(|(name, _)| names.insert(name.clone())));
    }
    Ok(entries)
}
