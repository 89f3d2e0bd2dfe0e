//! Numbers, indices and conditions, nested at most `depth` deep.

use super::Writer;

impl Writer {
    /// Now and then, what spoils an index when `skew` is one.
    pub(super) fn skew(&mut self) -> &'static str {
        if self.random.u8(..6) == 0 { " + skew as usize" } else { "" }
    }

    /// A `usize` below `n`.
    pub(super) fn index(&mut self, depth: usize) -> String {
        if depth == 0 {
            // The latest is the likeliest.
            let position = self.random.usize(..=self.indices.len()).min(self.indices.len() - 1);
            return self.indices[position].clone();
        }
        let inner = self.index(depth - 1);
        match self.random.u8(..9) {
            0 | 1 => format!("(keys[{inner}] as usize)"),
            2 => format!("(up[{inner}] as usize)"),
            3 => format!("({} as usize % n)", self.number(depth - 1)),
            4 => format!("(({inner} + 1) % n)"),
            5 => format!("(n - 1 - {inner})"),
            _ => inner,
        }
    }

    /// A `u32` from one of the buffers, at an index below `n`.
    pub(super) fn load_at(&mut self, index: &str) -> String {
        let at = format!("{index}{}", self.skew());
        match self.random.u8(..12) {
            0..=2 => format!("x[{at}]"),
            3 | 4 => format!("keys[{at}]"),
            5 => format!("up[{at}]"),
            6 => format!("(bytes[{at}] as i8 as u32)"),
            7 => format!("(halves[{at}] as u32)"),
            8 => format!("((wide[{at}] >> {}) as u32)", self.random.u8(..40)),
            9 => format!("((real[{at}] * 99.0) as i32 as u32)"),
            _ => format!("word(bytes, 4 * {at})"),
        }
    }

    pub(super) fn number(&mut self, depth: usize) -> String {
        if depth == 0 {
            return match self.random.u8(..8) {
                0 => format!("{}u32", self.random.u32(..) >> self.random.u8(..32)),
                1 => format!("({} as u32)", self.index(0)),
                2 | 3 => self.pick(&self.numbers.clone()),
                _ => {
                    let index = self.index(0);
                    self.load_at(&index)
                }
            };
        }
        let (first, second, shift) =
            (self.number(depth - 1), self.number(depth - 1), self.random.u8(1..32));
        match self.random.u8(..24) {
            0 => format!("{first}.wrapping_mul({second})"),
            1 => format!("{first}.wrapping_sub({second})"),
            2 => format!("({first}.rotate_left({shift}) | {second} >> {shift})"),
            3 => format!(
                "{first}.{}({second})",
                self.pick(&["min", "max", "abs_diff", "saturating_add"])
            ),
            4 => format!("({first} {} ({second} | 1))", self.pick(&["/", "%"])),
            5 => format!(
                "{first}.{}()",
                self.pick(&["leading_zeros", "count_ones", "swap_bytes", "reverse_bits"])
            ),
            6 => format!("(({first} as u8).wrapping_mul({second} as u8) as i8 as u32)"),
            7 => format!("((({first} as i16) >> 3).wrapping_add({second} as i16) as u32)"),
            8 => format!(
                "((({first} as i32 as i64).wrapping_mul({second} as i64) >> {shift}) as u32)"
            ),
            9 => format!(
                "(((({first} as u128) << 60).wrapping_sub({second} as u128 * 0x1234_5678_9abc_def1) >> 50) as u32)"
            ),
            10 => format!("((({first} as f32) % ({second} as u8 as f32 + 0.25)).floor() as u32)"),
            11 => {
                format!("((({first} as f64).sqrt() / ({second} as f64 + 1.0) * 1e6) as u64 as u32)")
            }
            12 | 13 => format!("(if {} {{ {first} }} else {{ {second} }})", self.condition()),
            // Without its guard, each of these would be far outside the buffer.
            14 => format!("keys.get({first} as usize >> {shift}).copied().unwrap_or({second})"),
            15 => format!(
                "({{ let k = {first} as usize >> {shift}; if k < n {{ x[k] ^ up[k] }} else {{ 7 }} }})"
            ),
            16 | 17 if !self.arrays.is_empty() => {
                format!("{}[{first} as usize % 8]", self.pick(&self.arrays.clone()))
            }
            _ => {
                let index = self.index(depth);
                self.load_at(&index)
            }
        }
    }

    pub(super) fn condition(&mut self) -> String {
        let value = self.number(0);
        match self.random.u8(..4) {
            0 => format!("{value} < {}", self.number(0)),
            1 => format!("({value} & 1 == 0 && {} % 3 != 0)", self.number(0)),
            _ => format!("{value} % {} == 1", self.random.u8(2..7)),
        }
    }
}
