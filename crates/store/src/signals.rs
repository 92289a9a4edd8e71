//! What needs a Postgres session of its own: notifications, and the publisher's lock.

use std::time::Duration;

use sqlx::postgres::PgListener;
use sqlx::{Connection, PgConnection};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::connection::RETRY;
use crate::{Result, Store};

pub(crate) const REVISIONS: &str = "weir_revisions";
pub(crate) const LIMITERS: &str = "weir_limiters";

/// "weirpub" in ASCII.
const PUBLISHER_LOCK: i64 = 0x77_6569_7270_7562;

/// Hints that something has changed. One can be lost, so a reader also polls.
#[derive(Clone)]
pub struct Signals {
    pub revisions: watch::Receiver<()>,
    pub limiters: watch::Receiver<()>,
}

/// The right to publish. It ends when this is dropped, or when its process is silent for 15 seconds.
///
/// A task of its own keeps it alive, however long its holder computes.
pub struct PublisherLock(JoinSet<()>);

impl Store {
    /// Listens in the background until every receiver is dropped.
    pub fn signals(&self) -> Signals {
        let (revisions, limiters) = (watch::Sender::new(()), watch::Sender::new(()));
        let signals = Signals { revisions: revisions.subscribe(), limiters: limiters.subscribe() };
        let store = self.clone();
        tokio::spawn(async move {
            let listening = async {
                loop {
                    if let Err(error) = store.listen(&revisions, &limiters).await {
                        tracing::debug!(%error, "not listening to Postgres");
                        sleep(RETRY).await;
                    }
                }
            };
            tokio::select! {
                _ = listening => {}
                _ = async { tokio::join!(revisions.closed(), limiters.closed()) } => {}
            }
        });
        signals
    }

    /// Returns when the connection is lost, or has been so quiet that it may have been.
    async fn listen(&self, revisions: &watch::Sender<()>, limiters: &watch::Sender<()>) -> Result<()> {
        let mut listener = PgListener::connect_with(&self.pool).await?;
        listener.eager_reconnect(false);
        listener.listen_all([REVISIONS, LIMITERS]).await?;
        revisions.send_replace(());
        limiters.send_replace(());
        while let Some(notification) =
            timeout(Duration::from_secs(60), listener.try_recv()).await.unwrap_or(Ok(None))?
        {
            if notification.channel() == REVISIONS { revisions } else { limiters }.send_replace(());
        }
        Ok(())
    }

    /// Waits until no other process is the publisher.
    pub async fn publisher_lock(&self) -> Result<PublisherLock> {
        let mut connection = self.private_connection().await?;
        sqlx::query("set idle_session_timeout = '15s'").execute(&mut connection).await?;
        loop {
            let attempt = sqlx::query_scalar("select pg_try_advisory_lock($1)").bind(PUBLISHER_LOCK);
            let attempt = timeout(Duration::from_secs(10), attempt.fetch_one(&mut connection));
            if attempt.await.map_err(|_| sqlx::Error::PoolTimedOut)?? {
                return Ok(PublisherLock(JoinSet::from_iter([keep_alive(connection)])));
            }
            sleep(RETRY).await;
        }
    }
}

impl PublisherLock {
    /// Returns once the lock may be gone.
    pub async fn lost(&mut self) {
        self.0.join_next().await;
    }
}

async fn keep_alive(mut connection: PgConnection) {
    while let Ok(Ok(())) = timeout(Duration::from_secs(10), connection.ping()).await {
        sleep(RETRY).await;
    }
}
