//! Programs that go wrong if a load moves above what makes it right. `tests/bodies/` has random ones.

use warpweft::{Buffer, Command, Queue, Result};
use warpweft_tests::{each_plan, on_all_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    #[inline(always)]
    fn word(bytes: &[u8], at: usize) -> u32 {
        let Ok(word) = bytemuck::try_from_bytes(&bytes[at..at + 4]) else { panic!("misaligned") };
        *word
    }

    command_group! {
        pub fn root_weights(up: &[u32], weight: &[u32]) -> u32 {
            sum(up.len(), |i| {
                let mut j = i;
                while up[j] as usize != j {
                    j = up[j] as usize;
                }
                weight[j]
            })
        }

        pub fn cast(bytes: &[u8], w: &[u32], out: &mut [u32], at: usize) {
            parallel_for(out.len(), |i| out[i] = w[w[i] as usize] ^ word(bytes, at + 4 * i));
        }

        pub fn cast_in_a_row(bytes: &[u8], w: &[u32], out: &mut [u32], at: usize) {
            parallel_for(out.len(), |i| {
                out[i] = (0..w.len()).map(|k| w[w[k] as usize] ^ word(bytes, at + 4 * k)).sum();
            });
        }
    }
}

on_all_devices!(a_load_after_a_loop_uses_its_last_index, a_load_stays_below_a_test_of_alignment);

fn a_load_after_a_loop_uses_its_last_index(queue: &Queue) -> Result<()> {
    let [up, weight] = [vec![0, 0, 1, 2], vec![1, 10, 100, 1000]].map(Buffer::from);
    each_plan(queue, |plan| {
        assert_eq!(queue.submit(kernels::root_weights(&up, &weight).plan(plan))?.wait()?, 4);
        Ok(())
    })
}

fn a_load_stays_below_a_test_of_alignment(queue: &Queue) -> Result<()> {
    let (bytes, w) = (Buffer::from(vec![0; 64]), Buffer::from(vec![5; 8]));
    type Group =
        for<'a> fn(&'a Buffer<u8>, &'a Buffer<u32>, &'a mut Buffer<u32>, usize) -> Command<'a>;
    let groups: [(Group, u32); 2] = [
        (|bytes, w, out, at| kernels::cast(bytes, w, out, at), 5),
        (|bytes, w, out, at| kernels::cast_in_a_row(bytes, w, out, at), 40),
    ];
    for (group, right) in groups {
        let panic = panic_of(queue.submit(group(&bytes, &w, &mut Buffer::zeroed(8), 1))?.wait())?;
        assert_eq!(panic.message, "misaligned");
        let mut out = Buffer::zeroed(8);
        queue.submit(group(&bytes, &w, &mut out, 4))?;
        assert_eq!(out.read()?, [right; 8]);
    }
    Ok(())
}
