use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;

fn rule(name: &str, limit: &str) -> String {
    format!(
        "apiVersion: weir.dev/v1alpha1\nkind: RateLimitRule\nmetadata: {{name: {name}}}\nspec:\n  key: [global]\n  \
         algorithm: FixedWindow\n  window: 1m\n  limit: {limit}\n"
    )
}

fn rules(limits: &[(&str, &str)]) -> String {
    limits.iter().map(|(name, limit)| rule(name, limit)).collect::<Vec<_>>().join("---\n")
}

fn limits(set: &RuleSet) -> String {
    let mut limits: Vec<_> = set.rules().map(|rule| format!("{}={}", rule.name(), rule.spec().limit)).collect();
    limits.sort();
    limits.join(" ")
}

/// A watched folder, on a clock of the test's own.
struct Watched {
    folder: TempDir,
    poller: Poller,
    set: RuleSet,
    now: Instant,
}

impl Watched {
    fn new(text: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("rules.yaml"), text).unwrap();
        Self::of(folder)
    }

    fn of(folder: TempDir) -> Self {
        let (poller, set) = Poller::start(folder.path(), &AttributePolicy::default()).unwrap();
        Self { folder, poller, set, now: Instant::now() }
    }

    fn write(&mut self, name: &str, text: &str) -> &mut Self {
        // Writes within one tick of the kernel's clock share a time, but a new file has a new inode.
        fs::write(self.folder.path().join(".new"), text).unwrap();
        fs::rename(self.folder.path().join(".new"), self.folder.path().join(name)).unwrap();
        self
    }

    fn after(&mut self, seconds: u32) -> String {
        for _ in 0..seconds * 5 {
            self.now += POLL;
            self.set = self.poller.poll(self.now).unwrap_or_else(|| self.set.clone());
        }
        limits(&self.set)
    }
}

#[test]
fn a_file_cut_at_any_byte_changes_nothing_while_its_writer_pauses() {
    let whole = rules(&[("a", "100"), ("b", "200"), ("c", "300")]);
    let mut watched = Watched::new(&whole);
    for cut in 0..whole.len() {
        assert_eq!(watched.write("rules.yaml", &whole[..cut]).after(4), "a=100 b=200 c=300", "cut at {cut}");
    }
    assert_eq!(watched.write("rules.yaml", &rules(&[("a", "1"), ("b", "2"), ("c", "3")])).after(1), "a=1 b=2 c=3");
}

#[test]
fn a_file_that_is_plainly_unfinished_never_takes_effect() {
    let whole = rules(&[("a", "100"), ("b", "200")]);
    let edited = rules(&[("a", "7"), ("b", "200")]);
    for text in ["", "# nothing\n", &whole[..whole.len() - 2], &edited[..edited.find("{name: b").unwrap()], "a: ["] {
        let mut watched = Watched::new(&whole);
        assert_eq!(watched.write("rules.yaml", text).after(60), "a=100 b=200", "{text:?}");
        assert_ne!(watched.poller.errors.load(Ordering::Relaxed), 0, "{text:?}");
    }
}

#[test]
fn removing_the_last_rule_or_all_rules_takes_effect_after_a_wait() {
    let mut watched = Watched::new(&rules(&[("a", "1"), ("b", "2"), ("c", "3")]));
    assert_eq!(watched.write("rules.yaml", &rules(&[("a", "1"), ("c", "3")])).after(1), "a=1 c=3");
    assert_eq!(watched.write("rules.yaml", &rule("a", "1")).after(6), "a=1");
    assert_eq!(watched.write("rules.yaml", "rules: []\n").after(6), "");
}

#[test]
fn a_bad_rule_keeps_its_last_good_version_and_affects_no_other() {
    let mut watched = Watched::new(&rules(&[("a", "1"), ("b", "2"), ("c", "3"), ("d", "4")]));
    let edited = rules(&[("a", "10"), ("b", "-2"), ("new", "5"), ("bad", "x"), ("d", "4")]);
    assert_eq!(watched.write("rules.yaml", &edited).after(1), "a=10 b=2 d=4 new=5");
    assert_eq!(watched.poller.errors.load(Ordering::Relaxed), 2);
    assert_eq!(watched.write("rules.yaml", &rules(&[("b", "20"), ("d", "4")])).after(1), "b=20 d=4");
    assert_eq!(watched.poller.errors.load(Ordering::Relaxed), 0);
}

#[test]
fn a_name_that_appears_twice_keeps_its_last_good_version() {
    let mut watched = Watched::new(&rule("a", "1"));
    assert_eq!(watched.write("more.yaml", &rules(&[("a", "9"), ("b", "2")])).after(1), "a=1 b=2");
}

#[test]
fn a_broken_file_affects_no_other_file_and_a_deleted_one_loses_its_rules() {
    let mut watched = Watched::new(&rule("a", "1"));
    assert_eq!(watched.write("rules.yaml", "{").write("more.yaml", &rule("b", "2")).after(1), "a=1 b=2");
    fs::remove_file(watched.folder.path().join("rules.yaml")).unwrap();
    assert_eq!(watched.after(6), "b=2");
    fs::remove_file(watched.folder.path().join("more.yaml")).unwrap();
    assert_eq!(watched.after(60), "b=2");
}

#[test]
fn a_config_map_that_swaps_its_symlink_is_reloaded() {
    let folder = TempDir::new().unwrap();
    let root = folder.path().to_owned();
    let publish = |version: &str, limit| {
        fs::create_dir(root.join(version)).unwrap();
        fs::write(root.join(version).join("rules.yaml"), rule("a", limit)).unwrap();
        symlink(version, root.join("..data_tmp")).unwrap();
        fs::rename(root.join("..data_tmp"), root.join("..data")).unwrap();
    };
    publish("..2030_01", "1");
    symlink("..data/rules.yaml", root.join("rules.yaml")).unwrap();
    let mut watched = Watched::of(folder);
    assert_eq!(watched.after(1), "a=1");
    publish("..2030_02", "2");
    assert_eq!(watched.after(1), "a=2");
}

#[test]
fn the_watcher_hands_over_the_first_set_and_each_change_until_it_is_dropped() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("rules.yaml");
    fs::write(&file, rule("a", "1")).unwrap();
    let (sender, sets) = mpsc::channel();
    let watcher = watch(&file, &AttributePolicy::default(), move |set| drop(sender.send(limits(&set)))).unwrap();
    assert_eq!(sets.try_recv().unwrap(), "a=1");
    fs::write(&file, rule("a", "22")).unwrap();
    assert_eq!(sets.recv_timeout(Duration::from_secs(60)).unwrap(), "a=22");
    drop(watcher);
    assert_eq!(sets.recv_timeout(Duration::from_secs(60)), Err(mpsc::RecvTimeoutError::Disconnected));
}
