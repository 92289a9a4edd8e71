//! One Postgres server.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use rustix::process::geteuid;
use tempfile::TempDir;

use crate::process::Signal;
use crate::programs::output;
use crate::{Certificates, Process, Ready, eventually_eq, free_port, tool};

const NOBODY: u32 = 65534;

/// Trusts every connection from loopback. Its data survives a restart, but not the machine's.
pub struct Postgres {
    pub process: Process,
    pub port: u16,
    folder: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        Self::with_environment(&[]).await
    }

    pub async fn with_environment(variables: &[(&str, &str)]) -> Self {
        let (port, folder) = (free_port(), TempDir::with_prefix("weir-postgres-").unwrap());
        let mut initdb = unprivileged("initdb", folder.path());
        output(initdb.args(["--no-sync", "--auth=trust", "--username=weir", "--encoding=UTF8", "--locale=C"]));

        let mut postgres = unprivileged("postgres", folder.path());
        postgres.args(["-h", "127.0.0.1", "-p", &port.to_string(), "--unix_socket_directories=", "--fsync=off"]);
        postgres.args(["--full_page_writes=off", "--shared_buffers=32MB", "--dynamic_shared_memory_type=mmap"]);
        postgres.envs(variables.iter().copied());
        let process = Process::start("postgres", postgres, Ready::Log("ready to accept connections")).await;
        Self { process, port, folder }
    }

    /// From now on it also speaks TLS.
    pub async fn offer_tls(&self, certificates: &Certificates) {
        let folder = self.folder.path();
        for (source, name) in [(&certificates.certificate, "server.crt"), (&certificates.key, "server.key")] {
            let path = folder.join(name);
            std::fs::copy(source, &path).unwrap();
            std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o600)).unwrap();
            std::os::unix::fs::chown(&path, Some(folder.metadata().unwrap().uid()), None).unwrap();
        }
        self.query("alter system set ssl = on");
        self.query("select pg_reload_conf()");
        eventually_eq("Postgres speaks TLS", "on", async || self.query("show ssl")).await;
    }

    pub fn url(&self) -> String {
        Self::url_at(self.port)
    }

    /// The URL through a [`crate::Proxy`] on this port.
    pub fn url_at(port: u16) -> String {
        format!("postgres://weir@127.0.0.1:{port}/postgres")
    }

    /// Runs SQL with `psql`, and returns a line a row, with `|` between columns.
    pub fn query(&self, sql: &str) -> String {
        Self::query_at(&self.url(), sql)
    }

    /// [`Postgres::query`] in another database.
    pub fn query_at(url: &str, sql: &str) -> String {
        let rows = output(tool("psql").args(["-XqAt", "-v", "ON_ERROR_STOP=1", "-d", url, "-c", sql]));
        rows.trim_end().to_owned()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // SIGKILL would leave a System V shared memory segment behind.
        self.process.stop_with(Signal::QUIT);
    }
}

/// Postgres refuses to run as root, so root hands it and its folder to `nobody`.
fn unprivileged(program: &str, folder: &Path) -> Command {
    let mut command = tool(program);
    if geteuid().is_root() {
        std::os::unix::fs::chown(folder, Some(NOBODY), None).unwrap();
        let path = std::fs::canonicalize(command.get_program()).unwrap();
        command = Command::new("setpriv");
        command.args([format!("--reuid={NOBODY}"), format!("--regid={NOBODY}")]);
        // Changing user clears the parent-death signal.
        command.args(["--clear-groups", "--pdeathsig", "KILL", "--"]).arg(path);
    }
    command.arg("-D").arg(folder).current_dir(folder).env("LC_ALL", "C");
    command
}
