// A count that is not known at submit cannot be checked against what the device can hold at once.

use warpweft::prelude::*;

command_group! {
    fn meet(count: &mut [u32]) {
        let n = count[0] as usize;
        concurrent(roles(n, |_| _ = signals(count).wait(1, 1)));
    }
}

fn main() {}
