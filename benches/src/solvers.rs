//! Jacobi and conjugate gradients, per iteration, on several operators.

use std::fmt::{self, Display};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bytemuck::cast_slice;
use warpweft::{Buffer, Plan, Pod, Queue};
use warpweft_examples::matrix::Matrix;
use warpweft_examples::matrix_market;
use warpweft_solvers as double;

use crate::baselines::SparseMatrix;
use crate::report::{Report, checksum, noise, per_iteration};
use crate::{baselines, plans, single, threaded};

pub const OMEGA: f64 = 0.8;
const GRIDS: [usize; 6] = [32, 128, 256, 512, 1024, 4096];
/// Sizes that the cost model was not tuned on.
const OTHER_GRIDS: [usize; 5] = [50, 300, 363, 700, 1500];
const REFERENCE_MATRICES: [&str; 3] = ["gr_900_900_crg", "494_bus", "bcsstk13"];

#[derive(Clone, Copy, PartialEq)]
pub enum Solver {
    Jacobi,
    Cg,
    Pcg,
}

enum Operator {
    Poisson(usize),
    Stencil27(usize),
    File(PathBuf),
}

impl Solver {
    fn name(self) -> &'static str {
        match self {
            Self::Jacobi => "jacobi",
            Self::Cg => "cg",
            Self::Pcg => "pcg",
        }
    }

    /// Few enough that conjugate gradients does not reach a residual of zero.
    fn iterations(self, rows: usize) -> u32 {
        match (self, rows) {
            (Self::Jacobi, ..=1_048_576) => 400,
            (Self::Jacobi, _) => 40,
            (_, ..10_000) => 80,
            (_, ..=1_048_576) => 200,
            _ => 20,
        }
    }
}

impl Operator {
    fn matrix(&self) -> Result<Matrix> {
        match self {
            Self::Poisson(side) => Matrix::poisson(*side),
            Self::Stencil27(side) => Matrix::stencil27(*side),
            Self::File(path) => matrix_market::read(path),
        }
    }
}

impl Display for Operator {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Poisson(side) | Self::Stencil27(side) => side.fmt(to),
            Self::File(path) => path.file_stem().unwrap_or_default().display().fmt(to),
        }
    }
}

/// The solvers for one width of float.
trait Real: Pod + Send + Sync + Into<f64> {
    const NAME: &str;
    type Csr;

    fn from_f64(value: f64) -> Self;
    fn csr(matrix: &Matrix, val: &[Self], diag: &[u32]) -> Self::Csr;
    fn solve(
        queue: &Queue,
        plan: Option<Plan>,
        solver: Solver,
        iterations: u32,
        system: (&Self::Csr, &Buffer<Self>),
        x: &mut Buffer<Self>,
    ) -> Result<()>;
}

macro_rules! real {
    ($real:ident, $solvers:ident) => {
        impl Real for $real {
            const NAME: &str = stringify!($real);
            type Csr = $solvers::CsrBuffers;

            fn from_f64(value: f64) -> Self {
                value as $real
            }

            fn csr(matrix: &Matrix, val: &[Self], diag: &[u32]) -> Self::Csr {
                $solvers::CsrBuffers {
                    row: matrix.row[..].into(),
                    col: matrix.col[..].into(),
                    val: val.into(),
                    diag: diag.into(),
                }
            }

            fn solve(
                queue: &Queue,
                plan: Option<Plan>,
                solver: Solver,
                iterations: u32,
                (a, b): (&Self::Csr, &Buffer<Self>),
                x: &mut Buffer<Self>,
            ) -> Result<()> {
                let command = match solver {
                    Solver::Jacobi => {
                        return Ok(queue
                            .submit(
                                $solvers::jacobi(a.args(), b, x, Self::from_f64(OMEGA), iterations)
                                    .plan(plan),
                            )?
                            .wait()?);
                    }
                    Solver::Cg => $solvers::cg(a.args(), b, x, 0.0, iterations),
                    Solver::Pcg => $solvers::pcg(a.args(), b, x, 0.0, iterations),
                };
                let (made, _) = queue.submit(command.plan(plan))?.wait()?;
                ensure!(made == iterations, "{} stopped after {made} iterations", solver.name());
                Ok(())
            }
        }
    };
}
real!(f64, double);
real!(f32, single);

pub fn on_gpu(queue: &Queue, report: &Report) -> Result<()> {
    use Solver::{Cg, Jacobi, Pcg};
    for side in GRIDS {
        measure::<f64>(queue, report, "", &Operator::Poisson(side), &[Jacobi, Cg, Pcg])?;
    }
    for side in OTHER_GRIDS {
        measure::<f64>(queue, report, "", &Operator::Poisson(side), &[Jacobi, Cg])?;
    }
    for side in [100, 400, 2000] {
        measure::<f32>(queue, report, "-f32", &Operator::Poisson(side), &[Jacobi, Cg])?;
    }
    for side in [12, 32, 60, 128] {
        measure::<f64>(queue, report, "-27pt", &Operator::Stencil27(side), &[Jacobi, Cg])?;
    }
    let folder = std::env::var_os("WARPWEFT_MATRICES").map(PathBuf::from);
    for path in folder
        .iter()
        .flat_map(|folder| REFERENCE_MATRICES.map(|name| folder.join(name).with_extension("mtx")))
    {
        measure::<f64>(queue, report, "-file", &Operator::File(path), &[Pcg])?;
    }
    Ok(())
}

pub fn on_cpu(queue: &Queue, report: &Report) -> Result<()> {
    let mut sides = GRIDS.into_iter().chain(OTHER_GRIDS).filter(|side| *side <= 1024);
    sides.try_for_each(|side| {
        measure::<f64>(
            queue,
            report,
            "-cpu",
            &Operator::Poisson(side),
            &[Solver::Jacobi, Solver::Cg],
        )
    })
}

fn measure<T: Real>(
    queue: &Queue,
    report: &Report,
    suffix: &str,
    operator: &Operator,
    solvers: &[Solver],
) -> Result<()> {
    let workload = |solver: Solver| format!("{}{suffix}", solver.name());
    let solvers: Vec<_> = solvers
        .iter()
        .copied()
        .filter(|solver| report.wants(&workload(*solver), operator))
        .collect();
    if solvers.is_empty() {
        return Ok(());
    }
    let matrix = operator.matrix()?;
    let (rows, diag, on_cpu) = (matrix.rows(), matrix.diagonal_positions()?, suffix == "-cpu");
    let narrow =
        |values: &[f64]| values.iter().map(|value| T::from_f64(*value)).collect::<Vec<_>>();
    let (val, rhs) = (narrow(&matrix.val), noise(rows));
    let (a, b, mut x) =
        (T::csr(&matrix, &val, &diag), Buffer::from(narrow(&rhs)), Buffer::<T>::zeroed(rows));

    for solver in solvers {
        let iterations =
            solver.iterations(rows).min(if on_cpu { (20_000_000 / rows) as u32 } else { u32::MAX });
        let mut timings = plans::time(queue, report, |plan| {
            let reset = |x: &mut Buffer<T>| plans::zero(queue, x);
            let solve = |x: &mut _| T::solve(queue, plan, solver, iterations, (&a, &b), x);
            Ok((per_iteration(iterations, &mut x, reset, solve)?, checksum(x.read()?)))
        })?;
        if on_cpu {
            timings.push(threaded::time(solver, iterations, &matrix, &diag, &rhs)?);
        } else {
            let sent = SparseMatrix::new(&matrix.row, &matrix.col, &diag, &val);
            let input: Vec<_> = sent.input().chain([cast_slice(b.read()?)]).collect();
            timings.extend(baselines::run(report, solver.name(), T::NAME, iterations, &input)?);
        }
        // Conjugate gradients amplifies the order of a sum, the more so the worse the matrix.
        let tolerance = if T::NAME == "f32" || suffix == "-file" { 1e-2 } else { 1e-6 };
        report.print(&workload(solver), operator, &timings, tolerance)?;
    }
    Ok(())
}
