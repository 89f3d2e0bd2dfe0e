//! Two different `atomic` operations on one element, where the macro cannot see that they meet.

use warpweft::{Buffer, Command, Error, Instantiated, Queue, Result};
use warpweft_tests::{each_plan, is_gpu, noise, on_all_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    #[inline(never)]
    fn raise(element: &Atomic<u32>, value: u32) {
        element.max(value); // mixed
    }

    #[inline(never)]
    fn count(element: &Atomic<u32>) {
        element.add(1);
    }

    command_group! {
        /// Each key has a total, and `apart` further on a maximum.
        pub fn by_key(x: &[u32], out: &mut [u32], apart: usize) {
            for _ in 0..2 {
                parallel_for(x.len(), |i| {
                    atomic(out)[x[i] as usize % 8].add(x[i]); // mixed
                    atomic(out)[x[i] as usize % 8 + apart].max(x[i]); // mixed
                });
            }
        }

        pub fn in_a_function(x: &[u32], out: &mut [u32], apart: usize) {
            for _ in 0..2 {
                parallel_for(x.len(), |i| {
                    let all = atomic(out);
                    Atomic::add(&all[x[i] as usize % 8], x[i]); // mixed
                    raise(&all[x[i] as usize % 8 + apart], x[i]);
                });
            }
        }

        pub fn in_phases(x: &[u32], out: &mut [u32], apart: usize) {
            teams(2, 64, |_, team| {
                team.deal(0..x.len(), atomic(out), |k, all| all[x[k] as usize % 8].add(x[k])); // mixed
                team.deal(0..x.len(), atomic(out), |k, all| all[x[k] as usize % 8 + apart].max(x[k])); // mixed
            });
        }

        pub fn in_shared_memory(x: &[u32], out: &mut [u32], apart: usize) {
            teams(1, 64, |i, team| {
                let mut own = team.shared::<u32>(16, |_| 0);
                for _ in 0..2 {
                    team.deal(0..x.len(), own.atomic(), |k, own| {
                        own[x[k] as usize % 8].add(x[k]); // mixed
                        own[x[k] as usize % 8 + apart].max(x[k]); // mixed
                    });
                }
                team.update(out.chunk_mut(i, 16), |k, element| *element = own[k]);
            });
        }

        /// An element has another operation in each phase, and in each team.
        pub fn phase_by_phase(out: &mut [u32]) {
            teams(out.len(), 8, |i, team| {
                let mut own = team.shared::<u32>(2, |_| 0);
                for phase in i..i + 3 {
                    team.each(own.atomic(), |item, own| {
                        own[phase % 2].add(1);
                        own[1 - phase % 2].max(10 + item as u32);
                    });
                }
                out[i] = 100 * own[0] + own[1];
            });
        }

        /// No two items share an element.
        pub fn item_by_item(at: &[u32], out: &mut [u32]) {
            parallel_for(at.len(), |i| {
                atomic(out)[at[i] as usize].add(at[i]);
                raise(&atomic(out)[at[i] as usize], 5);
            });
        }

        pub fn plainly_apart(x: &[u32], sums: &mut [u32], most: &mut [u32], both: &mut [u32]) {
            parallel_for(x.len(), |i| {
                atomic(sums)[x[i] as usize].add(1);
                atomic(most)[x[i] as usize].max(i as u32);
                atomic(both)[0].add(1);
                atomic(both)[1].min(x[i]);
            });
            teams(1, 32, |i, team| {
                let (mut low, mut high) = (team.shared::<u32>(8, |_| 9), team.shared::<u32>(8, |_| 0));
                team.deal(0..x.len(), (low.atomic(), high.atomic()), |k, (low, high)| {
                    low[k % 8].min(x[k]);
                    high[k % 8].max(x[k]);
                });
                both[i] = low[0] + high[0];
            });
            parallel_for(x.len(), |i| count(&atomic(sums)[x[i] as usize]));
        }
    }
}

on_all_devices!(they_run_in_order_or_fail, each_phase_may_have_another, one_item_may_use_several);

type Group = for<'a> fn(&'a Buffer<u32>, &'a mut Buffer<u32>, usize) -> Command<'a>;

/// With `in_turn`, each pass over `x` makes all its additions first.
fn top_to_bottom(x: &[u32], apart: usize, in_turn: bool) -> [u32; 16] {
    let mut out = [0; 16];
    let passes: &[_] = if in_turn { &[[true, false], [false, true]] } else { &[[true; 2]] };
    for [adds, raises] in passes.repeat(2) {
        for &value in x {
            let key = value as usize % 8;
            out[key] += if adds { value } else { 0 };
            out[key + apart] = out[key + apart].max(if raises { value } else { 0 });
        }
    }
    out
}

fn they_run_in_order_or_fail(queue: &Queue) -> Result<()> {
    let groups: [(Group, bool); 4] = [
        (kernels::by_key, false),
        (kernels::in_a_function, false),
        (kernels::in_phases, true),
        (kernels::in_shared_memory, false),
    ];
    let values: Vec<_> = (0..3000).map(|k| noise(k) % 1000).collect();
    let x = Buffer::from(&values[..]);
    each_plan(queue, |plan| {
        for (group, in_turn) in groups {
            for apart in [8, 0, 7, 8] {
                let mut out = Buffer::zeroed(16);
                let outcome = match queue.submit(group(&x, &mut out, apart).plan(plan)) {
                    Err(Error::Unsupported(_)) if is_gpu(queue) => continue,
                    submitted => submitted?.wait(),
                };
                if apart == 8 || !is_gpu(queue) {
                    outcome?;
                    assert_eq!(out.read()?, top_to_bottom(&values, apart, in_turn));
                    continue;
                }
                let panic = panic_of(outcome)?;
                let line = include_str!("mixed_atomics.rs").lines().nth(panic.line as usize - 1);
                assert!(panic.message.contains("different `atomic` operations"), "{panic}");
                assert!(line.unwrap().ends_with("// mixed"), "{panic}");
            }
        }
        Ok(())
    })?;
    // That passed over the plans that a group does not have, but not over the default.
    groups
        .iter()
        .try_for_each(|(group, _)| queue.submit(group(&x, &mut Buffer::zeroed(16), 8))?.wait())
}

fn each_phase_may_have_another(queue: &Queue) -> Result<()> {
    let mut out = Buffer::zeroed(5000);
    queue.submit(kernels::phase_by_phase(&mut out))?;
    assert_eq!(out.read()?, [2525; 5000]);
    Ok(())
}

fn one_item_may_use_several(queue: &Queue) -> Result<()> {
    let (at, mut out) = ((0..3000).rev().collect(), Buffer::zeroed(3000));
    queue.submit(kernels::item_by_item(&at, &mut out))?;
    assert!(out.read()?.iter().copied().eq((0..3000).map(|k| k.max(5))));
    Ok(())
}

#[test]
fn only_operations_that_might_meet_are_checked() {
    fn is_checked<Group: Instantiated<Site>, Site>() -> bool {
        Group::group().image.as_ref().unwrap().kernels.iter().any(|facts| facts.mixes_atomics)
    }
    assert!(is_checked::<kernels::by_key, _>());
    assert!(!is_checked::<kernels::plainly_apart, _>());
}
