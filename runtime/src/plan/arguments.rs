//! The arguments that a graph's kernels take, kept up to date from one submission to the next.
//!
//! Kernels of one call differ in their arguments only by which of its pairs are traded, so there
//! is a *binding* for each such state that any kernel sees.

use std::collections::HashMap;

use smallvec::SmallVec;
use warpweft_device::abi::{Links, RawBuffer, Slot};

use crate::launch::{Launch, Traded};

#[derive(Default)]
pub struct Arguments {
    /// Each comes after its caller's.
    bindings: Vec<Binding>,
    known: HashMap<(Caller, Traded), usize>,
    /// Counts the submissions that have changed anything.
    pub version: u64,
}

/// The caller's binding, and the index among its calls. The submitted group has none.
pub type Caller = Option<(usize, usize)>;

pub struct Binding {
    caller: Caller,
    traded: Traded,
    pub links: Links,
    pub buffers: Vec<RawBuffer>,
    slots: Vec<Slot>,
    /// The version in which it last changed.
    pub changed: u64,
}

impl Binding {
    pub fn words(&self) -> impl Iterator<Item = u64> {
        let [buffers, slots]: [&[u64]; 2] =
            [bytemuck::cast_slice(&self.buffers), bytemuck::cast_slice(&self.slots)];
        buffers.iter().chain(slots).copied()
    }
}

impl Arguments {
    /// The number of the binding for `launch` in this state.
    pub fn bind(&mut self, launch: &Launch, caller: Caller, traded: &Traded) -> usize {
        *self.known.entry((caller, traded.clone())).or_insert_with(|| {
            let (traded, links) = (traded.clone(), launch.links);
            self.bindings.push(Binding {
                caller,
                traded,
                links,
                buffers: Vec::new(),
                slots: Vec::new(),
                changed: 0,
            });
            self.bindings.len() - 1
        })
    }

    pub fn get(&self, binding: usize) -> &Binding {
        &self.bindings[binding]
    }

    /// The launch inside `submitted` that a binding is for.
    pub fn launch_of<'a>(&self, binding: usize, submitted: &'a Launch) -> &'a Launch {
        self.bindings[binding].caller.map_or(submitted, |(caller, call)| {
            &self.launch_of(caller, submitted).calls[call].launch
        })
    }

    /// Takes the arguments of a submission with the same structure and sizes.
    pub fn assign(&mut self, submitted: &Launch) {
        let (next, mut buffers) = (self.version + 1, SmallVec::<RawBuffer, 64>::new());
        for index in 0..self.bindings.len() {
            buffers.clear();
            let launch = match self.bindings[index].caller {
                Some((caller, call)) => {
                    let called = &self.launch_of(caller, submitted).calls[call];
                    buffers
                        .extend(called.buffers(&self.bindings[caller].buffers, &submitted.buffers));
                    &called.launch
                }
                None => {
                    buffers.extend(&submitted.buffers[..submitted.group.buffers]);
                    submitted
                }
            };
            let binding = &mut self.bindings[index];
            let pairs = (0..binding.traded.len()).filter(|pair| binding.traded[*pair]);
            pairs.for_each(|pair| launch.trade(pair, &mut buffers));
            if binding.buffers != *buffers || binding.slots != launch.slots {
                buffers[..].clone_into(&mut binding.buffers);
                binding.slots.clone_from(&launch.slots);
                (binding.changed, self.version) = (next, next);
            }
        }
    }
}
