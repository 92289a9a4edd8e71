//! One `weir-control`.

use crate::{Metrics, Process, Ready, binary, free_port};

pub struct Control {
    pub process: Process,
    /// `http://127.0.0.1:<port>`.
    pub url: String,
    pub port: u16,
    /// Its first admin token.
    pub token: String,
}

impl Control {
    pub async fn start(postgres_url: &str, nats_url: &str) -> Self {
        Self::with_flags(postgres_url, nats_url, &[]).await
    }

    /// With more flags of `weir-control`. Waits for `/readyz`.
    pub async fn with_flags(postgres_url: &str, nats_url: &str, flags: &[&str]) -> Self {
        let token = format!("{:032x}", rand::random::<u128>());
        Self::launch(free_port(), token, postgres_url, nats_url, flags).await
    }

    /// For flags that name its own port, and for replicas that share a token.
    pub async fn launch(port: u16, token: String, postgres_url: &str, nats_url: &str, flags: &[&str]) -> Self {
        let mut command = binary("weir-control");
        command.env("WEIR_POSTGRES", postgres_url).env("WEIR_NATS", nats_url).env("WEIR_ADMIN_TOKEN", &token);
        command.env("WEIR_LISTEN", format!("127.0.0.1:{port}")).args(flags);
        let url = format!("http://127.0.0.1:{port}");
        let process = Process::start("weir-control", command, Ready::Http(format!("{url}/readyz"))).await;
        Self { process, url, port, token }
    }

    pub async fn metrics(&self) -> Metrics {
        Metrics::scrape(&self.url).await
    }
}
