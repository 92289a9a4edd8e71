//! One `weir-operator`, and the definitions that it needs.

use std::path::Path;

use crate::{Kubernetes, Metrics, Process, Ready, binary, eventually, free_port, repository};

pub struct Operator {
    pub process: Process,
    /// `http://127.0.0.1:<port>`.
    pub url: String,
}

impl Operator {
    pub async fn start(kubeconfig: &Path, postgres_url: &str) -> Self {
        Self::with_flags(kubeconfig, postgres_url, &[]).await
    }

    /// With more flags of `weir-operator`. Waits for `/readyz`, but not for it to lead.
    pub async fn with_flags(kubeconfig: &Path, postgres_url: &str, flags: &[&str]) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = binary("weir-operator");
        command.env("KUBECONFIG", kubeconfig).env("WEIR_POSTGRES", postgres_url).env("WEIR_LISTEN", &address);
        // Like a pod's name, it is the same after a restart.
        command.env("WEIR_IDENTITY", &address);
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy").args(flags);
        let url = format!("http://{address}");
        Self { process: Process::start("weir-operator", command, Ready::Http(format!("{url}/readyz"))).await, url }
    }

    pub async fn metrics(&self) -> Metrics {
        Metrics::scrape(&self.url).await
    }
}

impl Kubernetes {
    /// Applies `crds/`, and waits until both kinds are served.
    pub async fn install_crds(&self) {
        self.kubectl(&["apply", "--filename", repository("crds").to_str().unwrap()]);
        let are_served = async || self.try_kubectl(&["get", "ratelimitrules,customeroverrides"], "").is_ok();
        eventually("the API server serves Weir's kinds", are_served).await;
    }

    /// `kubectl wait` for the Ready condition: `wait_until_ready(&["ratelimitrules", "--all"])`.
    pub fn wait_until_ready(&self, resources: &[&str]) {
        self.kubectl(&[&["wait", "--for=condition=Ready", "--timeout=60s"], resources].concat());
    }
}
