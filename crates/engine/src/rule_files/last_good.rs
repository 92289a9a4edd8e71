//! What stays in force when files change and some of them are broken.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Id, Placed, RuleFile};

/// The objects in force, by file.
#[derive(Default)]
pub(super) struct LastGood {
    files: BTreeMap<Arc<Path>, Held>,
}

#[derive(Clone, Default)]
struct Held {
    bytes: Arc<[u8]>,
    objects: Vec<Placed>,
}

pub(super) struct Next {
    pub good: LastGood,
    /// Files that are empty or cut short, none of which is used.
    pub unfinished: Vec<Arc<Path>>,
    /// It is valid, but a writer who has paused would leave the same.
    pub may_be_unfinished: bool,
}

impl LastGood {
    pub fn objects(&self) -> impl Iterator<Item = &Placed> {
        self.files.values().flat_map(|held| &held.objects)
    }

    pub fn next(&self, files: Vec<RuleFile>) -> Next {
        let before: HashMap<Id, &Placed> = self.objects().map(|placed| (placed.object.id(), placed)).collect();
        let mut mentions = HashMap::<&Id, usize>::default();
        files.iter().flat_map(ids).for_each(|id| *mentions.entry(id).or_default() += 1);
        let is_gone = |placed: &&Placed| !mentions.contains_key(&placed.object.id());

        let (mut next, none) = (BTreeMap::new(), Held::default());
        let (mut unfinished, mut may_be_unfinished) = (Vec::new(), false);
        for file in &files {
            let old = self.files.get(&file.path).unwrap_or(&none);
            let lost_its_end = old.objects.last().is_some_and(|last| is_gone(&last));
            if is_unfinished(file, old, lost_its_end) {
                unfinished.extend((!old.objects.is_empty()).then(|| file.path.clone()));
                continue;
            }
            let mut objects = Vec::new();
            for entry in &file.entries {
                let Some(id) = &entry.id else { continue };
                let last_good = before.get(id).copied();
                let is_disputed = mentions[id] > 1;
                objects.extend(entry.valid.as_ref().filter(|_| !is_disputed).or(last_good).cloned());
            }
            // An entry with no name may be any of those that seem to be gone.
            if file.entries.iter().any(|entry| entry.id.is_none()) {
                objects.extend(old.objects.iter().filter(is_gone).cloned());
            }
            let is_shortened = old.bytes.len() > file.bytes.len() && old.bytes.starts_with(&file.bytes);
            may_be_unfinished |=
                lost_its_end || is_shortened || (ends_its_line(&old.bytes) && !ends_its_line(&file.bytes));
            next.insert(file.path.clone(), Held { bytes: file.bytes.as_slice().into(), objects });
        }

        let mut taken = HashSet::default();
        next.values_mut().for_each(|held| held.objects.retain(|placed| taken.insert(placed.object.id())));
        for path in &unfinished {
            let mut held = self.files[path].clone();
            held.objects.retain(|placed| taken.insert(placed.object.id()));
            next.insert(path.clone(), held);
        }
        // An editor or a sync may remove a file just before it writes the new one.
        may_be_unfinished |= self.files.keys().any(|path| !next.contains_key(path));
        Next { good: Self { files: next }, unfinished, may_be_unfinished }
    }
}

fn ids(file: &RuleFile) -> impl Iterator<Item = &Id> {
    file.entries.iter().filter_map(|entry| entry.id.as_ref())
}

fn ends_its_line(bytes: &[u8]) -> bool {
    bytes.ends_with(b"\n")
}

fn is_unfinished(file: &RuleFile, old: &Held, lost_its_end: bool) -> bool {
    let ends_in_a_fault = file.entries.last().is_some_and(|entry| entry.valid.is_none());
    let stops_within_a_line = old.bytes.strip_prefix(&*file.bytes).is_some_and(|rest| {
        let rest_of_line = rest.split(|&byte| byte == b'\n').next().unwrap_or_default();
        ends_its_line(&old.bytes) && !ends_its_line(&file.bytes) && !rest_of_line.trim_ascii().is_empty()
    });
    !file.is_readable || !file.has_content || stops_within_a_line || (ends_in_a_fault && lost_its_end)
}
