use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

#[derive(Clone, Default)]
pub struct Metrics {
    pub publisher: Gauge,
    pub revision: Gauge,
    pub published_revision: Gauge,
    pub publish_failures: Counter,
    pub repairs: Counter,
    pub epochs: Counter,
    pub limiters: Gauge,
    pub limiters_behind: Gauge,
    pub postgres_up: Gauge,
    pub nats_up: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        for (name, help, gauge) in [
            ("publisher", "1 on the replica that publishes", &metrics.publisher),
            ("revision", "The latest revision in Postgres", &metrics.revision),
            ("published_revision", "The last revision that this replica published", &metrics.published_revision),
            ("limiters", "Live limiters", &metrics.limiters),
            ("limiters_behind", "Live limiters that lack the revision of a second ago", &metrics.limiters_behind),
            ("postgres_up", "1 while Postgres answers", &metrics.postgres_up),
            ("nats_up", "1 while connected to NATS", &metrics.nats_up),
        ] {
            registry.register(name, help, gauge.clone());
        }
        for (name, help, counter) in [
            ("publish_failures", "Attempts to publish that failed", &metrics.publish_failures),
            ("repairs", "Times that the bucket was found changed or lost", &metrics.repairs),
            ("epochs", "Times that the database was found wiped or restored", &metrics.epochs),
        ] {
            registry.register(name, help, counter.clone());
        }
        metrics
    }
}
