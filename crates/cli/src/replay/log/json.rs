//! JSON lines. A field in a nested object is named with dots, like `request.headers.X-Api-Key`.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Fields;

pub(super) fn read<'a>(line: &'a [u8], fields: &mut Fields<'a>) -> Option<()> {
    match str::from_utf8(line) {
        Ok(line) => read_object(line, "", fields),
        // nginx passes a client's bytes on as they are, and such a client must be counted like any other.
        Err(_) => {
            let line = String::from_utf8_lossy(line);
            let mut repaired = Fields { schema: fields.schema, slots: fields.slots.iter().cloned().collect() };
            read_object(&line, "", &mut repaired)?;
            fields.slots = repaired.slots.into_iter().map(|(rank, value)| (rank, value.into_owned().into())).collect();
            Some(())
        }
    }
}

fn read_object<'a>(text: &'a str, parent: &str, fields: &mut Fields<'a>) -> Option<()> {
    let mut json = serde_json::Deserializer::from_str(text);
    json.deserialize_map(Object { parent, fields }).and_then(|()| json.end()).ok()
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Object<'a, 'b> {
    parent: &'b str,
    fields: &'b mut Fields<'a>,
}

impl<'a> Visitor<'a> for Object<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        let mut dotted = String::new();
        while let Some((Text(key), value)) = map.next_entry::<Text, &RawValue>()? {
            let name = if self.parent.is_empty() {
                &*key
            } else {
                dotted.clear();
                dotted.extend([self.parent, ".", &key]);
                &dotted
            };
            if !value.get().starts_with('{') {
                self.fields.offer(name, || text(value.get()).unwrap_or_default());
            } else if self.fields.schema.parents.contains(name) {
                read_object(value.get(), name, self.fields).ok_or_else(|| A::Error::custom("a broken object"))?;
            }
        }
        Ok(())
    }
}

/// A number or a boolean counts as its text, and a list, as which headers are logged, as its first item.
fn text(json: &str) -> Option<Cow<'_, [u8]>> {
    match json.as_bytes() {
        b"null" | [b'{', ..] => None,
        [b'"', plain @ .., b'"'] if !plain.contains(&b'\\') => Some(plain.into()),
        [b'"', ..] => Some(serde_json::from_str::<String>(json).ok()?.into_bytes().into()),
        [b'[', ..] => {
            let first = serde_json::from_str::<Vec<&RawValue>>(json).ok()?.first()?.get();
            text(Some(first).filter(|first| !first.starts_with('['))?)
        }
        other => Some(other.into()),
    }
}
