//! Ranges and indices: `n`, `a..b`, `[h, w]`, `[1..h, 1..w]`, `u.shape()`, or a part of a buffer.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{Expr, ExprClosure, Ident, Pat, RangeLimits, parse_quote, parse_quote_spanned};

use super::lower::Lowering;
use super::scope::Meaning;
use super::tokens::{as_closure, bare_name, generated, unwrapped, words};
use crate::ir::{Cut, Origin, ScalarId, Space, SpaceId, SpaceKind};

const MOST_AXES: usize = 3;

/// The items of a step, and the names that its closure gives to an index.
pub struct Indexing {
    pub written: String,
    pub items: ScalarId,
    pub space: Option<SpaceId>,
    pub rank: usize,
    pub pattern: TokenStream,
    /// One for the whole index, or one for each axis.
    pub names: Vec<Ident>,
    pub team: Option<TeamName>,
}

pub struct TeamName {
    pub name: Ident,
    /// A constant in braces.
    pub size: TokenStream,
}

impl Indexing {
    pub fn is_index(&self, expr: &Expr) -> bool {
        match (unwrapped(expr), &self.names[..]) {
            (_, [name]) => bare_name(expr) == Some(name),
            (Expr::Array(axes), names) => {
                axes.elems.iter().map(bare_name).eq(names.iter().map(Some))
            }
            _ => false,
        }
    }

    /// The index as the user would write it.
    pub fn shown(&self) -> String {
        let names: Vec<_> = self.names.iter().map(Ident::to_string).collect();
        if names.len() == 1 { names.concat() } else { format!("[{}]", names.join(", ")) }
    }
}

/// An expression for a space, given names for its scalars.
pub fn space_constructor(space: &Space, name: impl FnMut(ScalarId) -> Ident) -> TokenStream {
    let (kind, scalars) =
        (format_ident!("{}", format!("{:?}", space.kind)), space.scalars.iter().copied().map(name));
    quote!(::warpweft::__private::#kind(#(#scalars),*))
}

/// Whether `expr` is written as a range along one axis or several.
pub fn has_bounds(expr: &Expr) -> bool {
    match unwrapped(expr) {
        Expr::Array(axes) => axes.elems.iter().any(has_bounds),
        other => matches!(other, Expr::Range(_)),
    }
}

impl Lowering<'_> {
    /// The items of `range`, and the closure over them. With `team_size` it takes a team too.
    pub fn indexed<'e>(
        &mut self,
        range: &Expr,
        closure: &'e Expr,
        team_size: Option<&Expr>,
    ) -> Option<(Indexing, &'e ExprClosure)> {
        let space = self.space(range);
        let (items, rank) = match space {
            Some(space) => (self.program.spaces[space].items, self.program.spaces[space].rank),
            None => (self.size(range.clone()), 1),
        };
        let parsed = as_closure(closure)
            .filter(|closure| closure.inputs.len() == 1 + team_size.iter().count())
            .and_then(|closure| {
                let names = match untyped(&closure.inputs[0]) {
                    Pat::Slice(axes) if axes.elems.len() == rank && rank > 1 => {
                        axes.elems.iter().map(name_of).collect::<Option<_>>()?
                    }
                    whole => vec![name_of(whole)?],
                };
                let team = match team_size {
                    Some(size) => Some(TeamName {
                        name: name_of(&closure.inputs[1])?,
                        size: quote!({ #size }),
                    }),
                    None => None,
                };
                let pattern = untyped(&closure.inputs[0]).to_token_stream();
                let written = range.to_token_stream().to_string();
                Some((Indexing { written, items, space, rank, pattern, names, team }, closure))
            });
        let Some((indexing, _)) = &parsed else {
            let index = as_closure(closure).and_then(|closure| closure.inputs.first());
            if let Some(word) = words(index.map(untyped)).find(|word| word == "mut") {
                self.errors.at(word, "the index decides the elements that an item owns, so it cannot change: copy it to a `let mut` with another name");
                return None;
            }
            let (index, team) =
                (["i", "[y, x]", "[z, y, x]"][rank - 1], team_size.map_or("", |_| ", team"));
            self.errors.at(closure, format!("expected a closure such as `|{index}{team}| ..`"));
            return None;
        };
        for name in indexing.names.iter().chain(indexing.team.iter().map(|team| &team.name)) {
            if self.scope.buffer(&parse_quote!(#name)).is_some() {
                self.errors.at(
                    name,
                    format!("`{name}` is one of the group's buffers: choose another name here"),
                );
            }
        }
        parsed
    }

    /// The space that `range` stands for, unless it is a number.
    pub fn space(&mut self, range: &Expr) -> Option<SpaceId> {
        let (span, rank) = (generated(range.span()), self.rank(range));
        match self.scope.resolve(range).map(|binding| binding.meaning) {
            Some(Meaning::Space(space)) => return Some(space),
            Some(Meaning::Buffer(buffer))
                if let Some(Cut::Inside(space)) =
                    self.program.part(buffer).map(|part| part.cut) =>
            {
                return Some(space);
            }
            _ => {}
        }
        if !has_bounds(range) {
            let shape = (rank > 1).then(|| self.measure(range.clone(), rank))?;
            return Some(self.whole(shape, rank, span));
        }
        let axes: Vec<_> = match unwrapped(range) {
            Expr::Array(axes) => axes.elems.iter().take(rank).collect(),
            only => vec![only],
        };
        let (starts, ends): (Vec<Expr>, Vec<Expr>) = axes
            .into_iter()
            .map(|axis| match unwrapped(axis) {
                Expr::Range(syn::ExprRange { start, limits, end: Some(end), .. }) => {
                    let start = start.as_deref().cloned().unwrap_or(parse_quote!(0));
                    match limits {
                        RangeLimits::HalfOpen(_) => (start, (**end).clone()),
                        RangeLimits::Closed(_) => {
                            (start, parse_quote_spanned!(span=> ::warpweft::__private::past(#end)))
                        }
                    }
                }
                count => (parse_quote!(0), count.clone()),
            })
            .unzip();
        // A copy, so that a named range keeps its bounds when a variable changes.
        let [start, end] = [starts, ends].map(|axes| match rank {
            1 => self.size(parse_quote_spanned!(span=> ::core::convert::identity(#(#axes)*))),
            _ => self.measure(parse_quote_spanned!(span=> [#(#axes),*]), rank),
        });
        Some(self.add_space(SpaceKind::Region, vec![start, end], rank, end, span))
    }

    /// How many axes a shape or a range has. Anything not known to be an array has one.
    pub fn rank(&mut self, expr: &Expr) -> usize {
        let rank = self.array_len(expr);
        if rank.is_some_and(|rank| !(2..=MOST_AXES).contains(&rank)) {
            self.errors.at(expr, "a shape is one number, or an array of two or three");
            return 1;
        }
        rank.unwrap_or(1)
    }

    pub fn array_len(&self, expr: &Expr) -> Option<usize> {
        match unwrapped(expr) {
            Expr::Array(axes) => Some(axes.elems.len()),
            Expr::MethodCall(call) if call.method == "shape" => {
                Some(self.program.buffers[self.scope.buffer(&call.receiver)?].rank)
                    .filter(|rank| *rank > 1)
            }
            _ if let Meaning::Scalar(scalar) = self.scope.resolve(expr)?.meaning => {
                self.ranks.get(&scalar).copied()
            }
            _ => None,
        }
    }

    pub fn whole(&mut self, shape: ScalarId, rank: usize, span: Span) -> SpaceId {
        self.add_space(SpaceKind::Whole, vec![shape], rank, shape, span)
    }

    pub fn add_space(
        &mut self,
        kind: SpaceKind,
        scalars: Vec<ScalarId>,
        rank: usize,
        end: ScalarId,
        span: Span,
    ) -> SpaceId {
        let mut space = Space { kind, scalars, rank, items: end, end };
        let argument = self
            .program
            .buffers
            .iter()
            .find(|buffer| buffer.origin == Origin::Argument && buffer.shape == end);
        space.items = match (kind, argument) {
            (SpaceKind::Whole, Some(argument)) => argument.len,
            // The count of a colour does not depend on which it is, and so is known at submit.
            (SpaceKind::Listed, _) => {
                let colours = self.alias(space.scalars[0], span);
                self.size(parse_quote_spanned!(span=> #colours.largest))
            }
            (SpaceKind::Checker, _) => {
                let [start, end] = [0, 1].map(|bound| self.alias(space.scalars[bound], span));
                self.size(parse_quote_spanned!(span=> ::warpweft::__private::Space::checked_items(::warpweft::__private::Checker(#start, #end, 0))))
            }
            _ => {
                let constructed = space_constructor(&space, |scalar| self.alias(scalar, span));
                self.size(parse_quote_spanned!(span=> ::warpweft::__private::Space::checked_items(#constructed)))
            }
        };
        self.program.spaces.iter().position(|known| *known == space).unwrap_or_else(|| {
            self.program.spaces.push(space);
            self.program.spaces.len() - 1
        })
    }
}

fn untyped(pattern: &Pat) -> &Pat {
    if let Pat::Type(typed) = pattern { &typed.pat } else { pattern }
}

fn name_of(pattern: &Pat) -> Option<Ident> {
    match untyped(pattern) {
        Pat::Ident(name)
            if name.mutability.is_none() && name.by_ref.is_none() && name.subpat.is_none() =>
        {
            Some(name.ident.clone())
        }
        Pat::Wild(wild) => Some(Ident::new("_unnamed", generated(wild.span()))),
        _ => None,
    }
}
