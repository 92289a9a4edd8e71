//! The tools for rule authors, and the middleware.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use flate2::Compression;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;
use weir_tests::programs::{build, output};
use weir_tests::{binary, repository};

use crate::Settings;
use crate::report::{Line, count};
use crate::workload::KEYS;

const LOG_LINES: u64 = 1_000_000;
const RULES: usize = 10_000;
const AGENT: &str = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Safari/537.36";

fn median(settings: &Settings, measure: impl FnMut() -> f64) -> f64 {
    let mut figures: Vec<_> = std::iter::repeat_with(measure).take(settings.runs as usize).collect();
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// Runs a command of `weir`, and returns its seconds. `field` of its answer must be `expected`.
fn seconds(command: &mut Command, field: &str, expected: u64) -> f64 {
    let start = Instant::now();
    let answer = output(command.args(["--output", "json"]));
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!(serde_json::from_str::<Value>(&answer).unwrap()[field], expected);
    seconds
}

/// A thousand requests a second from 100,000 callers. Each meets a plan's rule, and one in ten the login's too.
fn write_log(mut log: impl Write, format: &str) {
    let mut random = fastrand::Rng::with_seed(7);
    for n in 0..LOG_LINES {
        let time = Timestamp::from_millisecond(1_900_000_000_000 + n as i64).unwrap();
        let caller = if n % 20 == 0 { random.u64(..10) } else { random.u64(..KEYS) };
        let address = format!("10.{}.{}.{}", caller >> 16, (caller >> 8) & 255, caller & 255);
        let (method, path) =
            if n % 10 == 0 { ("POST", "/login".to_owned()) } else { ("GET", format!("/v1/orders/{n}?expand=items")) };
        let line = match format {
            "Envoy" => format!(
                r#"[{time:.3}] "{method} {path} HTTP/2" 200 - 0 5120 12 11 "{address}" "{AGENT}" "key-{caller}" "api.example" "10.0.2.1:80""#
            ),
            "JSON" => json!({
                "time": format!("{time:.3}"), "remote_addr": address, "method": method, "path": path, "status": 200,
                "bytes": 5120, "user_agent": AGENT, "user": format!("key-{caller}"),
            })
            .to_string(),
            _ => format!(
                r#"{address} - key-{caller} [{}] "{method} {path} HTTP/1.1" 200 5120 "-" "{AGENT}""#,
                time.strftime("%d/%b/%Y:%H:%M:%S %z")
            ),
        };
        writeln!(log, "{line}").unwrap();
    }
}

pub fn replay(settings: &Settings) -> Vec<Line> {
    let folder = TempDir::new().unwrap();
    let log = folder.path().join("access.log");
    let rates = ["combined", "gzip", "Envoy", "JSON"].map(|format| {
        let file = File::create(&log).unwrap();
        match format {
            "gzip" => write_log(BufWriter::new(GzEncoder::new(file, Compression::fast())), format),
            _ => write_log(BufWriter::new(file), format),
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
    let rule = |n| {
        format!(
            "---\napiVersion: weir.dev/v1alpha1\nkind: RateLimitRule\nmetadata:\n  name: rule-{n}\nspec:\n  \
             match:\n    plan: pro\n    route: GET /v1/service-{n}/{{id}}\n  key: [api_key]\n  \
             algorithm: TokenBucket\n  limit: 100\n  window: 1m\n"
        )
    };
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("rules.yaml"), (0..RULES).map(rule).collect::<String>()).unwrap();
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
