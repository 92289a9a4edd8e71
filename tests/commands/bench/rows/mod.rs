//! The table of targets. To add a row, write an `async fn(&Settings) -> Vec<Line>` and list it in [`ROWS`].

mod accuracy;
mod admin;
mod distribution;
mod footprint;
mod latency;
mod one_change;
mod regions;
mod scale;
mod throughput;
mod tools;

use futures::future::LocalBoxFuture;
use weir_tests::markdown::{print_header, print_row};

use crate::Settings;
use crate::report::Line;

pub struct Row {
    pub name: &'static str,
    run: fn(&Settings) -> LocalBoxFuture<'_, Vec<Line>>,
}

pub const ROWS: &[Row] = &[
    Row { name: "exact", run: |settings| Box::pin(throughput::exact(settings)) },
    Row { name: "hot-key", run: |settings| Box::pin(throughput::hot_key(settings)) },
    Row { name: "memory", run: |settings| Box::pin(throughput::memory(settings)) },
    Row { name: "latency", run: |settings| Box::pin(latency::open_loop(settings)) },
    Row { name: "http", run: |settings| Box::pin(throughput::http(settings)) },
    Row { name: "redis-memory", run: |settings| Box::pin(footprint::redis_memory(settings)) },
    Row { name: "many-rules", run: |settings| Box::pin(scale::many_rules(settings)) },
    Row { name: "one-change", run: |settings| Box::pin(one_change::under_load(settings)) },
    Row { name: "cluster", run: |settings| Box::pin(scale::cluster(settings)) },
    Row { name: "flood", run: |settings| Box::pin(footprint::flood(settings)) },
    Row { name: "leased", run: |settings| Box::pin(accuracy::leased(settings)) },
    Row { name: "approximate", run: |settings| Box::pin(accuracy::approximate(settings)) },
    Row { name: "regions", run: |settings| Box::pin(regions::strategies(settings)) },
    Row { name: "apply", run: |settings| Box::pin(distribution::apply_to_enforced(settings)) },
    Row { name: "resources", run: |settings| Box::pin(distribution::many_resources(settings)) },
    Row { name: "new-pod", run: |settings| Box::pin(distribution::new_pod(settings)) },
    Row { name: "usage", run: |settings| Box::pin(admin::usage_cost(settings)) },
    Row { name: "billing", run: |settings| Box::pin(admin::billing(settings)) },
    Row { name: "admin", run: |settings| Box::pin(admin::lists(settings)) },
    Row { name: "replay", run: |settings| Box::pin(async { tools::replay(settings) }) },
    Row { name: "validate", run: |settings| Box::pin(async { tools::validate(settings) }) },
    Row { name: "layer", run: |settings| Box::pin(async { tools::layer(settings) }) },
];

pub async fn print_table(settings: &Settings, only: &[String]) {
    print_header(&["Measure", "Target", "Measured", "Met"]);
    for row in ROWS.iter().filter(|row| only.is_empty() || only.iter().any(|name| name == row.name)) {
        for Line { measure, target, measured, met } in (row.run)(settings).await {
            print_row(&[measure, target, &measured, met.map_or("–", |met| if met { "yes" } else { "**no**" })]);
        }
    }
}
