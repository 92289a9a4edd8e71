//! The node can reach no registry. Weir's image comes from the last stage of the real Dockerfile, and each upstream
//! image is stood in for by the same program, as `.tools/bin` has it, with the libraries that it loads.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use weir_tests::programs::{output, try_output};
use weir_tests::{repository, tool};

pub const PAUSE: &str = "localhost/pause:stand-in";
pub const WEIR: &str = concat!("docker.io/library/weir:", env!("CARGO_PKG_VERSION"));
pub const BUSYBOX: &str = "localhost/busybox:stand-in";

pub struct Images {
    folder: PathBuf,
    pub archives: Vec<PathBuf>,
}

impl Images {
    /// Starts with the two that are only busybox.
    pub fn new(folder: &Path) -> Self {
        let mut images = Self { folder: folder.join("images"), archives: Vec::new() };
        let root = images.root_with_shell("busybox");
        images.stand_in(BUSYBOX, &root, &[]);
        // It reaps nothing, but no pod here shares its process namespace.
        images.stand_in(PAUSE, &root, &["--entrypoint", r#"["sleep", "1d"]"#, "--user", "65535"]);
        images
    }

    /// Adds `localhost/<name>:stand-in` for `postgres`, `nats` and `redis`.
    pub fn add_servers(&mut self) {
        for (name, programs) in [("nats", &["nats-server"][..]), ("redis", &["redis-server", "redis-cli"])] {
            let root = self.root_with_shell(name);
            for program in programs {
                install(&root, &real_path(program), &Path::new("/usr/bin").join(program));
            }
            self.stand_in(&format!("localhost/{name}:stand-in"), &root, &[]);
        }

        // Postgres finds its other files from where its programs are, so they keep their paths.
        let root = self.root_with_shell("postgres");
        let programs = real_path("postgres").parent().unwrap().to_owned();
        for program in ["postgres", "initdb", "pg_isready", "psql", "pg_dump"] {
            install(&root, &programs.join(program), &programs.join(program));
        }
        let folders = output(Command::new(programs.join("pg_config")).args(["--sharedir", "--pkglibdir"]));
        let mut copy = Command::new("cp");
        // cp 9.1 looks for the parents from its own folder.
        copy.current_dir("/");
        output(copy.args(["--archive", "--parents", "/usr/share/zoneinfo"]).args(folders.lines()).arg(&root));
        fs::write(root.join("etc/passwd"), "postgres:x:70:70::/data:/bin/sh\n").unwrap();
        let path = format!("PATH={}:/bin", programs.display());
        self.stand_in("localhost/postgres:stand-in", &root, &["--env", &path, "--stop-signal", "SIGINT"]);
    }

    /// Adds Weir's image. `binaries` take the place of the Dockerfile's `compile` stage.
    pub fn add_weir(&mut self, binaries: &[PathBuf]) {
        let (base, compiled) = (self.folder.join("base"), self.folder.join("compiled"));
        fs::create_dir_all(compiled.join("out")).unwrap();
        for binary in binaries {
            install_libraries(&base, binary);
            output(
                Command::new("strip").arg("-o").arg(compiled.join("out").join(binary.file_name().unwrap())).arg(binary),
            );
        }
        let dockerfile = fs::read_to_string(repository("Dockerfile")).unwrap();
        let base_name = dockerfile.lines().rev().find_map(|line| line.strip_prefix("FROM ")).unwrap();
        self.commit(base_name, &base, &["--env", "PATH=/usr/local/bin"]);
        let mut build = self.buildah(&["build", "--pull-never", "--isolation=chroot", "--tag", WEIR]);
        output(build.arg(format!("--build-context=compile={}", compiled.display())).arg(repository("")));
        self.export(WEIR);
    }

    fn root_with_shell(&self, name: &str) -> PathBuf {
        let root = self.folder.join(name);
        install(&root, &real_path("busybox"), Path::new("/bin/busybox"));
        for applet in output(tool("busybox").arg("--list")).lines().filter(|applet| *applet != "busybox") {
            symlink("busybox", root.join("bin").join(applet)).unwrap();
        }
        fs::create_dir_all(root.join("etc")).unwrap();
        root
    }

    fn stand_in(&mut self, name: &str, root: &Path, config: &[&str]) {
        self.commit(name, root, config);
        self.export(name);
    }

    fn commit(&self, name: &str, root: &Path, config: &[&str]) {
        let container = output(&mut self.buildah(&["from", "scratch"]));
        let container = container.trim();
        output(&mut self.buildah(&["copy", container, root.to_str().unwrap(), "/"]));
        output(self.buildah(&["config", "--env", "PATH=/usr/bin:/bin"]).args(config).arg(container));
        output(&mut self.buildah(&["commit", "--rm", container, name]));
    }

    fn export(&mut self, name: &str) {
        let archive = self.folder.join(format!("{}.tar", self.archives.len()));
        output(&mut self.buildah(&["push", name, &format!("docker-archive:{}:{name}", archive.display())]));
        self.archives.push(archive);
    }

    fn buildah(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("buildah");
        command.arg("--storage-driver=overlay").arg("--root").arg(self.folder.join("storage")).args(arguments);
        command
    }
}

pub fn import(archive: &Path) {
    output(tool("ctr").args(["--namespace=k8s.io", "images", "import"]).arg(archive));
}

/// Gives Weir's image a second tag on the node, to upgrade to.
pub fn tag_weir(tag: &str) {
    output(tool("ctr").args(["--namespace=k8s.io", "images", "tag", WEIR, &format!("docker.io/library/weir:{tag}")]));
}

pub fn real_path(program: &str) -> PathBuf {
    fs::canonicalize(tool(program).get_program()).unwrap()
}

fn install(root: &Path, program: &Path, at: &Path) {
    copy_into(root, program, at);
    install_libraries(root, program);
}

fn install_libraries(root: &Path, program: &Path) {
    // ldd fails for a static program.
    for line in try_output(Command::new("ldd").arg(program)).unwrap_or_default().lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "=>", path, _] => copy_into(root, Path::new(path), &Path::new("/usr/lib").join(name)),
            [loader, _] if loader.starts_with('/') => copy_into(root, Path::new(loader), Path::new(loader)),
            _ => {}
        }
    }
}

fn copy_into(root: &Path, file: &Path, at: &Path) {
    let target = root.join(at.strip_prefix("/").unwrap());
    fs::create_dir_all(target.parent().unwrap()).unwrap();
    fs::copy(file, target).unwrap();
}
