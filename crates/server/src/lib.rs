//! The limiter's gRPC and HTTP faces.

mod config;

pub use config::Config;

/// Runs a limiter until SIGTERM or SIGINT.
pub fn serve(_: Config) -> anyhow::Result<()> {
    anyhow::bail!("this build reads the limiter's flags, and has no faces to serve")
}
