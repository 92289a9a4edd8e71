use jiff::Timestamp;

use crate::signals::LIMITERS;
use crate::{Result, Store};

/// What a limiter process last said about itself.
#[derive(Clone, Debug, PartialEq, Eq, sqlx::FromRow)]
pub struct Limiter {
    /// New each time the process starts.
    pub id: String,
    pub name: String,
    pub region: Option<String>,
    pub version: String,
    /// Counts its heartbeats, so that a late one is ignored.
    pub sequence: i64,
    pub epoch: String,
    pub revision: i64,
    /// The ids of objects whose latest version it could not use.
    pub refused: Vec<String>,
    /// `None` for counters in memory.
    pub redis_up: Option<bool>,
    pub leaving: bool,
    /// Set by Postgres when the heartbeat is recorded.
    #[sqlx(try_from = "jiff_sqlx::Timestamp")]
    pub seen_at: Timestamp,
}

impl Limiter {
    /// Whether it enforces this revision or a later one.
    pub fn has_reached(&self, epoch: &str, revision: i64) -> bool {
        self.epoch == epoch && self.revision >= revision
    }
}

/// How many of the live limiters enforce a version of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rollout {
    pub enforcing: usize,
    pub live: usize,
}

impl Rollout {
    pub fn of(id: &str, epoch: &str, revision: i64, live: &[Limiter]) -> Self {
        let enforces = |limiter: &&Limiter| {
            limiter.has_reached(epoch, revision) && !limiter.refused.iter().any(|other| other == id)
        };
        Self { enforcing: live.iter().filter(enforces).count(), live: live.len() }
    }

    pub fn is_complete(self) -> bool {
        self.live > 0 && self.enforcing == self.live
    }
}

impl Store {
    /// Records heartbeats, and wakes the operators if any says something new.
    pub async fn record_heartbeats(&self, heartbeats: &[Limiter]) -> Result<()> {
        // The next heartbeat replaces one lost in a crash, so none waits for the disk.
        let mut transaction = self.pool.begin_with("begin; set local synchronous_commit = off").await?;
        // Replicas that lock rows in the same order cannot deadlock.
        let mut heartbeats: Vec<_> = heartbeats.iter().collect();
        heartbeats.sort_by_key(|limiter| (&limiter.id, std::cmp::Reverse(limiter.sequence)));
        heartbeats.dedup_by_key(|limiter| &limiter.id);
        for limiter in heartbeats {
            sqlx::query(RECORD)
                .bind(&limiter.id)
                .bind(&limiter.name)
                .bind(&limiter.region)
                .bind(&limiter.version)
                .bind(limiter.sequence)
                .bind(&limiter.epoch)
                .bind(limiter.revision)
                .bind(&limiter.refused)
                .bind(limiter.redis_up)
                .bind(limiter.leaving)
                .bind(LIMITERS)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }

    /// The limiters that have a rule set, were heard from lately, and have not said that they are leaving.
    pub async fn live_limiters(&self) -> Result<Vec<Limiter>> {
        let query = "select * from limiters where not leaving and seen_at > now() - interval '15s' order by name, id";
        Ok(sqlx::query_as(query).fetch_all(&self.pool).await?)
    }
}

const RECORD: &str = "
    with recorded as (
        insert into limiters (id, name, region, version, sequence, epoch, revision, refused, redis_up, leaving)
        values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
        on conflict (id) do update
        set sequence = $5, epoch = $6, revision = $7, refused = $8, redis_up = $9, leaving = $10, seen_at = now()
        where limiters.sequence < $5
    )
    select pg_notify($11, '')
    where not exists (select from limiters where id = $1 and epoch = $6 and revision = $7 and leaving = $10)";
