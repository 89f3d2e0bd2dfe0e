//! The CPU baseline: the solvers with a rayon loop for each step.

use anyhow::Result;
use rayon::prelude::*;
use warpweft_examples::matrix::Matrix;

use crate::report::{Timing, checksum, per_iteration};
use crate::solvers::{OMEGA, Solver};

/// Keeps rayon from splitting a loop into pieces too small to pay for themselves.
const GRAIN: usize = 2048;

pub fn time(
    solver: Solver,
    iterations: u32,
    a: &Matrix,
    diag: &[u32],
    b: &[f64],
) -> Result<Timing> {
    let mut x = vec![0.0; b.len()];
    let reset = |x: &mut Vec<f64>| {
        x.fill(0.0);
        Ok(())
    };
    let median_us = per_iteration(iterations, &mut x, reset, |x| {
        // From inside the pool, a step need not wake it and wait to be woken.
        rayon::scope(|_| {
            if solver == Solver::Jacobi {
                jacobi(a, diag, b, x, iterations)
            } else {
                cg(a, b, x, iterations)
            }
        });
        Ok(())
    })?;
    Ok(Timing::new("rayon", median_us, Some(checksum(&x))))
}

fn row_dot(a: &Matrix, i: usize, x: &[f64]) -> f64 {
    let entries = a.row[i] as usize..a.row[i + 1] as usize;
    a.val[entries.clone()]
        .iter()
        .zip(&a.col[entries])
        .fold(0.0, |sum, (val, col)| sum + val * x[*col as usize])
}

fn assign(to: &mut [f64], value: impl Fn(usize) -> f64 + Sync) {
    to.par_iter_mut().with_min_len(GRAIN).enumerate().for_each(|(i, to)| *to = value(i));
}

fn update(to: &mut [f64], from: &[f64], value: impl Fn(f64, f64) -> f64 + Sync) {
    to.par_iter_mut().zip(from).with_min_len(GRAIN).for_each(|(to, from)| *to = value(*to, *from));
}

fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.par_iter().zip(second).with_min_len(GRAIN).map(|(first, second)| first * second).sum()
}

fn jacobi(a: &Matrix, diag: &[u32], f: &[f64], v: &mut [f64], sweeps: u32) {
    let mut next = vec![0.0; v.len()];
    for _ in 0..sweeps {
        assign(&mut next, |i| v[i] + (f[i] - row_dot(a, i, v)) / a.val[diag[i] as usize]);
        update(v, &next, |v, next| (1.0 - OMEGA) * v + OMEGA * next);
    }
}

fn cg(a: &Matrix, b: &[f64], x: &mut [f64], iterations: u32) {
    let (mut r, mut q) = (vec![0.0; x.len()], vec![0.0; x.len()]);
    assign(&mut r, |i| b[i] - row_dot(a, i, x));
    let (mut p, mut rr) = (r.clone(), dot(&r, &r));
    for _ in 0..iterations {
        assign(&mut q, |i| row_dot(a, i, &p));
        let alpha = rr / dot(&p, &q);
        update(x, &p, |x, p| x + alpha * p);
        update(&mut r, &q, |r, q| r - alpha * q);
        let next = dot(&r, &r);
        let beta = next / rr;
        update(&mut p, &r, |p, r| r + beta * p);
        rr = next;
    }
}
