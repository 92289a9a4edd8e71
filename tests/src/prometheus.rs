//! One Prometheus server.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Process, Ready, free_port, http, tool};

pub struct Prometheus {
    pub process: Process,
    pub url: String,
    _folder: TempDir,
}

impl Prometheus {
    /// Scrapes `/metrics` on these loopback ports every second, as the job `weir`.
    pub async fn scraping(ports: &[u16]) -> Self {
        let targets: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "scrape_configs": [{"job_name": "weir", "static_configs": [{"targets": targets}]}],
        });
        Self::start(&config.to_string()).await
    }

    /// With this text as its `prometheus.yml`.
    pub async fn start(config: &str) -> Self {
        let (port, folder) = (free_port(), TempDir::with_prefix("weir-prometheus-").unwrap());
        std::fs::write(folder.path().join("prometheus.yml"), config).unwrap();
        let mut command = tool("prometheus");
        command.current_dir(folder.path()).args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
        let url = format!("http://127.0.0.1:{port}");
        let process = Process::start("prometheus", command, Ready::Http(format!("{url}/-/ready"))).await;
        Self { process, url, _folder: folder }
    }

    /// The value of each series that an instant query returns.
    pub async fn query(&self, promql: &str) -> Vec<f64> {
        let request = http::client().get(format!("{}/api/v1/query", self.url)).query(&[("query", promql)]);
        let answer: Value = request.send().await.unwrap().json().await.unwrap();
        let series = answer["data"]["result"].as_array().unwrap_or_else(|| panic!("{promql}: {answer}"));
        series.iter().map(|series| series["value"][1].as_str().unwrap().parse().unwrap()).collect()
    }
}
