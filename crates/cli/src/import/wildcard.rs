//! A value with `*` in it, as regular expressions: one for what it matches, and some for what it does not.

use std::fmt::Write;

/// A star covers line breaks too.
const FLAGS: &str = "(?s)";

#[derive(Clone, Copy)]
pub struct Wildcard<'a> {
    pub text: &'a str,
    start: &'a str,
    end: &'a str,
}

impl<'a> Wildcard<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        Some(Self { text, start: text.split_once('*')?.0, end: text.rsplit_once('*')?.1 })
    }

    fn middles(self) -> impl Iterator<Item = &'a str> {
        self.text[self.start.len()..self.text.len() - self.end.len()].split('*').filter(|part| !part.is_empty())
    }

    /// What it starts with, if it asks nothing else.
    pub fn prefix(self) -> Option<&'a str> {
        (self.end.is_empty() && self.middles().next().is_none()).then_some(self.start)
    }

    pub fn matches(self, value: &str) -> bool {
        let between = value.strip_prefix(self.start).and_then(|rest| rest.strip_suffix(self.end));
        between.is_some_and(|between| {
            self.middles().try_fold(between, |rest, part| Some(rest.split_once(part)?.1)).is_some()
        })
    }

    /// Whether some value matches both.
    pub fn overlaps(self, other: Self) -> bool {
        (self.start.starts_with(other.start) || other.start.starts_with(self.start))
            && (self.end.ends_with(other.end) || other.end.ends_with(self.end))
    }

    pub fn regex(self) -> String {
        let middles: String = self.middles().map(|part| format!("{}.*", literal(part.as_bytes()))).collect();
        format!("{FLAGS}^{}.*{middles}{}$", literal(self.start.as_bytes()), literal(self.end.as_bytes()))
    }

    /// Regular expressions of which one matches each value that this does not: none at all for `*`. There is no
    /// look-around, so `None` if it has text between two stars.
    pub fn complement(self) -> Option<Vec<String>> {
        if self.middles().next().is_some() {
            return None;
        }
        let (start, end) = (self.start.as_bytes(), self.end.as_bytes());
        let starts_otherwise =
            (0..start.len()).map(|at| format!("^{}[^{}]", literal(&start[..at]), literal(&start[at..=at])));
        let ends_otherwise =
            (0..end.len()).map(|at| format!("[^{}]{}$", literal(&end[at..=at]), literal(&end[at + 1..])));
        let is_shorter = (start.len() + end.len()).checked_sub(1).map(|most| format!("^.{{0,{most}}}$"));
        Some(
            is_shorter
                .into_iter()
                .chain(starts_otherwise)
                .chain(ends_otherwise)
                .map(|regex| format!("{FLAGS}{regex}"))
                .collect(),
        )
    }
}

fn literal(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, &byte| {
        let _ = match byte {
            _ if byte.is_ascii_alphanumeric() || b"_/:=@".contains(&byte) => text.write_char(byte.into()),
            b'.' | b'-' => write!(text, "\\{}", char::from(byte)),
            _ => write!(text, "\\x{byte:02x}"),
        };
        text
    })
}
