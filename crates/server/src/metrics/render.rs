//! The `/metrics` page.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;
use weir_engine::rule_files::Watcher;

use super::tally::{BOUNDS, FAIL_MODES, OUTCOMES, SKIP_REASONS, Tally};
use crate::limiter::{Interface, Shared};
use crate::net::Port;
use crate::refusal::Reason;

pub fn render(shared: &Arc<Shared>) -> Result<String, fmt::Error> {
    let mut registry = Registry::with_prefix("weir");
    registry.register_collector(Box::new(Snapshot(shared.clone())));
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)?;
    Ok(text)
}

struct Snapshot(Arc<Shared>);

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Snapshot")
    }
}

impl Collector for Snapshot {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let (shared, mut page) = (&*self.0, Page(encoder));
        let tally = shared.metrics.gather(|| shared.engine.rules());
        page.checks(&tally, &shared.paid_plans)?;
        page.rules(&tally)?;
        page.redis(shared)?;
        page.process(shared)
    }
}

struct Page<'a>(DescriptorEncoder<'a>);

struct Family<'a>(MetricEncoder<'a>);

impl Page<'_> {
    fn checks(&mut self, tally: &Tally, paid_plans: &[String]) -> fmt::Result {
        let interfaces = || Interface::NAMES.into_iter().map(|name| ("interface", name)).enumerate();

        let mut family = self.family("checks", "Checks decided", MetricType::Counter)?;
        for (at, interface) in interfaces() {
            family.counts(&[interface], "outcome", OUTCOMES.into_iter().zip(tally.checks[at]))?;
        }
        let mut family = self.family("reports", "Reports of finished work", MetricType::Counter)?;
        family.counts(&[], "interface", Interface::NAMES.into_iter().zip(tally.reports))?;

        let mut family = self.family("request_errors", "Requests that were at fault", MetricType::Counter)?;
        for (at, interface) in interfaces() {
            family.counts(&[interface], "reason", Reason::NAMES.into_iter().zip(tally.errors[at]))?;
        }
        let mut family = self.family("degraded_decisions", "Rules decided without Redis", MetricType::Counter)?;
        family.counts(&[], "fail_mode", FAIL_MODES.into_iter().zip(tally.degraded))?;

        let mut family = self.family("paid_denials", "Denials on plans that pay", MetricType::Counter)?;
        let denials = tally.paid_denials.iter().copied().chain(std::iter::repeat(0));
        family.counts(&[], "plan", paid_plans.iter().map(String::as_str).zip(denials))?;

        let mut family = self.family("check_duration_seconds", "Time to decide", MetricType::Histogram)?;
        for (at, interface) in interfaces() {
            let buckets = BOUNDS.into_iter().zip(tally.durations[at]);
            histogram(&mut family.0.encode_family(&[interface])?, buckets, tally.nanoseconds[at] as f64 / 1e9)?;
        }
        Ok(())
    }

    fn rules(&mut self, tally: &Tally) -> fmt::Result {
        let mut rules: Vec<_> = tally
            .rules
            .values()
            .map(|counts| (("domain", counts.rule.domain()), ("rule", counts.rule.name()), counts))
            .collect();
        rules.sort_unstable_by_key(|&(domain, rule, _)| (domain, rule));

        let mut family = self.family("rule_checks", "What each rule said", MetricType::Counter)?;
        for &(domain, rule, counts) in &rules {
            for (interface, outcomes) in Interface::NAMES.into_iter().zip(counts.outcomes) {
                // The zeros let `rate` see a rule's first denial.
                if outcomes != [0; OUTCOMES.len()] {
                    family.counts(
                        &[domain, rule, ("interface", interface)],
                        "outcome",
                        OUTCOMES.into_iter().zip(outcomes),
                    )?;
                }
            }
        }
        let mut family = self.family("skipped_rules", "Rules that matched and were skipped", MetricType::Counter)?;
        for &(domain, rule, counts) in &rules {
            let skips = SKIP_REASONS.map(|reason| reason.as_str()).into_iter().zip(counts.skipped);
            family.counts(&[domain, rule], "reason", skips.filter(|&(_, count)| count > 0))?;
        }
        let mut family =
            self.family("missing_keys", "Checks that a rule decided without its key", MetricType::Counter)?;
        for &(domain, (_, rule), counts) in rules.iter().filter(|(.., counts)| counts.missing_keys > 0) {
            family.counts(&[domain], "rule", std::iter::once((rule, counts.missing_keys)))?;
        }
        Ok(())
    }

    fn redis(&mut self, shared: &Shared) -> fmt::Result {
        let calls = &shared.metrics.redis;
        let buckets = BOUNDS.into_iter().zip(calls.durations.iter().map(|count| count.load(Ordering::Relaxed)));
        let mut family = self.family("redis_call_duration_seconds", "Time of a script call", MetricType::Histogram)?;
        histogram(&mut family.0, buckets, calls.nanoseconds.load(Ordering::Relaxed) as f64 / 1e9)?;

        let mut family = self.family("redis_errors", "Script calls that failed or timed out", MetricType::Counter)?;
        family.0.encode_counter::<NoLabelSet, _, u64>(&calls.errors.load(Ordering::Relaxed), None)?;

        let mut family = self.family("redis_breaker_open", "Whether a shard is done without", MetricType::Gauge)?;
        shared
            .engine
            .shards()
            .iter()
            .try_for_each(|shard| family.gauge(("shard", &shard.address), shard.breaker_open.into()))
    }

    fn process(&mut self, shared: &Shared) -> fmt::Result {
        let rules = shared.engine.rules();
        for (name, help, value) in [
            ("rules", "Rules in force", rules.rule_count() as i64),
            ("overrides", "Overrides in the rule set", rules.overrides().len() as i64),
            ("rules_revision", "The control plane's revision in force", shared.state.revision()),
            ("rule_file_errors", "Errors in the rule files", shared.rule_files.get().map_or(0, Watcher::errors) as i64),
            ("ready", "Whether the limiter should be sent checks", shared.state.is_ready().into()),
        ] {
            self.family(name, help, MetricType::Gauge)?.0.encode_gauge(&value)?;
        }
        let mut family = self.family("adaptive_factor", "The share of its limit that a rule has", MetricType::Gauge)?;
        for rule in rules.rules().filter(|rule| rule.spec().adaptive.is_some()) {
            let labels = [("domain", rule.domain()), ("rule", rule.name())];
            family.0.encode_family(&labels)?.encode_gauge(&rules.factor(rule, jiff::Timestamp::now()))?;
        }
        let mut family =
            self.family("region_lag_seconds", "Age of another region's Synced usage", MetricType::Gauge)?;
        for (region, lag) in shared.region_lags.lock().iter() {
            family.gauge(("region", region), lag.as_secs() as i64)?;
        }
        let mut family = self.family("connections", "Open connections", MetricType::Gauge)?;
        for port in [Port::Http, Port::Grpc] {
            family.gauge(("port", port.name()), shared.metrics.connections[port as usize].load(Ordering::Relaxed))?;
        }
        self.family("build_info", "The version", MetricType::Gauge)?.gauge(("version", env!("CARGO_PKG_VERSION")), 1)
    }

    fn family<'s>(&'s mut self, name: &'s str, help: &str, kind: MetricType) -> Result<Family<'s>, fmt::Error> {
        self.0.encode_descriptor(name, help, None, kind).map(Family)
    }
}

impl Family<'_> {
    /// A counter for each value of `label`.
    fn counts<'a>(
        &mut self,
        labels: &[(&'a str, &'a str)],
        label: &'a str,
        counts: impl Iterator<Item = (&'a str, u64)>,
    ) -> fmt::Result {
        for (value, count) in counts {
            let labels = [labels, &[(label, value)]].concat();
            self.0.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
        }
        Ok(())
    }

    fn gauge(&mut self, label: (&str, &str), value: i64) -> fmt::Result {
        self.0.encode_family(&[label])?.encode_gauge(&value)
    }
}

/// Each bucket is its upper bound in microseconds, and its own count.
fn histogram(encoder: &mut MetricEncoder, buckets: impl Iterator<Item = (u64, u64)>, seconds: f64) -> fmt::Result {
    let bound = |micros| if micros == u64::MAX { f64::INFINITY } else { micros as f64 / 1e6 };
    let buckets: Vec<_> = buckets.map(|(micros, count)| (bound(micros), count)).collect();
    encoder.encode_histogram::<NoLabelSet>(seconds, buckets.iter().map(|(_, count)| count).sum(), &buckets, None)
}
