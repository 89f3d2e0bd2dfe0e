//! What each step means, as plain serial Rust.

#![allow(unused, reason = "a small set of programs may not use them all")]

pub fn parallel_for(n: usize, item: impl FnMut(usize)) {
    (0..n).for_each(item);
}

pub fn sum(n: usize, item: impl FnMut(usize) -> u32) -> u32 {
    (0..n).map(item).fold(0, u32::wrapping_add)
}

pub fn min(n: usize, item: impl FnMut(usize) -> u32) -> u32 {
    (0..n).map(item).fold(u32::MAX, u32::min)
}

pub fn max<T: warpweft::Number + PartialOrd>(n: usize, item: impl FnMut(usize) -> T) -> T {
    (0..n).map(item).fold(T::LEAST, |best, next| if next > best { next } else { best })
}

pub fn single_task<T>(task: impl FnOnce() -> T) -> T {
    task()
}

pub fn run<T>(results: T) -> T {
    results
}

pub fn temp<T: Clone + Default>(n: usize) -> Vec<T> {
    vec![T::default(); n]
}

pub fn copy(from: &[u32], to: &mut [u32]) {
    to.copy_from_slice(from);
}

pub fn fill(to: &mut [u32], value: u32) {
    to.fill(value);
}

pub fn swap(first: &mut [u32], second: &mut [u32]) {
    first.swap_with_slice(second);
}

// The generator puts a role that waits after the one that it waits for.
pub use {parallel_for as roles, single_task as host_task, single_task as role};

pub fn concurrent((): (), (): ()) {}

pub struct Signals<'a>(&'a mut [u32]);

pub fn signals(cells: &mut [u32]) -> Signals<'_> {
    Signals(cells)
}

impl Signals<'_> {
    pub fn get(self, index: usize) -> u32 {
        self.0[index]
    }

    pub fn set(self, index: usize, value: u32) {
        self.0[index] = value;
    }

    pub fn add(self, index: usize, value: u32) {
        self.0[index] += value;
    }

    pub fn wait(self, index: usize, value: u32) {
        assert!(self.0[index] >= value);
    }
}
