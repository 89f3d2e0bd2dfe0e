//! Classifies each use of a group's names in a piece of the user's code.
//!
//! Nothing here is trusted. The code ends up in a closure that receives each name with a type
//! that allows the classified use alone, so a use that is missed or misjudged fails to compile.

use proc_macro2::TokenTree;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Ident, Type};

use super::lend::Request;
use super::lower::Lowering;
use super::own_elements::OwnElements;
use super::rebinding::guard_against_macros;
use super::scope::{Binding, Meaning, Scope};
use super::spaces::Indexing;
use super::tokens::{
    assigned_place, bare_name, flatten, generated, in_place_of, visit_arguments, words,
};
use super::verdict::{Sighting, judge};
use super::{Errors, atomics, local, point};
use crate::ir::{BufferId, Cut, Mode, Program, ScalarId};

/// Methods of a slice that a single task can call without counting as a writer.
const READING_METHODS: [&str; 9] =
    ["row", "iter", "first", "last", "get", "contains", "chunks", "windows", "binary_search"];

/// Methods of a buffer that look at no element.
pub const MEASURING_METHODS: [&str; 3] = ["len", "shape", "is_empty"];

pub struct Uses {
    pub buffers: Vec<BufferUse>,
    pub scalars: Vec<(ScalarId, Ident)>,
    /// The element type and the layout of each of a team's arrays in shared memory.
    pub rooms: Vec<(Type, Expr)>,
}

#[derive(Clone)]
pub struct BufferUse {
    pub buffer: BufferId,
    pub name: Ident,
    pub mode: Mode,
    pub request: Option<Request>,
}

/// Where the code runs.
#[derive(Clone, Copy)]
pub enum Setting<'a> {
    /// For each work-item or team.
    Parallel(&'a Indexing),
    /// Once. It may assign this scalar.
    Serial(Option<ScalarId>),
    /// On the host, with the addresses of buffers.
    Foreign,
}

impl Lowering<'_> {
    /// Finds the uses in `code`, and rewrites own elements, views and lengths to the names that
    /// they are bound to.
    pub fn classify(&mut self, code: &mut Expr, setting: Setting) -> Uses {
        self.classify_in(code, setting, false)
    }

    /// Like [`classify`](Self::classify). Only if `is_role` may the code use `signals(buffer)`.
    pub fn classify_in(&mut self, code: &mut Expr, setting: Setting, is_role: bool) -> Uses {
        if let Setting::Parallel(indexing) = setting {
            atomics::refuse_mixing_in_step(code, &indexing.names, self.errors);
        }
        if !is_role {
            atomics::refuse_spinning_in_step(code, self.errors);
        }
        super::teams::refuse_repeated_rooms(code, setting, self.errors);
        let mut classifier = Classifier {
            setting,
            is_role,
            scope: &self.scope,
            program: &self.program,
            errors: self.errors,
            locals: Vec::new(),
            sightings: Vec::new(),
            scalars: Vec::new(),
            rooms: Vec::new(),
            items: Vec::new(),
            given_to_macros: Vec::new(),
            generics: &self.generics,
            has_unseen_items: false,
        };
        classifier.visit_expr_mut(code);
        let Classifier { sightings, mut scalars, mut rooms, .. } = classifier;
        let mut buffers = judge(&sightings, setting, code, &self.program, self.errors);
        OwnElements(&buffers).visit_expr_mut(code);

        // Sizes must be the same for every item, so each is a constant or is computed before the step.
        let ranks: Vec<_> = buffers.iter().map(|it| self.program.buffers[it.buffer].rank).collect();
        let views =
            buffers.iter_mut().zip(ranks).filter_map(|(used, rank)| match &mut used.request {
                Some(Request::Tile { size, .. }) => {
                    Some((point(rank).into_token_stream(), &mut **size))
                }
                _ => None,
            });
        let mut fixed = match setting {
            Setting::Parallel(indexing) => indexing.names.clone(),
            Setting::Serial(_) | Setting::Foreign => Vec::new(),
        };
        let elements = rooms.iter().map(|(element, _)| quote!(::core::mem::size_of::<#element>()));
        self.source.constant_sizes.extend(elements);
        for (ty, size) in views.chain(rooms.iter_mut().map(|(_, layout)| (quote!(_), layout))) {
            fixed.extend(words(&*size).filter(|word| scalars.iter().any(|(_, name)| name == word)));
            *size = if self.mentions_a_name(size) {
                let scalar = self.evaluate(size.clone(), "a size", None, false);
                let name = self.alias(scalar, size.span());
                bind_scalar(&mut scalars, scalar, name.clone());
                syn::parse_quote!(#name)
            } else {
                let hash = quote_spanned!(generated(size.span())=> ::warpweft::__private::hash_of::<#ty>(#size));
                self.source.constant_sizes.push(hash);
                syn::parse_quote!(const { #size })
            };
        }
        guard_against_macros(code, &fixed);
        Uses { buffers, scalars, rooms }
    }
}

pub fn bind_scalar(scalars: &mut Vec<(ScalarId, Ident)>, scalar: ScalarId, name: Ident) {
    if scalars.iter().all(|(_, known)| *known != name) {
        scalars.push((scalar, name));
    }
}

pub(super) struct Classifier<'a> {
    pub setting: Setting<'a>,
    pub is_role: bool,
    scope: &'a Scope,
    pub program: &'a Program,
    pub errors: &'a mut Errors,
    /// Names that the code binds for itself, which hide the group's.
    pub locals: Vec<Ident>,
    pub sightings: Vec<Sighting>,
    scalars: Vec<(ScalarId, Ident)>,
    pub rooms: Vec<(Type, Expr)>,
    /// The names of the items that the code declares for itself.
    pub items: Vec<Ident>,
    /// Names that a macro may have bound to something else.
    pub given_to_macros: Vec<Ident>,
    pub generics: &'a [Ident],
    /// Whether a glob import or a macro may have declared items that the code does not show.
    pub has_unseen_items: bool,
}

impl<'a> Classifier<'a> {
    pub fn indexing(&self) -> Option<&'a Indexing> {
        if let Setting::Parallel(indexing) = self.setting { Some(indexing) } else { None }
    }

    /// The closure's own parameters.
    pub fn parameters(&self) -> impl Iterator<Item = &'a Ident> + use<'a> {
        let indexing = self.indexing().into_iter();
        indexing.flat_map(|indexing| {
            indexing.names.iter().chain(indexing.team.iter().map(|team| &team.name))
        })
    }

    pub fn binding(&self, name: &Ident) -> Option<Binding> {
        let is_hidden = self.parameters().any(|own| own == name) || self.locals.contains(name);
        self.scope.find(name).filter(|_| !is_hidden).cloned()
    }

    pub fn buffer(&self, expr: &Expr) -> Option<(BufferId, Ident, Binding)> {
        let name = bare_name(expr)?;
        let binding = self.binding(name)?;
        if let Meaning::Buffer(buffer) = binding.meaning {
            Some((buffer, name.clone(), binding))
        } else {
            None
        }
    }

    /// Records a use of `subject` if it is a buffer.
    pub fn sight(
        &mut self,
        subject: &Expr,
        tokens: impl ToTokens,
        own: bool,
        writes: bool,
    ) -> bool {
        let Some((buffer, name, binding)) = self.buffer(subject) else {
            return false;
        };
        let tokens = tokens.into_token_stream();
        self.sightings.push(Sighting { buffer, name, tokens, own, writes, request: None, binding });
        true
    }

    fn is_own(&self, element: &syn::ExprIndex) -> bool {
        let (Some(indexing), Some((buffer, ..))) = (self.indexing(), self.buffer(&element.expr))
        else {
            return false;
        };
        let is_inside = match self.program.part(buffer).map(|part| part.cut) {
            Some(Cut::Inside(space)) => indexing.space == Some(space),
            Some(Cut::Outside(_)) => false,
            Some(Cut::Slice(_)) | None => true,
        };
        is_inside
            && indexing.rank == self.program.buffers[buffer].rank
            && indexing.is_index(&element.index)
    }

    fn read_scalar(&mut self, name: &Ident) {
        if let Some(Binding { meaning: Meaning::Scalar(scalar), .. }) = self.binding(name) {
            bind_scalar(&mut self.scalars, scalar, name.clone());
        }
    }

    /// Visits an expression that names memory, which is written if `writes`.
    fn place(&mut self, place: &mut Expr, writes: bool) {
        if self.sight(place, &*place, false, writes) {
            return;
        }
        match place {
            Expr::Index(element) => {
                self.refuse_atomics_outside_a_share(element);
                let own = self.is_own(element);
                if !self.sight(&element.expr, &*element, own, writes) {
                    self.place(&mut element.expr, writes);
                }
                self.visit_expr_mut(&mut element.index);
            }
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Paren(syn::ExprParen { expr: inner, .. })
            | Expr::Group(syn::ExprGroup { expr: inner, .. })
            | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: inner, .. }) => {
                self.place(inner, writes)
            }
            Expr::Tuple(tuple) if writes => {
                tuple.elems.iter_mut().for_each(|place| self.place(place, true))
            }
            _ => {
                if let Some(name) = bare_name(place).filter(|_| writes) {
                    self.check_assignment(name);
                }
                self.visit_expr_mut(place);
            }
        }
    }

    fn check_assignment(&mut self, name: &Ident) {
        let Some(Binding { meaning: Meaning::Scalar(scalar), name: declared, .. }) =
            self.binding(name)
        else {
            return;
        };
        match self.setting {
            Setting::Serial(Some(target)) if target == scalar => return,
            Setting::Serial(_) | Setting::Foreign => self.errors.at(name, format!("`{name}` cannot be changed here: assign it in a statement of its own, such as `{name} = single_task(|| ..)`")),
            Setting::Parallel(_) => self.errors.at(name, format!("`{name}` is shared by every work-item, so changing it here would race: combine the items' values with `sum`, `min` or `max`")),
        }
        self.errors.at(&declared, format!("`{name}` is declared here"));
    }

    /// Rewrites `v.len()`, `v.is_empty()` and `v.shape()`, which look at no element.
    fn length(&mut self, call: &syn::ExprMethodCall) -> Option<Expr> {
        let (buffer, name, _) = self.buffer(&call.receiver).filter(|_| call.args.is_empty())?;
        if self.given_to_macros.contains(&name) {
            return None;
        }
        let buffer = &self.program.buffers[buffer];
        let measure = if call.method == "shape" { buffer.shape } else { buffer.len };
        let (name, span) = (local("measure", measure), generated(call.span()));
        let rewritten = match call.method.to_string().as_str() {
            "len" | "shape" => name.to_token_stream(),
            "is_empty" => quote_spanned!(span=> #name == 0),
            _ => return None,
        };
        bind_scalar(&mut self.scalars, measure, name);
        Some(in_place_of(call.span(), rewritten))
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let (locals, items) = (self.locals.len(), self.items.len());
        visit(self);
        self.locals.truncate(locals);
        self.items.truncate(items);
    }
}

impl VisitMut for Classifier<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some((place, value)) = assigned_place(expr) {
            self.place(place, true);
            return self.visit_expr_mut(value);
        }
        match expr {
            Expr::MethodCall(call) => self.room(call),
            Expr::Call(call) => self.explain_misplaced_step(call),
            _ => {}
        }
        // A task that hands on a whole mutable buffer may be writing it.
        let may_write = matches!(self.setting, Setting::Serial(_))
            && self.buffer(expr).is_some_and(|(.., binding)| binding.mutable);
        if self.sight(expr, &*expr, false, may_write) {
            return;
        }
        match expr {
            Expr::Path(_) => bare_name(expr).into_iter().for_each(|name| self.read_scalar(name)),
            Expr::Index(element) => {
                // A method of a subslice, such as `v[1..].fill(0)`, may write as well.
                let writes = matches!(self.setting, Setting::Serial(_))
                    && matches!(*element.index, Expr::Range(_))
                    && self.buffer(&element.expr).is_some_and(|(.., binding)| binding.mutable);
                self.place(expr, writes);
            }
            Expr::Reference(reference) => {
                self.place(&mut reference.expr, reference.mutability.is_some())
            }
            Expr::Call(call) if let Some(pointer) = self.pointer(call) => *expr = pointer,
            Expr::Call(call) if let Some(shared) = self.sharing(call) => *expr = shared,
            Expr::MethodCall(call) if let Some(view) = self.view(call) => *expr = view,
            Expr::MethodCall(call) if let Some(length) = self.length(call) => *expr = length,
            Expr::MethodCall(call)
                if READING_METHODS.iter().any(|method| call.method == method) =>
            {
                self.place(&mut call.receiver, false);
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            Expr::ForLoop(each) => {
                self.visit_expr_mut(&mut each.expr);
                self.scoped(|classifier| {
                    classifier.visit_pat_mut(&mut each.pat);
                    classifier.visit_block_mut(&mut each.body);
                });
            }
            Expr::Let(test) => {
                self.visit_expr_mut(&mut test.expr);
                self.visit_pat_mut(&mut test.pat);
            }
            Expr::If(branch) => {
                self.scoped(|classifier| {
                    classifier.visit_expr_mut(&mut branch.cond);
                    classifier.visit_block_mut(&mut branch.then_branch);
                });
                branch
                    .else_branch
                    .iter_mut()
                    .for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
            }
            Expr::Closure(_) | Expr::While(_) => {
                self.scoped(|classifier| visit_mut::visit_expr_mut(classifier, expr))
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|classifier| {
            classifier.declare_items(block);
            visit_mut::visit_block_mut(classifier, block);
        });
    }

    fn visit_stmt_macro_mut(&mut self, statement: &mut syn::StmtMacro) {
        self.visit_macro_mut(&mut statement.mac);
        self.given_to_macros.extend(super::rebinding::bindable(&statement.mac));
    }

    fn visit_pat_mut(&mut self, pattern: &mut syn::Pat) {
        if let syn::Pat::Macro(call) = pattern {
            words(&call.mac.tokens).for_each(|name| self.refuse_rebinding(&name));
        }
        visit_mut::visit_pat_mut(self, pattern);
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|classifier| visit_mut::visit_arm_mut(classifier, arm));
    }

    fn visit_local_mut(&mut self, statement: &mut syn::Local) {
        statement.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        self.visit_pat_mut(&mut statement.pat);
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        self.declare(&pattern.ident);
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    /// Items cannot see the group's names.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let understood = visit_arguments(self, call);
        for token in flatten(call.tokens.clone()) {
            match token {
                TokenTree::Ident(name) if !understood => self.read_scalar(&name),
                TokenTree::Literal(literal) => {
                    let text = literal.to_string();
                    let captures =
                        text.split('{').skip(1).filter_map(|rest| rest.split(['}', ':']).next());
                    for mut name in captures.filter_map(|name| syn::parse_str::<Ident>(name).ok()) {
                        name.set_span(literal.span());
                        self.read_scalar(&name);
                    }
                }
                _ => {}
            }
        }
    }
}
