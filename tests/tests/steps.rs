//! Each kind of step, at awkward sizes.

use warpweft::{Buffer, Error, Queue, Result};
use warpweft_tests::{AWKWARD_LENGTHS, on_both_devices};

mod kernels {
    use warpweft::prelude::*;

    #[kernel]
    pub fn saxpy(i: Index, y: &mut f32, x: &f32, a: f32) {
        *y += a * x + i as f32;
    }

    #[kernel]
    pub fn distance(x: &f64, from: f64) -> f64 {
        (x - from).abs()
    }

    /// What a C library would do on the host.
    pub fn operators([x, y]: [f64; 2]) -> [u64; 4] {
        let (left, right) = (x.to_le_bytes(), y.to_le_bytes());
        let order = left[x as usize % 2..].cmp(&right[..]) as u64;
        let quotient = (u128::from(x.to_bits()) << 64) / u128::from(y.to_bits());
        [(x % y).to_bits(), (x as f32 % 0.3).max(-1.0).to_bits().into(), order, quotient as u64]
    }

    command_group! {
        pub fn operate(pairs: &[[f64; 2]], results: &mut [[u64; 4]]) {
            parallel_for(pairs.len(), |i| results[i] = operators(pairs[i]));
        }

        pub fn every_width(a: &mut [u8], b: &mut [u16], c: &mut [u64], d: &mut [[u32; 3]]) {
            parallel_for(a.len(), |i| a[i] = a[i].wrapping_add(i as u8));
            parallel_for(b.len(), |i| b[i] = b[i].wrapping_add(i as u16));
            parallel_for(c.len(), |i| c[i] += i as u64);
            parallel_for(d.len(), |i| d[i][1] = d[i][0] + i as u32);
        }

        pub fn statistics(x: &[i64]) -> (i64, i64, i64, u8) {
            let n = x.len();
            (sum(n, |i| x[i]), min(n, |i| x[i]), max(n, |i| x[i]), sum(n, |i| x[i] as u8))
        }

        pub fn extremes(x: &[f64]) -> (f64, f64) {
            (min(x.len(), |i| x[i]), max(x.len(), |i| x[i]))
        }

        pub fn farthest(x: &[f64], from: f64) -> f64 {
            max(x.len(), |i| distance(&x[i], from))
        }

        pub fn total(x: &[f32]) -> f32 {
            sum(x.len(), |i| x[i])
        }

        pub fn prefix_sums(x: &mut [u32]) -> u32 {
            let last = single_task(|| {
                for k in 1..x.len() {
                    x[k] += x[k - 1];
                }
                x.last().copied().unwrap_or(0)
            });
            x[0] = last + x[1];
            x[0] + 1
        }

        pub fn shuffle_round(a: &mut [u32], b: &mut [u32], c: &mut [u32], value: u32) {
            let mut t = temp::<u32>(a.len());
            copy(a, t);
            swap(a, b);
            fill(b, value + 1);
            parallel_for(t.len(), |i| b[i] += t[i]);
            swap(&mut t, &mut c);
        }

        pub fn early_return(x: &mut [u32], keep: usize) {
            parallel_for(x.len(), |i| {
                if i < keep {
                    return;
                }
                x[i] = 0;
            });
            parallel_for(x.len(), |i| x[i] += 1);
        }

        pub fn prefix(x: &mut [u32], n: usize) {
            parallel_for(n, |i| x[i] = 9);
        }

        pub fn huge_temporary(n: usize) -> u64 {
            let mut t = temp::<u64>(n);
            parallel_for(n, |i| t[i] = i as u64);
            sum(n, |i| t[n - 1 - i])
        }

        pub fn count(n: usize) -> (u64, usize) {
            (sum(n, |_| 1), max(n, |i| i))
        }

        pub fn nothing() {}

        pub fn roots(x: &mut [f64]) {
            parallel_for(x.len(), |i| x[i] = libm::cbrt(x[i]) * x[i] + 0.1 / x[i]);
        }
    }
}

on_both_devices!(
    operators_match_the_host,
    a_kernel_has_its_own_entry_point,
    elements_of_every_width,
    reductions,
    min_and_max_do_not_depend_on_order,
    a_float_sum_repeats_exactly,
    single_tasks_and_single_elements,
    copy_fill_and_swap,
    return_leaves_only_its_own_step,
    a_short_range_leaves_the_rest,
    bad_lengths_are_refused_and_nothing_is_lost,
    too_much_memory_is_refused,
    an_empty_group,
    arithmetic_is_the_hosts_to_the_bit,
);

fn a_kernel_has_its_own_entry_point(queue: &Queue) -> Result<()> {
    let (mut y, x) = (Buffer::from(vec![1.0; 3]), Buffer::from(vec![1.0, 2.0, 3.0]));
    queue.submit(kernels::saxpy::over(3, &mut y, &x, 10.0))?;
    assert_eq!(y.read()?, [11.0, 22.0, 33.0]);
    assert_eq!(kernels::distance(&1.0, 3.0), 2.0);
    assert_eq!(queue.submit(kernels::farthest(&vec![1.0, -4.0, 3.0].into(), 1.0))?.wait()?, 5.0);
    Ok(())
}

fn elements_of_every_width(queue: &Queue) -> Result<()> {
    for n in AWKWARD_LENGTHS {
        let (mut a, mut b) = (Buffer::from(vec![1; n]), Buffer::from(vec![2; n]));
        let (mut c, mut d) = (Buffer::from(vec![3; n]), Buffer::from(vec![[4, 5, 6]; n]));
        queue.submit(kernels::every_width(&mut a, &mut b, &mut c, &mut d))?;
        assert!(a.read()?.iter().copied().eq((0..n).map(|i| (i + 1) as u8)));
        assert!(b.read()?.iter().copied().eq((0..n).map(|i| (i + 2) as u16)));
        assert!(c.read()?.iter().copied().eq((0..n).map(|i| i as u64 + 3)));
        assert!(d.read()?.iter().copied().eq((0..n).map(|i| [4, i as u32 + 4, 6])));
    }
    Ok(())
}

fn reductions(queue: &Queue) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for n in AWKWARD_LENGTHS {
        let x: Vec<_> = (0..n).map(|_| random.i64(-1 << 40..1 << 40)).collect();
        let (least, greatest) = (x.iter().copied().min(), x.iter().copied().max());
        let total: i64 = x.iter().sum();
        let expected =
            (total, least.unwrap_or(i64::MAX), greatest.unwrap_or(i64::MIN), total as u8);
        assert_eq!(queue.submit(kernels::statistics(&x.into()))?.wait()?, expected, "n = {n}");
    }
    Ok(())
}

fn min_and_max_do_not_depend_on_order(queue: &Queue) -> Result<()> {
    let extremes = |x: &[f64]| queue.submit(kernels::extremes(&x.into()))?.wait();
    for zeros in [[0.0, -0.0], [-0.0, 0.0]] {
        let (least, greatest) = extremes(&zeros)?;
        assert_eq!((least.to_bits(), greatest.to_bits()), ((-0.0f64).to_bits(), 0));
    }
    for with_nan in [[f64::NAN, 1.0, 2.0], [1.0, 2.0, f64::NAN]] {
        let (least, greatest) = extremes(&with_nan)?;
        assert!(least.is_nan() && greatest.is_nan());
    }
    assert_eq!(extremes(&[])?, (f64::INFINITY, f64::NEG_INFINITY));
    Ok(())
}

fn a_float_sum_repeats_exactly(queue: &Queue) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    let x: Buffer<f32> = (0..400_003).map(|_| random.f32()).collect();
    let exact: f64 = x.read()?.iter().map(|x| f64::from(*x)).sum();
    let first = queue.submit(kernels::total(&x))?.wait()?;
    assert!((f64::from(first) - exact).abs() < 1e-5 * exact);
    let again = (0..20).map(|_| queue.submit(kernels::total(&x))).collect::<Result<Vec<_>>>()?;
    assert_eq!(warpweft::Event::wait_all(&again)?, [first; 20]);
    Ok(())
}

fn single_tasks_and_single_elements(queue: &Queue) -> Result<()> {
    let mut x = Buffer::from(vec![1, 2, 3, 4]);
    assert_eq!(queue.submit(kernels::prefix_sums(&mut x))?.wait()?, 14);
    assert_eq!(x.read()?, [13, 3, 6, 10]);
    Ok(())
}

fn copy_fill_and_swap(queue: &Queue) -> Result<()> {
    for n in AWKWARD_LENGTHS {
        let [mut a, mut b, mut c] = [1, 2, 3].map(|value| Buffer::from(vec![value; n]));
        queue.submit(kernels::shuffle_round(&mut a, &mut b, &mut c, 10))?;
        assert_eq!([a.read()?, b.read()?, c.read()?], [2, 12, 1].map(|value| vec![value; n]));
    }
    Ok(())
}

fn return_leaves_only_its_own_step(queue: &Queue) -> Result<()> {
    let mut x = Buffer::from(vec![5; 4]);
    queue.submit(kernels::early_return(&mut x, 2))?;
    assert_eq!(x.read()?, [6, 6, 1, 1]);
    Ok(())
}

fn a_short_range_leaves_the_rest(queue: &Queue) -> Result<()> {
    let mut x = Buffer::from(vec![5; 4]);
    queue.submit(kernels::prefix(&mut x, 0))?;
    queue.submit(kernels::prefix(&mut x, 3))?;
    assert_eq!(x.read()?, [9, 9, 9, 5]);
    Ok(())
}

fn bad_lengths_are_refused_and_nothing_is_lost(queue: &Queue) -> Result<()> {
    let [mut a, mut b, mut c] = [4, 5, 4].map(|n| Buffer::from(vec![7; n]));
    let too_long = queue.submit(kernels::prefix(&mut a, 5)).unwrap_err();
    assert!(
        matches!(&too_long, Error::Length(text) if text.to_string().contains("5 items, but `x` has only 4")),
        "{too_long}"
    );
    let unequal = queue.submit(kernels::shuffle_round(&mut a, &mut b, &mut c, 0)).unwrap_err();
    assert!(unequal.to_string().contains("`a` and `b` must be equally long"), "{unequal}");
    assert_eq!((a.read()?, b.read()?), (&[7; 4][..], &[7; 5][..]));
    Ok(())
}

fn too_much_memory_is_refused(queue: &Queue) -> Result<()> {
    for n in [1 << 50, usize::MAX] {
        assert!(matches!(queue.submit(kernels::huge_temporary(n)), Err(Error::OutOfMemory { .. })));
        assert!(matches!(
            queue.submit(kernels::prefix(&mut Buffer::zeroed(n), 1)),
            Err(Error::OutOfMemory { .. })
        ));
    }
    assert_eq!(queue.submit(kernels::huge_temporary(4))?.wait()?, 6);
    Ok(())
}

fn an_empty_group(queue: &Queue) -> Result<()> {
    queue.submit(kernels::nothing())?.wait()?;
    assert_eq!(queue.submit(kernels::count(0))?.wait()?, (0, 0));
    Ok(())
}

fn arithmetic_is_the_hosts_to_the_bit(queue: &Queue) -> Result<()> {
    let values: Vec<_> = (1..5000).map(|k| f64::from(k) / 7.0).collect();
    let mut x = Buffer::from(&values[..]);
    queue.submit(kernels::roots(&mut x))?;
    assert!(x.read()?.iter().copied().eq(values.iter().map(|x| libm::cbrt(*x) * x + 0.1 / x)));
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_range_past_32_bits_on_the_gpu() -> Result<()> {
    let n = (1 << 32) + 5;
    assert_eq!(
        Queue::on(&warpweft::Device::gpu()?)?.submit(kernels::count(n))?.wait()?,
        (n as u64, n - 1)
    );
    Ok(())
}

fn operators_match_the_host(queue: &Queue) -> Result<()> {
    let pairs = [
        [7.5, 2.0],
        [-1e17, 3.0],
        [1e300, 0.1],
        [5e-324, 1.0],
        [3.0, f64::INFINITY],
        [1.0, 0.1],
        [-6.0, -3.0],
        [0.3, 0.1],
    ];
    let mut results = Buffer::zeroed(pairs.len());
    queue.submit(kernels::operate(&Buffer::from(&pairs[..]), &mut results))?;
    assert_eq!(results.read()?, pairs.map(kernels::operators));
    Ok(())
}
