//! One entry of `match` or `matchExpressions`, ready to test attributes.

use std::fmt;

use foldhash::HashSet;
use ipnet::IpNet;
use regex::bytes::{RegexSet, RegexSetBuilder};

use crate::attributes::HOST;
use crate::route::{RoutePattern, normalise_prefix};
use crate::{Attribute, Attributes, Digest, MatchExpression, Operator, ROUTE, parse_range};

#[derive(Debug)]
pub(crate) struct Condition {
    pub source: MatchExpression,
    pub test: Test,
    pub negated: bool,
}

#[derive(Debug)]
pub(crate) enum Test {
    Exists,
    Values(HashSet<Vec<u8>>),
    Digests(HashSet<Digest>),
    /// The most specific first.
    Routes(Vec<RoutePattern>),
    Prefixes(Vec<Vec<u8>>),
    Regexes(RegexSet),
    /// Sorted and disjoint.
    Ranges(Vec<IpNet>),
}

impl Condition {
    /// Regular expressions may compile to at most `regex_bytes`.
    pub fn new(source: MatchExpression, regex_bytes: usize) -> Result<Self, String> {
        let MatchExpression { key, operator, values } = &source;
        let test = match operator {
            Operator::Exists | Operator::DoesNotExist if values.is_empty() => Test::Exists,
            Operator::Exists | Operator::DoesNotExist => {
                return Err(format!("{operator} takes no values; remove them, or use In"));
            }
            _ if values.is_empty() => return Err(format!("{operator} needs values; give at least one")),
            Operator::In | Operator::NotIn if key == ROUTE => {
                let mut patterns =
                    values.iter().map(|text| RoutePattern::parse(text)).collect::<Result<Vec<_>, _>>()?;
                patterns.sort_by_cached_key(RoutePattern::generality);
                Test::Routes(patterns)
            }
            Operator::In | Operator::NotIn => exact(key, values)?,
            Operator::Prefix => Test::Prefixes(values.iter().map(|prefix| normal_prefix(key, prefix)).collect()),
            Operator::Regex => Test::Regexes(regexes(key, values, regex_bytes)?),
            Operator::InCidr | Operator::NotInCidr => {
                let ranges = values.iter().map(|text| parse_range(text)).collect::<Result<_, _>>()?;
                let mut ranges = IpNet::aggregate(&ranges);
                ranges.sort_unstable_by_key(IpNet::network);
                Test::Ranges(ranges)
            }
        };
        let negated = matches!(operator, Operator::NotIn | Operator::DoesNotExist | Operator::NotInCidr);
        Ok(Self { source, test, negated })
    }

    pub fn attribute(&self) -> &str {
        &self.source.key
    }

    pub fn holds(&self, attributes: &Attributes) -> bool {
        let Some(attribute) = attributes.get(self.attribute()) else { return self.negated };
        // If any reading of a route is limited, the request is.
        attribute.readings().any(|value| self.test.passes(attribute, value) != self.negated)
    }

    /// The most specific of this condition's route patterns that one of a route's readings matches.
    pub fn matching_pattern<'a>(&self, readings: impl Iterator<Item = &'a [u8]> + Clone) -> Option<&RoutePattern> {
        match &self.test {
            Test::Routes(patterns) if !self.negated => {
                patterns.iter().find(|pattern| readings.clone().any(|reading| pattern.matches(reading)))
            }
            _ => None,
        }
    }
}

impl Test {
    fn passes(&self, attribute: &Attribute, value: &[u8]) -> bool {
        match self {
            Self::Exists => true,
            Self::Values(values) => values.contains(value),
            Self::Digests(digests) => digests.contains(attribute.digest()),
            Self::Routes(patterns) => patterns.iter().any(|pattern| pattern.matches(value)),
            Self::Prefixes(prefixes) => prefixes.iter().any(|prefix| {
                // A path in normal form has lost its last slash: `/api/` arrives as `/api`.
                value.starts_with(prefix) || (is_path(attribute.name()) && prefix.strip_suffix(b"/") == Some(value))
            }),
            Self::Regexes(regexes) => regexes.is_match(value),
            Self::Ranges(ranges) => attribute.address().is_some_and(|address| {
                let after = ranges.partition_point(|range| range.network() <= address);
                ranges[..after].last().is_some_and(|range| range.contains(&address))
            }),
        }
    }
}

fn is_path(attribute: &str) -> bool {
    matches!(attribute, ROUTE | "path")
}

fn exact(attribute: &str, values: &[String]) -> Result<Test, String> {
    let normal = values.iter().map(|value| Attribute::new(attribute, value.as_bytes()));
    let digests = values.iter().map(|value| Digest::in_manifest(value)).collect::<Result<Vec<_>, _>>()?;
    Ok(if digests.iter().any(Option::is_some) {
        Test::Digests(normal.zip(digests).map(|(plain, digest)| digest.unwrap_or_else(|| *plain.digest())).collect())
    } else {
        Test::Values(normal.map(|plain| plain.value().to_vec()).collect())
    })
}

fn normal_prefix(attribute: &str, prefix: &str) -> Vec<u8> {
    match prefix.find('/') {
        Some(path) if is_path(attribute) => {
            [prefix[..path].to_ascii_uppercase().into_bytes(), normalise_prefix(&prefix.as_bytes()[path..])].concat()
        }
        _ if attribute == HOST => prefix.to_ascii_lowercase().into_bytes(),
        _ => prefix.as_bytes().to_vec(),
    }
}

/// By bytes, or `.*` would stop at one that is not UTF-8, and a caller could send that to avoid the rule.
fn regexes(attribute: &str, values: &[String], most_bytes: usize) -> Result<RegexSet, String> {
    let is_folded = is_path(attribute) || attribute == HOST;
    let mut builder = RegexSetBuilder::new(values);
    builder.unicode(false).case_insensitive(is_folded).size_limit(most_bytes).build().map_err(|error| {
        let fix = match error {
            regex::Error::CompiledTooBig(_) => "use fewer or smaller repetitions, or split the rule",
            _ => "use RE2 syntax, without look-around, and with (?u) before a Unicode class",
        };
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ").trim_end_matches('.');
        format!("is not a usable regular expression ({cause}); {fix}")
    })
}

/// The condition in plain words.
impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 5;
        let MatchExpression { key, operator, values } = &self.source;
        let verb = match operator {
            Operator::In => "is",
            Operator::NotIn => "is not",
            Operator::Exists => return write!(f, "{key} is present"),
            Operator::DoesNotExist => return write!(f, "{key} is absent"),
            Operator::Prefix => "starts with",
            Operator::Regex => "matches",
            Operator::InCidr => "is in",
            Operator::NotInCidr => "is not in",
        };
        write!(f, "{key} {verb} {}", values[..values.len().min(SHOWN)].join(" or "))?;
        if values.len() > SHOWN {
            write!(f, " or {} more", values.len() - SHOWN)?;
        }
        Ok(())
    }
}
