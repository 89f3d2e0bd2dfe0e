//! `cargo xtask run`.

use std::process::Command;

use anyhow::{Context, Result};
use cargo_metadata::MetadataCommand;
use xshell::Shell;

use crate::build::Build;
use crate::setup;

const DISTRIBUTED: &str = "warpweft-distributed";
const RANKS: &str = "--ranks";

/// Builds the example, and gives the command that runs it.
pub fn command(shell: &Shell, name: &str, mut arguments: Vec<String>) -> Result<Command> {
    let metadata = MetadataCommand::new().current_dir(shell.current_dir()).no_deps().exec()?;
    let folder = metadata.workspace_root.join("examples");
    let packages =
        metadata.packages.iter().filter(|package| package.manifest_path.starts_with(&folder));
    let examples: Vec<_> = packages
        .flat_map(|package| {
            package
                .targets
                .iter()
                .filter(|target| target.is_bin())
                .map(|target| (package.name.as_str(), target.name.as_str()))
        })
        .collect();
    let (package, _) =
        examples.iter().find(|(_, example)| *example == name).with_context(|| {
            let names: Vec<_> = examples.iter().map(|(_, example)| *example).collect();
            format!("there is no example `{name}`: expected one of {}", names.join(", "))
        })?;
    if *package == DISTRIBUTED {
        setup::mpi(shell)?;
    }
    let build = Build::run(shell, &["--release", "--package", package, "--bin", name])?;
    let mut command = Command::new(build.program(name)?);
    if *package == DISTRIBUTED {
        let ranks = take_ranks(&mut arguments).context("--ranks takes a number from 1 to 255")?;
        command = Command::new(folder.join("distributed/mpirun"));
        command.arg(ranks.to_string()).arg(build.program(name)?);
    }
    command.args(arguments);
    Ok(command)
}

/// Removes `--ranks R` or `--ranks=R`. There are two without it.
fn take_ranks(arguments: &mut Vec<String>) -> Option<std::num::NonZeroU8> {
    let Some(position) = arguments.iter().position(|word| word.split('=').next() == Some(RANKS))
    else {
        return 2.try_into().ok();
    };
    match arguments.remove(position).split_once('=') {
        Some((_, ranks)) => ranks.parse().ok(),
        None => (position < arguments.len()).then(|| arguments.remove(position))?.parse().ok(),
    }
}
