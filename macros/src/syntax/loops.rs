//! The loops inside a step whose trips have no bound in sight.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Block, Expr, Ident, Stmt, parse_quote_spanned};

use super::local;
use super::plain_data::is_primitive;
use super::tokens::{bare_name, flatten, generated, unwrapped, visit_arguments, words};
use crate::ir::Likelihood;

/// Methods of an iterator that go on until a closure says otherwise.
const SEARCHES: [&str; 8] =
    ["any", "all", "find", "find_map", "position", "take_while", "skip_while", "try_for_each"];
/// Macros and methods that are there to refuse data.
const REFUSALS: [&str; 7] =
    ["assert", "assert_eq", "assert_ne", "panic", "unreachable", "unwrap", "expect"];

/// Functions and methods of numbers, slices and options, which hide no loop.
const PLAIN_CALLS: [&str; 34] = [
    "abs",
    "abs_diff",
    "ceil",
    "clamp",
    "copysign",
    "cos",
    "div_ceil",
    "exp",
    "floor",
    "from",
    "get",
    "hypot",
    "is_multiple_of",
    "is_nan",
    "len",
    "ln",
    "max",
    "min",
    "mul_add",
    "powf",
    "powi",
    "rem_euclid",
    "round",
    "saturating_add",
    "saturating_sub",
    "shape",
    "signum",
    "sin",
    "sqrt",
    "tanh",
    "unwrap_or",
    "wrapping_add",
    "wrapping_mul",
    "wrapping_sub",
];

/// What makes `expr` a loop without a bound: its keyword, or its endless iterator.
pub fn open_loop(expr: &Expr) -> Option<TokenStream> {
    match expr {
        Expr::While(repeat) => Some(repeat.while_token.to_token_stream()),
        Expr::Loop(repeat) => Some(repeat.loop_token.to_token_stream()),
        Expr::ForLoop(each) if is_endless(&each.expr) => Some(each.expr.to_token_stream()),
        Expr::MethodCall(call)
            if SEARCHES.iter().any(|search| call.method == search)
                && is_endless(&call.receiver) =>
        {
            Some(call.receiver.to_token_stream())
        }
        _ => None,
    }
}

/// Whether an iterator is written as one that never ends.
fn is_endless(iterator: &Expr) -> bool {
    match unwrapped(iterator) {
        Expr::Range(range) => range.end.as_ref().is_none_or(|end| is_largest(end)),
        Expr::Call(call) => {
            words(&call.func).last().is_some_and(|word| word == "repeat" || word == "repeat_with")
        }
        Expr::MethodCall(call) if call.method == "take" || call.method == "zip" => false,
        Expr::MethodCall(call) => call.method == "cycle" || is_endless(&call.receiver),
        _ => false,
    }
}

fn is_largest(number: &Expr) -> bool {
    let words: Vec<_> = words(number).map(|word| word.to_string()).collect();
    matches!(&words[..], [ty, word] if word == "MAX" && ["32", "64", "128", "size"].iter().any(|bits| ty.ends_with(bits)))
}

/// An open loop, other than one like `while k < n { ..; k += 1; }`.
fn may_spin(expr: &Expr) -> bool {
    match expr {
        Expr::While(repeat) => !counts(&repeat.cond, &repeat.body),
        _ => open_loop(expr).is_some(),
    }
}

fn counts(condition: &Expr, body: &Block) -> bool {
    let Expr::Binary(test) = unwrapped(condition) else { return false };
    let steps = |name: &Ident, statement: &Stmt| {
        matches!(statement, Stmt::Expr(Expr::Binary(step), _)
            if matches!(step.op, BinOp::AddAssign(_) | BinOp::SubAssign(_))
                && bare_name(&step.left) == Some(name)
                && matches!(*step.right, Expr::Lit(_)))
    };
    match test.op {
        BinOp::And(_) => counts(&test.left, body) || counts(&test.right, body),
        BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_) => {
            words(body).all(|word| word != "continue")
                && bare_name(&test.left)
                    .is_some_and(|name| body.stmts.iter().any(|statement| steps(name, statement)))
        }
        _ => false,
    }
}

fn is_plain(name: &Ident) -> bool {
    PLAIN_CALLS.iter().any(|plain| name == plain)
}

/// Like `f64::from`.
fn is_of_a_number(function: &Expr) -> bool {
    matches!(&words(function).collect::<Vec<_>>()[..], [ty, name] if is_primitive(ty) && is_plain(name))
}

/// Whether `code` may never end. A function that it calls may hide a loop.
pub fn spins(code: &Expr) -> Likelihood {
    struct Finder(Likelihood);

    impl VisitMut for Finder {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            self.0 = self.0.max(match expr {
                _ if may_spin(expr) => Likelihood::Visibly,
                Expr::MethodCall(call) if is_plain(&call.method) => Likelihood::Never,
                Expr::Call(call) if is_of_a_number(&call.func) => Likelihood::Never,
                Expr::Call(_) | Expr::MethodCall(_) => Likelihood::Possibly,
                _ => Likelihood::Never,
            });
            visit_mut::visit_expr_mut(self, expr);
        }

        fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
            visit_arguments(self, call);
        }
    }

    let mut finder = Finder(Likelihood::Never);
    finder.visit_expr_mut(&mut code.clone());
    finder.0
}

/// Whether `code` may panic on its data, as any index can.
pub fn rejects(code: &Expr) -> Likelihood {
    let refuses = |token: &TokenTree| matches!(token, TokenTree::Ident(word) if REFUSALS.iter().any(|known| word == known));
    match flatten(code.to_token_stream()).iter().any(refuses) {
        true => Likelihood::Visibly,
        false => Likelihood::Possibly,
    }
}

/// Whether `code` shows that it does more than compute.
pub fn has_effects(code: &Expr) -> bool {
    let acts = |token: &TokenTree| matches!(token, TokenTree::Ident(word) if word == "println" || word == "unsafe");
    flatten(code.to_token_stream()).iter().any(acts)
}

/// Has each loop that may spin give up on the CPU once another thread has panicked. For a GPU, the
/// build step does that.
pub struct Polling;

impl VisitMut for Polling {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if !matches!(expr, Expr::Const(_)) {
            visit_mut::visit_expr_mut(self, expr);
        }
        let (spins, span, trips) = (may_spin(expr), generated(expr.span()), local("trips", 0));
        if let Expr::While(syn::ExprWhile { body, .. })
        | Expr::Loop(syn::ExprLoop { body, .. })
        | Expr::ForLoop(syn::ExprForLoop { body, .. }) = expr
            && spins
        {
            body.stmts.insert(
                0,
                parse_quote_spanned!(span=> ::warpweft::__private::Context::poll(&mut #trips);),
            );
            *expr = parse_quote_spanned!(span=> { let mut #trips = 0; #expr });
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
}
