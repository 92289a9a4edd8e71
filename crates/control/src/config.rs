use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Parser;

/// Publishes Weir's rules to the limiters, and serves the admin API and UI
#[derive(Parser)]
#[command(name = "weir-control", version)]
pub struct Config {
    /// Such as postgres://weir:password@host:5432/weir
    #[arg(long, env = "WEIR_POSTGRES", value_name = "URL", hide_env_values = true)]
    pub postgres: String,

    /// Such as nats://weir:password@host:4222, or tls://
    #[arg(long, env = "WEIR_NATS", value_name = "URL", hide_env_values = true)]
    pub nats: String,

    /// PEM certificates to trust for NATS, in place of the system's
    #[arg(long, env = "WEIR_NATS_CA", value_name = "FILE")]
    pub nats_ca: Option<PathBuf>,

    /// Copies of each stream. Use 3 on a NATS cluster
    #[arg(long, env = "WEIR_NATS_REPLICAS", value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=5))]
    pub nats_replicas: u8,

    /// Where to serve the UI, the API, probes and metrics
    #[arg(long, env = "WEIR_LISTEN", value_name = "ADDRESS", default_value = "127.0.0.1:8090")]
    pub listen: SocketAddr,

    #[command(flatten)]
    pub settings: weir_daemon::Settings,

    #[command(flatten)]
    pub admin: crate::admin::AdminConfig,

    #[command(flatten)]
    pub adaptive: crate::adaptive::AdaptiveConfig,
}
