//! Conjugate gradients, with the rows divided among the ranks of an MPI job.

mod kernels;
mod share;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Parser;
use warpweft::{Buffer, Handle, Queue};
use warpweft_examples::matrix::Matrix;
use warpweft_mpi::{Operation, World, all_reduce};

use share::Share;

/// Solves A x = A·1 for the 5-point Poisson operator, from zero.
#[derive(Parser)]
struct Arguments {
    /// The side of the grid.
    #[arg(long, value_name = "N", default_value_t = 128)]
    grid: usize,
    /// The residual to reach, relative to the right-hand side.
    #[arg(long, default_value_t = 1e-8)]
    tol: f64,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    warpweft_mpi::run(|queue, world| solve(queue, world, arguments))
}

fn solve(
    queue: &Queue,
    world: &mut Handle<World>,
    Arguments { grid, tol }: Arguments,
) -> Result<()> {
    ensure!(tol.is_finite() && tol > 0.0, "--tol must be a positive number");
    let matrix = Matrix::poisson(grid)?;
    let all_of_b = matrix.multiply(&vec![1.0; matrix.rows()]);
    let goal = tol * all_of_b.iter().map(|b| b * b).sum::<f64>().sqrt();
    let limit = u32::try_from(10 * matrix.rows()).unwrap_or(u32::MAX);

    let Share { rows, part, mut halo } = Share::new(&matrix, world)?;
    let b = rows.iter().map(|row| all_of_b[*row]).collect();
    let mut x = Buffer::zeroed(rows.len());
    let event =
        queue.submit(kernels::cg(world, &mut halo, part.args(), &b, &mut x, goal, limit))?;
    let (iterations, rr) = event.wait()?;

    let mut all_of_x = Buffer::zeroed(matrix.rows());
    let everywhere = all_of_x.write()?;
    rows.iter().zip(x.read()?).for_each(|(row, x)| everywhere[*row] = *x);
    queue.submit(all_reduce(world, &mut all_of_x, Operation::Sum))?;
    let residual = matrix.relative_residual(&all_of_b, all_of_x.read()?);
    if world.rank() == 0 {
        let transport = if world.uses_nccl() { "NCCL" } else { "MPI" };
        println!("device: {}\nranks: {}\ntransport: {transport}", queue.device(), world.size());
        println!("iterations: {iterations}\nresidual: {residual:.10e}");
        println!("seconds: {:.6}", event.duration()?.as_secs_f64());
    }
    ensure!(rr <= goal * goal, "no convergence in {iterations} iterations: raise --tol");
    Ok(())
}
