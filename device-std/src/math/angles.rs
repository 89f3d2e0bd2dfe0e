//! Reduces an angle of any size, by the method of Payne and Hanek.

/// 2/π in fixed point, from 64 bits before the point.
const TWO_OVER_PI: &[u64; 21] = &[
    0,
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_6bab,
    0xf0cf_bc20_9af4_361d,
];

/// `x` as a rest and so many quarter turns, modulo four. `x` is at least one in size.
#[inline(always)]
pub fn reduce(x: f64) -> (f64, i32) {
    let (exponent, mantissa) =
        ((x.to_bits() >> 52) as usize & 0x7ff, x.to_bits() & ((1 << 52) - 1) | 1 << 52);
    // Earlier bits of 2/π add only whole turns.
    let first = exponent.saturating_sub(1013);
    let product = |word: usize| {
        let pair = &TWO_OVER_PI[first / 64 + word..];
        let bits = pair[0] << (first % 64) | pair[1] >> 1 >> (63 - first % 64);
        u128::from(mantissa) * u128::from(bits)
    };
    let quarters = (product(0) << 64).wrapping_add(product(1)).wrapping_add(product(2) >> 64);
    let (whole, fraction) =
        ((quarters.wrapping_add(1 << 125) >> 126) as i32, (quarters << 2) as i128);
    let (size, unit) = (fraction.unsigned_abs(), 1.0 / (1u128 << 64) as f64);
    let rest = ((size >> 64) as u64 as f64 + size as u64 as f64 * unit)
        * (unit * core::f64::consts::FRAC_PI_2);
    match (if fraction < 0 { -rest } else { rest }, x) {
        _ if x.is_infinite() => (f64::NAN, 0),
        (rest, 0.0..) => (rest, whole),
        (rest, _) => (-rest, -whole),
    }
}
