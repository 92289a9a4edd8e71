use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

#[derive(Clone, Default)]
pub struct Metrics {
    pub leader: Gauge,
    pub resources: Gauge,
    pub resources_ready: Gauge,
    pub resources_invalid: Gauge,
    pub sync_failures: Counter,
    pub status_writes: Counter,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register("leader", "1 on the replica that reconciles", metrics.leader.clone());
        registry.register("resources", "Rules and overrides in this cluster", metrics.resources.clone());
        registry.register("resources_ready", "Those whose status says Ready", metrics.resources_ready.clone());
        registry.register("resources_invalid", "Those that are not accepted", metrics.resources_invalid.clone());
        registry.register("sync_failures", "Attempts to sync with Postgres that failed", metrics.sync_failures.clone());
        registry.register("status_writes", "Writes of a resource's status", metrics.status_writes.clone());
        metrics
    }

    /// A standby watches nothing, so its last counts would keep an alert firing.
    pub fn end_leading(&self) {
        for gauge in [&self.leader, &self.resources, &self.resources_ready, &self.resources_invalid] {
            gauge.set(0);
        }
    }
}
