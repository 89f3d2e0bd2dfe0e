//! Turns a schedule into the nodes and edges of a CUDA Graph.

#![expect(unsafe_code, reason = "passes kernels their parameters")]

use warpweft_device::abi::{Condition, FINISH_THREADS, Finish, Header};

use super::driver::{self, Body, Context, Function, Graph, Grid, Stream};
use super::frame::{Frame, Parameters};
use super::kernels::Kernels;
use super::planner::{Layout, MOST_UNCOUNTED, MOST_UNROLLED};
use crate::group::{Control, Kind};
use crate::launch::Launch;
use crate::schedule::{Node, Work};
use crate::{Error, Result};

/// A graph, with the nodes whose parameter holds the submission's arguments.
pub struct BoundGraph {
    graph: Graph,
    nodes: Vec<Bound>,
    parameters: Parameters,
    /// Whether some node may hold other arguments than `parameters`.
    is_stale: bool,
}

impl BoundGraph {
    /// # Safety
    /// `launch` has the sizes that the graph was built for. Its buffers stay alive until it ends,
    /// and `stream` has been ordered after whatever conflicts with it.
    pub unsafe fn launch(&mut self, launch: &Launch, stream: &Stream) -> Result<()> {
        let Self { graph, nodes, parameters, is_stale } = self;
        *is_stale |= parameters.assign(launch);
        // SAFETY: the nodes are this graph's, and the caller vouches for the arguments.
        unsafe {
            if *is_stale {
                nodes.iter().try_for_each(|bound| {
                    graph.update(bound.node, &bound.grid, parameters.with_header(bound.header))
                })?;
                *is_stale = false;
            }
            graph.launch(stream)
        }
    }
}

struct Bound {
    node: driver::Node,
    grid: Grid,
    header: Header,
}

/// What a graph is built from. Its context must be current.
#[derive(Clone, Copy)]
pub struct Blueprint<'a> {
    pub context: Context,
    pub kernels: &'a Kernels,
    pub launch: &'a Launch,
    pub layout: &'a Layout,
    pub frame: &'a Frame,
}

struct Builder<'a> {
    context: Context,
    kernels: &'a Kernels,
    launch: &'a Launch,
    layout: &'a Layout,
    frame: &'a Frame,
    parameters: Parameters,
    bound: Vec<Bound>,
}

/// A node that others can follow.
#[derive(Clone, Copy)]
struct End {
    node: driver::Node,
    /// Whether its successor may start early. That one holds multiprocessors while it waits, so
    /// never behind work of unknown length.
    allows_early: bool,
    backwards: bool,
}

impl Blueprint<'_> {
    /// The whole group, and then the kernel that reports.
    pub fn whole(self, finish: &Finish) -> Result<BoundGraph> {
        self.build(|builder, top| {
            let ends = match self.layout {
                Layout::Graph { .. } => {
                    builder.nodes(top, self.launch.group.schedule.nodes, &[])?
                }
                Layout::Resident { grid, .. } => {
                    let node = builder.bind(top, *grid, self.frame.header(0, false))?;
                    if grid.blocks > 1 {
                        node.make_cooperative()?;
                    }
                    vec![End { node, allows_early: false, backwards: false }]
                }
            };
            builder
                .support(
                    top,
                    self.kernels.finish,
                    FINISH_THREADS,
                    bytemuck::bytes_of(finish),
                    &ends,
                )
                .map(drop)
        })
    }

    /// Only the `chosen` nodes of a list. Whatever else they follow must finish before the launch.
    pub fn part(self, nodes: &[Node], chosen: &dyn Fn(usize) -> bool) -> Result<BoundGraph> {
        self.build(|builder, top| builder.some_nodes(top, nodes, &[], chosen).map(drop))
    }

    fn build(self, add_nodes: impl FnOnce(&mut Builder, Body) -> Result<()>) -> Result<BoundGraph> {
        let (Self { context, kernels, launch, layout, frame }, parameters) =
            (self, Parameters::new(self.launch));
        if kernels.stages[0].function.parameter_bytes()? != parameters.len() {
            return Err(Error::NoGpuCode {
                group: launch.name(),
                reason: "an argument has another size there than on the host",
            });
        }
        let (mut graph, mut builder) = (
            Graph::new()?,
            Builder { context, kernels, launch, layout, frame, parameters, bound: Vec::new() },
        );
        add_nodes(&mut builder, graph.top)?;
        graph.instantiate()?;
        Ok(BoundGraph {
            graph,
            nodes: builder.bound,
            parameters: builder.parameters,
            is_stale: false,
        })
    }
}

impl Builder<'_> {
    fn nodes(&mut self, body: Body, nodes: &[Node], before: &[End]) -> Result<Vec<End>> {
        self.some_nodes(body, nodes, before, &|_| true)
    }

    /// Adds `nodes` after `before`, and returns those that nothing follows yet.
    fn some_nodes(
        &mut self,
        body: Body,
        nodes: &[Node],
        before: &[End],
        chosen: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<End>> {
        let mut ends: Vec<Vec<End>> = Vec::new();
        let mut is_followed = vec![false; nodes.len()];
        for (index, node) in nodes.iter().enumerate() {
            node.after.iter().for_each(|edge| is_followed[edge.from] = true);
            let after: Vec<_> =
                node.after.iter().flat_map(|edge| &ends[edge.from]).copied().collect();
            let after = if node.after.is_empty() { before } else { &after };
            ends.push(match node.work {
                _ if !chosen(index) => Vec::new(),
                Work::Stage(stage) => vec![self.stage(body, stage, after)?],
                Work::Loop { control, body: trip } => self.repeat(body, control, trip, after)?,
            });
        }
        Ok(ends
            .into_iter()
            .zip(is_followed)
            .filter(|(_, is_followed)| !is_followed)
            .flat_map(|(ends, _)| ends)
            .collect())
    }

    fn stage(&mut self, body: Body, stage: usize, after: &[End]) -> Result<End> {
        let Layout::Graph { grids, alternate, overlapped, .. } = self.layout else {
            unreachable!("a resident plan has no stages")
        };
        // What the stage before touched last is what the cache still holds.
        let was_backwards = after.last().is_none_or(|end| end.backwards);
        let backwards =
            if *alternate && grids[stage].blocks > 1 { !was_backwards } else { was_backwards };
        let node =
            self.bind(body, grids[stage], self.frame.header(stage, backwards && *alternate))?;
        let kind = &self.launch.group.kernels[stage].kind;
        let is_concurrent = matches!(kind, Kind::Concurrent { .. });
        if is_concurrent {
            node.make_cooperative()?;
        }
        connect(body, after, node, !is_concurrent)?;
        let is_brief = matches!(
            kind,
            Kind::Parallel { .. } | Kind::Teams { .. } | Kind::Scan { .. } | Kind::Scalars
        ) && !self.kernels.stages[stage].facts.open_ended;
        Ok(End { node, allows_early: *overlapped && is_brief, backwards })
    }

    fn repeat(
        &mut self,
        body: Body,
        control: Control,
        trip: &[Node],
        after: &[End],
    ) -> Result<Vec<End>> {
        // Unless it is counted, a stage leaves at once when its loop has ended, so a copy too many
        // is harmless.
        if let Some(trips) = self.unrolled_trips(control, trip) {
            return (0..trips).try_fold(after.to_vec(), |ends, _| self.nodes(body, trip, &ends));
        }
        let Layout::Graph { copies, .. } = self.layout else {
            unreachable!("a resident plan has no loops")
        };
        let copies = if control.counted { *copies } else { MOST_UNCOUNTED.min(*copies) };
        let copies = self
            .kernel_count(trip)
            .map_or(1, |kernels| 1 << copies.min(MOST_UNROLLED / kernels.max(1)).max(1).ilog2());
        let (node, inside, handle) = body.add_while(self.context)?;
        let counted =
            control.trips.filter(|_| control.counted).and_then(|trips| self.launch.size(trips));
        let trips = counted.map_or(0, |_| copies as u64);
        let condition = Condition { frame: self.frame.address, slot: control.flag, trips, handle };
        let first_test =
            self.support(body, self.kernels.condition, 1, bytemuck::bytes_of(&condition), after)?;
        body.add_edge(first_test, node, false)?;
        let ends = (0..copies).try_fold(Vec::new(), |ends, _| self.nodes(inside, trip, &ends))?;
        self.support(inside, self.kernels.condition, 1, bytemuck::bytes_of(&condition), &ends)?;
        let ends = vec![End { node, allows_early: false, backwards: true }];
        (0..counted.unwrap_or_default() % copies)
            .try_fold(ends, |ends, _| self.nodes(body, trip, &ends))
    }

    /// The trips of a loop that is short enough to need no WHILE node.
    fn unrolled_trips(&self, control: Control, trip: &[Node]) -> Option<usize> {
        let trips = self.launch.size(control.trips?)?;
        (trips.checked_mul(self.kernel_count(trip)?)? <= MOST_UNROLLED).then_some(trips)
    }

    /// How many kernels `nodes` become, unless one becomes a WHILE node.
    fn kernel_count(&self, nodes: &[Node]) -> Option<usize> {
        let count = |node: &Node| match node.work {
            Work::Stage(_) => Some(1),
            Work::Loop { control, body } => {
                Some(self.unrolled_trips(control, body)? * self.kernel_count(body)?)
            }
        };
        nodes.iter().map(count).sum()
    }

    fn bind(&mut self, body: Body, grid: Grid, header: Header) -> Result<driver::Node> {
        // SAFETY: `Blueprint::build` has compared the parameter's size with the kernels'.
        let node = unsafe { body.add_kernel(&grid, self.parameters.with_header(header)) }?;
        self.bound.push(Bound { node, grid, header });
        Ok(node)
    }

    fn support(
        &self,
        body: Body,
        function: Function,
        threads: u32,
        parameter: &[u8],
        after: &[End],
    ) -> Result<driver::Node> {
        // SAFETY: both sides take the parameter's type from the device library.
        let node = unsafe {
            body.add_kernel(&Grid { function, blocks: 1, threads, shared_bytes: 0 }, parameter)
        }?;
        connect(body, after, node, true).map(|()| node)
    }
}

fn connect(body: Body, after: &[End], node: driver::Node, may_be_early: bool) -> Result<()> {
    let mut seen = Vec::new();
    after.iter().try_for_each(|end| {
        // A loop of no trips passes its predecessors on, so one can be listed twice.
        if seen.contains(&end.node) {
            return Ok(());
        }
        seen.push(end.node);
        body.add_edge(end.node, node, may_be_early && end.allows_early && after.len() == 1)
    })
}
