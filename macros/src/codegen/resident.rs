//! The arm that runs the whole group inside one kernel.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Expansion;
use super::ops::{Needs, address, condition, exchange, scalar};
use crate::ir::{Action, BufferId, Origin, Shape, Step};
use crate::passes::{Column, Held, Node, Residence, StageId, Work};
use crate::syntax::local;

impl Expansion<'_> {
    /// `turns` is how many items each thread owns.
    pub fn resident(&self, residence: &Residence, turns: TokenStream) -> TokenStream {
        let (cx, grid, program) = (&self.cx, grid(), self.program());
        let mut needs = Needs::of(program, &program.steps);
        needs.buffers.extend((0..program.buffers.len()).map(|buffer| program.root(buffer)));
        let fetch = self.fetch(&needs, false);
        let (mut holds, mut releases) = (Vec::new(), Vec::new());
        for held in &residence.held {
            let (registers, buffer) = (registers(held.buffer), &program.buffers[held.buffer]);
            let (pointer, len) = (self.pointer(held.buffer), scalar(buffer.len));
            let is_argument = buffer.origin == Origin::Argument;
            let initial = if is_argument { quote!(#len) } else { quote!(0) };
            holds.push(quote!(let mut #registers = #grid.hold(#pointer, #initial);));
            releases.extend(
                (is_argument && !held.write_through)
                    .then(|| quote!(#grid.release(#registers, #pointer, #len);)),
            );
        }
        let nodes = self.resident_nodes(&self.schedule.nodes, residence);
        let results = program.results.iter().map(|result| self.store(*result));
        quote! {
            let mut #grid = __warpweft::gpu::Resident::new(#cx, #turns);
            #fetch
            #(#holds)*
            #nodes
            #(#releases)*
            if #cx.leads() { #(#results)* }
        }
    }

    fn resident_nodes(&self, nodes: &[Node], residence: &Residence) -> TokenStream {
        let node = |node: &Node| match &node.work {
            Work::Stage(stage) => self.resident_stage(*stage, residence),
            Work::Loop { control, body } => {
                let (grid, flag, body) =
                    (grid(), scalar(control.flag), self.resident_nodes(body, residence));
                match control.counted {
                    true => quote!(while #flag > 0 { #flag -= 1; #grid.trip(); #body }),
                    false => quote!(while #flag { #grid.trip(); #body }),
                }
            }
        };
        nodes.iter().map(node).collect()
    }

    fn resident_stage(&self, id: StageId, residence: &Residence) -> TokenStream {
        let (grid, stage, fenced) =
            (grid(), &self.schedule.stages[id], residence.barriers.fenced[id]);
        let barrier = |wanted: bool| wanted.then(|| quote!(#grid.barrier();));
        let parallel = self.steps(&stage.parallel).next().map(|first| {
            let spare = |column: &Column| {
                self.program().with_origin(Origin::Spare(column.buffer)).filter(|_| column.store)
            };
            let column = |column: &Column| {
                let plain = self.column(stage, column, spare(column));
                let Some(Held { buffer, write_through }) =
                    residence.held.iter().find(|held| held.buffer == column.buffer)
                else {
                    return plain;
                };
                let registers = registers(*buffer);
                quote!(#grid.held(#plain, &raw mut #registers, #write_through))
            };
            let flips = stage.columns.iter().filter_map(|column| {
                Some(exchange(&address(column.buffer), &address(spare(column)?)))
            });
            let (totals, sweep) = (local("totals", 0), self.sweep(stage, &grid, column));
            let conclude = match self.steps(&stage.parallel).any(Step::is_reduction) {
                true => self.conclude(stage, &quote!(#grid.total(#totals, #fenced))),
                false => self.conclude(stage, &quote!(#totals)),
            };
            let (condition, otherwise) = (condition(&first.guards), barrier(fenced));
            quote!(if #condition { let #totals = #sweep; #conclude #(#flips)* } else { #otherwise })
        });
        let before = barrier(residence.barriers.before[id]);
        let serial = self.steps(&stage.serial).map(|step| self.resident_serial(step, residence));
        quote!(#before #parallel #(#serial)*)
    }

    fn resident_serial(&self, step: &Step, residence: &Residence) -> TokenStream {
        let (cx, grid, condition, code) =
            (&self.cx, grid(), condition(&step.guards), self.serial(step));
        if step.shape == Shape::Task {
            let store = step.writes.map(|result| self.store(result));
            let load = step.writes.map(|result| {
                let (name, slot) = (scalar(result), self.layout.scalar_slot[result]);
                quote!(if #condition { #name = #cx.load(#slot); })
            });
            return quote! {
                #grid.barrier();
                if #cx.leads() && #condition { #code #store }
                #grid.barrier();
                #load
            };
        }
        let is_held = |buffer| residence.held.iter().any(|held| held.buffer == buffer);
        let swapped =
            (step.action == Action::Swap && is_held(step.accesses[0].buffer)).then(|| {
                exchange(&registers(step.accesses[0].buffer), &registers(step.accesses[1].buffer))
            });
        quote!(if #condition { #code #swapped })
    }
}

fn grid() -> Ident {
    local("grid", 0)
}

fn registers(buffer: BufferId) -> Ident {
    local("registers", buffer)
}
