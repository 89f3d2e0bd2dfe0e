//! The benchmarks' kernels at awkward sizes, against plain Rust on one thread.

use warpweft::{Queue, Result};
use warpweft_benches::trials::WORKLOADS;

warpweft_tests::on_both_devices!(each_agrees_with_serial_rust);

fn each_agrees_with_serial_rust(queue: &Queue) -> Result<()> {
    let serial = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for workload in WORKLOADS {
        for size in workload.awkward_sizes {
            let expected = serial.install(|| (workload.prepare)(None, size)(3, true))?;
            let got = (workload.prepare)(Some(queue), size)(3, true)?;
            assert_eq!(got.len(), expected.len());
            let differs = |(got, expected): &(&f64, &f64)| {
                got.is_nan()
                    || (*got - *expected).abs() > workload.tolerance * expected.abs().max(1.0)
            };
            let wrong = got.iter().zip(&expected).enumerate().find(|(_, pair)| differs(pair));
            assert_eq!(wrong, None, "{} of size {size}", workload.name);
        }
    }
    Ok(())
}
