//! Writes a scheduled group as Rust.
//!
//! The user's closures appear once, at the top of one function, `body`, so that rustc infers the
//! scalars' types across steps and compile time stays linear. An arm of a `match` follows for each
//! stage, for the prelude and for the resident kernel. The CPU calls `body` with an arm's number;
//! each PTX entry calls it with a constant, which leaves only that arm.

mod call;
mod entries;
mod instance;
mod layout;
mod ops;
mod resident;
mod shell;
mod stage;
mod sweep;
mod tables;

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use crate::ir::{Action, Place, Shape};
use crate::passes::Schedule;
use crate::syntax::{Signature, Source, local};
pub use instance::instantiate;
use layout::Layout;
use shell::shell;

/// The resident kernels that each group gets, as items per thread and threads per block.
/// Fewer threads leave each more registers. Zero items means any number, streamed from memory.
const RESIDENT_SHAPES: [(usize, u32); 4] = [(1, 512), (2, 512), (4, 512), (0, 896)];

/// Everything that the parts of the expansion read.
struct Expansion<'a> {
    signature: &'a Signature,
    source: &'a Source,
    schedule: &'a Schedule,
    layout: Layout,
    /// The `Context` that `body` receives.
    cx: Ident,
}

/// `written` is the schedule that no pass has changed, which is only shown.
pub fn group(
    signature: &Signature,
    source: &Source,
    [written, schedule]: [&Schedule; 2],
) -> TokenStream {
    let [written, expansion] = [written, schedule].map(|schedule| {
        let layout = Layout::new(&schedule.program, &schedule.stored, source);
        Expansion { signature, source, schedule, layout, cx: local("context", 0) }
    });
    let (body, entries, tables) = (expansion.body(), expansion.entries(), expansion.tables());
    let (title, (generics, arguments, bounds)) =
        (signature.title(), signature.generics.split_for_impl());
    let linkable: Vec<_> =
        (0..source.values.len()).map(|number| expansion.is_linkable(number)).collect();
    let (shell, [buffers, slots]) = (shell(signature, Some(&linkable)), expansion.layout.totals());
    let callees = expansion.callees();
    let has_cfg = signature.attributes.iter().any(|attribute| attribute.path().is_ident("cfg"));
    let instance = signature
        .generics
        .params
        .is_empty()
        .then(|| instance::instance(title, signature.id, quote!(()), has_cfg));
    let (schedule, sizes) =
        (expansion.schedule_table(Some(written.schedule_table(None))), expansion.sizes());
    quote! {
        #shell
        const _: () = {
            use ::warpweft::__private as __warpweft;
            unsafe impl #generics __warpweft::Template for #title #arguments #bounds {
                const BUFFERS: usize = #buffers;
                const SLOTS: usize = #slots;
                const LAYOUT: u32 = __warpweft::abi::layout(&[#(#sizes),*]);
                #body
                #entries
                #callees
            }
            #[cfg(not(target_arch = "nvptx64"))]
            const _: () = {
                use ::warpweft::schedule as __schedule;
                static __SCHEDULE: __schedule::Schedule = #schedule;
                impl #generics __warpweft::Tables for #title #arguments #bounds { #tables }
            };
        };
        #instance
    }
}

/// The errors, with enough of the group that its callers raise no more.
pub fn refused(signature: &Signature, error: syn::Error) -> TokenStream {
    [error.into_compile_error(), shell(signature, None)].into_iter().collect()
}

impl Expansion<'_> {
    fn prelude_arm(&self) -> usize {
        self.schedule.stages.len()
    }

    fn body(&self) -> TokenStream {
        let (cx, arm, program) = (&self.cx, local("arm", 0), &self.schedule.program);
        let inferred = program
            .scalars
            .iter()
            .enumerate()
            .filter(|(_, scalar)| scalar.place != Place::Argument);
        let vars = inferred.map(|(scalar, _)| local("var", scalar));
        let declarations = &self.source.declarations;
        let moved = program.steps.iter().filter(|step| step.action == Action::Moved);
        let moved = moved.filter_map(|step| step.writes).map(|flag| local("var", flag));
        let stages = self.stages_with_code().map(|stage| {
            let code = self.stage(&self.schedule.stages[stage]);
            let unless_bundled = (!self.can_bundle(stage))
                .then(|| quote!(if const { !__WarpweftVenue::IS_BUNDLED }));
            quote!(#stage => #unless_bundled { __warpweft::arm!(#code) })
        });
        let (prelude_arm, prelude) = (self.prelude_arm(), self.prelude());
        let resident = self.schedule.residence.as_ref().ok().map(|residence| {
            let (run, turns) = (local("resident", 0), local("turns", 0));
            let code = self.resident(residence, quote!(#turns));
            let arms = RESIDENT_SHAPES.map(|(turns, _)| {
                let arm = self.resident_arm(turns);
                quote!(#arm => __warpweft::arm!(#run(#turns)),)
            });
            quote!(#[cfg(target_arch = "nvptx64")] #prelude_arm.. => if const { !__WarpweftVenue::IS_BUNDLED } {
                let #run = __warpweft::code(#[inline(always)] move |#turns: usize| { #code });
                match #arm { #(#arms)* _ => {} }
            })
        });
        quote! {
            #[inline(always)]
            fn body<__WarpweftVenue: __warpweft::Venue>(#arm: usize, #cx: &__warpweft::Context) {
                #(let #vars = __warpweft::Var::NEW;)*
                #(let _: bool = #moved.zero();)*
                #(#declarations)*
                #[allow(unused, clippy::all, clippy::pedantic, clippy::restriction)]
                unsafe {
                    match #arm {
                        #(#stages)*
                        #[cfg(not(target_arch = "nvptx64"))]
                        #prelude_arm => { #prelude }
                        #resident
                        _ => {}
                    }
                };
            }
        }
    }

    /// Those on which the host and a GPU must agree, although `cfg` could make them differ.
    fn sizes(&self) -> Vec<TokenStream> {
        let buffers = self.layout.temporaries.iter().chain(&self.layout.arguments);
        let elements = buffers.map(|buffer| self.element(*buffer));
        let values = self.source.values.iter().map(|(_, ty)| layout::as_arg(ty));
        let teams = (0..self.prelude_arm()).filter_map(|stage| self.team_size(stage).cloned());
        let constants = self.source.constant_sizes.iter().cloned();
        let elements = elements.map(|element| quote!(::core::mem::size_of::<#element>()));
        elements
            .chain(values.map(|arg| quote!(#arg::LAYOUT)))
            .chain(teams)
            .chain(constants)
            .collect()
    }

    fn stages_with_code(&self) -> impl Iterator<Item = usize> {
        let is_call = |stage: &usize| {
            self.steps(&self.schedule.stages[*stage].serial).any(|step| step.shape == Shape::Call)
        };
        (0..self.prelude_arm()).filter(move |stage| !is_call(stage))
    }

    fn can_bundle(&self, stage: usize) -> bool {
        self.schedule.stages[stage].steps().all(|step| !self.program().steps[step].runs_alone())
    }

    /// The size of a stage's teams, if it has any.
    fn team_size(&self, stage: usize) -> Option<&TokenStream> {
        match self.steps(&self.schedule.stages[stage].parallel).next()?.action {
            Action::Team { code, .. } => self.source.team_sizes.get(&code),
            _ => None,
        }
    }

    fn resident_arm(&self, turns: usize) -> usize {
        self.prelude_arm() + 1 + turns
    }

    /// The last of the group's own arms.
    fn bundle_arm(&self) -> usize {
        RESIDENT_SHAPES
            .iter()
            .map(|(turns, _)| self.resident_arm(*turns) + 1)
            .max()
            .unwrap_or_default()
    }
}
