//! Sub-devices: green contexts, each with some of a GPU's multiprocessors.

#![expect(unsafe_code, reason = "the driver is a C library")]

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::CUresult::{
    CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, CUDA_ERROR_INVALID_VALUE,
};
use cudarc::driver::sys::{self, CUdevResource, CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM};
use parking_lot::{Mutex, MutexGuard};

use super::Card;
use super::driver::{Context, call, check, fetch, status};
use super::features::Feature;
use crate::{Error, Result};

pub struct Partition {
    pub multiprocessors: usize,
    green: sys::CUgreenCtx,
    /// A green context may be current on one thread at a time.
    context: Mutex<Context>,
    _parent: Option<Arc<Self>>,
}

// SAFETY: the handle works from any thread, and `context` is locked while it is in use.
unsafe impl Send for Partition {}
// SAFETY: as above.
unsafe impl Sync for Partition {}

impl Partition {
    /// Divides a GPU, or `parent`, into `parts` that are as large as the driver allows.
    pub fn split(ordinal: usize, parent: Option<&Arc<Self>>, parts: usize) -> Result<Vec<Self>> {
        let card = Card::open(ordinal)?;
        card.features.require(Feature::Partitions).map_err(Error::Unsupported)?;
        card.context.enter()?;
        // SAFETY: zeros are valid resources, and the driver is told how many there is room for.
        unsafe {
            let mut whole: CUdevResource = std::mem::zeroed();
            match parent.map(|parent| (parent.green, parent.context.lock())) {
                Some((green, _unused)) => {
                    call!(cuGreenCtxGetDevResource(green, &mut whole, CU_DEV_RESOURCE_TYPE_SM))?
                }
                None => call!(cuDeviceGetDevResource(
                    card.device.0,
                    &mut whole,
                    CU_DEV_RESOURCE_TYPE_SM
                ))?,
            }
            let mut pieces = vec![std::mem::zeroed::<CUdevResource>(); parts];
            // The driver rounds a size up to one that it can make, which may leave too few parts.
            for size in (1..=whole.__bindgen_anon_1.sm.smCount / parts as u32).rev() {
                let mut made = parts as u32;
                let split = status!(cuDevSmResourceSplitByCount(
                    pieces.as_mut_ptr(),
                    &mut made,
                    &whole,
                    null_mut(),
                    0,
                    size
                ));
                let is_refused = matches!(
                    split,
                    CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION | CUDA_ERROR_INVALID_VALUE
                );
                if !is_refused
                    && check("cuDevSmResourceSplitByCount", split).map(|()| made)? == parts as u32
                {
                    return pieces.iter_mut().map(|piece| Self::new(card, piece, parent)).collect();
                }
            }
        }
        Err(Error::Unsupported("the driver cannot make parts so small".into()))
    }

    /// # Safety
    /// `piece` is a set of the card's multiprocessors.
    unsafe fn new(
        card: &Card,
        piece: &mut CUdevResource,
        parent: Option<&Arc<Self>>,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the resource.
        unsafe {
            let description = fetch!(cuDevResourceGenerateDesc(piece, 1))?;
            let green = fetch!(cuGreenCtxCreate(
                description,
                card.device.0,
                sys::CUgreenCtxCreate_flags::CU_GREEN_CTX_DEFAULT_STREAM as u32
            ))?;
            let mut partition = Self {
                multiprocessors: piece.__bindgen_anon_1.sm.smCount as usize,
                green,
                context: Mutex::new(card.context),
                _parent: parent.cloned(),
            };
            *partition.context.get_mut() = Context(fetch!(cuCtxFromGreenCtx(green))?);
            Ok(partition)
        }
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        // SAFETY: everything made in the context kept this alive, and it is current on no thread.
        unsafe { status!(cuGreenCtxDestroy(self.green)) };
    }
}

/// A whole GPU or a part of one: where streams, kernels and graphs are made.
#[derive(Clone)]
pub struct Scope {
    pub card: &'static Card,
    pub partition: Option<Arc<Partition>>,
}

/// A scope's context is current on this thread until this is dropped.
pub struct Current<'a> {
    pub context: Context,
    leave_for: Option<(Context, MutexGuard<'a, Context>)>,
}

impl Scope {
    pub fn enter(&self) -> Result<Current<'_>> {
        let green = self.partition.as_ref().map(|partition| partition.context.lock());
        let context = green.as_deref().copied().unwrap_or(self.card.context);
        context.enter()?;
        Ok(Current { context, leave_for: green.map(|guard| (self.card.context, guard)) })
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        self.leave_for.iter().for_each(|(primary, _)| _ = primary.enter());
    }
}
