//! Sub-devices: green contexts, each with some of a GPU's multiprocessors.

#![expect(unsafe_code, reason = "the driver is a C library")]

use std::error::Error;
use std::ptr::null_mut;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::card::Card;
use super::driver::sys::{self, RESOURCE_MULTIPROCESSORS, Resource};
use super::driver::{self, Context, Handle, Status, call, check, fetch, status};
use crate::error::Result;
use crate::plan::model::Feature;

pub struct Partition {
    pub multiprocessors: usize,
    green: Handle,
    /// A green context may be current on one thread at a time.
    context: Mutex<Context>,
    _parent: Option<Arc<Self>>,
}

impl Partition {
    /// Divides a GPU, or `parent`, into `parts` that are as large as the driver allows.
    pub fn split(
        ordinal: usize,
        parent: Option<&Arc<Self>>,
        parts: usize,
    ) -> Result<Vec<Self>, Box<dyn Error>> {
        let card = Card::open(ordinal)?;
        card.features.require(Feature::Partitions)?;
        let _current = card.context.enter()?;
        // SAFETY: the driver is told how many resources there is room for.
        unsafe {
            let mut whole = Resource::default();
            match parent.map(|parent| (parent.green, parent.context.lock())) {
                Some((green, _unused)) => {
                    call!(cuGreenCtxGetDevResource(green, &mut whole, RESOURCE_MULTIPROCESSORS))?
                }
                None => call!(cuDeviceGetDevResource(
                    card.device.0,
                    &mut whole,
                    RESOURCE_MULTIPROCESSORS
                ))?,
            }
            let mut pieces = vec![Resource::default(); parts];
            // The driver rounds a size up to one that it can make, which may leave too few parts.
            for size in (1..=whole.multiprocessors / parts as u32).rev() {
                let mut made = parts as u32;
                let split = status!(cuDevSmResourceSplitByCount(
                    pieces.as_mut_ptr(),
                    &mut made,
                    &whole,
                    null_mut(),
                    0,
                    size
                ));
                let is_refused =
                    matches!(split, Status::INVALID_RESOURCE_CONFIGURATION | Status::INVALID_VALUE);
                if !is_refused
                    && check("cuDevSmResourceSplitByCount", split).map(|()| made)? == parts as u32
                {
                    return pieces
                        .iter_mut()
                        .map(|piece| Ok(Self::new(card, piece, parent)?))
                        .collect();
                }
            }
        }
        Err("the driver cannot make parts so small".into())
    }

    /// # Safety
    /// `piece` is a set of the card's multiprocessors.
    unsafe fn new(card: &Card, piece: &mut Resource, parent: Option<&Arc<Self>>) -> Result<Self> {
        // SAFETY: the caller vouches for the resource.
        unsafe {
            let description = fetch!(cuDevResourceGenerateDesc(piece, 1))?;
            let green = fetch!(cuGreenCtxCreate(
                description,
                card.device.0,
                sys::GREEN_CTX_DEFAULT_STREAM
            ))?;
            let mut partition = Self {
                multiprocessors: piece.multiprocessors as usize,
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
    _entered: driver::Current,
    /// Last, since a green context must have been left before another thread enters it.
    _turn: Option<MutexGuard<'a, Context>>,
}

impl Scope {
    pub fn enter(&self) -> Result<Current<'_>> {
        let turn = self.partition.as_ref().map(|partition| partition.context.lock());
        let context = turn.as_deref().copied().unwrap_or(self.card.context);
        Ok(Current { context, _entered: context.enter()?, _turn: turn })
    }
}
