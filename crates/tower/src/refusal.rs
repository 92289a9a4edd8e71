//! The responses that stand in for the service's own.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use serde_json::{Value, json};
use weir_api::check::QuotaExceeded;

use crate::Answer;

const INVALID_ARGUMENT: u16 = 3;
const RESOURCE_EXHAUSTED: u16 = 8;

#[derive(Clone)]
pub(crate) enum Protocol {
    Http,
    /// With the request's content type, which tells gRPC from gRPC-Web.
    Grpc(HeaderValue),
}

impl Protocol {
    pub fn of(headers: &HeaderMap) -> Self {
        let content_type = headers.get(CONTENT_TYPE).filter(|value| value.as_bytes().starts_with(b"application/grpc"));
        content_type.cloned().map_or(Self::Http, Self::Grpc)
    }
}

pub(crate) fn denied(answer: &Answer, protocol: Protocol) -> Response<String> {
    let wait = answer.retry_after();
    let mut response = match protocol {
        Protocol::Http => {
            let body = QuotaExceeded::new(answer.rule(), wait.map(|wait| wait.as_secs()));
            problem(StatusCode::TOO_MANY_REQUESTS, json!(body))
        }
        Protocol::Grpc(content_type) => {
            let mut response = grpc_status(content_type, RESOURCE_EXHAUSTED, "rate limit exceeded");
            // gRPC clients that retry wait for this long, and give up if it is negative.
            let pushback = wait.map_or(-1, |wait| i64::try_from(wait.as_millis()).unwrap_or(-1));
            response.headers_mut().insert("grpc-retry-pushback-ms", pushback.into());
            response
        }
    };
    answer.add_headers(response.headers_mut());
    response
}

/// The client may have caused it, so the request must not pass.
pub(crate) fn invalid(detail: &str, protocol: Protocol) -> Response<String> {
    match protocol {
        Protocol::Http => {
            problem(StatusCode::BAD_REQUEST, json!({"status": 400, "title": "Bad Request", "detail": detail}))
        }
        Protocol::Grpc(content_type) => grpc_status(content_type, INVALID_ARGUMENT, "the rate limit cannot be checked"),
    }
}

fn problem(status: StatusCode, body: Value) -> Response<String> {
    let mut response = Response::new(body.to_string());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
    response
}

fn grpc_status(content_type: HeaderValue, code: u16, message: &'static str) -> Response<String> {
    let mut response = Response::new(String::new());
    response.headers_mut().insert(CONTENT_TYPE, content_type);
    response.headers_mut().insert("grpc-status", code.into());
    response.headers_mut().insert("grpc-message", HeaderValue::from_static(message));
    response
}
