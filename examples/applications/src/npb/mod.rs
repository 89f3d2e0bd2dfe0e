//! Three of the NAS Parallel Benchmarks: their inputs, and their published answers.

pub mod cg;
pub mod ep;
pub mod mg;

use std::fmt::{self, Debug, Display};

/// The seed of the inputs of CG and MG.
const SEED: u64 = 314_159_265;

/// A problem size, from the smallest.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
#[value(rename_all = "UPPER")]
pub enum Class {
    S,
    W,
    A,
    B,
}

impl Display for Class {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        Debug::fmt(self, to)
    }
}
