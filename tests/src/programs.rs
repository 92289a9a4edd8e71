//! Where programs are: others' in `.tools/bin`, and ours in cargo's target folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use serde_json::Value;

static BUILT: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());

/// A path in this checkout, such as `examples/rules.yaml`.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// A command for a program of `scripts/programs.txt`.
pub fn tool(name: &str) -> Command {
    let path = repository(".tools/bin").join(name);
    assert!(path.exists(), "{name} is not in .tools/bin; run scripts/setup");
    Command::new(path)
}

/// A command for `weir`, `weir-operator` or `weir-control`, built on first use.
pub fn binary(name: &str) -> Command {
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    let mut command = Command::new(built.entry(name.to_owned()).or_insert_with(|| build(name, "dev")));
    remove_variables(&mut command, &["WEIR_"]);
    command
}

/// Makes [`binary`] use this file instead of a debug build.
pub fn use_binary(name: &str, path: &Path) {
    let path = path.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    BUILT.lock().unwrap().insert(name.to_owned(), path);
}

/// Builds one of our binaries with a cargo profile, `dev` or `release`.
pub fn build(name: &str, profile: &str) -> PathBuf {
    build_target("--bin", name, profile)
}

/// A command for one of our crates' examples.
pub fn example(name: &str) -> Command {
    Command::new(build_target("--example", name, "dev"))
}

fn build_target(kind: &str, name: &str, profile: &str) -> PathBuf {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    // The whole workspace is selected so that dependencies keep the features they were built with.
    cargo.args(["build", "--quiet", "--workspace", "--message-format=json-render-diagnostics"]);
    cargo.args([kind, name, "--profile", profile]).current_dir(repository("")).stderr(Stdio::inherit());
    // The cargo that runs us sets these, and build scripts that watch them would run again.
    remove_variables(&mut cargo, &["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]);
    output(&mut cargo)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .unwrap_or_else(|| panic!("cargo built no {name}"))
}

/// Runs a command that must succeed, and returns what it printed.
pub fn output(command: &mut Command) -> String {
    try_output(command).unwrap_or_else(|error| panic!("{command:?} failed:\n{error}"))
}

/// Runs a command. `Ok` holds its standard output; `Err` holds its standard error, then its standard output.
pub fn try_output(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        Ok(stdout)
    } else {
        Err(format!("{}{stdout}", String::from_utf8_lossy(&output.stderr)))
    }
}

fn remove_variables(command: &mut Command, prefixes: &[&str]) {
    for (name, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
}
