//! Where a launch's temporaries are in the one allocation that holds them all.

use smallvec::SmallVec;

use super::Launch;
use crate::group::{ALIGNMENT, Kind};

fn padded(bytes: usize) -> usize {
    bytes.checked_next_multiple_of(ALIGNMENT).unwrap_or(usize::MAX)
}

impl Launch {
    /// Gives each temporary its offset, and returns the room that they need, or `usize::MAX`.
    ///
    /// A launch that `is_resident` has no barriers between buffers that merely share memory, so
    /// there each has its own.
    pub fn lay_out_temporaries(&mut self, is_resident: &impl Fn(&Self) -> bool) -> usize {
        let (group, apart) = (self.group, is_resident(self));
        let used =
            &group.temporaries[..group.temporaries.len() - if apart { 0 } else { group.spares }];
        let region = |index: usize| if apart { index } else { used[index].region };
        let region_of_call = |stage: usize| match group.kernels[stage].kind {
            Kind::Calls { region } => region,
            _ => unreachable!("the stage makes calls"),
        };
        let mut regions: SmallVec<usize, 32> =
            smallvec::from_elem(0, group.regions.max(used.len()));
        for index in 0..used.len() {
            regions[region(index)] = regions[region(index)].max(padded(self.bytes[index]));
        }
        for called in &mut self.calls {
            let size = &mut regions[region_of_call(called.stage)];
            *size = called.launch.lay_out_temporaries(is_resident).max(*size);
        }
        // Each size becomes a start.
        let end = regions
            .iter_mut()
            .fold(0, |start: usize, size| start.saturating_add(std::mem::replace(size, start)));
        for (index, buffer) in self.buffers[..group.temporaries.len()].iter_mut().enumerate() {
            buffer.address = if index < used.len() { regions[region(index)] } else { 0 };
        }
        self.calls
            .iter_mut()
            .for_each(|called| called.launch.offset = regions[region_of_call(called.stage)]);
        end
    }

    /// Turns those offsets into addresses in the memory at `address`.
    pub fn place_temporaries(&mut self, address: usize) {
        let start = address + self.offset;
        self.buffers[..self.group.temporaries.len()]
            .iter_mut()
            .for_each(|buffer| buffer.address += start);
        self.calls.iter_mut().for_each(|called| called.launch.place_temporaries(start));
    }
}
