//! A GPU's part of the trace. A small kernel before and after each node notes the GPU's own time.

#![expect(unsafe_code, reason = "reads memory that the GPU writes")]

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use warpweft_device::abi::{STAMPS, Stamp};

use super::card::{Card, DeviceMemory};
use super::driver::Function;
use crate::error::Result;
use crate::launch::trace;
use crate::submit::memory::{Allocation, GpuMemory};

pub struct Stamps {
    card: &'static Card,
    counter: DeviceMemory,
    ring: Allocation,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Node `k` has the marks `2k + 2` and `2k + 3`.
    names: Vec<String>,
    taken: u32,
    started: HashMap<u64, f64>,
    /// One instant, by the GPU's clock and by the trace's.
    origin: Option<(u64, f64)>,
}

impl Stamps {
    pub fn new(card: &'static Card) -> Result<Self> {
        let (counter, ring) = (card.zeroed(4)?, card.pinned(16 * u128::from(STAMPS))?);
        Ok(Self { card, counter, ring, state: Mutex::default() })
    }

    fn stamp(&self, mark: u64) -> Stamp {
        Stamp { counter: self.counter.address, ring: self.ring.address, mark }
    }

    /// The parameters of the stamps before and after a node. The kernel's context must be current.
    pub fn around(&self, kernel: Function, name: String) -> Result<[Stamp; 2]> {
        let mut state = self.state.lock();
        if state.origin.is_none() {
            // SAFETY: that is the kernel's parameter.
            unsafe { kernel.run_alone(self.stamp(1)) }?;
            state.origin = self.take(&mut state).map(|[time, _]| (time, trace::now()));
        }
        state.names.push(name);
        Ok([0, 1].map(|end| self.stamp(2 * state.names.len() as u64 + end)))
    }

    fn take(&self, state: &mut State) -> Option<[u64; 2]> {
        let entry = self.ring.address + 16 * (state.taken % STAMPS) as usize;
        // SAFETY: the entry is in the ring, and the GPU writes its words atomically, the mark last.
        let [time, mark] = unsafe { &*std::ptr::with_exposed_provenance::<[AtomicU64; 2]>(entry) };
        let found = Some(mark.load(Ordering::Acquire)).filter(|mark| *mark != 0)?;
        mark.store(0, Ordering::Relaxed);
        state.taken = state.taken.wrapping_add(1);
        Some([time.load(Ordering::Relaxed), found])
    }

    /// Writes the spans that have ended to the trace.
    pub fn drain(&self) {
        let (mut state, processor) = (self.state.lock(), format!("GPU {}", self.card.ordinal()));
        while let (Some((gpu, host)), Some([time, mark])) = (state.origin, self.take(&mut state)) {
            let time = host + time.wrapping_sub(gpu) as i64 as f64 / 1e3;
            if mark % 2 == 0 {
                state.started.insert(mark, time);
            } else if let Some(start) = state.started.remove(&(mark - 1)) {
                trace::span(&processor, &state.names[mark as usize / 2 - 1], [start, time]);
            }
        }
        trace::flush();
    }
}
