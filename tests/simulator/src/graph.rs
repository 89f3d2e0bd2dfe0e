//! Graphs, whose nodes run one at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use anyhow::{Context, Result, bail, ensure};
use cudarc::driver::sys::CUgraphNodeType::{self, *};
use cudarc::driver::sys::{
    CUDA_KERNEL_NODE_PARAMS, CUDA_MEMCPY3D, CUgraphEdgeData, CUgraphNodeParams, CUmemorytype,
};
use nvptx_builder::ptx::interpreter::{Grid, Launch, Machine, Program};

use crate::device::{MULTIPROCESSORS, STACK_BYTES, Stream, require_context};
use crate::export;
use crate::memory::{Memory, pointer};
use crate::module::launch_of;

/// Several seconds' worth.
const MOST_STEPS: u64 = 1 << 31;

#[derive(Default)]
pub struct Graph {
    /// Boxed, since their addresses are the handles.
    #[expect(clippy::vec_box, reason = "see above")]
    nodes: Vec<Box<Node>>,
    /// What decides each of its WHILE nodes.
    #[expect(clippy::vec_box, reason = "likewise")]
    flags: Vec<Box<AtomicU32>>,
}

pub struct Node {
    work: Work,
    /// Each with whether the edge is programmatic.
    after: Vec<(*const Node, bool)>,
}

pub enum Work {
    Kernel {
        program: Arc<Program>,
        launch: Launch,
        blocks_per_multiprocessor: usize,
    },
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    Fill {
        to: usize,
        element: Vec<u8>,
        count: usize,
    },
    Sequence(Vec<Self>),
    /// The driver's caller is given a list of the node's bodies, which here is one.
    #[expect(clippy::vec_box, reason = "that is a list of pointers")]
    While {
        flag: *const AtomicU32,
        bodies: Vec<Box<Graph>>,
    },
}

/// Runs `work` now, unless the stream is being captured.
///
/// # Safety
/// The stream and the work's addresses are valid.
pub unsafe fn enqueue(stream: *mut Stream, work: Work) -> Result<()> {
    // SAFETY: the caller vouches for both.
    unsafe {
        match stream.as_mut().and_then(|stream| stream.capture.as_mut()) {
            Some(graph) => _ = graph.add(work),
            None => work.run()?,
        }
    }
    Ok(())
}

impl Work {
    fn start(&self) -> Result<Option<Grid<'_>>> {
        static IS_REVERSED: AtomicBool = AtomicBool::new(false);
        let Self::Kernel { program, launch, blocks_per_multiprocessor } = self else {
            return Ok(None);
        };
        let machine = Machine {
            resident_blocks: MULTIPROCESSORS * blocks_per_multiprocessor,
            stack_bytes: STACK_BYTES.load(Ordering::Relaxed),
            is_reversed: IS_REVERSED.fetch_not(Ordering::Relaxed),
            most_steps: MOST_STEPS,
        };
        Grid::new(program, launch, machine).map(Some)
    }

    unsafe fn run(&self) -> Result<()> {
        // SAFETY: the caller vouches for the addresses, and a flag lives as long as its graph.
        unsafe {
            match self {
                Self::Kernel { .. } => self
                    .start()?
                    .iter_mut()
                    .try_for_each(|grid| grid.finish(&mut Memory::default()))?,
                Self::Copy { to, from, bytes } => pointer(*to).copy_from(pointer(*from), *bytes),
                Self::Fill { to, element, count } => match element[..] {
                    [byte] => pointer(*to).write_bytes(byte, *count),
                    _ => pointer(*to)
                        .copy_from(element.repeat(*count).as_ptr(), element.len() * count),
                },
                Self::Sequence(parts) => parts.iter().try_for_each(|part| part.run())?,
                Self::While { flag, bodies } => {
                    while (**flag).load(Ordering::Relaxed) != 0 {
                        bodies[0].run()?;
                    }
                }
            }
        }
        Ok(())
    }

    /// For a child graph.
    fn duplicate(&self) -> Result<Self> {
        Ok(match *self {
            Self::Copy { to, from, bytes } => Self::Copy { to, from, bytes },
            Self::Fill { to, ref element, count } => {
                Self::Fill { to, element: element.clone(), count }
            }
            _ => bail!("only copies and fills can be captured"),
        })
    }
}

impl Graph {
    fn add(&mut self, work: Work) -> *mut Node {
        &raw mut **self.nodes.push_mut(Node { work, after: Vec::new() }.into())
    }

    /// A kernel behind a programmatic edge gets as far as it can before its predecessor starts.
    unsafe fn run(&self) -> Result<()> {
        let position =
            |node: *const Node| self.nodes.iter().position(|it| std::ptr::eq(&**it, node));
        let (mut is_done, mut memory) = (vec![false; self.nodes.len()], Memory::default());
        let mut started: Vec<Option<Grid>> = self.nodes.iter().map(|_| None).collect();
        let after: Vec<Vec<_>> = self
            .nodes
            .iter()
            .map(|it| it.after.iter().filter_map(|(from, _)| position(*from)).collect())
            .collect();
        for _ in &self.nodes {
            let is_ready =
                |node: &usize| !is_done[*node] && after[*node].iter().all(|from| is_done[*from]);
            // Of those that could go in any order, the last goes first.
            let next = (0..self.nodes.len()).rfind(is_ready).context("the graph has a cycle")?;
            for (successor, node) in self.nodes.iter().enumerate() {
                if after[successor] == [next] && node.after[0].1 {
                    started[successor] = node.work.start()?;
                    started[successor]
                        .as_mut()
                        .context("only a kernel can start early")?
                        .run_ahead(&mut memory)?;
                }
            }
            match started[next].take() {
                Some(mut grid) => grid.finish(&mut memory)?,
                // SAFETY: the caller vouches for the addresses.
                None => unsafe { self.nodes[next].work.run() }?,
            }
            is_done[next] = true;
        }
        Ok(())
    }
}

// An executable graph is the graph itself.
export! {
    cuGraphCreate(graph: *mut *mut Graph, flags: u32) { *graph = Box::into_raw(Box::default()) }
    cuGraphDestroy(graph: *mut Graph) { drop(Box::from_raw(graph)) }
    cuGraphInstantiateWithFlags(executable: *mut *mut Graph, graph: *mut Graph, flags: u64) { require_context()?; *executable = graph }
    cuGraphExecDestroy(executable: *mut Graph) {}
    cuGraphLaunch(graph: *mut Graph, stream: *mut Stream) { (*graph).run()? }

    cuGraphAddKernelNode_v2(node: *mut *mut Node, graph: *mut Graph, after: usize, count: usize, kernel: &CUDA_KERNEL_NODE_PARAMS) {
        require_context()?;
        *node = (*graph).add(launch_of(kernel)?)
    }
    cuGraphExecKernelNodeSetParams_v2(graph: *mut Graph, node: *mut Node, kernel: &CUDA_KERNEL_NODE_PARAMS) {
        require_context()?;
        (*node).work = launch_of(kernel)?
    }
    cuGraphKernelNodeSetAttribute(node: *mut Node, attribute: u32, is_cooperative: *const u32) {
        if let Work::Kernel { launch, blocks_per_multiprocessor, .. } = &(*node).work {
            ensure!(launch.blocks as usize <= MULTIPROCESSORS * blocks_per_multiprocessor, "too many blocks to cooperate");
        }
    }
    cuGraphAddChildGraphNode(node: *mut *mut Node, graph: *mut Graph, after: usize, count: usize, child: &Graph) {
        *node = (*graph).add(Work::Sequence(child.nodes.iter().map(|node| node.work.duplicate()).collect::<Result<_>>()?))
    }
    cuGraphConditionalHandleCreate(handle: *mut *const AtomicU32, graph: *mut Graph, context: usize, default: u32, flags: u32) {
        *handle = &raw const **(*graph).flags.push_mut(Box::default());
        (*handle).expose_provenance()
    }
    cuGraphAddNode_v2(node: *mut *mut Node, graph: *mut Graph, after: usize, edges: usize, count: usize, parameters: &mut CUgraphNodeParams) {
        ensure!(parameters.type_ == CU_GRAPH_NODE_TYPE_CONDITIONAL, "only conditional nodes are simulated");
        let (conditional, mut bodies) = (&mut parameters.__bindgen_anon_1.conditional, vec![Box::<Graph>::default()]);
        conditional.phGraph_out = bodies.as_mut_ptr().cast();
        *node = (*graph).add(Work::While { flag: pointer(conditional.handle as usize).cast(), bodies })
    }
    cuGraphAddDependencies(graph: *mut Graph, from: &*const Node, to: &*mut Node, count: usize) { (**to).after.push((*from, false)) }
    cuGraphAddDependencies_v2(graph: *mut Graph, from: &*const Node, to: &*mut Node, edge: &CUgraphEdgeData, count: usize) {
        (**to).after.push((*from, edge.type_ != 0))
    }

    cuGraphGetNodes(graph: &Graph, nodes: *mut *const Node, count: &mut usize) {
        for (position, node) in graph.nodes.iter().enumerate().filter(|_| !nodes.is_null()) {
            *nodes.add(position) = &raw const **node;
        }
        *count = graph.nodes.len()
    }
    cuGraphNodeGetType(node: &Node, kind: &mut CUgraphNodeType) {
        *kind = match node.work {
            Work::Copy { .. } => CU_GRAPH_NODE_TYPE_MEMCPY,
            Work::Fill { .. } => CU_GRAPH_NODE_TYPE_MEMSET,
            _ => CU_GRAPH_NODE_TYPE_KERNEL,
        }
    }
    cuGraphMemcpyNodeGetParams(node: &Node, copy: *mut CUDA_MEMCPY3D) {
        let Work::Copy { to, from, .. } = node.work else { bail!("that node is no copy") };
        ((*copy).srcMemoryType, (*copy).srcDevice) = (CUmemorytype::CU_MEMORYTYPE_UNIFIED, from as u64);
        ((*copy).dstMemoryType, (*copy).dstDevice) = (CUmemorytype::CU_MEMORYTYPE_UNIFIED, to as u64)
    }
}
