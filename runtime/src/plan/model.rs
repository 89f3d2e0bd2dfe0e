//! What the planner knows of a GPU, and of a submission's kernels on it.

use warpweft_device::abi::{Header, KernelFacts};

/// A GPU, or a part of one.
#[derive(Clone)]
pub struct Model {
    pub multiprocessors: usize,
    pub cache_bytes: usize,
    pub bytes_per_microsecond: f64,
    pub features: Features,
}

/// The kernels of a submitted group, and of those that it calls.
pub trait Kernels {
    /// That of an arm. A stage that makes calls has none.
    fn arm(&self, arm: usize) -> Option<Compiled>;

    /// How many blocks of the kernel fit on a multiprocessor.
    fn occupancy(&self, arm: usize, threads: u32, shared_bytes: u32) -> usize;
}

#[derive(Clone, Copy)]
pub struct Compiled {
    pub facts: &'static KernelFacts,
    /// How many of its largest blocks fit on a multiprocessor.
    pub occupancy: usize,
    /// The dynamic shared memory that a block may have.
    pub most_shared_bytes: usize,
}

impl Compiled {
    /// How many words its parameter has after the header.
    pub fn words(self) -> usize {
        (self.facts.parameter_bytes - size_of::<Header>()) / 8
    }
}

/// What a GPU or its driver may lack.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Feature {
    Sm90,
    Programmatic,
    /// A launch may last as long as a whole loop does.
    LongLaunches,
    Conditional,
    Cooperative,
    Partitions,
}

/// The features that are missing, each with a sentence that says why.
#[derive(Clone, Default)]
pub struct Features(pub Vec<(Feature, String)>);

impl Features {
    pub fn has(&self, feature: Feature) -> bool {
        self.0.iter().all(|(missing, _)| *missing != feature)
    }

    pub fn require(&self, feature: Feature) -> Result<(), String> {
        let missing = self.0.iter().find(|(missing, _)| *missing == feature);
        missing.map_or(Ok(()), |(_, reason)| Err(reason.clone()))
    }

    pub fn reasons(self) -> Vec<String> {
        self.0.into_iter().map(|(_, reason)| reason).collect()
    }
}
