//! Printing, assertions with values, the clock, and inline PTX.

use warpweft::{Buffer, Queue, Result};
use warpweft_tests::programs::in_own_process;
use warpweft_tests::{is_gpu, on_both_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    #[kernel]
    #[expect(unsafe_code, reason = "inline PTX")]
    pub fn reverse_bits(x: &mut u32) {
        let reversed;
        // SAFETY: only reads and writes its operands.
        unsafe {
            warpweft::ptx!(("brev.b32 {}, {};", out(reg32) reversed, in(reg32) *x) else { reversed = x.reverse_bits() });
        }
        *x = reversed;
    }

    fn next_tick() -> u64 {
        let start = warpweft::clock();
        while warpweft::clock() == start {}
        (warpweft::clock() - start).as_nanos() as u64
    }

    command_group! {
        pub fn report(x: &[f64]) {
            parallel_for(x.len(), |i| warpweft::println!("item {i} has {:.2}, 100%s {:?}", x[i], [x[i] as f32]));
        }

        pub fn compare(x: &[f64], limit: f64) {
            parallel_for(x.len(), |i| assert_eq!(x[i].min(limit), x[i], "{:.30e} is too large", x[i]));
        }

        /// Each item may go by its own clock, and the team by what they agree on.
        pub fn time_a_phase(nanoseconds: &mut [u64]) {
            teams(nanoseconds.len(), 64, |i, team| {
                while nanoseconds[i] < 1000 {
                    nanoseconds[i] += team.max(0..64, |_| next_tick());
                }
            });
        }

        pub fn look_around(places: &mut [u32], nanoseconds: &mut [u64]) {
            parallel_for(places.len(), |i| {
                places[i] = warpweft::multiprocessor();
                nanoseconds[i] = next_tick();
            });
        }
    }
}

on_both_devices!(
    a_step_prints,
    an_assertion_shows_floats,
    a_step_knows_its_place_and_time,
    inline_ptx_runs
);

#[test]
#[cfg(debug_assertions)]
fn a_debug_build_has_the_users_lines() {
    let ptx = warpweft_tests::ptx_of::<kernels::reverse_bits, _>();
    let (before, _) = ptx.split_once("brev.b32").unwrap();
    let line: usize =
        before.rsplit_once(".loc 1 ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
    assert!(include_str!("debugging.rs").lines().nth(line - 1).unwrap().contains("brev.b32"));
    assert!(
        ptx.contains(&format!(".file 1 \"{}/tests/debugging.rs\"", env!("CARGO_MANIFEST_DIR")))
    );
}

/// Runs itself in a process of its own, since a GPU prints past the harness.
fn a_step_prints(queue: &Queue) -> Result<()> {
    let print = || queue.submit(kernels::report(&vec![0.125, -1e10].into()))?.wait();
    let name = format!("a_step_prints::{}", if is_gpu(queue) { "gpu" } else { "cpu" });
    let Some(text) = in_own_process(&name, "", print) else { return Ok(()) };
    for line in
        ["item 0 has 0.12, 100%s [0.125]\n", "item 1 has -10000000000.00, 100%s [-10000000000.0]\n"]
    {
        assert_eq!(text.matches(line).count(), 1, "{text}");
    }
    Ok(())
}

fn an_assertion_shows_floats(queue: &Queue) -> Result<()> {
    let x = Buffer::from_fn(5000, |i| if i == 4321 { 1e23 } else { 0.1 });
    let message = panic_of(queue.submit(kernels::compare(&x, 0.3))?.wait())?.message;
    let expected = "9.999999999999999161139200000000e22 is too large\n  left: 0.3\n right: 1e23";
    assert!(message.ends_with(expected), "{message}");
    queue.submit(kernels::compare(&x, 1e30))?.wait()
}

fn a_step_knows_its_place_and_time(queue: &Queue) -> Result<()> {
    let (mut places, mut nanoseconds) = (Buffer::zeroed(100_000), Buffer::zeroed(100_000));
    queue.submit(kernels::look_around(&mut places, &mut nanoseconds))?;
    assert!(nanoseconds.read()?.iter().all(|time| (1..60_000_000_000).contains(time)));
    let places = places.read()?;
    assert!(!is_gpu(queue) || places.iter().any(|place| *place != places[0]));
    let mut totals = Buffer::zeroed(3);
    queue.submit(kernels::time_a_phase(&mut totals))?;
    assert!(totals.read()?.iter().all(|total| *total >= 1000));
    Ok(())
}

fn inline_ptx_runs(queue: &Queue) -> Result<()> {
    let mut x = Buffer::from(vec![1, 6]);
    queue.submit(kernels::reverse_bits::over(2, &mut x))?;
    assert_eq!(x.read()?, [1 << 31, 3 << 29]);
    Ok(())
}
