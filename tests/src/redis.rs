//! One Redis or Valkey server.

use redis::{AsyncConnectionConfig, FromRedisValue, RedisResult};
use tempfile::TempDir;

use crate::poll::DEADLINE;
use crate::{Certificates, Process, Ready, free_port, tool};

/// Keeps nothing on disk, so it is empty after a restart.
pub struct Redis {
    pub process: Process,
    /// Plain TCP, with no password.
    pub port: u16,
    tls_port: Option<u16>,
    _folder: TempDir,
}

impl Redis {
    pub async fn start() -> Self {
        Self::configured("").await
    }

    pub async fn valkey() -> Self {
        Self::launch("valkey-server", &[], "").await
    }

    /// With more lines of `redis.conf`, such as `maxmemory 1mb` or `user weir on >secret ~rl:* +@all`.
    pub async fn configured(config: &str) -> Self {
        Self::launch("redis-server", &[], config).await
    }

    /// Also listens with TLS, which [`Redis::url`] then names.
    pub async fn with_tls(certificates: &Certificates, config: &str) -> Self {
        let Certificates { ca, certificate, key, .. } = certificates;
        let tls_port = free_port();
        let mut redis = Self::configured(&format!(
            "tls-port {tls_port}\ntls-ca-cert-file {ca:?}\ntls-cert-file {certificate:?}\ntls-key-file {key:?}\n\
             tls-auth-clients no\n{config}"
        ))
        .await;
        redis.tls_port = Some(tls_port);
        redis
    }

    pub(crate) async fn launch(program: &str, flags: &[&str], config: &str) -> Self {
        let (port, folder) = (free_port(), TempDir::with_prefix("weir-redis-").unwrap());
        let file = folder.path().join("redis.conf");
        let base = format!("bind 127.0.0.1\nport {port}\nsave \"\"\nhz 100\nrepl-diskless-sync-delay 0");
        std::fs::write(&file, format!("{base}\n{config}\n")).unwrap();
        let mut command = tool(program);
        command.arg(file).args(flags).current_dir(folder.path());
        let process = Process::start(&format!("{program} on port {port}"), command, Ready::Port(port)).await;
        Self { process, port, tls_port: None, _folder: folder }
    }

    pub fn url(&self) -> String {
        match self.tls_port {
            Some(port) => format!("rediss://127.0.0.1:{port}"),
            None => format!("redis://127.0.0.1:{}", self.port),
        }
    }

    /// The URL with the credentials of an ACL user.
    pub fn url_as(&self, user: &str, password: &str) -> String {
        self.url().replace("://", &format!("://{user}:{password}@"))
    }

    /// Runs one command that must succeed: `redis.query::<u64>(&["DBSIZE"]).await`.
    pub async fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_query(words).await.unwrap_or_else(|error| panic!("{words:?} on port {}: {error}", self.port))
    }

    pub async fn try_query<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        let patient =
            AsyncConnectionConfig::new().set_connection_timeout(Some(DEADLINE)).set_response_timeout(Some(DEADLINE));
        let client = redis::Client::open(("127.0.0.1", self.port))?;
        let mut connection = client.get_multiplexed_async_connection_with_config(&patient).await?;
        redis::Cmd::new().arg(words).query_async(&mut connection).await
    }

    /// One field of `INFO everything`, such as `used_memory` or `role`.
    pub async fn info(&self, field: &str) -> Option<String> {
        let info: String = self.try_query(&["INFO", "everything"]).await.ok()?;
        info.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(':')?.to_owned()))
    }

    /// How many times it has run a command, named in lower case. Those that scripts run count too.
    pub async fn calls(&self, command: &str) -> u64 {
        let statistics = self.info(&format!("cmdstat_{command}")).await.unwrap_or_default();
        statistics.split(',').find_map(|field| field.strip_prefix("calls=")?.parse().ok()).unwrap_or(0)
    }

    /// Waits until it is a replica that holds its primary's data.
    pub async fn wait_until_replicating(&self) {
        crate::eventually("the replica is in sync", async || {
            self.info("master_link_status").await.as_deref() == Some("up")
        })
        .await;
    }
}
