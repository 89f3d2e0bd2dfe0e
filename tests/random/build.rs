//! Writes the random programs: `WARPWEFT_PROGRAMS` of them, with seeds from `WARPWEFT_SEED` on.

mod generator;

use std::path::PathBuf;

const QUICK_SET: u64 = 32;
const PARAMETERS: &str =
    "table: &[u32], x: &mut [u32], y: &mut [u32], w: &mut [f64], m: usize, trips: u32, salt: u32";

fn setting(name: &str, default: u64) -> u64 {
    println!("cargo::rerun-if-env-changed={name}");
    std::env::var(name).map_or(default, |value| {
        value.parse().unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

fn main() -> std::io::Result<()> {
    let (first, count) = (setting("WARPWEFT_SEED", 0), setting("WARPWEFT_PROGRAMS", QUICK_SET));
    let (mut groups, mut twins, mut tests) = (String::new(), String::new(), String::new());
    for seed in first..first + count {
        for generator::Group { name, options, bodies: [body, twin] } in generator::program(seed) {
            groups += &format!(
                "command_group! {{\n{options}\npub fn {name}({PARAMETERS}) -> (u32, u32) {{\n{body}}}\n}}\n"
            );
            twins += &format!(
                "pub fn {name}({PARAMETERS}) -> (u32, u32) {{\nlet (mut x, mut y) = (x, y);\n{twin}}}\n"
            );
        }
        tests += &format!("check_program!(program_{seed});\n");
    }
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    for (name, text) in [("groups.rs", groups), ("twins.rs", twins), ("tests.rs", tests)] {
        // An untouched file keeps this script from running again.
        if std::fs::read_to_string(folder.join(name)).ok().as_ref() != Some(&text) {
            std::fs::write(folder.join(name), text)?;
        }
    }
    nvptx_builder::build(["groups"]);
    Ok(())
}
