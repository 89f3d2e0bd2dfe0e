//! A group as plain data, and the dependences between its steps.
//!
//! A [`Program`] is a list of steps and loops. Branches are already gone: each step carries the
//! flags that guard it. Edges, fusion, renaming and dry runs all follow from [`Hazards`].

mod dependence;
mod geometry;
mod program;
mod step;

pub use dependence::{Hazard, HazardKind, Hazards, Reach, Resource};
pub use geometry::{Cut, Owners, Part, Space, SpaceKind};
pub use program::*;
pub use step::*;

/// The passes that a user can switch off.
#[derive(Clone, Copy)]
pub struct Passes {
    pub fusion: bool,
    pub renaming: bool,
    pub elision: bool,
    pub vectors: bool,
    pub residence: bool,
    pub bundles: bool,
}

impl Passes {
    pub const ALL: Self = Self::each(true);
    pub const NONE: Self = Self::each(false);

    const fn each(is_on: bool) -> Self {
        Self {
            fusion: is_on,
            renaming: is_on,
            elision: is_on,
            vectors: is_on,
            residence: is_on,
            bundles: is_on,
        }
    }
}
