//! `multigrid`.

use warpweft::{Queue, Result};
use warpweft_tests::{is_gpu, on_both_devices};

use crate::{error_of, example, number, output_of};

on_both_devices!(
    iterations_do_not_grow_with_the_grid,
    the_smallest_grids_converge,
    bad_input_is_explained
);

fn iterations(queue: &Queue, side: u32) -> f64 {
    let output = output_of(example(queue, "multigrid").args(["--grid", &side.to_string()]));
    assert!(number(&output, "residual") <= 1e-8, "{output}");
    number(&output, "iterations")
}

fn iterations_do_not_grow_with_the_grid(queue: &Queue) -> Result<()> {
    let small = iterations(queue, 31);
    assert!((5.0..=12.0).contains(&small), "{small} iterations");
    let sides = if is_gpu(queue) { &[63, 256, 1000, 1023][..] } else { &[63, 64, 100] };
    for &side in sides {
        let large = iterations(queue, side);
        assert!(large <= small + 1.0, "{large} iterations for {side}, but {small} for 31");
    }
    Ok(())
}

fn the_smallest_grids_converge(queue: &Queue) -> Result<()> {
    assert_eq!(iterations(queue, 1), 1.0);
    for side in 2..=6 {
        assert!(iterations(queue, side) <= 12.0, "side {side}");
    }
    Ok(())
}

fn bad_input_is_explained(queue: &Queue) -> Result<()> {
    for (arguments, expected) in [
        (&["--grid", "0"][..], "at least 1"),
        (&["--grid", "100000"], "32-bit indices"),
        (&["--tol", "0"], "--tol must be a positive number"),
        (&["--grid", "20", "--limit", "2"], "no convergence in 2 iterations"),
    ] {
        let message = error_of(example(queue, "multigrid").args(arguments));
        assert!(message.contains(expected), "{message}");
    }
    Ok(())
}
