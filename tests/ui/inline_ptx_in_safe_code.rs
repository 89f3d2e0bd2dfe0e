// Inline PTX can do anything.

use warpweft::prelude::*;

#[kernel]
fn stop() {
    warpweft::ptx!(("trap;") else {});
}

fn main() {}
