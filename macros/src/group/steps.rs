//! The steps that touch buffers: `parallel_for`, reductions, `single_task`, `temp`, `copy`, `fill`
//! and `swap`.

use proc_macro2::Span;
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, ExprClosure, GenericArgument, Ident, Pat, PathArguments, ReturnType};

use super::SameLength;
use super::lower::Lowering;
use super::scope::{Meaning, bare_name, unwrapped};
use super::uses::{Setting, classify, generated};
use crate::graph::{Action, BufferId, Mode, Origin, Place, Reduction, ScalarId, Shape, Step};

/// The name that `call` calls, if it is a single word.
pub fn callee(call: &ExprCall) -> Option<&syn::PathSegment> {
    match unwrapped(&call.func) {
        Expr::Path(path) if path.qself.is_none() && path.path.segments.len() == 1 => {
            path.path.segments.first()
        }
        _ => None,
    }
}

/// Recognises `sum(range, |i| ..)` and its kin, leaving the user's own `min(a, b)` alone.
pub fn as_reduction(call: &ExprCall) -> Option<Reduction> {
    let name = &callee(call)
        .filter(|_| call.args.len() == 2 && matches!(unwrapped(&call.args[1]), Expr::Closure(_)))?
        .ident;
    let known = [("sum", Reduction::Sum), ("min", Reduction::Min), ("max", Reduction::Max)];
    known.into_iter().find_map(|(word, reduction)| (name == word).then_some(reduction))
}

impl Lowering<'_> {
    pub fn step(&mut self, call: ExprCall) {
        let name = callee(&call).map(|callee| callee.ident.to_string()).unwrap_or_default();
        let arguments: Vec<_> = call.args.iter().collect();
        match (name.as_str(), arguments.as_slice()) {
            ("parallel_for", [_, _]) => _ = self.parallel(&call, None),
            ("single_task" | "host_task", [_]) => self.task(&call, None),
            ("concurrent", [_, ..]) => self.concurrent(&call),
            ("copy", [from, to]) => _ = self.copy(from, to, call.span()),
            ("fill", [to, value]) => _ = self.fill(to, value, call.span()),
            ("swap", [first, second]) => _ = self.swap(first, second, call.span()),
            _ => self.errors.at(call, "expected `parallel_for(n, |i| ..)`, `single_task(|| ..)`, `host_task(|| ..)`, `concurrent(..)`, `copy(from, to)`, `fill(buffer, value)` or `swap(a, b)`"),
        }
    }

    /// Lowers `parallel_for` or a reduction, and returns the latter's result.
    pub fn parallel(&mut self, call: &ExprCall, reduction: Option<Reduction>) -> Option<ScalarId> {
        let range = self.size(call.args[0].clone());
        let word = call.func.to_token_stream().to_string();
        let result = reduction.map(|_| {
            self.program.add_scalar(format!("{word}@{}", call.span().start().line), Place::Device)
        });
        let Some((closure, index)) = self.indexed_closure(&call.args[1]) else {
            return result;
        };
        let mut code = self.closure_body(closure, result);
        let label =
            kernel_called(&code).filter(|_| reduction.is_none()).map_or(word, Ident::to_string);
        let uses =
            classify(&mut code, Setting::Parallel(&index), &self.scope, &self.program, self.errors);
        let mut step = self.call(label, Shape::Parallel(range), Some(&index), &uses, &code, result);
        if let (Action::Call(code), Some(reduction)) = (step.action, reduction) {
            step.action = Action::Reduce(code, reduction);
        }
        step.line = call.span().start().line;
        self.push(step, call.span());
        result
    }

    /// A closure over one index, and the name of that.
    pub fn indexed_closure<'e>(&mut self, expr: &'e Expr) -> Option<(&'e ExprClosure, Ident)> {
        let Some((closure, index)) =
            as_closure(expr).and_then(|closure| Some((closure, index_name(closure)?)))
        else {
            self.errors.at(expr, "expected a closure over one index, such as `|i| ..`");
            return None;
        };
        if let Some(Meaning::Buffer(_)) = self.scope.find(&index).map(|binding| binding.meaning) {
            self.errors.at(
                &index,
                format!("`{index}` is one of the group's buffers: give the index another name"),
            );
        }
        Some((closure, index))
    }

    /// Lowers `single_task` or `host_task`.
    pub fn task(&mut self, call: &ExprCall, result: Option<ScalarId>) {
        let word = call.func.to_token_stream().to_string();
        let Some(closure) = call
            .args
            .first()
            .and_then(as_closure)
            .filter(|closure| closure.inputs.is_empty() && call.args.len() == 1)
        else {
            return self.errors.at(call, format!("expected `{word}(|| ..)`"));
        };
        let shape = if word == "host_task" { Shape::Host } else { Shape::Task };
        if shape == Shape::Host && result.is_some() && matches!(closure.output, ReturnType::Default)
        {
            self.errors.at(
                closure.inputs_end,
                "a GPU cannot see into a host task, so say what it returns: `|| -> f64 { .. }`",
            );
        }
        let mut code = self.closure_body(closure, result);
        let uses =
            classify(&mut code, Setting::Serial(None), &self.scope, &self.program, self.errors);
        for (scalar, name) in uses.scalars.iter().filter(|_| shape == Shape::Host) {
            self.check_type_on_device(*scalar, name);
        }
        let step = self.call(word, shape, None, &uses, &code, result);
        self.push(Step { line: call.span().start().line, ..step }, call.span());
    }

    /// A literal takes its type from its uses, and the GPU's build does not see those in a host
    /// task. This adds a step that fails if the two builds disagree.
    fn check_type_on_device(&mut self, scalar: ScalarId, name: &Ident) {
        if !matches!(self.program.scalars[scalar].place, Place::Host | Place::Device) {
            return;
        }
        let (var, span) = (super::local("var", scalar), name.span());
        let on_host = self.evaluate(syn::parse_quote!(#var.primitive()), "a type", None, false);
        let (on_host, message) = (
            self.alias(on_host, span),
            format!(
                "only this host task settles the type of `{name}`: write the type where it is declared"
            ),
        );
        self.evaluate(syn::parse_quote_spanned!(span=> { ::core::assert!(#on_host == #var.primitive(), #message); true }), "a type check", None, true);
    }

    fn closure_body(&mut self, closure: &ExprClosure, result: Option<ScalarId>) -> Expr {
        if let (ReturnType::Type(_, ty), Some(result)) = (&closure.output, result) {
            self.pin(result, ty, ty.span());
        }
        (*closure.body).clone()
    }

    pub fn temporary(&mut self, call: &ExprCall, name: &Ident) -> Option<BufferId> {
        let element = match &callee(call)?.arguments {
            PathArguments::AngleBracketed(types)
                if call.args.len() == 1
                    && let Some(GenericArgument::Type(element)) = types.args.first() =>
            {
                element.clone()
            }
            _ => {
                self.errors
                    .at(call, "expected an element type and a length, such as `temp::<f64>(n)`");
                syn::parse_quote!(u8)
            }
        };
        let len = self.size(call.args.first()?.clone());
        if !self.program.known_at_submit(len) {
            self.errors.at(&call.args, format!("`{name}` is allocated at submit, so its length may depend only on the arguments and their lengths"));
        }
        let buffer = self.program.add_buffer(name.to_string(), len, Origin::Temporary);
        self.source.elements.push(element);
        let zero = Step::new(
            format!("temp {name}"),
            call.span().start().line,
            Shape::Parallel(len),
            Action::Zero,
        );
        self.push(zero.access(buffer, Mode::OverwriteOwn), call.span());
        Some(buffer)
    }

    fn copy(&mut self, from: &Expr, to: &Expr, span: Span) -> Option<()> {
        let [source, _] = self.same_length(from, false, to, span)?;
        let (from, to) = (operand_name(from)?, operand_name(to)?);
        // The lengths are equal, so take the one that is likelier to fuse.
        let recent = self.program.steps.iter().rev().find_map(Step::range);
        let measured = if recent == Some(self.program.buffers[source].len) { from } else { to };
        let index = Ident::new("item", generated(span));
        self.parallel(&syn::parse_quote_spanned!(span=> copy(#measured.len(), |#index| #to[#index] = #from[#index])), None);
        Some(())
    }

    fn fill(&mut self, to: &Expr, value: &Expr, span: Span) -> Option<()> {
        let buffer = self.operand(to, true)?;
        let element = self.source.elements[buffer].to_token_stream();
        let value = match unwrapped(value) {
            Expr::Lit(_) => value.to_token_stream(),
            _ if matches!(self.scope.resolve(value), Some(binding) if matches!(binding.meaning, Meaning::Scalar(_))) => {
                value.to_token_stream()
            }
            _ => {
                let scalar = self.evaluate(value.clone(), "the fill value", Some(element), false);
                self.alias(scalar, value.span()).into_token_stream()
            }
        };
        let (to, index) = (operand_name(to)?, Ident::new("item", generated(span)));
        self.parallel(
            &syn::parse_quote_spanned!(span=> fill(#to.len(), |#index| #to[#index] = #value)),
            None,
        );
        Some(())
    }

    fn swap(&mut self, first: &Expr, second: &Expr, span: Span) -> Option<()> {
        let [first, second] = self.same_length(first, true, second, span)?;
        let (left, right) = (&self.source.elements[first], &self.source.elements[second]);
        self.source
            .declarations
            .push(quote::quote_spanned!(generated(span)=> let _: &[#left] = &[] as &[#right];));
        let step = Step::new("swap", span.start().line, Shape::Scalar, Action::Swap);
        self.push(step.access(first, Mode::UpdateAll).access(second, Mode::UpdateAll), span);
        Some(())
    }

    fn same_length(
        &mut self,
        first: &Expr,
        writes_first: bool,
        second: &Expr,
        span: Span,
    ) -> Option<[BufferId; 2]> {
        let buffers = [self.operand(first, writes_first)?, self.operand(second, true)?];
        if buffers[0] == buffers[1] {
            self.errors.at(second, "expected two different buffers");
            return None;
        }
        self.source.same_lengths.push(SameLength {
            buffers,
            guards: self.host_guards(),
            line: span.start().line,
        });
        Some(buffers)
    }

    fn operand(&mut self, expr: &Expr, written: bool) -> Option<BufferId> {
        match operand_name(expr).and_then(|name| self.scope.find(name)) {
            Some(binding) if let Meaning::Buffer(buffer) = binding.meaning => {
                if written && !binding.mutable {
                    binding.refuse_write(expr, self.errors);
                    return None;
                }
                Some(buffer)
            }
            _ => {
                self.errors.at(expr, "expected the name of a buffer");
                None
            }
        }
    }
}

/// `v`, `&v` and `&mut v` all name `v`.
pub fn operand_name(expr: &Expr) -> Option<&Ident> {
    match unwrapped(expr) {
        Expr::Reference(reference) => operand_name(&reference.expr),
        other => bare_name(other),
    }
}

/// The function that `code` ends by calling, which names the step.
fn kernel_called(code: &Expr) -> Option<&Ident> {
    match unwrapped(code) {
        Expr::Call(call) => Some(&callee(call)?.ident),
        Expr::Block(block) if let Some(syn::Stmt::Expr(last, _)) = block.block.stmts.last() => {
            kernel_called(last)
        }
        _ => None,
    }
}

pub fn as_closure(expr: &Expr) -> Option<&ExprClosure> {
    match unwrapped(expr) {
        Expr::Closure(closure) => Some(closure),
        _ => None,
    }
}

fn index_name(closure: &ExprClosure) -> Option<Ident> {
    let pattern = match closure.inputs.first().filter(|_| closure.inputs.len() == 1)? {
        Pat::Type(typed) => &typed.pat,
        untyped => untyped,
    };
    match pattern {
        Pat::Ident(name) if name.mutability.is_none() && name.by_ref.is_none() => {
            Some(name.ident.clone())
        }
        Pat::Wild(wild) => Some(Ident::new("_item", generated(wild.span()))),
        _ => None,
    }
}
