//! What the last kernel of each launch on a stream writes to: a ring of reports in host memory, and
//! a count of the launches.

#![expect(unsafe_code, reason = "reads memory that the GPU writes")]

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use warpweft_device::abi::{Fault, REPORTS, Report};

use crate::backend::cuda::card::{Card, DeviceMemory};
use crate::backend::cuda::kernels::Kernels;
use crate::error::{Error, Result};
use crate::submit::memory::{Allocation, GpuMemory};
use crate::submit::task::Finish;

pub struct Reports {
    ring: Allocation,
    counter: DeviceMemory,
}

impl Reports {
    pub fn new(card: &'static Card) -> Result<Self> {
        Ok(Self {
            ring: card.pinned(u128::from(REPORTS) * size_of::<Report>() as u128)?,
            counter: card.zeroed(size_of::<u64>() as u128)?,
        })
    }

    /// Those of the counter and of the ring.
    pub fn addresses(&self) -> [usize; 2] {
        [self.counter.address, self.ring.address]
    }

    fn report(&self, sequence: u64) -> *mut Report {
        std::ptr::with_exposed_provenance_mut(
            self.ring.address + (sequence % u64::from(REPORTS)) as usize * size_of::<Report>(),
        )
    }

    /// Whether that launch has finished.
    pub fn has(&self, sequence: u64) -> bool {
        // SAFETY: the ring is alive, and the GPU writes this word atomically.
        unsafe { AtomicU64::from_ptr(&raw mut (*self.report(sequence)).sequence) }
            .load(Ordering::Acquire)
            >= sequence
    }

    /// # Safety
    /// The launch has finished and used `kernels`, and nothing else touches its report meanwhile.
    pub unsafe fn read(&self, sequence: u64, kernels: &Kernels) -> Result<Finish> {
        let report = self.report(sequence);
        kernels.flush();
        // SAFETY: the caller vouches for the report.
        unsafe {
            match (*report).failed as u32 {
                0 => Ok(Finish {
                    results: (*report).results,
                    duration: Duration::from_nanos((*report).nanoseconds),
                }),
                Fault::SKIPPED => Err(Error::System {
                    call: "the launch",
                    message: "the GPU found an input poisoned".into(),
                }),
                _ => Err(kernels.describe(&raw mut (*report).fault)),
            }
        }
    }
}
