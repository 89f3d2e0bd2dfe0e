//! A step where none can be: inside another step, or in a loop over a list.

use quote::{format_ident, quote_spanned};
use syn::{Expr, ExprCall};

use super::calls::as_run;
use super::scans::as_scan;
use super::steps::as_reduction;
use super::tokens::{as_closure, callee, generated};
use super::uses::Classifier;

const WITH_A_CLOSURE: [&str; 4] = ["parallel_for", "teams", "single_task", "host_task"];

fn looks_like_a_step(call: &ExprCall, word: &syn::Ident) -> bool {
    let ends_in_closure = call.args.last().and_then(as_closure).is_some();
    as_reduction(call).is_some()
        || as_scan(call).is_some()
        || (word == "run" && as_run(&Expr::Call(call.clone())).is_some())
        || (ends_in_closure
            && call.args.len() <= 3
            && WITH_A_CLOSURE.iter().any(|step| word == step))
}

impl Classifier<'_> {
    /// The user may have a function of that name, and only rustc can tell. So the name is looked up
    /// in the module first, and otherwise finds a function that cannot be called, and says why.
    pub fn explain_misplaced_step(&self, call: &mut ExprCall) {
        let Some(word) = callee(call).map(|callee| &callee.ident) else { return };
        if !looks_like_a_step(call, word) || self.locals.contains(word) {
            return;
        }
        let (path, span) = (&call.func, generated(word.span()));
        let fallback = format_ident!("misplaced_step_{}", call.args.len(), span = span);
        let module = syn::Token![self](word.span());
        *call.func = Expr::Verbatim(quote_spanned! {span=> ({
            #[allow(unused_imports)]
            use ::warpweft::mistakes::#fallback as #word;
            {
                #[allow(unused_imports)]
                use #module::*;
                #path
            }
        })});
    }
}
