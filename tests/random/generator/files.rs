//! What the build scripts that write random tests share.

use std::ops::Range;
use std::path::PathBuf;

/// As many as the variable `count` says, from `WARPWEFT_SEED` on.
pub fn seeds(count: &str, default: u64) -> Range<u64> {
    let setting = |name: &str, default: u64| {
        println!("cargo::rerun-if-env-changed={name}");
        let number =
            |value: String| value.parse().unwrap_or_else(|_| panic!("{name} must be a number"));
        std::env::var(name).map_or(default, number)
    };
    let first = setting("WARPWEFT_SEED", 0);
    first..first + setting(count, default)
}

pub fn write<const N: usize>(files: [(&str, String); N]) -> std::io::Result<()> {
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    for (name, text) in files {
        // An untouched file keeps the script from running again.
        if std::fs::read_to_string(folder.join(name)).ok().as_ref() != Some(&text) {
            std::fs::write(folder.join(name), text)?;
        }
    }
    Ok(())
}
