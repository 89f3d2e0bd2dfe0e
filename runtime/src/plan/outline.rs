//! Turns a submission's schedules into ops: splices its calls, unrolls its short loops, follows its
//! pairs, and leaves out each stage that has nothing to do.

use std::collections::HashMap;

use warpweft_device::abi::{self, EXCHANGE_CELL_BYTES, Ledger, RESIDENT_BLOCKS, Slot, cell_bytes};

use super::arguments::{Arguments, Caller};
use super::frame::{Frame, Spot};
use super::graph::MOST_UNROLLED;
use super::layout::{GraphLayout, Layout};
use super::model::{Feature, Kernels, Model};
use super::op::{HostStage, Kernel, Op, Ops, Work};
use super::subject::Subject;
use super::{Explanation, Plan, Whole, planner};
use crate::error::Result;
use crate::group::{self, Kind};
use crate::launch::{Launch, Traded};
use crate::schedule::{self, Control, Node};

/// The most trips in the body of a WHILE node that may end at any of them, and wastes the rest.
const MOST_UNCOUNTED: usize = 16;
/// Like `MOST_UNROLLED`, for a loop with calls, whose trips have many kernels.
const MOST_UNROLLED_WITH_CALLS: usize = 1024;

pub struct Outline {
    pub plan: Plan,
    pub ops: Vec<Op>,
    pub arguments: Arguments,
    pub frame: Frame,
    /// By the number of the launch.
    pub is_resident: Vec<bool>,
}

impl Outline {
    pub fn new(
        model: &Model,
        kernels: &dyn Kernels,
        submitted: &Launch,
        forced: Option<Plan>,
    ) -> Result<Self> {
        let subject = Subject::new(model, kernels, submitted);
        let top = planner::choose(&subject, forced)?;
        let (mut plan, mut layouts) = (top.plan(), HashMap::from([(0, top)]));
        // A foreign step needs the temporaries' addresses before there is a plan, and those of a resident call differ.
        let may_reside = plan == Plan::Bundled
            && submitted.find(&|kind| matches!(kind, Kind::Foreign { .. })).is_none();
        submitted.try_each(&mut |launch| {
            if launch.number > 0 {
                layouts.insert(
                    launch.number,
                    planner::choose_called(
                        &Subject::new(model, kernels, launch),
                        plan,
                        may_reside,
                    )?,
                );
            }
            Result::<()>::Ok(())
        })?;
        let is_resident: Vec<_> = (0..=layouts.keys().copied().max().unwrap_or_default())
            .map(|number| matches!(layouts.get(&number), Some(Layout::Resident { .. })))
            .collect();
        let mut builder = Builder {
            layouts: &layouts,
            arguments: Arguments::default(),
            frame: Frame::new(submitted),
            cells: HashMap::new(),
            ledgers: HashMap::new(),
            may_spin: submitted.may_spin(),
            ops: Ops::new(subject.bundle()),
        };
        builder.call(submitted, None, &[]);
        let Builder { arguments, frame, ops: Ops { list: ops, .. }, .. } = builder;
        if forced.is_none()
            && plan == Plan::Bundled
            && !ops.iter().any(|op| op.has(|work| matches!(work, Work::Bundle { .. })))
            && !is_resident.contains(&true)
        {
            plan = if model.features.has(Feature::Programmatic) {
                Plan::Overlapped
            } else {
                Plan::Graph
            };
        }
        Ok(Self { plan, ops, arguments, frame, is_resident })
    }
}

/// What each plan would be, and which a submission would get.
pub fn explain(
    model: &Model,
    kernels: &dyn Kernels,
    launch: &Launch,
    forced: Option<Plan>,
) -> Result<Explanation> {
    let (Outline { plan, ops, .. }, mut whole) =
        (Outline::new(model, kernels, launch, forced)?, Whole::default());
    for op in &ops {
        op.visit(&mut |work| match work {
            Work::Kernel(Kernel { stage: None, .. }) => whole.resident += 1,
            Work::Kernel(_) => whole.stages += 1,
            Work::Bundle { stages, .. } => {
                whole.bundles += 1;
                whole.bundled_stages += stages.len();
            }
            Work::Loop { .. } => whole.loops += 1,
            _ => {}
        });
    }
    let plans = planner::describe(&Subject::new(model, kernels, launch));
    Ok(Explanation { whole: Some(whole), ..Explanation::new(launch, plan, plans) })
}

struct Builder<'a> {
    layouts: &'a HashMap<usize, Layout>,
    arguments: Arguments,
    frame: Frame,
    /// Where the blocks of each launch's stages, or of its resident kernel, leave their totals.
    cells: HashMap<(usize, Option<usize>), Spot>,
    /// Those of each launch's stages.
    ledgers: HashMap<(usize, usize), Spot>,
    may_spin: bool,
    /// The list that new ops join.
    ops: Ops,
}

/// One call, as far as it has got.
struct Progress<'a> {
    launch: &'a Launch,
    layout: &'a GraphLayout,
    caller: Caller,
    traded: Traded,
}

/// The ops that whatever comes next must follow.
type Ends = Vec<usize>;

impl<'a> Builder<'a> {
    fn call(&mut self, launch: &'a Launch, caller: Caller, after: &[usize]) -> Ends {
        let (group, mut after) = (launch.group, after.to_vec());
        let traded: Traded = smallvec::from_elem(false, group.pairs.len());
        match &self.layouts[&launch.number] {
            Layout::Graph(layout) => {
                if caller.is_some() && group.moves_on_device {
                    let slots = Spot::Cleared(Frame::slot_offset(launch.links.first_slot));
                    after =
                        vec![self.ops.push(
                            Work::Clear(slots, group.frame_slots * size_of::<Slot>()),
                            &after,
                        )];
                }
                self.nodes(
                    group.schedule.nodes,
                    &mut Progress { launch, layout, caller, traded },
                    &after,
                )
            }
            Layout::Resident { shape, compiled, .. } => {
                let reductions = group
                    .kernels
                    .iter()
                    .map(group::Kernel::reductions)
                    .max()
                    .filter(|_| shape.blocks > 1);
                // Two sets of cells, each of which holds two values at least.
                let cells =
                    2 * reductions.unwrap_or_default().div_ceil(2) * RESIDENT_BLOCKS as usize;
                let bytes = abi::MEETING_BYTES + cells * EXCHANGE_CELL_BYTES;
                let partials = *self
                    .cells
                    .entry((launch.number, None))
                    .or_insert_with(|| self.frame.take_cleared(bytes));
                let kernel = Kernel {
                    compiled: *compiled,
                    shape: *shape,
                    binding: self.arguments.bind(launch, caller, &traded),
                    stage: None,
                    partials,
                    watches: caller.is_none(),
                    is_cooperative: shape.blocks > 1,
                    follows: false,
                    allows_early: false,
                    alternates: false,
                    small: None,
                    dry_run: 0,
                    ledger: None,
                };
                if caller.is_some() && shape.blocks > 1 {
                    after = vec![self.ops.push(Work::Clear(partials, bytes), &after)];
                }
                vec![self.ops.push(Work::Kernel(kernel), &after)]
            }
        }
    }

    fn nodes(&mut self, nodes: &[Node], progress: &mut Progress<'a>, before: &[usize]) -> Ends {
        let (mut ends, mut is_followed) = (Vec::<Ends>::new(), vec![false; nodes.len()]);
        let is_top =
            progress.caller.is_none() && std::ptr::eq(nodes, progress.launch.group.schedule.nodes);
        for node in nodes {
            let earlier = node.waits_for(self.may_spin);
            earlier.clone().for_each(|from| is_followed[from] = true);
            let after = merged(earlier.clone().map(|from| &ends[from]));
            let after = if earlier.count() == 0 { before } else { &after };
            ends.push(match node.work {
                schedule::Work::Stage(stage) => {
                    self.stage(stage, progress, after, is_top && node.after.is_empty())
                }
                schedule::Work::Loop { control, body } => {
                    self.repeat(control, body, progress, after)
                }
            });
        }
        merged(
            ends.iter()
                .zip(is_followed)
                .filter(|(_, is_followed)| !is_followed)
                .map(|(ends, _)| ends),
        )
    }

    fn stage(
        &mut self,
        stage: usize,
        progress: &mut Progress<'a>,
        after: &[usize],
        watches: bool,
    ) -> Ends {
        let Progress { launch, layout, caller, ref mut traded } = *progress;
        let (kernel, binding) =
            (&launch.group.kernels[stage], self.arguments.bind(launch, caller, traded));
        let is_needed = launch.needs(kernel, traded, |slot| {
            self.is_looped(launch.group.schedule.nodes, launch, slot)
        });
        launch.trades(kernel).for_each(|pair| traded[pair] ^= true);
        let work = match &kernel.kind {
            Kind::Calls { .. } => {
                let calls = launch.calls_of(stage);
                return calls.fold(after.to_vec(), |ends, (index, called)| {
                    self.call(&called.launch, Some((binding, index)), &ends)
                });
            }
            _ if !is_needed && !watches => return after.to_vec(),
            Kind::Host(task) => Work::Host(HostStage { binding, stage, task }),
            Kind::Foreign { is_captured: true, .. } => Work::Foreign { binding, stage },
            Kind::Foreign { .. } => Work::Uncaptured { binding, stage },
            kind => {
                let (compiled, shape) =
                    layout.stages[stage].expect("every other stage has a kernel");
                let partials =
                    *self.cells.entry((launch.number, Some(stage))).or_insert_with(|| {
                        let joins =
                            shape.blocks > 1 && matches!(kind, Kind::Parallel { joins: true, .. });
                        let bytes = shape.blocks as usize * cell_bytes(2 * kernel.reductions());
                        self.frame.take_kept(if joins { bytes } else { 0 })
                    });
                let is_brief = !compiled.facts.open_ended
                    && !matches!(kind, Kind::Task | Kind::Concurrent { .. });
                let run = Kernel {
                    compiled,
                    shape,
                    binding,
                    stage: Some(stage),
                    partials,
                    watches,
                    is_cooperative: matches!(kind, Kind::Concurrent { .. }),
                    follows: !matches!(kind, Kind::Concurrent { .. }),
                    allows_early: layout.overlapped && is_brief,
                    alternates: layout.alternate,
                    small: super::grids::small_items(launch, kernel, &compiled)
                        .filter(|_| layout.bundled),
                    dry_run: 0,
                    ledger: None,
                };
                return self.checked(run, launch, stage, after.to_vec());
            }
        };
        vec![self.ops.push(work, after)]
    }

    /// Adds a stage's kernel, after its dry runs, and with an empty ledger if it needs one.
    fn checked(&mut self, mut run: Kernel, launch: &Launch, stage: usize, mut after: Ends) -> Ends {
        let (kernel, facts) = (&launch.group.kernels[stage], run.compiled.facts);
        for dry_run in kernel.dry_runs(facts) {
            after = vec![
                self.ops.push(Work::Kernel(Kernel { dry_run, allows_early: false, ..run }), &after),
            ];
        }
        if kernel.mixes_atomics(facts) {
            let in_buffers: usize =
                kernel.scattered.iter().filter_map(|len| launch.size(*len)).sum();
            let elements =
                in_buffers + run.shape.blocks as usize * run.shape.shared_bytes as usize / 4;
            let entries = elements + elements / 2 + 1;
            let bytes = entries * Ledger::ENTRY_BYTES;
            let spot = *self
                .ledgers
                .entry((launch.number, stage))
                .or_insert_with(|| self.frame.take_kept(bytes));
            after = vec![self.ops.push(Work::Clear(spot, bytes), &after)];
            run.ledger = Some((spot, entries));
        }
        vec![self.ops.push(Work::Kernel(run), &after)]
    }

    fn repeat(
        &mut self,
        control: Control,
        trip: &[Node],
        progress: &mut Progress<'a>,
        after: &[usize],
    ) -> Ends {
        let launch = progress.launch;
        // Unless it is counted, a stage leaves at once when its loop has ended, so a copy too many
        // is harmless. That of a called group would not.
        if let Some(trips) = self.unrolled_trips(control, trip, launch) {
            return self.trips(trips, trip, progress, after.to_vec());
        }
        let counted =
            control.trips.filter(|_| control.counted).and_then(|trips| launch.size(trips));
        let copies = match self.kernel_count(trip, launch) {
            Some(kernels) if counted.is_some() || !has_calls(trip, launch) => {
                let most = if control.counted { MOST_UNROLLED } else { MOST_UNCOUNTED };
                1 << progress
                    .layout
                    .copies
                    .min(most)
                    .min(most_kernels(trip, launch) / kernels.max(1))
                    .max(1)
                    .ilog2()
            }
            _ => 1,
        };
        // After an even number of trips, each pair is as it was.
        let trades = stages(trip, launch).iter().any(|kernel| !kernel.trades.is_empty());
        let copies = copies.max(1 + usize::from(trades));
        let inside = self.ops.fresh();
        let outside = std::mem::replace(&mut self.ops, inside);
        self.trips(copies, trip, progress, Vec::new());
        let body = std::mem::replace(&mut self.ops, outside).list;
        let (slot, trips) =
            (launch.links.first_slot + control.flag, if control.counted { copies } else { 0 });
        let ends = if body.is_empty() {
            after.to_vec()
        } else {
            vec![self.ops.push(Work::Loop { slot, trips, body }, after)]
        };
        self.trips(counted.unwrap_or_default() % copies, trip, progress, ends)
    }

    fn trips(
        &mut self,
        count: usize,
        trip: &[Node],
        progress: &mut Progress<'a>,
        after: Ends,
    ) -> Ends {
        (0..count).fold(after, |ends, _| self.nodes(trip, progress, &ends))
    }

    /// Whether the loop with this slot is among `nodes`, and becomes a WHILE node.
    fn is_looped(&self, nodes: &[Node], launch: &Launch, slot: usize) -> bool {
        nodes.iter().any(|node| match node.work {
            schedule::Work::Loop { control, body } if control.flag == slot => {
                self.unrolled_trips(control, body, launch).is_none()
            }
            schedule::Work::Loop { body, .. } => self.is_looped(body, launch, slot),
            schedule::Work::Stage(_) => false,
        })
    }

    fn unrolled_trips(&self, control: Control, trip: &[Node], launch: &Launch) -> Option<usize> {
        self.unrolled(control, trip, launch).map(|[trips, _]| trips)
    }

    /// The trips and the kernels of a loop that is short enough to need no WHILE node.
    fn unrolled(&self, control: Control, trip: &[Node], launch: &Launch) -> Option<[usize; 2]> {
        let kernels = match launch.size(control.trips?)? {
            0 => return Some([0, 0]),
            trips @ ..=MOST_UNROLLED if control.counted || !has_calls(trip, launch) => {
                [trips, trips * self.kernel_count(trip, launch)?]
            }
            _ => return None,
        };
        Some(kernels).filter(|[_, kernels]| *kernels <= most_kernels(trip, launch))
    }

    /// At most how many kernels `nodes` become, unless one becomes a WHILE node.
    fn kernel_count(&self, nodes: &[Node], launch: &Launch) -> Option<usize> {
        let of_call = |called: &Launch| match self.layouts[&called.number] {
            Layout::Resident { .. } => Some(1),
            Layout::Graph(_) => self.kernel_count(called.group.schedule.nodes, called),
        };
        let count = |node: &Node| match node.work {
            schedule::Work::Stage(stage)
                if let Kind::Calls { .. } = launch.group.kernels[stage].kind =>
            {
                launch.calls_of(stage).map(|(_, called)| of_call(&called.launch)).sum()
            }
            schedule::Work::Stage(_) => Some(1),
            schedule::Work::Loop { control, body } => {
                Some(self.unrolled(control, body, launch)?[1])
            }
        };
        nodes.iter().map(count).sum()
    }
}

fn stages(nodes: &[Node], launch: &Launch) -> &'static [group::Kernel] {
    &launch.group.kernels[nodes[0].stages().start..nodes[nodes.len() - 1].stages().end]
}

/// Whether any of the kernels would not know that their loop has ended.
fn has_calls(nodes: &[Node], launch: &Launch) -> bool {
    stages(nodes, launch)
        .iter()
        .any(|kernel| matches!(kernel.kind, Kind::Calls { .. } | Kind::Foreign { .. }))
}

fn most_kernels(trip: &[Node], launch: &Launch) -> usize {
    if has_calls(trip, launch) { MOST_UNROLLED_WITH_CALLS } else { MOST_UNROLLED }
}

fn merged<'e>(lists: impl Iterator<Item = &'e Ends>) -> Ends {
    let mut ends: Ends = lists.flatten().copied().collect();
    ends.sort_unstable();
    ends.dedup();
    ends
}
