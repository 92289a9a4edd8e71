//! Does a kubelet's part for one of the chart's pods, so that its program can run as a process on loopback.

use std::collections::BTreeMap;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tempfile::TempDir;
use weir_tests::{Kubernetes, Process, Ready, binary, free_port};

use super::{list, text};

pub struct Pod {
    pub command: Command,
    /// The port on loopback, by the name of the container's.
    ports: BTreeMap<String, u16>,
    readiness: Value,
    _volumes: TempDir,
}

impl Pod {
    pub fn of(kubernetes: &Kubernetes, workload: &Value) -> Self {
        let spec = &workload["spec"]["template"]["spec"];
        let container = &spec["containers"][0];
        let words: Vec<_> = list(&container["command"]).iter().map(text).collect();
        let mut command = binary(words[0]);
        let name = text(&workload["metadata"]["name"]);
        command.args(&words[1..]).env("HOSTNAME", name);
        command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
        if let Some(account) = spec["serviceAccountName"].as_str() {
            let path = kubernetes.service_account_kubeconfig("weir", account);
            let mut config: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
            config["contexts"][0]["context"]["namespace"] = "weir".into();
            std::fs::write(&path, config.to_string()).unwrap();
            command.env("KUBECONFIG", path);
        }

        let volumes = TempDir::new().unwrap();
        let (mut ports, mut substitutions) = (BTreeMap::new(), Vec::new());
        for mount in list(&container["volumeMounts"]) {
            let volume = list(&spec["volumes"]).iter().find(|volume| volume["name"] == mount["name"]).unwrap();
            let folder = volumes.path().join(text(&mount["name"]));
            std::fs::create_dir(&folder).unwrap();
            for (key, value) in secret(kubernetes, text(&volume["secret"]["secretName"])) {
                std::fs::write(folder.join(key), value).unwrap();
            }
            substitutions.push((format!("{}/", text(&mount["mountPath"])), format!("{}/", folder.display())));
        }
        for declared in list(&container["ports"]) {
            let port = free_port();
            ports.insert(text(&declared["name"]).to_owned(), port);
            substitutions.push((format!("[::]:{}", declared["containerPort"]), format!("127.0.0.1:{port}")));
        }
        for variable in list(&container["env"]) {
            let value = match &variable["valueFrom"]["secretKeyRef"] {
                _ if variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.name" => name.to_owned(),
                Value::Null => substitutions
                    .iter()
                    .fold(text(&variable["value"]).to_owned(), |value, (from, to)| value.replace(from, to)),
                source => secret(kubernetes, text(&source["name"]))[text(&source["key"])].clone(),
            };
            assert!(!value.contains("[::]"), "{variable} is not a port of the container");
            command.env(text(&variable["name"]), value);
        }
        Self { command, ports, readiness: container["readinessProbe"]["httpGet"].clone(), _volumes: volumes }
    }

    pub fn port(&self, name: &str) -> u16 {
        self.ports[name]
    }

    /// Waits for its readiness probe.
    pub async fn start(&mut self) -> Process {
        let probe =
            format!("http://127.0.0.1:{}{}", self.port(text(&self.readiness["port"])), text(&self.readiness["path"]));
        let command = std::mem::replace(&mut self.command, Command::new("false"));
        Process::start(&command.get_program().display().to_string(), command, Ready::Http(probe)).await
    }
}

/// Runs the release's Job.
pub fn make_passwords(kubernetes: &Kubernetes) {
    let jobs = kubernetes.get(&["jobs", "--namespace=weir"]);
    let [job] = list(&jobs["items"]) else { panic!("expected one Job: {jobs}") };
    weir_tests::programs::output(&mut Pod::of(kubernetes, job).command);
}

pub fn secret(kubernetes: &Kubernetes, name: &str) -> BTreeMap<String, String> {
    let secret = kubernetes.get(&["secret", name, "--namespace=weir"]);
    let decode = |value| String::from_utf8(BASE64_STANDARD.decode(text(value)).unwrap()).unwrap();
    secret["data"].as_object().unwrap().iter().map(|(key, value)| (key.clone(), decode(value))).collect()
}
