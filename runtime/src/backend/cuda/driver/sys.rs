//! The part of the driver's C interface that Warpweft uses, found at run time.
//!
//! A status is a plain number, so one that is newer than this file is harmless, and a function that
//! the driver lacks gives an error when it is called.

#![expect(non_snake_case, reason = "the driver's own names")]

use std::ffi::{c_char, c_void};
use std::sync::LazyLock;

use libloading::Library;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub u32);

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const INVALID_VALUE: Self = Self(1);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const DEINITIALIZED: Self = Self(4);
    pub const NOT_READY: Self = Self(600);
    pub const INVALID_RESOURCE_CONFIGURATION: Self = Self(915);
    /// No driver's: the function is not in the library.
    pub const MISSING: Self = Self(u32::MAX);

    /// After one of these, every call in the context gives it again.
    pub fn is_sticky(self) -> bool {
        matches!(self.0, 214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721)
    }
}

/// A context, a stream, a module, a graph or any other of the driver's objects.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub struct Handle(pub usize);

#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Attribute {
    Multiprocessors = 16,
    HasWatchdog = 17,
    MemoryKilohertz = 36,
    MemoryBusBits = 37,
    CacheBytes = 38,
    Major = 75,
    Minor = 76,
    SharesManagedMemory = 89,
    CanCooperate = 95,
    MostSharedBytes = 97,
    BlocksPerMultiprocessor = 106,
    HasMemoryPools = 115,
    IsUnderMps = 133,
}

pub const STREAM_NON_BLOCKING: u32 = 1;
pub const EVENT_DISABLE_TIMING: u32 = 2;
pub const CAPTURE_MODE_RELAXED: u32 = 2;
pub const LIMIT_STACK_SIZE: u32 = 0;
pub const HOST_ALLOC_PORTABLE_AND_MAPPED: u32 = 3;
pub const MEM_ATTACH_GLOBAL: u32 = 1;
pub const MEMORY_TYPE_ARRAY: u32 = 3;
pub const MEMORY_TYPE_HOST: u32 = 1;
pub const POINTER_ATTRIBUTE_MEMORY_TYPE: u32 = 2;
pub const FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: u32 = 1;
pub const FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: u32 = 3;
pub const FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
pub const LAUNCH_ATTRIBUTE_COOPERATIVE: u32 = 2;
pub const JIT_ERROR_LOG_BUFFER: u32 = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: u32 = 6;
pub const JIT_GENERATE_LINE_INFO: u32 = 13;
pub const NODE_KERNEL: u32 = 0;
pub const NODE_MEMCPY: u32 = 1;
pub const NODE_MEMSET: u32 = 2;
pub const NODE_EMPTY: u32 = 5;
pub const NODE_MEM_ALLOC: u32 = 10;
pub const NODE_MEM_FREE: u32 = 11;
pub const NODE_CONDITIONAL: u32 = 13;
pub const CONDITION_WHILE: u32 = 1;
pub const RESOURCE_MULTIPROCESSORS: u32 = 1;
pub const GREEN_CTX_DEFAULT_STREAM: u32 = 1;

/// `CUDA_KERNEL_NODE_PARAMS_v2`
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub parameters: *const *const u8,
    pub unused: [usize; 3],
}

/// `CUgraphEdgeData`: the ports at either end, and the type.
#[repr(C)]
pub struct EdgeData([u8; 8]);

impl EdgeData {
    pub const PROGRAMMATIC: Self = Self([1, 0, 1, 0, 0, 0, 0, 0]);
}

/// `CUgraphNodeParams`, for a conditional node.
#[repr(C)]
pub struct ConditionalNode {
    pub node_type: [u32; 4],
    pub handle: u64,
    pub condition_type: u32,
    pub size: u32,
    pub bodies: *const Handle,
    pub context: Handle,
    pub unused: [u64; 26],
}

/// `CUlaunchAttributeValue`
#[repr(C, align(8))]
pub struct LaunchAttribute(pub [u32; 16]);

/// `CUmemAccessDesc`
#[repr(C)]
pub struct Access([u32; 3]);

impl Access {
    pub fn read_and_write_by(ordinal: usize) -> Self {
        Self([1, ordinal as u32, 3])
    }
}

/// `CUdevResource`
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub struct Resource {
    internal: [u32; 24],
    pub multiprocessors: u32,
    rest: [u32; 11],
}

/// One end of a `CUDA_MEMCPY3D`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CopyEnd {
    position: [usize; 4],
    pub memory_type: u32,
    pub host: usize,
    pub device: usize,
    rest: [usize; 4],
}

/// `CUDA_MEMCPY3D`
#[derive(Default)]
#[repr(C)]
pub struct CopyNode {
    pub ends: [CopyEnd; 2],
    extent: [usize; 3],
}

macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        struct Functions {
            $($name: Option<unsafe extern "system" fn($($type),*) -> Status>,)*
        }

        impl Functions {
            fn find(library: &'static Library) -> Self {
                // SAFETY: each has the type that the driver's header gives it, and the library stays loaded.
                unsafe { Self { $($name: library.get(stringify!($name)).ok().map(|found| *found),)* } }
            }
        }

        $(
            #[allow(clippy::too_many_arguments, reason = "the driver's own")]
            pub unsafe fn $name($($parameter: $type),*) -> Status {
                match FUNCTIONS.as_ref().and_then(|functions| functions.$name) {
                    // SAFETY: the caller vouches for the arguments.
                    Some(function) => unsafe { function($($parameter),*) },
                    None => Status::MISSING,
                }
            }
        )*
    };
}

static FUNCTIONS: LazyLock<Option<Functions>> = LazyLock::new(|| {
    // SAFETY: loading the driver runs only its own initialisers.
    let library =
        unsafe { Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" }) };
    library.ok().map(|library| Functions::find(Box::leak(library.into())))
});

pub fn is_installed() -> bool {
    FUNCTIONS.is_some()
}

functions! {
    cuGetErrorName(status: Status, name: *mut *const c_char);
    cuGetErrorString(status: Status, words: *mut *const c_char);
    cuDriverGetVersion(version: *mut i32);
    cuInit(flags: u32);

    cuDeviceGetCount(count: *mut i32);
    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: Attribute, device: i32);
    cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: i32);
    cuDeviceGetName(name: *mut u8, len: i32, device: i32);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: i32);
    cuDeviceCanAccessPeer(can: *mut i32, device: i32, peer: i32);
    cuDeviceGetDefaultMemPool(pool: *mut Handle, device: i32);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);

    cuCtxGetCurrent(context: *mut Handle);
    cuCtxSetCurrent(context: Handle);
    cuCtxGetLimit(value: *mut usize, limit: u32);
    cuCtxSetLimit(limit: u32, value: usize);

    cuDeviceGetDevResource(device: i32, resource: *mut Resource, kind: u32);
    cuGreenCtxGetDevResource(green: Handle, resource: *mut Resource, kind: u32);
    cuDevSmResourceSplitByCount(parts: *mut Resource, count: *mut u32, whole: *const Resource, rest: *mut Resource, flags: u32, least: u32);
    cuDevResourceGenerateDesc(description: *mut Handle, resources: *mut Resource, count: u32);
    cuGreenCtxCreate(green: *mut Handle, description: Handle, device: i32, flags: u32);
    cuGreenCtxDestroy(green: Handle);
    cuCtxFromGreenCtx(context: *mut Handle, green: Handle);

    cuMemAllocAsync(address: *mut usize, bytes: usize, stream: Handle);
    cuMemFreeAsync(address: usize, stream: Handle);
    cuMemAllocManaged(address: *mut usize, bytes: usize, flags: u32);
    cuMemFree_v2(address: usize);
    cuMemHostAlloc(address: *mut usize, bytes: usize, flags: u32);
    cuMemFreeHost(address: usize);
    cuMemPoolSetAccess(pool: Handle, access: *const Access, count: usize);
    cuMemPrefetchAsync(address: usize, bytes: usize, device: i32, stream: Handle);
    cuMemcpyAsync(to: usize, from: usize, bytes: usize, stream: Handle);
    cuMemcpyHtoDAsync_v2(to: usize, from: *const c_void, bytes: usize, stream: Handle);
    cuMemsetD8Async(address: usize, value: u8, bytes: usize, stream: Handle);
    cuPointerGetAttribute(value: *mut u32, attribute: u32, address: usize);

    cuStreamCreate(stream: *mut Handle, flags: u32);
    cuStreamDestroy_v2(stream: Handle);
    cuStreamQuery(stream: Handle);
    cuStreamSynchronize(stream: Handle);
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    cuStreamBeginCapture_v2(stream: Handle, mode: u32);
    cuStreamEndCapture(stream: Handle, graph: *mut Handle);
    cuEventCreate(event: *mut Handle, flags: u32);
    cuEventDestroy_v2(event: Handle);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventSynchronize(event: Handle);

    cuModuleLoadData(module: *mut Handle, image: *const c_void);
    cuModuleLoadDataEx(module: *mut Handle, image: *const c_void, count: u32, options: *mut u32, values: *mut *mut c_void);
    cuModuleUnload(module: Handle);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuFuncGetAttribute(value: *mut i32, attribute: u32, function: Handle);
    cuFuncSetAttribute(function: Handle, attribute: u32, value: i32);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut i32, function: Handle, threads: i32, shared_bytes: usize);
    cuLaunchKernel(function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, shared_bytes: u32, stream: Handle, parameters: *const *const u8, extra: *mut *mut c_void);

    cuGraphCreate(graph: *mut Handle, flags: u32);
    cuGraphDestroy(graph: Handle);
    cuGraphAddKernelNode_v2(node: *mut Handle, graph: Handle, after: *const Handle, count: usize, kernel: *const KernelNode);
    cuGraphAddChildGraphNode(node: *mut Handle, graph: Handle, after: *const Handle, count: usize, child: Handle);
    cuGraphAddNode_v2(node: *mut Handle, graph: Handle, after: *const Handle, edges: *const EdgeData, count: usize, parameters: *mut ConditionalNode);
    cuGraphAddDependencies(graph: Handle, from: *const Handle, to: *const Handle, count: usize);
    cuGraphAddDependencies_v2(graph: Handle, from: *const Handle, to: *const Handle, edges: *const EdgeData, count: usize);
    cuGraphConditionalHandleCreate(handle: *mut u64, graph: Handle, context: Handle, default: u32, flags: u32);
    cuGraphKernelNodeSetAttribute(node: Handle, attribute: u32, value: *const LaunchAttribute);
    cuGraphGetNodes(graph: Handle, nodes: *mut Handle, count: *mut usize);
    cuGraphNodeGetType(node: Handle, kind: *mut u32);
    cuGraphMemcpyNodeGetParams(node: Handle, copy: *mut CopyNode);
    cuGraphInstantiateWithFlags(executable: *mut Handle, graph: Handle, flags: u64);
    cuGraphExecKernelNodeSetParams_v2(executable: Handle, node: Handle, kernel: *const KernelNode);
    cuGraphExecDestroy(executable: Handle);
    cuGraphLaunch(executable: Handle, stream: Handle);
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use cudarc::driver::sys::{
        self as header, CUdevice_attribute::*, CUgraphNodeType::*, CUresult::*,
    };

    use super::*;

    macro_rules! assert_same {
        ($($ours:expr => $theirs:expr,)*) => { $(assert_eq!($ours as usize, $theirs as usize, stringify!($ours));)* };
    }

    /// `cudarc`'s are generated from NVIDIA's header.
    #[test]
    fn numbers_and_layouts_are_the_headers() {
        assert_same! {
            Status::INVALID_VALUE.0 => CUDA_ERROR_INVALID_VALUE,
            Status::OUT_OF_MEMORY.0 => CUDA_ERROR_OUT_OF_MEMORY,
            Status::DEINITIALIZED.0 => CUDA_ERROR_DEINITIALIZED,
            Status::NOT_READY.0 => CUDA_ERROR_NOT_READY,
            Status::INVALID_RESOURCE_CONFIGURATION.0 => CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION,
            Attribute::Multiprocessors => CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
            Attribute::HasWatchdog => CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT,
            Attribute::MemoryKilohertz => CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
            Attribute::MemoryBusBits => CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
            Attribute::CacheBytes => CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
            Attribute::Major => CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            Attribute::Minor => CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            Attribute::SharesManagedMemory => CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
            Attribute::CanCooperate => CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH,
            Attribute::MostSharedBytes => CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
            Attribute::BlocksPerMultiprocessor => CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR,
            Attribute::HasMemoryPools => CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
            Attribute::IsUnderMps => CU_DEVICE_ATTRIBUTE_MPS_ENABLED,
            STREAM_NON_BLOCKING => header::CUstream_flags::CU_STREAM_NON_BLOCKING,
            EVENT_DISABLE_TIMING => header::CUevent_flags::CU_EVENT_DISABLE_TIMING,
            CAPTURE_MODE_RELAXED => header::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED,
            LIMIT_STACK_SIZE => header::CUlimit::CU_LIMIT_STACK_SIZE,
            HOST_ALLOC_PORTABLE_AND_MAPPED => (header::CU_MEMHOSTALLOC_PORTABLE | header::CU_MEMHOSTALLOC_DEVICEMAP),
            MEM_ATTACH_GLOBAL => header::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL,
            MEMORY_TYPE_ARRAY => header::CUmemorytype::CU_MEMORYTYPE_ARRAY,
            MEMORY_TYPE_HOST => header::CUmemorytype::CU_MEMORYTYPE_HOST,
            POINTER_ATTRIBUTE_MEMORY_TYPE => header::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
            FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => header::CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
            FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => header::CUfunction_attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
            FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => header::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            LAUNCH_ATTRIBUTE_COOPERATIVE => header::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
            JIT_ERROR_LOG_BUFFER => header::CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            JIT_ERROR_LOG_BUFFER_SIZE_BYTES => header::CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
            JIT_GENERATE_LINE_INFO => header::CUjit_option::CU_JIT_GENERATE_LINE_INFO,
            NODE_KERNEL => CU_GRAPH_NODE_TYPE_KERNEL,
            NODE_MEMCPY => CU_GRAPH_NODE_TYPE_MEMCPY,
            NODE_MEMSET => CU_GRAPH_NODE_TYPE_MEMSET,
            NODE_EMPTY => CU_GRAPH_NODE_TYPE_EMPTY,
            NODE_MEM_ALLOC => CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            NODE_MEM_FREE => CU_GRAPH_NODE_TYPE_MEM_FREE,
            NODE_CONDITIONAL => CU_GRAPH_NODE_TYPE_CONDITIONAL,
            CONDITION_WHILE => header::CUgraphConditionalNodeType::CU_GRAPH_COND_TYPE_WHILE,
            RESOURCE_MULTIPROCESSORS => header::CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM,
            GREEN_CTX_DEFAULT_STREAM => header::CUgreenCtxCreate_flags::CU_GREEN_CTX_DEFAULT_STREAM,
            EdgeData::PROGRAMMATIC.0[0] => header::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
            EdgeData::PROGRAMMATIC.0[offset_of!(header::CUgraphEdgeData, type_)] => header::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC,
            Access::read_and_write_by(7).0[0] => header::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            Access::read_and_write_by(7).0[2] => header::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
            size_of::<KernelNode>() => size_of::<header::CUDA_KERNEL_NODE_PARAMS>(),
            offset_of!(KernelNode, parameters) => offset_of!(header::CUDA_KERNEL_NODE_PARAMS, kernelParams),
            size_of::<ConditionalNode>() => size_of::<header::CUgraphNodeParams>(),
            offset_of!(ConditionalNode, context) => (16 + offset_of!(header::CUDA_CONDITIONAL_NODE_PARAMS, ctx)),
            size_of::<LaunchAttribute>() => size_of::<header::CUlaunchAttributeValue>(),
            size_of::<Access>() => size_of::<header::CUmemAccessDesc>(),
            size_of::<Resource>() => size_of::<header::CUdevResource>(),
            offset_of!(Resource, multiprocessors) => offset_of!(header::CUdevResource, __bindgen_anon_1),
            size_of::<CopyNode>() => size_of::<header::CUDA_MEMCPY3D>(),
            (size_of::<CopyEnd>() + offset_of!(CopyEnd, device)) => offset_of!(header::CUDA_MEMCPY3D, dstDevice),
        }
        assert!(
            Status(CUDA_ERROR_ILLEGAL_ADDRESS as u32).is_sticky() && !Status::NOT_READY.is_sticky()
        );
    }
}
