// Every work-item would get the whole buffer, and two could write one element.

use warpweft::prelude::*;

#[kernel]
fn count(i: Index, bins: &mut [u32]) {
    bins[i % 4] += 1;
}

fn main() {}
