use warpweft::prelude::*;
use warpweft_mpi::{all_reduce, all_sum, exchange};

use warpweft_solvers::Csr;

/// One rank's rows. Those that need other ranks' elements come first.
#[derive(Args)]
pub struct Part<'a> {
    /// The entries in this rank's own columns.
    near: Csr<'a>,
    /// The rest, for those first rows, by their place among the elements that arrive.
    far: Csr<'a>,
    /// The elements that other ranks need.
    to_send: &'a [u32],
    arriving: usize,
}

command_group! {
    /// Solves `a x = b` from zero. Returns the iterations, and the square of the residual's norm.
    pub fn cg(
        world: &mut Handle<warpweft_mpi::World>, halo: &mut Handle<warpweft_mpi::Halo>,
        a: Part, b: &[f64], x: &mut [f64], tol: f64, limit: u32,
    ) -> (u32, f64) {
        let n = x.len();
        let (mut r, mut p, mut q) = (temp::<f64>(n), temp::<f64>(n), temp::<f64>(n));
        let (mut outgoing, mut incoming) = (temp::<f64>(a.to_send.len()), temp::<f64>(a.arriving));
        parallel_for(n, |i| { x[i] = 0.0; r[i] = b[i]; p[i] = b[i]; });
        let mut rr = run(all_sum::<f64>(world, sum(n, |i| r[i] * r[i])));
        let mut k = 0;
        while rr > tol * tol && k < limit {
            parallel_for(outgoing.len(), |i| outgoing[i] = p[a.to_send[i] as usize]);
            run(exchange::<f64>(world, halo, &outgoing, &mut incoming));
            parallel_for(n, |i| q[i] = a.near.row_dot(i, p));
            parallel_for(a.far.row.len() - 1, |i| q[i] += a.far.row_dot(i, incoming));
            let alpha = rr / run(all_sum::<f64>(world, sum(n, |i| p[i] * q[i])));
            parallel_for(n, |i| x[i] += alpha * p[i]);
            parallel_for(n, |i| r[i] -= alpha * q[i]);
            let next = run(all_sum::<f64>(world, sum(n, |i| r[i] * r[i])));
            parallel_for(n, |i| p[i] = r[i] + next / rr * p[i]);
            rr = next;
            k += 1;
        }
        (k, rr)
    }
}

instantiate!(all_reduce<f64>);
