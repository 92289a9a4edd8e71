//! Rules and overrides from a file or a folder, read once or watched.

mod folder;
mod last_good;
mod manifest;
mod short_form;
mod watch;
pub mod yaml;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use folder::{files_under, is_scenario_file};
use foldhash::HashMap;
use jiff::Timestamp;
pub use watch::{Watcher, watch};
use weir_core::{AttributePolicy, Override, OverrideMeta, Rule, RuleSet};
use yaml::Fault;

/// Reads a file, or every rule file under a folder. Any error refuses the whole.
pub fn load(path: &Path, policy: &AttributePolicy) -> Result<Loaded, LoadErrors> {
    refuse_errors(read(path, policy))
}

/// Like [`load`], for one file that is already in memory. `name` stands in its errors.
pub fn load_bytes(name: &Path, bytes: Vec<u8>, policy: &AttributePolicy) -> Result<Loaded, LoadErrors> {
    let mut files = [RuleFile::parse(name.into(), Ok(bytes), policy)];
    let errors = collect_errors(name, &mut files);
    refuse_errors((Loaded::of(&files, policy), errors))
}

/// Like [`load`], but returns the valid objects beside the errors of the others.
pub fn read(path: &Path, policy: &AttributePolicy) -> (Loaded, Vec<FileError>) {
    let (files, errors) = read_files(path, policy);
    (Loaded::of(&files, policy), errors)
}

fn refuse_errors((loaded, errors): (Loaded, Vec<FileError>)) -> Result<Loaded, LoadErrors> {
    if errors.is_empty() { Ok(loaded) } else { Err(LoadErrors(errors)) }
}

#[derive(Debug)]
pub struct Loaded {
    pub set: RuleSet,
    /// In the order of the files.
    pub objects: Vec<Placed>,
    /// Kubernetes objects that are not Weir's, with their kinds. They are passed over.
    pub foreign: Vec<(Place, String)>,
}

impl Loaded {
    fn of(files: &[RuleFile], policy: &AttributePolicy) -> Self {
        let foreign = files.iter().flat_map(|file| file.foreign.iter().cloned()).collect();
        let objects: Vec<Placed> = files.iter().flat_map(RuleFile::valid).cloned().collect();
        Self { set: rule_set(&objects, policy), objects, foreign }
    }
}

#[derive(Clone, Debug)]
pub struct Placed {
    pub place: Place,
    pub object: Object,
}

#[derive(Clone, Debug)]
pub enum Object {
    Rule(Arc<Rule>),
    Override(Arc<Override>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: Arc<Path>,
    /// From 1. It is 0 for the file as a whole.
    pub line: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file.display()),
            line => write!(f, "{}:{line}", self.file.display()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileError {
    pub place: Place,
    /// Empty when no one field is at fault.
    pub field: String,
    /// What is wrong, and the fix.
    pub message: String,
}

impl FileError {
    pub fn new(file: &Arc<Path>, Fault { line, field, message }: Fault) -> Self {
        Self { place: Place { file: file.clone(), line }, field, message }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &*self.field {
            "" => write!(f, "{}: {}", self.place, self.message),
            field => write!(f, "{}: {}: {}", self.place, field.escape_debug(), self.message),
        }
    }
}

/// Shown one a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadErrors(pub Vec<FileError>);

impl std::error::Error for LoadErrors {}

impl fmt::Display for LoadErrors {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(FileError::to_string).collect::<Vec<_>>().join("\n"))
    }
}

/// What may stand only once in a rule set.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Id {
    Rule { domain: String, name: String },
    Override(String),
}

impl Object {
    fn id(&self) -> Id {
        match self {
            Self::Rule(rule) => Id::Rule { domain: rule.domain().to_owned(), name: rule.name().to_owned() },
            Self::Override(granted) => Id::Override(granted.meta().id.clone()),
        }
    }
}

/// One object of a file, valid or not.
struct Entry {
    /// `None` when it is too broken to say what it is.
    id: Option<Id>,
    name_field: &'static str,
    line: usize,
    valid: Option<Placed>,
}

struct RuleFile {
    path: Arc<Path>,
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    foreign: Vec<(Place, String)>,
    faults: Vec<Fault>,
    /// It has an object of ours, or a list that says that there are none.
    has_content: bool,
    /// It was read to its end, with no fault of syntax.
    is_readable: bool,
}

impl RuleFile {
    fn parse(path: Arc<Path>, read: Result<Vec<u8>, Fault>, policy: &AttributePolicy) -> Self {
        let (bytes, entries, foreign, faults) = Default::default();
        let mut file = Self { path, bytes, entries, foreign, faults, has_content: false, is_readable: true };
        let read = read.and_then(|bytes| {
            yaml::parse(&yaml::decode(&bytes)?, |document| match document {
                Ok(document) => file.add_document(&document, policy),
                Err(fault) => file.add_unreadable(fault),
            });
            Ok(bytes)
        });
        match read {
            Ok(bytes) => file.bytes = bytes,
            Err(fault) => file.add_unreadable(fault),
        }
        file
    }

    fn add_unreadable(&mut self, fault: Fault) {
        self.is_readable = false;
        self.faults.push(fault);
    }

    fn add_entry(&mut self, id: Option<Id>, name_field: &'static str, line: usize, read: Result<Object, Vec<Fault>>) {
        let place = Place { file: self.path.clone(), line };
        let valid = read.map(|object| Placed { place, object }).map_err(|faults| self.faults.extend(faults)).ok();
        self.entries.push(Entry { id, name_field, line, valid });
        self.has_content = true;
    }

    fn valid(&self) -> impl Iterator<Item = &Placed> {
        self.entries.iter().filter_map(|entry| entry.valid.as_ref())
    }
}

fn read_files(path: &Path, policy: &AttributePolicy) -> (Vec<RuleFile>, Vec<FileError>) {
    let paths = match folder::rule_files(path) {
        Ok(paths) => paths,
        Err(error) => return (Vec::new(), vec![error]),
    };
    let mut files: Vec<_> =
        paths.iter().map(|path| RuleFile::parse(path.clone(), yaml::read_bytes(path), policy)).collect();
    let errors = collect_errors(path, &mut files);
    (files, errors)
}

fn collect_errors(path: &Path, files: &mut [RuleFile]) -> Vec<FileError> {
    refuse_duplicates(files);
    let mut errors = Vec::new();
    for file in &mut *files {
        file.faults.sort_by_key(|fault| fault.line);
        errors.extend(file.faults.drain(..).map(|fault| FileError::new(&file.path, fault)));
    }
    if errors.is_empty() && !files.iter().any(|file| file.has_content) {
        let message = if files.iter().flat_map(|file| &file.foreign).any(|(_, kind)| kind == "ConfigMap") {
            "has no rules, and what a ConfigMap holds is not read; save that as a file of its own"
        } else {
            "has no rules; add a RateLimitRule in a .yaml or .json file, or write `rules: []` to have none"
        };
        errors.push(FileError::new(&path.into(), Fault::new(0, "", message)));
    }
    errors
}

/// The first object of a name stands, and each later one is an error.
fn refuse_duplicates(files: &mut [RuleFile]) {
    let mut seen = HashMap::<Id, Place>::default();
    for file in files {
        for entry in &mut file.entries {
            let Some(id) = &entry.id else { continue };
            let Some(first) = seen.get(id) else {
                seen.insert(id.clone(), Place { file: file.path.clone(), line: entry.line });
                continue;
            };
            let (Id::Rule { name, .. } | Id::Override(name)) = id;
            let message = format!("{name:.64?} is also the name at {first}; rename or remove one of them");
            file.faults.push(Fault::new(entry.line, entry.name_field, message));
            entry.valid = None;
        }
    }
}

/// Overrides get their age from their position: a later one is newer.
fn rule_set(objects: &[Placed], policy: &AttributePolicy) -> RuleSet {
    let mut editor = RuleSet::default().edit();
    for (position, placed) in (0..).zip(objects) {
        match &placed.object {
            Object::Rule(rule) => editor.put_rule(rule.clone()),
            Object::Override(read) => {
                let created_at = Timestamp::from_second(position).unwrap_or(Timestamp::MAX);
                let aged =
                    Override::new(OverrideMeta { created_at, ..read.meta().clone() }, read.spec().clone(), policy);
                editor.put_override(aged.map_or_else(|_| read.clone(), Arc::new))
            }
        };
    }
    editor.finish()
}

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod tests;
