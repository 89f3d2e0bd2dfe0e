//! Where a buffer's contents are, and which tasks are using them.
//!
//! A storage has a replica for each place that has used it. The bookkeeping runs ahead of the
//! work: a replica is "current" as soon as the task that will fill it has been submitted. Writers
//! borrow their buffer mutably, so only readers can be submitted from several threads at once.

mod host;

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use warpweft_device::abi::RawBuffer;

use crate::cuda::{Card, DeviceMemory};
use crate::job::{self, Job, OnHost};
use crate::log::log;
use crate::task::{Results, Task};
use crate::Result;
pub use host::HostMemory;

/// Of every allocation that the runtime makes.
pub const ALIGNMENT: usize = 256;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Place {
    Host,
    Gpu(&'static Card),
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
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    replicas: SmallVec<[Replica; 2]>,
    /// Nothing has been written yet, so any new replica is current.
    blank: bool,
    /// The tasks that read the present contents.
    readers: Vec<Arc<Task>>,
}

struct Replica {
    place: Place,
    address: usize,
    /// See [`RawBuffer::poison`]. Zero on the host.
    poison: usize,
    _memory: Memory,
    current: bool,
    /// The task that makes it current. If that failed, the contents are poisoned.
    filled_by: Option<Arc<Task>>,
}

enum Memory {
    Host { _owner: HostMemory },
    Device { _owner: DeviceMemory },
}

impl Replica {
    fn on_host(memory: HostMemory) -> Self {
        Self { place: Place::Host, address: memory.address, poison: 0, _memory: Memory::Host { _owner: memory }, current: true, filled_by: None }
    }

    fn zeroed(place: Place, bytes: u128) -> Result<Self> {
        let Place::Gpu(card) = place else {
            return Ok(Self::on_host(HostMemory::zeroed(bytes)?));
        };
        let padded = bytes.next_multiple_of(size_of::<u32>() as u128);
        let memory = card.zeroed(padded + size_of::<u32>() as u128)?;
        let address = memory.address;
        Ok(Self { place, address, poison: address + padded as usize, _memory: Memory::Device { _owner: memory }, current: true, filled_by: None })
    }
}

impl Storage {
    pub fn zeroed<T>(len: usize) -> Self {
        Self { len, element_size: size_of::<T>(), state: Mutex::new(State { blank: true, ..State::default() }) }
    }

    pub fn over<T>(memory: HostMemory, len: usize) -> Self {
        let replicas = SmallVec::from_iter([Replica::on_host(memory)]);
        Self { len, element_size: size_of::<T>(), state: Mutex::new(State { replicas, ..State::default() }) }
    }

    /// Saturates, for a size that no allocation will ever have.
    pub fn bytes(&self) -> usize {
        self.len.saturating_mul(self.element_size)
    }

    /// Gets the contents on their way to `place`, and makes `job` wait for what `access` must.
    /// The contents stay as they are.
    pub fn prepare(self: &Arc<Self>, place: Place, access: Access, job: &mut Job) -> Result<RawBuffer> {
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
        Ok(RawBuffer { address: replica.address, len: self.len, poison: replica.poison | flags })
    }

    /// Records that `task` makes the access that was prepared.
    pub fn commit(&self, place: Place, access: Access, task: &Arc<Task>) {
        let mut state = self.state.lock();
        if access != Access::Read {
            return state.written(place, Some(task));
        }
        if state.readers.len() == state.readers.capacity() {
            state.readers.retain(|reader| !reader.phase().is_finished());
            // Leaves room for as many again, so that a long list is not searched each time.
            let unfinished = state.readers.len();
            state.readers.reserve(unfinished);
        }
        state.readers.push(task.clone());
    }

    /// Blocks until the host may make `access`, and returns the address of its replica.
    pub fn on_host(self: &Arc<Self>, access: Access) -> Result<usize> {
        let mut job = Job::default();
        let address = self.prepare(Place::Host, access, &mut job)?.address;
        job.dependencies.iter().for_each(|dependency| _ = dependency.task.wait());
        if let Some(failure) = job.poison() {
            return Err(failure.collect());
        }
        if access != Access::Read {
            self.state.lock().written(Place::Host, None);
        }
        Ok(address)
    }

    fn replica(&self, state: &mut State, place: Place) -> Result<usize> {
        if let Some(index) = state.replicas.iter().position(|replica| replica.place == place) {
            return Ok(index);
        }
        let zeros = Replica::zeroed(place, self.len as u128 * self.element_size as u128)?;
        state.replicas.push(Replica { current: state.blank, ..zeros });
        Ok(state.replicas.len() - 1)
    }

    fn current_replica(self: &Arc<Self>, state: &mut State, place: Place) -> Result<usize> {
        let index = self.replica(state, place)?;
        if state.replicas[index].current {
            return Ok(index);
        }
        // Every transfer has the host at one end.
        let (source, card) = match place {
            Place::Gpu(card) => (self.current_replica(state, Place::Host)?, card),
            Place::Host => {
                let mut current = state.replicas.iter().enumerate().filter(|(_, replica)| replica.current);
                current.find_map(|(index, replica)| if let Place::Gpu(card) = replica.place { Some((index, card)) } else { None }).expect("some replica is current")
            }
        };
        let (from, to, bytes) = (&state.replicas[source], &state.replicas[index], self.bytes());
        log!(TRACE, bytes, from = ?from.place, to = ?place, "transfer");
        let (mut job, task) = (Job::default(), Arc::<Task>::default());
        from.filled_by.iter().for_each(|writer| job.after(writer, true));
        job.held.push(self.clone());
        let (from, to, poison) = (from.address, to.address, to.poison);
        let work = move || {
            // SAFETY: the job holds both replicas, and the last write made all else wait.
            #[expect(unsafe_code, reason = "the one place that moves a buffer")]
            unsafe { card.transfer(from, to, bytes, poison)? };
            Ok(Results::default())
        };
        job.run(task.clone(), OnHost { pool: job::service()?.clone(), work });
        (state.replicas[index].current, state.replicas[index].filled_by) = (true, Some(task));
        Ok(index)
    }
}

impl State {
    fn written(&mut self, place: Place, by: Option<&Arc<Task>>) {
        for replica in &mut self.replicas {
            replica.current = replica.place == place;
            replica.filled_by = by.filter(|_| replica.current).cloned();
        }
        self.readers.clear();
        self.blank = false;
    }
}
