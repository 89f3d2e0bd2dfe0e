//! The call that runs a stage's parallel steps: over items, over teams, or as a scan.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::Expansion;
use super::ops::{list, scalar, team_parameters};
use crate::ir::{Action, Cut, Fit, Mode, Place, Scan, Step};
use crate::passes::{Column, Stage};
use crate::syntax::{local, space_constructor};

impl Expansion<'_> {
    /// An expression that runs the steps on `runner`, and gives this thread's totals.
    pub fn sweep(
        &self,
        stage: &Stage,
        runner: &syn::Ident,
        column: impl Fn(&Column) -> TokenStream,
    ) -> TokenStream {
        self.sweep_with(stage, runner, column, |position| {
            (stage.dry_runs.first() == Some(&position))
                .then(|| quote!(__warpweft::trust_earlier_steps();))
        })
    }

    /// The same, with any code that is to come `before` the step at each position.
    pub fn sweep_with(
        &self,
        stage: &Stage,
        runner: &syn::Ident,
        column: impl Fn(&Column) -> TokenStream,
        before: impl Fn(usize) -> Option<TokenStream>,
    ) -> TokenStream {
        let (steps, first) =
            (self.steps(&stage.parallel), &self.program().steps[stage.parallel[0]]);
        let accesses =
            steps.clone().flat_map(|step| &step.accesses).filter(|access| !access.mode.is_own());
        let wholes: BTreeMap<_, _> = accesses.map(|access| (access.buffer, access.mode)).collect();
        // Where items scatter, a GPU's blocks may combine their operations first.
        let (cx, mut scattered) = (&self.cx, Vec::new());
        let wholes = wholes.into_iter().map(|(buffer, mode)| {
            let (whole, slice) = (local("whole", buffer), self.slice(buffer, mode));
            if mode != Mode::Scatter
                || matches!(first.action, Action::Team { .. } | Action::Scan(..))
            {
                return quote!(let #whole = #slice;);
            }
            let len = scalar(self.program().buffers[buffer].len);
            scattered.push(whole.clone());
            quote!(let #whole = #cx.start_atomics(#slice, #len);)
        });
        let wholes: Vec<_> = wholes.collect();
        let checks = stage.parallel.iter().map(|step| self.shape_checks(*step));
        let columns = list(stage.columns.iter().map(column));
        let row = list(
            stage.columns.iter().map(|column| local("own", column.buffer)).map(|own| quote!(#own)),
        );
        let (index, items, width) = (local("index", 0), self.items(stage), self.width(stage));
        let width = quote!(__warpweft::At<__WarpweftVenue, #width>);
        let run = match first.action {
            Action::Team { code, shared, .. } => {
                let (size, shared, team, call) = (
                    &self.source.team_sizes[&code],
                    scalar(shared),
                    team_parameters(),
                    self.call(first, code),
                );
                quote!(#runner.teams::<#size, _, _>(#items, #columns, #shared, #[inline(always)] move |#index, #row, #team| #call))
            }
            Action::Scan(code, scan) => {
                let [.., out, records] = first.accesses[..] else {
                    unreachable!("a scan has both")
                };
                let (n, len, call) = (
                    first.range().map(scalar),
                    scalar(self.program().buffers[out.buffer].len),
                    self.call(first, code),
                );
                let (out, records, is_inclusive) = (
                    local("whole", out.buffer),
                    local("whole", records.buffer),
                    scan == Scan::Inclusive,
                );
                let method = if scan == Scan::Compact {
                    quote!(compact)
                } else {
                    quote!(scan::<#width, #is_inclusive, _, _>)
                };
                quote_spanned!(self.source.spans[stage.parallel[0]]=> #runner.#method(#n, #columns, (#out, #len), #records, #[inline(always)] move |#index, #row| #call))
            }
            _ => {
                let (totals, identity, code) = (
                    self.totals_pattern(stage),
                    self.identity(stage),
                    steps.enumerate().map(|(position, step)| {
                        let (before, code) = (before(position), self.per_item(step));
                        quote!(#before #code)
                    }),
                );
                quote!(#runner.sweep::<#width, _, _, _>(#items, #columns, #identity, #[inline(always)] move |#index, #row, #totals| { #(#code)* }))
            }
        };
        let totals = local("totals", 0);
        quote!({ #(#checks)* #(#wholes)* let #totals = #run; #(#cx.end_atomics(#scattered);)* #totals })
    }

    /// The stage's space, in the shape of the buffers that it owns elements of.
    fn items(&self, stage: &Stage) -> TokenStream {
        let (program, steps) = (self.program(), self.steps(&stage.parallel));
        let Some(space) =
            steps.clone().find_map(|step| step.space).map(|space| &program.spaces[space])
        else {
            let range = steps.clone().find_map(Step::range).map(scalar);
            return quote!(__warpweft::Items(__warpweft::Whole::<usize>(#range), #range));
        };
        let shape =
            stage.columns.first().map_or(space.end, |column| program.buffers[column.buffer].shape);
        let (space, shape) = (space_constructor(space, scalar), scalar(shape));
        quote!(__warpweft::Items(#space, #shape))
    }

    /// Whether a thread should take several neighbouring items at once. That would scatter a
    /// warp's gathers, and only rustc knows which value arguments hold buffers.
    pub fn width(&self, stage: &Stage) -> TokenStream {
        let (program, steps) = (self.program(), self.steps(&stage.parallel));
        let is_aligned = |buffer| {
            program.lineage(buffer).all(|id| {
                !program.part(id).is_some_and(|part| matches!(part.cut, Cut::Slice(Some(_))))
            })
        };
        let is_elementwise = |step: &Step| {
            step.closure_accesses().iter().all(|access| access.mode.is_own())
                && step.accesses.iter().all(|access| is_aligned(access.buffer))
        };
        if !self.signature.passes.vectors || !steps.clone().all(is_elementwise) {
            return quote!(__warpweft::Narrow);
        }
        let values = steps
            .flat_map(|step| &step.reads)
            .filter(|id| program.scalars[**id].place == Place::Argument);
        values
            .map(|id| self.layout.value(*id).0)
            .fold(quote!(__warpweft::Wide), |rest, ty| quote!((#ty, #rest)))
    }

    fn shape_checks(&self, id: usize) -> TokenStream {
        let step = &self.program().steps[id];
        let check = |Fit { buffer, needed, exact, .. }: &Fit| {
            let (buffer, needed) = (&self.program().buffers[*buffer], scalar(*needed));
            let (name, shape) = (&buffer.name, scalar(buffer.shape));
            let (fits, message) = match exact {
                true => (
                    quote!(#needed == #shape),
                    format!("`{name}` has another shape than the step needs"),
                ),
                false => (
                    quote!(__warpweft::Point::fits(#needed, #shape)),
                    format!("the step has more items than `{name}` has elements"),
                ),
            };
            quote_spanned!(self.source.spans[id]=> if !(#fits) { ::core::panic!(#message) })
        };
        step.fits.iter().filter(|_| step.checks_lengths).map(check).collect()
    }
}
