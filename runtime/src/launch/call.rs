//! Calls of one group by another, as the caller's prelude binds them.

#![expect(unsafe_code, reason = "generated code vouches that arguments match their group")]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering};

use warpweft_device::abi::{Links, RawBuffer, Slot};
use warpweft_device::{Call, Extent, GroupBuffer, Held, Point, Returned};

use super::sections::{Allowance, Postponed};
use super::{Launch, Values};
use crate::error::{Refusal, Result};
use crate::group::{CallSite, Group};

/// Limits on one submission. Recursion that never ends meets one of them.
const MOST_CALLS: usize = 10_000;
const DEEPEST: usize = 200;

/// A call, bound and checked.
#[derive(Clone)]
pub struct Called {
    /// The caller's stage that makes it.
    pub stage: usize,
    pub launch: Launch,
    /// One for each buffer that is not a temporary.
    origins: Vec<Origin>,
}

#[derive(Clone, Copy)]
enum Origin {
    /// So many bytes into a buffer of the caller.
    Caller { index: usize, offset: usize },
    /// A buffer of the submission, inside a struct.
    Submitted(usize),
}

impl Called {
    /// How far into the caller's buffers the call's start.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        self.origins.iter().filter_map(|origin| match origin {
            Origin::Caller { offset, .. } => Some(*offset),
            Origin::Submitted(_) => None,
        })
    }

    /// The call's buffers, given those that its caller has just now, and those of the submission.
    pub fn buffers(
        &self,
        caller: &[RawBuffer],
        submitted: &[RawBuffer],
    ) -> impl Iterator<Item = RawBuffer> {
        let (temporaries, given) =
            self.launch.buffers.split_at(self.launch.group.temporaries.len());
        let given = given.iter().zip(&self.origins).map(move |(buffer, origin)| {
            let address = match *origin {
                Origin::Caller { index, offset } => caller[index].address + offset,
                Origin::Submitted(index) => submitted[index].address,
            };
            RawBuffer { address, ..*buffer }
        });
        temporaries.iter().copied().chain(given)
    }
}

/// Tells one submission's buffers from those of others, whose structs safe code can keep.
#[derive(Clone, Copy)]
pub struct Brand(usize);

impl Brand {
    const NUMBER_BITS: u32 = 32;

    #[inline]
    pub fn new(group: &Group) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        // With the top bit, it is no part of a real address either.
        let own = || (NEXT.fetch_add(1, Ordering::Relaxed) | 1 << 31) as usize;
        Self(if group.sites.is_empty() { 0 } else { own() << Self::NUMBER_BITS })
    }

    /// Until it has a place, a buffer's address holds its number, by which a call can name it.
    pub fn unplaced(self, number: usize, len: usize) -> RawBuffer {
        RawBuffer { address: self.0 | number, len, poison: 0 }
    }

    fn number(self, address: usize) -> Option<usize> {
        Some(address ^ self.0).filter(|number| number >> Self::NUMBER_BITS == 0)
    }
}

/// What a submission's calls have used so far.
pub struct Totals {
    pub slots: usize,
    pub postponed: Postponed,
    pub allowance: Option<Allowance>,
    pub largest_optional: usize,
    calls: usize,
    depth: usize,
    brand: Brand,
}

impl Totals {
    pub fn new(group: &Group, brand: Brand, allowance: Option<Allowance>) -> Self {
        Self {
            slots: group.frame_slots,
            postponed: Postponed::default(),
            allowance,
            largest_optional: 0,
            calls: 0,
            depth: 0,
            brand,
        }
    }
}

/// Collects the calls of one prelude.
pub struct Calls {
    sites: &'static [CallSite],
    first_slot: usize,
    next_slot: usize,
    room: usize,
    brand: Brand,
    bound: Vec<Callee>,
}

impl Calls {
    pub fn new(caller: &Launch, totals: &Totals) -> Self {
        Self {
            sites: caller.group.sites,
            first_slot: caller.links.first_slot,
            next_slot: totals.slots,
            room: MOST_CALLS - totals.calls,
            brand: totals.brand,
            bound: Vec::new(),
        }
    }

    /// Runs the prelude of each call in turn.
    pub fn launches(self, caller: &mut Launch, totals: &mut Totals) -> Result<Vec<Called>> {
        if self.bound.len() > self.room || (totals.depth == DEEPEST && !self.bound.is_empty()) {
            return Err(Refusal::Calls {
                group: caller.name(),
                most: MOST_CALLS,
                deepest: DEEPEST,
            }
            .into());
        }
        let first = totals.calls + 1;
        (totals.slots, totals.calls) = (self.next_slot, totals.calls + self.bound.len());
        totals.depth += 1;
        let depth = totals.depth;
        // A plain loop, since an unoptimised build's iterators would add to the stack that recursion takes.
        let mut launches = Vec::with_capacity(self.bound.len());
        for (callee, number) in self.bound.into_iter().zip(first..) {
            if let Some(name) = callee.refused {
                let (site, callee) =
                    (caller.site_of(callee.site.stage), callee.group.schedule.name);
                return Err(Refusal::ArgumentOnDevice { site, callee, name }.into());
            }
            let mut launch =
                Launch::unprepared(callee.group, callee.buffers.into_iter(), &callee.values);
            (launch.links, launch.number) = (callee.links, number);
            launch.first_arm = caller.first_arm + callee.site.first_arm;
            let guards = caller.group.kernels[callee.site.stage].guards;
            if !caller.passes(guards) {
                continue;
            }
            if let Err(error) = launch.prepare(&callee.values, totals) {
                caller.postpone(caller.section_of(guards), error, &mut totals.postponed)?;
                totals.depth = depth;
                continue;
            }
            // The brand would make each submission look new to the cache of graphs.
            launch.buffers.iter_mut().for_each(|buffer| buffer.address = 0);
            launches.push(Called { stage: callee.site.stage, launch, origins: callee.origins });
        }
        totals.depth -= 1;
        launches.retain(|called| caller.passes(caller.group.kernels[called.stage].guards));
        Ok(launches)
    }
}

/// The arguments of one call, in the order of the called group's tables.
pub struct Callee {
    calls: *mut Calls,
    site: &'static CallSite,
    group: &'static Group,
    /// Each with its size in bytes.
    buffers: Vec<(RawBuffer, usize)>,
    origins: Vec<Origin>,
    pub(crate) values: Values,
    links: Links,
    /// An argument that the device computes, and may not.
    refused: Option<&'static str>,
}

impl Callee {
    /// # Safety
    /// The arguments that follow are those that `group` declares, and it is the one that the site
    /// names. The callee is finished while `call` could still be used.
    pub unsafe fn new(call: Call<'_>, group: &'static Group) -> Self {
        let (calls, site) = call.into_parts();
        let calls = calls.cast::<Calls>();
        // SAFETY: the prelude is running, on this thread.
        let site = &unsafe { &*calls }.sites[site];
        Self {
            calls,
            site,
            group,
            buffers: Vec::new(),
            origins: Vec::new(),
            values: Values::default(),
            links: Links::default(),
            refused: None,
        }
    }

    fn add<T>(&mut self, address: usize, len: usize, origin: Origin) {
        self.buffers
            .push((RawBuffer { address, len, poison: 0 }, len.saturating_mul(size_of::<T>())));
        self.origins.push(origin);
    }

    /// Adds a buffer.
    pub fn buffer<T, P: Point>(&mut self, buffer: &GroupBuffer<T, P>) {
        let (index, start, shape) = buffer.parts();
        let offset = start.saturating_mul(size_of::<T>());
        self.add::<T>(0, shape.volume(), Origin::Caller { index, offset });
    }

    /// Adds its shape.
    pub fn shape<T, P: Point>(&mut self, buffer: &GroupBuffer<T, P>) {
        self.values.push(buffer.parts().2);
    }

    /// Adds a buffer of a struct.
    pub fn extent<T: Copy>(&mut self, extent: Extent<T>) {
        // SAFETY: as in `new`.
        let number = unsafe { &*self.calls }.brand.number(extent.origin());
        let number = number.expect("a struct that a call is given comes from another submission");
        self.add::<T>(extent.origin(), extent.len(), Origin::Submitted(number));
    }

    /// Adds the argument at `position` if the device computes it, and says whether it does. With a
    /// `bit`, it may.
    pub(crate) fn link(&mut self, position: usize, name: &'static str, bit: Option<usize>) -> bool {
        let Some((_, slot)) = self.site.links.iter().find(|(linked, _)| *linked == position) else {
            return false;
        };
        match bit {
            Some(bit) => {
                // SAFETY: as in `new`.
                self.values.push(unsafe { &*self.calls }.first_slot + slot);
                self.links.arguments |= 1 << bit;
            }
            None => self.refused = Some(name),
        }
        true
    }

    /// Adds a handle, which is one of the submission's.
    pub fn handle<T>(&mut self, handle: Held<'_, T>) {
        self.values.push(std::ptr::from_ref::<T>(&handle).expose_provenance());
    }

    /// # Safety
    /// The group returns an `R`.
    pub unsafe fn finish<R>(mut self) -> Returned<R> {
        // SAFETY: as in `new`.
        let calls = unsafe { &mut *self.calls };
        let (first, results) = (calls.next_slot, self.group.results);
        self.links.first_slot = first;
        // One call too many is enough to refuse the submission.
        if calls.bound.len() <= calls.room {
            calls.next_slot += self.group.frame_slots;
            calls.bound.push(self);
        }
        let slot = |index| results.get(index).map_or(0, |slot| first as u32 + u32::from(*slot));
        Returned(std::array::from_fn(slot), PhantomData)
    }
}

/// The elements of a list, for the prelude.
///
/// # Safety
/// The slot is that of a list of `T`s, and the prelude is running.
pub unsafe fn listed<'a, T>(Slot([address, len, ..]): Slot) -> &'a [T] {
    // SAFETY: the caller vouches for the slot.
    unsafe {
        std::slice::from_raw_parts(
            std::ptr::with_exposed_provenance(address as usize),
            len as usize,
        )
    }
}
