//! Buffers and ranges with several axes, and views of them.

use warpweft::schedule::Work;
use warpweft::{Buffer, Error, Plan, Queue, Result};
use warpweft_tests::{each_plan, is_gpu, noise, on_both_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    #[kernel]
    pub fn label([z, y, x]: Index3, cell: &mut [u32; 3]) {
        *cell = [z as u32, y as u32, x as u32];
    }

    command_group! {
        pub fn diffuse(u: &mut Grid2<u32>, sweeps: u32) -> u32 {
            let [height, width] = u.shape();
            let inner = [1..height - 1, 1..width - 1];
            for _ in 0..sweeps {
                let mut next = temp::<u32>(u.shape());
                parallel_for(inner, |[y, x]| next[[y, x]] = u[[y - 1, x]] ^ u[[y + 1, x]] ^ u[[y, x - 1]].midpoint(u[[y, x + 1]]));
                parallel_for(inner, |p| u[p] = next[p]);
            }
            sum(u.shape(), |p| u[p])
        }

        pub fn mark(v: &mut [u32], u: &mut Grid3<u32>, start: usize, end: usize) {
            parallel_for(start..end, |i| v[i] = i as u32);
            parallel_for([start..end, 0..2, 1..=start], |p| u[p] += 1);
        }

        pub fn peek(u: &Grid2<u32>, out: &mut Grid2<u32>, across: usize) {
            parallel_for(out.shape(), |[y, x]| out[[y, x]] = u[[y, x + across]]);
        }

        pub fn views(v: &mut [u32], rows: &mut Grid2<u32>, tiles: &mut Grid2<u32>, size: usize) {
            parallel_for(v.len().div_ceil(size), |i| v.chunk_mut(i, size).reverse());
            parallel_for(rows.shape()[0], |y| rows.row_mut(y).rotate_left(1));
            let [height, width] = tiles.shape();
            parallel_for([height.div_ceil(2), width.div_ceil(size)], |p| {
                let tile = tiles.tile_mut(p, [2, size]);
                let [height, width] = tile.shape();
                tile[[height - 1, width - 1]] = tile.len() as u32;
            });
        }

        pub fn huge(side: usize) -> u32 {
            sum([side, side], |_| 1)
        }
    }
}

on_both_devices!(
    a_kernel_gets_each_index,
    a_stencil_matches_serial_rust,
    a_range_starts_anywhere,
    each_axis_is_checked,
    views_are_ragged_at_an_edge,
    too_many_items_are_refused,
);

fn a_kernel_gets_each_index(queue: &Queue) -> Result<()> {
    for shape in [[0, 3, 3], [1, 1, 1], [3, 5, 7], [67, 2, 129], [130, 101, 99]] {
        let mut cells = Buffer::zeroed(shape);
        queue.submit(kernels::label::over(shape, &mut cells))?;
        assert!(cells.read()? == Buffer::from_fn(shape, |p| p.map(|axis| axis as u32)).read()?);
    }
    Ok(())
}

fn a_stencil_matches_serial_rust(queue: &Queue) -> Result<()> {
    for (shape @ [height, width], sweeps) in
        [([1, 1], 2), ([3, 3], 1), ([9, 31], 0), ([33, 17], 7), ([130, 257], 4), ([1027, 1301], 3)]
    {
        let start: Vec<_> = (0..height * width).map(noise).collect();
        let mut expected = start.clone();
        for _ in 0..sweeps {
            let old = expected.clone();
            for at in (1..height - 1).flat_map(|y| y * width + 1..(y + 1) * width - 1) {
                expected[at] =
                    old[at - width] ^ old[at + width] ^ ((old[at - 1] + old[at + 1]) / 2);
            }
        }
        each_plan(queue, |plan| {
            let mut u = Buffer::from_fn(shape, |[y, x]| start[y * width + x]);
            let total = queue.submit(kernels::diffuse(&mut u, sweeps).plan(plan))?.wait()?;
            assert!(u.read()? == expected, "{shape:?} under {plan}");
            assert_eq!(total, expected.iter().copied().fold(0, u32::wrapping_add));
            Ok(())
        })?;
    }
    let mut small = Buffer::zeroed([40, 40]);
    let plan = queue.explain(kernels::diffuse(&mut small, 100))?.chosen;
    assert_eq!(matches!(plan, Plan::Block | Plan::Resident), is_gpu(queue), "{plan}");
    Ok(())
}

#[test]
fn a_stencil_is_renamed_into_one_stage() {
    let schedule = kernels::diffuse::schedule();
    let is_one_stage = |work: &Work| matches!(work, Work::Loop { body, .. } if body.len() == 1);
    assert!(schedule.nodes.iter().any(|node| is_one_stage(&node.work)), "{schedule}");
}

fn a_range_starts_anywhere(queue: &Queue) -> Result<()> {
    for (start, end) in [(2, 5), (3, 3), (4, 1)] {
        let (mut v, mut u) = (Buffer::zeroed(6), Buffer::zeroed([5, 3, 5]));
        queue.submit(kernels::mark(&mut v, &mut u, start, end))?;
        let is_in = |i| (start..end).contains(&i);
        assert_eq!(v.read()?, Buffer::from_fn(6, |i| if is_in(i) { i as u32 } else { 0 }).read()?);
        let marks =
            |[z, y, x]: [usize; 3]| u32::from(is_in(z) && y < 2 && (1..=start).contains(&x));
        assert_eq!(u.read()?, Buffer::from_fn(u.shape(), marks).read()?);
    }
    let past =
        queue.submit(kernels::mark(&mut Buffer::zeroed(9), &mut Buffer::zeroed([5, 3, 5]), 2, 6));
    assert!(matches!(past, Err(Error::Length(_))), "{past:?}");
    Ok(())
}

fn each_axis_is_checked(queue: &Queue) -> Result<()> {
    let (u, mut out) = (Buffer::zeroed([3, 4]), Buffer::zeroed([1, 2]));
    queue.submit(kernels::peek(&u, &mut out, 2))?.wait()?;
    let panic = panic_of(queue.submit(kernels::peek(&u, &mut out, 3))?.wait())?;
    assert_eq!(panic.message, "index out of bounds: the shape is [3, 4] but the index is [0, 4]");
    assert_eq!(panic.item, Some(1));
    // Its lower half alone would be inside.
    panic_of(queue.submit(kernels::peek(&u, &mut out, 1 << 32))?.wait())?;
    Ok(())
}

fn views_are_ragged_at_an_edge(queue: &Queue) -> Result<()> {
    let mut v: Buffer<u32> = (0..8).collect();
    let mut rows = Buffer::from_fn([2, 3], |[y, x]| (10 * y + x) as u32);
    let mut tiles = Buffer::zeroed([3, 4]);
    queue.submit(kernels::views(&mut v, &mut rows, &mut tiles, 3))?;
    assert_eq!(v.read()?, [2, 1, 0, 5, 4, 3, 7, 6]);
    assert_eq!(rows.read()?, [1, 2, 0, 11, 12, 10]);
    assert_eq!(tiles.read()?, [0, 0, 0, 0, 0, 0, 6, 2, 0, 0, 3, 1]);
    Ok(())
}

fn too_many_items_are_refused(queue: &Queue) -> Result<()> {
    assert_eq!(queue.submit(kernels::huge(300))?.wait()?, 90_000);
    assert!(panic_of(queue.submit(kernels::huge(1 << 16)))?.message.contains("fewer than 2³²"));
    Ok(())
}
