//! A group's graph for one set of sizes, with the device memory that it owns.

#![expect(unsafe_code, reason = "passes kernels their parameters")]

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;
use warpweft_device::abi::{self, Finish, Header, RESIDENT_BLOCKS, Slot};

use super::driver::{Graph, Stream};
use super::graph::{Bound, Builder};
use super::kernels::Kernels;
use super::lane::Lane;
use super::planner::{Layout, MOST_UNROLLED};
use super::{DeviceMemory, Gpu};
use crate::launch::Launch;
use crate::memory::ALIGNMENT;
use crate::schedule::{Node, Work};
use crate::{Error, Plan, Result};

/// Keeps each counter in a memory sector of its own.
const COUNTER_BYTES: usize = 32;
/// The most bytes that one reduction's value has.
const VALUE_BYTES: usize = 8;

/// Everything that the shape of a graph depends on.
#[derive(PartialEq)]
pub struct Key {
    group: usize,
    forced: Option<Plan>,
    sizes: SmallVec<[usize; 32]>,
}

impl Key {
    pub fn new(launch: &Launch, forced: Option<Plan>) -> Self {
        let mut sizes: SmallVec<_> = launch.buffers.iter().map(|buffer| buffer.len).collect();
        sizes.extend(launch.group.kernels.iter().filter_map(|kernel| launch.items(kernel)));
        add_trips(launch.group.schedule.nodes, launch, &mut sizes);
        Self { group: std::ptr::from_ref(launch.group).addr(), forced, sizes }
    }
}

fn add_trips(nodes: &[Node], launch: &Launch, sizes: &mut SmallVec<[usize; 32]>) {
    for node in nodes {
        if let Work::Loop { control, body } = node.work {
            sizes.extend(control.trips.and_then(|trips| launch.size(trips)).map(|trips| trips.min(MOST_UNROLLED + 1)));
            add_trips(body, launch, sizes);
        }
    }
}

/// Where things are in an instance's memory, as offsets from `address`.
pub struct Frame {
    pub address: usize,
    counters: usize,
    /// The part before this is cleared after each launch.
    cleared: usize,
    outputs: usize,
    partials: Vec<usize>,
    end: usize,
}

impl Frame {
    fn new(launch: &Launch, layout: &Layout) -> Self {
        let group = launch.group;
        let mut end = size_of::<abi::Frame>() + group.frame_slots * size_of::<Slot>();
        let mut take = |bytes: usize| {
            let start = end.next_multiple_of(128);
            end = start + bytes;
            start
        };
        let (counters, partials, outputs);
        match layout {
            Layout::Graph { grids, .. } => {
                counters = take(grids.len() * COUNTER_BYTES);
                outputs = take(launch.buffers.len() * size_of::<usize>());
                partials = grids.iter().zip(group.kernels).map(|(grid, kernel)| take(grid.blocks as usize * kernel.reductions * VALUE_BYTES)).collect();
            }
            Layout::Resident { grid, .. } => {
                counters = take(COUNTER_BYTES);
                // Two sets of cells, and each half of a value travels with a tag of its own size.
                let reductions = group.kernels.iter().map(|kernel| kernel.reductions).max().filter(|_| grid.blocks > 1);
                partials = vec![take(reductions.unwrap_or_default() * RESIDENT_BLOCKS as usize * 4 * VALUE_BYTES)];
                outputs = take(launch.buffers.len() * size_of::<usize>());
            }
        }
        Self { address: 0, counters, cleared: outputs, outputs, partials, end: end.next_multiple_of(ALIGNMENT) }
    }

    pub fn header(&self, kernel: usize, backwards: bool) -> Header {
        Header {
            frame: self.address,
            counter: self.address + self.counters + kernel * COUNTER_BYTES,
            partials: self.address + self.partials[kernel],
            outputs: self.address + self.outputs,
            backwards: backwards.into(),
        }
    }
}

/// The bytes of an `abi::Params`.
pub struct Parameters(Vec<u8>);

impl Parameters {
    fn parts(launch: &Launch) -> [&[u8]; 2] {
        [bytemuck::cast_slice(&launch.buffers), bytemuck::cast_slice(&launch.slots)]
    }

    fn new(launch: &Launch) -> Self {
        let [buffers, slots] = Self::parts(launch);
        Self([bytemuck::bytes_of(&Header::default()), buffers, slots].concat())
    }

    /// Takes the launch's arguments, and returns whether they are new.
    fn assign(&mut self, launch: &Launch) -> bool {
        let [buffers, slots] = Self::parts(launch);
        let (old_buffers, old_slots) = self.0[size_of::<Header>()..].split_at_mut(buffers.len());
        let is_new = old_buffers != buffers || old_slots != slots;
        old_buffers.copy_from_slice(buffers);
        old_slots.copy_from_slice(slots);
        is_new
    }

    pub fn with_header(&mut self, header: Header) -> &[u8] {
        self.0[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
        &self.0
    }
}

pub struct Instance {
    graph: Mutex<BoundGraph>,
    pub kernels: Arc<Kernels>,
    /// Where the group's temporaries go.
    pub temporaries: usize,
    pub bytes: usize,
    _memory: DeviceMemory,
}

struct BoundGraph {
    graph: Graph,
    nodes: Vec<Bound>,
    parameters: Parameters,
    /// Whether some node may hold other arguments than `parameters`.
    is_stale: bool,
}

impl Instance {
    pub fn new(gpu: &Gpu, lane: &Lane, kernels: &Arc<Kernels>, launch: &Launch, layout: &Layout) -> Result<Self> {
        let (group, mut frame) = (launch.group, Frame::new(launch, layout));
        let bytes = frame.end as u128 + launch.temporary_bytes();
        let memory = gpu.card.zeroed(bytes)?;
        frame.address = memory.address;
        let (mut launch, temporaries) = (launch.clone(), frame.address + frame.end);
        launch.place_temporaries(temporaries);

        gpu.context.enter()?;
        let mut parameters = Parameters::new(&launch);
        if kernels.stages[0].function.parameter_bytes()? != parameters.0.len() {
            return Err(Error::NoGpuCode { group: launch.name(), reason: "an argument has another size there than on the host" });
        }
        let mut finish = Finish {
            frame: frame.address,
            clear: frame.cleared,
            outputs: frame.address + frame.outputs,
            output_count: launch.buffers.len() - group.temporaries.len(),
            finished: lane.counter(),
            reports: lane.reports(),
            result_count: group.results.len(),
            result_slots: Default::default(),
        };
        finish.result_slots[..group.results.len()].copy_from_slice(group.results);
        let mut graph = Graph::new()?;
        let builder = Builder { context: gpu.context, kernels, launch: &launch, layout, frame: &frame, parameters: &mut parameters, bound: Vec::new() };
        let nodes = builder.build(graph.top, &finish)?;
        graph.instantiate()?;
        let graph = Mutex::new(BoundGraph { graph, nodes, parameters, is_stale: false });
        Ok(Self { graph, kernels: kernels.clone(), temporaries, bytes: bytes as usize, _memory: memory })
    }

    /// # Safety
    /// `launch` has this instance's key, and `stream` is its lane's. The launch's buffers stay
    /// alive until it ends, and `stream` has been ordered after whatever conflicts with it.
    pub unsafe fn launch(&self, launch: &Launch, stream: &Stream) -> Result<()> {
        let BoundGraph { graph, nodes, parameters, is_stale } = &mut *self.graph.lock();
        *is_stale |= parameters.assign(launch);
        // SAFETY: the nodes are this graph's, and the caller vouches for the arguments.
        unsafe {
            if *is_stale {
                nodes.iter().try_for_each(|bound| graph.update(bound.node, &bound.grid, parameters.with_header(bound.header)))?;
                *is_stale = false;
            }
            graph.launch(stream)
        }
    }
}
