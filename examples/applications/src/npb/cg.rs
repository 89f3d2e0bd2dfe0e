//! CG's random matrix.

use anyhow::Result;
use warpweft::Command;

use super::{Class, SEED};
use crate::kernels::npb_cg::cg;
use crate::kernels::npb_random::Random;
use warpweft_examples::matrix::{Entry, Matrix};
use warpweft_solvers::CsrBuffers;

pub const TOLERANCE: f64 = 1e-10;
/// The bound on the smallest eigenvalue, before the shift.
const RCOND: f64 = 0.1;

pub struct Cg {
    pub a: CsrBuffers,
    pub shift: f64,
    pub iterations: u32,
    pub published_zeta: f64,
}

impl Cg {
    pub fn new(class: Class) -> Result<Self> {
        let (rows, nonzeros, iterations, shift, published_zeta) = match class {
            Class::S => (1400, 7, 15, 10.0, 8.5971775078648),
            Class::W => (7000, 8, 15, 12.0, 10.362595087124),
            Class::A => (14_000, 11, 15, 20.0, 17.130235054029),
            Class::B => (75_000, 13, 75, 60.0, 22.712745482631),
        };
        let a = matrix(rows, nonzeros, shift)?.buffers(Vec::new());
        Ok(Self { a, shift, iterations, published_zeta })
    }

    /// The timed part, which gives `zeta` and the norm of the last residual.
    pub fn command(&self) -> Command<'_, (f64, f64)> {
        cg(self.a.args(), self.shift, self.iterations)
    }
}

/// A sum of outer products of sparse vectors, with weights that fall from one to `RCOND`.
fn matrix(rows: u32, nonzeros: usize, shift: f64) -> Result<Matrix> {
    // The benchmark discards the first number.
    let mut random = Random(SEED).skip(1);
    let (mut weight, ratio) = (1.0, RCOND.powf(1.0 / f64::from(rows)));
    let mut entries = Vec::new();
    for i in 0..rows {
        let mut vector = sparse_vector(&mut random, rows, nonzeros);
        vector.retain(|(index, _)| *index != i);
        vector.push((i, 0.5));
        for &(row, left) in &vector {
            let val = |right| weight * left * right;
            entries.extend(vector.iter().map(|&(col, right)| Entry { row, col, val: val(right) }));
        }
        entries.push(Entry { row: i, col: i, val: RCOND - shift });
        weight *= ratio;
    }
    Matrix::from_entries(rows, entries)
}

fn sparse_vector(random: &mut Random, len: u32, nonzeros: usize) -> Vec<(u32, f64)> {
    let mut vector = Vec::new();
    while vector.len() < nonzeros {
        let value = random.draw();
        let index = (random.draw() * f64::from(len.next_power_of_two())) as u32;
        if index < len && vector.iter().all(|(taken, _)| *taken != index) {
            vector.push((index, value));
        }
    }
    vector
}
