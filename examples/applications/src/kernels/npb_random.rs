//! The generator of the NAS Parallel Benchmarks: x ← 5¹³ x mod 2⁴⁶.

const MULTIPLIER: u64 = 5u64.pow(13);
const MODULUS: u64 = 1 << 46;

#[derive(Clone, Copy)]
pub struct Random(pub u64);

impl Random {
    /// The next number, between zero and one.
    pub fn draw(&mut self) -> f64 {
        self.0 = multiply(self.0, MULTIPLIER);
        self.0 as f64 / MODULUS as f64
    }

    /// The generator as it will be after `draws` more numbers, in logarithmic time.
    pub fn skip(mut self, mut draws: u64) -> Self {
        let mut power = MULTIPLIER;
        while draws > 0 {
            if draws % 2 == 1 {
                self.0 = multiply(self.0, power);
            }
            power = multiply(power, power);
            draws /= 2;
        }
        self
    }
}

/// Wrapping loses nothing, since the modulus divides 2⁶⁴.
fn multiply(a: u64, b: u64) -> u64 {
    a.wrapping_mul(b) % MODULUS
}
