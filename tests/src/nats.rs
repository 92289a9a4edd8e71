//! One NATS server with JetStream.

use tempfile::TempDir;

use crate::{Process, Ready, free_port, tool};

/// Its streams survive a restart, unless [`Nats::wipe`] comes between.
pub struct Nats {
    pub process: Process,
    pub port: u16,
    folder: TempDir,
}

impl Nats {
    pub async fn start() -> Self {
        Self::with_flags(&[]).await
    }

    /// With more flags of `nats-server`, such as `--user` and `--pass`.
    pub async fn with_flags(flags: &[&str]) -> Self {
        let (port, folder) = (free_port(), TempDir::with_prefix("weir-nats-").unwrap());
        let mut command = tool("nats-server");
        command.args(["--addr", "127.0.0.1", "--port", &port.to_string(), "--jetstream", "--store_dir"]);
        command.arg(folder.path()).args(flags);
        Self { process: Process::start("nats-server", command, Ready::Log("Server is ready")).await, port, folder }
    }

    pub fn url(&self) -> String {
        Self::url_at(self.port)
    }

    /// The URL through a [`crate::Proxy`] on this port.
    pub fn url_at(port: u16) -> String {
        format!("nats://127.0.0.1:{port}")
    }

    /// Kills it and deletes what it stored.
    pub fn wipe(&mut self) {
        self.process.kill();
        std::fs::remove_dir_all(self.folder.path().join("jetstream")).unwrap();
    }
}
