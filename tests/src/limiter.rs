//! One `weir serve`.

use std::ffi::OsStr;
use std::path::PathBuf;

use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Metrics, Process, Ready, RlsClient, binary, free_port, http};

/// So long that no stall of a loaded machine makes an answer degraded.
const PATIENT_REDIS_TIMEOUT: &str = "30s";

pub struct Limiter {
    pub process: Process,
    /// `http://127.0.0.1:<http_port>`.
    pub url: String,
    pub http_port: u16,
    pub grpc_port: u16,
    pub client: reqwest::Client,
    folder: TempDir,
}

/// One builder can start many limiters.
#[derive(Clone, Default)]
pub struct LimiterBuilder {
    rules: Option<String>,
    flags: Vec<(String, String)>,
    environment: Vec<(String, std::ffi::OsString)>,
}

/// An HTTP answer. A body that is not JSON is a JSON string.
#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl LimiterBuilder {
    /// The text of its rule file.
    pub fn rules(mut self, text: &str) -> Self {
        self.rules = Some(text.to_owned());
        self
    }

    pub fn redis(self, url: &str) -> Self {
        self.flag("--redis", url)
    }

    pub fn nats(self, url: &str) -> Self {
        self.flag("--nats", url)
    }

    /// Any flag of `weir serve`. `--redis-timeout` is 30 s unless it is given here.
    pub fn flag(mut self, name: &str, value: impl ToString) -> Self {
        self.flags.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Starts one, and waits for `/readyz`.
    pub async fn start(&self) -> Limiter {
        let mut limiter = self.spawn();
        limiter.process.wait_until_ready().await;
        limiter
    }

    pub async fn start_many(&self, count: usize) -> Vec<Limiter> {
        futures::future::join_all((0..count).map(|_| self.start())).await
    }

    /// Starts one without waiting.
    pub fn spawn(&self) -> Limiter {
        let (http_port, grpc_port) = (free_port(), free_port());
        let folder = TempDir::with_prefix("weir-limiter-").unwrap();
        let name = format!("limiter-{http_port}");
        let mut command = binary("weir");
        command.arg("serve").env("HOSTNAME", &name);
        // As variables, so that a flag replaces them.
        command.env("WEIR_HTTP", format!("127.0.0.1:{http_port}")).env("WEIR_GRPC", format!("127.0.0.1:{grpc_port}"));
        command.env("WEIR_REDIS_TIMEOUT", PATIENT_REDIS_TIMEOUT);
        command.args(self.flags.iter().flat_map(|(name, value)| [name, value])).envs(self.environment.clone());
        if let Some(text) = &self.rules {
            command.arg("--rules").arg(write_rules(&folder, text));
        }
        let url = format!("http://127.0.0.1:{http_port}");
        let process = Process::spawn(&name, command, Ready::Http(format!("{url}/readyz")));
        Limiter { process, url, http_port, grpc_port, client: http::client(), folder }
    }
}

impl Limiter {
    pub fn builder() -> LimiterBuilder {
        LimiterBuilder::default()
    }

    /// `POST /v1/check` with these attributes: `check(json!({"plan": "free", "api_key": "k1"}))`.
    pub async fn check(&self, attributes: Value) -> Answer {
        self.post("/v1/check", json!({"attributes": attributes})).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.client.post(format!("{}{path}", self.url)).json(&body)).await
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.client.get(format!("{}{path}", self.url))).await
    }

    pub async fn metrics(&self) -> Metrics {
        Metrics::scrape(&self.url).await
    }

    /// A new gRPC connection.
    pub async fn rls(&self) -> RlsClient {
        RlsClient::connect(self.grpc_port).await
    }

    /// Replaces, in one step, the rule file that [`LimiterBuilder::rules`] made. Returns its path.
    pub fn write_rules(&self, text: &str) -> PathBuf {
        write_rules(&self.folder, text)
    }
}

fn write_rules(folder: &TempDir, text: &str) -> PathBuf {
    let (draft, path) = (folder.path().join("draft"), folder.path().join("rules.yaml"));
    std::fs::write(&draft, text).unwrap();
    std::fs::rename(draft, &path).unwrap();
    path
}

impl Answer {
    /// Sends any request, which must get an answer.
    pub async fn to(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or(Value::String(text)) }
    }

    pub fn allowed(&self) -> bool {
        self.flag("allowed")
    }

    pub fn degraded(&self) -> bool {
        self.flag("degraded")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    fn flag(&self, name: &str) -> bool {
        self.body[name].as_bool().unwrap_or_else(|| panic!("the answer has no {name}: {self:?}"))
    }
}
