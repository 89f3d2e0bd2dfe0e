//! A physical GPU, and its contexts.

use std::marker::PhantomData;

use super::sys::LIMIT_STACK_SIZE;
use super::{Attribute, Handle, call, fetch, status, text};
use crate::error::Result;

/// Its methods need no context.
#[derive(Clone, Copy)]
pub struct Device(pub i32);

impl Device {
    pub fn get(ordinal: usize) -> Result<Self> {
        // SAFETY: takes only a number.
        unsafe { fetch!(cuDeviceGet(ordinal as i32)).map(Self) }
    }

    pub fn attribute(self, attribute: Attribute) -> Result<usize> {
        // SAFETY: the device is valid.
        unsafe { fetch!(cuDeviceGetAttribute(attribute, self.0)).map(|value| value as usize) }
    }

    pub fn memory(self) -> Result<usize> {
        // SAFETY: the device is valid.
        unsafe { fetch!(cuDeviceTotalMem_v2(self.0)) }
    }

    pub fn name(self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the length is the array's.
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, self.0))? };
        Ok(text(&name))
    }

    pub fn uuid(self) -> Result<[u8; 16]> {
        // SAFETY: the device is valid.
        unsafe { fetch!(cuDeviceGetUuid_v2(self.0)) }
    }

    /// The context that the CUDA runtime and other libraries use too. It is never released.
    pub fn primary_context(self) -> Result<Context> {
        // SAFETY: the device is valid.
        unsafe { fetch!(cuDevicePrimaryCtxRetain(self.0)).map(Context) }
    }
}

#[derive(Clone, Copy)]
pub struct Context(pub Handle);

/// Gives a thread its own context back when it is dropped.
#[must_use]
pub struct Current {
    earlier: Handle,
    on_this_thread: PhantomData<*const ()>,
}

impl Context {
    /// Makes the context current on this thread.
    pub fn enter(self) -> Result<Current> {
        // SAFETY: a context outlives everything that holds its handle.
        unsafe {
            let current =
                Current { earlier: fetch!(cuCtxGetCurrent())?, on_this_thread: PhantomData };
            call!(cuCtxSetCurrent(self.0)).map(|()| current)
        }
    }

    /// Gives each thread a stack of at least `bytes`. Needs no context.
    pub fn reserve_stack(self, bytes: usize) -> Result<()> {
        static CHANGING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let (_alone, _current) = (CHANGING.lock(), self.enter()?);
        // SAFETY: takes only numbers.
        unsafe {
            match fetch!(cuCtxGetLimit(LIMIT_STACK_SIZE))? < bytes {
                true => call!(cuCtxSetLimit(LIMIT_STACK_SIZE, bytes)),
                false => Ok(()),
            }
        }
    }
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: it is null, or a context that its owner has kept current on this thread.
        unsafe { status!(cuCtxSetCurrent(self.earlier)) };
    }
}
