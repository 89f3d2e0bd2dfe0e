//! Wraps the user's code in a closure, and makes the step that calls it.
//!
//! The closure takes the index, the buffers, the scalars, and then a team and its memory. Its first
//! statements give each name the type that allows its classified use alone.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Expr, Ident};

use super::loops::{self, Polling};
use super::lower::Lowering;
use super::spaces::Indexing;
use super::tokens::generated;
use super::uses::Uses;
use super::{local, point};
use crate::ir::{Access, Action, Fit, ScalarId, Shape, SpaceKind, Step};

/// What a closure gives.
pub enum Output {
    Nothing,
    /// The value of this scalar.
    Scalar(ScalarId),
    Typed(TokenStream),
}

impl From<Option<ScalarId>> for Output {
    fn from(result: Option<ScalarId>) -> Self {
        result.map_or(Self::Nothing, Self::Scalar)
    }
}

impl Lowering<'_> {
    /// A step that runs once, with this shape.
    pub fn serial_call(
        &mut self,
        label: String,
        shape: Shape,
        uses: Uses,
        code: &Expr,
        result: Option<ScalarId>,
    ) -> Step {
        self.call(label, shape, None, uses, code, result.into())
    }

    /// A step that runs for each index, and what it needs of the buffers that it owns elements of.
    pub fn parallel_call(
        &mut self,
        label: String,
        indexing: &Indexing,
        uses: Uses,
        code: &Expr,
        output: Output,
    ) -> Step {
        let mut step =
            self.call(label, Shape::Parallel(indexing.items), Some(indexing), uses, code, output);
        let space = indexing.space.map(|space| &self.program.spaces[space]);
        let owned =
            step.accesses.iter().filter(|access| access.mode.is_own()).map(|access| access.buffer);
        let (needed, first) =
            (space.map_or(indexing.items, |space| space.end), owned.clone().next());
        // An item has one offset for them all, so with several axes their shapes are equal.
        let fits =
            owned.map(|buffer| match first.filter(|first| *first != buffer && indexing.rank > 1) {
                Some(first) => Fit {
                    buffer,
                    needed: self.program.buffers[first].shape,
                    exact: true,
                    partner: Some(first),
                },
                None => Fit {
                    buffer,
                    needed,
                    exact: space.is_some_and(|space| space.kind == SpaceKind::Whole),
                    partner: None,
                },
            });
        step.fits = fits.collect();
        step.also_reads
            .extend(space.iter().flat_map(|space| space.scalars.iter().chain([&space.end])));
        Step { space: indexing.space, written_range: Some(indexing.written.clone()), ..step }
    }

    fn call(
        &mut self,
        label: String,
        shape: Shape,
        indexing: Option<&Indexing>,
        mut uses: Uses,
        code: &Expr,
        output: Output,
    ) -> Step {
        let (index, arena) = (local("index", 0), local("arena", 0));
        let team = indexing.and_then(|indexing| indexing.team.as_ref());
        let (buffers, lent): (Vec<_>, Vec<_>) =
            uses.buffers.iter().map(|used| self.lend(used, indexing, &mut uses.scalars)).unzip();
        let result = if let Output::Scalar(result) = output { Some(result) } else { None };
        let (scalars, typed): (Vec<_>, Vec<_>) = uses
            .scalars
            .iter()
            .map(|(scalar, name)| self.scalar_parameter(*scalar, name, shape, result))
            .unzip();
        let (index_parameter, pattern) = indexing
            .map(|Indexing { pattern, rank, .. }| {
                let ty = point(*rank);
                (quote!(#index: #ty,), quote!(#[allow(unused_variables)] let #pattern = #index;))
            })
            .unzip();
        let team_parameters = team.map(|team| {
            let (name, size) = (&team.name, &team.size);
            quote!(#name: &mut ::warpweft::Team<#size>, #[allow(unused_mut)] mut #arena: ::warpweft::__private::Arena<'_>,)
        });
        // An array borrows a variable of the closure, so that it cannot outlive the team.
        let rooms = uses.rooms.iter().enumerate().map(|(number, (element, layout))| {
            let (room, span) = (local("room", number), generated(element.span()));
            let (declared, borrowed) = (quote_spanned!(span=> let shared_memory = ();), quote_spanned!(span=> &shared_memory));
            quote!(let #room = #layout; #declared let #room = unsafe { #arena.take::<#element, _>(#room, #borrowed) };)
        });
        let (output, returns) = match output {
            Output::Nothing => (quote!(-> ()), quote!()),
            Output::Typed(ty) => (quote!(-> #ty), quote!()),
            Output::Scalar(result) => {
                let var = local("var", result);
                (
                    quote!(),
                    quote_spanned!(generated(code.span())=> if false { return #var.zero(); }),
                )
            }
        };
        let reads = uses.scalars.iter().map(|(scalar, _)| *scalar);
        let holds: Vec<_> =
            reads.clone().filter(|scalar| self.source.handle(*scalar).is_some()).collect();
        // A GPU's build still takes types from the arguments of a call.
        let is_host_only = matches!(shape, Shape::Host | Shape::Foreign)
            || (!holds.is_empty() && label != super::calls::BIND);
        let (id, target) = (
            self.source.declarations.len(),
            is_host_only.then(|| quote!(#[cfg(not(target_arch = "nvptx64"))])),
        );
        // As a statement, code that starts with a block gets the parentheses that it needs.
        let (name, mut tail) = (local("code", id), syn::Stmt::Expr(code.clone(), None));
        Polling.visit_stmt_mut(&mut tail);
        self.source.declarations.push(quote! {
            #target
            #[allow(unused_braces, unused_parens, clippy::double_parens)]
            let #name = ::warpweft::__private::code(#[inline(always)] move |#index_parameter #(#buffers,)* #(#scalars,)* #team_parameters| #output {
                #(#typed)*
                #(#lent)*
                #(#rooms)*
                #pattern
                #returns
                #tail
            });
        });
        Step {
            accesses: uses
                .buffers
                .iter()
                .map(|used| Access { buffer: used.buffer, mode: used.mode })
                .collect(),
            reads: reads.collect(),
            holds,
            rejects: loops::rejects(code),
            spins: loops::spins(code),
            has_effects: loops::has_effects(code),
            writes: result,
            ..Step::new(label, code.span().start().line, shape, Action::Call(id))
        }
    }

    /// A closure's parameter for `scalar`, and the statement that gives it its type.
    fn scalar_parameter(
        &self,
        scalar: ScalarId,
        name: &Ident,
        shape: Shape,
        result: Option<ScalarId>,
    ) -> (TokenStream, TokenStream) {
        match self.source.values.iter().find(|(value, _)| *value == scalar) {
            _ if let Some(element) = self.source.list(scalar) => {
                (quote!(#name: &[<#element as ::warpweft::__private::Arg>::Shape]), quote!())
            }
            _ if let Some(inside) = self.source.handle(scalar) => (
                quote!(#name: ::warpweft::__private::Held<'_, ::warpweft::__private::host_type!(#inside)>),
                quote!(),
            ),
            Some((_, ty)) if matches!(shape, Shape::Scalar | Shape::Foreign) => {
                (quote!(#name: <#ty as ::warpweft::__private::Arg>::Shape), quote!())
            }
            Some((_, ty)) => {
                (quote!(#name: <#ty as ::warpweft::__private::Arg>::View<'_>), quote!())
            }
            None => {
                let (var, mutability) =
                    (local("var", scalar), (result == Some(scalar)).then(|| quote!(mut)));
                (
                    quote!(#name),
                    quote!(#[allow(unused_variables, unused_assignments)] let #mutability #name = #var.typed(#name);),
                )
            }
        }
    }
}
