//! gRPC load that costs less than a microsecond a check, and a server that does nothing.
//!
//! The benchmark shares its cores with the server and Redis, where a real HTTP/2 client would take more than
//! either. So this speaks just enough of the protocol for unary calls of one small message.

mod caller;
mod idle_server;
mod load;
mod outcome;
mod wire;

pub use idle_server::serve_nothing;
pub use load::{KEY_PLACEHOLDER, Keys, Load, Service};
pub use outcome::Outcome;
