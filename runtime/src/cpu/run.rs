//! Walks a schedule on the CPU.

#![expect(unsafe_code, reason = "hands generated code its context")]

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use smallvec::SmallVec;
use warpweft_device::abi::{NO_ITEM, Slot};
use warpweft_device::cpu::Workers;
use warpweft_device::{Arguments, Context};

use super::team::Team;
use super::{Cpu, panics};
use crate::group::{Control, Group, Kind};
use crate::launch::Launch;
use crate::schedule::{Node, Work};
use crate::task::Results;
use crate::{Panic, Plan, Result};

/// The least work that repays bringing in one more thread.
const WORTH_A_THREAD: Duration = Duration::from_nanos(1500);

/// How long an item of a stage took the last time, in nanoseconds. It decides how many threads
/// share the stage, which never changes the result.
pub struct Pace(AtomicU32);

impl Pace {
    /// A stage that has never run counts as slow.
    #[expect(clippy::new_without_default, reason = "only statics hold one")]
    pub const fn new() -> Self {
        Self(AtomicU32::new(f32::MAX.to_bits()))
    }
}

/// Fills in the launch's host scalars.
pub fn run_prelude(launch: &mut Launch) -> Result<()> {
    let slots = launch.slots.as_mut_ptr();
    let walk = Walk::new(launch.group, Arguments::new(launch.buffers.as_ptr(), slots), slots);
    walk.catching(|| walk.stage(launch.group.kernels.len(), &Alone))
}

/// Runs a host task of a group that is on a GPU.
///
/// # Safety
/// `frame` is a copy of the group's, and the buffers that the task uses are copies on the host.
pub unsafe fn run_host_task(launch: &Launch, stage: usize, frame: &mut [Slot]) -> Result<()> {
    let walk = Walk::new(
        launch.group,
        Arguments::new(launch.buffers.as_ptr(), launch.slots.as_ptr()),
        frame.as_mut_ptr(),
    );
    walk.catching(|| walk.stage(stage, &Alone))
}

pub fn run(cpu: &Cpu, launch: &Launch, plan: Plan) -> Result<Results> {
    let group = launch.group;
    let mut frame = vec![Slot::default(); group.frame_slots];
    let walk = Walk::new(
        group,
        Arguments::new(launch.buffers.as_ptr(), launch.slots.as_ptr()),
        frame.as_mut_ptr(),
    );
    let team =
        Team::new(cpu, if plan == Plan::Serial { 1 } else { cpu.pool.current_num_threads() });
    walk.catching(|| {
        Leader { walk: &walk, launch, team: &team, plan }.nodes(group.schedule.nodes)
    })?;
    Ok(launch.results(&frame))
}

/// The state of one run of a group.
struct Walk {
    group: &'static Group,
    arguments: Arguments,
    frame: *mut Slot,
    failed_item: AtomicU64,
    avx2: bool,
}

// SAFETY: stages run at the same time only where the schedule has no edge between them.
unsafe impl Sync for Walk {}

impl Walk {
    fn new(group: &'static Group, arguments: Arguments, frame: *mut Slot) -> Self {
        #[cfg(target_arch = "x86_64")]
        let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        #[cfg(not(target_arch = "x86_64"))]
        let avx2 = false;
        Self { group, arguments, frame, failed_item: AtomicU64::new(NO_ITEM), avx2 }
    }

    fn catching(&self, code: impl FnOnce()) -> Result<()> {
        let item = || self.failed_item.load(Ordering::Relaxed);
        Ok(panics::catch(code).map_err(|caught| {
            Panic::new(self.group.schedule.name, caught.file, caught.line, item(), caught.message)
        })?)
    }

    fn stage(&self, arm: usize, workers: &dyn Workers) {
        // SAFETY: the launch follows the group's tables, its job has waited for every conflicting
        // task, and the caller follows the schedule.
        let context = unsafe {
            Context::new(self.arguments, self.frame, workers, &self.failed_item, self.avx2)
        };
        (self.group.body)(arm, &context);
    }

    fn starts_a_trip(&self, control: Control) -> bool {
        // SAFETY: the slot is in the frame, and no stage is running.
        let [left, ..] = unsafe { &mut (*self.frame.add(control.flag)).0 };
        let starts = *left != 0;
        *left -= u64::from(starts && control.counted);
        starts
    }
}

struct Leader<'a> {
    walk: &'a Walk,
    launch: &'a Launch,
    team: &'a Team<'a>,
    plan: Plan,
}

impl Leader<'_> {
    fn nodes(&self, nodes: &[Node]) {
        let mut started = SmallVec::<[bool; 32]>::from_elem(false, nodes.len());
        for (index, node) in nodes.iter().enumerate() {
            if started[index] {
                continue;
            }
            match node.work {
                Work::Loop { control, body } => {
                    while self.walk.starts_a_trip(control) {
                        self.nodes(body);
                    }
                }
                Work::Stage(stage) if !self.is_narrow(stage) => {
                    self.walk.stage(stage, &Sharing { leader: self, stage })
                }
                Work::Stage(stage) => match self.narrow_and_ready(nodes, index, &mut started)[..] {
                    [_] => self.walk.stage(stage, &Sharing { leader: self, stage }),
                    ref stages => {
                        let walk = self.walk;
                        self.team.share(stages.len(), stages.len(), &|chunk| {
                            walk.stage(stages[chunk], &Alone)
                        });
                    }
                },
            }
        }
    }

    /// Whether the stage may be long, yet cannot use a second thread.
    fn is_narrow(&self, stage: usize) -> bool {
        let kernel = &self.walk.group.kernels[stage];
        matches!(kernel.kind, Kind::Task | Kind::Host(_) | Kind::Concurrent { .. })
            || self.launch.items(kernel) == Some(1)
    }

    /// Starts every narrow stage from `first` on that has nothing left to wait for.
    fn narrow_and_ready(
        &self,
        nodes: &[Node],
        first: usize,
        started: &mut [bool],
    ) -> SmallVec<[usize; 8]> {
        let ready = (first..nodes.len()).filter_map(|index| {
            let is_ready = !started[index]
                && nodes[index].after.iter().all(|edge| edge.from < first || started[edge.from]);
            match nodes[index].work {
                Work::Stage(stage) if is_ready && self.is_narrow(stage) => Some((index, stage)),
                _ => None,
            }
        });
        let ready: SmallVec<[_; 8]> = ready.collect();
        ready.iter().for_each(|(index, _)| started[*index] = true);
        ready.into_iter().map(|(_, stage)| stage).collect()
    }
}

struct Alone;

impl Workers for Alone {
    fn share(&self, _: usize, chunks: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..chunks).for_each(work);
    }

    fn together(&self, roles: usize, work: &(dyn Fn(usize) + Sync)) {
        super::roles::together(roles, work);
    }
}

struct Sharing<'a> {
    leader: &'a Leader<'a>,
    stage: usize,
}

impl Workers for Sharing<'_> {
    fn share(&self, items: usize, chunks: usize, work: &(dyn Fn(usize) + Sync)) {
        let Leader { walk, team, plan, .. } = self.leader;
        let pace = &walk.group.pace[self.stage].0;
        let expected = f32::from_bits(pace.load(Ordering::Relaxed)) * items as f32;
        let threads = if *plan == Plan::Team {
            chunks
        } else {
            (expected / WORTH_A_THREAD.as_nanos() as f32) as usize
        };
        let Some((own_chunks, took)) = team.share(threads, chunks, work) else { return };
        let own_items = (items as f32 / chunks as f32) * own_chunks as f32;
        pace.store((took.as_nanos() as f32 / own_items).to_bits(), Ordering::Relaxed);
    }

    fn together(&self, roles: usize, work: &(dyn Fn(usize) + Sync)) {
        Alone.together(roles, work);
    }
}
