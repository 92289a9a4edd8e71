//! gRPC's framing, statuses and deadline.

use std::borrow::Cow;
use std::time::Duration;

use bytes::{BufMut, Bytes};
use h2::server::SendResponse;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Response};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use prost::Message;

use crate::net::body::Unread;
use crate::refusal::{Reason, Refusal};

/// A flag for compression, and the message's length.
pub const PREFIX: usize = 5;
pub const RESOURCE_EXHAUSTED: u16 = 8;

static GRPC_STATUS: HeaderName = HeaderName::from_static("grpc-status");
static GRPC_TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// A call that failed.
pub struct Status {
    code: u16,
    message: Cow<'static, str>,
}

impl Status {
    pub fn unknown_service() -> Self {
        Self { code: 5, message: "Weir has no such service".into() }
    }

    pub fn unimplemented() -> Self {
        Self { code: 12, message: "Weir serves Envoy's RateLimitService v3, Authorization v3 and Health/Check".into() }
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal.reason {
            Reason::Malformed | Reason::UnknownDomain | Reason::UnknownRule => 3,
            Reason::TooLarge => RESOURCE_EXHAUSTED,
            Reason::NotReady => 14,
            Reason::Unauthorized => 16,
        };
        Self { code, message: refusal.detail }
    }
}

pub fn decode<M: Message + Default>(body: Result<Bytes, Unread>) -> Result<M, Refusal> {
    let mut framed = body?;
    match framed.split_first_chunk::<PREFIX>() {
        Some((&[0, a, b, c, d], message)) if u32::from_be_bytes([a, b, c, d]) as usize == message.len() => {}
        Some(([1, ..], _)) => return Err(Refusal::malformed("the message is compressed; turn compression off")),
        _ => return Err(Refusal::malformed("the body is not one gRPC message behind its length")),
    }
    bytes::Buf::advance(&mut framed, PREFIX);
    M::decode(framed).map_err(|error| Refusal::malformed(error.to_string()))
}

pub fn encode(message: &impl Message) -> Bytes {
    let length = message.encoded_len();
    let mut framed = Vec::with_capacity(PREFIX + length);
    framed.put_u8(0);
    framed.put_u32(length as u32);
    message.encode(&mut framed).expect("a Vec has room");
    framed.into()
}

/// Errors mean that the caller has gone, and nobody is left to tell.
pub fn send(reply: &mut SendResponse<Bytes>, answer: Result<Bytes, Status>) {
    let mut head = Response::new(());
    *head.headers_mut() = HeaderMap::with_capacity(1);
    head.headers_mut().insert(CONTENT_TYPE, const { HeaderValue::from_static("application/grpc") });
    match answer {
        Ok(message) => {
            let mut trailers = HeaderMap::with_capacity(1);
            trailers.insert(&GRPC_STATUS, const { HeaderValue::from_static("0") });
            let _ = reply.send_response(head, false).and_then(|mut stream| {
                stream.send_data(message, false)?;
                stream.send_trailers(trailers)
            });
        }
        Err(Status { code, message }) => {
            head.headers_mut().insert(&GRPC_STATUS, code.into());
            if let Ok(message) = utf8_percent_encode(&message, ESCAPED).to_string().try_into() {
                head.headers_mut().insert("grpc-message", message);
            }
            let _ = reply.send_response(head, true);
        }
    }
}

/// How long the caller will wait.
pub fn deadline(headers: &HeaderMap) -> Option<Duration> {
    let (unit, digits) = headers.get(&GRPC_TIMEOUT)?.as_bytes().split_last()?;
    let count = str::from_utf8(digits).ok()?.parse().ok()?;
    let unit = match unit {
        b'H' => Duration::from_secs(3600),
        b'M' => Duration::from_secs(60),
        b'S' => Duration::from_secs(1),
        b'm' => Duration::from_millis(1),
        b'u' => Duration::from_micros(1),
        b'n' => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count)
}
