//! A driver that fails, and one that lacks features. Each test has a process of its own.

mod failures;
mod features;
mod scenario;

use warpweft_tests::library::fill_words;

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        /// Reverses `x` and adds one, until its first element reaches `goal`.
        pub fn climb(x: &mut [u32], goal: u32) {
            let (n, mut next) = (x.len(), temp::<u32>(x.len()));
            while min(n, |i| x[i]) < goal {
                for _ in 0..100 {
                    parallel_for(n, |i| next[i] = x[n - 1 - i] + 1);
                    swap(x, next);
                }
            }
        }

        pub fn add(x: &mut [u32], with: &[u32]) {
            parallel_for(x.len(), |i| x[i] += with[i]);
        }

        pub fn add_on_the_host(x: &mut [u32]) {
            let n = x.len();
            parallel_for(n, |i| x[i] += 1);
            let first = host_task(|| -> u32 { x[0] });
            parallel_for(n, |i| x[i] += first);
        }

        pub fn check(x: &[u32]) {
            parallel_for(x.len(), |i| assert!(x[i] == 0, "it is {}", x[i]));
        }

        pub fn meet(out: &mut [u32]) {
            let mut line = temp::<u32>(1);
            concurrent(
                role(|| signals(line).set(0, 7)),
                roles(out.len(), |i| out[i] = signals(line).wait(0, 1)),
            );
        }
    }

    #[expect(unsafe_code, reason = "foreign steps cannot be checked")]
    pub mod foreign {
        use warpweft::prelude::*;

        command_group! {
            pub fn ones(x: &mut [u32]) {
                let n = x.len();
                // SAFETY: it has `n` elements.
                unsafe { foreign(|stream| crate::fill_words(stream, writes(x), 1, n)) }
            }
        }
    }
}
