//! Notices changes by polling, which also sees a symlink swap and works on any file system.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tracing::{info, warn};
use weir_core::{AttributePolicy, RuleSet};

use super::last_good::LastGood;
use super::{Fault, FileError, LoadErrors, folder, read_files, rule_set};

const POLL: Duration = Duration::from_millis(200);
/// How long files must stay as they are before a change that may be half a write is believed.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_LOGGED_ERRORS: usize = 20;

/// Loads `path`, and hands its rules to `on_change` before returning. From then on a thread hands over each new
/// set, until the watcher is dropped. Errors at the start are returned; later ones are logged, and what they
/// concern keeps its last good version.
pub fn watch(
    path: &Path,
    policy: &AttributePolicy,
    mut on_change: impl FnMut(RuleSet) + Send + 'static,
) -> Result<Watcher, LoadErrors> {
    let (mut poller, first) = Poller::start(path, policy)?;
    on_change(first);
    let errors = poller.errors.clone();
    let (stop, stopped) = mpsc::channel();
    let run = move || {
        while stopped.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
            poller.poll(Instant::now()).into_iter().for_each(&mut on_change);
        }
    };
    std::thread::Builder::new().name("weir-rule-files".into()).spawn(run).map_err(|error| {
        LoadErrors(vec![FileError::new(&path.into(), Fault::new(0, "", format!("cannot be watched: {error}")))])
    })?;
    Ok(Watcher { _stop: stop, errors })
}

#[derive(Debug)]
#[must_use = "watching stops when this is dropped"]
pub struct Watcher {
    _stop: mpsc::Sender<()>,
    errors: Arc<AtomicUsize>,
}

impl Watcher {
    /// How many errors the files have now. While there are any, the rules in force differ from the files.
    pub fn errors(&self) -> usize {
        self.errors.load(Ordering::Relaxed)
    }
}

/// Changes whenever a file is written, replaced, added or removed.
type Stamp = Vec<(Arc<Path>, Option<(u64, u64, i64, i64)>)>;

fn stamp(path: &Path) -> Stamp {
    let of =
        |file: &Path| fs::metadata(file).ok().map(|meta| (meta.ino(), meta.len(), meta.ctime(), meta.ctime_nsec()));
    folder::rule_files(path).unwrap_or_default().into_iter().map(|file| (file.clone(), of(&file))).collect()
}

struct Poller {
    path: PathBuf,
    policy: AttributePolicy,
    good: LastGood,
    seen: Stamp,
    /// When to read the files, if they stay as they are.
    due: Option<Instant>,
    has_waited: bool,
    errors: Arc<AtomicUsize>,
}

impl Poller {
    fn start(path: &Path, policy: &AttributePolicy) -> Result<(Self, RuleSet), LoadErrors> {
        let seen = stamp(path);
        let (files, errors) = read_files(path, policy);
        if !errors.is_empty() {
            return Err(LoadErrors(errors));
        }
        let (path, policy, good) = (path.to_owned(), policy.clone(), LastGood::default().next(files).good);
        let poller = Self { path, policy, good, seen, due: None, has_waited: false, errors: Arc::default() };
        let set = poller.rule_set();
        Ok((poller, set))
    }

    fn poll(&mut self, now: Instant) -> Option<RuleSet> {
        if self.has_changed(now) || self.due.take_if(|due| *due <= now).is_none() {
            return None;
        }
        let (files, errors) = read_files(&self.path, &self.policy);
        if self.has_changed(now) {
            return None;
        }
        let is_usable = files.iter().any(|file| file.has_content && file.is_readable);
        let next = self.good.next(files);
        if is_usable && next.may_be_unfinished && !self.has_waited {
            (self.due, self.has_waited) = (Some(now + PATIENCE), true);
            return None;
        }
        self.errors.store(errors.len().max(next.unfinished.len()), Ordering::Relaxed);
        for error in errors.iter().take(MAX_LOGGED_ERRORS) {
            warn!(%error, "a rule file has an error; the last good version stays in force");
        }
        for file in &next.unfinished {
            warn!(file = %file.display(), "a rule file is empty, unreadable or cut short; its last good rules stay");
        }
        if !is_usable {
            return None;
        }
        self.good = next.good;
        let set = self.rule_set();
        info!(rules = set.rule_count(), overrides = set.overrides().len(), "rule files reloaded");
        Some(set)
    }

    fn has_changed(&mut self, now: Instant) -> bool {
        let stamp = stamp(&self.path);
        let has_changed = stamp != self.seen;
        if has_changed {
            (self.seen, self.due, self.has_waited) = (stamp, Some(now), false);
        }
        has_changed
    }

    fn rule_set(&self) -> RuleSet {
        rule_set(&self.good.objects().cloned().collect::<Vec<_>>(), &self.policy)
    }
}

#[cfg(test)]
mod tests;
