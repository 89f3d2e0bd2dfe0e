//! The type under which a closure gets each buffer.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::Expr;

use super::lower::Lowering;
use super::spaces::Indexing;
use super::tokens::generated;
use super::uses::{BufferUse, bind_scalar};
use super::{local, space_constructor};
use crate::ir::{Cut, Mode, ScalarId, SpaceKind};

/// A use of a buffer that the user asks for by name.
#[derive(Clone)]
pub enum Request {
    Signals,
    Atomic,
    OrderDependent,
    /// A chunk is a tile of one axis, as a slice.
    Tile {
        size: Box<Expr>,
        is_chunk: bool,
    },
    Row,
    /// An argument of a called group.
    Passed,
    /// The address, for a foreign step.
    Pointer,
}

impl Lowering<'_> {
    /// The closure's parameter for a buffer, and the statement that makes a view of it. The scalars
    /// which that needs join `scalars`.
    pub fn lend(
        &self,
        used: &BufferUse,
        indexing: Option<&Indexing>,
        scalars: &mut Vec<(ScalarId, Ident)>,
    ) -> (TokenStream, TokenStream) {
        let (name, element, private) =
            (&used.name, &self.source.elements[used.buffer], quote!(::warpweft::__private));
        let is_slice = self.program.is_slice(used.buffer);
        let in_team = indexing.is_some_and(|indexing| indexing.team.is_some());
        let plain = match used.mode {
            _ if matches!(used.request, Some(Request::Passed)) => {
                let (mutability, shape) = (
                    used.mode.writes().then(|| quote!(mut)),
                    super::point(self.program.buffers[used.buffer].rank),
                );
                Some(quote!(#name: &#mutability #private::GroupBuffer<#element, #shape>))
            }
            Mode::Gather if matches!(used.request, Some(Request::Pointer)) => {
                Some(quote!(#name: *const #element))
            }
            _ if matches!(used.request, Some(Request::Pointer)) => {
                Some(quote!(#name: *mut #element))
            }
            Mode::ReadOwn => Some(quote!(#name: &#element)),
            Mode::UpdateOwn | Mode::OverwriteOwn => Some(quote!(#name: &mut #element)),
            Mode::Signals => Some(quote!(#name: ::warpweft::Signals<'_>)),
            Mode::Gather if is_slice => Some(quote!(#name: &[#element])),
            Mode::UpdateAll if is_slice => {
                Some(quote!(#[allow(unused_mut)] mut #name: &mut [#element]))
            }
            Mode::Gather | Mode::UpdateAll | Mode::Scatter => None,
        };
        if let Some(parameter) = plain {
            return (parameter, quote!());
        }
        let mut scalar = |scalar: ScalarId| {
            bind_scalar(scalars, scalar, local("measure", scalar));
            local("measure", scalar)
        };
        let (shape, index) = (scalar(self.program.buffers[used.buffer].shape), local("index", 0));
        let grid = |element: TokenStream| {
            let lent = quote_spanned!(generated(name.span())=> &#name);
            quote!(#private::Grid::<#element, _>::lent(#lent, #shape))
        };
        let (whole, mutability) = (grid(quote!(#element)), used.mode.writes().then(|| quote!(mut)));
        let owned =
            |view: TokenStream, bound: TokenStream, as_slice: bool| match (in_team, as_slice) {
                (true, _) => quote!(&mut unsafe { #private::Shared::new(#view, #bound) }),
                (false, true) => quote!(unsafe { #view.into_slice() }),
                (false, false) => quote!(&mut unsafe { #view }),
            };
        let view = match &used.request {
            Some(Request::Tile { size, is_chunk }) => {
                // The size is the user's code, so it stays outside `unsafe`.
                let bound = local("size", 0);
                let view = owned(quote!(#whole.tile(#index, #bound)), quote!(#bound), *is_chunk);
                return (
                    quote!(#name: *mut #element),
                    quote!(let #bound = #size; let #name = #view;),
                );
            }
            Some(Request::Row) => owned(quote!(#whole.line(#index)), quote!(#shape[1]), true),
            Some(request) => {
                let atomics = if matches!(request, Request::Atomic) {
                    let (atomics, label) =
                        (grid(quote!(#private::Atomic<#element>)), used.buffer as u32);
                    quote!(#atomics.labelled::<false>(#label))
                } else {
                    grid(quote!(#private::OrderDependent<#element>))
                };
                match (in_team, is_slice) {
                    (true, _) => quote!(unsafe { #private::Atomics::new(#atomics) }),
                    (false, true) => {
                        quote!(unsafe { #atomics.into_shared_slice() })
                    }
                    (false, false) => quote!(&unsafe { #atomics }),
                }
            }
            None => match self.program.part(used.buffer).map(|part| part.cut) {
                Some(cut @ (Cut::Inside(space) | Cut::Outside(space))) => {
                    let inside = space_constructor(&self.program.spaces[space], scalar);
                    let runs_over_colour = self.program.spaces[space].kind == SpaceKind::Checker
                        && indexing.is_some_and(|indexing| indexing.space == Some(space));
                    let subset = match cut {
                        Cut::Inside(_) => inside,
                        _ if runs_over_colour => quote!(#private::Around(#inside, #index)),
                        _ => quote!(#private::Outside(#inside)),
                    };
                    quote!(&#mutability #private::Part::new(unsafe { #whole }, #subset))
                }
                _ => quote!(&#mutability unsafe { #whole }),
            },
        };
        (quote!(#name: *mut #element), quote!(let #name = #view;))
    }
}
