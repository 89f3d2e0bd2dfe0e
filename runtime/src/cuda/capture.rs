//! Foreign steps, captured from a stream as graphs of their own.

#![expect(unsafe_code, reason = "the driver is a C library")]

use std::ptr::{null, null_mut};

use cudarc::driver::sys::{self, CUgraphNodeType::*};

use super::driver::{Stream, call, fetch, status};
use super::nodes::{Body, Node};
use crate::Result;

pub struct Captured {
    graph: sys::CUgraph,
    /// Whether it has only nodes that the body of a WHILE node may hold.
    pub fits_in_a_loop: bool,
}

impl Captured {
    /// What `enqueue` puts on the stream that it is given.
    pub fn new(enqueue: impl FnOnce(*mut std::ffi::c_void) -> Result<()>) -> Result<Self> {
        let (stream, mut graph) = (Stream::new()?, null_mut());
        // SAFETY: the stream is this function's, and the driver is told how many nodes there is room for.
        unsafe {
            // A library may allocate and load kernels on its first call.
            call!(cuStreamBeginCapture_v2(
                stream.0,
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED
            ))?;
            let enqueued = enqueue(stream.0.cast());
            let ended = call!(cuStreamEndCapture(stream.0, &mut graph));
            let mut captured = Self { graph, fits_in_a_loop: true };
            enqueued.and(ended)?;
            let mut count = 0;
            call!(cuGraphGetNodes(graph, null_mut(), &mut count))?;
            let mut nodes = vec![null_mut(); count];
            if count > 0 {
                call!(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count))?;
            }
            for node in nodes {
                let mut kind = CU_GRAPH_NODE_TYPE_EMPTY;
                call!(cuGraphNodeGetType(node, &mut kind))?;
                captured.fits_in_a_loop &= matches!(
                    kind,
                    CU_GRAPH_NODE_TYPE_KERNEL
                        | CU_GRAPH_NODE_TYPE_MEMCPY
                        | CU_GRAPH_NODE_TYPE_MEMSET
                        | CU_GRAPH_NODE_TYPE_EMPTY
                );
                if matches!(kind, CU_GRAPH_NODE_TYPE_MEM_ALLOC | CU_GRAPH_NODE_TYPE_MEM_FREE) {
                    return Err(crate::Error::Foreign(
                        "a foreign step allocates on its stream, which a graph inside another cannot: give the library a workspace".into(),
                    ));
                }
            }
            Ok(captured)
        }
    }

    /// Adds a copy of it to `body`, as one node.
    pub fn add_to(&self, body: Body) -> Result<Node> {
        // SAFETY: both graphs are valid.
        unsafe { fetch!(cuGraphAddChildGraphNode(body.0, null(), 0, self.graph)).map(Node) }
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        if !self.graph.is_null() {
            // SAFETY: the handle is not used again.
            unsafe { status!(cuGraphDestroy(self.graph)) };
        }
    }
}
