//! The two kinds of device. Nothing outside names either, but to find them.

pub mod cpu;
pub mod cuda;

use std::any::Any;
use std::sync::Arc;

use crate::error::Result;
use crate::properties::Properties;
use crate::submit::Backend;

/// A device that has been found, and perhaps not started.
pub trait Adapter: Send + Sync {
    fn properties(&self) -> &Properties;

    fn start(&self) -> Result<Arc<dyn Backend>>;

    /// An equal part for each of `names`.
    fn divide(
        &self,
        names: Vec<String>,
    ) -> Result<Vec<Box<dyn Adapter>>, Box<dyn std::error::Error>>;

    /// Makes its context current, if it has one, until the result is dropped.
    fn enter(&self) -> Result<Box<dyn Any>> {
        Ok(Box::new(()))
    }
}
