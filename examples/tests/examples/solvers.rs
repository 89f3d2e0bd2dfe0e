//! `jacobi` and `cg`.

use std::path::{Path, PathBuf};

use warpweft::{Buffer, Device, Queue, Result};
use warpweft_examples::matrix::Matrix;
use warpweft_examples::problem::Problem;
use warpweft_solvers as solvers;
use warpweft_tests::{each_plan, on_both_devices};

use crate::{error_of, example, number, on_device_of, output_of, program, value};

on_both_devices!(
    poisson_is_the_default,
    a_residual_may_rise_before_it_falls,
    jacobi_is_a_serial_loop_to_the_bit,
    an_exact_start_needs_no_iteration,
    bad_input_is_explained
);

fn poisson_is_the_default(queue: &Queue) -> Result<()> {
    let output = output_of(example(queue, "cg").args(["--grid", "40"]));
    assert_eq!(value(&output, "device"), queue.device().to_string());
    assert!(
        (70.0..85.0).contains(&number(&output, "iterations")) && number(&output, "residual") < 1e-8,
        "{output}"
    );
    assert_eq!(
        value(&output_of(example(queue, "jacobi").args(["--sweeps", "0"])), "residual"),
        "1.0000000000e0"
    );
    Ok(())
}

fn a_residual_may_rise_before_it_falls(queue: &Queue) -> Result<()> {
    let name =
        format!("warpweft-star-{}-{}.mtx", std::process::id(), warpweft_tests::is_gpu(queue));
    let file = std::env::temp_dir().join(name);
    let rays: String = (2..=9).map(|k| format!("{k} {k} 2\n{k} 1 -1\n")).collect();
    let header = "%%MatrixMarket matrix coordinate real symmetric\n9 9 17\n1 1 8.25\n";
    std::fs::write(&file, format!("{header}{rays}")).unwrap();
    let output = output_of(example(queue, "jacobi").args(["--sweeps", "1", "--matrix"]).arg(&file));
    std::fs::remove_file(&file).unwrap();
    assert_eq!(value(&output, "residual"), "1.1661785372e0");
    Ok(())
}

fn jacobi_is_a_serial_loop_to_the_bit(queue: &Queue) -> Result<()> {
    let sides =
        if warpweft_tests::is_gpu(queue) { &[9, 40, 200, 300, 500, 700][..] } else { &[9, 40] };
    let matrices = sides.iter().map(|side| Matrix::poisson(*side)).chain([Matrix::stencil27(9)]);
    for matrix in matrices.map(Result::unwrap) {
        let diag = matrix.diagonal_positions().unwrap();
        let problem = Problem::new(matrix, diag.clone());
        let (a, b) = (&problem.matrix, problem.b.read()?);
        let expected = (0..7).fold(vec![0.0; a.rows()], |v, _| {
            let product = a.multiply(&v);
            let next = |i: usize| v[i] + (b[i] - product[i]) / a.val[diag[i] as usize];
            (0..v.len()).map(|i| (1.0 - 0.8) * v[i] + 0.8 * next(i)).collect()
        });
        each_plan(queue, |plan| {
            let mut v = Buffer::zeroed(a.rows());
            queue
                .submit(solvers::jacobi(problem.a.args(), &problem.b, &mut v, 0.8, 7).plan(plan))?;
            assert!(v.read()? == expected, "{} rows under plan {plan}", a.rows());
            Ok(())
        })?;
    }
    Ok(())
}

fn an_exact_start_needs_no_iteration(queue: &Queue) -> Result<()> {
    let identity =
        Problem::new(Matrix { row: vec![0, 1, 2], col: vec![0, 1], val: vec![1.0; 2] }, vec![0, 1]);
    each_plan(queue, |plan| {
        for solver in [solvers::cg, solvers::pcg] {
            let (zero, mut x) = (Buffer::zeroed(2), Buffer::zeroed(2));
            assert_eq!(
                queue
                    .submit(solver(identity.a.args(), &zero, &mut x, 0.0, 9).plan(plan))?
                    .wait()?,
                (0, 0.0)
            );
            assert_eq!(
                queue
                    .submit(solver(identity.a.args(), &identity.b, &mut x, 0.0, 9).plan(plan))?
                    .wait()?,
                (1, 0.0)
            );
            assert_eq!(x.read()?, [1.0; 2]);
        }
        Ok(())
    })
}

fn bad_input_is_explained(queue: &Queue) -> Result<()> {
    let file = std::env::temp_dir().join(format!(
        "warpweft-{}-{:?}.mtx",
        std::process::id(),
        queue.device().properties().kind
    ));
    let error = |name: &str, entries: &str| {
        std::fs::write(&file, format!("%%MatrixMarket matrix coordinate real general\n{entries}"))
            .unwrap();
        error_of(example(queue, name).arg("--matrix").arg(&file))
    };
    for (name, entries, expected) in [
        ("cg", "2 2 2\n1 1 1\n2 two 1\n", "line 4"),
        ("jacobi", "2 2 2\n1 1 1\n2 1 1\n", "row 2"),
        ("cg", "2 2 3\n1 1 1\n2 2 1\n2 1 5\n", "symmetric"),
        ("cg", "2 2 2\n1 1 1\n2 2 -1\n", "not positive definite"),
        ("jacobi", "2 2 4\n1 1 1\n2 2 1\n1 2 5\n2 1 5\n", "no convergence"),
    ] {
        let message = error(name, entries);
        assert!(message.contains(expected), "{message}");
    }
    std::fs::remove_file(&file).unwrap();
    assert!(
        error_of(example(queue, "cg").args(["--grid", "20", "--limit", "3"]))
            .contains("no convergence in 3 iterations")
    );
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn a_header_that_claims_too_much_is_refused_under_a_memory_cap() -> Result<()> {
    let file = std::env::temp_dir().join(format!("warpweft-boastful-{}.mtx", std::process::id()));
    let text = "%%MatrixMarket matrix coordinate real general\n9 9 1000000000000\n1 1 1\n";
    std::fs::write(&file, text).unwrap();
    let mut capped = on_device_of(&Queue::on(&Device::cpu()?)?, std::process::Command::new("sh"));
    // At most 2 GB of memory, and five seconds of processor time.
    capped.args(["-c", r#"ulimit -v 2000000 && ulimit -t 5 && exec "$@""#, "sh"]);
    let message =
        error_of(capped.arg(program(env!("CARGO_BIN_EXE_cg"), "cg")).arg("--matrix").arg(&file));
    std::fs::remove_file(&file).unwrap();
    assert!(message.contains("line 2: the entry count"), "{message}");
    Ok(())
}

fn reference(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("WARPWEFT_MATRICES").expect("WARPWEFT_MATRICES names their folder"))
        .join(name)
        .with_extension("mtx")
}

/// The expected values are SciPy's, for matrices of the SuiteSparse collection.
fn check_reference_matrices(queue: &Queue) {
    let run = |name, matrix, arguments: &[&str]| {
        output_of(example(queue, name).arg("--matrix").arg(reference(matrix)).args(arguments))
    };
    for (matrix, residuals) in [
        ("gr_900_900_crg", ["2.5471788980e-2", "2.5292859767e-2"]),
        ("494_bus", ["7.6321148411e-4", "7.6186344194e-4"]),
        ("LFAT5", ["1.0947891553e-5", "1.0832888617e-5"]),
    ] {
        assert_eq!(
            ["100", "101"].map(|sweeps| value(
                &run("jacobi", matrix, &["--sweeps", sweeps]),
                "residual"
            )
            .to_owned()),
            residuals
        );
    }
    let preconditioned =
        [("gr_900_900_crg", 41.0), ("494_bus", 393.0), ("LFAT5", 7.0), ("bcsstk13", 1358.0)]
            .map(|case| (case, &["--precondition"][..]));
    let plain = [("gr_900_900_crg", 41.0), ("494_bus", 1134.0), ("LFAT5", 20.0)]
        .map(|case| (case, &[][..]));
    for ((matrix, iterations), arguments) in preconditioned.into_iter().chain(plain) {
        let output = run("cg", matrix, arguments);
        // The count moves by some percent with the order of summation.
        assert!(
            (number(&output, "iterations") - iterations).abs() <= 1.0 + 0.05 * iterations,
            "{matrix}: {output}"
        );
        assert!(number(&output, "residual") < 2e-8, "{matrix}: {output}");
    }
    for (name, expected) in [("cg", "symmetric"), ("jacobi", "row 1")] {
        assert!(
            error_of(example(queue, name).arg("--matrix").arg(reference("west0067")))
                .contains(expected)
        );
    }
}

#[test]
#[ignore = "needs the reference matrices"]
fn reference_matrices_on_the_cpu() {
    check_reference_matrices(&Queue::on(&Device::cpu().unwrap()).unwrap());
}

#[test]
#[ignore = "needs the reference matrices and a GPU"]
fn reference_matrices_on_the_gpu() {
    check_reference_matrices(&Queue::on(&Device::gpu().unwrap()).unwrap());
}
