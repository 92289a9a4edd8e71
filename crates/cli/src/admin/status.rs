//! `weir status`: whether every limiter enforces the newest rules.

use clap::Args;
use weir_api::admin::{LimiterPod, Limiters};

use super::{Control, when};
use crate::output::{Output, Page, Report, or_dash};

/// Show each limiter's revision and Redis's health. Exits with 1 unless all is well
#[derive(Args)]
#[command(after_help = "Example:\n  WEIR_CONTROL_TOKEN=... weir status --url https://weir.example.com")]
pub struct Status {
    #[command(flatten)]
    pub output: Output,

    #[command(flatten)]
    control: Control,
}

impl Status {
    pub async fn run(&self) -> anyhow::Result<Report> {
        let limiters = self.control.client()?.limiters().await?;
        let Limiters { revision, pods, redis } = &limiters;
        let current = pods.iter().filter(|pod| pod.current).count();
        let mut page = Page::default();
        page.line(format!("Revision {revision} is in force on {current} of {} limiters", pods.len()));
        if let Some(redis) = redis {
            let mebibytes = |bytes: i64| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
            let used = redis.used_memory_bytes.map(|used| format!(", using {}", mebibytes(used))).unwrap_or_default();
            let most = redis.max_memory_bytes.map(|most| format!(" of {}", mebibytes(most))).unwrap_or_default();
            page.line(format!("Redis is {}{used}{most}", health(redis.healthy)));
        }
        page.table(["LIMITER", "REGION", "VERSION", "REVISION", "REDIS", "LAST SEEN"], pods.iter().map(row));
        let is_well = !pods.is_empty()
            && pods.iter().all(|pod| pod.current && pod.redis_healthy)
            && redis.is_none_or(|redis| redis.healthy);
        Ok(page.report(&limiters).finding_if(!is_well))
    }
}

fn health(is_healthy: bool) -> &'static str {
    if is_healthy { "up" } else { "down" }
}

fn row(pod: &LimiterPod) -> [String; 6] {
    let revision = format!("{}{}", pod.revision, if pod.current { "" } else { " (behind)" });
    let redis = health(pod.redis_healthy).to_owned();
    [pod.name.clone(), or_dash(pod.region.as_ref()), pod.version.clone(), revision, redis, when(Some(pod.last_seen_at))]
}
