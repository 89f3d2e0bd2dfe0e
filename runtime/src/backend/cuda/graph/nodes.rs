//! Turns ops into the nodes and edges of a CUDA Graph, and keeps the nodes' parameters current.

#![expect(unsafe_code, reason = "passes kernels their parameters")]

use std::collections::HashMap;

use bytemuck::{bytes_of, cast_slice};
use warpweft_device::abi::{
    BUNDLE_THREADS, Bundle, BundledStage, Clear, Condition, FINISH_THREADS, Finish, Header, Ledger,
};

use crate::backend::cuda::driver::graph::{self as nodes, Body, Graph, Grid};
use crate::backend::cuda::driver::{Captured, Context, Function, Stream};
use crate::backend::cuda::kernels::Kernels;
use crate::backend::cuda::stamps::Stamps;
use crate::error::Result;
use crate::launch::{Launch, trace};
use crate::plan::arguments::Arguments;
use crate::plan::frame::Frame;
use crate::plan::grids::Shape;
use crate::plan::model::Compiled;
use crate::plan::op::{Kernel, Op, Work, bundle_head};

const CLEARED_BYTES_PER_BLOCK: usize = 1 << 15;
const MOST_CLEARING_BLOCKS: usize = 1024;

/// A graph, with the nodes whose parameter holds the submission's arguments.
pub struct BoundGraph {
    graph: Graph,
    nodes: Vec<Bound>,
    /// The version of the arguments that every node has.
    version: u64,
    /// Room for one node's parameter.
    parameter: Vec<u64>,
}

impl BoundGraph {
    /// # Safety
    /// `arguments` are those that the graph was built with, assigned a launch of the same sizes. Its
    /// buffers stay alive until it ends, and `stream` has been ordered after whatever conflicts.
    pub unsafe fn launch(&mut self, arguments: &Arguments, stream: &Stream) -> Result<()> {
        let Self { graph, nodes, version, parameter } = self;
        // SAFETY: the nodes are this graph's, and the caller vouches for the arguments.
        unsafe {
            if *version != arguments.version {
                for Bound { node, grid, contents } in nodes {
                    if contents
                        .bindings
                        .iter()
                        .any(|binding| arguments.get(*binding).changed > *version)
                    {
                        graph.update(*node, grid, contents.write(arguments, parameter))?;
                    }
                }
                *version = arguments.version;
            }
            graph.launch(stream)
        }
    }
}

struct Bound {
    node: nodes::Node,
    grid: Grid,
    contents: Contents,
}

/// A kernel's parameter: words that never change, and then the arguments of some bindings.
struct Contents {
    head: Vec<u64>,
    bindings: Vec<usize>,
    /// As many as the kernel takes after its header.
    words: usize,
}

impl Contents {
    fn write<'a>(&self, arguments: &Arguments, room: &'a mut Vec<u64>) -> &'a [u8] {
        room.clone_from(&self.head);
        room.extend(self.bindings.iter().flat_map(|binding| arguments.get(*binding).words()));
        room.resize(size_of::<Header>() / 8 + self.words, 0);
        cast_slice(room)
    }
}

/// What a graph is built from. Its context must be current.
#[derive(Clone, Copy)]
pub struct Blueprint<'a> {
    pub context: Context,
    pub kernels: &'a Kernels,
    /// The kernel that decides a WHILE node, where the driver has those.
    pub condition: Option<Function>,
    pub arguments: &'a Arguments,
    pub frame: &'a Frame,
    pub launch: &'a Launch,
    /// Each foreign step, by its binding and its stage.
    pub captures: &'a HashMap<(usize, usize), Captured>,
    pub stamps: Option<&'a Stamps>,
}

struct Builder<'a> {
    plan: Blueprint<'a>,
    parameter: Vec<u64>,
    bound: Vec<Bound>,
}

/// A node that others can follow.
#[derive(Clone, Copy)]
struct End {
    node: nodes::Node,
    allows_early: bool,
    backwards: bool,
}

impl Blueprint<'_> {
    /// Whether a host thread must drive the op.
    pub fn is_on_host(&self, op: &Op) -> bool {
        op.has(|work| match *work {
            Work::Host(_) | Work::Uncaptured { .. } => true,
            Work::Loop { .. } => self.condition.is_none(),
            Work::Foreign { binding, stage } => {
                matches!(op.work, Work::Loop { .. })
                    && !self.captures[&(binding, stage)].fits_in_a_loop
            }
            _ => false,
        })
    }

    /// What a trace calls the work, if it shows it.
    fn name(&self, work: &Work) -> Option<String> {
        let name = |binding: usize, stage: Option<usize>| {
            let launch = self.arguments.launch_of(binding, self.launch);
            stage.map_or_else(
                || format!("{}, resident", launch.name()),
                |stage| trace::name(launch, stage),
            )
        };
        match work {
            Work::Kernel(kernel) => Some(name(kernel.binding, kernel.stage)),
            Work::Bundle { stages, .. } => Some(format!(
                "{}, and {} more stages",
                name(stages[0].binding, stages[0].stage),
                stages.len() - 1
            )),
            Work::Foreign { binding, stage } => Some(name(*binding, Some(*stage))),
            Work::Clear(..) | Work::Host(_) | Work::Uncaptured { .. } | Work::Loop { .. } => None,
        }
    }

    /// All the ops, and then the kernel that reports.
    pub fn whole(self, ops: &[Op], finish: &Finish) -> Result<BoundGraph> {
        self.build(|builder, top| {
            let ends = builder.ops(top, ops, &|_| true)?;
            support(top, self.kernels.finish, [1, FINISH_THREADS], bytes_of(finish), &ends)
                .map(drop)
        })
    }

    /// Only the `chosen` ops of a list. Whatever else they follow must finish before the launch.
    pub fn part(self, ops: &[Op], chosen: &dyn Fn(usize) -> bool) -> Result<BoundGraph> {
        self.build(|builder, top| builder.ops(top, ops, chosen).map(drop))
    }

    fn build(self, add_nodes: impl FnOnce(&mut Builder, Body) -> Result<()>) -> Result<BoundGraph> {
        let (mut graph, mut builder) =
            (Graph::new()?, Builder { plan: self, parameter: Vec::new(), bound: Vec::new() });
        add_nodes(&mut builder, graph.top)?;
        graph.instantiate()?;
        Ok(BoundGraph {
            graph,
            nodes: builder.bound,
            version: self.arguments.version,
            parameter: builder.parameter,
        })
    }

    fn header(&self, kernel: &Kernel, backwards: bool) -> Header {
        Header {
            frame: self.frame.address,
            partials: self.frame.at(kernel.partials),
            outputs: if kernel.watches { self.frame.at(self.frame.outputs) } else { 0 },
            backwards: backwards.into(),
            links: self.arguments.get(kernel.binding).links,
            dry_run: kernel.dry_run,
            ledger: kernel
                .ledger
                .map_or_default(|(spot, entries)| Ledger { address: self.frame.at(spot), entries }),
        }
    }

    fn grid(&self, kernel: Compiled, Shape { blocks, threads, shared_bytes }: Shape) -> Grid {
        Grid { function: self.kernels.function(kernel), blocks, threads, shared_bytes }
    }

    fn bundle(&self, kernel: Compiled, stages: &[Kernel]) -> (Grid, Contents) {
        let (mut bindings, mut starts, mut end) =
            (Vec::new(), Vec::new(), bundle_head(stages.len()));
        let mut start_of = |stage: &Kernel| {
            if !bindings.contains(&stage.binding) {
                bindings.push(stage.binding);
                starts.push(end);
                end += stage.compiled.facts.words;
            }
            starts[bindings.iter().position(|known| *known == stage.binding).unwrap_or_default()]
        };
        // The first warp waits for the kernel before.
        let mut next_warp = 1;
        let listed = stages.iter().map(|stage| {
            let warps =
                (stage.small.unwrap_or_default() as u32).clamp(1, BUNDLE_THREADS).div_ceil(32);
            next_warp += warps;
            BundledStage {
                arm: stage.compiled.facts.arm as u32,
                arguments: start_of(stage) as u32,
                links: self.arguments.get(stage.binding).links,
                first_warp: next_warp - warps,
                warps,
                unjoined: warps,
                unfinished: warps,
            }
        });
        let listed: Vec<_> = listed.collect();
        let leader = stages.iter().find(|stage| stage.watches).unwrap_or(&stages[0]);
        let watched = start_of(leader) as u32;
        let bundle =
            Bundle { words: end as u32, stages: stages.len() as u32, watched, unfinished: 1 };
        let head = [
            cast_slice(&[self.header(leader, false)]),
            cast_slice(&[bundle]),
            cast_slice::<_, u64>(&listed),
        ]
        .concat();

        let shape = Shape { blocks: 1, threads: BUNDLE_THREADS, shared_bytes: 8 * end as u32 };
        (self.grid(kernel, shape), Contents { head, bindings, words: kernel.words() })
    }
}

impl Builder<'_> {
    /// Adds the `chosen` ops, and returns those that nothing follows.
    fn ops(&mut self, body: Body, ops: &[Op], chosen: &dyn Fn(usize) -> bool) -> Result<Vec<End>> {
        let mut ends: Vec<Option<End>> = Vec::new();
        for (index, op) in ops.iter().enumerate() {
            let after: Vec<_> = op.after.iter().filter_map(|earlier| ends[*earlier]).collect();
            ends.push(chosen(index).then(|| self.traced(body, &op.work, &after)).transpose()?);
        }
        ops.iter().flat_map(|op| &op.after).for_each(|followed| ends[*followed] = None);
        Ok(ends.into_iter().flatten().collect())
    }

    fn traced(&mut self, body: Body, work: &Work, after: &[End]) -> Result<End> {
        let Some((stamps, name)) =
            self.plan.stamps.and_then(|stamps| Some((stamps, self.plan.name(work)?)))
        else {
            return self.op(body, work, after);
        };
        let kernel = self.plan.kernels.stamp;
        let [start, end] = stamps.around(kernel, name)?;
        let stamp = |stamp, after: &[End]| {
            let after: Vec<_> =
                after.iter().map(|end| End { allows_early: false, ..*end }).collect();
            let backwards = after.first().is_none_or(|end| end.backwards);
            support(body, kernel, [1, 1], bytes_of(&stamp), &after).map(|node| End {
                node,
                allows_early: false,
                backwards,
            })
        };
        stamp(end, &[self.op(body, work, &[stamp(start, after)?])?])
    }

    fn op(&mut self, body: Body, work: &Work, after: &[End]) -> Result<End> {
        let Blueprint { context, kernels, frame, .. } = self.plan;
        // What the stage before touched last is what the cache still holds.
        let backwards = after.first().is_none_or(|end| end.backwards);
        match work {
            Work::Kernel(kernel) => {
                let backwards = backwards != (kernel.alternates && kernel.shape.blocks > 1);
                let head = cast_slice(&[self.plan.header(kernel, backwards && kernel.alternates)])
                    .to_vec();
                let contents = Contents {
                    head,
                    bindings: vec![kernel.binding],
                    words: kernel.compiled.words(),
                };
                let node =
                    self.bind(body, self.plan.grid(kernel.compiled, kernel.shape), contents)?;
                if kernel.is_cooperative {
                    node.make_cooperative()?;
                }
                connect(body, after, node, kernel.follows)?;
                Ok(End { node, allows_early: kernel.allows_early, backwards })
            }
            Work::Bundle { kernel, stages } => {
                let (grid, contents) = self.plan.bundle(*kernel, stages);
                let node = self.bind(body, grid, contents)?;
                connect(body, after, node, true)?;
                Ok(End {
                    node,
                    allows_early: stages.iter().all(|stage| stage.allows_early),
                    backwards,
                })
            }
            Work::Foreign { binding, stage } => {
                let node = self.plan.captures[&(*binding, *stage)].add_to(body)?;
                connect(body, after, node, false)?;
                Ok(End { node, allows_early: false, backwards })
            }
            Work::Clear(spot, bytes) => {
                let clear = Clear { address: frame.at(*spot), bytes: *bytes };
                let blocks =
                    bytes.div_ceil(CLEARED_BYTES_PER_BLOCK).clamp(1, MOST_CLEARING_BLOCKS) as u32;
                let node = support(
                    body,
                    kernels.clear,
                    [blocks, FINISH_THREADS],
                    bytes_of(&clear),
                    after,
                )?;
                Ok(End { node, allows_early: false, backwards })
            }
            Work::Loop { slot, trips, body: trip } => {
                let decide = self.plan.condition.expect("otherwise the host drives the loop");
                let (node, inside, handle) = body.add_while(context)?;
                let condition =
                    Condition { frame: frame.address, slot: *slot, trips: *trips as u64, handle };
                let first_test = support(body, decide, [1, 1], bytes_of(&condition), after)?;
                body.add_edge(first_test, node, false)?;
                let ends = self.ops(inside, trip, &|_| true)?;
                support(inside, decide, [1, 1], bytes_of(&condition), &ends)?;
                Ok(End { node, allows_early: false, backwards: true })
            }
            Work::Host(_) | Work::Uncaptured { .. } => unreachable!("it is in no graph"),
        }
    }

    fn bind(&mut self, body: Body, grid: Grid, contents: Contents) -> Result<nodes::Node> {
        // SAFETY: the size is the kernel's own, and the planner has compared that of the arguments.
        let node = unsafe {
            body.add_kernel(&grid, contents.write(self.plan.arguments, &mut self.parameter))
        }?;
        self.bound.push(Bound { node, grid, contents });
        Ok(node)
    }
}

fn support(
    body: Body,
    function: Function,
    [blocks, threads]: [u32; 2],
    parameter: &[u8],
    after: &[End],
) -> Result<nodes::Node> {
    // SAFETY: both sides take the parameter's type from the device library.
    let node = unsafe {
        body.add_kernel(&Grid { function, blocks, threads, shared_bytes: 0 }, parameter)
    }?;
    connect(body, after, node, true).map(|()| node)
}

fn connect(body: Body, after: &[End], node: nodes::Node, may_be_early: bool) -> Result<()> {
    after.iter().try_for_each(|end| {
        body.add_edge(end.node, node, may_be_early && end.allows_early && after.len() == 1)
    })
}
