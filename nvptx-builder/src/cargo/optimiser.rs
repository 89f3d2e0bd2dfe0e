//! The PTX passes, as a program of their own.
//!
//! Cargo does not optimise a build script, and the passes would then take as long as LLVM does. So
//! this crate is built once more for each target folder, with nothing else in it.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};
use toml::toml;

use super::project::Project;
use super::{cargo, manifest, run};
use crate::write_if_changed;

const MAIN: &str = "fn main() -> std::process::ExitCode { nvptx_builder::embedding::main() }";

#[derive(Hash)]
pub struct Optimiser {
    program: PathBuf,
    built: SystemTime,
}

impl Optimiser {
    pub fn prepare(project: &Project, shared: &Path) -> Result<Self> {
        let (source, patches) = (env!("CARGO_MANIFEST_DIR"), manifest::patches(&project.root)?);
        let mut hasher = DefaultHasher::new();
        (source, patches.to_string()).hash(&mut hasher);
        let (name, target) = (format!("passes-{:016x}", hasher.finish()), shared.join("passes"));
        let (folder, package) = (target.join(&name), name.as_str());
        let manifest = toml! {
            package = { name = package, edition = "2024" }
            bin = [{ name = package, path = "main.rs" }]
            workspace = {}
            patch = patches
            dependencies = { nvptx-builder = { path = source, default-features = false } }

            [profile.passes]
            inherits = "release"
            opt-level = 2
            lto = false
            debug = false
            incremental = false
        };
        fs::create_dir_all(&folder)?;
        let turn = File::create(folder.join("lock"))?;
        turn.lock()?;
        write_if_changed(&folder.join("Cargo.toml"), &manifest.to_string())?;
        write_if_changed(&folder.join("main.rs"), MAIN)?;
        // These versions are the ones that Cargo has downloaded.
        project.lock_file().map(|lock| fs::copy(lock, folder.join("Cargo.lock"))).transpose()?;
        let host = std::env::var("HOST").context("no HOST")?;
        let mut build = cargo("build", &project.root, &folder.join("Cargo.toml"), &target)?;
        run(build.env("CARGO_ENCODED_RUSTFLAGS", "").args(["--profile=passes", "--target", &host]))
            .context("cannot build the PTX passes")?;
        let program = target.join(host).join("passes").join(name + std::env::consts::EXE_SUFFIX);
        Ok(Self { built: program.metadata()?.modified()?, program })
    }

    /// It takes the arguments of an [`Order`](crate::embedding::Order).
    pub fn command(&self) -> Command {
        Command::new(&self.program)
    }
}
