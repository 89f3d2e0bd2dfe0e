//! Walks a schedule on the CPU.

use std::sync::atomic::Ordering;
use std::time::Duration;

use smallvec::SmallVec;
use warpweft_device::abi::{RawBuffer, Slot};
use warpweft_device::cpu::Workers;

use super::team::{Pool, Team};
use crate::error::Result;
use crate::group::{Kind, Results};
use crate::launch::arm::{Given, Walk};
use crate::launch::{Launch, Traded, trace};
use crate::plan::Plan;
use crate::schedule::{Node, Work};

/// The least work that repays bringing in one more thread.
const WORTH_A_THREAD: Duration = Duration::from_nanos(1500);

pub fn run(pool: &Pool, launch: &Launch, plan: Plan) -> Result<Results> {
    let mut frame = vec![Slot::default(); launch.end_slot];
    let walk = Walk::new(launch.group, frame.as_mut_ptr());
    let team =
        Team::new(pool, if plan == Plan::Serial { 1 } else { pool.threads.current_num_threads() });
    let leader =
        Leader { walk: &walk, submitted: launch, team: &team, plan, may_spin: launch.may_spin() };
    walk.catching(|| leader.call(launch, launch.buffers[..].into()))
        .inspect_err(|_| trace::flush())?;
    trace::flush();
    Ok(launch.results(&frame))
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
            self.walk.clear_slots(launch);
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
                    .share(several.len(), several.len(), &|chunk| run(several[chunk], &Narrow))
            }
        }
        for pair in stages.iter().flat_map(|stage| launch.trades(&kernels[*stage])) {
            traded[pair] ^= true;
            launch.trade(pair, buffers);
        }
    }
}

/// One thread, for a stage that runs beside others.
struct Narrow;

impl Workers for Narrow {
    fn together(&self, roles: usize, work: &(dyn Fn(usize) + Sync)) {
        super::roles::together(roles, work);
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
        Narrow.together(roles, work);
    }

    fn dry_run(&self) -> usize {
        self.dry_run
    }
}
