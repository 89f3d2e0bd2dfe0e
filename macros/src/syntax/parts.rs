//! Parts of a buffer as resources of their own: `split_at`, `split_halo` and `colours`.

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Expr, ExprForLoop, ExprMethodCall, Ident, Pat, parse_quote, parse_quote_spanned};

use super::control::{Counter, has_jump};
use super::lower::Lowering;
use super::scope::Meaning;
use super::tokens::{bare_name, generated, unwrapped};
use crate::ir::{BufferId, Cut, Origin, Part, ScalarId, SpaceId, SpaceKind};

/// A buffer that is being split, and the names for its two parts.
pub struct Split {
    whole: BufferId,
    mutable: bool,
    names: [Option<Ident>; 2],
    span: Span,
}

impl Lowering<'_> {
    /// Recognises `buffer.METHOD(argument)`.
    fn split<'e>(
        &mut self,
        pattern: &Pat,
        value: &'e Expr,
        methods: &[&str],
    ) -> Option<(Split, &'e ExprMethodCall)> {
        let Expr::MethodCall(call) = unwrapped(value) else { return None };
        let whole = self.scope.buffer(&call.receiver).filter(|_| {
            call.args.len() == 1 && methods.iter().any(|method| call.method == method)
        })?;
        let name = |pattern: &Pat| match pattern {
            Pat::Ident(name) => Some(Some(name.ident.clone())),
            _ => matches!(pattern, Pat::Wild(_)).then_some(None),
        };
        let names = match pattern {
            Pat::Tuple(pair)
                if let Some(names) = pair.elems.iter().map(name).collect::<Option<Vec<_>>>() =>
            {
                names.try_into().ok()
            }
            _ => None,
        };
        if names.is_none() {
            self.errors.at(pattern, "expected a name or `_` for each of the two parts");
        }
        if self.program.is_subset(whole) {
            self.errors.at(
                &call.receiver,
                "a halo, a core or a colour cannot be split again: split the whole buffer",
            );
        }
        let mutable = self.scope.resolve(&call.receiver)?.mutable;
        Some((
            Split {
                whole,
                mutable,
                names: names.unwrap_or_default(),
                span: generated(call.span()),
            },
            call,
        ))
    }

    /// Lowers `let (a, b) = v.split_at(k)` or `split_halo(width)`, if that is what this is.
    pub fn split_declaration(&mut self, pattern: &Pat, value: &Expr) -> bool {
        let Some((split, call)) = self.split(pattern, value, &["split_at", "split_halo"]) else {
            return false;
        };
        let (at, span, whole) = (
            self.size(call.args[0].clone()),
            split.span,
            self.program.buffers[split.whole].clone(),
        );
        self.must_be_known(at, &call.args, "a buffer is split");
        let [at_name, shape] = [at, whole.shape].map(|scalar| self.alias(scalar, span));
        if call.method == "split_halo" {
            let [start, end] = [0, 1].map(syn::Index::from).map(|bound| {
                self.measure(parse_quote_spanned!(span=> ::warpweft::__private::Region::core(#shape, #at_name).#bound), whole.rank)
            });
            let halo = self.add_space(
                SpaceKind::Shell,
                vec![start, end, whole.shape],
                whole.rank,
                whole.shape,
                span,
            );
            let core = self.add_space(SpaceKind::Region, vec![start, end], whole.rank, end, span);
            self.add_parts(&split, [halo, core].map(Cut::Inside));
            return true;
        }
        if whole.rank > 1 {
            self.errors.at(&call.receiver, "`split_at` is for a buffer with one axis");
        }
        let message = format!("`{}` is split past its end", whole.name);
        let rest = self.size(
            parse_quote_spanned!(span=> usize::checked_sub(#shape, #at_name).expect(#message)),
        );
        for (part, len) in self
            .add_parts(&split, [Cut::Slice(None), Cut::Slice(Some(at))])
            .into_iter()
            .zip([at, rest])
        {
            (self.program.buffers[part].len, self.program.buffers[part].shape) = (len, len);
        }
        self.program.scalars[rest].name =
            format!("{}.len()", self.program.buffers[self.program.buffers.len() - 1].name);
        true
    }

    /// Lowers `for (mine, rest) in v.colours(..)`, if that is what this is.
    pub fn colour_loop(&mut self, repeat: &ExprForLoop) -> bool {
        let Some((split, call)) = self.split(&repeat.pat, &repeat.expr, &["colours"]) else {
            return false;
        };
        let (span, outer, rank) =
            (split.span, self.scope.0.len(), self.program.buffers[split.whole].rank);
        let (kind, scalars, end, count): (_, _, _, Expr) = match unwrapped(&call.args[0]) {
            Expr::Call(board)
                if bare_name(&board.func).is_some_and(|word| word == "checkerboard")
                    && board.args.len() == 1 =>
            {
                let Some([start, end]) = self.bounds(&board.args[0], rank) else {
                    self.errors.at(
                        &board.args,
                        format!("expected a shape, a range or a core, with {rank} axes"),
                    );
                    return true;
                };
                (SpaceKind::Checker, vec![start, end], end, parse_quote!(2usize))
            }
            lists
                if rank == 1
                    && let Some(Meaning::Scalar(colours)) =
                        self.scope.resolve(lists).map(|binding| binding.meaning) =>
            {
                let len = self.size(parse_quote_spanned!(span=> #lists.len));
                (SpaceKind::Listed, vec![colours], len, parse_quote_spanned!(span=> #lists.count))
            }
            other => {
                self.errors.at(other, "expected `checkerboard(range)`, or for a buffer with one axis a `Colours` parameter");
                return true;
            }
        };
        let colour = |lowering: &mut Self, colour: ScalarId| {
            let space =
                lowering.add_space(kind, [&scalars[..], &[colour]].concat(), rank, end, span);
            lowering.add_parts(&split, [Cut::Inside(space), Cut::Outside(space)]);
        };
        if kind == SpaceKind::Checker && !has_jump(&repeat.body) {
            // Written out twice, the two colours need no counter on the device.
            for number in 0..2usize {
                let number = self.size(parse_quote!(#number));
                colour(self, number);
                self.block(repeat.body.clone());
                self.scope.0.truncate(outer);
            }
        } else {
            let range = parse_quote_spanned!(span=> 0..#count);
            self.range_loop(
                repeat.label.clone(),
                &range,
                repeat.body.clone(),
                Some(Counter { bind: &colour, advances_first: false }),
            );
        }
        true
    }

    /// The start and the end of a range that is a box with so many axes.
    fn bounds(&mut self, range: &Expr, rank: usize) -> Option<[ScalarId; 2]> {
        let space: Option<SpaceId> = self.space(range);
        let end = match space.map(|space| &self.program.spaces[space]) {
            Some(space) if space.rank == rank && space.kind == SpaceKind::Region => {
                return Some([space.scalars[0], space.end]);
            }
            Some(space) if space.rank == rank && space.kind == SpaceKind::Whole => space.end,
            None if rank == 1 => self.size(parse_quote!(::core::convert::identity(#range))),
            _ => return None,
        };
        let ty = super::point(rank);
        Some([self.measure(parse_quote!(::warpweft::__private::zeroed::<#ty>()), rank), end])
    }

    fn add_parts(&mut self, split: &Split, cuts: [Cut; 2]) -> [BufferId; 2] {
        let first = self.program.buffers.len();
        [0, 1].map(|side| {
            let name = split.names[side].as_ref();
            let part = Origin::Part(Part { whole: split.whole, split: first, cut: cuts[side] });
            let part =
                self.program.add_like(name.map_or("_".into(), Ident::to_string), split.whole, part);
            self.source.elements.push(self.source.elements[split.whole].clone());
            name.inspect(|name| self.bind(name, Meaning::Buffer(part), split.mutable));
            part
        })
    }
}
