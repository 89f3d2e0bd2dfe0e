//! Writes a scheduled group as Rust.
//!
//! The user's closures appear once, at the top of one function, `body`, so that rustc infers the
//! scalars' types across steps and compile time stays linear. An arm of a `match` follows for each
//! stage, for the prelude and for the resident kernel. The CPU calls `body` with an arm's number;
//! each PTX entry calls it with a constant, which leaves only that arm.

mod image;
mod layout;
mod ops;
mod resident;
mod stage;
mod tables;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Lifetime};

use crate::graph::{Place, Schedule};
use crate::group::{ParameterKind, Signature, Source, local};
use layout::Layout;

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
    let shell = shell(signature, expansion.submit(), quote!(&SCHEDULE));
    let Shell { outside, inside } = shell;
    quote! {
        #outside
        const _: () = {
            use ::warpweft::__private as __warpweft;
            #body
            #[cfg(target_arch = "nvptx64")]
            const _: () = { #entries };
            #[cfg(not(target_arch = "nvptx64"))]
            const _: () = { #tables #inside };
        };
    }
}

/// The errors, with enough of the group that its callers raise no more.
pub fn refused(signature: &Signature, error: syn::Error) -> TokenStream {
    let error = error.into_compile_error();
    let Shell { outside, inside } =
        shell(signature, quote!(::core::unreachable!()), quote!(::core::unreachable!()));
    quote! {
        #error
        #outside
        #[cfg(not(target_arch = "nvptx64"))]
        #[allow(unused_variables)]
        const _: () = { #inside };
    }
}

/// The items that users call: those beside the group, and those that need its private tables.
struct Shell {
    outside: TokenStream,
    inside: TokenStream,
}

fn shell(signature: &Signature, submit: TokenStream, schedule: TokenStream) -> Shell {
    let Signature { attributes, visibility, name, output, .. } = signature;
    let (title, borrow) = (signature.title(), Lifetime::new("'buffers", Span::call_site()));
    let names: Vec<_> = signature.parameters.iter().map(|parameter| &parameter.name).collect();
    let types: Vec<_> = signature
        .parameters
        .iter()
        .map(|parameter| match &parameter.kind {
            ParameterKind::Buffer { element, mutable: true } => {
                quote!(&#borrow mut ::warpweft::Buffer<#element>)
            }
            ParameterKind::Buffer { element, mutable: false } => {
                quote!(&#borrow ::warpweft::Buffer<#element>)
            }
            ParameterKind::Value(ty) => {
                quote_spanned!(ty.span()=> <#ty as ::warpweft::__private::HostArg>::Host<#borrow>)
            }
        })
        .collect();
    let parameters =
        quote!(<#borrow>(#(#names: #types),*) -> ::warpweft::Command<#borrow, #output>);
    let lints = quote!(#[allow(clippy::too_many_arguments, clippy::type_complexity)]);
    let about = format!("The schedule of [`{title}()`].");
    let (function, method) = match signature.owner {
        Some(_) => {
            (quote!(), quote!(#(#attributes)* #lints #visibility fn #name #parameters { #submit }))
        }
        None => (
            quote! {
                #[cfg(not(target_arch = "nvptx64"))]
                #(#attributes)* #lints #visibility fn #name #parameters { #name::command(#(#names),*) }
            },
            quote!(#lints fn command #parameters { #submit }),
        ),
    };
    Shell {
        outside: quote! {
            #[doc = #about]
            #[allow(non_camel_case_types, dead_code)]
            #visibility struct #title {}
            #function
        },
        inside: quote! {
            #[allow(dead_code)]
            impl #title {
                /// What the analysis made of the steps.
                pub fn schedule() -> &'static ::warpweft::schedule::Schedule { #schedule }
                #method
            }
        },
    }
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
            quote!(#stage => { #code })
        });
        let (prelude_arm, prelude) = (self.prelude_arm(), self.prelude());
        let resident = self.schedule.residence.as_ref().ok().map(|residence| {
            let code = self.resident(residence, quote!(#arm - #prelude_arm - 1));
            quote!(#[cfg(target_arch = "nvptx64")] #prelude_arm.. => { #code })
        });
        quote! {
            #[inline(always)]
            fn __warpweft_body(#arm: usize, #cx: &__warpweft::Context) {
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

    fn stage_entry(&self, stage: usize) -> String {
        let steps = &self.schedule.program.steps;
        let labels = self.schedule.stages[stage].steps().map(|step| steps[step].label.as_str());
        let is_word = |label: &&str| {
            label.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
        };
        let kernels = labels.filter(is_word).filter(|label| *label != "parallel_for").take(3);
        kernels.fold(format!("{}_stage{stage}", self.signature.symbol), |entry, kernel| {
            format!("{entry}_{kernel}")
        })
    }

    fn resident_entry(&self, (turns, threads): (usize, u32)) -> String {
        format!("{}_resident_{turns}x{threads}", self.signature.symbol)
    }

    fn entries(&self) -> TokenStream {
        let (symbol, temporaries) = (&self.signature.symbol, self.layout.temporaries.len());
        let entry = |name: String, threads: TokenStream, turns: usize, arm: usize, root: bool| {
            let watch = root.then(|| quote!(, watch #temporaries));
            quote!(__warpweft::entry!(#symbol, #name, __WarpweftParams, #threads, #turns, __warpweft_body, #arm #watch);)
        };
        let is_root = |stage| {
            self.schedule.nodes.iter().any(|node| {
                node.after.is_empty()
                    && matches!(node.work, crate::graph::Work::Stage(root) if root == stage)
            })
        };
        let stages = (0..self.prelude_arm()).map(|stage| {
            entry(
                self.stage_entry(stage),
                quote!(__warpweft::abi::STAGE_THREADS),
                0,
                stage,
                is_root(stage),
            )
        });
        let shapes = RESIDENT_SHAPES.into_iter().filter(|_| self.schedule.residence.is_ok());
        let resident = shapes.map(|shape @ (turns, threads)| {
            entry(
                self.resident_entry(shape),
                quote!(#threads),
                turns,
                self.prelude_arm() + 1 + turns,
                true,
            )
        });
        let params = self.layout.params();
        quote!(type __WarpweftParams = #params; #(#stages)* #(#resident)*)
    }

    /// The body of the function that users call.
    fn submit(&self) -> TokenStream {
        let (bindings, results) = (local("bindings", 0), local("results", 0));
        let parameters = &self.signature.parameters;
        let buffers = parameters
            .iter()
            .filter(|parameter| matches!(parameter.kind, ParameterKind::Buffer { .. }))
            .map(|parameter| &parameter.name);
        let values = parameters.iter().filter_map(|parameter| match &parameter.kind {
            ParameterKind::Value(ty) => Some((&parameter.name, ty)),
            ParameterKind::Buffer { .. } => None,
        });
        let values = values
            .map(|(name, ty)| quote!(<#ty as __warpweft::HostArg>::bind(#name, &mut #bindings);));
        let mut decoded =
            (0..self.signature.results().len()).map(|index| quote!(#results[#index].get()));
        let decoded = match self.signature.output {
            syn::Type::Tuple(_) => quote!((#(#decoded,)*)),
            _ => decoded.next().unwrap_or_default(),
        };
        quote! {
            #[allow(unused_mut)]
            let mut #bindings = __warpweft::Bindings::new(&GROUP);
            #(#bindings.buffer(#buffers);)*
            #(#values)*
            #[allow(unused_variables)]
            unsafe { #bindings.into_command(|#results| #decoded) }
        }
    }
}
