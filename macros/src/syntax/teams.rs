//! `teams(range, SIZE, |index, team| ..)`.

use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprCall, Ident, parse_quote, parse_quote_spanned};

use super::Errors;
use super::closure::Output;
use super::lower::Lowering;
use super::spaces::Indexing;
use super::tokens::{bare_name, generated, words};
use super::uses::Setting;
use crate::ir::Action;

impl Lowering<'_> {
    pub fn teams(&mut self, call: &ExprCall) -> Option<()> {
        let (span, size) = (generated(call.span()), &call.args[1]);
        if self.mentions_a_name(size) {
            self.errors.at(size, "the size of a team is a constant");
        }
        self.check_team_size(size);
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

    fn check_team_size(&mut self, size: &Expr) {
        let span = generated(size.span());
        let assertion = quote_spanned! {span=>
            ::core::assert!(::warpweft::__private::is_team_size(#size), "a team has 1, 2, 4, 8 or 16 items, or a multiple of 32 up to 1024")
        };
        // An item is checked sooner, even by `cargo check`, but cannot see generic parameters.
        if self.generics.is_empty() {
            self.source.assertions.push(quote_spanned!(span=> const _: () = #assertion;));
        } else {
            self.source.declarations.push(quote_spanned!(span=> const { #assertion };));
        }
    }
}

/// Each `team.shared(..)` has one place in shared memory, so it may run only once.
pub fn refuse_repeated_rooms(code: &mut Expr, setting: Setting, errors: &mut Errors) {
    if let Setting::Parallel(Indexing { team: Some(team), .. }) = setting {
        RepeatedRooms { team: &team.name, repeats: false, errors }.visit_expr_mut(code);
    }
}

struct RepeatedRooms<'a> {
    team: &'a Ident,
    repeats: bool,
    errors: &'a mut Errors,
}

impl VisitMut for RepeatedRooms<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let outer = self.repeats;
        match &*expr {
            // With a way out, the array may be made in the last trip alone. rustc decides that.
            Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => {
                self.repeats |= !words(&*expr).any(|word| word == "break" || word == "return");
            }
            Expr::MethodCall(call)
                if self.repeats
                    && call.method == "shared"
                    && bare_name(&call.receiver) == Some(self.team) =>
            {
                self.errors.at(&call.method, format!("each trip would get the same shared memory, while the last one's array may be in use: make it before the loop, and refill it with `{}.update`", self.team));
            }
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
        self.repeats = outer;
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
