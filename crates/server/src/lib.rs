//! The limiter's gRPC and HTTP faces.
//!
//! A face turns its wire types into a `Check`, and hands that to `Limiter::decide`.

mod config;
mod gateway;
mod grpc;
mod http;
mod limiter;
mod log;
mod metrics;
mod net;
mod refusal;
mod regions;
mod run;
mod source;
mod threads;
mod usage;

pub use config::Config;
pub use run::serve;

fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    let mut json = Vec::with_capacity(256);
    serde_json::to_writer(&mut json, value).expect("an answer is plain data");
    json
}
