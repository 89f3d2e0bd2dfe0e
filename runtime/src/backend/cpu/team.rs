//! Threads that stay together for a whole submission, so that a stage costs no fork and no join.
//!
//! The leader deals a stage's chunks to seats. A helper spins on its own seat, which gives it the
//! same part of the data in every stage, and anyone who runs out takes from the others. The leader
//! waits only for chunks that someone has taken, so a helper that is late, or never comes, cannot
//! hold it up.

#![expect(unsafe_code, reason = "lends a borrowed closure to other threads")]

use std::cell::{OnceCell, UnsafeCell};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon::ThreadPool;

use super::first_panic::FirstPanic;

/// How long a helper waits for the next stage before it goes back to the pool.
const PATIENCE: Duration = Duration::from_micros(200);
/// How long a helper stays before other work in the pool gets a turn.
const SHIFT: Duration = Duration::from_millis(5);

type Chunk<'a> = &'a (dyn Fn(usize) + Sync);

pub struct Pool {
    pub threads: Arc<ThreadPool>,
    /// Submissions that have been accepted and have no thread yet. Idle helpers make way for them.
    pub unstarted: Arc<AtomicUsize>,
}

pub struct Team<'a> {
    pool: &'a Pool,
    size: usize,
    /// Made when the first stage is shared.
    shared: OnceCell<Arc<Shared>>,
}

struct Shared {
    seats: Vec<Seat>,
    /// Valid for whoever holds a chunk.
    work: UnsafeCell<Chunk<'static>>,
    unfinished: Padded<AtomicUsize>,
    panic: FirstPanic,
    disbanded: AtomicBool,
}

// SAFETY: `work` is written only while no chunk is out, and read only by the holder of one.
unsafe impl Sync for Shared {}

/// Keeps a value on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

#[derive(Default)]
struct Seat {
    /// The chunks not yet taken: the first in the low half, their end in the high half.
    chunks: Padded<AtomicU32>,
    occupied: AtomicBool,
}

impl Seat {
    /// Takes the first half of the chunks.
    fn take(&self) -> Option<Range<usize>> {
        let share = |word: u32| (word & 0xffff, ((word >> 16) - (word & 0xffff)).div_ceil(2));
        let taken = self.chunks.0.try_update(Ordering::Acquire, Ordering::Relaxed, |word| {
            Some(word + share(word).1).filter(|new| *new != word)
        });
        let (first, count) = share(taken.ok()?);
        Some(first as usize..(first + count) as usize)
    }
}

impl<'a> Team<'a> {
    pub fn new(pool: &'a Pool, size: usize) -> Self {
        Self { pool, size, shared: OnceCell::new() }
    }

    /// Runs every chunk, on about `threads` threads. Returns how many the leader took from its own
    /// seat, if any, and how long those took. Counting the dealing too would make a stage look the
    /// slower the more threads it has.
    pub fn share(&self, threads: usize, chunks: usize, work: Chunk) -> Option<(usize, Duration)> {
        let threads = threads.min(self.size).min(chunks);
        if threads <= 1 {
            let started = Instant::now();
            (0..chunks).for_each(work);
            return Some((chunks, started.elapsed()));
        }
        let shared = self.shared.get_or_init(|| Shared::new(self.size));
        // SAFETY: no chunk is out, and this call does not end until that is so again.
        unsafe { *shared.work.get() = std::mem::transmute::<Chunk<'_>, Chunk<'static>>(work) };
        shared.unfinished.0.store(chunks, Ordering::Relaxed);
        for (index, seat) in shared.seats[..threads].iter().enumerate() {
            let (first, end) = (chunks * index / threads, chunks * (index + 1) / threads);
            seat.chunks.0.store((end << 16 | first) as u32, Ordering::Release);
        }
        for (index, seat) in shared.seats[..threads].iter().enumerate().skip(1) {
            if !seat.occupied.load(Ordering::Relaxed) {
                seat.occupied.store(true, Ordering::Relaxed);
                let (shared, unstarted) = (shared.clone(), self.pool.unstarted.clone());
                self.pool.threads.spawn_fifo(move || shared.help(index, &unstarted));
            }
        }
        let started = Instant::now();
        let (own, took) = (shared.drain(0), started.elapsed());
        let mut spins = 0u64;
        while shared.unfinished.0.load(Ordering::Acquire) > 0 {
            spins += 1;
            // Taking from a seat costs its helper a cache miss, so give it a moment first.
            match spins {
                ..32 => std::hint::spin_loop(),
                32 => (1..threads).for_each(|seat| _ = shared.drain(seat)),
                33..2000 => std::hint::spin_loop(),
                _ => std::thread::yield_now(),
            }
        }
        shared.panic.resume();
        (own > 0).then_some((own, took))
    }
}

impl Drop for Team<'_> {
    fn drop(&mut self) {
        self.shared.get().inspect(|shared| shared.disbanded.store(true, Ordering::Relaxed));
    }
}

impl Shared {
    fn new(size: usize) -> Arc<Self> {
        let seats = std::iter::repeat_with(Seat::default).take(size).collect();
        Arc::new(Self {
            seats,
            work: UnsafeCell::new(&|_| {}),
            unfinished: Padded::default(),
            panic: FirstPanic::default(),
            disbanded: AtomicBool::new(false),
        })
    }

    /// Runs chunks from a seat until it has none, and returns how many.
    fn drain(&self, seat: usize) -> usize {
        let mut done = 0;
        while let Some(chunks) = self.seats[seat].take() {
            // SAFETY: these chunks are unfinished, so the leader is still inside `share`.
            let work = unsafe { *self.work.get() };
            self.panic.run(chunks.start, || chunks.clone().for_each(work));
            done += chunks.len();
        }
        if done > 0 {
            self.unfinished.0.fetch_sub(done, Ordering::Release);
        }
        done
    }

    fn help(&self, seat: usize, unstarted: &AtomicUsize) {
        let arrived = Instant::now();
        let (mut last_work, mut last_clock) = (arrived, arrived);
        for spins in 0u32.. {
            if self.drain(seat) > 0 {
                // Only a long stage is worth the cache misses of looking at other seats.
                let now = Instant::now();
                if now - last_clock > PATIENCE / 4 {
                    (seat + 1..self.seats.len())
                        .chain(0..seat)
                        .for_each(|other| _ = self.drain(other));
                }
                (last_work, last_clock) = (Instant::now(), Instant::now());
            } else if spins % 64 == 0 {
                last_clock = Instant::now();
                let is_wanted_elsewhere =
                    unstarted.load(Ordering::Relaxed) > 0 || last_clock - arrived > SHIFT;
                if is_wanted_elsewhere
                    || last_clock - last_work > PATIENCE
                    || self.disbanded.load(Ordering::Relaxed)
                {
                    break;
                }
            }
            std::hint::spin_loop();
        }
        self.seats[seat].occupied.store(false, Ordering::Relaxed);
    }
}
