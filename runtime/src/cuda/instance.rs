//! A submission's graph for one structure and set of sizes, with its frame.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use warpweft_device::abi::Finish;

use super::arguments::Arguments;
use super::driver::Captured;
use super::graph::{Blueprint, BoundGraph};
use super::hosted::Hosted;
use super::kernels::Kernels;
use super::lane::Lane;
use super::op::{self, Op};
use super::outline::Outline;
use super::planner::MOST_UNROLLED;
use super::{DeviceMemory, Gpu};
use crate::group::Kind;
use crate::launch::Launch;
use crate::log::log;
use crate::schedule::{Node, Work};
use crate::{Plan, Result};

/// Everything that the shape of a graph depends on.
#[derive(PartialEq)]
pub struct Key {
    group: usize,
    forced: Option<Plan>,
    sizes: SmallVec<usize, 64>,
}

impl Key {
    pub fn new(launch: &Launch, forced: Option<Plan>) -> Self {
        let mut key =
            Self { group: std::ptr::from_ref(launch.group).addr(), forced, sizes: SmallVec::new() };
        key.add(launch);
        key
    }

    /// Adds what foreign steps would freeze into the graph. The temporaries have their place.
    pub fn add_captured(&mut self, launch: &Launch) {
        self.sizes.extend(launch.handles.iter().copied());
        launch.buffers.iter().for_each(|buffer| self.sizes.push(buffer.address));
        for kernel in launch.group.kernels {
            if let Kind::Foreign { slots, .. } = kernel.kind {
                let slots = slots.iter().flat_map(|range| &launch.slots[range.clone()]);
                self.sizes.extend(slots.flat_map(|slot| slot.0).map(|word| word as usize));
            }
        }
        for called in &launch.calls {
            self.sizes.extend(called.offsets());
            self.add_captured(&called.launch);
        }
    }

    fn add(&mut self, launch: &Launch) {
        self.sizes.push(launch.buffers.len());
        launch.buffers.iter().for_each(|buffer| self.sizes.push(buffer.len));
        for kernel in launch.group.kernels {
            self.sizes.extend(launch.items(kernel));
            if let Kind::Teams { .. } = kernel.kind {
                self.sizes.push(launch.shared_bytes(kernel));
            }
            let guards = kernel
                .needs
                .iter()
                .map(|need| need.0)
                .chain(kernel.trades.iter().map(|trade| trade.0));
            guards
                .filter(|guards| !guards.is_empty())
                .for_each(|guards| self.sizes.push(launch.passes(guards).into()));
        }
        self.add_trips(launch.group.schedule.nodes, launch);
        self.sizes.push(launch.calls.len());
        for called in &launch.calls {
            self.sizes.extend([
                called.stage,
                called.launch.first_arm,
                called.launch.links.arguments as usize,
            ]);
            self.add(&called.launch);
        }
    }

    fn add_trips(&mut self, nodes: &[Node], launch: &Launch) {
        for node in nodes {
            if let Work::Loop { control, body } = node.work {
                self.sizes.extend(control.trips.and_then(|trips| launch.size(trips)).map(
                    |trips| match trips {
                        ..=MOST_UNROLLED => trips,
                        // The trips that do not fill a WHILE body follow the node.
                        _ if control.counted => MOST_UNROLLED + 1 + trips % MOST_UNROLLED,
                        _ => MOST_UNROLLED + 1,
                    },
                ));
                self.add_trips(body, launch);
            }
        }
    }
}

pub struct Instance {
    pub graphs: Graphs,
    pub kernels: Arc<Kernels>,
    /// By the number of the launch.
    pub is_resident: Vec<bool>,
    /// Roughly how many nodes it has.
    pub size: usize,
    _frame: DeviceMemory,
}

pub enum Graphs {
    /// For the lane that the instance was made for.
    Whole(Mutex<(BoundGraph, Arguments)>),
    Hosted(Arc<Mutex<Hosted>>),
}

impl Instance {
    /// Only foreign steps need the temporaries to have their place yet.
    pub fn new(
        gpu: &Gpu,
        lane: &Lane,
        kernels: &Arc<Kernels>,
        launch: &Launch,
        forced: Option<Plan>,
    ) -> Result<Self> {
        let Outline { plan, ops, mut arguments, mut frame, is_resident } =
            Outline::new(gpu, kernels, launch, forced)?;
        log!(DEBUG, group = launch.name(), %plan, "new graph");
        let (group, memory) = (launch.group, gpu.card.zeroed(frame.bytes() as u128)?);
        frame.address = memory.address;
        arguments.assign(launch);
        let (condition, stamps) = (gpu.condition(kernels)?, gpu.card.stamps()?);
        let current = gpu.scope.enter()?;
        let captures = &capture(&ops, &arguments, launch)?;
        // A foreign library may have left another context current.
        let _again = current.context.enter()?;
        let blueprint = Blueprint {
            context: current.context,
            kernels,
            condition,
            arguments: &arguments,
            frame: &frame,
            launch,
            captures,
            stamps,
        };
        let graphs = if ops.iter().any(|op| blueprint.is_on_host(op)) {
            let phases = super::hosted::phases(blueprint, &ops)?;
            Graphs::Hosted(Arc::new(Hosted::new(phases, arguments, frame, &gpu.scope)?.into()))
        } else {
            let finish = Finish {
                frame: frame.address,
                clear: frame.cleared,
                clear_after_fault: frame.bytes(),
                outputs: frame.at(frame.outputs),
                output_count: group.buffers - group.temporaries.len(),
                finished: lane.reports.counter(),
                reports: lane.reports.ring(),
                result_count: group.results.len(),
                result_slots: std::array::from_fn(|index| {
                    group.results.get(index).copied().unwrap_or_default()
                }),
            };
            Graphs::Whole((blueprint.whole(&ops, &finish)?, arguments).into())
        };
        Ok(Self {
            graphs,
            kernels: kernels.clone(),
            is_resident,
            size: ops.iter().map(Op::size).sum(),
            _frame: memory,
        })
    }
}

/// Captures each foreign step once for each of its bindings, in the order of the source.
fn capture(
    ops: &[Op],
    arguments: &Arguments,
    submitted: &Launch,
) -> Result<HashMap<(usize, usize), Captured>> {
    let (mut steps, mut captures) = (Vec::new(), HashMap::new());
    for op in ops {
        op.visit(&mut |work| {
            if let op::Work::Foreign { binding, stage } = *work {
                steps.push((binding, stage));
            }
        });
    }
    for (binding, stage) in steps {
        if let std::collections::hash_map::Entry::Vacant(room) = captures.entry((binding, stage)) {
            let (launch, buffers) =
                (arguments.launch_of(binding, submitted), &arguments.get(binding).buffers);
            room.insert(Captured::new(|stream| {
                crate::cpu::run_foreign(launch, buffers, stage, stream)
            })?);
        }
    }
    Ok(captures)
}
