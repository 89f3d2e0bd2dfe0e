//! Finding GPUs, and dividing them.

use std::any::Any;
use std::error::Error;
use std::sync::Arc;

use super::card::Card;
use super::driver::{self, Attribute};
use super::features;
use super::gpu::Gpu;
use super::partition::{Partition, Scope};
use crate::backend::Adapter;
use crate::error::Result;
use crate::properties::{DeviceKind, Properties};
use crate::submit::Backend;

const OLDEST_ARCHITECTURE: usize = 7;
/// The driver has no attribute for this. NVIDIA documents it for every discrete GPU from sm_70 on.
const RESIDENT_KERNELS: usize = 128;

/// A GPU, or a part of one.
struct Found {
    properties: Properties,
    partition: Option<Arc<Partition>>,
}

/// The usable GPUs, or why there are none.
pub fn discover() -> Result<Vec<Box<dyn Adapter>>, String> {
    let mut reason = "the driver reports no GPU".to_owned();
    let found = (0..driver::initialise()?)
        .filter_map(|ordinal| describe(ordinal).map_err(|error| reason = error.to_string()).ok());
    let found: Vec<_> =
        found.map(|properties| Box::new(Found { properties, partition: None }) as _).collect();
    if found.is_empty() { Err(reason) } else { Ok(found) }
}

fn describe(index: usize) -> Result<Properties, Box<dyn Error>> {
    let device = driver::Device::get(index)?;
    let name = device.name()?;
    if device.attribute(Attribute::Major)? < OLDEST_ARCHITECTURE {
        return Err(format!("the {name} is older than sm_70").into());
    }
    if device.attribute(Attribute::HasMemoryPools)? == 0 {
        return Err(format!("the driver offers no memory pools on the {name}").into());
    }
    let multiprocessors = device.attribute(Attribute::Multiprocessors)?;
    Ok(Properties {
        name,
        kind: DeviceKind::Gpu,
        index,
        uuid: Some(device.uuid()?),
        memory: device.memory()? as u64,
        multiprocessors,
        resident_blocks: multiprocessors * device.attribute(Attribute::BlocksPerMultiprocessor)?,
        resident_kernels: RESIDENT_KERNELS,
        shared_allocations: device.attribute(Attribute::SharesManagedMemory)? != 0,
        driver: Some(driver::version()?.to_string()),
        lacks: features::of(device)?.reasons(),
    })
}

impl Adapter for Found {
    fn properties(&self) -> &Properties {
        &self.properties
    }

    fn start(&self) -> Result<Arc<dyn Backend>> {
        let scope =
            Scope { card: Card::open(self.properties.index)?, partition: self.partition.clone() };
        Ok(Arc::new(Gpu::new(scope, self.properties.multiprocessors)?))
    }

    fn divide(&self, names: Vec<String>) -> Result<Vec<Box<dyn Adapter>>, Box<dyn Error>> {
        let whole = &self.properties;
        let partitions = Partition::split(whole.index, self.partition.as_ref(), names.len())?;
        let parts = partitions.into_iter().zip(names).map(|(partition, name)| {
            let multiprocessors = partition.multiprocessors;
            let resident_blocks = whole.resident_blocks / whole.multiprocessors * multiprocessors;
            let properties = Properties { name, multiprocessors, resident_blocks, ..whole.clone() };
            Box::new(Self { properties, partition: Some(Arc::new(partition)) }) as _
        });
        Ok(parts.collect())
    }

    fn enter(&self) -> Result<Box<dyn Any>> {
        Ok(Box::new(Card::open(self.properties.index)?.context.enter()?))
    }
}
