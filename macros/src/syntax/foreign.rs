//! `unsafe { foreign(|stream| ..) }`: a step that a library, or a kernel built elsewhere, carries out.

use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprUnsafe, Stmt};

use super::lend::Request;
use super::local;
use super::lower::Lowering;
use super::tokens::{as_closure, callee, generated};
use super::uses::Setting;
use crate::ir::Shape;

/// The kind of foreign step whose closure runs each time that the step does.
pub const UNCAPTURED: &str = "foreign_uncaptured";

impl Lowering<'_> {
    pub fn unsafe_block(&mut self, block: ExprUnsafe) {
        let step = match &block.block.stmts[..] {
            [Stmt::Expr(Expr::Call(call), _)]
                if let Some(word) = callee(call).map(|word| word.ident.to_string())
                    && (word == "foreign" || word == UNCAPTURED)
                    && call.args.len() == 1 =>
            {
                as_closure(&call.args[0])
                    .filter(|closure| closure.inputs.len() == 1)
                    .zip(Some(word))
            }
            _ => None,
        };
        let Some((closure, label)) = step else {
            return self.errors.at(
                block,
                "expected `unsafe { foreign(|stream| ..) }`: any other `unsafe` goes inside a step",
            );
        };
        let (span, mut closure) = (block.span(), Expr::Closure(closure.clone()));
        let uses = self.classify(&mut closure, Setting::Foreign);
        for used in
            uses.buffers.iter().filter(|used| !matches!(used.request, Some(Request::Pointer)))
        {
            let name = &used.name;
            self.errors.at(name, format!("a foreign step runs on the host, and has only the address of `{name}`: take it with `reads({name})` or `writes({name})`"));
        }
        for (_, name) in
            uses.scalars.iter().filter(|(scalar, _)| !self.program.known_at_submit(*scalar))
        {
            self.errors.at(name, format!("a foreign step is captured at submit, before the device has computed `{name}`: put it in a buffer"));
        }
        let (context, word) = (local("context", 0), block.unsafe_token);
        let (start, vouched) = (
            quote!(unsafe { #context.call(0) }),
            quote_spanned!(word.span=> #word { ::warpweft::__private::vouched(#closure) }),
        );
        let code = Expr::Verbatim(
            quote_spanned!(generated(span)=> ::warpweft::__private::enqueue(#start, #vouched)),
        );
        let mut step = self.serial_call(label, Shape::Foreign, uses, &code, None);
        step.is_captured = step.label != UNCAPTURED;
        step.also_reads.push(self.started(span));
        self.push_gated(step, span);
    }
}
