//! A panic is reported, at its own line, although other code would never end.

use warpweft::{Buffer, Plan, Queue, Result};
use warpweft_tests::{
    each_plan, is_gpu, is_simulated, on_all_devices, on_both_devices, panic_of, plans_that_run,
};

use kernels::ForestArgs;

mod kernels {
    use warpweft::prelude::*;

    #[inline(never)]
    fn depth(up: &[u32], mut j: usize) -> u32 {
        let mut depth = 0u32;
        while up[j] as usize != j {
            (j, depth) = (up[j] as usize, depth.wrapping_add(1));
        }
        depth
    }

    #[inline(never)]
    fn parent(up: &[u32], i: usize) -> u32 {
        assert!(up[i] as usize >= i, "not a forest");
        up[i]
    }

    #[derive(Args)]
    pub struct Forest<'a> {
        pub up: &'a [u32],
    }

    impl Forest<'_> {
        fn parent(&self, i: usize) -> u32 {
            parent(self.up, i)
        }

        fn depth(&self, i: usize) -> u32 {
            depth(self.up, i)
        }
    }

    command_group! {
        /// Functions hide both the assertion and the loop, and the steps are fused.
        pub fn hidden(forest: Forest, out: &mut [u32]) {
            for _ in 0..2 {
                parallel_for(out.len(), |i| out[i] += 1);
                parallel_for(out.len(), |i| out[i] += 10 * forest.parent(i));
                parallel_for(out.len(), |i| out[i] += 100 * forest.depth(i));
            }
        }

        /// The same, where the steps could run side by side.
        pub fn hidden_apart(up: &[u32], parents: &mut [u32], out: &mut [u32]) {
            single_task(|| parents[0] = (0..up.len()).map(|i| parent(up, i)).sum());
            single_task(|| out[0] = depth(up, 0));
        }

        /// No step has a loop but in formatting a panic, so the dry run is not needed.
        pub fn no_loop(forest: Forest, out: &mut [u32]) {
            for _ in 0..2 {
                parallel_for(out.len(), |i| out[i] += forest.parent(i));
                let _total = sum(out.len(), |i| {
                    out[i] += forest.parent(i);
                    assert!(out[i] < 99, "{} at {i} is too large", out[i]);
                    out[i]
                });
            }
        }

        /// Nor is it where the loop comes first.
        pub fn loop_first(forest: Forest, out: &mut [u32]) {
            for _ in 0..2 {
                parallel_for(out.len(), |i| out[i] += forest.depth(i));
                parallel_for(out.len(), |i| out[i] += 10 * forest.parent(i));
            }
        }

        pub fn depths(up: &[u32], out: &mut [u32]) {
            parallel_for(up.len(), |i| { assert!(up[i] as usize >= i, "not a forest"); out[i] = 0; });
            parallel_for(up.len(), |i| {
                let mut j = i;
                while up[j] as usize != j {
                    (j, out[i]) = (up[j] as usize, out[i].wrapping_add(1));
                }
            });
        }

        /// The two steps have no element in common, and the loop is out of sight.
        pub fn depths_apart(up: &[u32], out: &mut [u32]) {
            single_task(|| assert!((0..up.len()).all(|i| up[i] as usize >= i), "not a forest"));
            parallel_for(up.len(), |i| out[i] = depth(up, i));
        }

        pub fn one_step(up: &[u32], out: &mut [u32]) {
            parallel_for(up.len(), |i| {
                // It takes long enough for the other items to have started.
                assert!(i > 0 || (0..9999).fold(0, |j, _| up[j] as usize) == 0, "not a forest");
                let mut j = i;
                while up[j] as usize != j {
                    j = up[j] as usize;
                }
                out[i] = j as u32;
            });
        }

        pub fn one_step_with_a_call(up: &[u32], out: &mut [u32]) {
            parallel_for(up.len(), |i| {
                assert!(i > 0, "not a forest");
                out[i] = depth(up, i);
            });
        }

        pub fn lines(x: &[u32], out: &mut [u32], d: u32, which: u32) {
            if which == 0 {
                parallel_for(out.len(), |i| {
                    out[i] = x[i] / d; // 0
                });
            } else if which == 1 {
                parallel_for(out.len(), |i| {
                    out[i] %= d; // 1
                });
            } else if which == 2 {
                parallel_for(out.len(), |i| {
                    out[i] = (x.len() / d as usize) as u32; // 2
                });
            } else if which == 3 {
                parallel_for(out.len(), |i| {
                    out.chunk_mut(i, 1)[d as usize + 1] = 0; // 3
                });
            } else {
                out[0] = sum(x.len(), |i| x[i]) / d; // 4
            }
        }
    }
}

on_all_devices!(
    a_later_step_does_not_spin_on_rejected_data,
    nor_where_functions_hide_both,
    steps_without_a_later_loop_stay_resident,
    a_panic_names_its_line
);
on_both_devices!(a_loop_ends_once_another_item_has_panicked);

/// Every path leads into a circle of the last two.
fn circle(n: u32) -> Buffer<u32> {
    (1..=n).map(|next| if next < n { next } else { n - 2 }).collect()
}

fn a_later_step_does_not_spin_on_rejected_data(queue: &Queue) -> Result<()> {
    each_plan(queue, |plan| {
        let (up, mut out) = (circle(600), Buffer::zeroed(600));
        let fused = queue.submit(kernels::depths(&up, &mut out).plan(plan))?.wait();
        let apart = kernels::depths_apart(&up, &mut out).plan(plan);
        let apart = queue.submit(apart).and_then(|event| event.wait());
        assert_eq!([panic_of(fused)?.message, panic_of(apart)?.message], ["not a forest"; 2]);
        let forest = Buffer::from(vec![1, 2, 2]);
        let mut out = Buffer::zeroed(3);
        queue.submit(kernels::depths(&forest, &mut out).plan(plan))?;
        assert_eq!(out.read()?, [2, 1, 0]);
        Ok(())
    })
}

fn nor_where_functions_hide_both(queue: &Queue) -> Result<()> {
    assert!(kernels::hidden::schedule().stages.iter().any(|stage| stage.steps.len() >= 3));
    // More items than a GPU runs at once.
    let n = if is_simulated(queue) { 5000 } else { 3_000_000 };
    each_plan(queue, |plan| {
        let (up, mut out) = (circle(n), Buffer::zeroed(n as usize));
        let fused = queue.submit(kernels::hidden(ForestArgs { up: &up }, &mut out).plan(plan))?;
        let panic = panic_of(fused.wait())?;
        assert_eq!((&*panic.message, panic.item), ("not a forest", Some(n as usize - 1)));
        let (up, mut out) = (Buffer::from(vec![1, 2, 2]), Buffer::zeroed(3));
        queue.submit(kernels::hidden(ForestArgs { up: &up }, &mut out).plan(plan))?;
        assert_eq!(out.read()?, [422, 242, 42]);
        Ok(())
    })?;
    each_plan(queue, |plan| {
        let [mut parents, mut out] = [(); 2].map(|()| Buffer::zeroed(1));
        let up = circle(5000);
        let apart = queue.submit(kernels::hidden_apart(&up, &mut parents, &mut out).plan(plan))?;
        assert_eq!(panic_of(apart.wait())?.message, "not a forest");
        Ok(())
    })
}

fn steps_without_a_later_loop_stay_resident(queue: &Queue) -> Result<()> {
    let ran = plans_that_run(queue, |plan| {
        let (up, mut out) = (Buffer::from(vec![1, 2, 2]), Buffer::zeroed(3));
        queue.submit(kernels::no_loop(ForestArgs { up: &up }, &mut out).plan(plan))?;
        assert_eq!(out.read()?, [4, 8, 8]);
        Ok(())
    })?;
    assert_eq!(ran.contains(&Plan::Block), is_gpu(queue));
    let ran = plans_that_run(queue, |plan| {
        let (up, mut out) = (Buffer::from(vec![1, 2, 2]), Buffer::zeroed(3));
        queue.submit(kernels::loop_first(ForestArgs { up: &up }, &mut out).plan(plan))?;
        assert_eq!(out.read()?, [24, 42, 40]);
        Ok(())
    })?;
    assert_eq!(ran.contains(&Plan::Block), is_gpu(queue));
    Ok(())
}

fn a_loop_ends_once_another_item_has_panicked(queue: &Queue) -> Result<()> {
    each_plan(queue, |plan| {
        let up = circle(2000);
        let outcome = queue.submit(kernels::one_step(&up, &mut Buffer::zeroed(2000)).plan(plan));
        let panic = panic_of(outcome?.wait())?;
        assert_eq!((&*panic.message, panic.item), ("not a forest", Some(0)));
        Ok(())
    })?;
    // Only a GPU's build can change the loops of a function.
    if is_gpu(queue) {
        let outcome =
            queue.submit(kernels::one_step_with_a_call(&circle(2000), &mut Buffer::zeroed(2000)));
        assert_eq!(panic_of(outcome?.wait())?.item, Some(0));
    }
    Ok(())
}

fn a_panic_names_its_line(queue: &Queue) -> Result<()> {
    for which in 0..5 {
        let (x, mut out) = (Buffer::from(vec![1, 2]), Buffer::zeroed(2));
        let panic = panic_of(queue.submit(kernels::lines(&x, &mut out, 0, which))?.wait())?;
        let line = include_str!("panic_first.rs").lines().nth(panic.line as usize - 1).unwrap();
        assert!(line.ends_with(&format!("// {which}")), "{which}: {line}");
    }
    Ok(())
}
