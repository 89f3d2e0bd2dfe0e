//! When a cached graph serves for another submission.

use smallvec::SmallVec;

use crate::group::Kind;
use crate::launch::Launch;
use crate::plan::{MOST_UNROLLED, Plan};
use crate::schedule::{Node, Work};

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
