//! The quickstart, with Warpweft from each kind of source.

use std::fs;
use std::process::Command;

use crate::package::{Package, checkout, scratch, succeed};

const PUBLISHED: [&str; 4] = ["warpweft", "nvptx-builder", "warpweft-device", "warpweft-macros"];

fn original(file: &str) -> String {
    fs::read_to_string(checkout().join("examples/quickstart").join(file)).unwrap()
}

/// Runs a copy called `name`, in whose manifest `source` replaces each path.
fn run(name: &str, source: impl Fn(&str) -> String, more: &str, command: &str) {
    let (package, mut manifest) =
        (Package::new(name), original("Cargo.toml").replace("quickstart", name));
    for folder in ["runtime", "nvptx-builder"] {
        let path = format!("path = \"../../{folder}\"");
        assert!(manifest.contains(&path));
        manifest = manifest.replace(&path, &source(folder));
    }
    package.write("Cargo.toml", &(manifest + more));
    ["build.rs", "src/main.rs"].iter().for_each(|file| package.write(file, &original(file)));
    let output = succeed(&mut package.cargo(command));
    assert!(!output.contains("warning"), "{output}");
    let mean: f64 = output.lines().last().unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!((mean - 49.5).abs() < 0.01, "{output}");
    let program = fs::read(scratch("the target/debug").join(name)).unwrap();
    assert!(String::from_utf8_lossy(&program).contains(".target sm_90"));
}

#[test]
fn it_is_the_readmes_example() {
    let readme = fs::read_to_string(checkout().join("README.md")).unwrap();
    assert!(["src/main.rs", "build.rs"].iter().all(|file| readme.contains(original(file).trim())));
}

#[test]
fn from_a_path() {
    run("by-path", |folder| format!("path = {:?}", checkout().join(folder)), "", "run --offline");
}

#[test]
fn from_a_repository() {
    let repository = scratch("warpweft.git");
    _ = fs::remove_dir_all(&repository);
    fs::create_dir_all(&repository).unwrap();
    // With a fixed date, the same files make the same commit, which Cargo has built before.
    for arguments in ["init", "add --all", "commit --message=snapshot"] {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
            .args(arguments.split(' '));
        git.envs(
            ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2000-01-01T00:00:00Z")),
        );
        git.env("GIT_DIR", &repository)
            .env("GIT_WORK_TREE", checkout())
            .env("GIT_CONFIG_GLOBAL", "/dev/null");
        succeed(git.env_remove("GIT_INDEX_FILE").current_dir(checkout()));
    }
    let url = format!("file://{}", repository.display()).replace(' ', "%20");
    run("by-git", |_| format!("git = {url:?}"), "", "run");
}

#[test]
fn from_the_archives() {
    let (folder, version) = (scratch("archives"), env!("CARGO_PKG_VERSION"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args([
            "package",
            "--no-verify",
            "--allow-dirty",
            "--exclude-lockfile",
            "--offline",
            "--target-dir",
        ])
        .arg(&folder);
    succeed(cargo.args(PUBLISHED.map(|name| format!("--package={name}"))).current_dir(checkout()));
    let mut patches = String::from("[patch.crates-io]\n");
    for name in PUBLISHED {
        let (archive, unpacked) =
            (format!("package/{name}-{version}.crate"), format!("{name}-{version}"));
        _ = fs::remove_dir_all(folder.join(&unpacked));
        succeed(Command::new("tar").args(["--touch", "-xf", &archive]).current_dir(&folder));
        assert!(folder.join(&unpacked).join("LICENSE-MIT").exists());
        patches += &format!("{name}.path = '../archives/{unpacked}'\n");
    }
    run("by-archive", |_| format!("version = {version:?}"), &patches, "run --offline");
}
