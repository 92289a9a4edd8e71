//! One Envoy.

use crate::{Process, Ready, tool};

pub struct Envoy {
    pub process: Process,
    pub url: String,
}

impl Envoy {
    /// Runs this YAML config, and waits until its listener on `port` accepts connections.
    pub async fn start(config: &str, port: u16) -> Self {
        let mut command = tool("envoy");
        command.args(["--disable-hot-restart", "--concurrency", "1"]);
        command.args(["--config-yaml", config]);
        Self {
            process: Process::start("envoy", command, Ready::Port(port)).await,
            url: format!("http://127.0.0.1:{port}"),
        }
    }
}
