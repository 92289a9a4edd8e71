//! What is wrong with a manifest: every field at fault, each with its fix.

use std::fmt;
use std::ops::RangeInclusive;

use jiff::{Span, SpanRelativeTo, Timestamp};

use crate::{MAX_NAME_BYTES, MAX_TEXT_BYTES};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {message}")]
pub struct Problem {
    /// A path such as `spec.matchExpressions[0].values`.
    pub field: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl std::error::Error for Problems {}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join(". "))
    }
}

impl Problems {
    pub(crate) fn add(&mut self, field: &str, message: impl Into<String>) {
        self.0.push(Problem { field: field.to_owned(), message: message.into() });
    }

    pub(crate) fn or<T>(self, valid: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(valid) } else { Err(self) }
    }

    pub(crate) fn take<T>(&mut self, field: &str, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.add(field, message)).ok()
    }

    pub(crate) fn name(&mut self, field: &str, name: &str) {
        if !is_name(name) {
            let fix = format!("use 1 to {MAX_NAME_BYTES} letters, digits, '-', '_' and '.'");
            self.add(field, format!("{name:.64?} is not a name; {fix}"));
        }
    }

    pub(crate) fn attribute(&mut self, field: &str, name: &str) {
        let plain = !name.chars().any(|c| c.is_whitespace() || c.is_control() || c == ',');
        if name.is_empty() || name.len() > MAX_NAME_BYTES || !plain {
            let fix = format!("use 1 to {MAX_NAME_BYTES} characters without spaces or commas, like \"api_key\"");
            self.add(field, format!("{name:.64?} is not an attribute name; {fix}"));
        }
    }

    pub(crate) fn text(&mut self, field: &str, text: &str) {
        if text.len() > MAX_TEXT_BYTES {
            self.add(field, format!("is {} bytes long; shorten it to {MAX_TEXT_BYTES}", text.len()));
        }
        if text.contains('\0') {
            self.add(field, "contains a NUL character; remove it");
        }
    }

    pub(crate) fn count(&mut self, field: &str, count: usize, most: usize) {
        if count > most {
            self.add(field, format!("has {count} entries; keep it to {most}"));
        }
    }

    pub(crate) fn range(&mut self, field: &str, value: i64, range: RangeInclusive<i64>) {
        if !range.contains(&value) {
            let (least, most) = range.into_inner();
            self.add(field, format!("{value} is out of range; use a whole number from {least} to {most}"));
        }
    }

    pub(crate) fn period(&mut self, starts_at: Option<Timestamp>, expires_at: Option<Timestamp>) {
        if let (Some(start), Some(end)) = (starts_at, expires_at)
            && end <= start
        {
            self.add("spec.expiresAt", format!("{end} is not after startsAt ({start}); move one of them"));
        }
    }
}

/// Whether a value has what a document or a chat adds to text: stray spaces or curly quotes.
pub fn looks_pasted(value: &str) -> bool {
    value.trim() != value || value.contains(['\u{a0}', '\u{200b}', '“', '”', '‘'])
}

/// Whether this may name a rule, a domain or a region. Names go into headers, metric labels and NATS as they are.
pub fn is_name(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (1..=MAX_NAME_BYTES).contains(&text.len()) && text.bytes().all(is_plain)
}

/// Reads `500ms`, `90s`, `1h30m` or `1d`. A day is 24 hours.
pub fn parse_duration(text: &str) -> Result<std::time::Duration, String> {
    text.parse::<Span>()
        .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .ok()
        .and_then(|duration| duration.try_into().ok())
        .ok_or_else(|| {
            format!("{text:.64?} is not a duration; give a number and a unit (ms, s, m, h, d), like \"30s\"")
        })
}
