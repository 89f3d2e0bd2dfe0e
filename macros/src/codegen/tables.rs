//! The tables that describe a group: its schedule for people and tests, the rest for the runtime.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::quote;

use super::{Expansion, RESIDENT_SHAPES};
use crate::ir::{
    Action, Buffer, BufferId, Fit, Guard, Hazard, HazardKind, Mode, Origin, Place, Presumption,
    Resource, ScalarId, Shape, SpaceKind, Step,
};
use crate::passes::{Node, Stage, Tenant, Work};

impl Expansion<'_> {
    pub fn schedule_table(&self, before_passes: Option<TokenStream>) -> TokenStream {
        let before_passes = option(before_passes.map(|schedule| quote!(&#schedule)));
        let name = self.signature.title().to_string();
        let notes = self.schedule.notes.iter().map(|note| self.program().shown(note));
        let stages = self.schedule.stages.iter().map(|stage| self.stage_table(stage));
        let nodes = self.node_table(&self.schedule.nodes);
        quote! {
            __schedule::Schedule {
                name: #name,
                stages: &[#(#stages),*],
                nodes: #nodes,
                notes: &[#(#notes),*],
                before_passes: #before_passes,
            }
        }
    }

    pub fn tables(&self) -> TokenStream {
        let (program, layout) = (self.program(), &self.layout);
        let temporaries = layout.temporaries.iter().map(|&buffer| {
            let (len, element) = (self.size(program.buffers[buffer].len), self.element(buffer));
            let region = self.schedule.regions.get(&Tenant::Temporary(buffer)).unwrap_or(&0);
            let guards = self.allocation_guards(buffer);
            quote!(__warpweft::Temporary { region: #region, len: #len, guards: #guards, element: __warpweft::element::<#element>() })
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
        let (host_slots, frame_slots) = (layout.host_slots, layout.frame_slots);
        let (checks, resident) = (self.checks(), self.resident_table());
        let regions =
            self.schedule.regions.values().map(|region| region + 1).max().unwrap_or_default();
        let pairs = program.pairs.iter().map(|pair| {
            let [first, second] = pair.map(|buffer| layout.buffer_index[buffer]);
            quote!([#first, #second])
        });
        let (sites, moves_on_device) =
            (self.site_tables(), layout.address_slot.iter().any(Option::is_some));
        let sections = self.source.sections.iter().map(|failure| layout.scalar_slot[*failure]);
        let bundle_arm = option(self.has_bundles().then(|| self.bundle_arm()));
        quote! {
            const GROUP: __warpweft::Group = __warpweft::Group {
                schedule: &__SCHEDULE,
                file: ::core::file!(),
                temporaries: &[#(#temporaries),*],
                spares: #spares,
                regions: #regions,
                pairs: &[#(#pairs),*],
                moves_on_device: #moves_on_device,
                sites: &[#(#sites),*],
                buffers: <Self as __warpweft::Template>::BUFFERS,
                layout: <Self as __warpweft::Template>::LAYOUT,
                bundle_arm: #bundle_arm,
                arguments: &[#(#arguments),*],
                checks: &[#(#checks),*],
                sections: &[#(#sections),*],
                host_slots: #host_slots,
                frame_slots: #frame_slots,
                results: &[#(#results),*],
                kernels: &[#(#kernels),*],
                resident: #resident,
                body: |arm, context| <Self as __warpweft::Template>::body::<()>(arm, context),
                pace: &[],
                image: ::core::result::Result::Err(""),
            };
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

    /// The guards that are decided at submit, and then the presumptions.
    fn submit_table(&self, guards: &[Guard], presumes: &[Presumption]) -> TokenStream {
        let presumed = presumes.iter().map(|presumption| presumption.guard());
        self.guard_table(&guards.iter().copied().chain(presumed).collect::<Vec<_>>(), true)
    }

    /// When a temporary needs its memory.
    fn allocation_guards(&self, buffer: BufferId) -> TokenStream {
        let program = self.program();
        let declared = match program.buffers[buffer].origin {
            Origin::Spare(of) | Origin::Shadow(of) => of,
            _ => buffer,
        };
        match self.source.allocations.iter().find(|it| it.buffer == declared) {
            Some(allocation) => self.submit_table(&allocation.guards, &allocation.presumes),
            None => quote!(&[]),
        }
    }

    /// The comparisons of shapes that a submission must pass.
    fn checks(&self) -> Vec<TokenStream> {
        let program = self.program();
        let same = |[first, second]: [BufferId; 2]| Fit {
            buffer: second,
            needed: program.buffers[first].shape,
            exact: true,
            partner: Some(first),
        };
        let mut fits: Vec<(Fit, TokenStream, usize)> = Vec::new();
        fits.extend(self.source.same_lengths.iter().map(|pair| {
            (same(pair.buffers), self.submit_table(&pair.guards, &pair.presumes), pair.line)
        }));
        for step in program
            .steps
            .iter()
            .chain(program.roles.iter().flatten())
            .filter(|step| !step.checks_lengths)
        {
            // Arguments that can trade memory go home together, whichever swaps ran.
            let homes = step.accesses.iter().filter_map(|access| {
                match program.buffers[access.buffer].origin {
                    Origin::Home(argument) => Some(same([step.accesses[0].buffer, argument])),
                    _ => None,
                }
            });
            fits.extend(
                step.fits
                    .iter()
                    .copied()
                    .chain(homes)
                    .map(|fit| (fit, self.submit_table(&step.guards, &step.presumes), step.line)),
            );
        }
        let mut seen = BTreeSet::new();
        let check = |(Fit { buffer, needed, exact, partner }, guards, line): (
            Fit,
            TokenStream,
            usize,
        )| {
            let Buffer { name, shape, rank, .. } = &program.buffers[buffer];
            (needed != *shape && seen.insert((needed, *shape, exact, guards.to_string()))).then(|| {
                let (needed, shape, line) = (self.size(needed), self.size(*shape), line as u32);
                let partner = option(partner.map(|partner| &program.buffers[partner].name));
                quote!(__warpweft::Check { needed: #needed, shape: #shape, rank: #rank, exact: #exact, buffer: #name, partner: #partner, guards: #guards, line: #line })
            })
        };
        fits.into_iter().filter_map(check).collect()
    }

    fn kernel_table(&self, id: usize) -> TokenStream {
        let stage = &self.schedule.stages[id];
        let mut steps = stage.steps().map(|step| &self.program().steps[step]);
        let main = steps.find(|step| step.shape != Shape::Scalar);
        let kind = match main.map(|step| (step.shape, step)) {
            Some((Shape::Parallel(range), step)) => {
                let (range, size) = (self.size(range), self.team_size(id));
                let reductions: usize = self.steps(&stage.parallel).map(Step::reduced_size).sum();
                match step.action {
                    Action::Team { shared, .. } => {
                        let shared = self.size(shared);
                        quote!(Teams { range: #range, size: #size, shared_bytes: #shared })
                    }
                    Action::Scan(..) => quote!(Scan { range: #range }),
                    _ => {
                        let joins = self.joins(stage);
                        let has_aside = !joins && self.has_tail(stage);
                        let pattern = self.pattern_table(stage);
                        quote!(Parallel { range: #range, reductions: #reductions, joins: #joins, has_aside: #has_aside, pattern: #pattern })
                    }
                }
            }
            Some((Shape::Concurrent(roles), _)) => {
                let roles = self.size(roles);
                quote!(Concurrent { roles: #roles })
            }
            Some((Shape::Host, step)) => self.host_task_table(step),
            Some((Shape::Task, _)) => quote!(Task),
            Some((Shape::Foreign, step)) => self.foreign_table(step),
            Some((Shape::Call, _)) => {
                let region = self.schedule.regions[&Tenant::Calls(id)];
                quote!(Calls { region: #region })
            }
            Some((Shape::Scalar, _)) | None => quote!(Scalars),
        };
        let guards =
            main.map_or(quote!(&[]), |step| self.submit_table(&step.guards, &step.presumes));
        let (needs, trades) = (self.needs_table(stage), self.trades_table(stage));
        let (program, dry_runs) = (self.program(), stage.dry_runs.len());
        let accesses = self.steps(&stage.parallel).flat_map(Step::closure_accesses);
        let scattered = accesses.filter(|access| access.mode == Mode::Scatter);
        let scattered =
            scattered.map(|access| self.size(program.buffers[program.root(access.buffer)].len));
        quote!(__warpweft::Kernel { kind: __warpweft::Kind::#kind, guards: #guards, needs: #needs, trades: #trades, dry_runs: #dry_runs, scattered: &[#(#scattered),*] })
    }

    fn pattern_table(&self, stage: &Stage) -> TokenStream {
        let (program, width) = (self.program(), self.width(stage));
        let spaces =
            || self.steps(&stage.parallel).filter_map(|step| Some(&program.spaces[step.space?]));
        let is_dense = spaces().all(|space| space.kind == SpaceKind::Whole);
        let rank = spaces()
            .filter(|space| space.kind != SpaceKind::Shell)
            .map(|space| space.rank)
            .max()
            .unwrap_or(1);
        let moved = stage.columns.iter().filter(|column| column.load || column.store);
        let elements = moved.map(|column| self.element(column.buffer));
        quote!(__warpweft::Pattern::of(#is_dense && <#width as __warpweft::Width>::IS_WIDE, &[#(::core::mem::size_of::<#elements>()),*], #rank))
    }

    /// When each of the stage's steps has something to do.
    fn needs_table(&self, stage: &Stage) -> TokenStream {
        let program = self.program();
        let need = |step: &Step| {
            let restored = program.restored_by(step).and_then(|argument| program.pair_of(argument));
            let need = match (step.action, step.writes, restored) {
                (Action::Count(_), Some(flag), _) => {
                    let flag = self.layout.scalar_slot[flag];
                    quote!(IfLooped(#flag))
                }
                (.., Some(pair)) => quote!(IfTraded(#pair)),
                _ if step.range().is_some() && !self.has_tail(stage) && step.writes.is_none() => {
                    quote!(IfAnyItems)
                }
                _ => quote!(Always),
            };
            let presumes = if step.is_bound_at_submit() { &step.presumes[..] } else { &[] };
            let guards = self.submit_table(&step.guards, presumes);
            quote!((#guards, __warpweft::Need::#need))
        };
        let mut seen = BTreeSet::new();
        let needs = self.steps(&stage.parallel).chain(self.tail_steps(stage)).map(need);
        let needs = needs.filter(|need| seen.insert(need.to_string()));
        quote!(&[#(#needs),*])
    }

    /// The pairs that the stage trades, each with its guards.
    fn trades_table(&self, stage: &Stage) -> TokenStream {
        let renamed =
            stage.renamed.iter().map(|buffer| (*buffer, &self.program().steps[stage.parallel[0]]));
        let swaps = self.steps(&stage.serial).filter(|step| step.action == Action::Swap);
        let trades = renamed.chain(swaps.map(|step| (step.accesses[0].buffer, step)));
        let trades = trades.filter_map(|(buffer, step)| {
            let (pair, guards) =
                (self.program().pair_of(buffer)?, self.guard_table(&step.guards, true));
            Some(quote!((#guards, #pair)))
        });
        quote!(&[#(#trades),*])
    }

    fn foreign_table(&self, step: &Step) -> TokenStream {
        let (program, needs) = (self.program(), super::ops::Needs::of(self.program(), [step]));
        let slots =
            needs.scalars.iter().filter_map(|&scalar| match program.scalars[scalar].place {
                Place::Host => {
                    let slot = self.layout.scalar_slot[scalar];
                    Some(quote!(#slot..#slot + 1))
                }
                Place::Argument => {
                    let (ty, _, [_, first]) = self.layout.value(scalar);
                    let arg = super::layout::as_arg(ty);
                    Some(quote!(#first..#first + #arg::SLOTS))
                }
                Place::Length(_) | Place::Device => None,
            });
        let is_captured = step.is_captured;
        quote!(Foreign { slots: &[#(#slots),*], is_captured: #is_captured })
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
                let (ty, _, [first, _]) = self.layout.value(*scalar);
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
            self.schedule.stages.iter().enumerate().filter(|(_, stage)| stage.control.is_some())
        {
            let tasks = self.steps(&stage.serial).filter(|step| step.shape == Shape::Task).count();
            barriers += usize::from(residence.barriers.before[id]) + 2 * tasks;
            reductions += usize::from(self.steps(&stage.parallel).any(Step::is_reduction));
        }
        let held = residence.held.iter().map(|held| &self.program().buffers[held.buffer].name);
        let shapes = RESIDENT_SHAPES.into_iter().map(|(turns, threads)| {
            let arm = self.resident_arm(turns);
            quote!(__warpweft::ResidentKernel { arm: #arm, turns: #turns, threads: #threads })
        });
        quote!(::core::result::Result::Ok(__warpweft::Resident { kernels: &[#(#shapes),*], barriers: #barriers, reductions: #reductions, held: &[#(#held),*] }))
    }

    fn stage_table(&self, stage: &Stage) -> TokenStream {
        let program = self.program();
        let steps = || stage.steps().map(|step| &program.steps[step]);
        let names = |wanted: fn(Mode) -> bool| -> BTreeSet<&str> {
            let accesses =
                steps().flat_map(|step| &step.accesses).filter(|access| wanted(access.mode));
            accesses.map(|access| program.buffers[access.buffer].name.as_str()).collect()
        };
        let (reads, writes) = (names(|mode| mode.reads()), names(|mode| mode.writes()));
        let range = steps()
            .find_map(|step| step.written_range.as_ref())
            .or_else(|| Some(&program.scalars[steps().find_map(Step::range)?].name));
        let range = option(range.map(|text| program.shown(text)));
        let steps = steps().map(|Step { label, line, .. }| {
            let (label, line) = (program.shown(label), *line as u32);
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
                    let (trips, counted) = (option(control.trips.map(|trips| self.size(trips))), control.counted);
                    quote!(__schedule::Work::Loop { control: __warpweft::Control { flag: #flag, trips: #trips, counted: #counted }, body: #body })
                }
            };
            let edges = node.after.iter().map(|edge| {
                let (from, hazards) = (edge.from, edge.hazards.iter().map(|hazard| self.hazard_table(hazard)));
                quote!(__schedule::Edge { from: #from, hazards: &[#(#hazards),*] })
            });
            let checked_by = &node.checked_by;
            quote!(__schedule::Node { work: #work, after: &[#(#edges),*], checked_by: &[#(#checked_by),*] })
        });
        quote!(&[#(#nodes),*])
    }

    fn hazard_table(&self, hazard: &Hazard) -> TokenStream {
        let name = match hazard.resource {
            Resource::Buffer(buffer) => &self.program().buffers[buffer].name,
            Resource::Scalar(scalar) => &self.program().scalars[scalar].name,
            Resource::Panic => unreachable!("it makes no edge"),
        };
        let name = self.program().shown(name);
        let kind = match hazard.kind {
            HazardKind::ReadAfterWrite => quote!(ReadAfterWrite),
            HazardKind::WriteAfterRead => quote!(WriteAfterRead),
            HazardKind::WriteAfterWrite => quote!(WriteAfterWrite),
        };
        quote!((__schedule::Hazard::#kind, #name))
    }
}

pub fn option(value: Option<impl quote::ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}
