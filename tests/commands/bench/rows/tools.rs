//! The tools for rule authors, and the middleware.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_tests::programs::{build, output};
use weir_tests::{binary, repository};

use crate::Settings;
use crate::files::{rule_file, write_log};
use crate::report::{Line, count};
use crate::workload::KEYS;

const LOG_LINES: u64 = 1_000_000;
const RULES: usize = 10_000;

fn median(settings: &Settings, measure: impl FnMut() -> f64) -> f64 {
    weir_tests::median(std::iter::repeat_with(measure).take(settings.runs as usize).collect())
}

/// Runs a command of `weir`, and returns its seconds. `field` of its answer must be `expected`.
fn seconds(command: &mut Command, field: &str, expected: u64) -> f64 {
    let start = Instant::now();
    let answer = output(command.args(["--output", "json"]));
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(serde_json::from_str::<Value>(&answer).unwrap()[field], expected);
    seconds
}

pub fn replay(settings: &Settings) -> Vec<Line> {
    let folder = TempDir::new().unwrap();
    let log = folder.path().join("access.log");
    let rates = ["combined", "gzip", "Envoy", "JSON"].map(|format| {
        let file = File::create(&log).unwrap();
        match format {
            "gzip" => write_log(BufWriter::new(GzEncoder::new(file, Compression::fast())), format, LOG_LINES),
            _ => write_log(BufWriter::new(file), format, LOG_LINES),
        }
        let key = if format == "Envoy" { "api_key=request_id" } else { "api_key=user" };
        let run = || {
            let mut command = binary("weir");
            command.arg("replay").arg(&log).arg("--rules").arg(repository("examples/rules.yaml"));
            seconds(command.args(["--set", "plan=free", "--attribute", key]), "requests", LOG_LINES)
        };
        (format, LOG_LINES as f64 / median(settings, run))
    });
    vec![Line {
        measure: "`weir replay`",
        target: "At least 500,000 lines a second",
        measured: rates.map(|(format, rate)| format!("{}/s {format}", count(rate))).join(", "),
        met: Some(rates.iter().all(|&(_, rate)| rate >= 500_000.0)),
    }]
}

pub fn validate(settings: &Settings) -> Vec<Line> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("rules.yaml"), rule_file(RULES)).unwrap();
    let run = || seconds(binary("weir").arg("validate").arg(folder.path()), "rules", RULES as u64);
    let measured = format!("{:.0} ms", median(settings, run) * 1e3);
    vec![Line { measure: "`weir validate` on 10,000 rules", target: "None", measured, met: None }]
}

pub fn layer(settings: &Settings) -> Vec<Line> {
    let (program, folder) = (build("layer-cost", "release"), TempDir::new().unwrap());
    let rule = json!({
        "id": "pro", "match": {"plan": "pro"}, "key": "api_key",
        "algorithm": "token_bucket", "limit": 1_000_000_000, "window_seconds": 3600,
    });
    fs::write(folder.path().join("rules.json"), json!({"rules": [rule]}).to_string()).unwrap();
    let added = |program: &Path, keys: u64| {
        median(settings, || {
            output(Command::new(program).arg(folder.path()).arg(keys.to_string())).trim().parse().unwrap()
        })
    };
    let (few, many) = (added(&program, 100), added(&program, KEYS));
    vec![Line {
        measure: "The tower layer, with one rule and counters in memory",
        target: "Under 1 µs added",
        measured: format!("{} ns with 100 keys, {} ns with {}", count(few), count(many), count(KEYS as f64)),
        met: Some(few.max(many) < 1000.0),
    }]
}
