//! Modules and their kernels.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cudarc::driver::sys::CUDA_KERNEL_NODE_PARAMS;
use nvptx_builder::ptx::interpreter::{Kernel, Launch, Program};
use parking_lot::Mutex;

use crate::device::{
    BLOCKS_PER_MULTIPROCESSOR, SHARED_BYTES, Stream, THREADS_PER_MULTIPROCESSOR, require_context,
};
use crate::export;
use crate::graph::{self, Work};
use crate::memory::Memory;

/// The most shared memory that a kernel may declare.
const MOST_STATIC_BYTES: u64 = 48 << 10;

pub struct Module {
    program: Arc<Program>,
    /// Boxed, since their addresses are the handles.
    #[expect(clippy::vec_box, reason = "see above")]
    functions: Mutex<Vec<Box<Function>>>,
}

pub struct Function {
    program: Arc<Program>,
    kernel: Kernel,
}

impl Module {
    fn function(&self, name: &str) -> Result<*const Function> {
        let program = self.program.clone();
        let kernel =
            program.kernel(name).with_context(|| format!("there is no kernel `{name}`"))?;
        ensure!(
            program.static_shared_bytes(kernel) <= MOST_STATIC_BYTES,
            "`{name}` has too much shared memory"
        );
        Ok(&raw const **self.functions.lock().push_mut(Function { program, kernel }.into()))
    }
}

impl Function {
    pub fn blocks_per_multiprocessor(&self, threads: usize, dynamic_bytes: usize) -> usize {
        let shared = self.program.static_shared_bytes(self.kernel) as usize + dynamic_bytes;
        (THREADS_PER_MULTIPROCESSOR / threads)
            .min(SHARED_BYTES / shared.max(1))
            .min(BLOCKS_PER_MULTIPROCESSOR)
    }
}

/// # Safety
/// The description is as the driver needs it.
pub unsafe fn launch_of(node: &CUDA_KERNEL_NODE_PARAMS) -> Result<Work> {
    // SAFETY: the caller vouches for the function, and for its parameter.
    unsafe {
        let function = &*node.func.cast::<Function>();
        let Function { program, kernel } = function;
        let bytes = program.signature(*kernel).parameters[0].bytes() as usize;
        let parameter = std::slice::from_raw_parts((*node.kernelParams).cast(), bytes).to_vec();
        let (blocks, threads, shared_bytes) = (node.gridDimX, node.blockDimX, node.sharedMemBytes);
        let each = function.blocks_per_multiprocessor(threads as usize, shared_bytes as usize);
        ensure!(each > 0, "a block does not fit on a multiprocessor");
        let launch = Launch { kernel: *kernel, blocks, threads, shared_bytes, parameter };
        Ok(Work::Kernel { program: program.clone(), launch, blocks_per_multiprocessor: each })
    }
}

export! {
    cuModuleLoadDataEx(module: *mut *mut Module, ptx: *const c_char, count: u32, options: *mut u32, values: *mut *mut c_void) {
        require_context()?;
        let program = Program::load(CStr::from_ptr(ptx).to_str()?, &mut Memory::default())?.into();
        *module = Box::into_raw(Module { program, functions: Mutex::default() }.into())
    }
    cuModuleUnload(module: *mut Module) { require_context()?; drop(Box::from_raw(module)) }
    cuModuleGetFunction(function: *mut *const Function, module: *const Module, name: *const c_char) {
        require_context()?;
        *function = (*module).function(CStr::from_ptr(name).to_str()?)?
    }
    // Only shared memory has a size here, since nothing spills.
    cuFuncGetAttribute(bytes: *mut i32, attribute: u32, function: *const Function) {
        *bytes = if attribute == 1 { (*function).program.static_shared_bytes((*function).kernel) as i32 } else { 0 }
    }
    cuFuncSetAttribute(function: *const Function, attribute: u32, value: i32) {}
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, function: *const Function, threads: i32, shared_bytes: usize) {
        require_context()?;
        *blocks = (*function).blocks_per_multiprocessor(threads as usize, shared_bytes) as i32
    }
    cuLaunchKernel(
        function: *mut Function, blocks: u32, grid_y: u32, grid_z: u32, threads: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: *mut Stream, parameters: *mut *mut c_void, extra: *mut *mut c_void
    ) {
        require_context()?;
        let node = CUDA_KERNEL_NODE_PARAMS {
            func: function.cast(),
            gridDimX: blocks,
            blockDimX: threads,
            sharedMemBytes: shared_bytes,
            kernelParams: parameters,
            ..std::mem::zeroed()
        };
        graph::enqueue(stream, launch_of(&node)?)?
    }
}
