//! The commands of `weir` other than `serve`, by their real output and exit codes.

mod admin;
mod docs;
mod explain;
mod import;
mod package;
mod replay;
mod scenarios;
mod usage;
mod validate;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;
use weir_tests::{binary, repository};

/// A working folder, in which `examples` is the repository's.
struct Folder(TempDir);

#[derive(Debug)]
struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        std::os::unix::fs::symlink(repository("examples"), folder.0.path().join("examples")).unwrap();
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn weir(&self, arguments: &str) -> Run {
        self.shell(&format!("weir {arguments}"))
    }

    /// Runs commands in bash, up to the first that fails.
    fn shell(&self, commands: &str) -> Run {
        let weir = binary("weir");
        let binaries = Path::new(weir.get_program()).parent().unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", commands]).current_dir(self.0.path()).env_clear();
        let output =
            bash.env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap())).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { code: output.status.code().unwrap(), stdout, stderr }
    }
}

impl Run {
    /// Standard output, once the exit code is as expected.
    #[track_caller]
    fn exits(&self, code: i32) -> &str {
        assert_eq!(self.code, code, "{self:#?}");
        &self.stdout
    }

    #[track_caller]
    fn json(&self, code: i32) -> Value {
        serde_json::from_str(self.exits(code)).unwrap()
    }

    #[track_caller]
    fn complains(&self, code: i32, words: &str) {
        assert!(self.exits(code).is_empty() && self.stderr.contains(words), "{self:#?}");
    }
}

/// Five lines, with the name on the fourth.
fn manifest(kind: &str, name: &str, spec: &str) -> String {
    format!("---\napiVersion: weir.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n")
}

fn rule(name: &str, spec: &str) -> String {
    manifest("RateLimitRule", name, spec)
}

fn grant(name: &str, spec: &str) -> String {
    manifest("CustomerOverride", name, spec)
}
