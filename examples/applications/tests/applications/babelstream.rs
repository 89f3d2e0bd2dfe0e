//! `babelstream`.

use warpweft::{Queue, Result};
use warpweft_tests::on_both_devices;

use crate::{error_of, example, output_of, value};

on_both_devices!(both_precisions_validate, nothing_to_measure_is_refused);

fn both_precisions_validate(queue: &Queue) -> Result<()> {
    for size in ["1", "70001"] {
        let output =
            output_of(example(queue, "babelstream").args(["--size", size, "--repeats", "5"]));
        assert_eq!(value(&output, "device"), queue.device().to_string());
        assert_eq!(value(&output, "verified"), "true");
        for kernel in ["copy", "mul", "add", "triad", "dot"] {
            for real in ["f32", "f64"] {
                assert!(value(&output, &format!("{real} {kernel}")).ends_with(" GB/s"), "{output}");
            }
        }
    }
    Ok(())
}

fn nothing_to_measure_is_refused(queue: &Queue) -> Result<()> {
    for option in ["--size", "--repeats"] {
        let message = error_of(example(queue, "babelstream").args([option, "0"]));
        assert_eq!(message, format!("error: {option} must be at least 1\n"));
    }
    Ok(())
}
