//! Owned handles over the driver's graphs and their nodes. They need a context, as `driver`'s do.

#![expect(unsafe_code, reason = "the driver is a C library")]

use std::ptr::{null, null_mut};

use cudarc::driver::sys;

use super::driver::{Context, Stream, call, fetch, status, thread_safe};
use super::module::Function;
use crate::Result;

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
pub struct Node(pub(super) sys::CUgraphNode);

/// The top level of a [`Graph`], or the body of one of its loops.
#[derive(Clone, Copy)]
pub struct Body(pub(super) sys::CUgraph);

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
            match programmatic {
                true => call!(cuGraphAddDependencies_v2(self.0, &from.0, &to.0, &early, 1)),
                false => call!(cuGraphAddDependencies(self.0, &from.0, &to.0, 1)),
            }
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
                status!(cuGraphExecDestroy(self.executable));
            }
            status!(cuGraphDestroy(self.top.0));
        }
    }
}

thread_safe!(Node, Graph);
