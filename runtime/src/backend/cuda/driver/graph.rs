//! Graphs and their nodes.

use std::ptr::null;

use super::sys::{self, ConditionalNode, EdgeData, KernelNode, LaunchAttribute};
use super::{Context, Function, Handle, Stream, call, fetch, status};
use crate::error::Result;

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
    fn described<T>(&self, parameter: &[u8], call: impl FnOnce(&KernelNode) -> T) -> T {
        call(&KernelNode {
            function: self.function.0,
            grid: [self.blocks, 1, 1],
            block: [self.threads, 1, 1],
            shared_bytes: self.shared_bytes,
            parameters: &parameter.as_ptr(),
            unused: [0; 3],
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Node(pub(super) Handle);

/// The top level of a [`Graph`], or the body of one of its loops.
#[derive(Clone, Copy)]
pub struct Body(pub(super) Handle);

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
        // SAFETY: each pointer is to one element, and the nodes are of this graph.
        unsafe {
            match programmatic {
                true => call!(cuGraphAddDependencies_v2(
                    self.0,
                    &from.0,
                    &to.0,
                    &EdgeData::PROGRAMMATIC,
                    1
                )),
                false => call!(cuGraphAddDependencies(self.0, &from.0, &to.0, 1)),
            }
        }
    }

    /// Adds a WHILE node, and returns it with its body and the handle that decides it.
    pub fn add_while(self, context: Context) -> Result<(Node, Self, u64)> {
        // SAFETY: the graph is valid, and the driver fills in one body.
        unsafe {
            let handle = fetch!(cuGraphConditionalHandleCreate(self.0, context.0, 0, 0))?;
            let mut parameters = ConditionalNode {
                node_type: [sys::NODE_CONDITIONAL, 0, 0, 0],
                handle,
                condition_type: sys::CONDITION_WHILE,
                size: 1,
                bodies: null(),
                context: context.0,
                unused: [0; _],
            };
            let node = fetch!(cuGraphAddNode_v2(self.0, null(), null(), 0, &mut parameters))?;
            Ok((Node(node), Self(*parameters.bodies), handle))
        }
    }
}

impl Node {
    /// Makes the driver start all of the kernel's blocks together, or refuse.
    pub fn make_cooperative(self) -> Result<()> {
        let mut value = LaunchAttribute([0; _]);
        value.0[0] = 1;
        // SAFETY: the node is a kernel's.
        unsafe {
            call!(cuGraphKernelNodeSetAttribute(self.0, sys::LAUNCH_ATTRIBUTE_COOPERATIVE, &value))
        }
    }
}

pub struct Graph {
    pub top: Body,
    executable: Handle,
}

impl Graph {
    pub fn new() -> Result<Self> {
        // SAFETY: takes only flags.
        Ok(Self { top: Body(unsafe { fetch!(cuGraphCreate(0)) }?), executable: Handle::default() })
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
            if self.executable != Handle::default() {
                status!(cuGraphExecDestroy(self.executable));
            }
            status!(cuGraphDestroy(self.top.0));
        }
    }
}
