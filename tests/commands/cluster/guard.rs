//! Keeps the node from changing the machine. Left alone, a kubelet rewrites kernel settings that no namespace covers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use weir_tests::programs::output;

/// What the kubelet insists on. With `protectKernelDefaults` it stops, instead of writing, where it finds another value.
const KUBELET_WANTS: [(&str, &str); 6] = [
    ("kernel/panic", "10"),
    ("kernel/panic_on_oops", "1"),
    ("kernel/keys/root_maxkeys", "1000000"),
    ("kernel/keys/root_maxbytes", "25000000"),
    ("vm/overcommit_memory", "1"),
    ("vm/panic_on_oom", "0"),
];

/// Can be written, but changes by itself.
const NOT_A_SETTING: &str = "/proc/sys/kernel/ns_last_pid";

/// Every kernel setting of the machine that can be read and written, and its name lookup, with their values.
pub fn kernel_settings() -> BTreeMap<PathBuf, Vec<u8>> {
    let modules = children(Path::new("/sys/module")).map(|module| module.join("parameters"));
    let mut pending: Vec<_> =
        modules.chain(["/proc/sys", "/etc/resolv.conf", "/etc/hosts"].map(PathBuf::from)).collect();
    let mut settings = BTreeMap::new();
    while let Some(path) = pending.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        if metadata.is_dir() {
            pending.extend(children(&path));
        } else if metadata.permissions().mode() & 0o600 == 0o600
            // Reading vm/stat_refresh does work, and returns nothing.
            && !path.ends_with("stat_refresh")
            && path != Path::new(NOT_A_SETTING)
            && let Ok(value) = fs::read(&path)
        {
            settings.insert(path, value);
        }
    }
    settings
}

/// The settings that differ between two readings.
pub fn changed(before: &BTreeMap<PathBuf, Vec<u8>>, after: &BTreeMap<PathBuf, Vec<u8>>) -> BTreeSet<PathBuf> {
    before.keys().chain(after.keys()).filter(|path| before.get(*path) != after.get(*path)).cloned().collect()
}

/// Makes the machine's settings read-only in this mount namespace, and gives the node's programs folders of their own.
pub fn seal(folder: &Path) {
    assert_eq!(std::process::id(), 1, "this runs only inside the namespaces that `unshare` made");
    for path in ["/run", "/var/lib", "/var/log"] {
        mount(&["--types", "tmpfs", "tmpfs", path]);
    }
    // buildah leaves a lock in /etc.
    let [upper, work] = ["etc", "etc-work"].map(|name| folder.join(name));
    [&upper, &work].into_iter().for_each(|path| fs::create_dir(path).unwrap());
    let layers = format!("lowerdir=/etc,upperdir={},workdir={}", upper.display(), work.display());
    mount(&["--types", "overlay", "--options", &layers, "overlay", "/etc"]);
    // The network's settings belong to our network namespace, and kube-proxy and the CNI plugins write some.
    mount(&["--bind", "/proc/sys/net", "/proc/sys/net"]);
    for path in ["/proc/sys", "/sys/module"] {
        mount(&["--rbind", path, path]);
        mount(&["--options", "remount,bind,ro", path]);
    }
    for (name, value) in KUBELET_WANTS {
        let real = Path::new("/proc/sys").join(name);
        // Opening for writing changes nothing, even if it succeeds.
        let refusal = fs::OpenOptions::new().write(true).open(&real).map(drop).map_err(|error| error.kind());
        assert_eq!(refusal, Err(std::io::ErrorKind::ReadOnlyFilesystem), "the guard does not hold for {name}");
        let copy = folder.join(name.replace('/', "."));
        fs::write(&copy, value).unwrap();
        mount(&["--bind", copy.to_str().unwrap(), real.to_str().unwrap()]);
    }
}

pub fn mount(arguments: &[&str]) {
    output(Command::new("mount").arg("--no-mtab").args(arguments));
}

pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
