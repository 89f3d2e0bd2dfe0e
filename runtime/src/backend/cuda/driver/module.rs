//! Modules and their kernels.

use std::ffi::{CString, c_void};
use std::ptr::{self, null_mut};

use super::{Context, Handle, Stream, call, fetch, status, sys, text};
use crate::error::{Error, Result};

pub struct Module {
    handle: Handle,
    /// A context of its GPU, in which to unload it.
    context: Context,
}

impl Module {
    /// Loads what `ptxas` made.
    pub fn native(cubin: &[u8], context: Context) -> Result<Self> {
        let aligned: Vec<u64> = bytemuck::pod_collect_to_vec(cubin);
        // SAFETY: the build step wrote a whole file, which the driver copies.
        unsafe {
            fetch!(cuModuleLoadData(aligned.as_ptr().cast())).map(|handle| Self { handle, context })
        }
    }

    pub fn compile(ptx: &str, context: Context) -> Result<Self> {
        let mut log = [0u8; 2048];
        let mut options = [
            sys::JIT_ERROR_LOG_BUFFER,
            sys::JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            sys::JIT_GENERATE_LINE_INFO,
        ];
        let mut values: [*mut c_void; 3] = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(log.len()),
            ptr::without_provenance_mut(1),
        ];
        let ptx = c_string(ptx);
        // SAFETY: the text ends in a zero, and the options match their values.
        let loaded = unsafe {
            fetch!(cuModuleLoadDataEx(
                ptx.as_ptr().cast(),
                options.len() as u32,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        };
        loaded.map(|handle| Self { handle, context }).map_err(|error| match error {
            Error::Lost(_) => error,
            _ => Error::System {
                call: "compiling PTX",
                message: format!("{error}\n{}", text(&log)).trim().into(),
            },
        })
    }

    /// Finds a kernel and loads it now, whatever `CUDA_MODULE_LOADING` says. It is valid while the
    /// module is.
    pub fn kernel(&self, name: &str) -> Result<Function> {
        // SAFETY: the module is valid, and the name ends in a zero.
        unsafe { fetch!(cuModuleGetFunction(self.handle, c_string(name).as_ptr())).map(Function) }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let _current = self.context.enter();
        // SAFETY: whatever uses its kernels keeps the module alive.
        unsafe { status!(cuModuleUnload(self.handle)) };
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("the build step writes no zeros")
}

#[derive(Clone, Copy)]
pub struct Function(pub(super) Handle);

impl Function {
    /// Lets a block have all the `bytes` of shared memory that the GPU offers, and returns how many
    /// are not taken by the kernel's own variables.
    pub fn allow_shared_memory(self, bytes: usize) -> Result<usize> {
        // SAFETY: the function is valid.
        unsafe {
            let left = bytes as i32
                - fetch!(cuFuncGetAttribute(sys::FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, self.0))?;
            call!(cuFuncSetAttribute(
                self.0,
                sys::FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                left
            ))?;
            Ok(left as usize)
        }
    }

    /// What the kernel's own variables and spilt registers take of a thread's stack.
    pub fn frame_bytes(self) -> Result<usize> {
        // SAFETY: the function is valid.
        unsafe {
            fetch!(cuFuncGetAttribute(sys::FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, self.0))
                .map(|bytes| bytes as usize)
        }
    }

    /// How many blocks fit on a multiprocessor at once.
    pub fn blocks_per_multiprocessor(self, threads: u32, shared_bytes: u32) -> Result<usize> {
        // SAFETY: the function is valid.
        unsafe {
            fetch!(cuOccupancyMaxActiveBlocksPerMultiprocessor(
                self.0,
                threads as i32,
                shared_bytes as usize
            ))
            .map(|blocks| blocks as usize)
        }
    }

    /// Runs one thread of the kernel, and waits for it.
    ///
    /// # Safety
    /// `parameter` is what the kernel expects.
    pub unsafe fn run_alone<T>(self, parameter: T) -> Result<()> {
        let (parameters, stream) = ([(&raw const parameter).cast()], Stream::new()?);
        // SAFETY: the caller vouches for the parameter.
        unsafe {
            call!(cuLaunchKernel(
                self.0,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                stream.0,
                parameters.as_ptr(),
                null_mut()
            ))?
        };
        stream.finish()
    }
}
