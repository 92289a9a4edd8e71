//! The parts of Envoy's and gRPC's messages that Weir reads and writes.
//!
//! Incoming text is declared as `bytes`, which is the same on the wire: Envoy passes a client's bytes on unchecked, and
//! to refuse what is not UTF-8 would let that request through. It also makes each value a view of the message.

use bytes::Bytes;
use prost::Message;

/// A descriptor's entry, a `HeaderValue`, or an entry of a map of strings.
#[derive(Message)]
pub struct Pair {
    #[prost(bytes = "bytes", tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

impl Pair {
    pub fn header(name: &'static str, value: &str) -> Self {
        Self { key: name.into(), value: Bytes::copy_from_slice(value.as_bytes()) }
    }
}

/// `envoy.service.ratelimit.v3`
pub mod ratelimit {
    use super::{Bytes, Message, Pair};

    pub const OK: i32 = 1;
    pub const OVER_LIMIT: i32 = 2;

    #[derive(Message)]
    pub struct Request {
        #[prost(bytes = "bytes", tag = "1")]
        pub domain: Bytes,
        #[prost(message, repeated, tag = "2")]
        pub descriptors: Vec<Descriptor>,
        #[prost(uint32, tag = "3")]
        pub hits_addend: u32,
    }

    #[derive(Message)]
    pub struct Descriptor {
        #[prost(message, repeated, tag = "1")]
        pub entries: Vec<Pair>,
        #[prost(message, optional, tag = "3")]
        pub hits_addend: Option<u64>,
        #[prost(bool, tag = "4")]
        pub is_negative_hits: bool,
    }

    #[derive(Message)]
    pub struct Response {
        #[prost(int32, tag = "1")]
        pub overall_code: i32,
        #[prost(message, repeated, tag = "2")]
        pub statuses: Vec<DescriptorStatus>,
        #[prost(message, repeated, tag = "3")]
        pub response_headers_to_add: Vec<Pair>,
        #[prost(bytes = "vec", tag = "5")]
        pub raw_body: Vec<u8>,
        #[prost(message, optional, tag = "6")]
        pub dynamic_metadata: Option<Struct>,
    }

    #[derive(Message)]
    pub struct DescriptorStatus {
        #[prost(int32, tag = "1")]
        pub code: i32,
        #[prost(message, optional, tag = "2")]
        pub current_limit: Option<RateLimit>,
        #[prost(uint32, tag = "3")]
        pub limit_remaining: u32,
        #[prost(message, optional, tag = "4")]
        pub duration_until_reset: Option<Seconds>,
    }

    #[derive(Message)]
    pub struct RateLimit {
        #[prost(uint32, tag = "1")]
        pub requests_per_unit: u32,
        #[prost(int32, tag = "2")]
        pub unit: i32,
    }

    /// `google.protobuf.Duration`, whose nanoseconds Envoy drops.
    #[derive(Message)]
    pub struct Seconds {
        #[prost(uint64, tag = "1")]
        pub seconds: u64,
    }

    /// A `google.protobuf.Struct` of strings.
    #[derive(Message)]
    pub struct Struct {
        #[prost(btree_map = "string, message", tag = "1")]
        pub fields: std::collections::BTreeMap<String, Value>,
    }

    #[derive(Message, PartialEq)]
    pub struct Value {
        #[prost(string, tag = "3")]
        pub string_value: String,
    }
}

/// `envoy.service.auth.v3`
pub mod authz {
    use super::{Bytes, Message, Pair};

    #[derive(Message)]
    pub struct Request {
        #[prost(message, required, tag = "1")]
        pub attributes: Context,
    }

    #[derive(Message)]
    pub struct Context {
        #[prost(message, required, tag = "1")]
        pub source: Peer,
        #[prost(message, required, tag = "4")]
        pub request: Proxied,
        #[prost(message, repeated, tag = "10")]
        pub context_extensions: Vec<Pair>,
    }

    #[derive(Message)]
    pub struct Peer {
        #[prost(message, required, tag = "1")]
        pub address: Address,
    }

    #[derive(Message)]
    pub struct Address {
        #[prost(message, required, tag = "1")]
        pub socket_address: SocketAddress,
    }

    #[derive(Message)]
    pub struct SocketAddress {
        #[prost(bytes = "bytes", tag = "2")]
        pub address: Bytes,
    }

    #[derive(Message)]
    pub struct Proxied {
        #[prost(message, required, tag = "2")]
        pub http: HttpRequest,
    }

    #[derive(Message)]
    pub struct HttpRequest {
        #[prost(bytes = "bytes", tag = "2")]
        pub method: Bytes,
        #[prost(message, repeated, tag = "3")]
        pub headers: Vec<Pair>,
        #[prost(bytes = "bytes", tag = "4")]
        pub path: Bytes,
        #[prost(bytes = "bytes", tag = "5")]
        pub host: Bytes,
        /// In place of `headers`, under `encode_raw_headers`.
        #[prost(message, required, tag = "13")]
        pub header_map: HeaderMap,
    }

    #[derive(Message)]
    pub struct HeaderMap {
        #[prost(message, repeated, tag = "1")]
        pub headers: Vec<RawHeader>,
    }

    #[derive(Message)]
    pub struct RawHeader {
        #[prost(bytes = "bytes", tag = "1")]
        pub key: Bytes,
        #[prost(bytes = "bytes", tag = "2")]
        pub value: Bytes,
        #[prost(bytes = "bytes", tag = "3")]
        pub raw_value: Bytes,
    }

    #[derive(Message)]
    pub struct Response {
        #[prost(message, required, tag = "1")]
        pub status: Code,
        #[prost(message, optional, tag = "2")]
        pub denied_response: Option<Denied>,
        #[prost(message, optional, tag = "3")]
        pub ok_response: Option<Allowed>,
    }

    /// `google.rpc.Status` or `HttpStatus`.
    #[derive(Message)]
    pub struct Code {
        #[prost(int32, tag = "1")]
        pub code: i32,
    }

    #[derive(Message)]
    pub struct Denied {
        #[prost(message, required, tag = "1")]
        pub status: Code,
        #[prost(message, repeated, tag = "2")]
        pub headers: Vec<HeaderOption>,
        #[prost(bytes = "vec", tag = "3")]
        pub body: Vec<u8>,
    }

    #[derive(Message)]
    pub struct Allowed {
        #[prost(message, repeated, tag = "6")]
        pub response_headers_to_add: Vec<HeaderOption>,
    }

    #[derive(Message)]
    pub struct HeaderOption {
        #[prost(message, required, tag = "1")]
        pub header: Pair,
    }
}

/// `grpc.health.v1`
pub mod health {
    use super::Message;

    pub const SERVING: i32 = 1;
    pub const NOT_SERVING: i32 = 2;

    #[derive(Message)]
    pub struct Request {
        #[prost(string, tag = "1")]
        pub service: String,
    }

    #[derive(Message)]
    pub struct Response {
        #[prost(int32, tag = "1")]
        pub status: i32,
    }
}
