//! Foreign steps, captured from a stream as graphs of their own.

use std::ffi::c_void;
use std::ptr::{self, null, null_mut};

use super::graph::{Body, Node};
use super::sys::{self, CopyEnd, CopyNode};
use super::{Handle, Status, Stream, call, fetch, status};
use crate::error::{ForeignFailure, Result};

pub struct Captured {
    graph: Handle,
    /// Whether it has only nodes that the body of a WHILE node may hold.
    pub fits_in_a_loop: bool,
}

impl Captured {
    /// What `enqueue` puts on the stream that it is given.
    pub fn new(enqueue: impl FnOnce(*mut c_void) -> Result<()>) -> Result<Self> {
        let (stream, mut captured) =
            (Stream::new()?, Self { graph: Handle::default(), fits_in_a_loop: true });
        // SAFETY: the stream is this function's, and the driver is told how many nodes there is room for.
        unsafe {
            // A library may allocate and load kernels on its first call.
            call!(cuStreamBeginCapture_v2(stream.0, sys::CAPTURE_MODE_RELAXED))?;
            let enqueued = enqueue(ptr::with_exposed_provenance_mut(stream.0.0));
            enqueued.and(call!(cuStreamEndCapture(stream.0, &mut captured.graph)))?;
            let mut count = 0;
            call!(cuGraphGetNodes(captured.graph, null_mut(), &mut count))?;
            let mut nodes = vec![Handle::default(); count];
            if count > 0 {
                call!(cuGraphGetNodes(captured.graph, nodes.as_mut_ptr(), &mut count))?;
            }
            for node in nodes {
                captured.fits_in_a_loop &= fits_in_a_loop(Node(node))?;
            }
        }
        Ok(captured)
    }

    /// Adds a copy of it to `body`, as one node.
    pub fn add_to(&self, body: Body) -> Result<Node> {
        // SAFETY: both graphs are valid.
        unsafe { fetch!(cuGraphAddChildGraphNode(body.0, null(), 0, self.graph)).map(Node) }
    }
}

fn fits_in_a_loop(node: Node) -> Result<bool> {
    let (mut kind, mut copy) = (0, CopyNode::default());
    // SAFETY: the node is valid, and is asked only for what its kind has.
    unsafe {
        call!(cuGraphNodeGetType(node.0, &mut kind))?;
        match kind {
            sys::NODE_KERNEL | sys::NODE_MEMSET | sys::NODE_EMPTY => Ok(true),
            sys::NODE_MEMCPY => call!(cuGraphMemcpyNodeGetParams(node.0, &mut copy))
                .map(|()| copy.ends.into_iter().all(is_mapped)),
            sys::NODE_MEM_ALLOC | sys::NODE_MEM_FREE => Err(ForeignFailure::Allocates.into()),
            _ => Ok(false),
        }
    }
}

/// Whether it is device or pinned memory. The driver knows nothing of pageable memory.
fn is_mapped(end: CopyEnd) -> bool {
    let (address, mut kind) =
        (if end.memory_type == sys::MEMORY_TYPE_HOST { end.host } else { end.device }, 0);
    // SAFETY: the driver only looks the address up.
    end.memory_type != sys::MEMORY_TYPE_ARRAY
        && unsafe {
            status!(cuPointerGetAttribute(&mut kind, sys::POINTER_ATTRIBUTE_MEMORY_TYPE, address))
        } == Status::SUCCESS
}

impl Drop for Captured {
    fn drop(&mut self) {
        if self.graph != Handle::default() {
            // SAFETY: the handle is not used again.
            unsafe { status!(cuGraphDestroy(self.graph)) };
        }
    }
}
