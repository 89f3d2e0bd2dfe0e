//! Writes a scheduled group as Rust.
//!
//! The user's closures appear once, at the top of one function, `body`, so that rustc infers the
//! scalars' types across steps and compile time stays linear. An arm of a `match` follows for each
//! stage, for the prelude and for the resident kernel. The CPU calls `body` with an arm's number;
//! each PTX entry calls it with a constant, which leaves only that arm.

mod instance;
mod layout;
mod ops;
mod resident;
mod shell;
mod stage;
mod sweep;
mod tables;

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use syn::Ident;

use crate::graph::{Action, Place, Schedule, Work};
use crate::group::{Signature, Source, local};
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

pub fn group(signature: &Signature, source: &Source, schedule: &Schedule) -> TokenStream {
    let layout = Layout::new(&schedule.program, &schedule.stored, source);
    let expansion = Expansion { signature, source, schedule, layout, cx: local("context", 0) };
    let (body, entries, tables) = (expansion.body(), expansion.entries(), expansion.tables());
    let (title, (generics, arguments, bounds)) =
        (signature.title(), signature.generics.split_for_impl());
    let (shell, [buffers, slots]) = (shell(signature, true), expansion.layout.totals());
    let instance = signature
        .generics
        .params
        .is_empty()
        .then(|| instance::instance(title, signature.id, quote!(())));
    let schedule = expansion.schedule_table();
    quote! {
        #shell
        const _: () = {
            use ::warpweft::__private as __warpweft;
            unsafe impl #generics __warpweft::Template for #title #arguments #bounds {
                const BUFFERS: usize = #buffers;
                const SLOTS: usize = #slots;
                #body
                #entries
            }
            #[cfg(not(target_arch = "nvptx64"))]
            const _: () = {
                #schedule
                impl #generics __warpweft::Tables for #title #arguments #bounds { #tables }
            };
        };
        #instance
    }
}

/// The errors, with enough of the group that its callers raise no more.
pub fn refused(signature: &Signature, error: syn::Error) -> TokenStream {
    [error.into_compile_error(), shell(signature, false)].into_iter().collect()
}

/// `text` as part of a kernel's name.
fn symbol(text: &str) -> String {
    text.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_').collect()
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
        let stages = (0..self.prelude_arm()).map(|stage| {
            let code = self.stage(&self.schedule.stages[stage]);
            quote!(#stage => __warpweft::arm!(#code),)
        });
        let (prelude_arm, prelude) = (self.prelude_arm(), self.prelude());
        let resident = self.schedule.residence.as_ref().ok().map(|residence| {
            let (run, turns) = (local("resident", 0), local("turns", 0));
            let code = self.resident(residence, quote!(#turns));
            let arms = RESIDENT_SHAPES.map(|(turns, _)| {
                let arm = self.resident_arm(turns);
                quote!(#arm => __warpweft::arm!(#run(#turns)),)
            });
            quote!(#[cfg(target_arch = "nvptx64")] #prelude_arm.. => {
                let #run = __warpweft::code(#[inline(always)] move |#turns: usize| { #code });
                match #arm { #(#arms)* _ => {} }
            })
        });
        quote! {
            #[inline(always)]
            fn body(#arm: usize, #cx: &__warpweft::Context) {
                #(let #vars = __warpweft::Var::NEW;)*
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

    /// What profilers show after the group's name.
    fn stage_label(&self, stage: usize) -> String {
        let labels =
            self.schedule.stages[stage].steps().map(|step| &self.program().steps[step].label);
        let kernels =
            labels.filter(|label| **label == symbol(label) && *label != "parallel_for").take(3);
        kernels.fold(format!("stage{stage}"), |label, kernel| format!("{label}_{kernel}"))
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

    fn entries(&self) -> TokenStream {
        let name = symbol(&self.signature.title().to_string());
        let (name, temporaries) = (
            if name.starts_with(char::is_alphabetic) { name } else { format!("group{name}") },
            self.layout.temporaries.len(),
        );
        let entry = |label: String, arm: usize, turns: usize, is_root: bool| {
            let (watch, [arm, turns]) = (
                tables::option(is_root.then_some(temporaries)),
                [arm, turns].map(Literal::usize_unsuffixed),
            );
            quote!(__warpweft::entry!(__WarpweftParams, __WARPWEFT_ID, #name, #label, #arm, #turns, #watch);)
        };
        let is_root = |stage| {
            let mut roots = self.schedule.nodes.iter().filter(|node| node.after.is_empty());
            roots.any(|node| matches!(node.work, Work::Stage(root) if root == stage))
        };
        let stages = (0..self.prelude_arm())
            .map(|stage| entry(self.stage_label(stage), stage, 0, is_root(stage)));
        let shapes = RESIDENT_SHAPES.into_iter().filter(|_| self.schedule.residence.is_ok());
        let resident = shapes.map(|(turns, threads)| {
            entry(format!("resident_{turns}x{threads}"), self.resident_arm(turns), turns, true)
        });
        let arms = RESIDENT_SHAPES
            .iter()
            .map(|(turns, _)| self.resident_arm(*turns))
            .max()
            .unwrap_or_default();
        let threads = (0..=arms).map(|arm| {
            match RESIDENT_SHAPES.iter().find(|(turns, _)| self.resident_arm(*turns) == arm) {
                Some((_, threads)) => quote!(#threads),
                None if arm < self.prelude_arm()
                    && let Some(size) = self.team_size(arm) =>
                {
                    quote!(__warpweft::abi::team_threads(#size))
                }
                None => quote!(__warpweft::abi::STAGE_THREADS),
            }
        });
        quote! {
            #[cfg(target_arch = "nvptx64")]
            const THREADS: &[u32] = &[#(#threads),*];

            #[cfg(target_arch = "nvptx64")]
            fn entries<__WarpweftParams: __warpweft::gpu::Parameters, const __WARPWEFT_ID: u32>() {
                #(#stages)*
                #(#resident)*
            }
        }
    }
}
