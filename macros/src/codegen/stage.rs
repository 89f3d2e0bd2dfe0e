//! The arms for the prelude and for each stage.

use proc_macro2::TokenStream;
use quote::quote;

use super::Expansion;
use super::ops::{self, Needs, address, presumed, scalar};
use crate::ir::{Action, Shape, Step};
use crate::passes::{Column, Stage};
use crate::syntax::local;

impl Expansion<'_> {
    /// Computes the host's scalars. The context's frame is the parameters' own slots.
    pub fn prelude(&self) -> TokenStream {
        let steps = &self.program().prelude;
        let fetch = self.fetch(&Needs::of(self.program(), steps), false);
        let code = steps.iter().map(|step| {
            let (cx, code) = (&self.cx, self.guarded_serial(step));
            let section = step.presumes.iter().find_map(|presumption| presumption.section());
            // If the step panics, this tells the runtime which section has failed.
            let [before, after] = [quote!(__warpweft::ATTEMPTING), quote!(0usize)].map(|mark| {
                let slot = section.map(|failure| self.layout.scalar_slot[failure]).into_iter();
                quote!(#(#cx.store(#slot, #mark);)*)
            });
            let presumed = presumed(step.presumes.iter().copied());
            quote!(if #presumed { #before #code #after })
        });
        let stores = steps.iter().filter_map(|step| step.writes).map(|written| self.store(written));
        quote!(#fetch #(#code)* #(#stores)*)
    }

    pub fn stage(&self, stage: &Stage) -> TokenStream {
        if let Some(step) = self.steps(&stage.serial).find(|step| step.shape == Shape::Foreign) {
            // It is captured at submit, when there is no frame.
            let (fetch, code) =
                (self.fetch(&Needs::of(self.program(), [step]), false), self.serial(step));
            return quote!(#[cfg(not(target_arch = "nvptx64"))] { #fetch #code });
        }
        let (cx, program, parallel) = (&self.cx, self.program(), self.steps(&stage.parallel));
        let mut needs = Needs::of(program, parallel.clone());
        needs.add_shadows(program, stage);
        // Results are written by one thread, after the sweep.
        needs.scalars.retain(|id| parallel.clone().all(|step| step.writes != Some(*id)));
        let loop_flag =
            stage.control.filter(|control| !control.counted).map(|control| control.flag);
        needs.scalars.extend(loop_flag);
        let fetch = self.fetch(&needs, true);
        // The runtime unrolls loops, so a stage also runs, and leaves at once, after the last trip.
        let looping = loop_flag.map(scalar).into_iter();
        let enter = quote!(#cx.follow(); #fetch #(if !#looping { return; })*);

        let Some(first) = parallel.clone().next() else {
            let tail = self.tail(stage, quote!());
            return match self.steps(&stage.serial).next().map(|step| step.shape) {
                Some(Shape::Concurrent(_)) => quote!(#enter #tail),
                Some(Shape::Host) => quote!(#[cfg(not(target_arch = "nvptx64"))] { #enter #tail }),
                _ => quote!(#enter if #cx.leads() { #tail }),
            };
        };
        let (runs, totals) = (local("runs", 0), local("totals", 0));
        let is_optional =
            program.restored_by(first).is_some_and(|argument| program.pair_of(argument).is_some());
        let (condition, identity) =
            (ops::runs(first, if is_optional { &[] } else { &first.guards }), self.identity(stage));
        let sweep = self.sweep(stage, cx, |column| self.column(stage, column, None));
        if let (true, Some(result)) = (first.runs_alone(), first.writes) {
            let (name, var, store) = (scalar(result), local("var", result), self.store(result));
            return quote!(#enter if #condition { if let ::core::option::Option::Some(#name) = #sweep { let #name = #var.typed(#name); #store } });
        }
        let tail = self.has_tail(stage).then(|| {
            let conclude = self.conclude(stage, &quote!(#totals));
            let tail = self.tail(stage, quote!(if #runs { #conclude }));
            let sees_elements = self.steps(&stage.serial).any(|step| step.shape == Shape::Task);
            let joined = quote!(#cx.join(#totals, #sees_elements));
            match self.joins(stage) {
                true => quote!(if let ::core::option::Option::Some(#totals) = #joined { #tail }),
                false => quote!(if #cx.leads() { #tail }),
            }
        });
        let dry_run = self.dry_run(stage).into_iter();
        quote! {
            #enter
            let #runs = #condition;
            #(if #cx.dry_run() != 0 { if #runs { #dry_run; } return; })*
            let #totals = if #runs #sweep else { #identity };
            #tail
        }
    }

    /// The sweep of the stage's dry runs, if it has any.
    fn dry_run(&self, stage: &Stage) -> Option<TokenStream> {
        let (cx, steps) = (&self.cx, &stage.parallel[..*stage.dry_runs.last()?]);
        let first =
            Stage { parallel: steps.into(), columns: stage.columns.clone(), ..Stage::default() };
        let stops = |position: usize| {
            let number = stage.dry_runs.iter().position(|steps| *steps == position)? + 1;
            Some(quote!(if __warpweft_dry_run == #number { return; }))
        };
        let column =
            |column: &Column| self.column(&first, &Column { store: false, ..*column }, None);
        let sweep = self.sweep_with(&first, cx, column, stops);
        Some(quote!({ let __warpweft_dry_run = #cx.dry_run(); #sweep }))
    }

    /// Whether one thread has more to do than the stage's items.
    pub fn has_tail(&self, stage: &Stage) -> bool {
        self.tail_steps(stage).next().is_some() || self.joins(stage)
    }

    /// Whether that must wait until all the items are done.
    pub fn joins(&self, stage: &Stage) -> bool {
        let mut read = Needs::of(self.program(), self.steps(&stage.parallel)).scalars;
        read.extend(stage.control.map(|control| control.flag));
        let disturbs = |step: &Step| {
            step.shape != Shape::Scalar
                || !step.accesses.is_empty()
                || step.writes.is_some_and(|written| read.contains(&written))
        };
        self.tail_steps(stage).any(disturbs)
            || stage.renamed.iter().any(|buffer| self.program().pair_of(*buffer).is_none())
            || self.steps(&stage.parallel).any(|step| step.is_reduction())
    }

    pub fn tail_steps<'s>(&'s self, stage: &'s Stage) -> impl Iterator<Item = &'s Step> {
        self.steps(&stage.serial).filter(|step| !self.program().is_left_to_runtime(step))
    }

    /// Runs `first` and the stage's serial steps, and writes back what they changed.
    fn tail(&self, stage: &Stage, first: TokenStream) -> TokenStream {
        let (cx, program) = (&self.cx, self.program());
        let written = || {
            self.steps(&stage.parallel).chain(self.tail_steps(stage)).filter_map(|step| step.writes)
        };
        let mut needs = Needs::of(program, self.steps(&stage.serial));
        needs.add_shadows(program, stage);
        needs.scalars.extend(written());
        let fetch = self.fetch(&needs, true);
        // A task in the same stage must see what a swap before it has done.
        let code = self
            .steps(&stage.serial)
            .filter(|step| step.action == Action::Swap || !program.is_left_to_runtime(step));
        let code = code.map(|step| self.guarded_serial(step));
        let stores = written().map(|scalar| self.store(scalar));

        // Only what this stage swaps or renames: another stage may be reading the rest.
        let mut traded = Needs::of(
            program,
            self.steps(&stage.serial).filter(|step| step.action == Action::Swap),
        );
        traded.add_shadows(program, stage);
        let addresses = traded.buffers.into_iter().filter_map(|buffer| {
            let (slot, now, home) =
                (self.layout.address_slot[buffer]?, address(buffer), self.home(buffer));
            Some(quote!(#cx.store(#slot, #now ^ #home);))
        });
        quote!(#fetch #first #(#code)* #(#stores)* #(#addresses)*)
    }
}
