//! The groups that only the benchmarks use.

#![expect(unsafe_code, reason = "foreign steps cannot be checked")]

use warpweft::prelude::*;

command_group! {
    pub fn pipeline(x: &[f64], y: &mut [f64]) -> f64 {
        let n = x.len();
        let (mut a, mut b, mut c) = (temp::<f64>(n), temp::<f64>(n), temp::<f64>(n));
        let (mut d, mut e) = (temp::<f64>(n), temp::<f64>(n));
        parallel_for(n, |i| a[i] = 2.0 * x[i] + 1.0);
        parallel_for(n, |i| b[i] = a[i] * a[i]);
        parallel_for(n, |i| c[i] = b[i] - x[i]);
        parallel_for(n, |i| d[i] = 0.5 * c[i]);
        parallel_for(n, |i| e[i] = d[i].max(1.0));
        parallel_for(n, |i| y[i] = e[i] + a[i]);
        sum(n, |i| y[i])
    }

    pub fn spin(microseconds: u64) {
        single_task(|| {
            let end = warpweft::clock() + core::time::Duration::from_micros(microseconds);
            while warpweft::clock() < end {}
        });
    }

    pub fn products(libraries: &mut Handle<crate::foreign::Libraries>, a: &[f64], product: &mut [f64], n: usize, trips: u32) {
        for _ in 0..trips {
            // SAFETY: the benchmark passes matrices of n² elements.
            unsafe { foreign(|stream| libraries.multiply(stream, n, reads(a), reads(a), writes(product))) }
            // SAFETY: as above.
            unsafe { foreign(|stream| libraries.scale(stream, n * n, 0.5, writes(product))) }
        }
    }

    /// One kernel.
    pub fn axpy(y: &mut [f32], x: &[f32], alpha: f32) {
        parallel_for(y.len(), |i| y[i] += alpha * x[i]);
    }

    /// Three kernels, each of which needs all of the one before.
    pub fn smooth(y: &mut [f32], x: &[f32], alpha: f32) {
        let n = y.len();
        let mean = sum(n, |i| x[i]) / n as f32;
        let mut centred = temp::<f32>(n);
        parallel_for(n, |i| centred[i] = x[i] - mean);
        parallel_for(n, |i| y[i] += alpha * (centred[i] + centred[n - 1 - i]));
    }
}
