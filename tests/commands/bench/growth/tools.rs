//! How long each command of `weir` takes, from its start to its exit.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;
use std::time::Instant;

use serde_json::json;
use tempfile::TempDir;
use weir_tests::programs::output;
use weir_tests::{binary, manifests, median, repository};

use crate::Settings;
use crate::files::{rule_file, write_log};
use crate::workload::two_rules;

/// Writes input of this size into the folder, and returns the command's arguments.
type Case = fn(&Path, usize) -> &'static str;

pub const CASES: &[(&str, &str, usize, Case)] = &[
    ("Rules", "`weir validate`", 1_000, |folder, size| {
        write(folder, "rules.yaml", rule_file(size));
        "validate ."
    }),
    ("Rule files", "`weir validate`", 500, |folder, size| {
        let rule = |n| rule_file(1).replace("rule-0", &format!("rule-{n}"));
        (0..size).for_each(|n| write(folder, &format!("{n}.yaml"), rule(n)));
        "validate ."
    }),
    ("Overrides", "`weir validate`", 10_000, |folder, size| {
        let spec = |n| json!({"customer": format!("c{n}"), "multiplier": 2, "permanent": true, "reason": "Benchmark"});
        let overrides = (0..size).map(|n| manifests::manifest("CustomerOverride", &format!("o{n}"), spec(n)));
        write(folder, "rules.yaml", manifests::file(&overrides.chain(two_rules()).collect::<Vec<_>>()));
        "validate ."
    }),
    ("Rules", "`weir explain`", 1_000, |folder, size| {
        write(folder, "rules.yaml", rule_file(size));
        "explain --rules . plan=pro api_key=k"
    }),
    ("Scenarios of 100 checks", "`weir test`", 500, |folder, size| {
        let steps = json!([{"check": {"plan": "pro", "api_key": "k"}, "times": 100, "expect": "allowed"}]);
        let scenarios: Vec<_> = (0..size).map(|n| json!({"name": format!("scenario {n}"), "steps": steps})).collect();
        write(folder, "rules.yaml", manifests::file(&two_rules()));
        write(folder, "rules.test.yaml", json!({"scenarios": scenarios}).to_string());
        "test ."
    }),
    ("Descriptors", "`weir import`", 100, |folder, size| {
        let limit = json!({"unit": "minute", "requests_per_unit": 60});
        let user = json!([{"key": "user", "rate_limit": limit}]);
        let tenants = (0..size).map(|n| json!({"key": "tenant", "value": format!("t{n}"), "descriptors": user}));
        write(folder, "envoy.yaml", json!({"domain": "edge", "descriptors": Vec::from_iter(tenants)}).to_string());
        "import envoy.yaml"
    }),
    ("Lines of a log", "`weir replay`", 100_000, |folder, size| {
        fs::copy(repository("examples/rules.yaml"), folder.join("rules.yaml")).unwrap();
        write_log(BufWriter::new(File::create(folder.join("access.log")).unwrap()), "combined", size as u64);
        "replay access.log --rules rules.yaml --set plan=free --attribute api_key=user"
    }),
];

fn write(folder: &Path, name: &str, text: String) {
    fs::write(folder.join(name), text).unwrap();
}

pub fn micros(settings: &Settings, case: Case, sizes: [usize; 2]) -> [f64; 2] {
    sizes.map(|size| {
        let folder = TempDir::new().unwrap();
        let arguments = case(folder.path(), size);
        let run = |_| {
            let start = Instant::now();
            output(binary("weir").args(arguments.split(' ')).current_dir(&folder));
            start.elapsed().as_secs_f64() * 1e6
        };
        median((0..settings.runs).map(run).collect())
    })
}
