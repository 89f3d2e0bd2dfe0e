//! The distributed examples under `mpirun`, on this host.

use std::process::Command;

use warpweft::{Buffer, Queue, Result};
use warpweft_examples::matrix::Matrix;
use warpweft_examples::problem::Problem;
use warpweft_solvers as solvers;
use warpweft_tests::programs::{error_of, number, on_device_of, output_of, program, value};
use warpweft_tests::{is_gpu, on_both_devices};

/// Two ranks share a GPU through MPI, and one has it to itself through NCCL.
fn rank_counts(queue: &Queue) -> std::ops::RangeInclusive<usize> {
    if is_gpu(queue) { 1..=2 } else { 1..=4 }
}

fn job(queue: &Queue, ranks: usize, name: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args(["120", "bash", "-c", include_str!("../mpirun"), "mpirun", &ranks.to_string()]);
    command.arg(program(env!("CARGO_BIN_EXE_ring"), name));
    on_device_of(queue, command)
}

fn iterations_alone(queue: &Queue, grid: usize) -> Result<f64> {
    let Problem { matrix, a, b } = Problem::new(Matrix::poisson(grid).unwrap(), Vec::new());
    let goal = 1e-8 * b.read()?.iter().map(|b| b * b).sum::<f64>().sqrt();
    let mut x = Buffer::zeroed(matrix.rows());
    Ok(queue.submit(solvers::cg(a.args(), &b, &mut x, goal, u32::MAX))?.wait()?.0.into())
}

fn cg_agrees_with_one_process(queue: &Queue) -> Result<()> {
    // No count of ranks divides 37², and the smaller grid leaves some with no rows.
    for grid in [1, 37] {
        let expected = iterations_alone(queue, grid)?;
        for ranks in rank_counts(queue) {
            let output =
                output_of(job(queue, ranks, "distributed-cg").args(["--grid", &grid.to_string()]));
            assert!(
                (number(&output, "iterations") - expected).abs() <= 2.0,
                "{expected}: {output}"
            );
            assert!(number(&output, "residual") < 1e-8, "{output}");
            assert_eq!(
                value(&output, "transport"),
                if is_gpu(queue) && ranks == 1 { "NCCL" } else { "MPI" }
            );
        }
    }
    Ok(())
}

fn data_goes_round_a_ring(queue: &Queue) -> Result<()> {
    for ranks in rank_counts(queue) {
        let output = output_of(job(queue, ranks, "ring").args(["--rounds", "3"]));
        assert!(number(&output, "all-reduce") > 0.0, "{output}");
    }
    Ok(())
}

fn a_fault_on_one_rank_ends_the_job(queue: &Queue) -> Result<()> {
    for ranks in rank_counts(queue) {
        let last = (ranks - 1).to_string();
        let message = error_of(job(queue, ranks, "ring").args(["--rounds", "6", "--fault", &last]));
        assert!(
            message.contains(&format!("error on rank {last}: `rotate` panicked at")),
            "{message}"
        );
        assert!(message.contains("the planned fault"), "{message}");
    }
    Ok(())
}

on_both_devices!(
    cg_agrees_with_one_process,
    data_goes_round_a_ring,
    a_fault_on_one_rank_ends_the_job
);

#[test]
#[ignore = "needs a GPU"]
fn the_exchange_overlaps_interior_work_on_a_gpu() {
    let queue = Queue::on(&warpweft::Device::gpu().unwrap()).unwrap();
    let folder = std::env::temp_dir().join(format!("warpweft-overlap-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    let mut job = job(&queue, 2, "distributed-cg");
    output_of(
        job.args(["--grid", "3000", "--tol", "0.02"]).env("WARPWEFT_TRACE", folder.join("%p.json")),
    );
    let source = include_str!("../src/bin/distributed-cg/kernels.rs");
    let line = source.lines().position(|line| line.contains("a.near.row_dot")).unwrap() + 1;
    let interior = &format!("cg, line {line}:");
    let traces = std::fs::read_dir(&folder)
        .unwrap()
        .map(|file| std::fs::read(file.unwrap().path()).unwrap());
    let overlaps = traces.map(|trace| {
        let events: Vec<serde_json::Value> = serde_json::from_slice(&trace).unwrap();
        let spans = |processor: &'static str, name: &str| {
            let name = name.to_owned();
            let is_wanted = move |event: &&serde_json::Value| {
                let starts = |key: &str, text: &str| {
                    event[key].as_str().is_some_and(|value| value.starts_with(text))
                };
                starts("cat", processor) && starts("name", &name)
            };
            events
                .iter()
                .filter(is_wanted)
                .map(|span| ["ts", "dur"].map(|key| span[key].as_f64().unwrap()))
        };
        let overlapped = |[start, length]: &[f64; 2]| {
            spans("GPU", interior)
                .any(|[other, lasts]| other < start + length && *start < other + lasts)
        };
        let (overlapping, all) = (
            spans("host", "exchange").filter(overlapped).count(),
            spans("host", "exchange").count(),
        );
        println!("{overlapping} of {all} exchanges overlap the interior's product");
        overlapping as f64 / all as f64
    });
    // The ranks take turns on the card, and the one that comes second may have nothing to wait for.
    assert!(overlaps.sum::<f64>() > 0.25);
    std::fs::remove_dir_all(folder).unwrap();
}
