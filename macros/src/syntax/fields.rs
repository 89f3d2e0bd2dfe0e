//! A struct that is passed as `&mut`: each field that the group uses becomes a buffer of its own.

use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};

use quote::format_ident;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Member, Type};

use super::tokens::{bare_name, visit_arguments};
use super::{Errors, Parameter, ParameterKind, Signature};

/// Stands for the dot in the name of such a buffer.
const DOT: &str = "_0dot_";

/// `text` with fields named as the user writes them.
pub fn shown(text: impl Display) -> String {
    text.to_string().replace(DOT, ".")
}

/// What `derive(Args)` files a field's type under, since a name cannot be a generic argument.
pub fn field_key(name: &Ident) -> u64 {
    let mut hasher = DefaultHasher::new();
    syn::ext::IdentExt::unraw(name).to_string().hash(&mut hasher);
    hasher.finish()
}

pub fn separate(signature: &mut Signature, body: &mut Block, errors: &mut Errors) {
    for parameter in &signature.parameters {
        if let ParameterKind::Fields(ty) = &parameter.kind {
            Fields { owner: &parameter.name, ty, found: &mut signature.fields, errors }
                .visit_block_mut(body);
        }
    }
}

struct Fields<'a> {
    owner: &'a Ident,
    ty: &'a Type,
    found: &'a mut Vec<(Parameter, [Ident; 2])>,
    errors: &'a mut Errors,
}

impl VisitMut for Fields<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let (owner, ty) = (self.owner, self.ty);
        match expr {
            Expr::Field(syn::ExprField { base, member: Member::Named(field), .. })
                if bare_name(base) == Some(owner) =>
            {
                let (name, key) = (
                    format_ident!("{}{DOT}{}", owner, field, span = field.span()),
                    field_key(field),
                );
                if self.found.iter().all(|(known, _)| known.name != name) {
                    let element = syn::parse_quote_spanned!(field.span()=> <#ty as ::warpweft::__private::Field<#key>>::Element);
                    let kind = ParameterKind::Buffer { element, rank: 1, mutable: true };
                    self.found.push((
                        Parameter { name: name.clone(), kind },
                        [owner.clone(), field.clone()],
                    ));
                }
                *expr = syn::parse_quote!(#name);
            }
            _ if bare_name(expr) == Some(owner) => {
                self.errors.at(expr, format!("each buffer of `{owner}` is tracked by itself: name the ones that this needs, as in `{owner}.x`"));
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        if pattern.ident == *self.owner {
            self.errors.at(
                pattern,
                format!(
                    "`{}` holds some of the group's buffers: give this variable another name",
                    self.owner
                ),
            );
        }
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        visit_arguments(self, call);
    }
}
