//! `cargo xtask bundle`.

use anyhow::Result;
use xshell::Shell;

use crate::build::{self, Build};
use crate::test::MATRICES;

/// The packages whose tests run groups. The rest test the compiler's side, and need Rust.
const PACKAGES: [&str; 8] = [
    "warpweft-applications",
    "warpweft-benches",
    "warpweft-bodies",
    "warpweft-distributed",
    "warpweft-examples",
    "warpweft-random",
    "warpweft-stencils",
    "warpweft-tests",
];
/// Tests of those packages that run Cargo.
const NEED_RUST: [&str; 2] = ["compile_fail", "standalone"];
const SCRIPTS: [&str; 2] = ["run-tests", "run-bench"];

pub fn write(shell: &Shell) -> Result<()> {
    crate::setup::mpi(shell)?;
    let packages = PACKAGES.into_iter().flat_map(|package| ["--package", package]);
    let build =
        Build::run(shell, &packages.chain(["--release", "--bins", "--tests"]).collect::<Vec<_>>())?;
    let bundle = build::target_folder(shell)?.join("bundle");
    shell.remove_path(&bundle)?;
    let [programs, tests] = ["bin", "tests"].map(|folder| bundle.join(folder));
    [&programs, &tests].into_iter().try_for_each(|folder| shell.create_dir(folder).map(drop))?;
    for artifact in build
        .executables
        .iter()
        .filter(|artifact| !NEED_RUST.contains(&artifact.target.name.as_str()))
    {
        let folder = match artifact.profile.test {
            true if artifact.target.is_test() => &tests,
            true => continue,
            false => &programs,
        };
        artifact.executable.iter().try_for_each(|executable| {
            shell.copy_file(executable, folder.join(&artifact.target.name))
        })?;
    }
    shell.copy_file(build::baselines(shell)?, &programs)?;
    shell.copy_file("examples/distributed/mpirun", &bundle)?;
    SCRIPTS
        .into_iter()
        .try_for_each(|script| shell.copy_file(format!("xtask/bundle/{script}"), &bundle))?;
    if let Some(matrices) = shell.var_os(MATRICES) {
        let folder = shell.create_dir(bundle.join("matrices"))?;
        shell
            .read_dir(matrices)?
            .iter()
            .filter(|path| path.is_file())
            .try_for_each(|file| shell.copy_file(file, &folder))?;
    }
    println!("{}", bundle.display());
    Ok(())
}
