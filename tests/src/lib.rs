//! Starts real servers on loopback for Weir's tests, benchmark, fault runs and development stack.
//!
//! Everything here panics when it fails, and a server stops when its value is dropped.

pub mod billing;
pub mod certificates;
pub mod control;
pub mod envoy;
pub mod http;
pub mod installation;
pub mod kubernetes;
pub mod limiter;
pub mod manifests;
pub mod markdown;
pub mod metrics;
pub mod nats;
pub mod operator;
pub mod plane;
pub mod poll;
pub mod ports;
pub mod postgres;
pub mod process;
pub mod programs;
pub mod prometheus;
pub mod proxy;
pub mod redis;
pub mod redis_cluster;
pub mod redis_sentinel;
pub mod regions;
pub mod rls;
pub mod stack;
pub mod statistics;

pub use certificates::Certificates;
pub use control::Control;
pub use envoy::Envoy;
pub use kubernetes::Kubernetes;
pub use limiter::Limiter;
pub use metrics::Metrics;
pub use nats::Nats;
pub use operator::Operator;
pub use plane::Plane;
pub use poll::{eventually, eventually_eq, eventually_some};
pub use ports::free_port;
pub use postgres::Postgres;
pub use process::{Process, Ready};
pub use programs::{binary, repository, tool};
pub use prometheus::Prometheus;
pub use proxy::Proxy;
pub use redis_cluster::RedisCluster;
pub use redis_sentinel::RedisSentinel;
pub use rls::RlsClient;
pub use stack::Stack;
pub use statistics::median;

pub use crate::redis::Redis;
