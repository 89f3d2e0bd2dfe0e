//! The applications' groups, and what else of them runs on the device.

pub mod babelstream;
pub mod multigrid;
pub mod npb_cg;
pub mod npb_ep;
pub mod npb_mg;
pub mod npb_random;
pub mod wave;
