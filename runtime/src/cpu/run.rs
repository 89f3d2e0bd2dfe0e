//! Walks a schedule on the CPU.

#![expect(unsafe_code, reason = "hands generated code its context")]

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use smallvec::SmallVec;
use warpweft_device::abi::{Links, NO_ITEM, RawBuffer, Slot};
use warpweft_device::cpu::Workers;
use warpweft_device::{Arguments, Context};

use super::team::Team;
use super::{Cpu, panics};
use crate::call::Calls;
use crate::foreign::Capture;
use crate::group::{Control, Group, Kind};
use crate::launch::{Launch, Traded};
use crate::schedule::{Node, Work};
use crate::task::Results;
use crate::{Error, Panic, Plan, Result, trace};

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

/// Fills in the launch's host scalars, and binds its calls.
pub fn run_prelude(launch: &mut Launch, calls: &mut Calls) -> Result<()> {
    let slots = launch.slots.as_mut_ptr();
    let (walk, group) = (Walk::new(launch.group, slots), launch.group);
    let given = Given {
        group,
        arguments: Arguments::new(launch.buffers.as_ptr(), slots),
        links: Links::default(),
    };
    walk.catching(|| {
        walk.stage(given, group.kernels.len(), &Alone(std::ptr::from_mut(calls).cast()))
    })
}

/// Has a foreign step enqueue its work on `stream`. `buffers` are on a GPU.
pub fn run_foreign(
    launch: &Launch,
    buffers: &[RawBuffer],
    stage: usize,
    stream: *mut std::ffi::c_void,
) -> Result<()> {
    let (walk, mut capture) =
        (Walk::new(launch.group, std::ptr::null_mut()), Capture { stream, error: None });
    walk.catching(|| {
        walk.stage(Given::new(launch, buffers), stage, &Alone((&raw mut capture).cast()))
    })?;
    capture
        .error
        .map_or(Ok(()), |error| Err(Error::Foreign(format!("{}: {error}", launch.place_of(stage)))))
}

/// Runs a host task of a group that is on a GPU.
///
/// # Safety
/// `frame` is a copy of the submission's, and those of `buffers` that the task uses are copies on the host.
pub unsafe fn run_host_task(
    launch: &Launch,
    buffers: &[RawBuffer],
    stage: usize,
    frame: &mut [Slot],
) -> Result<()> {
    let walk = Walk::new(launch.group, frame.as_mut_ptr());
    walk.catching(|| {
        trace::on_host(launch, stage, || walk.stage(Given::new(launch, buffers), stage, &ALONE))
    })
}

pub fn run(cpu: &Cpu, launch: &Launch, plan: Plan) -> Result<Results> {
    let mut frame = vec![Slot::default(); launch.end_slot];
    let walk = Walk::new(launch.group, frame.as_mut_ptr());
    let team =
        Team::new(cpu, if plan == Plan::Serial { 1 } else { cpu.pool.current_num_threads() });
    let leader =
        Leader { walk: &walk, submitted: launch, team: &team, plan, may_spin: launch.may_spin() };
    walk.catching(|| leader.call(launch, launch.buffers[..].into()))
        .inspect_err(|_| trace::flush())?;
    trace::flush();
    Ok(launch.results(&frame))
}

/// The state of one run of a submission.
struct Walk {
    group: &'static Group,
    frame: *mut Slot,
    failed_item: AtomicU64,
    avx2: bool,
}

/// A group and its arguments.
#[derive(Clone, Copy)]
struct Given {
    group: &'static Group,
    arguments: Arguments,
    links: Links,
}

// SAFETY: stages run at the same time only where the schedule has no edge between them.
unsafe impl Sync for Walk {}
// SAFETY: stages only read their arguments.
unsafe impl Sync for Given {}

impl Given {
    fn new(launch: &Launch, buffers: &[RawBuffer]) -> Self {
        let arguments = Arguments::new(buffers.as_ptr(), launch.slots.as_ptr());
        Self { group: launch.group, arguments, links: launch.links }
    }
}

impl Walk {
    fn new(group: &'static Group, frame: *mut Slot) -> Self {
        #[cfg(target_arch = "x86_64")]
        let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        #[cfg(not(target_arch = "x86_64"))]
        let avx2 = false;
        Self { group, frame, failed_item: AtomicU64::new(NO_ITEM), avx2 }
    }

    fn catching(&self, code: impl FnOnce()) -> Result<()> {
        let item = || self.failed_item.load(Ordering::Relaxed);
        Ok(panics::catch(code).map_err(|caught| {
            Panic::new(self.group.schedule.name, caught.file, caught.line, item(), caught.message)
        })?)
    }

    fn stage(&self, Given { group, arguments, links }: Given, arm: usize, workers: &dyn Workers) {
        // SAFETY: the launch follows the group's tables, its job has waited for every conflicting
        // task, and the caller follows the schedule.
        let context = unsafe {
            Context::new(arguments, self.frame, links, workers, &self.failed_item, self.avx2)
        };
        (group.body)(arm, &context);
    }

    fn starts_a_trip(&self, launch: &Launch, control: Control) -> bool {
        // SAFETY: the slot is in the frame, and no stage is running.
        let [left, ..] =
            unsafe { &mut (*self.frame.add(launch.links.first_slot + control.flag)).0 };
        let starts = *left != 0;
        *left -= u64::from(starts && control.counted);
        starts
    }
}

struct Leader<'a> {
    walk: &'a Walk,
    submitted: &'a Launch,
    team: &'a Team<'a>,
    plan: Plan,
    may_spin: bool,
}

/// One call, as far as it has got.
struct Progress<'a> {
    launch: &'a Launch,
    buffers: SmallVec<RawBuffer, 16>,
    traded: Traded,
}

impl Progress<'_> {
    /// Whether the stage may be long, yet cannot use a second thread.
    fn is_narrow(&self, stage: usize) -> bool {
        let kernel = &self.launch.group.kernels[stage];
        matches!(kernel.kind, Kind::Task | Kind::Host(_) | Kind::Concurrent { .. })
            || self.launch.items(kernel) == Some(1)
    }

    /// Starts every narrow stage from `first` on that has nothing left to wait for.
    fn narrow_and_ready(
        &self,
        nodes: &[Node],
        first: usize,
        started: &mut [bool],
        may_spin: bool,
    ) -> Stages {
        let ready = (first..nodes.len()).filter_map(|index| {
            let is_ready = !started[index]
                && nodes[index].waits_for(may_spin).all(|from| from < first || started[from]);
            match nodes[index].work {
                Work::Stage(stage) if is_ready && self.is_narrow(stage) => Some((index, stage)),
                _ => None,
            }
        });
        let ready: SmallVec<_, 8> = ready.collect();
        ready.iter().for_each(|(index, _)| started[*index] = true);
        ready.into_iter().map(|(_, stage)| stage).collect()
    }
}

type Stages = SmallVec<usize, 8>;

impl Leader<'_> {
    fn call(&self, launch: &Launch, buffers: SmallVec<RawBuffer, 16>) {
        let group = launch.group;
        if group.moves_on_device {
            // SAFETY: these slots are the call's own, and no stage is running.
            unsafe {
                self.walk.frame.add(launch.links.first_slot).write_bytes(0, group.frame_slots)
            };
        }
        let traded: Traded = smallvec::from_elem(false, group.pairs.len());
        self.nodes(group.schedule.nodes, &mut Progress { launch, buffers, traded });
    }

    fn nodes(&self, nodes: &[Node], progress: &mut Progress) {
        let (launch, mut started) =
            (progress.launch, smallvec::from_elem::<bool, 32>(false, nodes.len()));
        for (index, node) in nodes.iter().enumerate() {
            match node.work {
                _ if started[index] => {}
                Work::Loop { control, body } => {
                    while self.walk.starts_a_trip(launch, control) {
                        self.nodes(body, progress);
                    }
                }
                Work::Stage(stage) if let Kind::Calls { .. } = launch.group.kernels[stage].kind => {
                    for (_, called) in launch.calls_of(stage) {
                        let buffers = called.buffers(&progress.buffers, &self.submitted.buffers);
                        self.call(&called.launch, buffers.collect());
                    }
                }
                Work::Stage(stage) if progress.is_narrow(stage) => {
                    let ready =
                        progress.narrow_and_ready(nodes, index, &mut started, self.may_spin);
                    self.stages(&ready, progress)
                }
                Work::Stage(stage) => self.stages(&[stage], progress),
            }
        }
    }

    /// Runs stages that have no edge between them.
    fn stages(&self, stages: &[usize], Progress { launch, buffers, traded }: &mut Progress) {
        let (walk, given, kernels) =
            (self.walk, &Given::new(launch, buffers), launch.group.kernels);
        let needed =
            stages.iter().filter(|stage| launch.needs(&kernels[**stage], traded, |_| true));
        let run = |stage: usize, workers: &dyn Workers| {
            trace::on_host(launch, stage, || walk.stage(*given, stage, workers))
        };
        match needed.copied().collect::<Stages>()[..] {
            [] => {}
            [stage] => {
                let (kernel, arm) = (&kernels[stage], launch.first_arm + stage);
                // Without the build step's facts, anything is possible.
                let facts = walk.group.image.as_ref().ok().and_then(|image| image.facts(arm));
                let sharing = Sharing {
                    leader: self,
                    arm,
                    is_in_order: facts
                        .map_or(!kernel.scattered.is_empty(), |it| kernel.mixes_atomics(it)),
                    dry_run: 0,
                };
                for dry_run in facts.map_or(1..=kernel.dry_runs, |it| kernel.dry_runs(it)) {
                    walk.stage(*given, stage, &Sharing { dry_run, ..sharing });
                }
                run(stage, &sharing);
            }
            ref several => {
                _ = self
                    .team
                    .share(several.len(), several.len(), &|chunk| run(several[chunk], &ALONE))
            }
        }
        for pair in stages.iter().flat_map(|stage| launch.trades(&kernels[*stage])) {
            traded[pair] ^= true;
            launch.trade(pair, buffers);
        }
    }
}

/// One thread, with a prelude's `Calls` or a foreign step's `Capture`.
struct Alone(*mut ());

const ALONE: Alone = Alone(std::ptr::null_mut());

impl Workers for Alone {
    fn share(&self, _: usize, chunks: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..chunks).for_each(work);
    }

    fn together(&self, roles: usize, work: &(dyn Fn(usize) + Sync)) {
        super::roles::together(roles, work);
    }

    fn calls(&self) -> *mut () {
        self.0
    }
}

struct Sharing<'a> {
    leader: &'a Leader<'a>,
    arm: usize,
    /// Whether one thread must run the items.
    is_in_order: bool,
    dry_run: usize,
}

impl Workers for Sharing<'_> {
    fn share(&self, items: usize, chunks: usize, work: &(dyn Fn(usize) + Sync)) {
        let Leader { walk, team, plan, .. } = self.leader;
        let pace = &walk.group.pace[self.arm].0;
        let expected = f32::from_bits(pace.load(Ordering::Relaxed)) * items as f32;
        let threads = match plan {
            _ if self.is_in_order => 1,
            Plan::Team => chunks,
            _ => (expected / WORTH_A_THREAD.as_nanos() as f32) as usize,
        };
        let Some((own_chunks, took)) = team.share(threads, chunks, work) else { return };
        let own_items = (items as f32 / chunks as f32) * own_chunks as f32;
        pace.store((took.as_nanos() as f32 / own_items).to_bits(), Ordering::Relaxed);
    }

    fn together(&self, roles: usize, work: &(dyn Fn(usize) + Sync)) {
        ALONE.together(roles, work);
    }

    fn dry_run(&self) -> usize {
        self.dry_run
    }
}
