//! The commands that only move or set memory.

#![expect(unsafe_code, reason = "copies between raw addresses")]

use std::sync::Arc;

use super::backend::{Backend, with_room};
use super::job::{self, Job};
use super::memory::{Access, Location, Place, Storage};
use super::pools;
use super::task::Task;
use crate::error::{Mismatch, Result};

/// A fill starts from about this many bytes made on the host, and doubles them.
const SEED_BYTES: usize = 1 << 16;

pub enum MemoryOperation<'a> {
    Copy { from: &'a Arc<Storage>, to: &'a Arc<Storage>, unequal_shapes: Option<Mismatch> },
    Fill { to: &'a Arc<Storage>, element: Vec<u8> },
    Prefetch(&'a Arc<Storage>),
    UpdateHost(&'a Arc<Storage>),
}

impl MemoryOperation<'_> {
    pub fn buffers(&self) -> impl Iterator<Item = &Arc<Storage>> {
        let (first, second) = match *self {
            Self::Copy { from, to, .. } => (from, Some(to)),
            Self::Fill { to: only, .. } | Self::Prefetch(only) | Self::UpdateHost(only) => {
                (only, None)
            }
        };
        [first].into_iter().chain(second)
    }

    pub fn submit(&self, backend: &dyn Backend, mut job: Job, task: &Arc<Task>) -> Result<()> {
        let pool = pools::service()?.clone();
        let mut locate = |storage: &Arc<Storage>, place, access| {
            with_room(backend, || storage.locate(place, access, &mut job))
        };
        let work: Box<dyn FnOnce() -> Result<()> + Send> = match *self {
            Self::Copy { from, to, .. } if from.len != to.len => {
                return Err(Mismatch::CopyLengths { from: from.len, to: to.len }.into());
            }
            Self::Copy { unequal_shapes: Some(ref mismatch), .. } => {
                return Err(mismatch.clone().into());
            }
            Self::Copy { from, to, .. } => {
                let place = if to.is_pinned() { Place::Host } else { backend.place() };
                let (source, destination) = (
                    locate(from, from.nearest(place), Access::Read)?,
                    locate(to, place, Access::Overwrite)?,
                );
                from.commit(source.place, Access::Read, task);
                to.commit(place, Access::Overwrite, task);
                let bytes = to.bytes();
                // SAFETY: the job holds both buffers, and has waited for whatever conflicts.
                Box::new(move || unsafe { destination.copy_from(source, bytes) })
            }
            Self::Fill { to, ref element } => {
                let (destination, bytes) =
                    (locate(to, backend.place(), Access::Overwrite)?, to.bytes());
                to.commit(destination.place, Access::Overwrite, task);
                let seed = element.repeat(SEED_BYTES.div_ceil(element.len().max(1)).min(to.len));
                // SAFETY: as above, and the seed is no longer than the buffer.
                Box::new(move || unsafe { fill(destination, bytes, &seed) })
            }
            Self::Prefetch(storage) => {
                locate(storage, backend.place(), Access::Read).map(|_| Box::new(|| Ok(())))?
            }
            Self::UpdateHost(storage) => {
                locate(storage, Place::Host, Access::Read).map(|_| Box::new(|| Ok(())))?
            }
        };
        job.run(task.clone(), job::transfer(work, pool));
        Ok(())
    }
}

/// # Safety
/// As for [`Location::copy_from`], and `seed` is at most `bytes` long.
unsafe fn fill(to: Location, bytes: usize, seed: &[u8]) -> Result<()> {
    // SAFETY: each copy stays inside the buffer, and reads only what earlier ones wrote.
    unsafe {
        to.copy_from(Location::on_host(seed.as_ptr().expose_provenance()), seed.len())?;
        let mut done = seed.len();
        while done < bytes {
            let more = done.min(bytes - done);
            Location { address: to.address + done, poison: 0, ..to }.copy_from(to, more)?;
            done += more;
        }
    }
    Ok(())
}
