//! The address spaces.

use std::ops::Range;

use anyhow::{Context, Result};

use crate::ptx::ir::Space;

/// What memory that nothing has written holds.
pub const GARBAGE: u8 = 0xcd;

/// Global memory, and the functions that a driver provides.
pub trait Host {
    /// Memory that lasts as long as the program.
    fn allocate(&mut self, bytes: usize) -> u64;
    /// Fails unless all the bytes are in one allocation.
    fn load(&mut self, address: u64, bytes: &mut [u8]) -> Result<()>;
    fn store(&mut self, address: u64, bytes: &[u8]) -> Result<()>;
    fn call(&mut self, function: &str, arguments: &[u64]) -> Result<u64>;
    fn nanoseconds(&mut self) -> u64;
}

/// A generic address says in its top byte which space it is in.
const WINDOW_SHIFT: u32 = 56;
const WINDOWS: [Space; 4] = [Space::Global, Space::Shared, Space::Local, Space::Param];
/// The addresses of functions.
pub const CODE: u64 = (WINDOWS.len() as u64) << WINDOW_SHIFT;

/// The generic address at which a space starts.
pub fn window(space: Space) -> u64 {
    (WINDOWS.iter().position(|it| *it == space).unwrap_or_default() as u64) << WINDOW_SHIFT
}

/// The space of a generic address, and the address in that.
pub fn resolve(generic: u64) -> Result<(Space, u64)> {
    let space = WINDOWS.get((generic >> WINDOW_SHIFT) as usize);
    let space = *space.with_context(|| format!("{generic:#x} is no address"))?;
    Ok((space, generic - window(space)))
}

/// Where a kernel's own shared variables are. Its dynamic shared memory starts at zero.
#[derive(Default)]
pub struct SharedLayout {
    pub variables: Vec<Range<u64>>,
}

impl SharedLayout {
    /// More than any launch has of dynamic shared memory.
    pub const STATIC_START: u64 = 1 << 20;

    pub fn bytes(&self) -> u64 {
        self.variables.iter().map(|variable| variable.end - variable.start).sum()
    }
}

/// One block's.
pub struct SharedMemory(Vec<(u64, Vec<u8>)>);

impl SharedMemory {
    pub fn new(layout: &SharedLayout, dynamic_bytes: u32) -> Self {
        let regions =
            layout.variables.iter().cloned().chain(std::iter::once(0..dynamic_bytes.into()));
        Self(regions.map(|it| (it.start, vec![GARBAGE; (it.end - it.start) as usize])).collect())
    }

    pub fn get(&mut self, address: u64, len: usize) -> Option<&mut [u8]> {
        self.0.iter_mut().find_map(|(start, bytes)| {
            bytes.get_mut(address.checked_sub(*start)? as usize..)?.get_mut(..len)
        })
    }
}
