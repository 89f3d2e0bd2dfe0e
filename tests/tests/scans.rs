//! Reductions with a user's operator, scans and compaction.

use warpweft::{Buffer, Queue, Reduce, Result};
use warpweft_tests::{AWKWARD_LENGTHS, each_plan, noise, on_both_devices, panic_of};

use kernels::{Affine, Best};

mod kernels {
    use warpweft::prelude::*;

    /// The greatest value, and the first index that has it.
    #[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    pub struct Best(pub f64, pub usize);

    impl Reduce for Best {
        const IDENTITY: Self = Self(f64::NEG_INFINITY, usize::MAX);

        fn combine(self, other: Self) -> Self {
            if (other.0, self.1) > (self.0, other.1) { other } else { self }
        }
    }

    /// A factor and an addend. The order of these matters.
    #[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    pub struct Affine(pub u32, pub u32);

    impl Reduce for Affine {
        const IDENTITY: Self = Self(1, 0);

        fn combine(self, then: Self) -> Self {
            Self(self.0.wrapping_mul(then.0), self.1.wrapping_mul(then.0).wrapping_add(then.1))
        }
    }

    command_group! {
        pub fn best(x: &[u32], by_team: &mut [Best]) -> Best {
            teams(1, 64, |i, team| by_team[i] = team.reduce(0..x.len(), |k| Best(f64::from(x[k] % 1000), k)));
            reduce(x.len(), |i| Best(f64::from(x[i] % 1000), i))
        }

        pub fn running(x: &[u32], before: &mut [u32], up_to: &mut [Affine]) -> (u32, Affine) {
            let total = scan(x.len(), before, |i| x[i]);
            (total, inclusive_scan(x.len(), up_to, |i| Affine(x[i] | 1, i as u32)))
        }

        pub fn running_floats(x: &[u32], sums: &mut [f32]) {
            inclusive_scan(x.len(), sums, |i| x[i] as f32 / 3.0);
        }

        /// Drops the multiples of 2, 3, 4 and so on from `v`, and returns how many values are left.
        pub fn sieve(v: &mut [u32], up_to: u32) -> usize {
            let mut left = v.len();
            for factor in 2..up_to {
                let mut kept = temp::<u32>(v.len());
                left = compact(left, kept, |i| (!v[i].is_multiple_of(factor)).then_some(v[i]));
                parallel_for(left, |i| v[i] = kept[i]);
            }
            left
        }

        pub fn positions(x: &[u32], found: &mut [u64], below: u32) -> usize {
            compact(x.len(), found, |i| (below / x[i] > 0).then_some(i as u64))
        }
    }
}

on_both_devices!(
    a_struct_is_reduced,
    scans_keep_their_order,
    a_scan_of_floats_is_the_same_every_time,
    a_count_sizes_later_steps,
    a_compaction_can_fail,
);

fn lengths() -> impl Iterator<Item = usize> {
    // The last has a third level of tiles on a GPU.
    AWKWARD_LENGTHS.into_iter().chain([4096, 8192, 9_000_001])
}

fn a_struct_is_reduced(queue: &Queue) -> Result<()> {
    for n in AWKWARD_LENGTHS {
        let expected =
            (0..n).map(|i| Best(f64::from(noise(i) % 1000), i)).fold(Best::IDENTITY, Best::combine);
        let mut by_team = Buffer::zeroed(1);
        let best = queue.submit(kernels::best(&Buffer::from_fn(n, noise), &mut by_team))?.wait()?;
        assert_eq!([best, by_team.read()?[0]], [expected; 2]);
    }
    Ok(())
}

fn scans_keep_their_order(queue: &Queue) -> Result<()> {
    for n in lengths() {
        let (x, mut totals) = (Buffer::from_fn(n, noise), (0u32, Affine::IDENTITY));
        let expected: (Vec<_>, Vec<_>) = (0..n)
            .map(|i| {
                let before = totals.0;
                totals = (
                    before.wrapping_add(noise(i)),
                    totals.1.combine(Affine(noise(i) | 1, i as u32)),
                );
                (before, totals.1)
            })
            .unzip();
        each_plan(queue, |plan| {
            let (mut before, mut up_to) = (Buffer::zeroed(n), Buffer::zeroed(n));
            assert_eq!(
                queue.submit(kernels::running(&x, &mut before, &mut up_to).plan(plan))?.wait()?,
                totals
            );
            assert!(
                before.read()? == expected.0 && up_to.read()? == expected.1,
                "{n} under {plan}"
            );
            Ok(())
        })?;
    }
    Ok(())
}

fn a_scan_of_floats_is_the_same_every_time(queue: &Queue) -> Result<()> {
    let n = 2_000_003;
    let (x, mut first, mut again) =
        (Buffer::from_fn(n, noise), Buffer::zeroed(n), Buffer::zeroed(n));
    queue.submit(kernels::running_floats(&x, &mut first))?;
    let exact: f64 = (0..n).map(|i| f64::from(noise(i)) / 3.0).sum();
    assert!((f64::from(first.read()?[n - 1]) / exact - 1.0).abs() < 1e-4);
    for _ in 0..10 {
        queue.submit(kernels::running_floats(&x, &mut again))?;
        assert!(first.read()? == again.read()?);
    }
    Ok(())
}

fn a_count_sizes_later_steps(queue: &Queue) -> Result<()> {
    for n in lengths() {
        let expected: Vec<_> =
            (0..n).map(noise).filter(|value| (2..6).all(|factor| value % factor != 0)).collect();
        let mut v = Buffer::from_fn(n, noise);
        let left = queue.submit(kernels::sieve(&mut v, 6))?.wait()?;
        assert!(v.read()?[..left] == expected, "{n}");
    }
    Ok(())
}

fn a_compaction_can_fail(queue: &Queue) -> Result<()> {
    let mut x = Buffer::from_fn(100_000, |i| 100_000 - i as u32);
    let full = panic_of(queue.submit(kernels::positions(&x, &mut Buffer::zeroed(2), 3))?.wait())?;
    assert_eq!(full.message, "`compact` keeps more values than its output has elements");
    x.write()?[5] = 0;
    let failed = panic_of(queue.submit(kernels::positions(&x, &mut Buffer::zeroed(3), 3))?.wait())?;
    assert_eq!(failed.item, Some(5));
    x.write()?[5] = 1;
    let mut found = Buffer::from(vec![9; 4]);
    assert_eq!(queue.submit(kernels::positions(&x, &mut found, 2))?.wait()?, 3);
    assert_eq!(found.read()?, [5, 99_998, 99_999, 9]);
    Ok(())
}
