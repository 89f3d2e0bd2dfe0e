//! Writes the random bodies of steps: `WARPWEFT_BODIES` of them, with seeds from `WARPWEFT_SEED` on.

#[path = "../random/generator/files.rs"]
mod files;
mod generator;

const QUICK_SET: u64 = 32;
const PARAMETERS: &str = "data: Data, x: &mut [u32], y: &mut [u32], mode: u32, skew: u32";

fn main() -> std::io::Result<()> {
    let (mut groups, mut tests) = (String::new(), String::new());
    for seed in files::seeds("WARPWEFT_BODIES", QUICK_SET) {
        let (body, size) = (generator::body(seed), [4, 32, 64, 128][seed as usize % 4]);
        // `twin.rs` says the same in serial Rust.
        groups += &format!(
            "#[inline(always)]
pub fn body_{seed}<X: Words + ?Sized>(i: usize, data: Data, x: &X, skew: u32) -> u32 {{
{body}}}

command_group! {{
    pub fn stages_{seed}({PARAMETERS}) -> u32 {{
        let (n, mut total) = (x.len(), 0u32);
        parallel_for(n, |i| x[i] = mix(x[i], 1));
        if mode == 0 {{
            parallel_for(n, |i| y[i] = body_{seed}(i, data, x, skew));
        }} else if mode == 1 {{
            total = sum(n, |i| body_{seed}(i, data, x, skew));
        }} else {{
            teams(n.min(TEAMS), {size}, |t, team| {{
                let mut copy = team.shared::<u32>(n, |k| x[k]);
                let part = team.sum(t * n / TEAMS..(t + 1) * n / TEAMS, |i| body_{seed}(i, data, &*copy, skew));
                let before = team.max(0..n, |k| copy[n - 1 - k] ^ part);
                team.update(&mut copy, |_, word| *word = mix(*word, before));
                y[t] = team.sum(0..n, |k| mix(copy[n - 1 - k], k as u32));
            }});
        }}
        total
    }}

    #[without(bundles)]
    pub fn trips_{seed}({PARAMETERS}) -> u32 {{
        let n = x.len();
        for _ in 0..mode {{
            parallel_for(n, |i| y[i] = body_{seed}(i, data, x, skew));
            parallel_for(n, |i| x[i] = mix(x[i], y[i]));
        }}
        mode
    }}
}}
"
        );
        tests += &format!("check_body!(body_{seed}, stages_{seed}, trips_{seed});\n");
    }
    files::write([("groups.rs", groups), ("tests.rs", tests)])?;
    nvptx_builder::build(["groups"]);
    Ok(())
}
