use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgConnection, PgPool};

use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The pool pauses for up to a fifth of this between attempts to connect, which bounds how late it sees Postgres return.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
/// The pause before a connection of its own is tried again.
pub(crate) const RETRY: Duration = Duration::from_millis(250);

/// A pool of connections to Weir's database. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    pub(crate) pool: PgPool,
}

impl Store {
    /// Checks the URL. Connections are made when they are first needed.
    pub fn new(url: &str) -> Result<Self> {
        let url = url.trim();
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(Error::Url("it does not start with postgres://".to_owned()));
        }
        let options: PgConnectOptions = url.parse().map_err(|error: sqlx::Error| Error::Url(error.to_string()))?;
        Ok(Self::pooled(options.disable_statement_logging(), 10))
    }

    /// The same database through one further connection, for a task that sends large statements. Both ends of a
    /// connection keep the memory that its largest statement took, which a whole pool would do many times over.
    pub fn through_one_connection(&self) -> Self {
        Self::pooled((*self.pool.connect_options()).clone(), 1)
    }

    fn pooled(options: PgConnectOptions, connections: u32) -> Self {
        let pool = PgPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(ACQUIRE_TIMEOUT)
            // Compiling a plan takes longer than any of Weir's queries.
            .after_connect(|connection, _| {
                Box::pin(async { sqlx::raw_sql("set jit = off").execute(connection).await.map(drop) })
            })
            .connect_lazy_with(options);
        Self { pool }
    }

    /// Brings the schema up to date. Several processes may do so at once.
    pub async fn migrate(&self) -> Result<()> {
        let mut migrator = sqlx::migrate!("../../migrations");
        // During an upgrade, an old replica may start after a new one has migrated.
        migrator.set_ignore_missing(true);
        let mut connection = self.private_connection().await?;
        migrator.run_direct(None, &mut connection, false).await?;
        Ok(connection.close().await?)
    }

    /// Migrates, waiting for as long as Postgres is away.
    pub async fn migrate_when_reachable(&self) {
        for failures in 0_u64.. {
            let Err(error) = self.migrate().await else { return };
            if failures.is_multiple_of(20) {
                tracing::warn!(%error, "waiting for Postgres");
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// A connection outside the pool, for locks that must end with it.
    pub(crate) async fn private_connection(&self) -> Result<PgConnection> {
        let options = self.pool.connect_options();
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, options.connect());
        Ok(connecting.await.map_err(|_| sqlx::Error::PoolTimedOut)??)
    }
}
