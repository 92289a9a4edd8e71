//! `scripts/test --cluster`: runs the chart as real pods, on a node that lives in namespaces of its own.
//!
//! The program runs three times: outside, to watch the machine and clean up; to enter the node's cgroups; and as the
//! first process of the namespaces, whose end ends everything in them.

mod cgroups;
mod guard;
mod images;
mod node;
mod scenario;
mod smoke;
mod traffic;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::LazyLock;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};
use weir_tests::eventually;
use weir_tests::programs::build;

use crate::images::Images;
use crate::node::{IPV4, IPV6, Node};

/// Runs the chart as real pods on a single node. Needs root
#[derive(Parser)]
#[command(name = "scripts/test --cluster")]
struct Arguments {
    /// Give pods and Services only IPv6 addresses
    #[arg(long)]
    ipv6: bool,
    /// Only check that the node runs pods, without Weir
    #[arg(long)]
    node_only: bool,

    #[arg(long, hide = true, default_value = "outside")]
    stage: Stage,
    #[arg(long, hide = true, default_value = ".")]
    folder: PathBuf,
    #[arg(long, hide = true)]
    cgroup: Vec<PathBuf>,
    #[arg(long, hide = true)]
    binary: Vec<PathBuf>,
}

#[derive(Clone, ValueEnum)]
enum Stage {
    Outside,
    Entering,
    Inside,
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match arguments.stage {
        Stage::Outside => return supervise(&arguments).await,
        Stage::Entering => enter(&arguments),
        Stage::Inside => run(&arguments).await,
    }
    ExitCode::SUCCESS
}

async fn supervise(arguments: &Arguments) -> ExitCode {
    assert!(rustix::process::geteuid().is_root(), "the node needs root");
    let names = if arguments.node_only { &[][..] } else { &["weir", "weir-operator", "weir-control"] };
    let binaries: Vec<_> = names.iter().map(|name| build(name, "dev")).collect();
    let [mut interrupt, mut terminate] =
        [SignalKind::interrupt(), SignalKind::terminate()].map(|kind| signal(kind).unwrap());

    let before = guard::kernel_settings();
    let folder = TempDir::with_prefix("weir-node-").unwrap();
    let cgroups = cgroups::create(folder.path().file_name().unwrap().to_str().unwrap());
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    command.args(std::env::args_os().skip(1)).arg("--folder").arg(folder.path());
    command.args(cgroups.iter().map(|path| format!("--cgroup={}", path.display())));
    command.args(binaries.iter().map(|path| format!("--binary={}", path.display())));
    let mut child = command.arg("--stage=entering").spawn().unwrap();
    let passed = tokio::select! {
        status = child.wait() => status.unwrap().success(),
        _ = interrupt.recv() => false,
        _ = terminate.recv() => false,
    };
    child.kill().await.unwrap();

    eventually("the node's cgroups are removed", async || cgroups.iter().all(|cgroup| cgroups::remove(cgroup))).await;
    let changed = guard::changed(&before, &guard::kernel_settings());
    assert!(changed.is_empty(), "kernel settings of this machine changed during the run: {changed:?}");
    println!("The machine's {} kernel settings are unchanged, and the node's cgroups are gone.", before.len());
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn enter(arguments: &Arguments) {
    cgroups::join(&arguments.cgroup);
    let mut unshare = Command::new("unshare");
    unshare.args(["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup", "--fork", "--kill-child", "--mount-proc"]);
    let mut own_arguments: Vec<_> = std::env::args_os().skip(1).collect();
    *own_arguments.last_mut().unwrap() = "--stage=inside".into();
    panic!("cannot run unshare: {}", unshare.arg(std::env::current_exe().unwrap()).args(own_arguments).exec());
}

async fn run(arguments: &Arguments) {
    guard::seal(&arguments.folder);
    cgroups::show_only_ours();
    cgroups::favour_pods();
    // unshare has cut these mounts off from the machine's, so they are shared only with the pods.
    guard::mount(&["--make-rshared", "/"]);

    step("Building images");
    let mut images = Images::new(&arguments.folder);
    if !arguments.node_only {
        images.add_servers();
        images.add_weir(&arguments.binary);
    }
    step("Starting the node");
    let node = Node::start(&arguments.folder, if arguments.ipv6 { IPV6 } else { IPV4 }, &images.archives).await;
    if arguments.node_only {
        step("Reaching one pod from another");
        smoke::one_pod_reaches_another_by_its_service(&node).await;
    } else {
        scenario::play(&node).await;
    }
    step("Passed");
}

fn step(what: &str) {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    println!("== {}s: {what}", START.elapsed().as_secs());
}
