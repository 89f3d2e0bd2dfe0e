// The GPU's build cannot see into a host task, and could take its result for another type.

use warpweft::prelude::*;

command_group! {
    fn ask(v: &mut [u32]) {
        let answer = host_task(|| 42);
        fill(v, answer);
    }
}

fn main() {}
