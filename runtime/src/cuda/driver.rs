//! Owned handles over the CUDA driver, which is loaded at run time.
//!
//! Unless a function says otherwise, it needs a [`Context`] to be current on the thread. Errors in
//! `drop` are ignored: they mean that the context is lost, which the next real call reports.

#![expect(unsafe_code, reason = "the driver is a C library")]

use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};

pub use cudarc::driver::sys::CUdevice_attribute as Attribute;
use cudarc::driver::sys::{self, CUresult};

use crate::{Error, Result};

/// Conditional nodes, and updating the kernels inside them.
const OLDEST_DRIVER: i32 = 12040;

/// Calls the driver. The caller's `unsafe` block says why the arguments are valid.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::cuda::driver::check(stringify!($function), cudarc::driver::sys::$function($($argument),*))
    };
}
pub(super) use call;

/// Like `call!`, for a function that returns a value through its first parameter.
macro_rules! fetch {
    ($function:ident($($argument:expr),*)) => {{
        let mut value = std::mem::zeroed();
        $crate::cuda::driver::call!($function(&mut value $(, $argument)*)).map(|()| value)
    }};
}
pub(super) use fetch;

static HAS_SHUT_DOWN: AtomicBool = AtomicBool::new(false);

/// Whether the driver has been seen to be gone, as it is once the process is exiting.
pub fn has_shut_down() -> bool {
    HAS_SHUT_DOWN.load(Ordering::Relaxed)
}

pub fn check(call: &'static str, status: CUresult) -> Result<()> {
    status.result().map_err(|error| {
        HAS_SHUT_DOWN.fetch_or(status == CUresult::CUDA_ERROR_DEINITIALIZED, Ordering::Relaxed);
        let text = |text: Result<&CStr, _>| {
            text.map(CStr::to_string_lossy).unwrap_or_default().into_owned()
        };
        Error::System {
            call,
            message: format!("{} ({})", text(error.error_string()), text(error.error_name())),
        }
    })
}

/// Loads the driver and counts the GPUs, or says why there are none. Needs no context.
pub fn initialise() -> Result<usize, String> {
    // SAFETY: loading the driver runs only its own initialisers, and the calls take no pointers
    // but to locals.
    unsafe {
        if !sys::is_culib_present() {
            return Err("no NVIDIA driver is installed".into());
        }
        let version = fetch!(cuDriverGetVersion()).map_err(|error| error.to_string())?;
        if version < OLDEST_DRIVER {
            return Err(format!(
                "the NVIDIA driver supports CUDA {}.{}, and 12.4 (driver 550) is needed: update it",
                version / 1000,
                version % 1000 / 10
            ));
        }
        call!(cuInit(0))
            .and_then(|()| fetch!(cuDeviceGetCount()))
            .map(|count| count as usize)
            .map_err(|error| error.to_string())
    }
}

/// A physical GPU. Its methods need no context.
#[derive(Clone, Copy)]
pub struct Device(pub(super) sys::CUdevice);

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
        unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, self.0))? };
        Ok(text(&name))
    }

    /// The context that the CUDA runtime and other libraries use too. It is never released.
    pub fn primary_context(self) -> Result<Context> {
        // SAFETY: the device is valid.
        unsafe { fetch!(cuDevicePrimaryCtxRetain(self.0)).map(Context) }
    }
}

/// Bytes up to the first zero, as text.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or_default()).into_owned()
}

#[derive(Clone, Copy)]
pub struct Context(pub(super) sys::CUcontext);

impl Context {
    /// Makes the context current on this thread.
    pub fn enter(self) -> Result<()> {
        // SAFETY: a context outlives everything that holds its handle.
        unsafe { call!(cuCtxSetCurrent(self.0)) }
    }

    /// Gives each thread a stack of at least `bytes`, and makes the context current.
    pub fn reserve_stack(self, bytes: usize) -> Result<()> {
        static CHANGING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
        let (_alone, limit) = (CHANGING.lock(), sys::CUlimit::CU_LIMIT_STACK_SIZE);
        self.enter()?;
        // SAFETY: takes only numbers.
        unsafe {
            match fetch!(cuCtxGetLimit(limit))? < bytes {
                true => call!(cuCtxSetLimit(limit, bytes)),
                false => Ok(()),
            }
        }
    }
}

pub struct Stream(pub(super) sys::CUstream);

impl Stream {
    /// A stream of the current context, which its own calls need not be.
    pub fn new() -> Result<Self> {
        // SAFETY: takes only flags.
        unsafe {
            fetch!(cuStreamCreate(sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32)).map(Self)
        }
    }

    /// Holds later work back until the counter has reached `count`, modulo 2³².
    ///
    /// # Safety
    /// `counter` stays valid device memory, and work that is already launched will raise it.
    pub unsafe fn wait_for(&self, counter: usize, count: u32) -> Result<()> {
        let at_least = sys::CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_GEQ as u32;
        // SAFETY: the caller vouches for the counter.
        unsafe { call!(cuStreamWaitValue32_v2(self.0, counter as u64, count, at_least)) }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the stream is valid.
        unsafe { call!(cuStreamSynchronize(self.0)) }
    }

    /// Fails if the context has been lost.
    pub fn check(&self) -> Result<()> {
        // SAFETY: the stream is valid.
        match unsafe { sys::cuStreamQuery(self.0) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(()),
            status => check("the GPU", status),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again, and the driver lets queued work finish.
        unsafe { sys::cuStreamDestroy_v2(self.0) };
    }
}

pub struct Module(sys::CUmodule);

impl Module {
    pub fn load(ptx: &str) -> Result<Self> {
        use sys::CUjit_option::*;
        let mut log = [0u8; 2048];
        let mut options = [
            CU_JIT_ERROR_LOG_BUFFER,
            CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            CU_JIT_GENERATE_LINE_INFO,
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
        loaded.map(Self).map_err(|error| Error::System {
            call: "compiling PTX",
            message: format!("{error}\n{}", text(&log)),
        })
    }

    /// Finds a kernel and loads it now, whatever `CUDA_MODULE_LOADING` says. It is valid while the
    /// module is.
    pub fn kernel(&self, name: &str) -> Result<Function> {
        // SAFETY: the module is valid, and the name ends in a zero.
        unsafe {
            let function = fetch!(cuModuleGetFunction(self.0, c_string(name).as_ptr()))?;
            call!(cuFuncLoad(function))?;
            Ok(Function(function))
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: whatever uses its kernels keeps the module alive.
        unsafe { sys::cuModuleUnload(self.0) };
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("the build step writes no zeros")
}

#[derive(Clone, Copy)]
pub struct Function(pub(super) sys::CUfunction);

impl Function {
    /// The size of the kernel's one parameter.
    pub fn parameter_bytes(self) -> Result<usize> {
        let (mut offset, mut size) = (0, 0);
        // SAFETY: the function is valid.
        unsafe { call!(cuFuncGetParamInfo(self.0, 0, &mut offset, &mut size))? };
        Ok(size)
    }

    /// Lets a block have all the `bytes` of shared memory that the GPU offers, and returns how many
    /// are not taken by the kernel's own variables.
    pub fn allow_shared_memory(self, bytes: usize) -> Result<usize> {
        use sys::CUfunction_attribute::*;
        // SAFETY: the function is valid.
        unsafe {
            let left = bytes as i32
                - fetch!(cuFuncGetAttribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, self.0))?;
            call!(cuFuncSetAttribute(
                self.0,
                CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                left
            ))?;
            Ok(left as usize)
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
    pub unsafe fn run_alone(self, mut parameter: usize) -> Result<()> {
        let (mut parameters, stream) = ([(&raw mut parameter).cast()], Stream::new()?);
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
                parameters.as_mut_ptr(),
                null_mut()
            ))?
        };
        stream.finish()
    }
}

/// A kernel with the shape of its launch.
#[derive(Clone, Copy)]
pub struct Grid {
    pub function: Function,
    pub blocks: u32,
    pub threads: u32,
    pub shared_bytes: u32,
}

impl Grid {
    /// Calls `call` with the driver's description of a launch. The driver copies the parameter.
    fn described<T>(
        &self,
        parameter: &[u8],
        call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> T,
    ) -> T {
        let mut parameters = [parameter.as_ptr().cast_mut().cast()];
        call(&sys::CUDA_KERNEL_NODE_PARAMS {
            func: self.function.0,
            gridDimX: self.blocks,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: self.threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: self.shared_bytes,
            kernelParams: parameters.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Node(sys::CUgraphNode);

/// The top level of a [`Graph`], or the body of one of its loops.
#[derive(Clone, Copy)]
pub struct Body(sys::CUgraph);

impl Body {
    /// # Safety
    /// `parameter` is as large as the kernel's.
    pub unsafe fn add_kernel(self, grid: &Grid, parameter: &[u8]) -> Result<Node> {
        // SAFETY: the caller vouches for the parameter.
        grid.described(parameter, |launch| unsafe {
            fetch!(cuGraphAddKernelNode_v2(self.0, null(), 0, launch)).map(Node)
        })
    }

    /// With `programmatic`, `to` may start early, and must itself wait for `from`.
    pub fn add_edge(self, from: Node, to: Node, programmatic: bool) -> Result<()> {
        let (kind, port) = (
            sys::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC as u8,
            sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
        );
        let early =
            sys::CUgraphEdgeData { from_port: port, to_port: 0, type_: kind, reserved: [0; 5] };
        // SAFETY: each pointer is to one element, and the nodes are of this graph.
        unsafe {
            call!(cuGraphAddDependencies_v2(
                self.0,
                &from.0,
                &to.0,
                if programmatic { &early } else { null() },
                1
            ))
        }
    }

    /// Adds a WHILE node, and returns it with its body and the handle that decides it.
    pub fn add_while(self, context: Context) -> Result<(Node, Self, u64)> {
        // SAFETY: zeros are valid for the parameters, and the driver fills in one body.
        unsafe {
            let handle = fetch!(cuGraphConditionalHandleCreate(self.0, context.0, 0, 0))?;
            let mut parameters: sys::CUgraphNodeParams = std::mem::zeroed();
            parameters.type_ = sys::CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL;
            parameters.__bindgen_anon_1.conditional = sys::CUDA_CONDITIONAL_NODE_PARAMS {
                handle,
                type_: sys::CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE,
                size: 1,
                phGraph_out: null_mut(),
                ctx: context.0,
            };
            let node = fetch!(cuGraphAddNode_v2(self.0, null(), null(), 0, &mut parameters))?;
            Ok((Node(node), Self(*parameters.__bindgen_anon_1.conditional.phGraph_out), handle))
        }
    }
}

impl Node {
    /// Makes the driver start all of the kernel's blocks together, or refuse.
    pub fn make_cooperative(self) -> Result<()> {
        // SAFETY: zeros are valid for the value, and the node is a kernel's.
        unsafe {
            let mut value: sys::CUlaunchAttributeValue = std::mem::zeroed();
            value.cooperative = 1;
            call!(cuGraphKernelNodeSetAttribute(
                self.0,
                sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                &value
            ))
        }
    }
}

pub struct Graph {
    pub top: Body,
    executable: sys::CUgraphExec,
}

impl Graph {
    pub fn new() -> Result<Self> {
        // SAFETY: takes only flags.
        Ok(Self { top: Body(unsafe { fetch!(cuGraphCreate(0)) }?), executable: null_mut() })
    }

    pub fn instantiate(&mut self) -> Result<()> {
        // SAFETY: the graph is valid, and `&mut` keeps other threads from it.
        self.executable = unsafe { fetch!(cuGraphInstantiateWithFlags(self.top.0, 0)) }?;
        Ok(())
    }

    /// Changes a node's parameter for later launches.
    ///
    /// # Safety
    /// As for [`Body::add_kernel`], and `node` is of this graph.
    pub unsafe fn update(&mut self, node: Node, grid: &Grid, parameter: &[u8]) -> Result<()> {
        // SAFETY: the caller vouches for both.
        grid.described(parameter, |launch| unsafe {
            call!(cuGraphExecKernelNodeSetParams_v2(self.executable, node.0, launch))
        })
    }

    /// # Safety
    /// Every node's parameter is right, and the memory that it names stays valid and is used by
    /// nothing that conflicts until the launch ends.
    pub unsafe fn launch(&mut self, stream: &Stream) -> Result<()> {
        // SAFETY: the caller vouches for the launch.
        unsafe { call!(cuGraphLaunch(self.executable, stream.0)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handles are not used again, and the driver lets a running launch finish.
        unsafe {
            if !self.executable.is_null() {
                sys::cuGraphExecDestroy(self.executable);
            }
            sys::cuGraphDestroy(self.top.0);
        }
    }
}

macro_rules! thread_safe {
    ($($handle:ty),*) => {$(
        // SAFETY: the driver's handles work from any thread. A graph's calls, which must not
        // overlap, take `&mut`.
        unsafe impl Send for $handle {}
        // SAFETY: as above.
        unsafe impl Sync for $handle {}
    )*};
}
thread_safe!(Context, Stream, Module, Function, Node, Graph);
