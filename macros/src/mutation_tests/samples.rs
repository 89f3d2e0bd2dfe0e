//! Valid input for each macro. Between them the samples have every construct of the language.

use super::Macro::{self, Args, Group, Instantiate, Kernel};

macro_rules! samples {
    ($($called:ident { $($input:tt)* })*) => { &[$(($called, stringify!($($input)*))),*] };
}

pub const ALL: &[(Macro, &str)] = samples! {
    Group {
        #[doc = "Sweeps."]
        pub fn jacobi(a: Csr, f: &[f64], v: &mut [f64], sweeps: u32) {
            let n = v.len();
            for _ in 0..sweeps {
                let mut next = temp::<f64>(n);
                parallel_for(n, |i| relax(i, &mut next[i], a, &f[i], v));
                parallel_for(n, |i| v[i] = next[i]);
            }
        }
    }
    Group {
        fn solve(x: &mut [f64], tol: f64) -> (u32, f64) {
            let (mut k, mut rr): (u32, f64) = (0, sum(x.len(), |i| x[i] * x[i]));
            while rr > tol && k < 9 {
                parallel_for(x.len(), |i| x[i] /= rr);
                (k, rr) = (k + 1, max(x.len(), |i| x[i]) - min(1..=3, |i: usize| -> f64 { x[i] }));
            }
            (k, rr)
        }
    }
    Group {
        fn jumps(x: &mut [u32], n: u32) {
            'outer: for k in 0..=n {
                loop {
                    if x[0] == k { continue 'outer; } else if n > 2 { break; } else { x[1] += k; }
                    if x.is_empty() { break 'outer; }
                }
            }
        }
    }
    Group {
        #[without(fusion, renaming, elision, vectors, residence)]
        fn moves(a: &mut [u8], b: &mut [u8]) { copy(a, b); fill(&mut a, b[0] + 1); swap(a, b); }
        fn nothing() {}
    }
    Group {
        fn rotate(x: &mut [u32], steps: usize) {
            let mut next = temp::<u32>(x.len());
            for k in 1..steps {
                if steps > 3 { parallel_for(k, |i| next[i] = x[i + 1]); }
                swap(x, next);
            }
        }
    }
    Group {
        fn tasks(v: &mut [u32], scale: u32) -> u32 {
            let mut first = single_task(|| { v[1..].fill(scale); v[0] });
            first = host_task(|| -> u32 { println!("{first} {}", v.len()); v.iter().sum() });
            let _ = { first + 1 };
            host_task(|| v.sort());
            first
        }
    }
    Group {
        fn scopes(v: &mut [Pair], x: &[u32], limit: u32) {
            parallel_for(v.len(), |i| {
                let Some(own) = x.get(i) else { return };
                for k in 0..2 { if let [a, ..] = x { v[i].0 += a + k; } }
                match own { 0 => assert!(v[i].1 < limit), n => (v[i].0, v[i].1) = (*n, 0) }
            });
        }
    }
    Group {
        fn scans(x: &[u32], out: &mut [u32]) -> Best {
            let total = scan(x.len(), out, |i| x[i]);
            inclusive_scan(x.len(), out, |i| x[i] + total);
            let kept = compact(x.len(), &mut out, |i| x[i].checked_sub(1));
            reduce(kept, |i| Best(out[i], i))
        }
    }
    Group {
        fn diffuse(u: &mut Grid2<f32>, sweeps: u32) {
            let [height, width] = u.shape();
            let inner = [1..height - 1, 1..=width];
            for _ in 0..sweeps {
                let mut next = temp::<f32>(u.shape());
                parallel_for(inner, |[y, x]| next[[y, x]] = u[[y - 1, x]]);
                parallel_for(inner, |p| u[p] = next[p]);
            }
        }
    }
    Group {
        fn views(v: &mut [u8], u: &mut Grid2<u8>, w: &mut Grid3<u8>, size: [usize; 3]) {
            parallel_for(4, |i| { v.chunk_mut(i, size[0]).fill(1); u.row_mut(i)[0] = 2; });
            parallel_for([2, 2, 2], |p| w.tile_mut(p, size)[[0, 0, 0]] = u.row(0)[1]);
            parallel_for(size, |[z, _, x]| assert!(z < x));
        }
    }
    Group {
        fn splits(v: &mut [u32], u: &mut Grid2<u32>, k: usize) {
            let (low, high) = v.split_at(k);
            let (_, last) = high.split_at(1);
            let (halo, core) = u.split_halo(1);
            copy(low, last);
            fill(core, 0);
            parallel_for(halo, |p| halo[p] = core[[1, 1]] + low[0]);
        }
    }
    Group {
        fn colours(u: &mut Grid2<f32>, v: &mut [f32], lists: Colours) {
            for (mine, rest) in u.colours(checkerboard([1..4, 1..4])) {
                parallel_for(mine, |[y, x]| mine[[y, x]] = rest[[y, x + 1]]);
            }
            for (mine, _) in v.colours(lists) {
                if sum(mine, |i| mine[i]) > 0.0 { break; }
            }
        }
    }
    Group {
        fn fields(ps: &mut Particles, dt: f32) {
            parallel_for(ps.x.len(), |i| ps.v[i] += dt * ps.x[0]);
            swap(ps.x, ps.v);
        }
    }
    Group {
        fn atomics(x: &[u32], bins: &mut [u32], next: &mut Grid2<u32>) {
            parallel_for(x.len(), |i| {
                atomic(bins)[x[i] as usize].add(order_dependent(next)[[0, 0]].swap(1, Relaxed));
            });
        }
    }
    Group {
        fn tiles(from: &Grid2<f32>, to: &mut Grid2<f32>, n: usize) {
            teams([n, n], 256, |[row, column], team| {
                let tile = team.shared::<f32>(padded([32, n], 1), |p| from[p]);
                team.update(to.tile_mut([row, column], [32, 32]), |p, own| *own = tile[p]);
            });
        }
    }
    Group {
        fn generic<T: Real, const SIZE: usize>(x: &[T], out: &mut [T], bins: &mut [u32]) where T: Copy {
            teams(out.len(), SIZE, |i, team| {
                let mut own = team.private(|item| x[item]);
                team.each((&mut own, atomic(bins)), |item, (_, all)| all[item].add(1));
                out[i] = team.sum(&own, |value| value);
            });
        }
    }
    Group {
        fn broadcast(out: &mut [u32]) {
            let mut line = temp::<u32>(1);
            concurrent(
                role(|| signals(line).set(0, 7)),
                roles(out.len(), |i| out[i] = signals(line).wait(0, 1)),
            );
        }
    }
    Group {
        fn calls(v: &mut [u32], x: &[u32], rounds: u32) -> u32 {
            let (low, high) = v.split_at(1);
            for round in 0..rounds {
                let (sweeps, total) = run(parts::smooth(&mut low, &high, round));
                if total > 3 { run(axpy::<u32>::over(sweeps, high, sum(2, |i| x[i]), x)); }
            }
            x[0] + run(calls(v, x, rounds - 1))
        }
    }
    Group {
        #[cfg(feature = "lists")]
        fn lists(tables: List<Table>, v: &mut [u32]) {
            let first = v[0];
            for &table in tables.iter().rev() { run(look_up(table, &mut v, first)); }
            if tables.len() > 1 { run(lists(&tables[1..], v)); }
        }
    }
    Group {
        fn libraries(blas: &mut Handle<Blas>, x: &[f32], y: &mut [f32], a: f32) {
            while y[0] < a {
                unsafe { foreign(|stream| Ok(blas.axpy(stream, a, reads(x), writes(y), y.len())?)) }
                host_task(|| blas.note());
                run(libraries(&mut blas, x, y, 0.0));
            }
        }
    }
    Group {
        fn own_names(v: &mut [u32], bins: &mut [u32], width: usize) {
            parallel_for(4, |i| {
                const ONE: u32 = 1;
                check!(i, width);
                v.chunk_mut(i, width).fill(sum(2, |k| ONE));
                atomic(bins)[0].add(1);
                atomic(bins)[1].max(2);
            });
        }
    }
    Kernel { pub fn relax(i: Index, next: &mut f64, a: Csr, f: &f64, v: &[f64]) { *next = v[i] + f; } }
    Kernel { #[inline] fn axpy<T: Real, const N: usize>(y: &mut T, a: T) where T: Copy { *y += a; } }
    Kernel { fn blur(p: Index2, to: &mut f32, from: &Grid2<f32>) { *to = from[p]; } }
    Kernel { fn count(p: Index3, bins: &[Atomic<u32>], next: &Grid2<OrderDependent<u32>>) {} }
    Kernel { fn square(x: &f32, mut by: f32) -> f32 { x * by } }
    Args { pub struct Csr<'a> { #[doc = "Rows."] pub row: &'a [u32], scale: f64, inner: Table<'a> } }
    Instantiate { norm<f32>, library::rotate<[f64; 3], 5>, sums::<u32, { 2 * 2 }>, }
};
