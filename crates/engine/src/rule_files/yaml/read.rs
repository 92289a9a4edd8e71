//! From a tree to any serde type, going on past each fault to find the next.

use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};

use super::{Fault, Node, Value};

/// Each fault costs another reading of the node.
const MAX_FAULTS: usize = 32;
static BLANK: Node = Node { line: 0, has_anchor: false, value: Value::Blank };

impl Node {
    /// Reads this node, which stands at `field`. Where it adds to `faults`, the value has blanks in those places,
    /// and is good only for finding further faults.
    pub fn read<T: DeserializeOwned>(&self, field: &str, faults: &mut Vec<Fault>) -> Option<T> {
        let mut patched: Option<Node> = None;
        for _ in 0..MAX_FAULTS {
            let mut error = match T::deserialize(patched.as_ref().unwrap_or(self)) {
                Ok(value) => return Some(value),
                Err(error) => error,
            };
            let (mut node, mut field) = (patched.get_or_insert_with(|| self.clone()), field.to_owned());
            while let Some(index) = error.path.pop() {
                node = match &mut node.value {
                    Value::List(items) => {
                        field = format!("{field}[{index}]");
                        &mut items[index]
                    }
                    Value::Map(entries) => {
                        field = join(&field, &entries[index].0);
                        &mut entries[index].1
                    }
                    _ => return None,
                };
            }
            faults.extend(node.patch(error, &field));
        }
        None
    }

    /// Reads a map's key as one of a set of fields, or says which was probably meant.
    pub fn read_key<T: DeserializeOwned>(key: &str) -> Result<T, String> {
        T::deserialize(StrDeserializer::<Error>::new(key)).map_err(|error| error.message)
    }

    /// Takes the cause of an error away, and describes it unless that was done before.
    fn patch(&mut self, error: Error, field: &str) -> Option<Fault> {
        match (error.kind, &mut self.value) {
            (Kind::Unknown(index), Value::Map(entries)) => {
                let (name, node) = entries.remove(index);
                Some(Fault::new(node.line, join(field, &name), error.message))
            }
            (Kind::Missing(name), Value::Map(entries)) => {
                let line = entries.iter().find(|(key, _)| key == name).map_or(self.line, |(_, null)| null.line);
                entries.retain(|(key, _)| key != name);
                entries.push((name.to_owned(), BLANK.clone()));
                Some(Fault::new(line, join(field, name), error.message))
            }
            // No blank suits this type, so the field is left out.
            (_, Value::Blank) => {
                self.value = Value::Null;
                None
            }
            _ => {
                self.value = Value::Blank;
                Some(Fault::new(self.line, field, error.message))
            }
        }
    }

    fn wrong(&self, wanted: &str, fix: &str) -> Error {
        de::Error::custom(match &self.value {
            // Where several values belong, it may be an API key.
            Value::Scalar(_) if matches!(wanted, "a list" | "a map") => format!("is text, not {wanted}; {fix}"),
            Value::Scalar(text) => format!("{text:.64?} is not {wanted}; {fix}"),
            Value::List(_) => format!("is a list, not {wanted}; {fix}"),
            Value::Map(_) => format!("is a map, not {wanted}; {fix}"),
            Value::Null | Value::Empty | Value::Blank => format!("has no value; {fix}"),
        })
    }

    fn scalar<T>(&self, blank: T, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        if matches!(self.value, Value::Blank) { Some(blank) } else { parse(self.text()?.trim()) }
    }
}

/// A key that has swallowed its value, as in `{api_key:k1}`, is cut short, since that value may be a secret.
fn join(field: &str, key: &str) -> String {
    let key = key.split_inclusive([':', '=']).next().unwrap_or(key);
    if field.is_empty() { format!("{key:.64}") } else { format!("{field}.{key:.64}") }
}

/// The choice that `typed` is most likely a slip for.
fn nearest<'a>(typed: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| format!("{text:.64}").to_lowercase().replace(['_', '-', ' '], "");
    let typed = fold(typed);
    let scored = choices.into_iter().map(|choice| (strsim::damerau_levenshtein(&typed, &fold(choice)), choice));
    scored.filter(|&(distance, _)| distance <= typed.len().div_ceil(4)).min().map(|(_, choice)| choice)
}

fn choose(typed: &str, choices: &[&str]) -> String {
    match nearest(typed, choices.iter().copied()) {
        Some(choice) => format!("did you mean {choice}?"),
        None => format!("use one of {}", choices.join(", ")),
    }
}

fn number(text: &str) -> Option<f64> {
    // kubectl would read 010 as eight.
    let is_octal = matches!(text.trim_start_matches(['-', '+']).as_bytes(), [b'0', b'0'..=b'9', ..]);
    text.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite() && !is_octal)
}

#[derive(Debug)]
pub struct Error {
    /// The index of each child on the way to the fault, the innermost first.
    path: Vec<usize>,
    kind: Kind,
    message: String,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Value,
    Unknown(usize),
    Missing(&'static str),
}

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { path: Vec::new(), kind: Kind::Value, message: message.to_string() }
    }

    fn missing_field(name: &'static str) -> Self {
        Self { kind: Kind::Missing(name), ..Self::custom("is missing; add it") }
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format!("is not a known field; {}", choose(name, known)))
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format!("{name:.64?} is not a choice; {}", choose(name, known)))
    }
}

macro_rules! forward {
    ($($from:ident)+ => $to:ident) => {
        $(fn $from<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.$to(visitor)
        })+
    };
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.value {
            Value::Null | Value::Empty => visitor.visit_unit(),
            Value::Scalar(_) | Value::Blank => self.deserialize_str(visitor),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let text = match &self.value {
            Value::Scalar(text) => text,
            Value::Blank => "",
            _ => return Err(self.wrong("text", "write one value, in quotes if it is empty or starts with [ or {")),
        };
        // Times are the only text that is parsed while it is read.
        let not_a_time = |_: Error| self.wrong("a time", "use RFC 3339 with a zone, like \"2030-06-02T00:00:00Z\"");
        visitor.visit_str(text).map_err(not_a_time)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let value = self.scalar(true, |text| match &*text.to_ascii_lowercase() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        });
        visitor.visit_bool(value.ok_or_else(|| self.wrong("a boolean", "write true or false"))?)
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        // Doubles hold every whole number up to here, which is past every limit.
        const EXACT: f64 = (1u64 << 53) as f64;
        let value = self.scalar(1.0, number).filter(|value| value.fract() == 0.0);
        match value.ok_or_else(|| self.wrong("a whole number", "write digits with no leading zero, like 1000"))? {
            value if value.abs() < EXACT => visitor.visit_i64(value as i64),
            _ => Err(self.wrong("in range", "use at most 10^15")),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_f64(self.scalar(1.0, number).ok_or_else(|| self.wrong("a number", "write it like 10 or 0.5"))?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let items = self.items().or(matches!(self.value, Value::Blank).then_some(&[]));
        let items = items.ok_or_else(|| self.wrong("a list", "put it in brackets, like [a, b]"))?;
        visitor.visit_seq(Children::of(items.iter().map(|item| ("", item)).enumerate()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !matches!(self.value, Value::Map(_) | Value::Blank) {
            return Err(self.wrong("a map", "write names and values, like {plan: free}"));
        }
        visitor.visit_map(Children::of(self.entries().iter().map(|(key, node)| (&**key, node)).enumerate()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match &self.value {
            Value::Map(entries) => {
                // A field with no value is an absent field, as it is to kubectl.
                let entries = entries.iter().map(|(key, node)| (&**key, node)).enumerate();
                visitor.visit_map(Children::of(
                    entries.filter(|(_, (key, node))| !node.is_null() || !fields.contains(key)),
                ))
            }
            Value::Blank => visitor.visit_map(Children::of(fields.iter().map(|&field| (field, &BLANK)).enumerate())),
            _ => Err(self.wrong("a map", &format!("give its fields, of {}", fields.join(", ")))),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let name = if matches!(self.value, Value::Blank) { variants.first().copied() } else { self.text() };
        visitor.visit_enum(StrDeserializer::new(name.ok_or_else(|| self.wrong("a choice", &choose("", variants)))?))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    forward!(deserialize_string => deserialize_str);
    forward!(deserialize_u32 deserialize_u64 => deserialize_i64);
    serde::forward_to_deserialize_any! {
        i8 i16 i32 u8 u16 f32 char bytes byte_buf unit unit_struct newtype_struct tuple tuple_struct identifier
    }
}

/// The items of a list or the entries of a map, each with its index.
struct Children<'a, I> {
    rest: I,
    current: (usize, &'a Node),
}

impl<'a, I: Iterator<Item = (usize, (&'a str, &'a Node))>> Children<'a, I> {
    fn of(rest: I) -> Self {
        Self { rest, current: (0, &BLANK) }
    }
}

impl<'a, 'de, I: Iterator<Item = (usize, (&'a str, &'a Node))>> de::MapAccess<'de> for Children<'a, I> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        let Some((index, (key, node))) = self.rest.next() else { return Ok(None) };
        self.current = (index, node);
        let key = seed.deserialize(StrDeserializer::new(key));
        key.map(Some).map_err(|error| Error { kind: Kind::Unknown(index), ..error })
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(self.current.1).map_err(|mut error| {
            error.path.push(self.current.0);
            error
        })
    }
}

impl<'a, 'de, I: Iterator<Item = (usize, (&'a str, &'a Node))>> de::SeqAccess<'de> for Children<'a, I> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let Some((index, (_, node))) = self.rest.next() else { return Ok(None) };
        self.current = (index, node);
        de::MapAccess::next_value_seed(self, seed).map(Some)
    }
}
