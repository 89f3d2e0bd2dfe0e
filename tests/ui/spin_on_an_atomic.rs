// The item that holds the lock may be waiting for this one's place on the GPU.

use warpweft::prelude::*;

use core::sync::atomic::Ordering::Acquire;

command_group! {
    fn lock(flag: &mut [u32], n: usize) {
        parallel_for(n, |_| while order_dependent(flag)[0].swap(1, Acquire) != 0 {});
    }
}

fn main() {}
