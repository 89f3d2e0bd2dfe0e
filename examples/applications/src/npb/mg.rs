//! MG's point charges.

use std::collections::BinaryHeap;

use warpweft::{Buffer, Command};

use super::{Class, SEED};
use crate::kernels::npb_mg::{Smoother, mg};
use crate::kernels::npb_random::Random;

pub const TOLERANCE: f64 = 1e-8;
const CHARGES_OF_EACH_SIGN: usize = 10;

pub struct Mg {
    pub charges: Buffer<f64, [usize; 3]>,
    pub smoother: Smoother,
    pub iterations: u32,
    pub published_norm: f64,
}

impl Mg {
    pub fn new(class: Class) -> warpweft::Result<Self> {
        let (side, iterations, published_norm) = match class {
            Class::S => (32, 4, 5.307707005734e-5),
            Class::W => (128, 4, 6.467329375339e-6),
            Class::A => (256, 4, 2.433365309069e-6),
            Class::B => (256, 20, 1.800564401355e-6),
        };
        let smoother = match class {
            Class::S | Class::W | Class::A => [-3.0 / 8.0, 1.0 / 32.0, -1.0 / 64.0],
            Class::B => [-3.0 / 17.0, 1.0 / 33.0, -1.0 / 61.0],
        };
        let mut charges = Buffer::zeroed([side; 3]);
        place_charges(charges.overwrite()?);
        Ok(Self { charges, smoother, iterations, published_norm })
    }

    /// The timed part, which gives the norm of the last residual.
    pub fn command(&self) -> Command<'_, f64> {
        mg(&self.charges, self.smoother, self.iterations)
    }
}

/// Each point draws a number. Those with the least get -1, and those with the greatest +1.
fn place_charges(points: &mut [f64]) {
    let draws = || {
        let mut random = Random(SEED);
        // Positive floats are in the order of their bits.
        std::iter::repeat_with(move || random.draw().to_bits())
    };
    let len = points.len();
    places_of_least(draws().take(len)).for_each(|place| points[place] = -1.0);
    places_of_least(draws().take(len).map(|bits| !bits)).for_each(|place| points[place] = 1.0);
}

fn places_of_least(keys: impl Iterator<Item = u64>) -> impl Iterator<Item = usize> {
    let mut least = BinaryHeap::from([(u64::MAX, 0); CHARGES_OF_EACH_SIGN]);
    for candidate in keys.zip(0..) {
        if let Some(mut greatest) = least.peek_mut().filter(|greatest| candidate < **greatest) {
            *greatest = candidate;
        }
    }
    least.into_iter().map(|(_, place)| place)
}
