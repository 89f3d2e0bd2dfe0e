//! Parts of a buffer, and fields of a struct, as resources of their own.

use warpweft::{Buffer, Colouring, Error, Queue, Result};
use warpweft_tests::{each_plan, noise, on_all_devices, on_both_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    #[derive(Args)]
    pub struct Particles<'a> {
        pub x: &'a [i32],
        pub v: &'a [i32],
        pub age: &'a [u32],
    }

    command_group! {
        pub fn halves(v: &mut [u32], at: usize) {
            let (low, high) = v.split_at(at);
            parallel_for(low.len(), |i| low[i] = i as u32);
            parallel_for(high.len(), |i| high[i] = 100 + i as u32);
        }

        pub fn mirror(v: &mut [u32], times: u32) -> u32 {
            let n = v.len();
            for _ in 0..times {
                let (low, high) = v.split_at(n / 2);
                parallel_for(low.len(), |i| low[i] += high[high.len() - 1 - i]);
                parallel_for(high.len(), |i| high[i] ^= low[i / 2]);
            }
            sum(n, |i| v[i])
        }

        pub fn paint(u: &mut Grid3<u32>, width: usize) {
            let (halo, core) = u.split_halo(width);
            parallel_for(halo, |p| halo[p] += 1);
            parallel_for(core, |p| core[p] += 2);
        }

        pub fn wrap_around(u: &mut Grid2<u32>) {
            let [height, width] = u.shape();
            let (halo, core) = u.split_halo(1);
            parallel_for(halo, |[y, x]| {
                halo[[y, x]] = core[[(y + height - 3) % (height - 2) + 1, (x + width - 3) % (width - 2) + 1]];
            });
        }

        pub fn checkers(u: &mut Grid2<u32>, reach: usize, sweeps: u32) {
            let [height, width] = u.shape();
            for _ in 0..sweeps {
                for (mine, rest) in u.colours(checkerboard([1..height, 0..width - reach])) {
                    parallel_for(mine, |[y, x]| mine[[y, x]] ^= rest[[y - 1, x]] / 2 + rest[[y, x + reach]] / 3);
                }
            }
        }

        pub fn listed(v: &mut [u32], lists: Colours, sweeps: u32) {
            let n = v.len();
            for _ in 0..sweeps {
                for (mine, rest) in v.colours(lists) {
                    parallel_for(mine, |i| mine[i] ^= rest[(i + 1) % n] / 2);
                }
            }
        }

        pub fn advance(ps: &mut Particles, steps: u32) {
            let n = ps.x.len();
            for _ in 0..steps {
                parallel_for(n, |i| ps.v[i] += ps.x[(i + 1) % n] - ps.x[i]);
                parallel_for(n, |i| ps.x[i] += ps.v[i]);
            }
        }

        pub fn unrelated(ps: &mut Particles) {
            parallel_for(ps.x.len(), |i| ps.x[i] = 1);
            parallel_for(ps.age.len(), |i| ps.age[i] = 2);
        }
    }
}

on_both_devices!(
    split_parts_start_at_zero,
    one_part_gathers_from_the_other,
    a_halo_and_its_core_cover_the_buffer,
    a_halo_is_filled_from_its_core,
    a_checkerboard_updates_in_place,
    a_field_is_gathered_while_another_is_written,
);
on_all_devices!(listed_colours_take_turns);

#[test]
fn disjoint_parts_have_no_edge() {
    for schedule in
        [kernels::halves::schedule(), kernels::paint::schedule(), kernels::unrelated::schedule()]
    {
        assert_eq!(schedule.stages.len(), 2, "{schedule}");
        assert!(schedule.nodes.iter().all(|node| node.after.is_empty()), "{schedule}");
    }
}

#[test]
fn lists_that_overlap_are_refused() {
    let problem = |lists: [[usize; 2]; 2]| Colouring::new(4, lists).unwrap_err().to_string();
    assert!(problem([[0, 1], [2, 1]]).contains("index 1 of colour 1 is already in colour 0"));
    assert!(problem([[0, 1], [2, 4]]).contains("index 4 of colour 1 is not below the length, 4"));
}

fn split_parts_start_at_zero(queue: &Queue) -> Result<()> {
    let mut v = Buffer::zeroed(5);
    queue.submit(kernels::halves(&mut v, 3))?;
    assert_eq!(v.read()?, [0, 1, 2, 100, 101]);
    assert_eq!(
        panic_of(queue.submit(kernels::halves(&mut v, 6)))?.message,
        "`v` is split past its end"
    );
    // The second part starts where wide accesses would be misaligned.
    let mut long = Buffer::zeroed(600_011);
    queue.submit(kernels::halves(&mut long, 1))?;
    assert!(long.read()?[1..].iter().copied().eq(100..600_110));
    Ok(())
}

fn one_part_gathers_from_the_other(queue: &Queue) -> Result<()> {
    for n in [2, 7, 1025, 140_003] {
        let mut expected: Vec<_> = (0..n).map(noise).collect();
        let (low, high) = expected.split_at_mut(n / 2);
        for _ in 0..3 {
            low.iter_mut().zip(high.iter().rev()).for_each(|(low, high)| *low += high);
            high.iter_mut().enumerate().for_each(|(i, high)| *high ^= low[i / 2]);
        }
        each_plan(queue, |plan| {
            let mut v = Buffer::from_fn(n, noise);
            let total = queue.submit(kernels::mirror(&mut v, 3).plan(plan))?.wait()?;
            assert!(v.read()? == expected, "{n} under {plan}");
            assert_eq!(total, expected.iter().copied().fold(0, u32::wrapping_add));
            Ok(())
        })?;
    }
    Ok(())
}

fn a_halo_and_its_core_cover_the_buffer(queue: &Queue) -> Result<()> {
    for (shape, width) in
        [([4, 5, 6], 0), ([4, 5, 6], 1), ([9, 3, 40], 2), ([50, 61, 72], 3), ([2, 2, 2], 9)]
    {
        let mut u = Buffer::zeroed(shape);
        queue.submit(kernels::paint(&mut u, width))?;
        let is_core =
            |p: [usize; 3]| (0..3).all(|axis| p[axis] >= width && p[axis] + width < shape[axis]);
        assert!(
            u.read()? == Buffer::from_fn(shape, |p| 1 + u32::from(is_core(p))).read()?,
            "{shape:?}"
        );
    }
    Ok(())
}

fn a_halo_is_filled_from_its_core(queue: &Queue) -> Result<()> {
    let mut u = Buffer::from_fn([4, 4], |[y, x]| (10 * y + x) as u32);
    queue.submit(kernels::wrap_around(&mut u))?;
    assert_eq!(u.read()?, [22, 21, 22, 21, 12, 11, 12, 11, 22, 21, 22, 21, 12, 11, 12, 11]);
    Ok(())
}

fn a_checkerboard_updates_in_place(queue: &Queue) -> Result<()> {
    for shape @ [height, width] in [[2, 2], [5, 8], [64, 33], [1101, 2050]] {
        let mut expected: Vec<_> = (0..height * width).map(noise).collect();
        for colour in [0, 1, 0, 1] {
            for (y, x) in (1..height).flat_map(|y| (0..width - 1).map(move |x| (y, x))) {
                if let (true, at) = ((y + x) % 2 == colour, y * width + x) {
                    expected[at] ^= expected[at - width] / 2 + expected[at + 1] / 3;
                }
            }
        }
        each_plan(queue, |plan| {
            let mut u = Buffer::from_fn(shape, |[y, x]| noise(y * width + x));
            queue.submit(kernels::checkers(&mut u, 1, 2).plan(plan))?;
            assert!(u.read()? == expected, "{shape:?} under {plan}");
            Ok(())
        })?;
    }
    let own_colour = queue.submit(kernels::checkers(&mut Buffer::zeroed([2, 5]), 2, 1))?.wait();
    assert!(panic_of(own_colour)?.message.ends_with("is in another part of the buffer"));
    Ok(())
}

fn listed_colours_take_turns(queue: &Queue) -> Result<()> {
    for n in [4, 400, 100_000] {
        // Each fourth element has no colour.
        let lists = [2, 0, 1].map(|first| (first..n).step_by(4).rev());
        let mut expected: Vec<_> = (0..n).map(noise).collect();
        for i in [&lists, &lists].into_iter().flatten().cloned().flatten() {
            expected[i] ^= expected[(i + 1) % n] / 2;
        }
        let colouring = Colouring::new(n, lists)?;
        each_plan(queue, |plan| {
            let mut v = Buffer::from_fn(n, noise);
            queue.submit(kernels::listed(&mut v, &colouring, 2).plan(plan))?;
            assert!(v.read()? == expected, "{n} under {plan}");
            Ok(())
        })?;
        let short = queue.submit(kernels::listed(&mut Buffer::zeroed(n - 1), &colouring, 1));
        assert!(matches!(short, Err(Error::Length(_))), "{short:?}");
    }
    let neighbours = Colouring::new(3, [[0, 1]])?;
    let panic =
        panic_of(queue.submit(kernels::listed(&mut Buffer::zeroed(3), &neighbours, 1))?.wait())?;
    assert_eq!(panic.message, "the index 1 is in another part of the buffer");
    Ok(())
}

fn a_field_is_gathered_while_another_is_written(queue: &Queue) -> Result<()> {
    each_plan(queue, |plan| {
        let mut ps = kernels::ParticlesBuffers {
            x: vec![0, 3, 9].into(),
            v: Buffer::zeroed(3),
            age: vec![7].into(),
        };
        queue.submit(kernels::advance(&mut ps, 2).plan(plan))?;
        assert_eq!((ps.x.read()?, ps.v.read()?), (&[12, 6, -6][..], &[9, -3, -6][..]));
        queue.submit(kernels::unrelated(&mut ps))?;
        assert_eq!((ps.x.read()?, ps.age.read()?), (&[1; 3][..], &[2][..]));
        Ok(())
    })
}
