//! The admin API, and the background work that feeds it.

mod audit;
mod auth;
mod caps;
mod catalog;
mod charts;
mod config;
mod counters;
mod customers;
mod denials;
mod error;
mod explain;
mod ingest;
mod input;
mod oidc;
mod overrides;
mod overview;
mod preview;
mod rollup;
mod router;
mod rules;
mod subjects;
mod tokens;
mod usage;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

pub use config::AdminConfig;
pub use router::secure;
use tokio::time::{sleep, timeout};
use weir_bus::Bus;
use weir_core::AttributePolicy;
use weir_store::Store;
use weir_store::usage::Retention;

use crate::PATIENCE;

const PRUNE_EVERY: Duration = Duration::from_secs(60);

/// What every handler works with. Cheap to clone.
#[derive(Clone)]
pub struct Admin(Arc<Shared>);

pub struct Shared {
    store: Store,
    /// For taking in usage.
    intake: Store,
    bus: Bus,
    config: AdminConfig,
    factors: tokio::sync::watch::Receiver<weir_core::Factors>,
    policy: AttributePolicy,
    oidc: Option<oidc::Oidc>,
    catalog: tokio::sync::Mutex<catalog::Catalog>,
}

impl Deref for Admin {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Admin {
    pub fn new(store: Store, bus: Bus, config: AdminConfig, policy: AttributePolicy) -> anyhow::Result<Self> {
        config.check()?;
        let oidc = oidc::Oidc::new(&config)?;
        Ok(Self(Arc::new(Shared {
            factors: bus.factors(),
            intake: store.through_one_connection(),
            store,
            bus,
            config,
            policy,
            oidc,
            catalog: Default::default(),
        })))
    }

    fn first_token_hash(&self) -> Option<[u8; 32]> {
        self.config.admin_token.as_deref().map(auth::hash)
    }

    /// Stores the first admin token, then prunes usage and keeps the catalog close to the newest revision.
    pub async fn keep_house(self) {
        let first = self.first_token_hash();
        while self.store.set_first_token(first.as_ref().map(|hash| &hash[..])).await.is_err() {
            sleep(Duration::from_millis(250)).await;
        }
        let retention = Retention {
            hourly_days: self.config.usage_hourly_days.into(),
            daily_days: self.config.usage_daily_days.into(),
            denial_days: self.config.denial_days.into(),
        };
        loop {
            // Whoever asks next gets the error, if it lasts.
            let _ = timeout(PATIENCE, self.catalog()).await;
            if let Ok(Err(error)) = timeout(PATIENCE, self.store.prune_usage(retention)).await {
                tracing::warn!(%error, "cannot prune usage");
            }
            sleep(PRUNE_EVERY).await;
        }
    }
}
