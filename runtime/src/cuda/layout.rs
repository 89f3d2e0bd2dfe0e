//! What the planner decides.

use std::fmt::{self, Display};

use super::driver::graph::Grid;
use super::kernels::Loaded;
use crate::Plan;

/// How a launch is to run.
pub enum Layout {
    Graph(GraphLayout),
    Resident { loaded: Loaded, grid: Grid, turns: usize },
}

pub struct GraphLayout {
    pub overlapped: bool,
    pub bundled: bool,
    /// The kernel of each stage that has one.
    pub stages: Vec<Option<(Loaded, Grid)>>,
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
            Self::Resident { grid, .. } if grid.blocks == 1 => Plan::Block,
            Self::Resident { .. } => Plan::Resident,
        }
    }
}

impl Display for Layout {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Graph(GraphLayout { stages, copies, .. }) => {
                let grids: Vec<_> = stages.iter().flatten().map(|(_, grid)| grid).collect();
                let blocks = grids.iter().map(|grid| grid.blocks).max().unwrap_or_default();
                write!(
                    to,
                    "{} kernels of up to {blocks} blocks, up to {copies} trips in a WHILE body",
                    grids.len()
                )
            }
            Self::Resident { grid, turns: 0, .. } => {
                write!(to, "{} blocks of {} threads", grid.blocks, grid.threads)
            }
            Self::Resident { grid, turns, .. } => {
                write!(
                    to,
                    "{} blocks of {} threads with {turns} items each, {} bytes of shared memory",
                    grid.blocks, grid.threads, grid.shared_bytes
                )
            }
        }
    }
}
