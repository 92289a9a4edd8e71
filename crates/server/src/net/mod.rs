//! What both faces stand on: sockets, TLS, the life of a connection, and reading a message.

pub mod body;
pub mod connection;
pub mod listen;
pub mod stream;
pub mod tls;
pub mod token;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    Http,
    Grpc,
    Probes,
}

impl Port {
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Grpc => "grpc",
            Self::Probes => "probes",
        }
    }
}
