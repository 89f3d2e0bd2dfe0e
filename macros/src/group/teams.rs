//! `teams(range, SIZE, |index, team| ..)`.

use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprCall, parse_quote, parse_quote_spanned};

use super::closure::Output;
use super::lower::Lowering;
use super::uses::{Setting, generated};
use crate::graph::Action;

impl Lowering<'_> {
    pub fn teams(&mut self, call: &ExprCall) -> Option<()> {
        let (span, size) = (generated(call.span()), &call.args[1]);
        if self.mentions_a_name(size) {
            self.errors.at(size, "the size of a team is a constant");
        }
        let (indexing, closure) = self.indexed(&call.args[0], &call.args[2], Some(size))?;
        let mut code = (*closure.body).clone();
        let uses = self.classify(&mut code, Setting::Parallel(&indexing));
        InlinePhases.visit_expr_mut(&mut code);
        let (elements, layouts): (Vec<_>, Vec<_>) = uses.rooms.iter().cloned().unzip();
        let shared = self.size(parse_quote_spanned!(span=> 0usize #(.saturating_add(::warpweft::__private::Arena::bytes::<#elements>(#layouts)))*));
        self.must_be_known(shared, &call.func, "shared memory is sized");

        let mut step = self.parallel_call(
            super::steps::label(&code, "teams"),
            &indexing,
            uses,
            &code,
            Output::Nothing,
        );
        if let (Action::Call(code), Some(team)) = (step.action, indexing.team) {
            step.action = Action::Team { code, shared, shares: !elements.is_empty() };
            self.source.team_sizes.insert(code, team.size);
        }
        step.also_reads.push(shared);
        self.push_at(step, call.span());
        Some(())
    }
}

/// A phase that stayed a call would lose sight of shared memory on a GPU, and of the wider
/// instructions on the CPU.
struct InlinePhases;

impl VisitMut for InlinePhases {
    fn visit_expr_method_call_mut(&mut self, call: &mut syn::ExprMethodCall) {
        for argument in &mut call.args {
            if let Expr::Closure(closure) = argument
                && closure.attrs.is_empty()
            {
                closure.attrs.push(parse_quote!(#[inline(always)]));
            }
        }
        visit_mut::visit_expr_method_call_mut(self, call);
    }
}
