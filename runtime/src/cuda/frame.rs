//! The layout of a graph's device memory, and of its kernels' parameter.

use warpweft_device::abi::{self, EXCHANGE_CELL_BYTES, Header, RESIDENT_BLOCKS, Slot};

use super::planner::Layout;
use crate::group::Kernel;
use crate::launch::Launch;
use crate::memory::ALIGNMENT;

/// Keeps each counter in a memory sector of its own.
const COUNTER_BYTES: usize = 32;
/// The most bytes that one reduction's value has.
const VALUE_BYTES: usize = 8;

/// Where things are in an instance's memory, as offsets from `address`.
pub struct Frame {
    pub address: usize,
    counters: usize,
    /// The part before this is cleared after each launch.
    pub cleared: usize,
    pub outputs: usize,
    partials: Vec<usize>,
    pub end: usize,
}

impl Frame {
    pub fn new(launch: &Launch, layout: &Layout) -> Self {
        let group = launch.group;
        let mut end = size_of::<abi::Frame>() + group.frame_slots * size_of::<Slot>();
        let mut take = |bytes: usize| {
            let start = end.next_multiple_of(128);
            end = start + bytes;
            start
        };
        let (counters, partials, outputs);
        match layout {
            Layout::Graph { grids, .. } => {
                counters = take(grids.len() * COUNTER_BYTES);
                outputs = take(launch.buffers.len() * size_of::<usize>());
                partials = grids
                    .iter()
                    .zip(group.kernels)
                    .map(|(grid, kernel)| {
                        take(grid.blocks as usize * kernel.reductions() * VALUE_BYTES)
                    })
                    .collect();
            }
            Layout::Resident { grid, .. } => {
                counters = take(COUNTER_BYTES);
                let reductions =
                    group.kernels.iter().map(Kernel::reductions).max().filter(|_| grid.blocks > 1);
                // Two sets of cells, each of which holds two values at least.
                let cells =
                    2 * reductions.unwrap_or_default().div_ceil(2) * RESIDENT_BLOCKS as usize;
                partials = vec![take(cells * EXCHANGE_CELL_BYTES)];
                outputs = take(launch.buffers.len() * size_of::<usize>());
            }
        }
        Self {
            address: 0,
            counters,
            cleared: outputs,
            outputs,
            partials,
            end: end.next_multiple_of(ALIGNMENT),
        }
    }

    pub fn header(&self, kernel: usize, backwards: bool) -> Header {
        Header {
            frame: self.address,
            counter: self.address + self.counters + kernel * COUNTER_BYTES,
            partials: self.address + self.partials[kernel],
            outputs: self.address + self.outputs,
            backwards: backwards.into(),
        }
    }
}

/// The bytes of an `abi::Params`.
pub struct Parameters(Vec<u8>);

impl Parameters {
    fn parts(launch: &Launch) -> [&[u8]; 2] {
        [bytemuck::cast_slice(&launch.buffers), bytemuck::cast_slice(&launch.slots)]
    }

    pub fn new(launch: &Launch) -> Self {
        let [buffers, slots] = Self::parts(launch);
        Self([bytemuck::bytes_of(&Header::default()), buffers, slots].concat())
    }

    /// Takes the launch's arguments, and returns whether they are new.
    pub fn assign(&mut self, launch: &Launch) -> bool {
        let [buffers, slots] = Self::parts(launch);
        let (old_buffers, old_slots) = self.0[size_of::<Header>()..].split_at_mut(buffers.len());
        let is_new = old_buffers != buffers || old_slots != slots;
        old_buffers.copy_from_slice(buffers);
        old_slots.copy_from_slice(slots);
        is_new
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn with_header(&mut self, header: Header) -> &[u8] {
        self.0[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
        &self.0
    }
}
