//! Which files a path stands for.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use foldhash::HashSet;

use super::{Fault, FileError};

const MAX_FILES: usize = 20_000;

/// A file itself, or the YAML and JSON files under a folder, in the order of their names. Names that start with a
/// dot are passed over: editors keep their copies there, and a ConfigMap keeps `..data`.
pub fn files_under(path: &Path) -> Result<Vec<Arc<Path>>, FileError> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    walk(path, &mut HashSet::default(), &mut files)?;
    Ok(files)
}

/// `plans.test.yaml` is for `weir test`, and may stand beside the rules that it tests.
pub fn is_scenario_file(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(b".test"))
}

pub(super) fn rule_files(path: &Path) -> Result<Vec<Arc<Path>>, FileError> {
    let mut files = files_under(path)?;
    files.retain(|file| **file == *path || !is_scenario_file(file));
    Ok(files)
}

fn walk(folder: &Path, visited: &mut HashSet<PathBuf>, files: &mut Vec<Arc<Path>>) -> Result<(), FileError> {
    let refusal = |message| FileError::new(&folder.into(), Fault::new(0, "", message));
    let unreadable = |error: io::Error| refusal(format!("cannot be read: {error}"));
    if !visited.insert(folder.canonicalize().map_err(unreadable)?) {
        return Ok(());
    }
    let names = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = names.map_err(unreadable)?;
    names.sort_unstable();
    for name in names.iter().filter(|name| !name.as_encoded_bytes().starts_with(b".")) {
        let path = folder.join(name);
        let extension = path.extension().unwrap_or_default();
        if path.is_dir() {
            walk(&path, visited, files)?;
        } else if ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            files.push(path.into());
        }
        if files.len() > MAX_FILES {
            return Err(refusal(format!("brings the files to more than {MAX_FILES}; put several rules in each")));
        }
    }
    Ok(())
}
