//! The statics that describe a group: `SCHEDULE` for people and tests, `GROUP` for the runtime.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;

use super::{Expansion, RESIDENT_SHAPES, image};
use crate::graph::{
    BufferId, Guard, Hazard, HazardKind, Node, Origin, Place, Resource, ScalarId, Shape, Stage,
    Step, Work,
};

/// The most bytes of parameters that a kernel may have.
const MOST_PARAMETER_BYTES: usize = 32764;

impl Expansion<'_> {
    pub fn tables(&self) -> TokenStream {
        let (program, layout) = (self.program(), &self.layout);
        let (name, notes) = (self.signature.title().to_string(), &self.schedule.notes);
        let stages = self.schedule.stages.iter().map(|stage| self.stage_table(stage));
        let nodes = self.node_table(&self.schedule.nodes);
        let temporaries = layout.temporaries.iter().map(|&buffer| {
            let (len, element) = (self.size(program.buffers[buffer].len), self.element(buffer));
            quote!(__warpweft::Temporary { len: #len, element: ::core::alloc::Layout::new::<#element>() })
        });
        let arguments = layout.arguments.iter().map(|&buffer| {
            let (written, overwritten) = (
                program.is_written(buffer),
                option(program.overwritten_over(buffer).map(|range| self.size(range))),
            );
            quote!(__warpweft::Argument { written: #written, overwritten_over: #overwritten })
        });
        let spares = program
            .buffers
            .iter()
            .filter(|buffer| matches!(buffer.origin, Origin::Spare(_)))
            .count();
        let kernels = (0..self.schedule.stages.len()).map(|stage| self.kernel_table(stage));
        let results = program.results.iter().map(|result| layout.scalar_slot[*result] as u16);
        let (host_slots, frame_slots, count) =
            (layout.host_slots, layout.frame_slots, self.schedule.stages.len());
        let (checks, resident, params) = (self.checks(), self.resident_table(), layout.params());
        let image = image::embed(self.signature);
        let too_large = format!(
            "the arguments and temporaries of `{name}` take more than {MOST_PARAMETER_BYTES} bytes to describe: put large values in buffers"
        );
        quote! {
            use ::warpweft::schedule as __schedule;
            const _: () = ::core::assert!(::core::mem::size_of::<#params>() <= #MOST_PARAMETER_BYTES, #too_large);
            static SCHEDULE: __schedule::Schedule = __schedule::Schedule {
                name: #name,
                stages: &[#(#stages),*],
                nodes: #nodes,
                notes: &[#(#notes),*],
            };
            static PACE: [__warpweft::Pace; #count] = [const { __warpweft::Pace::new() }; #count];
            static GROUP: __warpweft::Group = __warpweft::Group {
                schedule: &SCHEDULE,
                file: ::core::file!(),
                temporaries: &[#(#temporaries),*],
                spares: #spares,
                arguments: &[#(#arguments),*],
                checks: &[#(#checks),*],
                host_slots: #host_slots,
                frame_slots: #frame_slots,
                results: &[#(#results),*],
                kernels: &[#(#kernels),*],
                resident: #resident,
                body: |arm, context| __warpweft_body(arm, context),
                pace: &PACE,
                image: #image,
            };
            __warpweft::inventory::submit!(__warpweft::Registered(&GROUP));
        }
    }

    fn size(&self, scalar: ScalarId) -> TokenStream {
        let slot = self.layout.scalar_slot[scalar];
        match self.program().scalars[scalar].place {
            Place::Length(buffer) => {
                let index = self.layout.buffer_index[buffer];
                quote!(__warpweft::Size::Length(#index))
            }
            Place::Host => quote!(__warpweft::Size::Slot(#slot)),
            Place::Device | Place::Argument => quote!(__warpweft::Size::Unknown),
        }
    }

    /// The guards that are decided at submit, or else those that are not.
    fn guard_table(&self, guards: &[Guard], on_host: bool) -> TokenStream {
        let chosen =
            guards.iter().filter(|guard| self.program().known_at_submit(guard.flag) == on_host);
        let (slots, wanted): (Vec<_>, Vec<_>) =
            chosen.map(|guard| (self.layout.scalar_slot[guard.flag], guard.wanted)).unzip();
        quote!(&[#((#slots, #wanted)),*])
    }

    /// The comparisons of lengths that a submission must pass.
    fn checks(&self) -> Vec<TokenStream> {
        let program = self.program();
        let mut seen = BTreeSet::new();
        let mut checks = Vec::new();
        let mut check = |needed: ScalarId,
                         buffer: BufferId,
                         partner: Option<BufferId>,
                         guards: &[Guard],
                         line: usize| {
            let (name, len, guards) = (
                &program.buffers[buffer].name,
                program.buffers[buffer].len,
                self.guard_table(guards, true),
            );
            if needed != len && seen.insert((needed, len, partner, guards.to_string())) {
                let (needed, len, line) = (self.size(needed), self.size(len), line as u32);
                let partner = option(partner.map(|partner| &program.buffers[partner].name));
                checks.push(quote!(__warpweft::Check { needed: #needed, len: #len, buffer: #name, partner: #partner, guards: #guards, line: #line }));
            }
        };
        for same in &self.source.same_lengths {
            let [first, second] = same.buffers;
            check(program.buffers[first].len, second, Some(first), &same.guards, same.line);
        }
        for step in program
            .steps
            .iter()
            .chain(program.roles.iter().flatten())
            .filter(|step| !step.checks_lengths)
        {
            let Some(range) = step.range() else { continue };
            for access in step.accesses.iter().filter(|access| access.mode.is_own()) {
                // Arguments that can trade memory go home together, whichever swaps ran.
                let partner = matches!(program.buffers[access.buffer].origin, Origin::Home(_))
                    .then(|| step.accesses[0].buffer);
                match program.buffers[access.buffer].origin {
                    Origin::Home(argument) => {
                        check(range, argument, partner, &step.guards, step.line)
                    }
                    _ if step.action == crate::graph::Action::Copy => {}
                    _ => check(range, access.buffer, None, &step.guards, step.line),
                }
            }
        }
        checks
    }

    fn kernel_table(&self, id: usize) -> TokenStream {
        let stage = &self.schedule.stages[id];
        let mut steps = stage.steps().map(|step| &self.program().steps[step]);
        let main = steps.find(|step| step.shape != Shape::Scalar);
        let kind = match main.map(|step| (step.shape, step)) {
            Some((Shape::Parallel(range), _)) => {
                let (range, reductions) = (
                    self.size(range),
                    self.steps(&stage.parallel).filter(|step| step.is_reduction()).count(),
                );
                quote!(Parallel { range: #range, reductions: #reductions })
            }
            Some((Shape::Concurrent(roles), _)) => {
                let roles = self.size(roles);
                quote!(Concurrent { roles: #roles })
            }
            Some((Shape::Host, step)) => self.host_task_table(step),
            Some((Shape::Task, _)) => quote!(Task),
            Some((Shape::Scalar, _)) | None => quote!(Scalars),
        };
        let (entry, guards) =
            (self.stage_entry(id), self.guard_table(main.map_or(&[], |step| &step.guards), true));
        quote!(__warpweft::Kernel { entry: #entry, kind: __warpweft::Kind::#kind, guards: #guards })
    }

    fn host_task_table(&self, step: &Step) -> TokenStream {
        let buffers = step.accesses.iter().map(|access| {
            let (index, moved, written) = (
                self.layout.buffer_index[access.buffer],
                option(self.layout.address_slot[access.buffer]),
                access.mode.writes(),
            );
            quote!(__warpweft::Staged { index: #index, address_slot: #moved, written: #written })
        });
        let values = step
            .reads
            .iter()
            .filter(|scalar| self.program().scalars[**scalar].place == Place::Argument)
            .map(|scalar| {
                let (ty, [first, _]) = self.layout.value(*scalar);
                let arg = super::layout::as_arg(ty);
                quote!(#first..#first + #arg::BUFFERS)
            });
        let (guards, result) = (
            self.guard_table(&step.guards, false),
            option(step.writes.map(|result| self.layout.scalar_slot[result])),
        );
        quote!(Host(__warpweft::HostTask { buffers: &[#(#buffers),*], structs: &[#(#values),*], guards: #guards, result: #result }))
    }

    fn resident_table(&self) -> TokenStream {
        let residence = match &self.schedule.residence {
            Ok(residence) => residence,
            Err(reason) => return quote!(::core::result::Result::Err(#reason)),
        };
        let (mut barriers, mut reductions) = (0usize, 0usize);
        for (id, stage) in
            self.schedule.stages.iter().enumerate().filter(|(_, stage)| stage.loop_flag.is_some())
        {
            let tasks = self.steps(&stage.serial).filter(|step| step.shape == Shape::Task).count();
            barriers += usize::from(residence.barriers.before[id]) + 2 * tasks;
            reductions += usize::from(self.steps(&stage.parallel).any(Step::is_reduction));
        }
        let held = residence.held.iter().map(|held| &self.program().buffers[held.buffer].name);
        let shapes = RESIDENT_SHAPES.into_iter().map(|shape @ (turns, threads)| {
            let entry = self.resident_entry(shape);
            quote!(__warpweft::ResidentKernel { entry: #entry, turns: #turns, threads: #threads })
        });
        quote!(::core::result::Result::Ok(__warpweft::Resident { kernels: &[#(#shapes),*], barriers: #barriers, reductions: #reductions, held: &[#(#held),*] }))
    }

    fn stage_table(&self, stage: &Stage) -> TokenStream {
        let program = self.program();
        let steps = || stage.steps().map(|step| &program.steps[step]);
        let names = |wanted: fn(crate::graph::Mode) -> bool| -> BTreeSet<&str> {
            let accesses =
                steps().flat_map(|step| &step.accesses).filter(|access| wanted(access.mode));
            accesses.map(|access| program.buffers[access.buffer].name.as_str()).collect()
        };
        let (reads, writes) = (names(|mode| mode.reads()), names(|mode| mode.writes()));
        let range = option(steps().find_map(Step::range).map(|range| &program.scalars[range].name));
        let steps = steps().map(|Step { label, line, .. }| {
            let line = *line as u32;
            quote!(__schedule::Step { label: #label, line: #line })
        });
        quote!(__schedule::Stage { range: #range, steps: &[#(#steps),*], reads: &[#(#reads),*], writes: &[#(#writes),*] })
    }

    fn node_table(&self, nodes: &[Node]) -> TokenStream {
        let nodes = nodes.iter().map(|node| {
            let work = match &node.work {
                Work::Stage(stage) => quote!(__schedule::Work::Stage(#stage)),
                Work::Loop { control, body } => {
                    let (flag, body) = (self.layout.scalar_slot[control.flag], self.node_table(body));
                    let trips = option(control.trips.map(|trips| self.size(trips)));
                    quote!(__schedule::Work::Loop { control: __warpweft::Control { flag: #flag, trips: #trips }, body: #body })
                }
            };
            let edges = node.after.iter().map(|edge| {
                let (from, hazards) = (edge.from, edge.hazards.iter().map(|hazard| self.hazard_table(hazard)));
                quote!(__schedule::Edge { from: #from, hazards: &[#(#hazards),*] })
            });
            quote!(__schedule::Node { work: #work, after: &[#(#edges),*] })
        });
        quote!(&[#(#nodes),*])
    }

    fn hazard_table(&self, hazard: &Hazard) -> TokenStream {
        let name = match hazard.resource {
            Resource::Buffer(buffer) => &self.program().buffers[buffer].name,
            Resource::Scalar(scalar) => &self.program().scalars[scalar].name,
        };
        let kind = match hazard.kind {
            HazardKind::ReadAfterWrite => quote!(ReadAfterWrite),
            HazardKind::WriteAfterRead => quote!(WriteAfterRead),
            HazardKind::WriteAfterWrite => quote!(WriteAfterWrite),
        };
        quote!((__schedule::Hazard::#kind, #name))
    }
}

fn option(value: Option<impl quote::ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
