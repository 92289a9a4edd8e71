//! A Kubernetes API server with its etcd. Pods are stored, but do not run.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::programs::{output, try_output};
use crate::{Certificates, Process, Ready, eventually, free_port, tool};

/// An API server takes seconds of CPU to start; many at once would starve every other test.
static RUNNING: Semaphore = Semaphore::const_new(2);

pub struct Kubernetes {
    pub api_server: Process,
    pub etcd: Process,
    pub port: u16,
    /// Signs in as a cluster administrator.
    pub kubeconfig: PathBuf,
    pub admin_token: String,
    certificates: Certificates,
    folder: TempDir,
    _turn: SemaphorePermit<'static>,
}

impl Kubernetes {
    /// Waits for its turn if two already run. A test that needs two clusters calls [`Kubernetes::start_two`].
    pub async fn start() -> Self {
        Self::launch(RUNNING.acquire().await.unwrap()).await
    }

    pub async fn start_two() -> (Self, Self) {
        let mut turns = RUNNING.acquire_many(2).await.unwrap();
        tokio::join!(Self::launch(turns.split(1).unwrap()), Self::launch(turns))
    }

    async fn launch(turn: SemaphorePermit<'static>) -> Self {
        let (port, folder) = (free_port(), TempDir::with_prefix("weir-kubernetes-").unwrap());
        let (etcd, etcd_url) = start_etcd(folder.path()).await;
        let certificates = Certificates::generate();
        let admin_token = format!("{:032x}", rand::random::<u128>());
        std::fs::write(folder.path().join("tokens.csv"), format!("{admin_token},admin,admin,system:masters\n"))
            .unwrap();

        let mut command = tool("kube-apiserver");
        command.current_dir(folder.path()).args([
            &format!("--etcd-servers={etcd_url}"),
            &format!("--secure-port={port}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            "--shutdown-watch-termination-grace-period=1s",
            "--token-auth-file=tokens.csv",
            "--service-account-issuer=https://kubernetes.default.svc",
            // It would wait for the default service account, which only the controller manager makes.
            "--disable-admission-plugins=ServiceAccount",
        ]);
        command.arg("--tls-cert-file").arg(&certificates.certificate);
        command.arg("--tls-private-key-file").arg(&certificates.key);
        command.arg("--service-account-signing-key-file").arg(&certificates.key);
        command.arg("--service-account-key-file").arg(&certificates.public_key);
        let ready = Ready::Http(format!("https://127.0.0.1:{port}/readyz"));
        let api_server = Process::start("kube-apiserver", command, ready).await;

        let kubeconfig = PathBuf::new();
        let mut this = Self { api_server, etcd, port, kubeconfig, admin_token, certificates, folder, _turn: turn };
        this.kubeconfig = this.write_kubeconfig(port, &this.admin_token);
        eventually("the default namespace exists", async || {
            this.try_kubectl(&["get", "namespace", "default"], "").is_ok()
        })
        .await;
        this
    }

    /// A kubeconfig with another token, or with the port of a [`crate::Proxy`].
    pub fn write_kubeconfig(&self, port: u16, token: &str) -> PathBuf {
        let cluster =
            json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": self.certificates.ca});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "weir",
            "clusters": [{"name": "weir", "cluster": cluster}],
            "users": [{"name": "weir", "user": {"token": token}}],
            "contexts": [{"name": "weir", "context": {"cluster": "weir", "user": "weir", "namespace": "default"}}],
        });
        let (mut file, path) =
            tempfile::NamedTempFile::with_prefix_in("kubeconfig-", &self.folder).unwrap().keep().unwrap();
        write!(file, "{config}").unwrap();
        path
    }

    /// A kubeconfig with only the rights of an existing service account.
    pub fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> PathBuf {
        self.write_kubeconfig(self.port, self.kubectl(&["create", "token", "--namespace", namespace, name]).trim())
    }

    /// A command for `kubectl` or `helm` that talks to this cluster.
    pub fn client(&self, program: &str) -> Command {
        let mut command = tool(program);
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.folder.path().join("cache"));
        command
    }

    /// Runs `kubectl`, which must succeed, and returns what it printed.
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        output(self.client("kubectl").args(arguments))
    }

    /// Runs `kubectl` with this standard input. `Err` holds its complaint.
    pub fn try_kubectl(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_bytes()).unwrap();
        stdin.rewind().unwrap();
        try_output(self.client("kubectl").args(arguments).stdin(stdin))
    }

    pub fn apply(&self, manifests: &str) {
        self.try_apply(manifests).unwrap_or_else(|error| panic!("kubectl refused:\n{manifests}\n{error}"));
    }

    pub fn try_apply(&self, manifests: &str) -> Result<String, String> {
        self.try_kubectl(&["apply", "--filename", "-"], manifests)
    }

    /// `kubectl get`, as JSON: `get(&["ratelimitrule", "plan-free"])`.
    pub fn get(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.kubectl(&[&["get", "--output=json"], arguments].concat())).unwrap()
    }
}

async fn start_etcd(folder: &Path) -> (Process, String) {
    let [url, peer_url] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let mut command = tool("etcd");
    command.current_dir(folder).args([
        &format!("--listen-client-urls={url}"),
        &format!("--advertise-client-urls={url}"),
        &format!("--listen-peer-urls={peer_url}"),
        &format!("--initial-advertise-peer-urls={peer_url}"),
        &format!("--initial-cluster=default={peer_url}"),
        "--data-dir=etcd",
        "--unsafe-no-fsync",
    ]);
    (Process::start("etcd", command, Ready::Http(format!("{url}/health"))).await, url)
}
