//! Figures as Markdown.

use weir_tests::programs::output;
use weir_tests::tool;

use crate::Settings;
use crate::arm::{Figures, Runs};

/// One line of the table of targets.
pub struct Line {
    pub measure: &'static str,
    pub target: &'static str,
    pub measured: String,
    /// `None` when the line has no target, or when the peer that it needs was not given.
    pub met: Option<bool>,
}

pub fn print_conditions(settings: &Settings) {
    let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": ")).map(|(_, model)| model);
    let cores = std::thread::available_parallelism().unwrap();
    let redis = output(tool("redis-server").arg("--version"));
    let redis = redis.split(' ').find_map(|word| word.strip_prefix("v=")).unwrap();
    let Settings { runs, seconds, threads, redis_timeout, .. } = settings;
    println!(
        "{cores} cores ({}) shared by the load, the server and Redis {redis}. \
         `--threads {threads} --redis-timeout {redis_timeout}`. Medians of {runs} × {seconds} s.\n",
        model.unwrap_or(std::env::consts::ARCH)
    );
}

/// `1,234,567`.
pub fn count(number: f64) -> String {
    let digits = format!("{:.0}", number.abs());
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `123,456/s`, and the failures that were left out of it.
pub fn rate(runs: &Runs) -> String {
    format!("{}/s{}", count(runs.rate()), failures(runs))
}

/// Empty if there were none.
pub fn failures(runs: &Runs) -> String {
    let (failures, all) = (runs.total(Figures::failures), runs.total(|run| run.answered() + run.failed));
    if failures == 0.0 { String::new() } else { format!(" ({} of {} degraded or failed)", count(failures), count(all)) }
}

pub fn latency(micros: f64) -> String {
    if micros < 1_000.0 { format!("{micros:.0} µs") } else { format!("{:.1} ms", micros / 1_000.0) }
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}
