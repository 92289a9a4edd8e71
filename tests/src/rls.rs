//! A client of Envoy's RateLimitService, on Envoy's own message types.

pub use envoy_types::pb::envoy::extensions::common::ratelimit::v3::RateLimitDescriptor;
use envoy_types::pb::envoy::extensions::common::ratelimit::v3::rate_limit_descriptor::Entry;
pub use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_response::Code;
use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_service_client::RateLimitServiceClient;
pub use envoy_types::pb::envoy::service::ratelimit::v3::{RateLimitRequest, RateLimitResponse};
use tonic::transport::{Channel, Endpoint};

use crate::poll::DEADLINE;

/// Clones share one connection.
#[derive(Clone)]
pub struct RlsClient {
    pub channel: Channel,
}

impl RlsClient {
    pub async fn connect(port: u16) -> Self {
        let endpoint = Endpoint::from_shared(format!("http://127.0.0.1:{port}")).unwrap();
        Self { channel: endpoint.timeout(DEADLINE).connect().await.unwrap() }
    }

    /// Checks one descriptor in the domain `default`.
    pub async fn check(&self, entries: &[(&str, &str)]) -> RateLimitResponse {
        self.send(request("default", &[entries])).await.unwrap()
    }

    pub async fn send(&self, request: RateLimitRequest) -> tonic::Result<RateLimitResponse> {
        Ok(RateLimitServiceClient::new(self.channel.clone()).should_rate_limit(request).await?.into_inner())
    }
}

pub fn request(domain: &str, descriptors: &[&[(&str, &str)]]) -> RateLimitRequest {
    let descriptors = descriptors.iter().map(|entries| descriptor(entries)).collect();
    RateLimitRequest { domain: domain.to_owned(), descriptors, ..Default::default() }
}

pub fn descriptor(entries: &[(&str, &str)]) -> RateLimitDescriptor {
    let entries = entries.iter().map(|&(key, value)| Entry { key: key.to_owned(), value: value.to_owned() }).collect();
    RateLimitDescriptor { entries, ..Default::default() }
}

/// The value of a header that the answer asks Envoy to add.
pub fn header<'a>(response: &'a RateLimitResponse, name: &str) -> Option<&'a str> {
    let found = response.response_headers_to_add.iter().find(|header| header.key.eq_ignore_ascii_case(name));
    found.map(|header| header.value.as_str())
}
