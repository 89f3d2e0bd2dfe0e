//! One launch on one GPU: what each plan is asked about.

use warpweft_device::abi;

use super::model::{Compiled, Feature, Kernels, Model};
use crate::error::{Error, Refusal, Result};
use crate::group::Kind;
use crate::launch::Launch;

/// What one multiprocessor reads in a microsecond from the shared cache.
pub const FAR_BYTES: f64 = 35e3;

pub struct Subject<'a> {
    pub model: &'a Model,
    pub kernels: &'a dyn Kernels,
    pub launch: &'a Launch,
    /// The size of all the launch's buffers, which stands for what a trip reads.
    pub bytes: f64,
}

impl<'a> Subject<'a> {
    pub fn new(model: &'a Model, kernels: &'a dyn Kernels, launch: &'a Launch) -> Self {
        Self { model, kernels, launch, bytes: launch.bytes.iter().map(|bytes| *bytes as f64).sum() }
    }

    /// The kernel of one of the group's own arms.
    pub fn compiled(&self, arm: usize) -> Option<Compiled> {
        self.kernels.arm(self.launch.first_arm + arm)
    }

    /// The kernel for bundles, which only the submitted group has.
    pub fn bundle(&self) -> Option<Compiled> {
        self.compiled(self.launch.group.bundle_arm?).filter(|bundle| bundle.occupancy > 0)
    }

    /// Refuses what no plan can run.
    pub fn check(&self) -> Result<()> {
        let (launch, group) = (self.launch, self.launch.group);
        let words = abi::words(group.buffers, launch.slots.len());
        for (stage, kernel) in group.kernels.iter().enumerate() {
            let reason = match self.compiled(stage) {
                Some(compiled)
                    if (compiled.facts.words, compiled.facts.layout) != (words, group.layout) =>
                {
                    "an element, an argument, a team or a view has another size there than on the host, as `cfg` can cause"
                }
                Some(compiled) if compiled.words() < words => {
                    "its arguments and temporaries are too large for a kernel's parameter"
                }
                None if !matches!(kernel.kind, Kind::Calls { .. }) => {
                    "its PTX is stale: build again"
                }
                _ => continue,
            };
            return Err(Error::NoGpuCode { group: launch.name(), reason });
        }
        if let Err(reason) = self.model.features.require(Feature::Cooperative)
            && let Some((launch, stage)) =
                launch.find(&|kind| matches!(kind, Kind::Concurrent { .. }))
        {
            return Err(Refusal::Step { site: launch.site_of(stage), reason }.into());
        }
        launch.check_limits(
            |stage| {
                self.compiled(stage)
                    .map_or(0, |compiled| self.model.multiprocessors * compiled.occupancy)
            },
            |stage| self.compiled(stage).map_or(0, |compiled| compiled.most_shared_bytes),
        )
    }

    /// Whether the launch's data stays in the shared cache.
    pub fn is_cached(&self) -> bool {
        self.bytes <= self.model.cache_bytes as f64 / 2.0
    }

    /// Bytes a microsecond.
    pub fn bandwidth(&self) -> f64 {
        match self.is_cached() {
            true => FAR_BYTES * self.model.multiprocessors as f64,
            false => self.model.bytes_per_microsecond,
        }
    }
}
