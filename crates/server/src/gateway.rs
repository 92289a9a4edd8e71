//! What all gateways share: the attributes of the request that they hold, and what its client is told.

use std::borrow::Cow;
use std::time::Duration;

use http::{HeaderName, StatusCode};
use ipnet::IpNet;
use weir_api::check::QuotaExceeded;
use weir_core::{Attributes, CLIENT_IP, Check, DEFAULT_DOMAIN, Decision, Figures, Outcome, forwarded_client};

use crate::refusal::{Reason, Refusal};

pub const PROBLEM_JSON: &str = "application/problem+json";
static X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");

/// A client's request, as a gateway describes it. What the gateway left out is empty.
pub struct Proxied<'a> {
    pub method: &'a [u8],
    pub path: &'a [u8],
    pub host: &'a [u8],
    /// Who connected to the gateway, where that is not the last entry of `X-Forwarded-For`.
    pub peer: &'a [u8],
}

/// Finds attributes in headers, for forward auth and ext_authz.
pub struct HeaderReader {
    sources: Vec<(String, HeaderName)>,
    trusted_proxies: Vec<IpNet>,
}

impl HeaderReader {
    pub fn new(mut sources: Vec<(String, HeaderName)>, trusted_proxies: Vec<IpNet>) -> Self {
        // To lose this by naming another attribute would turn off every rule that counts by key.
        if !sources.iter().any(|(name, _)| name == "api_key") {
            sources.push(("api_key".to_owned(), HeaderName::from_static("x-api-key")));
        }
        Self { sources, trusted_proxies }
    }

    /// `lines` gives each line of a header.
    pub fn read<'a, Lines: Iterator<Item = &'a [u8]>>(
        &'a self,
        request: &Proxied<'a>,
        lines: impl Fn(&'a HeaderName) -> Lines,
    ) -> Result<Attributes<'a>, Refusal> {
        let mut attributes = Attributes::with_capacity(self.sources.len() + 6);
        let mut insert = |name: &'a str, value: Cow<'a, [u8]>| {
            Refusal::if_too_long(&value, || name)?;
            if !value.is_empty() {
                attributes.insert(name, value);
            }
            Ok::<_, Refusal>(())
        };
        insert("method", request.method.into())?;
        insert("path", request.path.into())?;
        insert("host", request.host.into())?;
        insert(CLIENT_IP, self.client(lines(&X_FORWARDED_FOR), request.peer))?;
        for (name, header) in &self.sources {
            let mut values = lines(header);
            let Some(value) = values.next() else { continue };
            // The API may read the one line, while the limit counts the other.
            if values.any(|other| other != value) {
                let refusal = Refusal::of_field(Reason::Malformed, header, "has two different values; send it once");
                return Err(Refusal { status: StatusCode::BAD_REQUEST, ..refusal });
            }
            insert(name, value.into())?;
        }
        Ok(attributes)
    }

    fn client<'a>(&self, forwarded_for: impl Iterator<Item = &'a [u8]>, peer: &'a [u8]) -> Cow<'a, [u8]> {
        if self.trusted_proxies.is_empty() && !peer.is_empty() {
            return peer.into();
        }
        let mut lines = forwarded_for.chain([peer]).filter(|line| !line.is_empty());
        let first = lines.next().unwrap_or_default();
        let hops = lines.fold(Cow::Borrowed(first), |mut hops, line| {
            hops.to_mut().push(b',');
            hops.to_mut().extend_from_slice(line);
            hops
        });
        match hops {
            Cow::Borrowed(hops) => forwarded_client(hops, &self.trusted_proxies).unwrap_or_default().into(),
            Cow::Owned(hops) => forwarded_client(&hops, &self.trusted_proxies).unwrap_or_default().to_vec().into(),
        }
    }
}

pub fn domains(named: &[u8]) -> Cow<'_, str> {
    if named.is_empty() { DEFAULT_DOMAIN.into() } else { String::from_utf8_lossy(named) }
}

/// A check from a gateway that never says when a request has ended.
pub fn check<'a>(attributes: Attributes<'a>, domain: &'a [u8], deadline: Option<Duration>) -> Check<'a> {
    Check { domains: domains(domain), deadline, reports_end: false, from_gateway: true, ..Check::new(attributes) }
}

/// What the client gets when its request is past Weir's limits or ambiguous: a denial, with the cause.
pub fn denial_for(refusal: Refusal) -> Refusal {
    let status = if refusal.status == StatusCode::BAD_REQUEST { refusal.status } else { StatusCode::TOO_MANY_REQUESTS };
    Refusal { status, ..refusal }
}

/// The body of a 429, as `PROBLEM_JSON`.
pub fn denial_body(decision: &Decision, summary: Option<(&Outcome, Figures)>) -> Vec<u8> {
    let rules = decision.outcomes.iter().filter(|outcome| outcome.denies()).map(|outcome| outcome.rule.name());
    crate::to_json(&QuotaExceeded::new(rules, summary.and_then(|(_, figures)| figures.retry_after_seconds)))
}

#[cfg(test)]
mod fuzz;
