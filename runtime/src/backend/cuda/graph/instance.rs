//! A submission's graph for one structure and set of sizes, with its frame.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use warpweft_device::abi::Finish;

use super::hosted::Hosted;
use super::nodes::{Blueprint, BoundGraph};
use crate::backend::cuda::card::DeviceMemory;
use crate::backend::cuda::driver::Captured;
use crate::backend::cuda::kernels::{Condition, Kernels};
use crate::error::Result;
use crate::launch::{Launch, arm};
use crate::log::log;
use crate::plan::arguments::Arguments;
use crate::plan::op::{Op, Work};
use crate::plan::outline::Outline;

pub struct Instance {
    pub graphs: Graphs,
    pub kernels: Arc<Kernels>,
    /// By the number of the launch.
    pub is_resident: Vec<bool>,
    /// Roughly how many nodes it has.
    pub size: usize,
    _frame: DeviceMemory,
    _condition: Option<Arc<Condition>>,
}

pub enum Graphs {
    /// For the stream that the instance was made for.
    Whole(Mutex<(BoundGraph, Arguments)>),
    Hosted(Arc<Mutex<Hosted>>),
}

impl Instance {
    /// Only foreign steps need the temporaries to have their place yet. The graph reports to a
    /// stream's counter and ring.
    pub fn new(
        Outline { plan, ops, mut arguments, mut frame, is_resident }: Outline,
        launch: &Launch,
        kernels: &Arc<Kernels>,
        condition: Option<Arc<Condition>>,
        [finished, reports]: [usize; 2],
    ) -> Result<Self> {
        let scope = &kernels.scope;
        log!(DEBUG, group = launch.name(), %plan, "new graph");
        let (group, memory) = (launch.group, scope.card.zeroed(frame.bytes() as u128)?);
        frame.address = memory.address;
        arguments.assign(launch);
        let stamps = scope.card.stamps()?;
        let current = scope.enter()?;
        let captures = &capture(&ops, &arguments, launch)?;
        // A foreign library may have left another context current.
        let _again = current.context.enter()?;
        let blueprint = Blueprint {
            context: current.context,
            kernels,
            condition: condition.as_ref().map(|kernel| kernel.function),
            arguments: &arguments,
            frame: &frame,
            launch,
            captures,
            stamps,
        };
        let graphs = if ops.iter().any(|op| blueprint.is_on_host(op)) {
            let phases = super::hosted::phases(blueprint, &ops)?;
            Graphs::Hosted(Arc::new(Hosted::new(phases, arguments, frame, scope)?.into()))
        } else {
            let finish = Finish {
                frame: frame.address,
                clear: frame.cleared,
                clear_after_fault: frame.bytes(),
                outputs: frame.at(frame.outputs),
                output_count: group.buffers - group.temporaries.len(),
                finished,
                reports,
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
            _condition: condition,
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
            if let Work::Foreign { binding, stage } = *work {
                steps.push((binding, stage));
            }
        });
    }
    for (binding, stage) in steps {
        if let std::collections::hash_map::Entry::Vacant(room) = captures.entry((binding, stage)) {
            let (launch, buffers) =
                (arguments.launch_of(binding, submitted), &arguments.get(binding).buffers);
            room.insert(Captured::new(|stream| arm::run_foreign(launch, buffers, stage, stream))?);
        }
    }
    Ok(captures)
}
