//! Rewrites `v[i]` to `*v` where `v` is bound to the item's own element.

use quote::quote_spanned;
use syn::Expr;
use syn::visit_mut::{self, VisitMut};

use super::tokens::{bare_name, generated, in_place_of, visit_arguments};
use super::uses::BufferUse;

pub struct OwnElements<'a>(pub &'a [BufferUse]);

impl VisitMut for OwnElements<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Expr::Index(element) = expr
            && let Some(name) = bare_name(&element.expr)
            && self.0.iter().any(|used| used.name == *name && used.mode.is_own())
        {
            *expr = in_place_of(name.span(), quote_spanned!(generated(name.span())=> *#name));
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        visit_arguments(self, call);
    }
}
