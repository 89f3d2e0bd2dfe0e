//! `cargo xtask sanitize`.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::build;

/// These only run Cargo, limit the address space that a sanitizer needs, or count allocations.
const UNFIT: [&str; 4] = ["compile_fail", "standalone", "exhaustion", "allocations"];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Sanitizer {
    Address,
    Thread,
}

/// Runs the tests of the CPU device.
pub fn run(shell: &Shell, sanitizer: Sanitizer) -> Result<()> {
    let (name, more) = match sanitizer {
        Sanitizer::Address => ("address", None),
        // It must see the synchronisation inside the standard library too.
        Sanitizer::Thread => ("thread", Some("-Zbuild-std")),
    };
    let (host, folder) =
        (cmd!(shell, "rustc --print host-tuple").read()?, build::target_folder(shell)?.join(name));
    let entries = shell.read_dir("tests/tests")?;
    let tests = entries
        .iter()
        .filter_map(|path| path.file_stem()?.to_str())
        .filter(|test| !UNFIT.contains(test));
    let tests: Vec<_> = tests.map(|test| format!("--test={test}")).collect();
    let packages = ["--package=warpweft-tests", "--package=warpweft-random", "--test=programs"];
    cmd!(shell, "cargo test --no-fail-fast {more...} --target {host} --target-dir {folder} {packages...} {tests...}")
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTFLAGS", format!("-Zsanitizer={name}"))
        // Some tests forget buffers on purpose, and ask for more memory than there is.
        .env("ASAN_OPTIONS", "detect_leaks=0 allocator_may_return_null=1")
        .env("TSAN_OPTIONS", "allocator_may_return_null=1")
        .run()?;
    Ok(())
}
