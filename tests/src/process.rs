//! A child process that can be killed, frozen and restarted, and that never outlives its test.

use std::fs;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::{Duration, Instant};

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use tempfile::NamedTempFile;

use crate::poll::DEADLINE;
use crate::{eventually, eventually_some, http};

const LOG_LINES_ON_FAILURE: usize = 40;

/// How to tell that a process has started.
#[derive(Clone, Debug)]
pub enum Ready {
    AtOnce,
    /// This loopback port accepts connections.
    Port(u16),
    /// This URL answers with a 2xx status.
    Http(String),
    /// The process has printed this text since it last started.
    Log(&'static str),
}

pub struct Process {
    name: String,
    command: Command,
    ready: Ready,
    child: Child,
    log: NamedTempFile,
    log_before_start: usize,
}

impl Process {
    /// Starts `command` and waits until it is ready. Its output is shown if the test fails.
    pub async fn start(name: &str, command: Command, ready: Ready) -> Self {
        let mut process = Self::spawn(name, command, ready);
        process.wait_until_ready().await;
        process
    }

    /// Starts `command` without waiting.
    pub fn spawn(name: &str, command: Command, ready: Ready) -> Self {
        let log = tempfile::Builder::new().prefix("weir-log-").append(true).tempfile().unwrap();
        let child = spawn_child(&command, &log);
        Self { name: name.to_owned(), command, ready, child, log, log_before_start: 0 }
    }

    pub async fn wait_until_ready(&mut self) {
        let client = http::client();
        eventually(&format!("{} is ready", self.name), async || {
            assert!(self.is_running(), "{} ended before it was ready", self.name);
            match &self.ready {
                Ready::AtOnce => true,
                Ready::Port(port) => tokio::net::TcpStream::connect(("127.0.0.1", *port)).await.is_ok(),
                Ready::Http(url) => client.get(url).send().await.is_ok_and(|answer| answer.status().is_success()),
                Ready::Log(text) => self.log()[self.log_before_start..].contains(text),
            }
        })
        .await;
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// All that it has printed, across restarts.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// Signals the process, but not its children.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            send(self.pid(), signal);
        }
    }

    /// Stops it and its children with their sockets left open, as a hung machine would.
    pub fn freeze(&mut self) {
        // A thread that waits in the kernel stops before it runs again.
        wait_for_states(&self.signal_tree(Signal::STOP), "TDZX");
    }

    pub fn thaw(&mut self) {
        self.signal_tree(Signal::CONT);
    }

    /// Ends it and its children with SIGKILL.
    pub fn kill(&mut self) {
        // A frozen parent starts no child between the listing and the killing.
        self.signal(Signal::STOP);
        // Postgres refuses to start while a child of the last one still holds its shared memory.
        wait_for_states(&self.signal_tree(Signal::KILL), "ZX");
        self.child.wait().unwrap();
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait_for_exit().await
    }

    pub async fn wait_for_exit(&mut self) -> ExitStatus {
        eventually_some(&format!("{} has ended", self.name), async || self.child.try_wait().unwrap()).await
    }

    /// Kills it if it runs, starts it with the same command, and waits until it is ready.
    pub async fn restart(&mut self) {
        self.respawn();
        self.wait_until_ready().await;
    }

    /// [`Process::restart`] without the wait.
    pub fn respawn(&mut self) {
        self.kill();
        self.log_before_start = self.log().len();
        self.child = spawn_child(&self.command, &self.log);
    }

    /// CPU time used so far by all its threads that still live.
    pub fn cpu_time(&self) -> Duration {
        let threads = fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap().flatten();
        let nanos = threads.filter_map(|thread| {
            fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
        });
        Duration::from_nanos(nanos.sum())
    }

    /// Memory that it and its children hold, in bytes. Mapped files and shared buffers are left out.
    pub fn memory(&self) -> u64 {
        tree(self.pid()).into_iter().filter_map(|pid| status_field(pid, "RssAnon:")).sum::<u64>() * 1024
    }

    /// For a program that must clean up after itself: signals it, and blocks until it ends.
    pub(crate) fn stop_with(&mut self, signal: Signal) {
        self.thaw();
        self.signal(signal);
        self.child.wait().unwrap();
    }

    /// Returns the processes that were signalled.
    fn signal_tree(&mut self, signal: Signal) -> Vec<u32> {
        let pids = if self.is_running() { tree(self.pid()) } else { Vec::new() };
        pids.iter().for_each(|&pid| send(pid, signal));
        pids
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..].join("\n");
            eprintln!("---- the end of the log of {} ----\n{tail}", self.name);
        }
    }
}

fn send(pid: u32, signal: Signal) {
    // It may have ended just now.
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

/// A signal takes effect only when each thread next gets a core. `states` are the letters of `/proc`.
fn wait_for_states(pids: &[u32], states: &str) {
    let threads = || pids.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task"))).flatten().flatten();
    let state =
        |thread: fs::DirEntry| fs::read_to_string(thread.path().join("stat")).ok()?.rsplit_once(") ")?.1.chars().next();
    let start = Instant::now();
    while threads().filter_map(state).any(|state| !states.contains(state)) && start.elapsed() < DEADLINE {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A process, then its children.
fn tree(root: u32) -> Vec<u32> {
    let all = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    std::iter::once(root).chain(all.filter(|&pid| status_field(pid, "PPid:") == Some(root.into()))).collect()
}

fn status_field(pid: u32, name: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

fn spawn_child(command: &Command, log: &NamedTempFile) -> Child {
    type Order = (Command, mpsc::Sender<io::Result<Child>>);
    // The kernel sends the parent-death signal when the spawning thread ends, so one thread spawns all.
    static SPAWNER: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
        let (sender, orders) = mpsc::channel::<Order>();
        std::thread::spawn(move || {
            orders.into_iter().for_each(|(mut command, reply)| drop(reply.send(command.spawn())))
        });
        sender
    });

    let mut tied = Command::new("setpriv");
    tied.args(["--pdeathsig", "KILL", "--"]).arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => tied.env(name, value),
            None => tied.env_remove(name),
        };
    }
    if let Some(folder) = command.get_current_dir() {
        tied.current_dir(folder);
    }
    let output = || log.as_file().try_clone().unwrap();
    // A group of its own keeps the terminal's Ctrl-C from it, so that we stop things in order.
    tied.stdin(Stdio::null()).stdout(output()).stderr(output()).process_group(0);

    let (reply, spawned) = mpsc::channel();
    SPAWNER.send((tied, reply)).unwrap();
    spawned.recv().unwrap().expect("setpriv, from util-linux, is on PATH")
}
