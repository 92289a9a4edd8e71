//! Digests, which stand in for values that must not be stored.

use std::fmt;

use sha2::{Digest as _, Sha256};

const PREFIX: &str = "sha256:";

/// The SHA-256 of an attribute's value, written `sha256:<hex>`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(value: &[u8]) -> Self {
        Self(Sha256::digest(value).into())
    }

    /// `None` for text that is not `sha256:` and 64 hex digits.
    pub fn parse(text: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.strip_prefix(PREFIX)?, &mut bytes).ok()?;
        Some(Self(bytes))
    }

    /// Like `parse`, but a mistyped digest is an error rather than a plain value that never matches.
    pub(crate) fn in_manifest(text: &str) -> Result<Option<Self>, String> {
        match Self::parse(text) {
            None if text.starts_with(PREFIX) => Err(format!("is not a digest; give 64 hex digits after \"{PREFIX}\"")),
            parsed => Ok(parsed),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{PREFIX}{}", hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What an installation says about its attributes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttributePolicy {
    /// Attributes whose values are kept, sent and logged only as digests.
    pub secret_attributes: Vec<String>,
    /// The attribute that an override names unless it says otherwise.
    pub customer_attribute: String,
}

impl Default for AttributePolicy {
    fn default() -> Self {
        Self {
            secret_attributes: vec!["api_key".into(), "authorization".into()],
            customer_attribute: "customer".into(),
        }
    }
}

impl AttributePolicy {
    pub fn is_secret(&self, attribute: &str) -> bool {
        self.secret_attributes.iter().any(|secret| secret.eq_ignore_ascii_case(attribute))
    }

    /// The form of a value that may be stored: the digest of a secret, and any other value as it is.
    pub fn seal(&self, attribute: &str, value: &str) -> String {
        if self.is_secret(attribute) && !value.starts_with(PREFIX) {
            crate::Attribute::new(attribute, value.as_bytes()).digest().to_string()
        } else {
            value.to_owned()
        }
    }
}
