//! The applications' groups, and what else of them runs on the device.

pub mod babelstream;
pub mod wave;
