mod kernels {
    use warpweft::prelude::*;

    command_group! {
        /// Smooths `v` until no element moves by more than `tol`, and counts the sweeps.
        pub fn smooth(v: &mut [f64], tol: f64) -> u32 {
            let n = v.len();
            let (mut sweeps, mut change) = (0, f64::INFINITY);
            while change > tol { // decided on the device
                let mut next = temp::<f64>(n);
                parallel_for(n, |i| next[i] = (v[(i + n - 1) % n] + v[i] + v[(i + 1) % n]) / 3.0);
                change = max(n, |i| (next[i] - v[i]).abs());
                parallel_for(n, |i| v[i] = next[i]);
                sweeps += 1;
            }
            sweeps
        }
    }
}

fn main() -> warpweft::Result<()> {
    let queue = warpweft::Queue::new()?; // the best GPU, else the CPU
    let mut v: warpweft::Buffer<f64> = (0..100).map(f64::from).collect();
    let sweeps = queue.submit(kernels::smooth(&mut v, 1e-6))?.wait()?;
    println!("{} after {sweeps} sweeps", v.read()?[0]);
    Ok(())
}
