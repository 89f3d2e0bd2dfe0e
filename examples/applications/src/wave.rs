//! Young's experiment: a plane wave meets a metal wall with two slits.

use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use warpweft::{Buffer, Command};

use crate::kernels::wave::{COURANT, advance};

/// Fewer cells cannot resolve the slits, and more do not fit a buffer.
const SIDES: RangeInclusive<usize> = 32..=65_535;

// Lengths are fractions of the side, so that every grid shows the same scene.
const WAVELENGTH: f32 = 0.04;
const SPONGE: f32 = 0.08;
const SOURCE: f32 = 0.1;
const WALL: Range<f32> = 0.22..0.235;
/// The slits' distances from the axis.
const SLITS: Range<f32> = 0.05..0.09;
/// The sponge's loss at the border, in each step of a wave whose period is one step.
const ABSORPTION: f32 = 5.0;
/// The steps in a period below which the grid would distort the wave.
const SHORTEST_PERIOD: u32 = 12;

pub type Field = Buffer<f32, [usize; 2]>;

pub struct Simulation {
    pub ez: Field,
    pub hx: Field,
    pub hy: Field,
    /// How much of `ez` survives a step.
    pub decay: Field,
    /// How strongly `ez` follows the magnetic field. Zero is metal.
    pub gain: Field,
    pub source_row: usize,
    pub period: u32,
}

impl Simulation {
    pub fn double_slit(side: usize) -> Result<Self> {
        ensure!(
            SIDES.contains(&side),
            "the side must be from {} to {}",
            SIDES.start(),
            SIDES.end()
        );
        let shape = [side; 2];
        let period = ((WAVELENGTH * side as f32 / COURANT) as u32).max(SHORTEST_PERIOD);
        let loss = |cell| ABSORPTION / period as f32 * depth_in_sponge(cell, side).powi(2);
        let gain = |cell| if is_wall(cell, side) { 0.0 } else { COURANT / (1.0 + loss(cell)) };
        Ok(Self {
            ez: Buffer::zeroed(shape),
            hx: Buffer::zeroed(shape),
            hy: Buffer::zeroed(shape),
            decay: Buffer::from_fn(shape, |cell| (1.0 - loss(cell)) / (1.0 + loss(cell))),
            gain: Buffer::from_fn(shape, gain),
            source_row: (SOURCE * side as f32) as usize,
            period,
        })
    }

    pub fn advance(&mut self, steps: Range<u32>) -> Command<'_> {
        let Self { ez, hx, hy, decay, gain, source_row, period } = self;
        advance(ez, hx, hy, decay, gain, *source_row, *period, steps.start, steps.end)
    }
}

fn is_wall([y, x]: [usize; 2], side: usize) -> bool {
    let rows = (WALL.start * side as f32) as usize..=(WALL.end * side as f32) as usize;
    rows.contains(&y) && !SLITS.contains(&from_middle(x, side))
}

/// From zero where the absorbing border begins, to one at the edge of the grid.
fn depth_in_sponge([y, x]: [usize; 2], side: usize) -> f32 {
    let from_edge = 0.5 - from_middle(y, side).max(from_middle(x, side));
    (1.0 - from_edge / SPONGE).max(0.0)
}

fn from_middle(coordinate: usize, side: usize) -> f32 {
    coordinate.abs_diff(side - 1 - coordinate) as f32 / (2 * side) as f32
}
