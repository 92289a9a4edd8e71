//! The OpenAPI document of the HTTP port.

#![expect(dead_code, reason = "utoipa hangs each operation on a function")]

use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use weir_api::check::{CheckRequest, CheckResponse, RequestProblem};

#[derive(OpenApi)]
#[openapi(
    info(title = "Weir limiter", description = "Decides whether a request may go."),
    paths(check, check_batch, report, forward_auth, forward_auth_in_domain, healthz, readyz, metrics),
    security((), ("token" = [])),
)]
struct Document;

pub fn document() -> String {
    let mut document = Document::openapi();
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", token);
    document.to_pretty_json().expect("the document is plain data") + "\n"
}

/// Check a request, and charge every rule if all pass
#[utoipa::path(post, path = "/v1/check", tag = "checks", request_body = CheckRequest, responses(
    (status = 200, description = "Allowed", body = CheckResponse),
    (status = 429, description = "Denied", body = CheckResponse,
        headers(("Retry-After" = u64, description = "Seconds. Absent if the check can never pass"))),
    (status = "default", description = "Refused", body = RequestProblem, content_type = "application/problem+json"),
))]
fn check() {}

/// Decide up to 1,000 checks, each by itself
#[utoipa::path(post, path = "/v1/check/batch", tag = "checks", request_body = Vec<CheckRequest>, responses(
    (status = 200, description = "The decisions, in order", body = Vec<CheckResponse>),
    (status = "default", description = "Refused, with nothing charged", body = RequestProblem,
        content_type = "application/problem+json"),
))]
fn check_batch() {}

/// Charge or refund finished work, and free its Concurrency slot
#[utoipa::path(post, path = "/v1/report", tag = "checks", request_body = CheckRequest, responses(
    (status = 200, description = "The figures afterwards", body = CheckResponse),
    (status = "default", description = "Refused", body = RequestProblem, content_type = "application/problem+json"),
))]
fn report() {}

/// Check the request that a gateway describes in X-Forwarded headers
#[utoipa::path(get, path = "/v1/auth/{gateway}", tag = "gateways",
    params(("gateway" = String, Path, description = "traefik, caddy or nginx")),
    responses(
        (status = 200, description = "Allowed"),
        (status = 429, description = "Denied"),
        (status = 403, description = "Denied, for nginx. The header Weir-Status holds the status that is meant"),
    ),
)]
fn forward_auth() {}

/// The same, in other domains than `default`
#[utoipa::path(get, path = "/v1/auth/{gateway}/{domain}", tag = "gateways",
    params(
        ("gateway" = String, Path, description = "traefik, caddy or nginx"),
        ("domain" = String, Path, description = "One domain, or several with commas between them"),
    ),
    responses(
        (status = 200, description = "Allowed"),
        (status = 429, description = "Denied"),
        (status = 403, description = "Denied, for nginx"),
    ),
)]
fn forward_auth_in_domain() {}

/// Whether the process serves
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()), responses((status = 200, description = "It does")))]
fn healthz() {}

/// Whether the limiter should be sent checks
#[utoipa::path(get, path = "/readyz", tag = "operations", security(()), responses(
    (status = 200, description = "It has a complete rule set"),
    (status = 503, description = "It has none yet, or is stopping"),
))]
fn readyz() {}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "operations", responses((status = 200, description = "OpenMetrics text")))]
fn metrics() {}

#[cfg(test)]
mod tests {
    #[test]
    fn the_committed_document_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/limiter-openapi.json");

        assert!(
            std::fs::read_to_string(path).unwrap() == super::document(),
            "start a limiter, and run: curl http://127.0.0.1:8080/openapi.json > docs/limiter-openapi.json"
        );
    }
}
