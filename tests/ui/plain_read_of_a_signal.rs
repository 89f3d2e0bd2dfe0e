// A plain read may be hoisted out of the loop, which then never sees the other role's write.

use warpweft::prelude::*;

command_group! {
    fn poll(flag: &mut [u32]) {
        concurrent(roles(2, |i| {
            signals(flag).add(0, 1);
            while flag[0] < 2 {}
        }));
    }
}

fn main() {}
