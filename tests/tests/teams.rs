//! Teams of each size: phases, shared memory and collectives.

use warpweft::{Buffer, Command, Error, Queue, Result};
use warpweft_tests::{each_plan, noise, on_both_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        pub fn long_sum(out: &mut [f32], n: usize, value: f32) {
            teams(1, 32, |i, team| out[i] = team.sum(0..n, |_| value));
        }

        /// Each team looks at `count` values of `x`, and its items at one each.
        pub fn collectives<const SIZE: usize>(x: &[u32], count: usize, totals: &mut [[u32; 8]], each: &mut [[u32; 2]]) {
            teams(totals.len(), SIZE, |i, team| {
                let range = || i..i + count;
                let mut own = team.private(|item| x[i + item]);
                let (last, next) = (team.broadcast(&own, SIZE - 1), team.shuffle(&own, |item| item + 1));
                totals[i] = [
                    team.sum(range(), |k| x[k]),
                    team.min(range(), |k| x[k]),
                    team.max(&own, |value| value),
                    team.count(range(), |k| x[k].is_multiple_of(3)) as u32,
                    u32::from(team.any(&own, |value| value % 61 == 0)),
                    u32::from(team.all(range(), |k| !x[k].is_multiple_of(67))),
                    last,
                    team.scan(&mut own),
                ];
                let mut next = next;
                team.each((&mut own, &mut next, each.chunk_mut(i, SIZE)), |_, (before, next, mine)| {
                    mine.for_each(|(_, pair)| *pair = [*before, *next]);
                });
            });
        }

        /// Rotates each chunk of `len` elements by `turns`, a step at a time.
        pub fn rotate<const SIZE: usize>(v: &mut [u32], len: usize, turns: u32) {
            teams(v.len() / len, SIZE, |i, team| {
                let own = v.chunk_mut(i, len);
                let mut copy = team.shared::<u32>(len, |_| 0);
                for _ in 0..turns {
                    team.update(&mut copy, |k, element| *element = own[k]);
                    team.update(own, |k, element| *element = copy[(k + 1) % len]);
                }
            });
        }

        /// Item `victim` of the last team panics in trip 2.
        pub fn fails<const SIZE: usize>(out: &mut [u32], victim: usize) {
            teams(out.len(), SIZE, |i, team| {
                let (mut cells, mut trip) = (team.shared::<u32>(SIZE, |_| 0), 0);
                while team.sum(0..SIZE, |k| cells[k]) < u32::MAX {
                    team.update(&mut cells, |k, cell| {
                        assert!(i + 1 < out.len() || k != victim || trip != 2, "in a phase");
                        *cell = u32::from(trip == 5 && k == 0) * u32::MAX;
                    });
                    trip += 1;
                }
                out[i] = trip;
            });
        }
    }

    instantiate!(
        collectives<1>,
        collectives<4>,
        collectives<32>,
        collectives<96>,
        collectives<1024>
    );
    instantiate!(rotate<8>, rotate<32>, rotate<256>, fails<2>, fails<32>, fails<128>);
}

on_both_devices!(
    collectives_match_serial_rust,
    shared_memory_is_sized_at_launch,
    too_much_shared_memory_is_refused,
    a_panic_in_a_phase_releases_the_team,
    a_long_sum_of_floats_stays_accurate,
);

fn a_long_sum_of_floats_stays_accurate(queue: &Queue) -> Result<()> {
    let mut out = Buffer::zeroed(1);
    for n in [64, 65, 448, 20_000_000] {
        queue.submit(kernels::long_sum(&mut out, n, 1.0))?;
        assert_eq!(out.read()?, [n as f32]);
    }
    Ok(())
}

fn collectives_match_serial_rust(queue: &Queue) -> Result<()> {
    type Group = for<'a> fn(
        &'a Buffer<u32>,
        usize,
        &'a mut Buffer<[u32; 8]>,
        &'a mut Buffer<[u32; 2]>,
    ) -> Command<'a>;
    let groups: [(usize, Group); 5] = [
        (1, kernels::collectives::<1, _>),
        (4, kernels::collectives::<4, _>),
        (32, kernels::collectives::<32, _>),
        (96, kernels::collectives::<96, _>),
        (1024, kernels::collectives::<1024, _>),
    ];
    let values: Vec<_> = (0..3000).map(noise).collect();
    let (x, total) =
        (Buffer::from(&values[..]), |of: &[u32]| of.iter().copied().fold(0, u32::wrapping_add));
    for (size, group) in groups {
        for (teams, count) in [(1, 0), (3, 50), (301, 1100)] {
            let (mut totals, mut each) = (Buffer::zeroed(teams), Buffer::zeroed(teams * size));
            queue.submit(group(&x, count, &mut totals, &mut each))?;
            for (i, (totals, each)) in
                totals.read()?.iter().zip(each.read()?.chunks(size)).enumerate()
            {
                let (range, own) = (&values[i..i + count], &values[i..i + size]);
                let expected = [
                    total(range),
                    range.iter().copied().fold(u32::MAX, u32::min),
                    own.iter().copied().fold(0, u32::max),
                    range.iter().filter(|value| *value % 3 == 0).count() as u32,
                    own.iter().any(|value| value % 61 == 0).into(),
                    range.iter().all(|value| value % 67 != 0).into(),
                    own[size - 1],
                    total(own),
                ];
                assert_eq!(*totals, expected, "team {i} of {size} items");
                let mut before = 0u32;
                for (item, pair) in each.iter().enumerate() {
                    assert_eq!(*pair, [before, own[(item + 1) % size]], "item {item} of {size}");
                    before = before.wrapping_add(own[item]);
                }
            }
        }
    }
    Ok(())
}

fn shared_memory_is_sized_at_launch(queue: &Queue) -> Result<()> {
    type Group = for<'a> fn(&'a mut Buffer<u32>, usize, u32) -> Command<'a>;
    let [part, warp, block]: [Group; 3] =
        [kernels::rotate::<8, _>, kernels::rotate::<32, _>, kernels::rotate::<256, _>];
    // The last lengths take 60,000 bytes, which is past what a GPU gives unasked.
    for (group, len) in [
        (part, 1),
        (part, 21),
        (warp, 100),
        (block, 7),
        (block, 1000),
        (block, 15_000),
        (warp, 15_000),
    ] {
        let mut expected: Vec<_> = (0..37 * len).map(noise).collect();
        expected.chunks_mut(len).for_each(|chunk| chunk.rotate_left(3 % len));
        each_plan(queue, |plan| {
            let mut v = Buffer::from_fn(37 * len, noise);
            queue.submit(group(&mut v, len, 3).plan(plan))?;
            assert!(v.read()? == expected, "chunks of {len}");
            Ok(())
        })?;
    }
    Ok(())
}

fn too_much_shared_memory_is_refused(queue: &Queue) -> Result<()> {
    let mut v = Buffer::zeroed(1 << 20);
    let refusal = queue.submit(kernels::rotate::<256, _>(&mut v, 1 << 20, 1)).unwrap_err();
    assert!(
        matches!(&refusal, Error::Unsupported(why) if why.to_string().contains("4194304 bytes of shared memory")),
        "{refusal}"
    );
    assert_eq!(v.read()?[0], 0);
    Ok(())
}

fn a_panic_in_a_phase_releases_the_team(queue: &Queue) -> Result<()> {
    type Group = for<'a> fn(&'a mut Buffer<u32>, usize) -> Command<'a>;
    let groups: [(usize, Group); 3] = [
        (2, kernels::fails::<2, _>),
        (32, kernels::fails::<32, _>),
        (128, kernels::fails::<128, _>),
    ];
    for (size, group) in groups {
        let mut out = Buffer::zeroed(21);
        for victim in [0, size - 1] {
            let panic = panic_of(queue.submit(group(&mut Buffer::zeroed(21), victim))?.wait())?;
            assert_eq!((panic.item, panic.message.as_str()), (Some(20), "in a phase"));
        }
        queue.submit(group(&mut out, size))?;
        assert_eq!(out.read()?, [6; 21]);
    }
    Ok(())
}
