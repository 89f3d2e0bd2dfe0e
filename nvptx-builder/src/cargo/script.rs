//! What the build script does, from start to end.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::checks::Checks;
use super::compile::DeviceCrate;
use super::images::Images;
use super::native::Assembler;
use super::optimiser::Optimiser;
use super::project::Project;
use super::sysroot::{self, rust_src};
use super::{TARGET, failure, source, watch};
use crate::ptx::Settings;

const KERNEL_MACROS: [&str; 3] = ["command_group", "kernel", "instantiate"];
const NO_RUST_SRC: &str = "the GPU code was not built, because the toolchain has no `rust-src`: run `rustup component add rust-src` and build again";

/// Compiles the groups and kernels in `modules` to PTX, and has them embedded in the crate.
///
/// Each name is a module at the root of a library, binary, example or test, either inline or in a
/// file. Such a module may use the others, `core`, and dependencies that are `no_std`.
///
/// With `WARPWEFT_NATIVE=sm_80,sm_90` in the environment it also embeds native code for those GPUs,
/// so that their driver has nothing to compile. That needs [`ptxas`](crate::ptxas).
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
    if let Some(trigger) = next_build_if_only_checking(&out_dir) {
        watch(&trigger);
        return images.put_off().expect("OUT_DIR is writable");
    }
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

/// If no program is being made, a file to watch, so that this runs again before one is.
fn next_build_if_only_checking(out_dir: &Path) -> Option<PathBuf> {
    let wrapper = PathBuf::from(std::env::var_os("RUSTC_WORKSPACE_WRAPPER").unwrap_or_default());
    // Clippy has an output folder of its own.
    if wrapper.file_stem().is_some_and(|name| name == "clippy-driver") {
        return Some("build.rs".into());
    }
    // Cargo tells a build script nothing of its command, and keeps one output for `check` and `build`.
    #[cfg(target_os = "linux")]
    if let Ok(command) =
        std::fs::read(format!("/proc/{}/cmdline", std::os::unix::process::parent_id()))
        && matches!(command.split(|byte| *byte == 0).nth(1), Some(b"check" | b"c"))
    {
        return Some(out_dir.join("absent"));
    }
    None
}

enum Outcome {
    Built,
    /// A module with no kernels in sight failed. It may be another target's, and share only its name.
    BuiltBut(anyhow::Error),
    NoRustSrc,
}

fn build_images(
    modules: &[&str],
    checks: Checks,
    out_dir: &Path,
    images: &mut Images,
) -> Result<Outcome> {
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
    Settings::VARIABLES.iter().for_each(|name| println!("cargo::rerun-if-env-changed={name}"));
    let settings = Settings::from_environment()?;
    let (sysroot, optimiser) = std::thread::scope(|scope| {
        let sysroot = scope.spawn(|| sysroot::prepare(&library, &shared));
        let optimiser = Optimiser::prepare(&project, &shared);
        (sysroot.join().expect("it does not panic"), optimiser)
    });
    let (sysroot, tools) = (sysroot?, (optimiser?, settings, assembler));
    // One target's mistake leaves the others their PTX.
    let (mut missing, mut failure, mut unneeded_failure) = (modules.to_vec(), None, None);
    for target in project.package.targets.iter().filter(|target| !target.is_custom_build()) {
        let root = target.src_path.as_std_path();
        watch(root);
        let excerpt = source::excerpt(root, modules).unwrap_or_else(|error| {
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
        match compiled.map(|ptx| images.add(target, &ptx, &device_crate.sources, &tools)) {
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
