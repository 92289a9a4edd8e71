//! What a service asks about.

use std::borrow::Cow;

use smallvec::SmallVec;
use weir_api::check::{CheckRequest, RuleKey};
use weir_core::{Attributes, DEFAULT_DOMAIN, MAX_VALUE_BYTES, NamedKey, Part, Phase};

use crate::Error;

type Pair<'a> = (&'a str, Cow<'a, [u8]>);

/// The attributes of a request, and its cost.
#[derive(Clone)]
pub struct Check<'a> {
    /// As they were given: only the engine that decides may normalise them, and only once.
    attributes: SmallVec<[Pair<'a>; 6]>,
    keys: Vec<NamedKey<'a>>,
    cost: i64,
    domain: &'a str,
}

impl Default for Check<'_> {
    fn default() -> Self {
        Self { attributes: SmallVec::new(), keys: Vec::new(), cost: 1, domain: DEFAULT_DOMAIN }
    }
}

impl<'a> Check<'a> {
    /// A check of cost 1 in the default domain.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an attribute, as [`Check::set`] does.
    pub fn with(mut self, name: &'a str, value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.set(name, value);
        self
    }

    /// Sets an attribute to text or to a header's value. It replaces an earlier value.
    pub fn set(&mut self, name: &'a str, value: &'a (impl AsRef<[u8]> + ?Sized)) -> &mut Self {
        self.attributes.push((name, value.as_ref().into()));
        self
    }

    /// Sets an attribute to a number, an address, or text that the request does not hold.
    pub fn set_owned(&mut self, name: &'a str, value: impl ToString) -> &mut Self {
        self.attributes.push((name, value.to_string().into_bytes().into()));
        self
    }

    /// 0 is a look, which charges nothing. In a report, a negative cost is a refund.
    pub fn set_cost(&mut self, cost: i64) -> &mut Self {
        self.cost = cost;
        self
    }

    /// One domain, or several with commas between them.
    pub fn set_domain(&mut self, domain: &'a str) -> &mut Self {
        self.domain = domain;
        self
    }

    /// Names a rule and the values of its key. Only the named rules then apply, whatever their `match`.
    pub fn add_key(&mut self, rule: &'a str, values: &[&'a str]) -> &mut Self {
        let values = values.iter().map(|value| value.as_bytes().into()).collect();
        self.keys.push(NamedKey { rule: rule.into(), values });
        self
    }

    /// Both kinds of limiter refuse the same checks.
    pub(crate) fn check_size(&self) -> Result<(), Error> {
        let too_long = self.attributes.iter().find(|(_, value)| value.len() > MAX_VALUE_BYTES);
        too_long.map_or(Ok(()), |(name, _)| {
            Err(Error::Invalid(format!("attributes.{name}: is too long; send at most {} KiB", MAX_VALUE_BYTES >> 10)))
        })
    }

    pub(crate) fn to_core(&self, phase: Phase) -> weir_core::Check<'_> {
        // Room for `route` and `client_ip`, which may be derived.
        let mut attributes = Attributes::with_capacity(self.attributes.len() + 2);
        self.attributes.iter().for_each(|(name, value)| attributes.insert(*name, &**value));
        let mut check = weir_core::Check::of_parts(vec![Part { attributes, cost: self.cost, phase }]);
        check.keys.clone_from(&self.keys);
        check.in_domains(self.domain)
    }

    pub(crate) fn to_request(&self) -> CheckRequest {
        let text = |value: &Cow<[u8]>| String::from_utf8_lossy(value).into_owned();
        let key =
            |key: &NamedKey| RuleKey { rule_id: key.rule.to_string(), key: key.values.iter().map(text).collect() };
        CheckRequest {
            keys: (!self.keys.is_empty()).then(|| self.keys.iter().map(key).collect()),
            cost: Some(self.cost),
            domain: Some(self.domain.to_owned()),
            ..CheckRequest::new(self.attributes.iter().map(|(name, value)| (*name, text(value))))
        }
    }
}
