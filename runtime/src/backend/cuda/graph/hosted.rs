//! Groups with host tasks or uncaptured foreign steps, or with loops that cannot be WHILE nodes.
//!
//! A graph's host node may not call CUDA and cannot be in a loop, so a host thread drives these.
//! Each list of nodes is cut into phases. In one phase a graph runs on the GPU while host tasks
//! that do not depend on it run on copies of their buffers.

#![expect(unsafe_code, reason = "copies a running group's memory")]

use std::collections::hash_map::{Entry, HashMap};

use warpweft_device::abi::{self, Fault, RawBuffer, Slot};

use super::nodes::{Blueprint, BoundGraph};
use crate::backend::cuda::driver::{Event, Stream};
use crate::backend::cuda::kernels::Kernels;
use crate::backend::cuda::partition::Scope;
use crate::error::Result;
use crate::group::{Results, Staged};
use crate::launch::{Launch, arm, trace};
use crate::plan::arguments::Arguments;
use crate::plan::frame::Frame;
use crate::plan::op::{HostStage, Op, Work};
use crate::submit::memory::{GpuMemory, HostMemory};

pub struct Hosted {
    phases: Vec<Phase>,
    arguments: Arguments,
    /// One for each depth of loops, since an inner loop runs beside the outer one's graph.
    streams: Vec<Stream>,
    staging: Staging,
    frame: Frame,
    scope: Scope,
}

pub struct Phase {
    graph: Option<BoundGraph>,
    on_host: Vec<HostWork>,
}

enum HostWork {
    Task(HostStage),
    Foreign { binding: usize, stage: usize },
    Loop { slot: usize, trips: usize, body: Vec<Phase> },
}

pub fn phases(blueprint: Blueprint, nodes: &[Op]) -> Result<Vec<Phase>> {
    let on_host: Vec<_> = nodes.iter().map(|op| blueprint.is_on_host(op)).collect();
    let mut numbers: Vec<usize> = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let after = node
            .after
            .iter()
            .map(|from| numbers[*from] + usize::from(on_host[index] || on_host[*from]));
        numbers.push(after.max().unwrap_or_default());
    }
    // Work that nothing is waiting for yet is kept until it can overlap the host's.
    let host_phases: Vec<_> =
        (0..nodes.len()).filter(|index| on_host[*index]).map(|index| numbers[index]).collect();
    let mut latest = vec![usize::MAX; nodes.len()];
    for (index, node) in nodes.iter().enumerate().rev() {
        let overlapping =
            host_phases.iter().filter(|phase| (numbers[index]..=latest[index]).contains(phase));
        numbers[index] = overlapping.min().copied().unwrap_or(numbers[index]);
        for from in &node.after {
            latest[*from] =
                latest[*from].min(numbers[index] - usize::from(on_host[index] || on_host[*from]));
        }
    }
    let phase = |number: usize| {
        let on_gpu = |index: usize| numbers[index] == number && !on_host[index];
        let work = (0..nodes.len())
            .filter(|index| numbers[*index] == number && on_host[*index])
            .map(|index| match nodes[index].work {
                Work::Loop { slot, trips, ref body } => {
                    Ok(HostWork::Loop { slot, trips, body: phases(blueprint, body)? })
                }
                Work::Host(task) => Ok(HostWork::Task(task)),
                Work::Uncaptured { binding, stage } => Ok(HostWork::Foreign { binding, stage }),
                _ => unreachable!("a graph can hold it"),
            });
        Ok(Phase {
            graph: (0..nodes.len())
                .any(on_gpu)
                .then(|| blueprint.part(nodes, &on_gpu))
                .transpose()?,
            on_host: work.collect::<Result<_>>()?,
        })
    };
    (0..=numbers.iter().copied().max().unwrap_or_default()).map(phase).collect()
}

fn depth(phases: &[Phase]) -> usize {
    let inner = phases.iter().flat_map(|phase| &phase.on_host).map(|work| match work {
        HostWork::Loop { body, .. } => depth(body),
        HostWork::Task(_) => 0,
        HostWork::Foreign { .. } => 1,
    });
    1 + inner.max().unwrap_or_default()
}

impl Hosted {
    pub fn new(
        phases: Vec<Phase>,
        arguments: Arguments,
        frame: Frame,
        scope: &Scope,
    ) -> Result<Self> {
        let streams = (0..depth(&phases)).map(|_| Stream::new()).collect::<Result<_>>()?;
        Ok(Self {
            phases,
            arguments,
            streams,
            staging: Staging::new(),
            frame,
            scope: scope.clone(),
        })
    }

    /// Runs the group to its end. Every task that conflicts with `launch` has finished.
    pub fn run(&mut self, launch: &Launch, kernels: &Kernels) -> Result<Results> {
        let Self { phases, arguments, streams, staging, frame, scope } = self;
        arguments.assign(launch);
        let run = Run { launch, arguments, kernels, streams, frame: frame.address, scope };
        run.copy(
            vec![0u8; frame.bytes()].as_ptr().expose_provenance(),
            frame.address,
            frame.bytes(),
        )?;
        let outcome = run.phases(phases, 0, staging);
        staging.retain(|_, copy| copy.is_pinned);
        staging.values_mut().for_each(|copy| copy.is_filled = false);
        // Each is waited for, whatever the others say, since the buffers are about to be let go.
        streams.iter().map(Stream::finish).fold(Ok(()), Result::and)?;
        kernels.flush();
        let slots = outcome.and_then(|()| run.slots())?;
        for buffer in launch.buffers.iter().filter(|buffer| buffer.poison & RawBuffer::WRITES != 0)
        {
            run.copy(
                (&0u32 as *const u32).expose_provenance(),
                buffer.poison & !(RawBuffer::READS | RawBuffer::WRITES),
                size_of::<u32>(),
            )?;
        }
        Ok(launch.results(&slots))
    }
}

struct Run<'a> {
    launch: &'a Launch,
    arguments: &'a Arguments,
    kernels: &'a Kernels,
    streams: &'a [Stream],
    frame: usize,
    scope: &'a Scope,
}

/// The host's copies of buffers, by the number of their launch and their place among its parameters.
type Staging = HashMap<(usize, usize), Copy>;

/// A copy up to this size, such as a halo, is pinned, and kept for the next submission.
const MOST_PINNED_BYTES: usize = 1 << 20;

struct Copy {
    memory: HostMemory,
    is_pinned: bool,
    is_filled: bool,
}

impl Run<'_> {
    fn phases(&self, phases: &mut [Phase], depth: usize, staging: &mut Staging) -> Result<()> {
        let stream = &self.streams[depth];
        // Whether the stream still runs an earlier phase. The next graph queues behind that, so the
        // GPU never idles, and a card that is shared does not turn to another process.
        let mut is_running = false;
        for phase in phases {
            if let Some(graph) = &mut phase.graph {
                let _current = self.scope.enter()?;
                let earlier = is_running.then(|| stream.record()).transpose()?;
                // SAFETY: the graph was built for these sizes, and earlier phases have finished or are ahead of it.
                unsafe { graph.launch(self.arguments, stream) }?;
                earlier.iter().try_for_each(Event::wait)?;
            } else if is_running {
                stream.finish()?;
            }
            for work in &mut phase.on_host {
                match work {
                    HostWork::Task(task) => self.task(*task, staging)?,
                    HostWork::Foreign { binding, stage } => {
                        self.foreign(*binding, *stage, &self.streams[depth + 1])?
                    }
                    HostWork::Loop { slot, trips: trips @ 1.., body } => {
                        let rounds = self.slots()?[*slot].0[0] / *trips as u64;
                        self.copy(
                            (&0u64 as *const u64).expose_provenance(),
                            self.slot_address(*slot),
                            size_of::<u64>(),
                        )?;
                        (0..rounds).try_for_each(|_| self.phases(body, depth + 1, staging))?;
                    }
                    HostWork::Loop { slot, body, .. } => {
                        while self.slots()?[*slot] != Slot::default() {
                            self.phases(body, depth + 1, staging)?;
                        }
                    }
                }
            }
            is_running = phase.graph.is_some();
        }
        if is_running { stream.finish() } else { Ok(()) }
    }

    fn task(
        &self,
        HostStage { binding, stage, task }: HostStage,
        staging: &mut Staging,
    ) -> Result<()> {
        let (mut frame, launch) = (self.slots()?, self.arguments.launch_of(binding, self.launch));
        let (group, first_slot) = (launch.group, launch.links.first_slot);
        let slots = &mut frame[first_slot..];
        if !launch.passes(group.kernels[stage].guards)
            || task.guards.iter().any(|(slot, wanted)| (slots[*slot] != Slot::default()) != *wanted)
        {
            return Ok(());
        }
        let (mut buffers, mut written) = (self.arguments.get(binding).buffers.clone(), Vec::new());
        let in_structs = task.structs.iter().cloned().flatten().map(|index| Staged {
            index,
            address_slot: None,
            written: false,
        });
        for staged in task.buffers.iter().copied().chain(in_structs) {
            let (buffer, bytes) = (&mut buffers[staged.index], launch.bytes[staged.index]);
            let on_gpu = buffer.address
                ^ staged
                    .address_slot
                    .map_or(0, |slot| std::mem::take(&mut slots[slot]).0[0] as usize);
            let is_constant = launch.number == 0
                && staged.index >= group.temporaries.len()
                && buffer.poison & RawBuffer::WRITES == 0;
            let copy = match staging.entry((launch.number, staged.index)) {
                Entry::Occupied(copy) => copy.into_mut(),
                Entry::Vacant(room) => {
                    let is_pinned = bytes <= MOST_PINNED_BYTES;
                    let memory = match is_pinned {
                        true => {
                            HostMemory::from_driver(self.scope.card.pinned(bytes as u128)?, bytes)
                        }
                        false => HostMemory::zeroed(bytes as u128)?,
                    };
                    room.insert(Copy { memory, is_pinned, is_filled: false })
                }
            };
            buffer.address = copy.memory.address;
            if !(std::mem::replace(&mut copy.is_filled, true) && is_constant) {
                self.copy(on_gpu, buffer.address, bytes)?;
            }
            written.extend(staged.written.then_some((buffer.address, on_gpu, bytes)));
        }
        // SAFETY: the frame and every buffer that the task uses were just copied.
        unsafe { arm::run_host_task(launch, &buffers, stage, &mut frame) }?;
        written.extend(task.result.map(|slot| first_slot + slot).map(|slot| {
            (
                (&raw const frame[slot]).expose_provenance(),
                self.slot_address(slot),
                size_of::<Slot>(),
            )
        }));
        written.into_iter().try_for_each(|(from, to, bytes)| self.copy(from, to, bytes))
    }

    fn foreign(&self, binding: usize, stage: usize, stream: &Stream) -> Result<()> {
        // After a fault it could wait for a peer that has given up.
        self.slots()?;
        let (launch, _current) =
            (self.arguments.launch_of(binding, self.launch), self.scope.enter()?);
        let (buffers, raw) = (&self.arguments.get(binding).buffers, stream.0.0);
        let enqueue =
            || arm::run_foreign(launch, buffers, stage, std::ptr::with_exposed_provenance_mut(raw));
        trace::on_host(launch, stage, || enqueue().and(stream.finish()))
    }

    fn slot_address(&self, slot: usize) -> usize {
        self.frame + Frame::slot_offset(slot)
    }

    /// The frame's scalars, unless a kernel has panicked. Those that the running graph writes may
    /// be torn, but no host task of its phase reads them.
    fn slots(&self) -> Result<Vec<Slot>> {
        let head = size_of::<abi::Frame>() / size_of::<u64>();
        let mut words =
            vec![0u64; head + self.launch.end_slot * size_of::<Slot>() / size_of::<u64>()];
        self.copy(self.frame, words.as_mut_ptr().expose_provenance(), size_of_val(&words[..]))?;
        if words[0] as u32 == 0 {
            return Ok(bytemuck::cast_slice(&words[head..]).to_vec());
        }
        self.streams.iter().try_for_each(Stream::finish)?;
        let fault = self.scope.card.pinned(size_of::<Fault>() as u128)?;
        self.copy(self.frame, fault.address, size_of::<Fault>())?;
        // SAFETY: the copy is pinned, and this thread's.
        Err(unsafe { self.kernels.describe(std::ptr::with_exposed_provenance_mut(fault.address)) })
    }

    fn copy(&self, from: usize, to: usize, bytes: usize) -> Result<()> {
        // SAFETY: every caller passes memory of this run, which the schedule keeps the GPU away from.
        unsafe { self.scope.card.transfer(from, to, bytes, 0) }
    }
}
