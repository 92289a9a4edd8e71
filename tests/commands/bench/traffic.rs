//! The checks to send, in the form of any interface.

use std::net::SocketAddr;
use std::time::Duration;

use envoy_types::pb::envoy::service::auth::v3::attribute_context::{HttpRequest, Request};
use envoy_types::pb::envoy::service::auth::v3::{AttributeContext, CheckRequest};
use prost::Message;
use weir_load::{KEY_PLACEHOLDER, Keys, Load, Service};
use weir_tests::rls;

use crate::workload::KEYS;

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    RateLimit,
    ExtAuthz,
    Json,
    ForwardAuth,
}

/// The default is the standard workload.
#[derive(Clone)]
pub struct Traffic {
    pub interface: Interface,
    pub domain: String,
    /// `{n}` in a value stands for the key's number.
    pub attributes: Vec<(String, String)>,
    pub keys: Keys,
    pub connections: usize,
    /// For each connection. HTTP/1 has one, on as many more connections.
    pub in_flight: usize,
    pub rate: Option<f64>,
    pub max_checks: u64,
}

impl Default for Traffic {
    fn default() -> Self {
        Self {
            interface: Interface::RateLimit,
            domain: "default".into(),
            attributes: vec![("plan".into(), "pro".into()), ("api_key".into(), "k{n}".into())],
            keys: Keys::Random(KEYS),
            connections: 4,
            in_flight: 64,
            rate: None,
            max_checks: u64::MAX,
        }
    }
}

impl Traffic {
    pub fn over_keys(count: u64) -> Self {
        Self { keys: Keys::Random(count), ..Self::default() }
    }

    pub fn through(self, interface: Interface) -> Self {
        Self { interface, ..self }
    }

    pub fn with_attribute(mut self, name: &str, value: &str) -> Self {
        self.attributes.retain(|(existing, _)| existing != name);
        self.attributes.push((name.into(), value.into()));
        self
    }

    /// An open loop, with room for a backlog.
    pub fn at_rate(self, rate: f64) -> Self {
        Self { rate: Some(rate), in_flight: 1_000, ..self }
    }

    /// The attributes, with [`KEY_PLACEHOLDER`] for the key's number.
    pub fn templates(&self) -> impl Iterator<Item = (String, String)> {
        self.attributes.iter().map(|(name, value)| (name.clone(), value.replace("{n}", KEY_PLACEHOLDER)))
    }

    /// The attributes as the headers of a gateway's request.
    pub fn headers(&self) -> impl Iterator<Item = (String, String)> {
        self.templates().map(|(name, value)| (header_of(&name), value))
    }

    pub fn rate_limit_request(&self) -> rls::RateLimitRequest {
        let templates: Vec<_> = self.templates().collect();
        let entries: Vec<_> = templates.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        rls::request(&self.domain, &[&entries])
    }

    pub fn grpc_load(&self, addresses: &[SocketAddr], duration: Duration) -> Load {
        let (service, message) = match self.interface {
            Interface::ExtAuthz => (Service::ExtAuthz, self.ext_authz_request().encode_to_vec()),
            _ => (Service::RateLimit, self.rate_limit_request().encode_to_vec()),
        };
        Load {
            connections: addresses.iter().copied().cycle().take(self.connections.max(addresses.len())).collect(),
            in_flight: self.in_flight,
            service,
            message,
            keys: self.keys,
            rate: self.rate,
            duration,
            max_calls: self.max_checks,
        }
    }

    fn ext_authz_request(&self) -> CheckRequest {
        let headers = self.headers().collect();
        let http = HttpRequest { method: "GET".into(), path: "/items".into(), headers, ..Default::default() };
        let request = Some(Request { http: Some(http), ..Default::default() });
        CheckRequest { attributes: Some(AttributeContext { request, ..Default::default() }) }
    }
}

pub fn header_of(attribute: &str) -> String {
    format!("x-{}", attribute.replace('_', "-"))
}
