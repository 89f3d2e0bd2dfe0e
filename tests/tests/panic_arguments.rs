//! A panic shows the values that it was given, wherever they were. A GPU formats most messages after
//! the kernel has ended, when its stack and its shared memory are gone.

use warpweft::{Buffer, Queue, Result};
use warpweft_tests::{on_all_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    /// Pairs within pairs, which stay in registers where an array might not.
    trait Halves {
        fn fold(self, total: u32) -> u32;
    }

    impl Halves for u32 {
        #[inline(always)]
        fn fold(self, total: u32) -> u32 {
            total.wrapping_mul(self | 1).rotate_left(3)
        }
    }

    impl<T: Halves> Halves for (T, T) {
        #[inline(always)]
        fn fold(self, total: u32) -> u32 {
            self.0.fold(self.1.fold(total))
        }
    }

    macro_rules! doubled {
        ($next:ident) => { $next() };
        ($next:ident twice $($more:tt)*) => { (doubled!($next $($more)*), doubled!($next $($more)*)) };
    }

    /// It spills more than all the stack that formatting is given.
    #[inline(always)]
    fn spilling(x: &[u32], at: usize) -> u32 {
        let (mut state, own) = (x[0], [x[at], x[at + 1]]);
        let mut next = || {
            state = state.wrapping_mul(state).wrapping_add(own[0]);
            state
        };
        let held = doubled!(next twice twice twice twice twice twice twice twice twice twice);
        assert_eq!(own[usize::from(state == 1)], own[1]);
        held.fold(state)
    }

    command_group! {
        pub fn in_shared_memory(x: &[u32], out: &mut [u32]) {
            teams(out.len(), 32, |i, team| {
                let copy = team.shared::<u32>(4096, |k| x[k]);
                team.each((), |k, ()| if k == 3 { assert_eq!(copy[4000 - k], copy[4001 - k]) });
                out[i] = copy[0];
            });
        }

        pub fn on_the_stack(x: &[u32], at: usize) {
            single_task(|| {
                let own: [u32; 64] = core::array::from_fn(|k| x[3997 + k]);
                assert_eq!(own[at], own[at + 1]);
            });
        }

        pub fn in_a_buffer(x: &[u32], at: usize) {
            single_task(|| assert_eq!(x[at], x[at + 1]));
        }

        pub fn after_spills(x: &[u32], at: usize, out: &mut [u32]) {
            single_task(|| out[0] = spilling(x, at));
        }

        /// The next submission may have the same memory.
        pub fn in_a_temp(x: &[u32], at: usize) {
            let mut own = temp::<u32>(x.len());
            copy(x, own);
            single_task(|| assert_eq!(own[at], own[at + 1]));
        }
    }
}

on_all_devices!(both_sides_are_shown);

fn both_sides_are_shown(queue: &Queue) -> Result<()> {
    let numbered = || (0..4096).collect::<Buffer<u32>>();
    // Each input is dropped before its panic is asked for.
    let events = [
        queue.submit(kernels::in_shared_memory(&numbered(), &mut Buffer::zeroed(1)))?,
        queue.submit(kernels::on_the_stack(&numbered(), 0))?,
        queue.submit(kernels::in_a_buffer(&numbered(), 3997))?,
        queue.submit(kernels::after_spills(&numbered(), 3997, &mut Buffer::zeroed(1)))?,
        queue.submit(kernels::in_a_temp(&numbered(), 3997))?,
    ];
    for event in events {
        let message = panic_of(event.wait())?.message;
        assert_eq!(message, "assertion `left == right` failed\n  left: 3997\n right: 3998");
    }
    Ok(())
}
