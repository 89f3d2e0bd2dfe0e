//! What the planner decides.

use std::fmt::{self, Display};

use super::Plan;
use super::grids::Shape;
use super::model::Compiled;

/// How a launch is to run.
pub enum Layout {
    Graph(GraphLayout),
    Resident { compiled: Compiled, shape: Shape, turns: usize },
}

pub struct GraphLayout {
    pub overlapped: bool,
    pub bundled: bool,
    /// The kernel of each stage that has one.
    pub stages: Vec<Option<(Compiled, Shape)>>,
    /// How many trips to put in the body of a WHILE node.
    pub copies: usize,
    /// Whether successive stages cross their ranges in opposite directions.
    pub alternate: bool,
}

impl Layout {
    pub fn plan(&self) -> Plan {
        match self {
            Self::Graph(GraphLayout { bundled: true, .. }) => Plan::Bundled,
            Self::Graph(GraphLayout { overlapped: true, .. }) => Plan::Overlapped,
            Self::Graph(_) => Plan::Graph,
            Self::Resident { turns: 0, .. } => Plan::Streaming,
            Self::Resident { shape, .. } if shape.blocks == 1 => Plan::Block,
            Self::Resident { .. } => Plan::Resident,
        }
    }
}

impl Display for Layout {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Graph(GraphLayout { stages, copies, .. }) => {
                let shapes: Vec<_> = stages.iter().flatten().map(|(_, shape)| shape).collect();
                let blocks = shapes.iter().map(|shape| shape.blocks).max().unwrap_or_default();
                write!(
                    to,
                    "{} kernels of up to {blocks} blocks, up to {copies} trips in a WHILE body",
                    shapes.len()
                )
            }
            Self::Resident { shape, turns: 0, .. } => {
                write!(to, "{} blocks of {} threads", shape.blocks, shape.threads)
            }
            Self::Resident { shape, turns, .. } => {
                write!(
                    to,
                    "{} blocks of {} threads with {turns} items each, {} bytes of shared memory",
                    shape.blocks, shape.threads, shape.shared_bytes
                )
            }
        }
    }
}

/// A layout and the microseconds of a trip round each loop, or why the plan is not possible.
pub type Verdict = Result<(Layout, f64), String>;
