//! Reads attribute values as callers write them: `42` and `true` are the same as `"42"` and `"true"`.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use utoipa::ToSchema;

/// One value, or a list of them.
#[derive(serde::Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "describes the wire form in the OpenAPI document")]
pub(super) enum OneOrSeveral {
    One(String),
    Several(Vec<String>),
}

/// The methods that both visitors share. `$wrap` makes the visitor's value from the text.
macro_rules! visit_scalars {
    ($wrap:expr) => {
        fn visit_str<E: Error>(self, value: &str) -> Result<Self::Value, E> {
            Ok($wrap(value.to_owned()))
        }

        fn visit_bool<E: Error>(self, value: bool) -> Result<Self::Value, E> {
            Ok($wrap(value.to_string()))
        }

        fn visit_u64<E: Error>(self, value: u64) -> Result<Self::Value, E> {
            Ok($wrap(value.to_string()))
        }

        fn visit_i64<E: Error>(self, value: i64) -> Result<Self::Value, E> {
            Ok($wrap(value.to_string()))
        }

        // 1.10 and 1.1 are one number and two texts, and a 30-digit id has lost its last digits.
        fn visit_f64<E: Error>(self, _: f64) -> Result<Self::Value, E> {
            Err(E::custom("a number with a fraction, an exponent or over 19 digits is ambiguous; put it in quotes"))
        }
    };
}

struct Text(Option<String>);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor)
    }
}

struct TextVisitor;

impl Visitor<'_> for TextVisitor {
    type Value = Text;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    visit_scalars!(|text| Text(Some(text)));

    fn visit_unit<E: Error>(self) -> Result<Text, E> {
        Ok(Text(None))
    }
}

struct OneOrSeveralVisitor;

impl<'de> Visitor<'de> for OneOrSeveralVisitor {
    type Value = Vec<String>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a list of strings")
    }

    visit_scalars!(|text| vec![text]);

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut values = Vec::new();
        while let Some(Text(value)) = list.next_element()? {
            values.push(value.ok_or_else(|| A::Error::custom("null is not a key; send a string"))?);
        }
        Ok(values)
    }
}

struct AttributesVisitor;

impl<'de> Visitor<'de> for AttributesVisitor {
    type Value = BTreeMap<String, String>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"an object such as {"plan": "free"}"#)
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        Ok(BTreeMap::new())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut attributes = BTreeMap::new();
        while let Some((name, Text(value))) = object.next_entry::<String, Text>()? {
            if attributes.contains_key(&name) {
                return Err(A::Error::custom(format_args!("{name:?} appears twice; send each attribute once")));
            }
            attributes.extend(value.map(|value| (name, value)));
        }
        Ok(attributes)
    }
}

pub(super) fn one_or_several<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    deserializer.deserialize_any(OneOrSeveralVisitor)
}

pub(super) fn attributes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    deserializer.deserialize_any(AttributesVisitor)
}

/// Many languages write the number 2 as `2.0`.
pub(super) fn cost<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i64>, D::Error> {
    match Option::<serde_json::Number>::deserialize(deserializer).map(|cost| cost?.as_f64()) {
        Ok(Some(cost)) if cost.fract() != 0.0 => Err(D::Error::custom("is not a whole number; round it up")),
        // Exact for every cost that is allowed, and what is larger stays too large.
        cost => Ok(cost?.map(|cost| cost as i64)),
    }
}

#[cfg(test)]
mod tests {
    use crate::check::CheckRequest;

    fn parse(json: &str) -> Result<CheckRequest, String> {
        serde_json::from_str(json).map_err(|error| error.to_string())
    }

    #[test]
    fn whole_numbers_and_booleans_are_their_text_and_null_is_absent() {
        let request = parse(r#"{"attributes": {"tier": 42, "beta": true, "debt": -1, "user": null}}"#);

        assert_eq!(request, Ok(CheckRequest::new([("tier", "42"), ("beta", "true"), ("debt", "-1")])));
    }

    #[test]
    fn a_fraction_must_be_quoted() {
        assert!(parse(r#"{"attributes": {"version": 1.10}}"#).unwrap_err().contains("put it in quotes"));
    }

    #[test]
    fn an_attribute_given_twice_is_refused() {
        let error = parse(r#"{"attributes": {"plan": "free", "plan": "pro"}}"#).unwrap_err();

        assert!(error.contains(r#""plan" appears twice"#), "{error}");
    }

    #[test]
    fn a_key_is_one_value_or_a_list() {
        let request = parse(r#"{"keys": [{"rule_id": "a", "key": 7}, {"rule_id": "b", "key": ["x", "y"]}]}"#);
        let keys = request.unwrap().keys.unwrap();

        assert_eq!(keys[0].key, ["7"]);
        assert_eq!(keys[1].key, ["x", "y"]);
    }
}
