//! What a caller says about a request, in normal form.

use std::borrow::Cow;
use std::fmt;
use std::net::IpAddr;
use std::sync::OnceLock;

use crate::address::{caller_of, parse_address, without_port_and_root};
use crate::route::{self, Dialect, OtherReadings};
use crate::{AttributePolicy, Digest};

pub const ROUTE: &str = "route";
pub const CLIENT_IP: &str = "client_ip";
pub const REQUEST_ID: &str = "request_id";
pub(crate) const HOST: &str = "host";
const METHOD: &str = "method";
const PATH: &str = "path";
const REMOTE_ADDRESS: &str = "remote_address";

/// One name and value. Values are bytes, because gateways pass on headers that are not UTF-8.
#[derive(Clone)]
pub struct Attribute<'a> {
    name: Cow<'a, str>,
    value: Cow<'a, [u8]>,
    origin: Origin,
    digest: OnceLock<Digest>,
}

/// What normalising took out of a value, but matching still needs.
#[derive(Clone)]
enum Origin {
    Plain,
    Address(IpAddr),
    Path(OtherReadings),
    DigestOnly,
}

impl<'a> Attribute<'a> {
    pub fn new(name: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, [u8]>>) -> Self {
        let (name, mut value, mut origin) = (name.into(), value.into(), Origin::Plain);
        match &*name {
            ROUTE | PATH => {
                if let Cow::Owned(normal) = route::normalise(&value, Dialect::MAIN) {
                    origin = OtherReadings::of(&value, &normal).map_or(Origin::Plain, Origin::Path);
                    value = normal.into();
                }
            }
            METHOD if !value.iter().all(u8::is_ascii_uppercase) => {
                value = value.trim_ascii().to_ascii_uppercase().into()
            }
            HOST => {
                let host = without_port_and_root(&value);
                if host.len() < value.len() || host.iter().any(u8::is_ascii_uppercase) {
                    value = host.to_ascii_lowercase().into();
                }
            }
            CLIENT_IP | REMOTE_ADDRESS => {
                if let Some(address) = parse_address(&value) {
                    origin = Origin::Address(address);
                    if !value.iter().all(|&byte| byte.is_ascii_digit() || byte == b'.') {
                        value = caller_of(address).into_bytes().into();
                    }
                }
            }
            _ => {}
        }
        Self { name, value, origin, digest: OnceLock::new() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value in normal form. It may be a secret: use `sealed` for anything that leaves the process.
    pub fn value(&self) -> &[u8] {
        &self.value
    }

    pub fn digest(&self) -> &Digest {
        self.digest.get_or_init(|| Digest::of(&self.value))
    }

    /// The value as it may be logged, sent or stored.
    pub fn sealed(&self, policy: &AttributePolicy) -> Cow<'_, str> {
        if policy.is_secret(&self.name) || matches!(self.origin, Origin::DigestOnly) {
            self.digest().to_string().into()
        } else {
            String::from_utf8_lossy(&self.value)
        }
    }

    pub(crate) fn number(&self) -> Option<i64> {
        str::from_utf8(self.value.trim_ascii()).ok()?.parse().ok()
    }

    pub(crate) fn address(&self) -> Option<IpAddr> {
        match self.origin {
            Origin::Address(address) => Some(address),
            _ => parse_address(&self.value),
        }
    }

    /// The value, and then any other ways in which a backend may read it.
    pub(crate) fn readings(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let others = if let Origin::Path(others) = &self.origin { &others.routes[..] } else { &[] };
        std::iter::once(self.value()).chain(others.iter().map(|other| &**other))
    }

    /// Whether it is a path whose main reading could be varied at will, while a backend reads it the same.
    pub(crate) fn is_evasive(&self) -> bool {
        matches!(&self.origin, Origin::Path(others) if others.is_evasive)
    }

    fn into_owned(self) -> Attribute<'static> {
        let Self { name, value, origin, digest } = self;
        Attribute { name: name.into_owned().into(), value: value.into_owned().into(), origin, digest }
    }
}

/// A set of attributes. `remote_address` is also `client_ip`, and `method` with `path` make `route`, unless
/// the caller gives those itself.
#[derive(Clone, Default)]
pub struct Attributes<'a> {
    entries: Vec<Attribute<'a>>,
    route_is_given: bool,
    client_ip_is_given: bool,
}

impl<'a> Attributes<'a> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self { entries: Vec::with_capacity(capacity), ..Self::default() }
    }

    /// Replaces an earlier value of the same name.
    pub fn insert(&mut self, name: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, [u8]>>) {
        let attribute = Attribute::new(name, value);
        let changes_route = matches!(attribute.name(), METHOD | PATH);
        match attribute.name() {
            ROUTE => self.route_is_given = true,
            CLIENT_IP => self.client_ip_is_given = true,
            REMOTE_ADDRESS if !self.client_ip_is_given => {
                self.put(Attribute { name: CLIENT_IP.into(), ..attribute.clone() });
            }
            _ => {}
        }
        self.put(attribute);
        if changes_route && !self.route_is_given {
            self.derive_route();
        }
    }

    pub fn insert_text(&mut self, name: &'a str, value: &'a str) {
        self.insert(name, value.as_bytes());
    }

    /// Adds a value known only by its digest. It reaches the same counters and overrides as the value itself,
    /// so never offer this to the callers who are being limited.
    pub fn insert_digest(&mut self, name: impl Into<Cow<'a, str>>, digest: Digest) {
        let value = digest.to_string().into_bytes().into();
        self.put(Attribute { name: name.into(), value, origin: Origin::DigestOnly, digest: digest.into() });
    }

    pub fn get(&self, name: &str) -> Option<&Attribute<'a>> {
        self.entries.iter().find(|attribute| attribute.name == name)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Attribute<'a>> {
        self.entries.iter()
    }

    /// A copy that borrows its values from this one.
    pub fn borrowed(&self) -> Attributes<'_> {
        let entries = self.entries.iter().map(|Attribute { name, value, origin, digest }| Attribute {
            name: Cow::Borrowed(name),
            value: Cow::Borrowed(value),
            origin: origin.clone(),
            digest: digest.clone(),
        });
        Attributes { entries: entries.collect(), ..*self }
    }

    pub fn into_owned(self) -> Attributes<'static> {
        let Self { entries, route_is_given, client_ip_is_given } = self;
        let entries = entries.into_iter().map(Attribute::into_owned).collect();
        Attributes { entries, route_is_given, client_ip_is_given }
    }

    fn put(&mut self, attribute: Attribute<'a>) {
        match self.entries.iter_mut().find(|existing| existing.name == attribute.name) {
            Some(existing) => *existing = attribute,
            None => self.entries.push(attribute),
        }
    }

    fn derive_route(&mut self) {
        let Some(path) = self.get(PATH) else { return };
        let route = |path: &[u8]| match self.get(METHOD) {
            Some(method) => [method.value(), b" ", path].concat(),
            None => path.to_vec(),
        };
        let origin = match &path.origin {
            Origin::Path(OtherReadings { routes, is_evasive }) => Origin::Path(OtherReadings {
                routes: routes.iter().map(|path| route(path).into()).collect(),
                is_evasive: *is_evasive,
            }),
            _ => Origin::Plain,
        };
        let value = route(path.value());
        self.put(Attribute { name: ROUTE.into(), value: value.into(), origin, digest: OnceLock::new() });
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Attributes<'a> {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        let mut attributes = Self::default();
        pairs.into_iter().for_each(|(name, value)| attributes.insert_text(name, value));
        attributes
    }
}

/// Shows names alone, so that no secret reaches a log by accident.
impl fmt::Debug for Attributes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.iter().map(Attribute::name)).finish()
    }
}
