// Nothing makes the item that sets the flag run before, or beside, the ones that wait for it.

use warpweft::prelude::*;

command_group! {
    fn relay(flag: &mut [u32]) {
        parallel_for(100_000, |i| _ = signals(flag).wait(0, i as u32));
    }
}

fn main() {}
