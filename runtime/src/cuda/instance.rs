//! A group's graph for one set of sizes, with the device memory that it owns.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use warpweft_device::abi::Finish;

use super::frame::Frame;
use super::graph::{Blueprint, BoundGraph};
use super::hosted::Hosted;
use super::kernels::Kernels;
use super::lane::Lane;
use super::planner::{Layout, MOST_UNROLLED};
use super::{DeviceMemory, Gpu};
use crate::group::Kind;
use crate::launch::Launch;
use crate::schedule::{Node, Work};
use crate::{Plan, Result};

/// Everything that the shape of a graph depends on.
#[derive(PartialEq)]
pub struct Key {
    group: usize,
    forced: Option<Plan>,
    sizes: SmallVec<[usize; 32]>,
}

impl Key {
    pub fn new(launch: &Launch, forced: Option<Plan>) -> Self {
        let mut key =
            Self { group: std::ptr::from_ref(launch.group).addr(), forced, sizes: SmallVec::new() };
        let items = launch.group.kernels.iter().filter_map(|kernel| launch.items(kernel));
        launch
            .buffers
            .iter()
            .map(|buffer| buffer.len)
            .chain(items)
            .for_each(|size| key.sizes.push(size));
        let teams =
            launch.group.kernels.iter().filter(|kernel| matches!(kernel.kind, Kind::Teams { .. }));
        key.sizes.extend(teams.map(|kernel| launch.shared_bytes(kernel)));
        add_trips(launch.group.schedule.nodes, launch, &mut key.sizes);
        key
    }
}

fn add_trips(nodes: &[Node], launch: &Launch, sizes: &mut SmallVec<[usize; 32]>) {
    for node in nodes {
        if let Work::Loop { control, body } = node.work {
            sizes.extend(control.trips.and_then(|trips| launch.size(trips)).map(
                |trips| match trips {
                    ..=MOST_UNROLLED => trips,
                    // The trips that do not fill a WHILE body follow the node.
                    _ if control.counted => MOST_UNROLLED + 1 + trips % MOST_UNROLLED,
                    _ => MOST_UNROLLED + 1,
                },
            ));
            add_trips(body, launch, sizes);
        }
    }
}

pub struct Instance {
    pub graphs: Graphs,
    pub kernels: Arc<Kernels>,
    /// Where the group's temporaries go.
    pub temporaries: usize,
    pub bytes: usize,
    _memory: DeviceMemory,
}

pub enum Graphs {
    /// For the lane that the instance was made for.
    Whole(Mutex<BoundGraph>),
    Hosted(Arc<Mutex<Hosted>>),
}

impl Instance {
    pub fn new(
        gpu: &Gpu,
        lane: &Lane,
        kernels: &Arc<Kernels>,
        launch: &Launch,
        layout: &Layout,
    ) -> Result<Self> {
        let (group, mut frame) = (launch.group, Frame::new(launch, layout));
        let bytes =
            frame.end as u128 + launch.temporary_bytes(matches!(layout, Layout::Resident { .. }));
        let memory = gpu.card.zeroed(bytes)?;
        frame.address = memory.address;
        let (mut launch, temporaries) = (launch.clone(), frame.address + frame.end);
        launch.place_temporaries(temporaries);

        let current = gpu.scope.enter()?;
        let blueprint =
            Blueprint { context: current.context, kernels, launch: &launch, layout, frame: &frame };
        let graphs = if group.kernels.iter().any(|kernel| matches!(kernel.kind, Kind::Host(_))) {
            Graphs::Hosted(Arc::new(Hosted::new(blueprint, &gpu.scope)?.into()))
        } else {
            let finish = Finish {
                frame: frame.address,
                clear: frame.cleared,
                outputs: frame.address + frame.outputs,
                output_count: launch.buffers.len() - group.temporaries.len(),
                finished: lane.reports.counter(),
                reports: lane.reports.ring(),
                result_count: group.results.len(),
                result_slots: std::array::from_fn(|index| {
                    group.results.get(index).copied().unwrap_or_default()
                }),
            };
            Graphs::Whole(blueprint.whole(&finish)?.into())
        };
        Ok(Self {
            graphs,
            kernels: kernels.clone(),
            temporaries,
            bytes: bytes as usize,
            _memory: memory,
        })
    }
}
