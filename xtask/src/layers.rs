//! Checks that the modules of the core crates import in one direction.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xshell::Shell;

/// A module may use those after it.
const LAYERS: [(&str, &str); 3] = [
    ("macros/src", "args kernel group codegen passes syntax ir"),
    ("nvptx-builder/src", "cargo embedding ptx"),
    ("runtime/src", "api backend submit plan launch group schedule properties contain log error"),
];

pub fn check(shell: &Shell) -> Result<()> {
    for (folder, layers) in LAYERS {
        let layers: Vec<_> = layers.split(' ').collect();
        for (position, layer) in layers.iter().enumerate() {
            let module = Path::new(folder).join(layer);
            for file in files(shell, module)?.into_iter().filter(|it| !it.ends_with("tests.rs")) {
                let text = shell.read_file(&file)?;
                let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
                let mut paths = code.flat_map(|line| line.split("crate::").skip(1));
                let is_above =
                    |path: &&str| layers[..position].iter().any(|it| path.starts_with(it));
                let upward = paths.find(is_above).unwrap_or_default();
                ensure!(
                    upward.is_empty(),
                    "{} uses a layer above its own: {upward}",
                    file.display()
                );
            }
        }
    }
    Ok(())
}

fn files(shell: &Shell, module: PathBuf) -> Result<Vec<PathBuf>> {
    if !shell.current_dir().join(&module).is_dir() {
        return Ok(vec![module.with_extension("rs")]);
    }
    let inside = shell.read_dir(module)?.into_iter().map(|path| files(shell, path));
    Ok(inside.collect::<Result<Vec<_>>>()?.concat())
}
