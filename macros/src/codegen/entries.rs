//! The kernels of a group: one for each stage, the resident ones, and one for bundles of stages.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::tables::option;
use super::{Expansion, RESIDENT_SHAPES};
use crate::ir::Shape;
use crate::passes::Work;

/// `text` as part of a kernel's name.
fn symbol(text: &str) -> String {
    text.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_').collect()
}

impl Expansion<'_> {
    pub fn entries(&self) -> TokenStream {
        let name = symbol(&self.signature.title().to_string());
        let name =
            if name.starts_with(char::is_alphabetic) { name } else { format!("group{name}") };
        let temporaries = self.layout.temporaries.len();
        let entry = |label: String, arm: usize, kind: TokenStream, run: TokenStream| {
            let (arm, kind) =
                (Literal::usize_unsuffixed(arm), quote!(__warpweft::abi::KernelKind::#kind));
            quote!(__warpweft::entry!(__WarpweftVenue, __WARPWEFT_WORDS, #name, #label, #arm, #kind, |params| #run);)
        };
        let run = |arm: usize, is_root: bool| {
            let (watch, is_resident) =
                (option(is_root.then_some(temporaries)), arm > self.prelude_arm());
            quote!(G::body::<V>(#arm, &__warpweft::gpu::enter::<G, V, WORDS>(&params, #is_resident, #watch)))
        };
        let is_root = |stage| {
            let mut roots = self.schedule.nodes.iter().filter(|node| node.after.is_empty());
            roots.any(|node| matches!(node.work, Work::Stage(root) if root == stage))
        };
        let stages = self.stages_with_code().map(|stage| {
            entry(self.stage_label(stage), stage, quote!(Stage), run(stage, is_root(stage)))
        });
        let shapes = RESIDENT_SHAPES.into_iter().filter(|_| self.schedule.residence.is_ok());
        let resident = shapes.map(|(turns, threads)| {
            let arm = self.resident_arm(turns);
            entry(
                format!("resident_{turns}x{threads}"),
                arm,
                quote!(Resident(#turns as u32)),
                run(arm, true),
            )
        });
        let bundle = self.has_bundles().then(|| {
            let run = quote!(__warpweft::gpu::run_bundle::<G, V>(params.header, #temporaries));
            entry("bundle".into(), self.bundle_arm(), quote!(Bundle), run)
        });
        let (callees, threads) =
            (&self.source.groups[1..], (0..=self.bundle_arm()).map(|arm| self.threads(arm)));
        let (numbers, stack_bytes) = (0..callees.len(), self.signature.stack_bytes);
        let generics = quote!(<__WarpweftVenue: __warpweft::Venue, const __WARPWEFT_WORDS: usize>);
        quote! {
            #[cfg(target_arch = "nvptx64")]
            const THREADS: &[u32] = &[#(#threads),*];
            #[cfg(target_arch = "nvptx64")]
            const STACK_BYTES: u32 = #stack_bytes;

            #[cfg(target_arch = "nvptx64")]
            fn entries #generics() {
                #(#stages)*
                #(#resident)*
                #(__warpweft::gpu::called_entries::<#callees, __warpweft::Called<__WarpweftVenue, Self, #numbers>>();)*
            }

            #[cfg(target_arch = "nvptx64")]
            fn bundle_entry #generics() {
                #bundle
            }
        }
    }

    /// Whether two stages that can be bundled may ever run one after the other.
    pub fn has_bundles(&self) -> bool {
        let stages = self.stages_with_code().filter(|stage| self.can_bundle(*stage));
        let runs =
            stages.map(|stage| 1 + usize::from(self.schedule.stages[stage].control.is_some()));
        self.signature.passes.bundles
            && (runs.sum::<usize>() > 1 || !self.program().calls.is_empty())
    }

    /// The largest block of an arm's kernel.
    fn threads(&self, arm: usize) -> TokenStream {
        match RESIDENT_SHAPES.iter().find(|(turns, _)| self.resident_arm(*turns) == arm) {
            Some((_, threads)) => quote!(#threads),
            None if arm == self.bundle_arm() => quote!(__warpweft::abi::BUNDLE_THREADS),
            None if arm < self.prelude_arm()
                && let Some(size) = self.team_size(arm) =>
            {
                quote!(__warpweft::abi::team_threads(#size))
            }
            None if arm < self.prelude_arm()
                && self
                    .steps(&self.schedule.stages[arm].serial)
                    .any(|step| matches!(step.shape, Shape::Concurrent(_))) =>
            {
                quote!(32)
            }
            None => quote!(__warpweft::abi::STAGE_THREADS),
        }
    }

    /// What profilers show after the group's name.
    fn stage_label(&self, stage: usize) -> String {
        let labels =
            self.schedule.stages[stage].steps().map(|step| &self.program().steps[step].label);
        let kernels =
            labels.filter(|label| **label == symbol(label) && *label != "parallel_for").take(3);
        kernels.fold(format!("stage{stage}"), |label, kernel| format!("{label}_{kernel}"))
    }
}
