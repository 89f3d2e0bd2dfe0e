//! Groups with host tasks.
//!
//! A graph's host node may not call CUDA and cannot be in a loop, so a host thread drives these.
//! Each list of nodes is cut into phases. In one phase a graph runs on the GPU while host tasks
//! that do not depend on it run on copies of their buffers.

#![expect(unsafe_code, reason = "copies a running group's memory")]

use std::collections::hash_map::{Entry, HashMap};

use warpweft_device::abi::{self, Fault, RawBuffer, Slot};

use super::driver::Stream;
use super::graph::{Blueprint, BoundGraph};
use super::kernels::Kernels;
use super::partition::Scope;
use crate::group::{Control, HostTask, Kind, Staged};
use crate::launch::Launch;
use crate::memory::HostMemory;
use crate::schedule::{Node, Work};
use crate::task::Results;
use crate::{Result, cpu};

pub struct Hosted {
    phases: Vec<Phase>,
    stream: Stream,
    frame: usize,
    cleared: usize,
    scope: Scope,
}

struct Phase {
    graph: Option<BoundGraph>,
    on_host: Vec<HostWork>,
}

enum HostWork {
    Task(usize, &'static HostTask),
    /// A loop with a host task inside.
    Loop {
        control: Control,
        body: Vec<Phase>,
    },
}

fn phases(blueprint: Blueprint, nodes: &'static [Node]) -> Result<Vec<Phase>> {
    let kernels = blueprint.launch.group.kernels;
    let on_host: Vec<_> = nodes
        .iter()
        .map(|node| {
            kernels[node.stages()].iter().any(|kernel| matches!(kernel.kind, Kind::Host(_)))
        })
        .collect();
    let mut numbers: Vec<usize> = Vec::new();
    for (index, node) in nodes.iter().enumerate() {
        let after = node
            .after
            .iter()
            .map(|edge| numbers[edge.from] + usize::from(on_host[index] || on_host[edge.from]));
        numbers.push(after.max().unwrap_or_default());
    }
    let phase = |number: usize| {
        let on_gpu = |index: usize| numbers[index] == number && !on_host[index];
        let work = (0..nodes.len())
            .filter(|index| numbers[*index] == number && on_host[*index])
            .map(|index| match nodes[index].work {
                Work::Loop { control, body } => {
                    Ok(HostWork::Loop { control, body: phases(blueprint, body)? })
                }
                Work::Stage(stage) if let Kind::Host(task) = &kernels[stage].kind => {
                    Ok(HostWork::Task(stage, task))
                }
                Work::Stage(_) => unreachable!("only a host task is on the host"),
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

impl Hosted {
    pub fn new(blueprint: Blueprint, scope: &Scope) -> Result<Self> {
        let phases = phases(blueprint, blueprint.launch.group.schedule.nodes)?;
        Ok(Self {
            phases,
            stream: Stream::new()?,
            frame: blueprint.frame.address,
            cleared: blueprint.frame.cleared,
            scope: scope.clone(),
        })
    }

    /// Runs the group to its end. Every task that conflicts with `launch` has finished.
    pub fn run(&mut self, launch: &Launch, kernels: &Kernels) -> Result<Results> {
        let Self { phases, stream, frame, cleared, scope } = self;
        let run = Run { launch, kernels, stream, frame: *frame, scope };
        run.copy(vec![0u8; *cleared].as_ptr().expose_provenance(), *frame, *cleared)?;
        let outcome = run.phases(phases, &mut HashMap::new());
        stream.finish()?;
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
    kernels: &'a Kernels,
    stream: &'a Stream,
    frame: usize,
    scope: &'a Scope,
}

/// The host's copies of buffers, by their place among the parameters.
type Staging = HashMap<usize, HostMemory>;

impl Run<'_> {
    fn phases(&self, phases: &mut [Phase], staging: &mut Staging) -> Result<()> {
        for phase in phases {
            if let Some(graph) = &mut phase.graph {
                let _current = self.scope.enter()?;
                // SAFETY: the graph was built for these sizes, and earlier phases have finished.
                unsafe { graph.launch(self.launch, self.stream) }?;
            }
            for work in &mut phase.on_host {
                match work {
                    HostWork::Task(stage, task) => self.task(*stage, task, staging)?,
                    HostWork::Loop { control: Control { flag, counted: true, .. }, body } => {
                        let trips = self.slots()?[*flag].0[0];
                        self.copy(
                            (&0u64 as *const u64).expose_provenance(),
                            self.slot_address(*flag),
                            size_of::<u64>(),
                        )?;
                        (0..trips).try_for_each(|_| self.phases(body, staging))?;
                    }
                    HostWork::Loop { control, body } => {
                        while self.slots()?[control.flag] != Slot::default() {
                            self.phases(body, staging)?;
                        }
                    }
                }
            }
            self.stream.finish()?;
        }
        Ok(())
    }

    fn task(&self, stage: usize, task: &HostTask, staging: &mut Staging) -> Result<()> {
        let (mut slots, group) = (self.slots()?, self.launch.group);
        if !self.launch.passes(group.kernels[stage].guards)
            || task.guards.iter().any(|(slot, wanted)| (slots[*slot] != Slot::default()) != *wanted)
        {
            return Ok(());
        }
        let (mut on_host, mut written) = (self.launch.clone(), Vec::new());
        let in_structs = task.structs.iter().cloned().flatten().map(|index| Staged {
            index,
            address_slot: None,
            written: false,
        });
        for staged in task.buffers.iter().copied().chain(in_structs) {
            let (buffer, bytes) =
                (&mut on_host.buffers[staged.index], self.launch.bytes[staged.index]);
            let on_gpu = buffer.address
                ^ staged
                    .address_slot
                    .map_or(0, |slot| std::mem::take(&mut slots[slot]).0[0] as usize);
            let is_constant =
                staged.index >= group.temporaries.len() && buffer.poison & RawBuffer::WRITES == 0;
            let (copy, is_fresh) = match staging.entry(staged.index) {
                Entry::Occupied(copy) => (copy.into_mut(), is_constant),
                Entry::Vacant(room) => (room.insert(HostMemory::zeroed(bytes as u128)?), false),
            };
            buffer.address = copy.address;
            if !is_fresh {
                self.copy(on_gpu, copy.address, bytes)?;
            }
            written.extend(staged.written.then_some((copy.address, on_gpu, bytes)));
        }
        // SAFETY: the frame and every buffer that the task uses were just copied.
        unsafe { cpu::run_host_task(&on_host, stage, &mut slots) }?;
        written.extend(task.result.map(|slot| {
            (
                (&raw const slots[slot]).expose_provenance(),
                self.slot_address(slot),
                size_of::<Slot>(),
            )
        }));
        written.into_iter().try_for_each(|(from, to, bytes)| self.copy(from, to, bytes))
    }

    fn slot_address(&self, slot: usize) -> usize {
        self.frame + size_of::<abi::Frame>() + slot * size_of::<Slot>()
    }

    /// The frame's scalars, unless a kernel has panicked. Those that the running graph writes may
    /// be torn, but no host task of its phase reads them.
    fn slots(&self) -> Result<Vec<Slot>> {
        let head = size_of::<abi::Frame>() / size_of::<u64>();
        let mut words =
            vec![0u64; head + self.launch.group.frame_slots * size_of::<Slot>() / size_of::<u64>()];
        self.copy(self.frame, words.as_mut_ptr().expose_provenance(), size_of_val(&words[..]))?;
        if words[0] as u32 == 0 {
            return Ok(bytemuck::cast_slice(&words[head..]).to_vec());
        }
        self.stream.finish()?;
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
