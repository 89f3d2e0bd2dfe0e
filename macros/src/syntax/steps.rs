//! The steps that touch buffers: `parallel_for`, reductions, `single_task`, `temp`, `copy`, `fill`
//! and `swap`.

use proc_macro2::Span;
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Expr, ExprCall, ExprClosure, GenericArgument, Ident, PathArguments, ReturnType, Type};

use super::lower::Lowering;
use super::plain_data::check_element;
use super::scans::as_scan;
use super::scope::Meaning;
use super::tokens::{as_closure, callee, generated, operand_name, unwrapped};
use super::uses::Setting;
use super::{Allocation, SameLength};
use crate::ir::{Action, BufferId, Mode, Origin, Place, Reduction, ScalarId, Shape, Step};

/// Recognises `sum(range, |i| ..)` and its kin, leaving the user's own `min(a, b)` alone.
pub fn as_reduction(call: &ExprCall) -> Option<Reduction> {
    let name = &callee(call)
        .filter(|_| call.args.len() == 2 && matches!(unwrapped(&call.args[1]), Expr::Closure(_)))?
        .ident;
    let known = [
        ("sum", Reduction::Sum),
        ("min", Reduction::Min),
        ("max", Reduction::Max),
        ("reduce", Reduction::Combined),
    ];
    known.into_iter().find_map(|(word, reduction)| (name == word).then_some(reduction))
}

impl Lowering<'_> {
    pub fn step(&mut self, call: ExprCall) {
        let name = callee(&call).map(|callee| callee.ident.to_string()).unwrap_or_default();
        let arguments: Vec<_> = call.args.iter().collect();
        match (name.as_str(), arguments.as_slice()) {
            ("parallel_for", [_, _]) => _ = self.parallel(&call, None),
            ("teams", [_, _, _]) => _ = self.teams(&call),
            _ if let Some(scan) = as_scan(&call) => _ = self.scan(&call, scan),
            ("single_task" | "host_task", [_]) => self.task(&call, None),
            ("concurrent", [_, ..]) => self.concurrent(&call),
            ("foreign" | super::foreign::UNCAPTURED, _) => self.errors.at(&call.func, "nothing can check what a foreign step does: vouch for it with `unsafe { foreign(|stream| ..) }`"),
            ("copy", [from, to]) => _ = self.copy(from, to, call.span()),
            ("fill", [to, value]) => _ = self.fill(to, value, call.span()),
            ("swap", [first, second]) => _ = self.swap(first, second, call.span()),
            _ => self.errors.at(call, "expected `parallel_for(n, |i| ..)`, `teams(n, SIZE, |i, team| ..)`, `scan(n, out, |i| ..)`, `single_task(|| ..)`, `host_task(|| ..)`, `concurrent(..)`, `run(group(..))`, `copy(from, to)`, `fill(buffer, value)` or `swap(a, b)`"),
        }
    }

    /// Lowers `parallel_for` or a reduction, and returns the latter's result.
    pub fn parallel(&mut self, call: &ExprCall, reduction: Option<Reduction>) -> Option<ScalarId> {
        let indexed = self.indexed(&call.args[0], &call.args[1], None);
        let word = call.func.to_token_stream().to_string();
        let result = reduction.map(|_| {
            self.program.add_scalar(format!("{word}@{}", call.span().start().line), Place::Device)
        });
        let Some((indexing, closure)) = indexed else {
            return result;
        };
        let mut code = self.closure_body(closure, result);
        let label = if reduction.is_none() { label(&code, &word) } else { word };
        let uses = self.classify(&mut code, Setting::Parallel(&indexing));
        let mut step = self.parallel_call(label, &indexing, uses, &code, result.into());
        if let (Action::Call(code), Some(reduction)) = (step.action, reduction) {
            step.action = Action::Reduce(code, reduction);
        }
        self.push_at(step, call.span());
        result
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
        let uses = self.classify(&mut code, Setting::Serial(None));
        if shape == Shape::Host {
            uses.scalars.iter().for_each(|(scalar, name)| self.check_type_on_device(*scalar, name));
            for part in uses.buffers.iter().filter(|used| self.program.part(used.buffer).is_some())
            {
                self.errors.at(
                    &part.name,
                    "whole buffers move to the host: use the one that this is a part of",
                );
            }
        }
        let step = self.serial_call(word, shape, uses, &code, result);
        self.push_at(step, call.span());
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
                check_element(element).unwrap_or_else(|error| self.errors.push(error));
                element.clone()
            }
            _ => {
                self.errors
                    .at(call, "expected an element type and a length, such as `temp::<f64>(n)`");
                syn::parse_quote!(u8)
            }
        };
        let (size, span) = (call.args.first()?, call.span());
        let rank = self.rank(size);
        let shape = self.measure(size.clone(), rank);
        self.must_be_known(shape, size, &format!("`{name}` is allocated"));
        let whole = (rank > 1).then(|| self.whole(shape, rank, generated(span)));
        let len = whole.map_or(shape, |whole| self.program.spaces[whole].items);
        let buffer = self.add_temporary(&name.to_string(), element, len, span);
        self.program.steps.last_mut()?.written_range = Some(size.to_token_stream().to_string());
        (self.program.buffers[buffer].shape, self.program.buffers[buffer].rank) = (shape, rank);
        Some(buffer)
    }

    pub fn add_temporary(
        &mut self,
        name: &str,
        element: Type,
        len: ScalarId,
        span: Span,
    ) -> BufferId {
        let buffer = self.program.add_buffer(name, len, Origin::Temporary);
        self.source.elements.push(element);
        let guards = self.host_guards();
        self.source.allocations.push(Allocation { buffer, guards, presumes: Vec::new() });
        let zero = Step::new(format!("temp {name}"), 0, Shape::Parallel(len), Action::Zero);
        self.push_at(zero.access(buffer, Mode::OverwriteOwn), span);
        buffer
    }

    fn copy(&mut self, from: &Expr, to: &Expr, span: Span) -> Option<()> {
        let [source, target] = self.same_length(from, false, to, span)?;
        let (from, to) = (operand_name(from)?, operand_name(to)?);
        // The shapes are equal, so take the one that is likelier to fuse.
        let recent = self.program.steps.iter().rev().find_map(Step::range);
        let is_source = self.program.is_subset(source)
            || (recent == Some(self.program.buffers[source].len)
                && !self.program.is_subset(target));
        let (range, index) = (
            if is_source { self.all_of(source, from) } else { self.all_of(target, to) },
            Ident::new("item", generated(span)),
        );
        self.parallel(
            &syn::parse_quote_spanned!(span=> copy(#range, |#index| #to[#index] = #from[#index])),
            None,
        );
        Some(())
    }

    /// The range of a buffer's elements.
    fn all_of(&self, buffer: BufferId, name: &Ident) -> Expr {
        if self.program.is_subset(buffer) {
            syn::parse_quote!(#name)
        } else {
            syn::parse_quote!(#name.shape())
        }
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
        let range = self.all_of(buffer, to);
        self.parallel(
            &syn::parse_quote_spanned!(span=> fill(#range, |#index| #to[#index] = #value)),
            None,
        );
        Some(())
    }

    fn swap(&mut self, first: &Expr, second: &Expr, span: Span) -> Option<()> {
        let [first, second] = self.same_length(first, true, second, span)?;
        if [first, second].iter().any(|buffer| self.program.part(*buffer).is_some()) {
            self.errors.push(syn::Error::new(
                span,
                "only whole buffers can trade their memory: `copy` the parts",
            ));
        }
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
        if self.program.buffers[buffers[0]].rank != self.program.buffers[buffers[1]].rank {
            self.errors.at(second, "expected two buffers with the same number of axes");
            return None;
        }
        self.source.same_lengths.push(SameLength {
            buffers,
            guards: self.host_guards(),
            presumes: Vec::new(),
            line: span.start().line,
        });
        Some(buffers)
    }

    pub fn operand(&mut self, expr: &Expr, written: bool) -> Option<BufferId> {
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

/// The function that `code` ends by calling, which names the step, or else `otherwise`.
pub fn label(code: &Expr, otherwise: &str) -> String {
    match unwrapped(code) {
        Expr::Call(call) if let Some(kernel) = callee(call) => kernel.ident.to_string(),
        Expr::Block(block) if let Some(syn::Stmt::Expr(last, _)) = block.block.stmts.last() => {
            label(last, otherwise)
        }
        _ => otherwise.into(),
    }
}
