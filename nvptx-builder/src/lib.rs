//! Warpweft's build step. Call [`build`] from `build.rs`.
//!
//! It cuts the named modules out of each of the package's targets, compiles them for
//! `nvptx64-nvidia-cuda` with the same rustc, improves the PTX, and leaves it where
//! `command_group!` embeds it from.

#![deny(missing_docs)]

#[cfg(feature = "cargo")]
mod cargo;
#[doc(hidden)]
pub mod embedding;
#[doc(hidden)]
pub mod ptx;

use std::path::Path;

use anyhow::{Context, Result};

#[cfg(feature = "cargo")]
pub use cargo::{build, ptxas, rust_src};

/// Leaves a file that is already right untouched, so that what depends on it is not rebuilt.
fn write_if_changed(path: &Path, contents: &str) -> Result<()> {
    if !std::fs::read(path).is_ok_and(|old| old == contents.as_bytes()) {
        std::fs::write(path, contents)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
