//! Builds `core` for the GPU, once per toolchain and target folder.
//!
//! rustc is run directly, since `-Zbuild-std` would need the network for `std`'s dependencies.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{TARGET, run, rustc};

/// What `core` and every crate above it are compiled with.
pub const FLAGS: [&str; 4] = [
    // PTX 8.1 lifts the limit on parameters from 4 KiB to 32 KiB.
    "-Ctarget-feature=+ptx81",
    // The PTX passes follow two-way branches only.
    "-Cjump-tables=no",
    // An array stays in registers only if each loop over it is unrolled.
    "-Cllvm-args=-unroll-threshold=2000",
    // A stage is a closure, and its notes must end up in its kernel however large it is.
    "-Cllvm-args=-inlinehint-threshold=100000000",
];

/// What is not inlined from `core` is mostly formatting, which a driver compiles sooner if it is small.
const CORE_FLAGS: [&str; 4] =
    ["-Copt-level=s", "-Cpanic=abort", "-Zforce-unstable-if-unmarked", "--cap-lints=allow"];

/// No linker runs, so nothing could use the real one's routines.
const COMPILER_BUILTINS: &str = "#![feature(compiler_builtins)] #![compiler_builtins] #![no_std]";

/// Where the toolchain keeps the standard library's source, if `rust-src` is installed.
pub fn rust_src() -> Result<PathBuf> {
    let sysroot = run(rustc().args(["--print", "sysroot"]))?;
    Ok(Path::new(sysroot.trim()).join("lib/rustlib/src/rust/library"))
}

pub fn prepare(library: &Path, shared: &Path) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (run(rustc().arg("-vV"))?, FLAGS, CORE_FLAGS).hash(&mut hasher);
    let sysroot = shared.join(format!("sysroot-{:016x}", hasher.finish()));
    let libraries = sysroot.join("lib/rustlib").join(TARGET).join("lib");
    fs::create_dir_all(&libraries)?;
    let lock = File::create(sysroot.join("lock"))?;
    lock.lock()?;
    let complete = sysroot.join("complete");
    if complete.exists() {
        return Ok(sysroot);
    }
    let manifest: toml::Table = fs::read_to_string(library.join("core/Cargo.toml"))?.parse()?;
    let edition = manifest
        .get("package")
        .and_then(|package| package.get("edition")?.as_str())
        .context("`core` has no edition")?;
    let builtins = sysroot.join("compiler_builtins.rs");
    fs::write(&builtins, COMPILER_BUILTINS)?;
    for (name, root) in [("core", library.join("core/src/lib.rs")), ("compiler_builtins", builtins)]
    {
        run(rustc()
            .env("RUSTC_BOOTSTRAP", "1")
            .args([
                "--crate-name",
                name,
                "--crate-type=rlib",
                "--edition",
                edition,
                "--target",
                TARGET,
            ])
            .args(CORE_FLAGS)
            .args(FLAGS)
            .arg("--sysroot")
            .arg(&sysroot)
            .arg("--out-dir")
            .arg(&libraries)
            .arg(root))
        .with_context(|| format!("cannot build `{name}` for the GPU"))?;
    }
    File::create(complete)?;
    Ok(sysroot)
}
