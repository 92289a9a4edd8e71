//! One cgroup in each hierarchy holds the whole node, so that nothing of it is left behind.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use weir_tests::programs::output;

use crate::guard::{children, mount};

const ROOT: &str = "/sys/fs/cgroup";

struct Hierarchy {
    mount_point: String,
    file_system: String,
    options: String,
}

fn hierarchies() -> Vec<Hierarchy> {
    let mounts = fs::read_to_string("/proc/self/mounts").unwrap();
    let hierarchy = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [_, at, file_system @ ("cgroup" | "cgroup2"), options, ..] if at.starts_with(ROOT) => {
            Some(Hierarchy { mount_point: at.into(), file_system: file_system.into(), options: options.into() })
        }
        _ => None,
    };
    mounts.lines().filter_map(hierarchy).collect()
}

/// Makes the node's cgroups, under this process's own so that its limits go on applying.
pub fn create(name: &str) -> Vec<PathBuf> {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
    let create = |hierarchy: Hierarchy| {
        // In version 2, a cgroup that holds processes cannot hand controllers down, so there it goes under the root.
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            hierarchy.options.split(',').any(|option| controllers.split(',').next() == Some(option)).then_some(path)
        });
        let parent = Path::new(&hierarchy.mount_point).join(own.unwrap_or_default());
        let cgroup = parent.join(name);
        fs::create_dir(&cgroup).unwrap();
        // A new cpuset has no CPUs, and admits no process.
        for file in ["cpuset.cpus", "cpuset.mems"] {
            if let Ok(value) = fs::read(parent.join(file)) {
                fs::write(cgroup.join(file), value).unwrap();
            }
        }
        cgroup
    };
    hierarchies().into_iter().map(create).collect()
}

pub fn join(cgroups: &[PathBuf]) {
    cgroups.iter().for_each(|cgroup| fs::write(cgroup.join("cgroup.procs"), "0").unwrap());
}

/// Mounts each hierarchy again from inside the cgroup namespace, so that the node sees its cgroup as the root.
pub fn show_only_ours() {
    for Hierarchy { mount_point, file_system, options } in hierarchies() {
        output(Command::new("umount").args(["--no-mtab", &mount_point]));
        mount(&["--types", &file_system, "--options", &options, &file_system, &mount_point]);
        if mount_point == ROOT {
            let leaf = Path::new(ROOT).join("node");
            fs::create_dir(&leaf).unwrap();
            join(&[leaf]);
        }
    }
}

/// On a busy machine, pods would otherwise starve beside the node's own programs. The node as a whole gets no more.
pub fn favour_pods() {
    let pods = Path::new(ROOT).join("cpu/k8s.io");
    if fs::create_dir(&pods).is_ok() {
        fs::write(pods.join("cpu.shares"), "10240").unwrap();
    }
}

/// Removes a cgroup and those under it. False while a process in one is still ending.
pub fn remove(cgroup: &Path) -> bool {
    !cgroup.exists()
        || (children(cgroup).filter(|child| child.is_dir()).all(|child| remove(&child))
            && fs::remove_dir(cgroup).is_ok())
}
