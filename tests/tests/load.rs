//! Many submissions, many items and many repetitions. Each test takes its turn, since one counts memory.

use std::alloc::System;
use std::mem::forget;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Waker};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use warpweft::{Buffer, Command, Device, Queue, Result};
use warpweft_tests::{each_plan, is_gpu, noise, on_both_devices};

#[global_allocator]
static HEAP: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;
static TURN: Mutex<()> = Mutex::new(());

const THREADS: u64 = 8;
const LEN: usize = 40;

mod kernels {
    use warpweft::prelude::*;

    /// The order of calls shows in the result.
    pub fn mixed(x: u64, with: u64, salt: u64) -> u64 {
        x.wrapping_mul(31).wrapping_add(with ^ salt)
    }

    command_group! {
        pub fn mix(x: &mut [u64], with: &[u64], salt: u64) -> u64 {
            let n = x.len();
            parallel_for(n, |i| x[i] = mixed(x[i], with[n - 1 - i], salt));
            x[0]
        }

        pub fn totals(x: &[f32], running: &mut [f32], trips: u32) -> (f32, f32, f32) {
            let n = x.len();
            let (mut plain, mut in_teams) = (0.0, 0.0);
            for _ in 0..trips {
                plain += sum(n, |i| x[i] * (1.0 + plain * 1e-9));
                teams(n / 64, 32, |i, team| running[i] = team.sum(0..64, |k| x[64 * i + k]));
                in_teams += sum(n / 64, |i| running[i]);
            }
            (plain, in_teams, running[0])
        }

        pub fn running_total(x: &[f32], running: &mut [f32]) -> f32 {
            inclusive_scan(x.len(), running, |i| x[i])
        }

        pub fn far(marks: &mut [u8], trips: u32) -> (usize, usize, usize) {
            let n = marks.len();
            for _ in 0..trips {
                parallel_for(n, |i| marks[i] += u8::from(i.is_multiple_of(3)));
            }
            let marked = sum(n, |i| usize::from(marks[n - 1 - i]));
            let last = max(n, |i| i * usize::from(marks[i] > 0));
            let mut ends = temp::<usize>(2);
            compact(n, ends, |i| (i == 0 || i == n - 1).then_some(i));
            (marked, last, ends[1])
        }
    }
}

on_both_devices!(eight_threads_drop_and_forget, reductions_give_the_same_bits_each_time);

/// A buffer, and what each of its elements should be.
type Shared = Mutex<(Buffer<u64>, u64)>;

fn discard<T>(value: T, forgets: bool) {
    if forgets { forget(value) } else { drop(value) }
}

fn submit_at_random(
    queues: &[Queue],
    shared: &[Shared],
    seed: u64,
    count: u64,
    may_forget: bool,
) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..count {
        let first = random.usize(..shared.len() - 1);
        let mut pair = [first, random.usize(first + 1..shared.len())]
            .map(|index| shared[index].lock().unwrap());
        random.shuffle(&mut pair);
        let [(x, expected), (with, theirs)] = pair.each_mut().map(|guard| &mut **guard);
        // The last queue is the CPU's, whose turn makes the buffers move.
        let queue = &queues[random.usize(..queues.len() - usize::from(random.clone().u8(..) > 3))];
        let (salt, forgets) = (random.u64(..), may_forget && random.u8(..16) == 0);
        let mut event = queue.submit(kernels::mix(x, with, salt))?;
        *expected = kernels::mixed(*expected, *theirs, salt);
        match random.u16(..1000) {
            0..10 => assert_eq!(event.wait()?, *expected),
            10..15 => assert_eq!(pollster::block_on(event.clone())?, *expected),
            15..35 => _ = Pin::new(&mut event).poll(&mut Context::from_waker(Waker::noop())),
            35..37 => assert_eq!(x.read()?, [*expected; LEN]),
            37..40 => {
                let mut fresh = Buffer::zeroed(LEN);
                queue.submit(Command::copy(x, &mut fresh))?;
                discard(std::mem::replace(x, fresh), forgets);
            }
            _ => {}
        }
        discard(event, forgets);
    }
    Ok(())
}

fn eight_threads_drop_and_forget(queue: &Queue) -> Result<()> {
    let (_turn, device) = (TURN.lock(), queue.device());
    let queues = [
        Queue::on(device)?,
        Queue::on(device)?,
        Queue::on(device)?.in_order(),
        Queue::on(&Device::cpu()?)?,
    ];
    let shared: Vec<Shared> = (0..24).map(|_| Mutex::new((Buffer::zeroed(LEN), 0))).collect();
    let (submissions, mut seeds) = (if is_gpu(queue) { 1_000_000 } else { 40_000 }, 0..);
    // Gives the bytes that are then in use, on the device and on the heap.
    let mut round = |count: u64, may_forget: bool| -> Result<[u64; 2]> {
        std::thread::scope(|scope| {
            let (queues, shared) = (&queues, &shared);
            let start = |seed| {
                scope.spawn(move || {
                    submit_at_random(queues, shared, seed, count / THREADS, may_forget)
                })
            };
            let threads: Vec<_> = seeds.by_ref().take(THREADS as usize).map(start).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        queues.iter().try_for_each(Queue::wait)?;
        for (x, expected) in shared
            .iter()
            .map(|pair| pair.lock().unwrap())
            .map(|pair| (pair.0.read().map(<[u64]>::to_vec), pair.1))
        {
            assert_eq!(x?, [expected; LEN]);
        }
        let heap = HEAP.stats();
        Ok([device.memory_in_use(), (heap.bytes_allocated - heap.bytes_deallocated) as u64])
    };
    let (early, late) = (round(submissions / 10, false)?, round(submissions / 2, false)?);
    // The queues' spare tasks and the lanes' graphs are bounded, but need not be all there yet.
    assert!(
        late[0] <= early[0] + 50_000 && late[1] <= early[1] + 3_000_000,
        "{early:?}, then {late:?}"
    );
    round(submissions, true).map(drop)
}

fn reductions_give_the_same_bits_each_time(queue: &Queue) -> Result<()> {
    let _turn = TURN.lock();
    for n in [1000, 20_011, 3_000_017].into_iter().filter(|n| *n < 100_000 || is_gpu(queue)) {
        let x: Buffer<f32> =
            (0..n).map(|i| noise(i) as f32 / (1 + noise(n + i) % 1000) as f32 - 5e4).collect();
        let mut running = Buffer::zeroed(n);
        each_plan(queue, |plan| {
            let mut bits = || -> Result<_> {
                let (plain, in_teams, first) =
                    queue.submit(kernels::totals(&x, &mut running, 2).plan(plan))?.wait()?;
                let scanned = queue.submit(kernels::running_total(&x, &mut running))?.wait()?;
                Ok([plain, in_teams, first, scanned].map(f32::to_bits))
            };
            let first = bits()?;
            (1..100).try_for_each(|_| bits().map(|again| assert_eq!(again, first, "of {n}")))
        })?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_gpu_takes_more_items_than_32_bits_count() -> Result<()> {
    let (_turn, queue, n) = (TURN.lock(), Queue::on(&Device::gpu()?)?, (1 << 32) + 1001);
    each_plan(&queue, |plan| {
        let got = queue.submit(kernels::far(&mut Buffer::zeroed(n), 2).plan(plan))?.wait()?;
        assert_eq!(got, (2 * n.div_ceil(3), (n - 1) / 3 * 3, n - 1));
        Ok(())
    })
}
