//! One submission's parameters: its arguments, with the prelude run and the lengths checked.

use std::sync::Arc;

use smallvec::SmallVec;
use warpweft_device::abi::{RawBuffer, Slot};

use crate::command::Bindings;
use crate::group::{Check, Group, Guards, Kernel, Size};
use crate::memory::{ALIGNMENT, Access, Storage};
use crate::{Error, Result, cpu};

#[derive(Clone)]
pub struct Launch {
    pub group: &'static Group,
    /// Addresses are filled in once the buffers have a place.
    pub buffers: SmallVec<[RawBuffer; 16]>,
    pub slots: SmallVec<[Slot; 16]>,
    /// The total size of the buffer arguments.
    pub argument_bytes: usize,
}

impl Launch {
    pub fn new(bindings: &mut Bindings) -> Result<Self> {
        let (group, mut buffers) = (bindings.group, SmallVec::from_elem(RawBuffer::default(), bindings.group.temporaries.len()));
        buffers.extend(bindings.buffers.iter().map(|storage| RawBuffer { len: storage.len, ..RawBuffer::default() }));
        let argument_bytes = bindings.buffers.iter().fold(0, |total: usize, storage| total.saturating_add(storage.bytes()));
        let mut launch = Self { group, buffers, slots: std::mem::take(&mut bindings.slots), argument_bytes };
        if group.host_slots > 0 {
            cpu::run_prelude(&mut launch)?;
        }
        for (index, temporary) in group.temporaries.iter().enumerate() {
            launch.buffers[index].len = launch.size(temporary.len).unwrap_or_default();
        }
        group.checks.iter().try_for_each(|check| launch.check(check))?;
        Ok(launch)
    }

    pub fn name(&self) -> &'static str {
        self.group.schedule.name
    }

    pub fn size(&self, size: Size) -> Option<usize> {
        match size {
            Size::Length(buffer) => Some(self.buffers[buffer].len),
            Size::Slot(slot) => Some(self.slots[slot].0[0] as usize),
            Size::Unknown => None,
        }
    }

    fn passes(&self, guards: Guards) -> bool {
        guards.iter().all(|(slot, wanted)| (self.slots[*slot].0[0] != 0) == *wanted)
    }

    /// How many items the kernel has, unless only the device knows.
    pub fn items(&self, kernel: &Kernel) -> Option<usize> {
        match kernel.range {
            Some(range) if self.passes(kernel.guards) => self.size(range),
            _ => Some(0),
        }
    }

    fn check(&self, check: &Check) -> Result<()> {
        let (Some(needed), Some(len)) = (self.size(check.needed), self.size(check.len)) else {
            return Ok(());
        };
        let Check { buffer, line, .. } = check;
        let problem = match check.partner {
            _ if len == needed || !self.passes(check.guards) => return Ok(()),
            Some(partner) => format!("`{partner}` and `{buffer}` must be equally long, but have {needed} and {len} elements"),
            None if len < needed => format!("the step has {needed} items, but `{buffer}` has only {len} elements"),
            None => return Ok(()),
        };
        Err(Error::Length(format!("`{}` at {}:{line}: {problem}", self.name(), self.group.file)))
    }

    /// What the group does to the argument at `index` among the bound buffers.
    pub fn access(&self, index: usize, storage: &Arc<Storage>) -> Access {
        match self.group.arguments.get(index) {
            Some(argument) if argument.overwritten_over.and_then(|range| self.size(range)) == Some(storage.len) => Access::Overwrite,
            Some(argument) if argument.written => Access::Update,
            _ => Access::Read,
        }
    }

    /// The size of each temporary, padded so that they can follow each other in one allocation.
    fn temporary_sizes(&self) -> impl Iterator<Item = u128> {
        let sizes = self.group.temporaries.iter().zip(&self.buffers);
        sizes.map(|(temporary, buffer)| (buffer.len as u128 * temporary.element.size() as u128).next_multiple_of(ALIGNMENT as u128))
    }

    pub fn temporary_bytes(&self) -> u128 {
        self.temporary_sizes().sum()
    }

    /// Lays the temporaries out from `address`, which has room for [`temporary_bytes`](Self::temporary_bytes).
    pub fn place_temporaries(&mut self, mut address: usize) {
        let sizes: SmallVec<[u128; 16]> = self.temporary_sizes().collect();
        for (buffer, size) in self.buffers.iter_mut().zip(sizes) {
            buffer.address = address;
            address += size as usize;
        }
    }
}
