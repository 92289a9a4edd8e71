//! Joins the engine's ledger of Synced usage to the other regions'.

use std::sync::Arc;
use std::time::Duration;

use weir_bus::Bus;
use weir_bus::regions::Ledger;
use weir_engine::Engine;

use crate::limiter::Shared;

pub async fn exchange(bus: Bus, shared: Arc<Shared>) {
    let Some(region) = &shared.region else { return };
    // Its connections to Redis open when a rule first needs them.
    let ledger = EngineLedger { engine: shared.engine.worker(), shared: &shared };
    if let Err(error) = bus.exchange_ledgers(region, &ledger).await {
        tracing::warn!(%error, "no longer syncing with other regions");
    }
}

struct EngineLedger<'a> {
    engine: Engine,
    shared: &'a Shared,
}

impl Ledger for EngineLedger<'_> {
    fn is_needed(&self) -> bool {
        self.engine.rules().rules().any(|rule| rule.is_synced())
    }

    async fn page_after(&self, cursor: u64) -> Option<Vec<u8>> {
        self.engine.ledger()?.page_after(cursor).await.ok()
    }

    async fn cursor(&self, region: &str) -> Option<u64> {
        self.engine.ledger()?.cursor(region).await.ok()
    }

    async fn merge(&self, region: &str, page: &[u8]) -> Option<bool> {
        self.engine.ledger()?.merge(region, page).await.ok()
    }

    fn report_lags(&self, lags: Vec<(String, Duration)>) {
        *self.shared.region_lags.lock() = lags;
    }
}
