//! Takes the steps out of an expression, so that they run before the rest of it.

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, ExprBinary, ExprCall, Ident, parse_quote_spanned};

use super::calls::as_run;
use super::lower::Lowering;
use super::scans::as_scan;
use super::steps::as_reduction;
use super::tokens::{bare_name, callee, generated, in_place_of, unwrapped, visit_arguments};
use super::uses::MEASURING_METHODS;
use crate::ir::{BufferId, Place, StepId};

impl Lowering<'_> {
    /// Lowers the reductions and tasks in `expr`, and puts their results in their place.
    pub fn hoist_steps(&mut self, expr: &mut Expr) {
        if let Some(call) = as_task(expr) {
            let result = self
                .program
                .add_scalar(format!("task@{}", call.span().start().line), Place::Device);
            self.task(call, Some(result));
            let name = self.alias(result, expr.span());
            *expr = syn::parse_quote!(#name);
        }
        Hoist { lowering: self, conditional: false, in_macro: false, read: Vec::new() }
            .visit_expr_mut(expr);
    }

    /// Lowers `left && right` as `let mut all = left; if all { all = right }`, and `||` likewise.
    fn short_circuit(&mut self, ExprBinary { left, op, right, .. }: ExprBinary) -> Ident {
        let span = generated(op.span());
        let name = format!("{}@{}", op.to_token_stream(), span.start().line);
        let flag = self.evaluate(*left, &name, Some(quote!(bool)), false);
        let left = self.alias(flag, span);
        let result = self.evaluate(parse_quote_spanned!(span=> #left), &name, None, true);
        let variable = self.variable(result, span);
        self.side(flag, matches!(op, BinOp::And(_)), span, |lowering| {
            lowering.assignment(parse_quote_spanned!(span=> #variable = #right));
        });
        self.alias(result, span)
    }
}

fn as_task(expr: &Expr) -> Option<&ExprCall> {
    let Expr::Call(call) = unwrapped(expr) else { return None };
    let word = &callee(call)?.ident;
    (word == "single_task" || word == "host_task").then_some(call)
}

fn has_step(expr: &Expr) -> bool {
    struct Finder(bool);

    impl VisitMut for Finder {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            self.0 |= as_run(expr).is_some()
                || matches!(expr, Expr::Call(call) if as_reduction(call).is_some() || as_scan(call).is_some());
            visit_mut::visit_expr_mut(self, expr);
        }
    }

    let mut finder = Finder(as_task(expr).is_some());
    finder.visit_expr_mut(&mut expr.clone());
    finder.0
}

struct Hoist<'a, 'b> {
    lowering: &'a mut Lowering<'b>,
    /// Whether the expression may not run, or may see names of its own.
    conditional: bool,
    /// A macro decides what its arguments mean, so no step is taken out of them.
    in_macro: bool,
    /// The buffers whose elements the expression has looked at so far.
    read: Vec<(BufferId, Ident)>,
}

impl Hoist<'_, '_> {
    /// The steps from `first` on are written after what has been read, but run before it.
    fn refuse_overtaking(&mut self, first: StepId, step: &Expr) {
        let Lowering { program, errors, .. } = &mut *self.lowering;
        let accesses = program.steps[first..].iter().flat_map(|step| &step.accesses);
        let is_written = |buffer: BufferId| {
            accesses
                .clone()
                .any(|access| access.mode.writes() && program.overlap(access.buffer, buffer))
        };
        if let Some((_, name)) = self.read.iter().find(|(buffer, _)| is_written(*buffer)) {
            errors.at(name, format!("`{name}` would be read only after the step to its right has written it: read it first, in a `let` of its own"));
            errors.at(step, format!("this step writes `{name}`"));
        }
    }
}

impl VisitMut for Hoist<'_, '_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let (outer, first) = (self.conditional, self.lowering.program.steps.len());
        match &*expr {
            _ if as_run(expr).is_some() && !self.in_macro => {
                if self.conditional {
                    return self.lowering.errors.at(expr, "a call cannot be nested in a block, branch or closure: give it a `let` of its own");
                }
                let name = self.lowering.run(expr, 1);
                self.refuse_overtaking(first, expr);
                return *expr = in_place_of(expr.span(), quote!(#(#name)*));
            }
            Expr::Call(call)
                if (as_reduction(call).is_some() || as_scan(call).is_some()) && !self.in_macro =>
            {
                if self.conditional {
                    return self.lowering.errors.at(&call.func, "a reduction or a scan cannot be nested in a block, branch or closure: give it a `let` of its own");
                }
                let result = match as_scan(call) {
                    Some(scan) => self.lowering.scan(call, scan),
                    None => self.lowering.parallel(call, as_reduction(call)),
                };
                self.refuse_overtaking(first, expr);
                if let Some(name) = result.map(|result| self.lowering.alias(result, call.span())) {
                    *expr = in_place_of(expr.span(), name);
                }
                return;
            }
            Expr::Binary(both @ ExprBinary { op: BinOp::And(_) | BinOp::Or(_), .. })
                if has_step(&both.right) && !self.in_macro && !self.conditional =>
            {
                let name = self.lowering.short_circuit(both.clone());
                self.refuse_overtaking(first, expr);
                return *expr = in_place_of(expr.span(), name);
            }
            Expr::MethodCall(call)
                if MEASURING_METHODS.iter().any(|method| call.method == method)
                    && self.lowering.scope.buffer(&call.receiver).is_some() =>
            {
                return;
            }
            Expr::Path(_) => {
                self.read.extend(self.lowering.scope.buffer(expr).zip(bare_name(expr).cloned()))
            }
            Expr::Block(_)
            | Expr::Closure(_)
            | Expr::If(_)
            | Expr::Match(_)
            | Expr::Loop(_)
            | Expr::While(_)
            | Expr::ForLoop(_)
            | Expr::Unsafe(_) => self.conditional = true,
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
        self.conditional = outer;
    }

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let outer = std::mem::replace(&mut self.in_macro, true);
        visit_arguments(self, &mut call.clone());
        self.in_macro = outer;
    }
}
