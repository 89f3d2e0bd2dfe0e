//! The whole timed part of NAS CG, MG and EP.

use anyhow::Result;
use bytemuck::{bytes_of, cast_slice};
use warpweft::Queue;
use warpweft_applications::npb::{Class, cg, ep, mg};

use crate::baselines::SparseMatrix;
use crate::report::{Report, checksum, time_submissions};
use crate::{baselines, plans};

pub fn run(queue: &Queue, report: &Report) -> Result<()> {
    let classes = |name| {
        [Class::S, Class::W, Class::A, Class::B]
            .into_iter()
            .filter(move |class| report.wants(name, class))
    };
    classes("npb-cg").try_for_each(|class| measure_cg(queue, report, class))?;
    classes("npb-mg").try_for_each(|class| measure_mg(queue, report, class))?;
    classes("npb-ep").try_for_each(|class| measure_ep(queue, report, class))
}

fn measure_cg(queue: &Queue, report: &Report, class: Class) -> Result<()> {
    let problem = cg::Cg::new(class)?;
    let mut timings = plans::time(queue, report, |plan| {
        let (median_us, (zeta, _)) =
            time_submissions(1, || queue.submit(problem.command().plan(plan)))?;
        Ok((median_us, zeta))
    })?;
    let a = SparseMatrix::of(&problem.a)?;
    let input: Vec<_> = a.input().chain([bytes_of(&problem.shift)]).collect();
    timings.extend(baselines::run(report, "npb-cg", "f64", problem.iterations, &input)?);
    report.print("npb-cg", class, &timings, cg::TOLERANCE)
}

fn measure_mg(queue: &Queue, report: &Report, class: Class) -> Result<()> {
    let problem = mg::Mg::new(class)?;
    let mut timings = plans::time(queue, report, |plan| {
        time_submissions(1, || queue.submit(problem.command().plan(plan)))
    })?;
    let [side, ..] = problem.charges.shape();
    let input = [bytes_of(&side), bytes_of(&problem.smoother), cast_slice(problem.charges.read()?)];
    timings.extend(baselines::run(report, "npb-mg", "f64", problem.iterations, &input)?);
    report.print("npb-mg", class, &timings, mg::TOLERANCE)
}

fn measure_ep(queue: &Queue, report: &Report, class: Class) -> Result<()> {
    let mut problem = ep::Ep::new(class);
    let mut timings = plans::time(queue, report, |plan| {
        let (median_us, (sx, sy)) =
            time_submissions(1, || queue.submit(problem.command().plan(plan)))?;
        // A product, so that the large counts do not hide an error in the sums.
        Ok((median_us, sx * sy * checksum(problem.counts.read()?)))
    })?;
    timings.extend(baselines::run(report, "npb-ep", "f64", 1, &[bytes_of(&problem.pairs)])?);
    report.print("npb-ep", class, &timings, ep::TOLERANCE)
}
