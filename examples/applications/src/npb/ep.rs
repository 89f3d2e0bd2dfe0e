//! EP's sizes.

use warpweft::{Buffer, Command};

use super::Class;
use crate::kernels::npb_ep::{ANNULI, ep};

pub const TOLERANCE: f64 = 1e-8;

pub struct Ep {
    pub pairs: usize,
    /// How many Gaussian pairs fell in each annulus.
    pub counts: Buffer<u32>,
    pub published_sums: [f64; 2],
}

impl Ep {
    pub fn new(class: Class) -> Self {
        #[expect(clippy::excessive_precision, reason = "the digits are as published")]
        let (exponent, published_sums) = match class {
            Class::S => (24, [-3.247834652034740e3, -6.958407078382297e3]),
            Class::W => (25, [-2.863319731645753e3, -6.320053679109499e3]),
            Class::A => (28, [-4.295875165629892e3, -1.580732573678431e4]),
            Class::B => (30, [4.033815542441498e4, -2.660669192809235e4]),
        };
        Self { pairs: 1 << exponent, counts: Buffer::zeroed(ANNULI), published_sums }
    }

    /// The timed part, which gives `sx` and `sy`.
    pub fn command(&mut self) -> Command<'_, (f64, f64)> {
        ep(self.pairs, &mut self.counts)
    }
}
