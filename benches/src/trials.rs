//! Each workload with its inputs, ready to run in Warpweft or in plain Rust.
//!
//! `benches/cuda/` makes the same inputs. Shapes are not square, so that mixed-up axes show.

use std::ops::Range;

use rayon::prelude::*;
use warpweft::{Buffer, Command, Element, Point, Queue, Real, Result};

use crate::elementwise::{Cell, KEYS};
use crate::tiled::{BINS, Body, Packet};
use crate::{elementwise, plain, tiled};

pub struct Workload {
    pub name: &'static str,
    /// A small size and a large one.
    pub gpu_sizes: [usize; 2],
    pub cpu_sizes: [usize; 2],
    /// Sizes with ragged edges, for tests.
    pub awkward_sizes: [usize; 3],
    /// The relative error that the order of a sum or a function's last bits may cause.
    pub tolerance: f64,
    /// Without a queue, in plain Rust.
    pub prepare: for<'a> fn(Option<&'a Queue>, usize) -> Trial<'a>,
}

/// Runs the kernel so many times. With `true` it then returns the output.
pub type Trial<'a> = Box<dyn FnMut(u32, bool) -> Result<Vec<f64>> + Send + 'a>;

const LONG: [usize; 2] = [1 << 16, 1 << 27];
const CPU_LONG: [usize; 2] = [1 << 16, 1 << 24];
const AWKWARD: [usize; 3] = [1, 8191, 300_007];

macro_rules! workloads {
    ($($name:literal $prepare:expr, $gpu:expr, $cpu:expr, $awkward:expr, $tolerance:literal;)*) => {
        pub const WORKLOADS: &[Workload] = &[$(Workload {
            name: $name, prepare: $prepare, gpu_sizes: $gpu, cpu_sizes: $cpu, awkward_sizes: $awkward, tolerance: $tolerance,
        }),*];
    };
}
workloads! {
    "transpose" transpose, [512, 8192], [256, 3000], [1, 33, 197], 0.0;
    "matmul" matmul, [256, 4096], [128, 768], [1, 67, 200], 1e-4;
    "spmv" spmv, [4096, 1 << 20], [4096, 1 << 18], [1, 37, 3001], 1e-12;
    "stencil3d" stencil3d, [48, 400], [32, 200], [2, 7, 45], 1e-6;
    "redblack" redblack, [256, 8192], [128, 3000], [2, 9, 302], 1e-6;
    "lattice" lattice, [256, 4096], [128, 1500], [1, 9, 302], 1e-6;
    "counts" counts, LONG, CPU_LONG, AWKWARD, 0.0;
    "histogram" histogram, [1 << 16, 1 << 25], [1 << 14, 1 << 21], [1, 4097, 30_011], 0.0;
    "nbody" nbody, [2048, 1 << 16], [512, 4096], [1, 255, 777], 1e-3;
    "reduce" reduce, LONG, CPU_LONG, AWKWARD, 1e-4;
    "scan" scan, LONG, CPU_LONG, AWKWARD, 0.0;
    "compact" compact, LONG, CPU_LONG, AWKWARD, 0.0;
    "math-f32" math::<f32, _>, [1 << 16, 1 << 26], [1 << 14, 1 << 21], AWKWARD, 1e-5;
    "math-f64" math::<f64, _>, [1 << 16, 1 << 26], [1 << 14, 1 << 21], AWKWARD, 1e-13;
    "blackscholes" blackscholes, [1 << 16, 1 << 25], [1 << 14, 1 << 21], AWKWARD, 1e-4;
}

fn hash(index: usize, stream: u32) -> u32 {
    let mixed = (index as u32 ^ stream << 28).wrapping_add(1).wrapping_mul(0x9e37_79b1);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b);
    mixed ^ mixed >> 13
}

fn unit(index: usize, stream: u32) -> f32 {
    (hash(index, stream) >> 8) as f32 / (1 << 24) as f32
}

fn made<T: Send>(len: usize, element: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    (0..len).into_par_iter().map(element).collect()
}

fn noise<T: Real>(len: usize, stream: u32, Range { start, end }: Range<f64>) -> Vec<T> {
    made(len, |index| T::from_f64(start + (end - start) * f64::from(unit(index, stream))))
}

fn shaped<T: Element, P: Point>(elements: Vec<T>, shape: P) -> Buffer<T, P> {
    Buffer::from(elements).reshape(shape).expect("the elements were made for the shape")
}

fn widened<T: Copy + Into<f64>>(elements: &[T]) -> Vec<f64> {
    elements.iter().map(|element| (*element).into()).collect()
}

/// A trial of a group that writes `output`, whose elements are made of `Part`s.
fn group<'a, Part: Element + Into<f64>, T: Element, P: Point, S: Send + 'a>(
    queue: &'a Queue,
    mut inputs: S,
    mut output: Buffer<T, P>,
    command: for<'b> fn(&'b mut S, &'b mut Buffer<T, P>, u32) -> Command<'b>,
) -> Trial<'a> {
    Box::new(move |repeats, wanted| {
        queue.submit(command(&mut inputs, &mut output, repeats))?.wait()?;
        Ok(if wanted { widened::<Part>(bytemuck::cast_slice(output.read()?)) } else { Vec::new() })
    })
}

fn repeated<'a, Part: Element + Into<f64>, T: Element>(
    mut output: Vec<T>,
    mut kernel: impl FnMut(&mut Vec<T>) + Send + 'a,
) -> Trial<'a> {
    Box::new(move |repeats, wanted| {
        // From inside the pool, a step need not wake it and wait to be woken.
        rayon::scope(|_| (0..repeats).for_each(|_| kernel(&mut output)));
        Ok(if wanted { widened::<Part>(bytemuck::cast_slice(&output)) } else { Vec::new() })
    })
}

fn transpose(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let shape @ [height, width] = [n, n + 32];
    let from = noise(shape.volume(), 0, 0.0..1.0);
    match queue {
        Some(queue) => group::<f32, _, _, _>(
            queue,
            shaped(from, [width, height]),
            Buffer::zeroed(shape),
            |from, to, repeats| tiled::transpose(from, to, repeats),
        ),
        None => {
            repeated::<f32, _>(vec![0.0; from.len()], move |to| plain::transpose(&from, to, shape))
        }
    }
}

fn matmul(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let (depth, width) = (n + 16, n + 64);
    let (a, b) = (noise(n * depth, 0, 0.0..1.0), noise(depth * width, 1, 0.0..1.0));
    match queue {
        Some(queue) => group::<f32, _, _, _>(
            queue,
            (shaped(a, [n, depth]), shaped(b, [depth, width])),
            Buffer::zeroed([n, width]),
            |(a, b), product, repeats| tiled::matmul(a, b, product, repeats),
        ),
        None => repeated::<f32, _>(vec![0.0; n * width], move |product| {
            plain::matmul(&a, &b, product, [depth, width])
        }),
    }
}

/// Rows of 16 to 79 entries, in a band.
fn spmv(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let (mut row, mut col) = (vec![0], Vec::new());
    for i in 0..n {
        col.extend((0..16 + hash(i, 0) as usize % 64).map(|k| ((i + 3 * k) % n) as u32));
        row.push(col.len() as u32);
    }
    let (val, x) = (noise(col.len(), 1, 0.0..1.0), noise(n, 2, 0.0..1.0));
    match queue {
        Some(queue) => group::<f64, _, _, _>(
            queue,
            ([row, col].map(Buffer::from), [val, x].map(Buffer::from)),
            Buffer::zeroed(n),
            |([row, col], [val, x]), y, repeats| tiled::spmv(row, col, val, x, y, repeats),
        ),
        None => repeated::<f64, _>(vec![0.0; n], move |y| plain::spmv(&row, &col, &val, &x, y)),
    }
}

fn stencil3d(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let shape = [n, n + 8, n + 16];
    let u = noise(shape.volume(), 0, 0.0..1.0);
    match queue {
        Some(queue) => group::<f32, _, _, _>(queue, (), shaped(u, shape), |(), u, sweeps| {
            elementwise::stencil3d(u, sweeps)
        }),
        None => {
            let mut next = u.clone();
            repeated::<f32, _>(u, move |u| plain::stencil3d(u, &mut next, shape))
        }
    }
}

fn redblack(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let shape = [n, n + 32];
    let [u, f] = [0, 1].map(|stream| noise(shape.volume(), stream, 0.0..1.0));
    match queue {
        Some(queue) => {
            group::<f32, _, _, _>(queue, shaped(f, shape), shaped(u, shape), |f, u, sweeps| {
                elementwise::redblack(u, f, sweeps)
            })
        }
        None => repeated::<f32, _>(u, move |u| plain::redblack(u, &f, shape)),
    }
}

fn lattice(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let shape = [n, n + 32];
    let from: Vec<Cell> = made(shape.volume(), |at| std::array::from_fn(|k| unit(9 * at + k, 0)));
    match queue {
        Some(queue) => group::<f32, _, _, _>(
            queue,
            shaped(from, shape),
            Buffer::zeroed(shape),
            |from, to, repeats| elementwise::lattice(from, to, repeats),
        ),
        None => repeated::<f32, _>(from.clone(), move |to| plain::lattice(&from, to, shape)),
    }
}

fn counts(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let keys = made(n, |k| hash(k, 0));
    match queue {
        Some(queue) => group::<u32, _, _, _>(
            queue,
            Buffer::from(keys),
            Buffer::zeroed(KEYS),
            |keys, counts, repeats| elementwise::count_keys(keys, counts, repeats),
        ),
        None => repeated::<u32, _>(vec![0; KEYS], move |counts| plain::count_keys(&keys, counts)),
    }
}

fn histogram(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let packets = made(n, |k| Packet([0, 1, 2, 3].map(|word| hash(4 * k + word, 0))));
    match queue {
        Some(queue) => group::<u32, _, _, _>(
            queue,
            Buffer::from(packets),
            Buffer::zeroed(BINS),
            |packets, bins, repeats| tiled::histogram(packets, bins, repeats),
        ),
        None => repeated::<u32, _>(vec![0; BINS], move |bins| plain::histogram(&packets, bins)),
    }
}

fn nbody(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let bodies = made(n, |k| Body([0, 1, 2, 3].map(|part| unit(4 * k + part, 0))));
    match queue {
        Some(queue) => group::<f32, _, _, _>(
            queue,
            Buffer::from(bodies),
            Buffer::zeroed(n),
            |bodies, pulls, repeats| tiled::nbody(bodies, pulls, repeats),
        ),
        None => {
            repeated::<f32, _>(vec![Body::default(); n], move |pulls| plain::nbody(&bodies, pulls))
        }
    }
}

fn reduce(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let x = noise(n, 0, 0.0..1.0);
    match queue {
        Some(queue) => {
            let x = Buffer::from(x);
            Box::new(move |repeats, _| {
                Ok(vec![queue.submit(elementwise::add_up(&x, repeats))?.wait()?.into()])
            })
        }
        None => repeated::<f32, _>(vec![0.0], move |total| total[0] = plain::add_up(&x)),
    }
}

fn scan(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let x = made(n, |k| hash(k, 0));
    match queue {
        Some(queue) => {
            group::<u32, _, _, _>(queue, Buffer::from(x), Buffer::zeroed(n), |x, sums, repeats| {
                elementwise::prefix_sums(x, sums, repeats)
            })
        }
        None => repeated::<u32, _>(vec![0; n], move |sums| plain::prefix_sums(&x, sums)),
    }
}

fn compact(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let x = made(n, |k| hash(k, 0));
    let kept = x.iter().filter(|value| elementwise::is_kept(**value)).count();
    match queue {
        Some(queue) => group::<u32, _, _, _>(
            queue,
            Buffer::from(x),
            Buffer::zeroed(kept),
            |x, kept, repeats| elementwise::select(x, kept, repeats),
        ),
        None => repeated::<u32, _>(Vec::new(), move |kept| plain::select(&x, kept)),
    }
}

fn math<T: Real + Into<f64>, Site>(queue: Option<&Queue>, n: usize) -> Trial<'_>
where
    elementwise::math<T>: warpweft::Instantiated<Site>,
{
    let x: Vec<T> = noise(n, 0, 1.0..9.0);
    match queue {
        Some(queue) => {
            group::<T, _, _, _>(queue, Buffer::from(x), Buffer::zeroed(n), |x, y, repeats| {
                elementwise::math(x, y, repeats)
            })
        }
        None => repeated::<T, _>(vec![T::zeroed(); n], move |y| plain::math(&x, y)),
    }
}

/// The output is the calls' prices.
fn blackscholes(queue: Option<&Queue>, n: usize) -> Trial<'_> {
    let options = [noise(n, 0, 5.0..30.0), noise(n, 1, 1.0..100.0), noise(n, 2, 0.25..10.0)];
    let mut put = vec![0.0; n];
    match queue {
        Some(queue) => group::<f32, _, _, _>(
            queue,
            (options.map(Buffer::from), Buffer::from(put)),
            Buffer::zeroed(n),
            |([spot, strike, years], put), call, repeats| {
                elementwise::blackscholes(spot, strike, years, call, put, repeats)
            },
        ),
        None => repeated::<f32, _>(vec![0.0; n], move |call| {
            plain::blackscholes(&options, call, &mut put)
        }),
    }
}
