//! Uses of atomics that are free of races, but would hang or vary between runs. These checks go by
//! how the code is written, so they miss what a function that it calls does.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprCall, Ident, Stmt};

use super::Errors;
use super::loops::open_loop;
use super::tokens::{bare_name, operand_name, unwrapped, visit_arguments, words};

/// No two of them commute.
const OPERATIONS: [&str; 6] = ["add", "min", "max", "and", "or", "xor"];

/// The buffer of `word(buffer)`.
fn requested<'a>(call: &'a ExprCall, word: &str) -> Option<&'a Ident> {
    bare_name(&call.func).filter(|name| *name == word && call.args.len() == 1)?;
    operand_name(&call.args[0])
}

pub fn refuse_mixing_in_step(code: &mut Expr, index: &[Ident], errors: &mut Errors) {
    let is_atomic = |buffer: &Expr| matches!(unwrapped(buffer), Expr::Call(call) if requested(call, "atomic").is_some());
    Mixing { is_atomic: &is_atomic, index, fixed: Vec::new(), errors }.visit_expr_mut(code);
}

/// `atomics` and `index` are the kernel's parameters of those kinds.
pub fn refuse_mixing_in_kernel(
    body: &mut Block,
    atomics: &[Ident],
    index: &[Ident],
    errors: &mut Errors,
) {
    let is_atomic = |buffer: &Expr| bare_name(buffer).is_some_and(|name| atomics.contains(name));
    Mixing { is_atomic: &is_atomic, index, fixed: Vec::new(), errors }.visit_block_mut(body);
}

/// Finds two operations that differ and are sure to be on one element: in one block if its index has a
/// variable, and otherwise anywhere.
struct Mixing<'a> {
    is_atomic: &'a dyn Fn(&Expr) -> bool,
    index: &'a [Ident],
    /// The operations so far on elements whose indices are constants.
    fixed: Vec<(String, Ident)>,
    errors: &'a mut Errors,
}

impl Mixing<'_> {
    /// The element and the operation, unless the element may be the item's alone.
    fn operation<'s>(&self, expr: &'s Expr) -> Option<(&'s syn::ExprIndex, &'s Ident)> {
        let Expr::MethodCall(call) = expr else { return None };
        let Expr::Index(element) = unwrapped(&call.receiver) else { return None };
        let is_own = !self.index.is_empty() && words(&element.index).eq(self.index.iter().cloned());
        let is_known = OPERATIONS.iter().any(|known| call.method == known);
        ((self.is_atomic)(&element.expr) && is_known && !is_own).then_some((element, &call.method))
    }

    fn refuse(&mut self, operation: &Ident, other: &Ident) {
        self.errors.at(operation, format!("`{operation}` and `{other}` on one element give a result that depends on the order of the work-items: use two steps, or ask for that with `order_dependent`"));
        self.errors.at(other, format!("`{other}` is used here"));
    }
}

fn text(element: &syn::ExprIndex) -> String {
    element.to_token_stream().to_string()
}

fn has_fixed_index(element: &syn::ExprIndex) -> bool {
    words(&element.index).all(|word| !word.to_string().contains(char::is_lowercase))
}

impl VisitMut for Mixing<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some((element, operation)) = self.operation(expr).filter(|it| has_fixed_index(it.0))
        {
            let differs =
                |(known, other): &&(String, Ident)| *known == text(element) && other != operation;
            if let Some((_, other)) = self.fixed.iter().find(differs).cloned() {
                self.refuse(operation, &other);
            }
            self.fixed.push((text(element), operation.clone()));
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let mut earlier: Vec<(&syn::ExprIndex, &Ident)> = Vec::new();
        for statement in &block.stmts {
            let found =
                if let Stmt::Expr(expr, _) = statement { self.operation(expr) } else { None };
            let Some((element, operation)) = found.filter(|(it, _)| !has_fixed_index(it)) else {
                // It may change what an index means.
                earlier.retain(|(element, _)| {
                    !words(&element.index).any(|word| words(statement).any(|used| used == word))
                });
                continue;
            };
            if let Some((_, other)) = earlier
                .iter()
                .find(|(known, other)| text(known) == text(element) && *other != operation)
            {
                self.refuse(operation, other);
            }
            earlier.push((element, operation));
        }
        visit_mut::visit_block_mut(self, block);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

pub fn refuse_spinning_in_step(code: &mut Expr, errors: &mut Errors) {
    let mut loops = Loops::default();
    loops.visit_expr_mut(code);
    let seen = loops.request.clone();
    // A `while` or a `loop` is refused wherever in the step it is.
    let spin = loops.found.iter().find(|found| found.is_keyword || loops.is_watching(found));
    if let (Some(spin), Some(seen)) = (spin, seen) {
        spin.refuse(seen, errors);
    }
}

/// `atomics` is a parameter of the kernel, whose elements are `OrderDependent`.
pub fn refuse_spinning_in_kernel(body: &mut Block, atomics: &Ident, errors: &mut Errors) {
    let mut loops = Loops { watched: vec![atomics.clone()], ..Loops::default() };
    loops.visit_block_mut(body);
    if let Some(spin) = loops.found.iter().find(|found| loops.is_watching(found)) {
        spin.refuse(atomics, errors);
    }
}

/// A loop with no bound on its trips.
struct OpenLoop {
    head: TokenStream,
    whole: TokenStream,
    is_keyword: bool,
}

impl OpenLoop {
    fn refuse(&self, atomics: impl ToTokens, errors: &mut Errors) {
        errors.at(&self.head, "this loop could wait for another work-item, which may never run meanwhile: bound it with `for _ in 0..n`, use `fetch_update`, or wait in a `concurrent` step");
        errors.at(atomics, "other work-items' changes are seen here");
    }
}

#[derive(Default)]
struct Loops {
    found: Vec<OpenLoop>,
    /// An `order_dependent(buffer)`.
    request: Option<TokenStream>,
    /// Names through which other items' changes can be seen.
    watched: Vec<Ident>,
}

impl Loops {
    fn is_watching(&self, open: &OpenLoop) -> bool {
        self.mentions_watched(&open.whole)
    }

    fn mentions_watched(&self, tokens: impl ToTokens) -> bool {
        words(tokens).any(|word| self.watched.contains(&word))
    }
}

impl VisitMut for Loops {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Expr::Call(call) = &*expr
            && let Some(buffer) = requested(call, "order_dependent")
        {
            self.request = Some(call.to_token_stream());
            self.watched.push(buffer.clone());
        }
        self.found.extend(open_loop(expr).map(|head| OpenLoop {
            head,
            whole: expr.to_token_stream(),
            is_keyword: matches!(expr, Expr::While(_) | Expr::Loop(_)),
        }));
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_local_mut(&mut self, statement: &mut syn::Local) {
        visit_mut::visit_local_mut(self, statement);
        // An operation gives a plain value; anything else may give the atomics another name.
        if let Some(init) = &statement.init
            && !matches!(*init.expr, Expr::MethodCall(_) | Expr::Cast(_) | Expr::Binary(_))
            && self.mentions_watched(&init.expr)
            && let syn::Pat::Ident(name) = &statement.pat
        {
            self.watched.push(name.ident.clone());
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        visit_arguments(self, &mut call.clone());
    }
}
