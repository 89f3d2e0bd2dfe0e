//! Questions that passes ask of a function. Each answer holds until the function changes.

mod alignment;
mod dataflow;
mod flow;
mod pressure;
mod provenance;
mod termination;
mod workload;

pub use alignment::Alignments;
pub use dataflow::{Definitions, Facts};
pub use flow::{Dominators, Loop, can_return, reachable};
pub use pressure::most_live_registers;
pub use provenance::{Bounds, Provenance};
pub use termination::open_loops;
pub use workload::{depends_on_loads, is_open_ended};
