//! Recursion gives the right result, or on a GPU an error that names the stack.

use warpweft::{Buffer, Queue, Result};
use warpweft_tests::{is_gpu, noise, on_all_devices, on_both_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    pub fn tree(k: usize, depth: u32, x: &[u32]) -> u32 {
        if depth == 0 {
            return x[k % x.len()];
        }
        let left = tree(k + 1, depth - 1, x);
        match x[k % x.len()] % 64 {
            0 => left ^ tree(k + 7, depth / 64, x),
            _ => left.rotate_left(3) ^ x[k % x.len()],
        }
    }

    pub struct Walk(pub fn(&Walk, u32) -> u32);

    pub fn down(walk: &Walk, depth: u32) -> u32 {
        if depth == 0 { 1 } else { walk.0(walk, depth - 1).rotate_left(1) ^ depth }
    }

    /// Takes 4 KiB or more for each level.
    pub fn padded_depth(depth: u32) -> u32 {
        let room = core::hint::black_box([depth; 1024]);
        if depth == 0 { 0 } else { padded_depth(depth - 1) + room[depth as usize % 1024] / depth }
    }

    command_group! {
        pub fn recurse(x: &[u32], out: &mut [u32], depth: u32) {
            parallel_for(out.len(), |i| out[i] = tree(i, depth, x));
        }

        #[stack(32768)]
        pub fn recurse_far(x: &[u32], out: &mut [u32], depth: u32) {
            parallel_for(out.len(), |i| out[i] = tree(i, depth, x));
        }

        pub fn by_pointer(depth: u32) -> u32 {
            single_task(|| down(core::hint::black_box(&Walk(down)), depth))
        }

        pub fn sort(x: &mut [u32]) {
            single_task(|| x.sort_unstable());
        }

        pub fn in_a_host_task(depth: u32) -> u32 {
            host_task(|| -> u32 { padded_depth(depth) })
        }

        pub fn in_a_role(out: &mut [u32], depth: u32) {
            concurrent(role(|| out[0] = padded_depth(depth)));
        }
    }
}

on_all_devices!(recursion_fits_or_is_an_error);
on_both_devices!(a_long_slice_is_sorted, the_hosts_threads_have_a_large_stack);

fn recursion_fits_or_is_an_error(queue: &Queue) -> Result<()> {
    let values: Vec<_> = (0..100).map(noise).collect();
    let right = |depth| (0..40).map(|i| kernels::tree(i, depth, &values)).collect::<Vec<_>>();
    let x = Buffer::from(&values[..]);
    if is_gpu(queue) {
        let direct = queue.submit(kernels::recurse(&x, &mut Buffer::zeroed(40), 5000))?.wait();
        let indirect = queue.submit(kernels::by_pointer(5000))?.wait();
        for panic in [panic_of(direct)?, panic_of(indirect)?] {
            assert!(panic.message.contains("#[stack(") && panic.file == file!(), "{panic}");
        }
    }
    let mut out = Buffer::zeroed(40);
    queue.submit(kernels::recurse(&x, &mut out, 60))?;
    assert_eq!(out.read()?, right(60));
    queue.submit(kernels::recurse_far(&x, &mut out, 300))?;
    assert_eq!(out.read()?, right(300));
    let walk = kernels::Walk(kernels::down);
    assert_eq!(queue.submit(kernels::by_pointer(30))?.wait()?, kernels::down(&walk, 30));
    Ok(())
}

fn a_long_slice_is_sorted(queue: &Queue) -> Result<()> {
    let mut right: Vec<_> = (0..100_000).map(noise).collect();
    let mut x = Buffer::from(&right[..]);
    queue.submit(kernels::sort(&mut x))?;
    right.sort_unstable();
    assert!(x.read()? == right);
    Ok(())
}

fn the_hosts_threads_have_a_large_stack(queue: &Queue) -> Result<()> {
    assert_eq!(queue.submit(kernels::in_a_host_task(1000))?.wait()?, 1000);
    let mut out = Buffer::zeroed(1);
    let outcome = queue.submit(kernels::in_a_role(&mut out, 1000))?.wait();
    match is_gpu(queue) {
        true => assert!(panic_of(outcome)?.message.contains("#[stack(")),
        false => assert_eq!(out.read()?, [1000]),
    }
    Ok(())
}
