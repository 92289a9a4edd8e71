//! A Kubernetes node that runs pods. It has a network namespace to itself, so its addresses and ports are fixed.

use std::fs;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use weir_tests::programs::{output, try_output};
use weir_tests::{Certificates, Process, Ready, eventually, repository, tool};

use crate::images::{PAUSE, import, real_path};

const NAME: &str = "node";
const TOKEN: &str = "only-reachable-in-this-namespace";
const CERTIFICATE: &str = "/run/certificates/apiserver.crt";
const KUBECONFIG: &str = "/run/kubeconfig";

pub struct Network {
    address: &'static str,
    pods: &'static str,
    services: &'static str,
}

pub const IPV4: Network = Network { address: "10.244.0.1", pods: "10.244.0.0/24", services: "10.96.0.0/24" };
pub const IPV6: Network = Network { address: "fd00:244::1", pods: "fd00:244::/112", services: "fd00:96::/112" };

pub struct Node {
    processes: Vec<Process>,
    folder: PathBuf,
    network: Network,
}

impl Node {
    pub async fn start(folder: &Path, network: Network, images: &[PathBuf]) -> Self {
        let mut node = Self { processes: Vec::new(), folder: folder.to_owned(), network };
        node.connect();
        node.start_api_server().await;
        node.start_containerd().await;
        images.iter().for_each(|archive| import(archive));
        node.start_kubelet();
        node.start_controllers();
        node.start_dns();
        eventually("the node is ready", async || {
            node.try_kubectl(&["wait", "--for=condition=Ready", "node/node", "--timeout=10s"]).is_ok()
        })
        .await;
        node
    }

    pub fn client(&self, program: &str) -> Command {
        let mut command = tool(program);
        command.env("KUBECONFIG", KUBECONFIG).env("HOME", &self.folder).current_dir(repository(""));
        command
    }

    pub fn kubectl(&self, arguments: &[&str]) -> String {
        output(self.client("kubectl").args(arguments))
    }

    pub fn try_kubectl(&self, arguments: &[&str]) -> Result<String, String> {
        try_output(self.client("kubectl").args(arguments))
    }

    pub fn apply(&self, manifest: &Value) {
        self.kubectl(&["apply", "--filename", &write("manifest.json", manifest)]);
    }

    /// An empty volume that only root may write to, as a cloud's is, for any claim to take.
    pub fn add_volume(&self, name: &str) {
        let path = self.folder.join(name);
        fs::create_dir(&path).unwrap();
        let here = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [NAME]});
        self.apply(&json!({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name},
            "spec": {
                "capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": path},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}},
            },
        }));
    }

    fn address(&self) -> IpAddr {
        self.network.address.parse().unwrap()
    }

    /// A bridge that leads nowhere else. Services are reached by the default route over it.
    fn connect(&self) {
        let ip = |arguments: &str| output(Command::new("ip").args(arguments.split(' ')));
        let (_, prefix) = self.network.pods.split_once('/').unwrap();
        let (family, extra) = if self.address().is_ipv6() { ("-6", " nodad") } else { ("-4", "") };
        ip("link set lo up");
        // A bridge otherwise takes the lowest address among its ports, which changes as pods come and go.
        ip("link add cni0 address 02:00:00:00:00:01 type bridge");
        // It has no carrier without a port.
        ip("link add keep0 type veth peer name keep1");
        for link in ["keep0 master cni0", "keep1", "cni0"] {
            ip(&format!("link set {link} up"));
        }
        ip(&format!("address add {}/{prefix} dev cni0{extra}", self.address()));
        ip(&format!("{family} route add default dev cni0"));
    }

    fn run(&mut self, name: &str, mut command: Command, arguments: &[&str], ready: Ready) -> &mut Process {
        command.args(arguments).current_dir(&self.folder);
        self.processes.push(Process::spawn(name, command, ready));
        self.processes.last_mut().unwrap()
    }

    async fn start_api_server(&mut self) {
        self.run("etcd", tool("etcd"), &["--unsafe-no-fsync"], Ready::Port(2379)).wait_until_ready().await;
        let keys = Certificates::generate();
        fs::copy(&keys.key, "/run/accounts.key").unwrap();
        fs::copy(&keys.public_key, "/run/accounts.pub").unwrap();
        let arguments = [
            "--etcd-servers=http://127.0.0.1:2379",
            "--cert-dir=/run/certificates",
            "--authorization-mode=RBAC",
            "--kubelet-preferred-address-types=InternalIP",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-signing-key-file=/run/accounts.key",
            "--service-account-key-file=/run/accounts.pub",
            &format!("--token-auth-file={}", write("tokens.csv", format!("{TOKEN},admin,admin,system:masters"))),
            &format!("--advertise-address={}", self.address()),
            &format!("--service-cluster-ip-range={}", self.network.services),
        ];
        let url = format!("https://{}", SocketAddr::new(self.address(), 6443));
        let ready = Ready::Http(format!("{url}/readyz"));
        self.run("kube-apiserver", tool("kube-apiserver"), &arguments, ready).wait_until_ready().await;
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": NAME,
            "clusters": [{"name": NAME, "cluster": {"server": url, "certificate-authority": CERTIFICATE}}],
            "users": [{"name": NAME, "user": {"token": TOKEN}}],
            "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
        });
        fs::write(KUBECONFIG, config.to_string()).unwrap();
    }

    async fn start_containerd(&mut self) {
        let addresses = json!({"type": "host-local", "ranges": [[{"subnet": self.network.pods}]]});
        let bridge = json!({"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "ipam": addresses});
        fs::create_dir("/run/cni").unwrap();
        write("cni/node.conflist", json!({"cniVersion": "1.0.0", "name": NAME, "plugins": [bridge]}));
        let config = format!(
            r#"version = 2
            root = "{}/containerd"
            disabled_plugins = ["io.containerd.internal.v1.opt"]
            [plugins."io.containerd.grpc.v1.cri"]
            sandbox_image = "{PAUSE}"
            restrict_oom_score_adj = true
            disable_apparmor = true
            cni = {{bin_dir = "{}", conf_dir = "/run/cni"}}"#,
            self.folder.display(),
            real_path("host-local").parent().unwrap().display()
        );
        let (arguments, ready) = (["--config", &write("containerd.toml", config)], Ready::Log("successfully booted"));
        self.run("containerd", tool("containerd"), &arguments, ready).wait_until_ready().await;
    }

    fn start_kubelet(&mut self) {
        let config = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "protectKernelDefaults": true,
            "cgroupDriver": "cgroupfs", "cgroupsPerQOS": false, "enforceNodeAllocatable": [], "failCgroupV1": false,
            "failSwapOn": false, "evictionHard": {"memory.available": "0%"}, "imageGCHighThresholdPercent": 100,
            "localStorageCapacityIsolation": false, "oomScoreAdj": 0, "volumePluginDir": "/run/volume-plugins",
            "resolvConf": "", "clusterDNS": [self.address()], "clusterDomain": "cluster.local",
            "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
            "authorization": {"mode": "AlwaysAllow"},
        });
        let arguments = [
            &format!("--config={}", write("kubelet.json", config))[..],
            &format!("--kubeconfig={KUBECONFIG}"),
            &format!("--hostname-override={NAME}"),
            &format!("--node-ip={}", self.address()),
        ];
        self.run("kubelet", tool("kubelet"), &arguments, Ready::AtOnce);
    }

    fn start_controllers(&mut self) {
        let kubeconfig = &format!("--kubeconfig={KUBECONFIG}")[..];
        let alone = [kubeconfig, "--leader-elect=false", "--secure-port=0"];
        let manager = [&format!("--root-ca-file={CERTIFICATE}"), "--flex-volume-plugin-dir=/run/volume-plugins"];
        let proxy = [
            kubeconfig,
            &format!("--hostname-override={NAME}"),
            &format!("--cluster-cidr={}", self.network.pods),
            "--oom-score-adj=0",
            "--conntrack-max-per-core=0",
            "--conntrack-tcp-timeout-established=0",
            "--conntrack-tcp-timeout-close-wait=0",
        ];
        for (name, arguments) in [
            ("kube-controller-manager", &[&alone[..], &manager].concat()[..]),
            ("kube-scheduler", &alone),
            ("kube-proxy", &proxy),
        ] {
            self.run(name, tool(name), arguments, Ready::AtOnce);
        }
    }

    /// Answers are cached for 30 seconds, as in most clusters. Programs on the node use it too.
    fn start_dns(&mut self) {
        let address = self.address();
        let config = format!(
            ". {{
                bind {address}
                cache 30
                kubernetes cluster.local {{
                    kubeconfig {KUBECONFIG} {NAME}
                    ttl 30
                }}
            }}"
        );
        // It may be a link into /run.
        let _ = fs::remove_file("/etc/resolv.conf");
        fs::write("/etc/resolv.conf", format!("nameserver {address}\nsearch cluster.local\noptions ndots:5\n"))
            .unwrap();
        self.run("coredns", tool("coredns"), &["-conf", &write("Corefile", config)], Ready::AtOnce);
    }
}

impl Drop for Node {
    /// Shows why a run failed.
    fn drop(&mut self) {
        if std::thread::panicking() {
            for arguments in [
                "get pods,jobs,pvc --all-namespaces --output=wide",
                "get events --all-namespaces --field-selector=type=Warning",
                "logs --namespace=weir --selector=app.kubernetes.io/name=weir --prefix --ignore-errors --tail=15",
            ] {
                let (Ok(text) | Err(text)) = self.try_kubectl(&arguments.split(' ').collect::<Vec<_>>());
                eprintln!("---- kubectl {arguments} ----\n{text}");
            }
        }
    }
}

/// Writes a file in the node's own `/run`, and returns its path.
fn write(name: &str, text: impl ToString) -> String {
    let path = format!("/run/{name}");
    fs::write(&path, text.to_string()).unwrap();
    path
}
