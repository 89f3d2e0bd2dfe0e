//! A group's names mean what they would in plain Rust, and the macro's checks spare correct code.

#![deny(unused_braces)]

use warpweft::{Buffer, Queue, Result};
use warpweft_tests::on_both_devices;

mod kernels {
    use warpweft::prelude::*;

    macro_rules! set {
        ($name:ident, $value:expr) => {
            let $name = $value;
        };
    }

    fn sum(n: usize, term: impl Fn(usize) -> usize) -> usize {
        (0..n).map(term).sum()
    }

    command_group! {
        pub fn length_of_another(x: &[usize], out: &mut [usize]) {
            parallel_for(out.len(), |i| {
                out[i] = x.len() + x[0];
                set!(x, [7; 9]);
                out[i] += 10 * x.len();
            });
        }

        pub fn own_sum(out: &mut [usize]) {
            parallel_for(out.len(), |i| out[i] = sum(i + 1, |k| k));
        }

        pub fn reads_around_steps(v: &mut [usize], x: &[usize]) -> usize {
            let mean = v[0] * sum(v.len(), |i| v[i]) / v.len();
            mean + x[0] + v.len() + scan(x.len(), v, |i| x[i]) + v[1]
        }

        pub fn one_operation_for_each_element(out: &mut [usize], n: usize) {
            parallel_for(n, |i| {
                let mut k = 0;
                atomic(out)[k].add(i);
                k += 1;
                atomic(out)[k].max(i);
            });
        }

        pub fn shadowed_in_a_loop(values: List<usize>, out: &mut [usize]) {
            let term = out[0];
            run(add(out, term));
            for &term in values {
                run(add(out, term));
            }
        }

        pub fn add(out: &mut [usize], term: usize) {
            parallel_for(out.len(), |i| out[i] += term);
        }

        #[cfg(false)]
        pub fn switched(v: &mut [Missing]) -> u32 {
            fill(v, MISSING);
        }

        #[cfg(true)]
        pub fn switched() -> u32 {
            host_task(|| -> u32 { 42 })
        }

        #[cfg(test)]
        pub fn only_in_tests() -> usize {
            sum(4, |i| i)
        }
    }
}

on_both_devices!(
    a_macro_may_hide_a_buffer,
    a_step_may_call_a_function_named_like_a_step,
    reads_and_steps_share_an_expression,
    atomic_operations_may_differ_between_elements,
    a_loop_over_a_list_hides_outer_names,
    cfg_chooses_among_groups,
);

fn a_macro_may_hide_a_buffer(queue: &Queue) -> Result<()> {
    let mut out = Buffer::zeroed(1);
    queue.submit(kernels::length_of_another(&Buffer::zeroed(3), &mut out))?;
    assert_eq!(out.read()?, [93]);
    Ok(())
}

fn a_step_may_call_a_function_named_like_a_step(queue: &Queue) -> Result<()> {
    let mut out = Buffer::zeroed(4);
    queue.submit(kernels::own_sum(&mut out))?;
    assert_eq!(out.read()?, [0, 1, 3, 6]);
    Ok(())
}

fn reads_and_steps_share_an_expression(queue: &Queue) -> Result<()> {
    let (mut v, x) = (Buffer::from(vec![1, 5]), Buffer::from(vec![10, 100]));
    let total = queue.submit(kernels::reads_around_steps(&mut v, &x))?.wait()?;
    assert_eq!(total, 3 + 10 + 2 + 110 + 10);
    Ok(())
}

fn atomic_operations_may_differ_between_elements(queue: &Queue) -> Result<()> {
    let mut out = Buffer::zeroed(2);
    queue.submit(kernels::one_operation_for_each_element(&mut out, 5))?;
    assert_eq!(out.read()?, [10, 4]);
    Ok(())
}

fn a_loop_over_a_list_hides_outer_names(queue: &Queue) -> Result<()> {
    let mut out = Buffer::from(vec![1]);
    queue.submit(kernels::shadowed_in_a_loop(&[10, 100], &mut out))?;
    assert_eq!(out.read()?, [112]);
    Ok(())
}

fn cfg_chooses_among_groups(queue: &Queue) -> Result<()> {
    assert_eq!(queue.submit(kernels::switched())?.wait()?, 42);
    assert_eq!(queue.submit(kernels::only_in_tests())?.wait()?, 6);
    Ok(())
}
