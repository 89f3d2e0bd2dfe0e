//! `cargo xtask explain`.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::{build, setup};

/// Runs an example, and shows the schedule of each group that it submits.
pub fn run(shell: &Shell, name: &str, mut example: Command) -> Result<()> {
    let folder = build::target_folder(shell)?.join("explain").join(name);
    shell.remove_path(&folder)?;
    let status = example.env("WARPWEFT_EXPLAIN", &folder).stdout(Stdio::null()).status();
    ensure!(status.context("cannot start the example")?.success(), "the example failed");
    let files = shell.read_dir(&folder).context("the example submitted no group")?;
    let having = |extension: &'static str| {
        files.iter().filter(move |file| file.extension().is_some_and(|found| found == extension))
    };
    for text in having("txt") {
        println!("{}", shell.read_file(text)?);
    }
    let can_render = setup::has_graphviz(shell);
    for graph in having("dot") {
        println!("{}", graph.display());
        if can_render {
            let picture = graph.with_extension("svg");
            cmd!(shell, "dot -Tsvg {graph} -o {picture}").quiet().run()?;
            println!("{}", picture.display());
        }
    }
    if !can_render {
        println!("With Graphviz's `dot` on the PATH, these are drawn as SVG too.");
    }
    Ok(())
}
