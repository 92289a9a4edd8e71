//! Builds the admin UI into `OUT_DIR/ui/dist`, from a copy of `ui/`, so that nothing is written beside the sources.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

/// All that the bundle is made from. The types that come from `openapi.json` are erased, so it is not among them.
const SOURCES: [&str; 7] =
    ["package.json", "package-lock.json", "tsconfig.json", "vite.config.ts", "index.html", "public", "src"];

const NEEDS: &str = "weir-control embeds its admin UI. Building that needs Node.js 20.19 or later, and npm, on PATH.";

fn main() -> ExitCode {
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}\n{NEEDS}");
            ExitCode::FAILURE
        }
    }
}

fn build() -> io::Result<()> {
    let ui = Path::new("../../ui");
    let work = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("ui");
    fs::create_dir_all(&work)?;
    for name in SOURCES {
        println!("cargo::rerun-if-changed={}", ui.join(name).display());
        replace(&ui.join(name), &work.join(name))?;
    }

    // `npm ci` empties node_modules first, so an install that was cut short leaves no record.
    let installed = work.join("node_modules/.installed-from");
    let lock = fs::read(work.join("package-lock.json"))?;
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        npm(&work, &["ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"])?;
        fs::write(installed, lock)?;
    }
    npm(&work, &["run", "build"])
}

/// Makes `to` a copy of the file or folder `from`.
fn replace(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        let content = fs::read(from).map_err(|error| io::Error::other(format!("{}: {error}", from.display())))?;
        return fs::write(to, content);
    }
    if to.exists() {
        fs::remove_dir_all(to)?;
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        replace(&from.join(&name), &to.join(&name))
    })
}

fn npm(folder: &Path, arguments: &[&str]) -> io::Result<()> {
    let mut npm = Command::new("npm");
    // Cargo would read anything on standard output as an instruction.
    npm.args(arguments).current_dir(folder).env("NODE_ENV", "production").stdout(io::stderr());
    match npm.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(io::Error::other(format!("`npm {}` failed ({status}).", arguments.join(" ")))),
        Err(error) => Err(io::Error::other(format!("Cannot run npm: {error}."))),
    }
}
