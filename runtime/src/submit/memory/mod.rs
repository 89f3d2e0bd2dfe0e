//! Where a buffer's contents are, and which tasks are using them.
//!
//! A storage has a replica for each place that has used it. The bookkeeping runs ahead of the
//! work: a replica is "current" as soon as the task that will fill it has been submitted. Writers
//! borrow their buffer mutably, so only readers can be submitted from several threads at once.

mod host;
mod place;
mod replica;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;
use warpweft_device::abi::RawBuffer;

use super::job::{self, Job};
use super::pools;
use super::task::Task;
use crate::error::{Refusal, Result};
use crate::log::log;
use crate::properties::Properties;
pub use host::HostMemory;
pub use place::{Allocation, GpuMemory, Place};
pub use replica::Location;
use replica::Replica;

/// Where [`Buffer::allocate`](crate::Buffer::allocate) puts a buffer's memory. Every kind is ordered and moved alike, and
/// for the CPU all three are ordinary memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    /// On the device.
    Device,
    /// On the host, page-locked, so that it moves at the full speed of the bus.
    Pinned,
    /// One managed allocation for the host and the device, whose pages the driver moves.
    Shared,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Update,
    /// Writes every element without looking at any.
    Overwrite,
}

pub struct Storage {
    pub len: usize,
    element_size: usize,
    /// Mirrors `State::bound_to`, for the hot path.
    is_bound: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    replicas: SmallVec<Replica, 2>,
    /// Nothing has been written yet, so any new replica is current.
    blank: bool,
    /// The tasks that read the present contents.
    readers: VecDeque<Arc<Task>>,
    is_pinned: bool,
    bound_to: Option<Properties>,
}

impl Storage {
    pub fn zeroed<T>(len: usize) -> Self {
        Self {
            len,
            element_size: size_of::<T>(),
            is_bound: false.into(),
            state: Mutex::new(State { blank: true, ..State::default() }),
        }
    }

    pub fn over<T>(memory: HostMemory, len: usize) -> Self {
        let replicas = SmallVec::from_iter([Replica::on_host(memory)]);
        Self {
            len,
            element_size: size_of::<T>(),
            is_bound: false.into(),
            state: Mutex::new(State { replicas, ..State::default() }),
        }
    }

    /// Memory that is already on a GPU, and that `filled_by` is filling.
    #[cfg(feature = "cudarc")]
    pub fn on_gpu<T>(
        card: &'static dyn GpuMemory,
        address: usize,
        len: usize,
        filled_by: Arc<Task>,
    ) -> Result<Self> {
        let mut replica = Replica::zeroed(Place::Gpu(card), 0)?;
        (replica.location.address, replica.filled_by) = (address, Some(filled_by));
        let state = State { replicas: SmallVec::from_iter([replica]), ..State::default() };
        Ok(Self { state: Mutex::new(state), ..Self::zeroed::<T>(len) })
    }

    /// Keeps the owner of that memory.
    #[cfg(feature = "cudarc")]
    pub fn keep(&self, owner: Box<dyn std::any::Any + Send>) {
        self.state.lock().replicas[0].borrowed = Some(owner);
    }

    /// Gives a blank storage its memory.
    pub fn allocate(&self, place: Place, memory: Memory) -> Result<()> {
        let (mut state, bytes) = (self.state.lock(), self.bytes() as u128);
        match (place, memory) {
            (Place::Gpu(card), Memory::Pinned) => {
                state.replicas.push(Replica::pinned(card, bytes)?)
            }
            (Place::Gpu(card), Memory::Shared) => {
                state.replicas.extend(Replica::managed(card, bytes)?)
            }
            _ => state.replicas.push(Replica::zeroed(place, bytes)?),
        }
        state.is_pinned = memory == Memory::Pinned;
        Ok(())
    }

    pub fn bind(&self, device: &Properties) {
        self.state.lock().bound_to = Some(device.clone());
        self.is_bound.store(true, Ordering::Relaxed);
    }

    pub fn check_bound(&self, user: &Properties) -> Result<()> {
        match self
            .is_bound
            .load(Ordering::Relaxed)
            .then(|| self.state.lock().bound_to.clone())
            .flatten()
        {
            Some(owner) if !owner.shares_memory_with(user) => {
                Err(Refusal::BoundElsewhere { owner: owner.name, user: user.name.clone() }.into())
            }
            _ => Ok(()),
        }
    }

    /// Takes the host's memory away if it is an `O`'s. The storage must not be used again.
    pub fn take_owner<O: 'static>(&self) -> Option<O> {
        let mut state = self.state.lock();
        let index = state.replicas.iter().position(Replica::is_over::<O>)?;
        state.replicas.remove(index).into_owner()
    }

    pub fn is_pinned(&self) -> bool {
        self.state.lock().is_pinned
    }

    /// Saturates, for a size that no allocation will ever have.
    pub fn bytes(&self) -> usize {
        self.len.saturating_mul(self.element_size)
    }

    /// Gets the contents on their way to `place`, and makes `job` wait for what `access` must.
    /// The contents stay as they are.
    pub fn prepare(
        self: &Arc<Self>,
        place: Place,
        access: Access,
        job: &mut Job,
    ) -> Result<RawBuffer> {
        let mut state = self.state.lock();
        let index = match access {
            Access::Overwrite => self.replica(&mut state, place)?,
            Access::Read | Access::Update => self.current_replica(&mut state, place)?,
        };
        let replica = &state.replicas[index];
        let mut flags = 0;
        if access != Access::Overwrite {
            replica.filled_by.iter().for_each(|writer| job.after(writer, true));
            flags |= RawBuffer::READS;
        }
        if access != Access::Read {
            let writers = state.replicas.iter().flat_map(|replica| &replica.filled_by);
            writers.chain(&state.readers).for_each(|user| job.after(user, false));
            flags |= RawBuffer::WRITES;
        }
        job.held.push(self.clone());
        Ok(RawBuffer {
            address: replica.location.address,
            len: self.len,
            poison: replica.location.poison | flags,
        })
    }

    /// Like [`prepare`](Self::prepare), for a copy or a fill.
    pub fn locate(
        self: &Arc<Self>,
        place: Place,
        access: Access,
        job: &mut Job,
    ) -> Result<Location> {
        let RawBuffer { address, poison, .. } = self.prepare(place, access, job)?;
        Ok(Location { place, address, poison: poison & !(RawBuffer::READS | RawBuffer::WRITES) })
    }

    /// Where a copy to `destination` should read from: there, or anywhere else that needs no detour.
    pub fn nearest(&self, destination: Place) -> Place {
        let state = self.state.lock();
        let current = state
            .replicas
            .iter()
            .filter(|replica| replica.current)
            .map(|replica| replica.location.place);
        let direct = current.filter(|place| destination.reaches(*place));
        direct.max_by_key(|place| *place == destination).unwrap_or(destination)
    }

    /// Records that `task` makes the access that was prepared.
    pub fn commit(&self, place: Place, access: Access, task: &Arc<Task>) {
        let mut state = self.state.lock();
        if access != Access::Read {
            return state.written(place, Some(task));
        }
        while state.readers.pop_front_if(|reader| reader.has_succeeded()).is_some() {}
        if state.readers.len() == state.readers.capacity() {
            state.readers.retain(|reader| !reader.phase().is_finished());
            // Leaves room for as many again, so that a long list is not searched each time.
            let unfinished = state.readers.len();
            state.readers.reserve(unfinished);
        }
        state.readers.push_back(task.clone());
    }

    /// Blocks until the host may make `access`, and returns the address of its replica.
    pub fn on_host(self: &Arc<Self>, access: Access) -> Result<usize> {
        let address = self.wait_at(Place::Host, access)?;
        if access != Access::Read {
            self.state.lock().written(Place::Host, None);
        }
        Ok(address)
    }

    /// Blocks until `access` can be made at `place`, and returns the address there.
    pub fn wait_at(self: &Arc<Self>, place: Place, access: Access) -> Result<usize> {
        let mut job = Job::default();
        let address = self.prepare(place, access, &mut job)?.address;
        job.dependencies.iter().for_each(|dependency| _ = dependency.task.wait());
        job.poison().map_or(Ok(address), |failure| Err(failure.collect()))
    }

    fn replica(&self, state: &mut State, place: Place) -> Result<usize> {
        if let Some(index) =
            state.replicas.iter().position(|replica| replica.location.place == place)
        {
            return Ok(index);
        }
        let mut zeros = Replica::zeroed(place, self.bytes() as u128)?;
        zeros.current = state.blank;
        state.replicas.push(zeros);
        Ok(state.replicas.len() - 1)
    }

    fn current_replica(self: &Arc<Self>, state: &mut State, place: Place) -> Result<usize> {
        state.replicas.iter_mut().for_each(|replica| replica.current &= !replica.copy_has_failed());
        let index = self.replica(state, place)?;
        if state.replicas[index].current {
            return Ok(index);
        }
        let is_direct =
            |replica: &Replica| replica.current && place.reaches(replica.location.place);
        let source = match state.replicas.iter().rposition(is_direct) {
            Some(source) => source,
            None => self.current_replica(state, Place::Host)?,
        };
        let (from, to, bytes) =
            (state.replicas[source].location, state.replicas[index].location, self.bytes());
        log!(TRACE, bytes, from = ?from.place, to = ?place, "transfer");
        let (mut job, task) = (Job::default(), Arc::<Task>::default());
        state.replicas[source].filled_by.iter().for_each(|writer| job.after(writer, true));
        job.held.push(self.clone());
        // SAFETY: the job holds both replicas. Whatever used the old contents preceded the last write.
        #[expect(unsafe_code, reason = "moves a buffer")]
        let work = move || unsafe { to.copy_from(from, bytes) };
        job.run(task.clone(), job::transfer(work, pools::service()?.clone()));
        let replica = &mut state.replicas[index];
        (replica.current, replica.is_copy, replica.filled_by) = (true, true, Some(task));
        Ok(index)
    }
}

impl State {
    fn written(&mut self, place: Place, by: Option<&Arc<Task>>) {
        for replica in &mut self.replicas {
            (replica.current, replica.is_copy) = (replica.location.place == place, false);
            replica.filled_by = by.filter(|_| replica.current).cloned();
        }
        self.readers.clear();
        self.blank = false;
    }
}
