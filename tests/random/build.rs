//! Writes the random programs: `WARPWEFT_PROGRAMS` of them, with seeds from `WARPWEFT_SEED` on.

#[path = "generator/files.rs"]
mod files;
mod generator;

const QUICK_SET: u64 = 32;
const PARAMETERS: &str =
    "table: &[u32], x: &mut [u32], y: &mut [u32], w: &mut [f64], m: usize, trips: u32, salt: u32";

fn main() -> std::io::Result<()> {
    let (mut groups, mut twins, mut tests) = (String::new(), String::new(), String::new());
    for seed in files::seeds("WARPWEFT_PROGRAMS", QUICK_SET) {
        let program = generator::program(seed);
        let plans = program.last().into_iter().flat_map(|group| &group.plans);
        let plans: String = plans.map(|plan| format!(", {plan}")).collect();
        for generator::Group { name, options, bodies: [body, twin], .. } in program {
            groups += &format!(
                "command_group! {{\n{options}\npub fn {name}({PARAMETERS}) -> (u32, u32) {{\n{body}}}\n}}\n"
            );
            twins += &format!(
                "pub fn {name}({PARAMETERS}) -> (u32, u32) {{\nlet (mut x, mut y) = (x, y);\n{twin}}}\n"
            );
        }
        tests += &format!("check_program!(program_{seed}{plans});\n");
    }
    files::write([("groups.rs", groups), ("twins.rs", twins), ("tests.rs", tests)])?;
    nvptx_builder::build(["groups"]);
    Ok(())
}
