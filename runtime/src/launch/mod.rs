//! The parameters of a submission, or of a call inside one: its arguments, with the prelude run and the lengths checked.

pub mod arm;
pub mod call;
pub mod drawings;
pub mod foreign;
mod limits;
pub mod panics;
pub mod sections;
mod temporaries;
pub mod trace;
mod values;

use std::cell::Cell;
use std::iter;
use std::mem::take;

use smallvec::SmallVec;
use warpweft_device::abi::{Links, RawBuffer, Slot};

use crate::error::{Error, Result, Site};
use crate::group::{Group, Guards, Kernel, Kind, Need, Results, Temporary};
use crate::schedule::Size;
use call::{Brand, Called, Calls, Totals};
use sections::{Allowance, Postponed};

pub use values::Values;

#[derive(Clone)]
pub struct Launch {
    pub group: &'static Group,
    /// Addresses are filled in once the buffers have a place.
    pub buffers: Vec<RawBuffer>,
    pub slots: Vec<Slot>,
    /// The size of each buffer. It saturates, for a size that no allocation will ever have.
    pub bytes: Vec<usize>,
    /// In the order in which the group makes them.
    pub calls: Vec<Called>,
    /// Tells a submission's launches apart. Its own is zero.
    pub number: usize,
    /// Where the group's arms start among those of the submitted group.
    pub first_arm: usize,
    pub links: Links,
    /// The slots of the frame end here, for this launch and all that it calls.
    pub end_slot: usize,
    /// Where its temporaries start among its caller's.
    pub offset: usize,
    /// The numbers of the submission's handles.
    pub handles: Vec<usize>,
    /// For the submission as a whole, like the next.
    pub postponed: Postponed,
    /// The size of the largest temporary that only a section needs.
    pub largest_optional: usize,
}

/// Whether each of a group's pairs is the other way round by now.
pub type Traded = SmallVec<bool, 16>;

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
    /// `given` has the length and the size of each buffer that is not a temporary.
    pub fn new(
        group: &'static Group,
        given: impl Iterator<Item = [usize; 2]>,
        values: &Values,
        brand: Brand,
        allowance: Option<Allowance>,
    ) -> Result<Self> {
        let numbered = given.zip(group.temporaries.len()..);
        let buffers = numbered.map(|([len, bytes], number)| (brand.unplaced(number, len), bytes));
        let mut launch = Self::unprepared(group, buffers, values);
        let mut totals = Totals::new(group, brand, allowance);
        launch.prepare(values, &mut totals)?;
        (launch.postponed, launch.largest_optional) = (totals.postponed, totals.largest_optional);
        Ok(launch)
    }

    /// `given` has each buffer that is not a temporary, with its size.
    pub fn unprepared(
        group: &'static Group,
        given: impl Iterator<Item = (RawBuffer, usize)>,
        values: &Values,
    ) -> Self {
        let (mut buffers, mut slots, mut bytes) = SPARE.try_with(Cell::take).unwrap_or_default();
        buffers.clear();
        slots.clear();
        bytes.clear();
        for (buffer, size) in
            iter::repeat_n(Default::default(), group.temporaries.len()).chain(given)
        {
            buffers.push(buffer);
            bytes.push(size);
        }
        slots.extend(
            iter::repeat_n(Slot::default(), group.host_slots).chain(values.slots.iter().copied()),
        );
        Self {
            group,
            buffers,
            slots,
            bytes,
            calls: Vec::new(),
            number: 0,
            first_arm: 0,
            links: Links::default(),
            end_slot: 0,
            offset: 0,
            handles: Vec::new(),
            postponed: Postponed::default(),
            largest_optional: 0,
        }
    }

    /// Runs the prelude, checks the lengths, and does the same for each call.
    pub fn prepare(&mut self, values: &Values, totals: &mut Totals) -> Result<()> {
        let (group, mut calls) = (self.group, Calls::new(self, totals));
        while (group.host_slots > 0 || !group.sites.is_empty())
            && let Err(error) = arm::run_prelude(self, &mut calls)
        {
            self.postpone(self.attempted_section(), error, &mut totals.postponed)?;
            calls = Calls::new(self, totals);
        }
        // A list's address would make every submission's arguments look new.
        values
            .lists
            .iter()
            .for_each(|(slot, _)| self.slots[group.host_slots + slot] = Slot::default());
        for check in group.checks {
            if let Err(error) = self.check(check) {
                self.postpone(self.section_of(check.guards), error, &mut totals.postponed)?;
            }
        }
        self.size_temporaries(totals)?;
        self.calls = calls.launches(self, totals)?;
        self.end_slot = totals.slots;
        Ok(())
    }

    fn size_temporaries(&mut self, totals: &mut Totals) -> Result<()> {
        let temporaries = self.group.temporaries;
        let measure = |launch: &Self, Temporary { len, guards, element, .. }: &Temporary| {
            let len = launch.size(*len).filter(|_| launch.passes(guards)).unwrap_or_default();
            (len, len.saturating_mul(element.size()))
        };
        if let Some(Allowance { bytes: most, place }) = totals.allowance {
            for temporary in temporaries {
                let ((_, bytes), section) =
                    (measure(self, temporary), self.section_of(temporary.guards));
                if bytes > most && section.is_some() {
                    let error = Error::OutOfMemory { bytes: bytes as u128, place };
                    self.postpone(section, error, &mut totals.postponed)?;
                }
            }
        }
        for (index, temporary) in temporaries.iter().enumerate() {
            (self.buffers[index].len, self.bytes[index]) = measure(self, temporary);
            if self.section_of(temporary.guards).is_some() {
                totals.largest_optional = totals.largest_optional.max(self.bytes[index]);
            }
        }
        Ok(())
    }

    /// The calls that `stage` makes, each with its index among the launch's.
    pub fn calls_of(&self, stage: usize) -> impl Iterator<Item = (usize, &Called)> {
        self.calls.iter().enumerate().filter(move |(_, called)| called.stage == stage)
    }

    /// Calls `visit` with this launch and every one inside it.
    pub fn try_each<E>(&self, visit: &mut impl FnMut(&Self) -> Result<(), E>) -> Result<(), E> {
        visit(self)?;
        self.calls.iter().try_for_each(|called| called.launch.try_each(visit))
    }

    /// Whether the stage is to run. `is_looped` says, by its slot, whether a loop is not unrolled.
    pub fn needs(
        &self,
        kernel: &Kernel,
        traded: &Traded,
        is_looped: impl Fn(usize) -> bool,
    ) -> bool {
        kernel.needs.iter().filter(|(guards, _)| self.passes(guards)).any(|(_, need)| match *need {
            Need::Always => true,
            Need::IfAnyItems => self.items(kernel) != Some(0),
            Need::IfLooped(slot) => is_looped(slot),
            Need::IfTraded(pair) => traded[pair],
        })
    }

    /// The pairs that the stage trades.
    pub fn trades(&self, kernel: &Kernel) -> impl Iterator<Item = usize> {
        kernel.trades.iter().filter(|(guards, _)| self.passes(guards)).map(|(_, pair)| *pair)
    }

    /// Trades the addresses of a pair among `buffers`.
    pub fn trade(&self, pair: usize, buffers: &mut [RawBuffer]) {
        let [first, second] = self.group.pairs[pair];
        (buffers[first].address, buffers[second].address) =
            (buffers[second].address, buffers[first].address);
    }

    /// Whether a submission has a loop that might never end, as far as the build step can see.
    pub fn may_spin(&self) -> bool {
        let image = self.group.image.as_ref().ok();
        image.is_none_or(|image| image.kernels.iter().any(|facts| facts.may_spin))
            || self.find(&|kind| matches!(kind, Kind::Host(_))).is_some()
    }

    pub fn name(&self) -> &'static str {
        self.group.schedule.name
    }

    pub fn site(&self, line: u32) -> Site {
        Site { group: self.name(), file: self.group.file, line }
    }

    pub fn site_of(&self, stage: usize) -> Site {
        self.site(self.group.schedule.stages[stage].steps[0].line)
    }

    /// The first stage that the arguments do not rule out and that is of the `wanted` kind, here or in a call.
    pub fn find(&self, wanted: &impl Fn(&Kind) -> bool) -> Option<(&Self, usize)> {
        let own = self
            .group
            .kernels
            .iter()
            .position(|kernel| wanted(&kernel.kind) && self.passes(kernel.guards));
        own.map(|stage| (self, stage))
            .or_else(|| self.calls.iter().find_map(|called| called.launch.find(wanted)))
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

    /// Picks the group's return values out of its frame.
    pub fn results(&self, frame: &[Slot]) -> Results {
        std::array::from_fn(|index| {
            self.group
                .results
                .get(index)
                .map_or_else(Slot::default, |slot| frame[usize::from(*slot)])
        })
    }
}
