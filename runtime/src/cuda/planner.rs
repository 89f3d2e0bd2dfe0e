//! Chooses a plan and its launch shapes, from the device's properties and the launch's sizes alone.
//!
//! Times are microseconds for one trip round each of the group's loops. The constants were measured
//! on an H100; `docs/performance.md` has the method.

use warpweft_device::abi::{self, RESIDENT_BLOCKS, STAGE_THREADS};

use super::driver::graph::Grid;
use super::features::Feature;
use super::kernels::{Kernels, Loaded};
use super::layout::{GraphLayout, Layout};
use super::{Gpu, grids};
use crate::group::{Kind, ResidentKernel};
use crate::launch::Launch;
use crate::schedule::{Node, Work};
use crate::{Error, Explanation, Plan, Result};

/// Of two that are expected to be equally fast, the earlier wins.
const PLANS: [[Plan; 3]; 2] = [RESIDENT_PLANS, [Plan::Bundled, Plan::Overlapped, Plan::Graph]];
const RESIDENT_PLANS: [Plan; 3] = [Plan::Block, Plan::Resident, Plan::Streaming];

/// From the end of one kernel to the end of a trivial next one.
const KERNEL: f64 = 3.2;
const OVERLAPPED_KERNEL: f64 = 2.6;
/// How much of either is for a join, in which the kernel's blocks count themselves.
const JOIN: f64 = 1.4;
/// What a resident kernel adds in the middle of a graph: its launch, and a first trip that finds nothing on the chip.
const CALLED_RESIDENT: f64 = 20.0;
/// A barrier or a reduction among several blocks, and the wait for the first load after a barrier.
const GRID_MEETING: f64 = 1.1;
const FIRST_LOAD: f64 = 0.2;
/// Within one block: a barrier, and a reduction for each thousand threads.
const BLOCK_BARRIER: f64 = 0.3;
const BLOCK_REDUCTION: f64 = 0.9;
/// What one multiprocessor reads in a microsecond: of what it keeps, and from the shared cache.
const NEAR_BYTES: f64 = 130e3;
const FAR_BYTES: f64 = 35e3;
/// How long a load takes from the shared cache, and from memory.
const CACHE_LATENCY: f64 = 0.35;
const MEMORY_LATENCY: f64 = 0.8;
/// What an item keeps besides constant rows: its own elements, and those that it gathers.
const OWN_BYTES: f64 = 48.0;
/// A multiprocessor's L1 cache and shared memory together.
const CACHE_BYTES: f64 = 256e3;
/// How long a trip round a WHILE node should last, so that the node's own cost is small.
const WHILE_TRIP: f64 = 400.0;
/// The most kernel nodes that unrolling may turn a loop into.
pub const MOST_UNROLLED: usize = 64;
/// A streaming kernel counts its items in 32 bits.
const MOST_STREAMED: usize = 1 << 31;
/// Smaller blocks would only bring more of them to each meeting.
const FEWEST_THREADS: usize = 256;

pub struct Planner<'a> {
    gpu: &'a Gpu,
    kernels: &'a Kernels,
    launch: &'a Launch,
    /// The size of all the launch's buffers, which stands for what a trip reads.
    bytes: f64,
}

/// A layout and its expected time, or why the plan is not possible.
type Verdict = Result<(Layout, f64), String>;

impl<'a> Planner<'a> {
    pub fn new(gpu: &'a Gpu, kernels: &'a Kernels, launch: &'a Launch) -> Self {
        Self { gpu, kernels, launch, bytes: launch.bytes.iter().map(|bytes| *bytes as f64).sum() }
    }

    fn loaded(&self, arm: usize) -> Option<Loaded> {
        self.kernels.arm(self.launch.first_arm + arm)
    }

    /// Refuses what no plan can run.
    fn check(&self) -> Result<()> {
        let (launch, group) = (self.launch, self.launch.group);
        let words = abi::words(group.buffers, launch.slots.len());
        for (stage, kernel) in group.kernels.iter().enumerate() {
            let reason = match self.loaded(stage) {
                Some(loaded)
                    if (loaded.facts.words, loaded.facts.layout) != (words, group.layout) =>
                {
                    "an element, an argument, a team or a view has another size there than on the host, as `cfg` can cause"
                }
                Some(loaded) if loaded.words < words => {
                    "its arguments and temporaries are too large for a kernel's parameter"
                }
                None if !matches!(kernel.kind, Kind::Calls { .. }) => {
                    "its PTX is stale: build again"
                }
                _ => continue,
            };
            return Err(Error::NoGpuCode { group: launch.name(), reason });
        }
        if let Err(reason) = self.gpu.card.features.require(Feature::Cooperative)
            && let Some((launch, stage)) =
                launch.find(&|kind| matches!(kind, Kind::Concurrent { .. }))
        {
            return Err(Error::Unsupported(format!("{}: {reason}", launch.place_of(stage))));
        }
        launch.check_limits(
            |stage| {
                self.loaded(stage).map_or(0, |loaded| self.gpu.multiprocessors * loaded.occupancy)
            },
            |stage| self.loaded(stage).map_or(0, |loaded| loaded.most_shared_bytes),
        )
    }

    /// The layout for a call inside a submission that has this plan.
    pub fn choose_called(&self, plan: Plan, may_reside: bool) -> Result<Layout> {
        self.check()?;
        let graph = self.graph(plan);
        let trips = |node: &Node| match node.work {
            Work::Loop { control, .. } => {
                control.trips.and_then(|trips| self.launch.size(trips)).unwrap_or(usize::MAX)
            }
            Work::Stage(_) => 1,
        };
        // A cached graph serves for any number of trips past this one.
        let trips = self
            .launch
            .group
            .schedule
            .nodes
            .iter()
            .map(trips)
            .max()
            .unwrap_or(1)
            .min(MOST_UNROLLED);
        let resident = RESIDENT_PLANS
            .iter()
            .filter(|_| may_reside)
            .filter_map(|plan| self.consider(*plan).ok());
        let resident =
            resident.map(|(layout, time)| (layout, time + CALLED_RESIDENT / trips as f64));
        Ok(resident.fold(graph, |best, next| if next.1 < best.1 { next } else { best }).0)
    }

    pub fn choose(&self, forced: Option<Plan>) -> Result<Layout> {
        self.check()?;
        let verdict = match forced {
            Some(plan) => self.consider(plan),
            None => PLANS
                .into_iter()
                .flatten()
                .filter_map(|plan| self.consider(plan).ok())
                .min_by(|first, second| first.1.total_cmp(&second.1))
                .ok_or_else(String::new),
        };
        verdict
            .map(|(layout, _)| layout)
            .map_err(|reason| forced.unwrap_or(Plan::Graph).refusal(self.launch.name(), reason))
    }

    pub fn explain(&self, chosen: Plan) -> Explanation {
        let held = self
            .launch
            .group
            .resident
            .as_ref()
            .map(|resident| resident.held.join(", "))
            .unwrap_or_default();
        let describe = |(layout, time): (Layout, f64)| {
            let registers =
                if matches!(layout, Layout::Resident { turns: 1.., .. }) && !held.is_empty() {
                    format!(", {held} in registers")
                } else {
                    String::new()
                };
            match time.is_finite() {
                true => format!("{layout}{registers}; about {time:.1} µs a trip"),
                false => format!(
                    "{layout}{registers}; passed over, since it would queue up work of unknown length"
                ),
            }
        };
        let plans = PLANS
            .into_iter()
            .flatten()
            .map(|plan| (plan, self.consider(plan).map(describe)))
            .collect();
        Explanation { schedule: self.launch.group.schedule, chosen, plans }
    }

    fn consider(&self, plan: Plan) -> Verdict {
        match plan {
            Plan::Overlapped => self.gpu.card.features.require(Feature::Programmatic)?,
            Plan::Resident | Plan::Streaming => {
                self.gpu.card.features.require(Feature::Cooperative)?
            }
            _ => {}
        }
        match plan {
            Plan::Bundled if self.kernels.bundle().is_none() => {
                Err("no two stages could share a kernel".into())
            }
            Plan::Graph | Plan::Overlapped | Plan::Bundled => Ok(self.graph(plan)),
            Plan::Resident | Plan::Streaming => self.resident(
                self.gpu.multiprocessors.min(RESIDENT_BLOCKS as usize),
                plan == Plan::Streaming,
            ),
            Plan::Block => self.resident(1, false),
            Plan::Serial | Plan::Team | Plan::Adaptive => Err("it is for the CPU".into()),
        }
    }

    fn graph(&self, plan: Plan) -> (Layout, f64) {
        let (group, card) = (self.launch.group, self.gpu.card);
        let overlapped = plan != Plan::Graph && card.features.has(Feature::Programmatic);
        let stages = {
            let _current = self.gpu.scope.enter();
            let stages = group.kernels.iter().enumerate().map(|(stage, kernel)| {
                let loaded = self.loaded(stage)?;
                Some((
                    loaded,
                    grids::of_stage(self.launch, kernel, &loaded, self.gpu.multiprocessors),
                ))
            });
            stages.collect()
        };
        let each = if overlapped { OVERLAPPED_KERNEL } else { KERNEL };
        let loops =
            group.schedule.nodes.iter().filter(|node| matches!(node.work, Work::Loop { .. }));
        let launching = loops.flat_map(|node| &group.kernels[node.stages()]).map(|kernel| {
            if matches!(kernel.kind, Kind::Parallel { joins: false, .. }) {
                each - JOIN
            } else {
                each
            }
        });
        let time = launching.reduce(|sum, next| sum + next).unwrap_or(each)
            + self.bytes / self.bandwidth();
        let copies = ((WHILE_TRIP / time) as usize).clamp(2, MOST_UNROLLED).next_power_of_two();
        let (alternate, bundled) =
            (self.bytes > card.cache_bytes as f64 / 4.0, plan == Plan::Bundled);
        (Layout::Graph(GraphLayout { overlapped, bundled, stages, copies, alternate }), time)
    }

    /// Whether the launch's data stays in the shared cache.
    fn is_cached(&self) -> bool {
        self.bytes <= self.gpu.card.cache_bytes as f64 / 2.0
    }

    /// Bytes a microsecond.
    fn bandwidth(&self) -> f64 {
        match self.is_cached() {
            true => FAR_BYTES * self.gpu.multiprocessors as f64,
            false => self.gpu.card.bytes_per_microsecond,
        }
    }

    fn resident(&self, most_blocks: usize, streams: bool) -> Verdict {
        self.gpu.card.features.require(Feature::LongLaunches)?;
        let group = self.launch.group;
        let resident = group.resident.as_ref().map_err(|reason| (*reason).to_owned())?;
        // The most items of a step, and the most threads that a step's teams could use.
        let (mut items, mut members) = (1, 0);
        for (stage, kernel) in group.kernels.iter().enumerate() {
            let count = self.launch.items(kernel).unwrap_or_default();
            match kernel.kind {
                _ if self.loaded(stage).is_some_and(|it| !kernel.can_share_a_launch(it.facts)) => {
                    return Err(format!(
                        "{} needs a dry run, or its atomics checked",
                        self.launch.place_of(stage)
                    ));
                }
                Kind::Teams { size: 33.., .. } => return Err("a team is larger than a warp".into()),
                Kind::Teams { .. } if !self.is_cached() => {
                    return Err("its teams would wait on memory".into());
                }
                Kind::Teams { size, .. } => members = count.saturating_mul(size).max(members),
                _ => items = count.max(items),
            }
        }
        let usable = || {
            resident
                .kernels
                .iter()
                .filter_map(|kernel| Some((kernel, self.loaded(kernel.arm)?)))
                .filter(|(kernel, loaded)| loaded.occupancy > 0 && streams == (kernel.turns == 0))
        };
        let capacity = |kernel: &ResidentKernel| {
            if streams {
                MOST_STREAMED
            } else {
                most_blocks * kernel.turns * kernel.threads as usize
            }
        };
        let Some((kernel, loaded)) = usable().find(|(kernel, _)| capacity(kernel) >= items) else {
            let most = usable().map(|(kernel, _)| capacity(kernel)).max().unwrap_or_default();
            return Err(format!("it holds {most} items, and a step has {items}"));
        };
        // The fewest turns that cover the range, and then the smallest blocks that do.
        let turns = items.div_ceil(most_blocks * kernel.threads as usize).max(kernel.turns);
        let fewest_threads = if most_blocks == 1 { 32 } else { FEWEST_THREADS };
        let wanted = items.div_ceil(turns).max(members.min(most_blocks * kernel.threads as usize));
        let threads = wanted.div_ceil(most_blocks).next_multiple_of(32).max(fewest_threads);
        // Two blocks at least where there may be several, so that the plan is what it says.
        let blocks = wanted.div_ceil(threads).max(most_blocks.min(2));

        let (barriers, reductions) = (resident.barriers as f64, resident.reductions as f64);
        let meetings = match blocks {
            1 => barriers * BLOCK_BARRIER + reductions * BLOCK_REDUCTION * threads as f64 / 1e3,
            _ if streams => (barriers + reductions) * GRID_MEETING,
            _ => (barriers + reductions) * GRID_MEETING + barriers * FIRST_LOAD,
        };
        let share = self.bytes / blocks as f64;
        let from_afar = |bytes: f64| bytes / FAR_BYTES.min(self.bandwidth() / blocks as f64);
        let latency = if self.is_cached() { CACHE_LATENCY } else { MEMORY_LATENCY };
        let reading = if streams {
            // A thread has one item's bytes on their way at a time, which may be too few.
            from_afar(share).max(turns as f64 * latency * barriers.max(1.0))
        } else {
            let near = share.min(
                threads as f64 * (f64::from(loaded.facts.kept_bytes) + turns as f64 * OWN_BYTES),
            );
            // Shared memory comes out of the cache that the rest is read through.
            let cache_left = 1.0 - f64::from(loaded.facts.shared_bytes) / CACHE_BYTES;
            near / NEAR_BYTES + from_afar(share - near) / cache_left.sqrt()
        };
        // A team looks up its row, the row's entries, and what those point at.
        let reading = reading.max(members.div_ceil(blocks * threads) as f64 * 3.0 * latency);

        let narrows = loaded.facts.open_ended
            && ((blocks == 1 && items > STAGE_THREADS as usize)
                || has_branches(group.schedule.nodes, self.launch));
        let grid = Grid {
            function: loaded.function,
            blocks: blocks as u32,
            threads: threads as u32,
            shared_bytes: loaded.facts.shared_bytes,
        };
        Ok((
            Layout::Resident { loaded, grid, turns: kernel.turns },
            if narrows { f64::INFINITY } else { meetings + reading },
        ))
    }
}

/// Whether two nodes that do real work could run side by side.
fn has_branches(nodes: &[Node], launch: &Launch) -> bool {
    let works = |node: &Node| {
        launch.group.kernels[node.stages()]
            .iter()
            .any(|kernel| !matches!(kernel.kind, Kind::Scalars))
    };
    let mut previous = None;
    // Whether each node comes after the latest one that works.
    let mut follows = vec![false; nodes.len()];
    nodes.iter().enumerate().any(|(index, node)| {
        follows[index] = node.after.iter().any(|edge| follows[edge.from]);
        let is_branch = works(node) && previous.replace(index).is_some() && !follows[index];
        if works(node) {
            follows.fill(false);
            follows[index] = true;
        }
        is_branch || matches!(node.work, Work::Loop { body, .. } if has_branches(body, launch))
    })
}
