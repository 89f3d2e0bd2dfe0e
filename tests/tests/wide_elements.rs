//! Elements of many words, which a GPU's warps store together.

use warpweft::{Buffer, Queue, Result};
use warpweft_tests::{AWKWARD_LENGTHS, each_plan, noise, on_both_devices, ptx_of};

mod kernels {
    use warpweft::prelude::*;

    pub fn stirred<const N: usize>(mut words: [u32; N]) -> [u32; N] {
        // Items take different times over it.
        for _ in 0..words[0] % 3 {
            words[N - 1] = words[N - 1].rotate_left(1);
        }
        core::array::from_fn(|k| words[(k + 1) % N] ^ k as u32)
    }

    command_group! {
        pub fn stir<const N: usize>(v: &mut [[u32; N]], bytes: &mut [[u8; 20]], trips: u32) {
            let (n, mut next) = (v.len(), temp::<[u32; N]>(v.len()));
            for _ in 0..trips {
                parallel_for(n, |i| {
                    next[i] = stirred(v[n - 1 - i]);
                    bytes[i][i % 20] += 1;
                });
                swap(v, next);
            }
        }

        pub fn stir_inside(u: &mut Grid2<[u32; 9]>) {
            let [height, width] = u.shape();
            parallel_for([1..height - 1, 1..width - 1], |p| u[p] = stirred(u[p]));
        }
    }

    instantiate!(stir<3>, stir<23>);
}

on_both_devices!(along_one_axis, inside_a_grid);

#[test]
fn a_warp_stores_through_shared_memory() {
    assert!(ptx_of::<kernels::stir_inside, _>().contains("staging[9216]"));
}

fn words<const N: usize>(i: usize) -> [u32; N] {
    std::array::from_fn(|k| noise(i * N + k))
}

fn along_one_axis(queue: &Queue) -> Result<()> {
    macro_rules! check {
        ($words:literal) => {
            for n in AWKWARD_LENGTHS.into_iter().filter(|n| *n < 100_000) {
                let twice = |i| kernels::stirred(kernels::stirred(words::<$words>(i)));
                let counted =
                    |i: usize| -> [u8; 20] { std::array::from_fn(|k| 2 * u8::from(k == i % 20)) };
                each_plan(queue, |plan| {
                    let (mut v, mut bytes) =
                        (Buffer::from_fn(n, words::<$words>), Buffer::zeroed(n));
                    queue.submit(kernels::stir(&mut v, &mut bytes, 2).plan(plan))?;
                    assert!(v.read()?.iter().copied().eq((0..n).map(twice)), "{n}");
                    assert!(bytes.read()?.iter().copied().eq((0..n).map(counted)), "{n}");
                    Ok(())
                })?;
            }
        };
    }
    check!(3);
    check!(23);
    Ok(())
}

fn inside_a_grid(queue: &Queue) -> Result<()> {
    for shape @ [height, width] in [[3, 3], [5, 34], [40, 71], [1003, 1030]] {
        let mut u = Buffer::from_fn(shape, |[y, x]| words(y * width + x));
        queue.submit(kernels::stir_inside(&mut u))?;
        let is_inside = |i: usize| {
            (1..height - 1).contains(&(i / width)) && (1..width - 1).contains(&(i % width))
        };
        let expected = |i| if is_inside(i) { kernels::stirred(words(i)) } else { words(i) };
        assert!(u.read()?.iter().copied().eq((0..height * width).map(expected)), "{shape:?}");
    }
    Ok(())
}
