//! Warpweft's build step. Call [`build`] from `build.rs`.
//!
//! It cuts the named modules out of each of the package's targets, compiles them for
//! `nvptx64-nvidia-cuda` with the same rustc, improves the PTX, and leaves it where
//! `command_group!` embeds it from.

#![deny(missing_docs)]

mod cargo;
mod failure;
mod images;
mod native;
#[doc(hidden)]
pub mod ptx;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

pub use cargo::sysroot::rust_src;
use cargo::{Checks, DeviceCrate, Project, sysroot};
use images::Images;
use native::Assembler;
pub use native::ptxas;

const TARGET: &str = "nvptx64-nvidia-cuda";
const KERNEL_MACROS: [&str; 3] = ["command_group", "kernel", "instantiate"];
const NO_RUST_SRC: &str = "the GPU code was not built, because the toolchain has no `rust-src`: run `rustup component add rust-src` and build again";

/// Compiles the groups and kernels in `modules` to PTX, and has them embedded in the crate.
///
/// Each name is a module at the root of a library, binary, example or test, either inline or in a
/// file. Such a module may use the others, `core`, and dependencies that are `no_std`.
///
/// With `WARPWEFT_NATIVE=sm_80,sm_90` in the environment it also embeds native code for those GPUs,
/// so that their driver has nothing to compile. That needs [`ptxas`].
///
/// It never fails the build script. A mistake in a kernel is left for rustc to report as usual,
/// and one that only the device build sees becomes a compile error at the group.
///
/// ```no_run
/// nvptx_builder::build(["kernels"]);
/// ```
pub fn build<'a>(modules: impl IntoIterator<Item = &'a str>) {
    // This package is itself a dependency of another's kernels.
    if std::env::var("TARGET").is_ok_and(|target| target == TARGET) {
        return;
    }
    let out_dir =
        PathBuf::from(std::env::var_os("OUT_DIR").expect("`build` runs in a build script"));
    let mut images = Images::new(&out_dir).expect("OUT_DIR is writable");
    let modules: Vec<_> = modules.into_iter().collect();
    // This function is generic, so it is compiled in the build script.
    let checks = Checks::of_the_caller(u8::MAX);
    let (fails_build, reason) = match build_images(&modules, checks, &out_dir, &mut images) {
        Ok(Outcome::Built) => (
            true,
            format!(
                "this group has no PTX: it is not inside a module that build.rs names ({})",
                modules.join(", ")
            ),
        ),
        Ok(Outcome::BuiltBut(error)) => (true, failure::reason(&error, &out_dir)),
        Ok(Outcome::Linted) => (false, "the crate was only linted".into()),
        Ok(Outcome::NoRustSrc) => {
            println!("cargo::warning={NO_RUST_SRC}");
            (false, NO_RUST_SRC.into())
        }
        Err(error) => {
            // The cause may be in any dependency, so a file that does not exist has this run again.
            watch(&out_dir.join("absent"));
            failure::print_unless_repeated(&error);
            (true, failure::reason(&error, &out_dir))
        }
    };
    images.finish(fails_build, &reason).expect("OUT_DIR is writable");
}

enum Outcome {
    Built,
    /// A module with no kernels in sight failed. It may be another target's, and share only its name.
    BuiltBut(anyhow::Error),
    NoRustSrc,
    /// Clippy makes no program, and has an output folder of its own.
    Linted,
}

fn build_images(
    modules: &[&str],
    checks: Checks,
    out_dir: &Path,
    images: &mut Images,
) -> Result<Outcome> {
    let wrapper = PathBuf::from(std::env::var_os("RUSTC_WORKSPACE_WRAPPER").unwrap_or_default());
    if wrapper.file_stem().is_some_and(|name| name == "clippy-driver") {
        watch(Path::new("build.rs"));
        return Ok(Outcome::Linted);
    }
    let (library, assembler) = (rust_src()?, Assembler::requested()?);
    if !library.exists() {
        watch(&library);
        return Ok(Outcome::NoRustSrc);
    }
    let manifest = std::env::var("CARGO_MANIFEST_PATH").context("no CARGO_MANIFEST_PATH")?;
    watch(manifest.as_ref());
    let project = Project::of(manifest.as_str().into(), out_dir)?;
    project.watch_for_targets(out_dir)?;

    // Every package that builds into this target folder shares `core` and the dependencies.
    let shared = out_dir
        .ancestors()
        .find(|folder| folder.join("CACHEDIR.TAG").exists())
        .unwrap_or(out_dir)
        .join("nvptx");
    let settings = ptx::Settings::from_environment()?;
    let sysroot = sysroot::prepare(&library, &shared)?;
    // One target's mistake leaves the others their PTX.
    let (mut missing, mut failure, mut unneeded_failure) = (modules.to_vec(), None, None);
    for target in project.package.targets.iter().filter(|target| !target.is_custom_build()) {
        let root = target.src_path.as_std_path();
        watch(root);
        let excerpt = cargo::excerpt(root, modules).unwrap_or_else(|error| {
            failure.get_or_insert(error);
            None
        });
        let Some(excerpt) = excerpt else { continue };
        missing.retain(|module| !excerpt.modules.iter().any(|found| found == module));
        let device_crate = DeviceCrate::write(&project, target, &excerpt, checks, out_dir)?;
        let compiled = device_crate
            .compile(&sysroot, &shared)
            .inspect_err(|_| excerpt.files.iter().for_each(|file| watch(file)));
        let has_kernels = KERNEL_MACROS.iter().any(|name| excerpt.words.contains(*name));
        match compiled
            .map(|ptx| images.add(target, &ptx, &device_crate.sources, &settings, &assembler))
        {
            Ok(Ok(())) => {}
            Err(error) if !has_kernels => _ = unneeded_failure.get_or_insert(error),
            Err(error) | Ok(Err(error)) => _ = failure.get_or_insert(error),
        }
    }
    failure.map_or(Ok(()), Err)?;
    if let Some(module) = missing.first() {
        bail!(
            "build.rs names the module `{module}`, but no target has a `mod {module}` at its root"
        );
    }
    Ok(unneeded_failure.map_or(Outcome::Built, Outcome::BuiltBut))
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn rustc() -> Command {
    Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
}

/// The command's standard output, or an error that holds its standard error.
fn run(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    if !output.status.success() {
        bail!("\n{}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// Leaves a file that is already right untouched, so that what depends on it is not rebuilt.
fn write_if_changed(path: &Path, contents: &str) -> Result<()> {
    if !std::fs::read(path).is_ok_and(|old| old == contents.as_bytes()) {
        std::fs::write(path, contents)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
