//! One submission's parameters: its arguments, with the prelude run and the lengths checked.

use std::cell::Cell;
use std::iter;
use std::mem::take;
use std::sync::Arc;

use warpweft_device::abi::{RawBuffer, Slot};

use crate::command::Bindings;
use crate::group::{Check, Group, Guards, Kernel, Kind, Size};
use crate::memory::{ALIGNMENT, Access, Storage};
use crate::task::Results;
use crate::{Error, Result, cpu};

#[derive(Clone)]
pub struct Launch {
    pub group: &'static Group,
    /// Addresses are filled in once the buffers have a place.
    pub buffers: Vec<RawBuffer>,
    pub slots: Vec<Slot>,
    /// The size of each buffer. It saturates, for a size that no allocation will ever have.
    pub bytes: Vec<usize>,
}

thread_local! {
    /// The vectors of this thread's last launch, so that the next need not allocate.
    static SPARE: Cell<(Vec<RawBuffer>, Vec<Slot>, Vec<usize>)> = Cell::default();
}

impl Drop for Launch {
    fn drop(&mut self) {
        _ = SPARE.try_with(|spare| {
            spare.set((take(&mut self.buffers), take(&mut self.slots), take(&mut self.bytes)))
        });
    }
}

impl Launch {
    pub fn new(bindings: &Bindings) -> Result<Self> {
        let (group, (mut buffers, mut slots, mut bytes)) =
            (bindings.group, SPARE.try_with(Cell::take).unwrap_or_default());
        let lens = iter::repeat_n(0, group.temporaries.len())
            .chain(bindings.buffers.iter().map(|storage| storage.len));
        buffers.clear();
        buffers.extend(lens.map(|len| RawBuffer { len, ..RawBuffer::default() }));
        slots.clear();
        slots.extend(
            iter::repeat_n(Slot::default(), group.host_slots).chain(bindings.slots.iter().copied()),
        );
        bytes.clear();
        let mut launch = Self { group, buffers, slots, bytes };
        if group.host_slots > 0 {
            cpu::run_prelude(&mut launch)?;
        }
        for (index, temporary) in group.temporaries.iter().enumerate() {
            launch.buffers[index].len = launch.size(temporary.len).unwrap_or_default();
            launch.bytes.push(launch.buffers[index].len.saturating_mul(temporary.element.size()));
        }
        launch.bytes.extend(bindings.buffers.iter().map(|storage| storage.bytes()));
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

    pub fn passes(&self, guards: Guards) -> bool {
        guards.iter().all(|(slot, wanted)| (self.slots[*slot].0[0] != 0) == *wanted)
    }

    /// How many items or roles the kernel has, unless only the device knows.
    pub fn items(&self, kernel: &Kernel) -> Option<usize> {
        match kernel.kind {
            Kind::Parallel { range: size, .. }
            | Kind::Teams { range: size, .. }
            | Kind::Scan { range: size }
            | Kind::Concurrent { roles: size }
                if self.passes(kernel.guards) =>
            {
                self.size(size)
            }
            _ => Some(0),
        }
    }

    /// The shared memory that each of the kernel's teams needs.
    pub fn shared_bytes(&self, kernel: &Kernel) -> usize {
        match kernel.kind {
            Kind::Teams { shared_bytes, .. } => self.size(shared_bytes).unwrap_or_default(),
            _ => 0,
        }
    }

    /// Refuses a stage with more roles, or more shared memory for a team, than these give for it.
    pub fn check_limits(
        &self,
        roles: impl Fn(usize) -> usize,
        shared_bytes: impl Fn(usize) -> usize,
    ) -> Result<()> {
        for (stage, kernel) in self.group.kernels.iter().enumerate() {
            let (wanted, limit, problem) = match kernel.kind {
                Kind::Concurrent { .. } => (
                    self.items(kernel).unwrap_or_default(),
                    roles(stage),
                    "roles cannot run at once",
                ),
                Kind::Teams { .. } => (
                    self.shared_bytes(kernel),
                    shared_bytes(stage),
                    "bytes of shared memory are too many for a team",
                ),
                _ => continue,
            };
            if wanted > limit {
                let (name, file, line) =
                    (self.name(), self.group.file, self.group.schedule.stages[stage].steps[0].line);
                return Err(Error::Unsupported(format!(
                    "`{name}` at {file}:{line}: {wanted} {problem}: this device's limit is {limit}"
                )));
            }
        }
        Ok(())
    }

    /// The sizes along each axis, and then zeros.
    fn axes(&self, shape: Size) -> Option<[u64; 4]> {
        match shape {
            Size::Slot(slot) => Some(self.slots[slot].0),
            other => Some([self.size(other)? as u64, 0, 0, 0]),
        }
    }

    fn check(&self, check: &Check) -> Result<()> {
        let (Some(needed), Some(shape)) = (self.axes(check.needed), self.axes(check.shape)) else {
            return Ok(());
        };
        let Check { buffer, line, rank, exact, .. } = *check;
        let fits = if exact {
            needed == shape
        } else {
            iter::zip(needed, shape).all(|(needed, size)| needed <= size)
        };
        if fits || !self.passes(check.guards) {
            return Ok(());
        }
        let problem = match (check.partner, &needed[..rank], &shape[..rank]) {
            (Some(partner), [needed], [len]) => format!(
                "`{partner}` and `{buffer}` must be equally long, but have {needed} and {len} elements"
            ),
            (Some(partner), needed, shape) => format!(
                "`{partner}` and `{buffer}` must have one shape, but have {needed:?} and {shape:?}"
            ),
            (None, [needed], [len]) => {
                format!("the step reaches {needed} items, but `{buffer}` has only {len} elements")
            }
            (None, needed, shape) => {
                format!("the step reaches {needed:?}, but `{buffer}` has the shape {shape:?}")
            }
        };
        Err(Error::Length(format!("`{}` at {}:{line}: {problem}", self.name(), self.group.file)))
    }

    /// What the group does to the argument at `index` among the bound buffers.
    pub fn access(&self, index: usize, storage: &Arc<Storage>) -> Access {
        match self.group.arguments.get(index) {
            Some(argument)
                if argument.overwritten_over.and_then(|range| self.size(range))
                    == Some(storage.len) =>
            {
                Access::Overwrite
            }
            Some(argument) if argument.written => Access::Update,
            _ => Access::Read,
        }
    }

    /// Picks the group's return values out of its frame.
    pub fn results(&self, frame: &[Slot]) -> Results {
        std::array::from_fn(|index| {
            self.group
                .results
                .get(index)
                .map_or_else(Slot::default, |slot| frame[usize::from(*slot)])
        })
    }

    /// The room that the temporaries need in one allocation.
    pub fn temporary_bytes(&self, with_spares: bool) -> u128 {
        let count = self.group.temporaries.len() - if with_spares { 0 } else { self.group.spares };
        self.bytes[..count]
            .iter()
            .map(|bytes| (*bytes as u128).next_multiple_of(ALIGNMENT as u128))
            .sum()
    }

    /// Lays the temporaries out from `address`, which has that much room.
    pub fn place_temporaries(&mut self, mut address: usize) {
        for (buffer, bytes) in
            self.buffers.iter_mut().zip(&self.bytes).take(self.group.temporaries.len())
        {
            buffer.address = address;
            address += bytes.next_multiple_of(ALIGNMENT);
        }
    }
}
