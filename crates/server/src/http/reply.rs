//! HTTP answers.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;

use crate::gateway::PROBLEM_JSON;
use crate::refusal::{Reason, Refusal};

pub type Reply = Response<Full<Bytes>>;

pub fn new(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

pub fn text(status: StatusCode, text: &'static str) -> Reply {
    new(status, "text/plain", text)
}

pub fn json(status: StatusCode, body: Vec<u8>) -> Reply {
    new(status, "application/json", body)
}

pub fn refusal(refusal: &Refusal) -> Reply {
    let mut reply = new(refusal.status, PROBLEM_JSON, refusal.to_json());
    if refusal.reason == Reason::Unauthorized {
        reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    reply
}
