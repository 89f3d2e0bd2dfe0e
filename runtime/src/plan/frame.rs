//! The layout of a graph's own device memory.

use warpweft_device::abi::{self, Slot};

use crate::launch::Launch;

/// Keeps what different kernels use in memory sectors of its own.
const SECTOR_BYTES: usize = 32;

/// A place in the frame.
#[derive(Clone, Copy)]
pub enum Spot {
    /// In the first part, which is zeroed after each launch.
    Cleared(usize),
    /// In the second, which kernels must leave as they need it, unless there is a fault.
    Kept(usize),
}

pub struct Frame {
    pub address: usize,
    /// The sizes of the two parts.
    pub cleared: usize,
    kept: usize,
    /// The list of the poison words that the launch writes.
    pub outputs: Spot,
}

impl Frame {
    pub fn new(launch: &Launch) -> Self {
        let cleared = Self::slot_offset(launch.end_slot).next_multiple_of(4 * SECTOR_BYTES);
        let mut frame = Self { address: 0, cleared, kept: 0, outputs: Spot::Kept(0) };
        frame.outputs = frame.take_kept(launch.group.buffers * size_of::<usize>());
        frame
    }

    pub fn slot_offset(slot: usize) -> usize {
        size_of::<abi::Frame>() + slot * size_of::<Slot>()
    }

    pub fn take_cleared(&mut self, bytes: usize) -> Spot {
        Spot::Cleared(take(&mut self.cleared, bytes))
    }

    pub fn take_kept(&mut self, bytes: usize) -> Spot {
        Spot::Kept(take(&mut self.kept, bytes))
    }

    pub fn bytes(&self) -> usize {
        self.cleared + self.kept
    }

    /// Good once nothing more is taken.
    pub fn at(&self, spot: Spot) -> usize {
        match spot {
            Spot::Cleared(offset) => self.address + offset,
            Spot::Kept(offset) => self.address + self.cleared + offset,
        }
    }
}

fn take(end: &mut usize, bytes: usize) -> usize {
    std::mem::replace(end, *end + bytes.next_multiple_of(4 * SECTOR_BYTES))
}
