//! Refuses what is plainly not data for a device. rustc would too, but at every line of generated
//! code that has the type.

use quote::quote_spanned;
use syn::{Expr, Ident, Type};

use super::lower::Lowering;
use super::tokens::{generated, unwrapped};
use super::{Errors, ParameterKind, local};
use crate::ir::{Place, ScalarId};

impl ParameterKind {
    pub fn check_plain(&self) -> syn::Result<()> {
        match self {
            Self::Buffer { element, .. } => check_element(element),
            Self::Value(ty) | Self::List(ty) => check_value(ty),
            Self::Handle(_) | Self::Fields(_) => Ok(()),
        }
    }
}

pub fn check_element(element: &Type) -> syn::Result<()> {
    match element {
        Type::Group(group) => check_element(&group.elem),
        Type::Array(array) => check_element(&array.elem),
        Type::Path(path)
            if let Some((name, integer)) = [("bool", "u8"), ("char", "u32")]
                .into_iter()
                .find(|(name, _)| path.path.is_ident(name)) =>
        {
            let message = format!(
                "a buffer's elements may hold any bits, which a `{name}` may not: use `{integer}`"
            );
            Err(syn::Error::new_spanned(element, message))
        }
        _ => check_value(element),
    }
}

fn check_value(ty: &Type) -> syn::Result<()> {
    let owns_memory = |path: &syn::Path| {
        let is_generic =
            ["Vec", "Box"].iter().any(|owner| ParameterKind::inside(ty, owner).is_some());
        path.is_ident("String") || (is_generic && path.segments.len() == 1)
    };
    let message = match ty {
        Type::Group(group) => return check_value(&group.elem),
        Type::Array(array) => return check_value(&array.elem),
        Type::Tuple(tuple) if !tuple.elems.is_empty() => {
            "a tuple may have padding, and a device may lay it out differently: pass its members one by one, or use an array or a struct that derives `bytemuck::Pod`"
        }
        Type::Path(path) if owns_memory(&path.path) => {
            "this points into the host's memory, which a device cannot read: take a slice such as `&[T]`, and pass a `Buffer`"
        }
        _ => return Ok(()),
    };
    Err(syn::Error::new_spanned(ty, message))
}

pub fn is_primitive(name: &Ident) -> bool {
    let name = name.to_string();
    let bits = name.strip_prefix(['u', 'i', 'f']).unwrap_or_default();
    name == "bool" || ["8", "16", "32", "64", "128", "size"].contains(&bits)
}

/// Only rustc knows whether a struct derives `Args`.
pub fn may_hold_buffers(ty: &Type) -> bool {
    match ty {
        Type::Group(group) => may_hold_buffers(&group.elem),
        Type::Array(_) => false,
        Type::Path(path) => !path.path.get_ident().is_some_and(is_primitive),
        _ => true,
    }
}

/// `value` is that of a `let` between steps.
pub fn refuse_unplain_value(value: &Expr, errors: &mut Errors) {
    match unwrapped(value) {
        Expr::Reference(_) => errors.at(value, "a reference cannot be kept between steps, since what it points at may change or move: copy the value, or borrow inside a step"),
        Expr::Tuple(tuple) if !tuple.elems.is_empty() => errors.at(value, "a tuple cannot be kept between steps: name each member, as in `let (a, b) = ..`"),
        _ => {}
    }
}

impl Lowering<'_> {
    /// Makes it an error at `name` if the scalar, whose type only rustc knows, is too large.
    pub fn check_size(&mut self, scalar: ScalarId, name: &Ident) {
        if self.program.scalars[scalar].place == Place::Argument {
            return;
        }
        let var = local("var", scalar);
        let message = format!(
            "`{name}` is larger than the 32 bytes that a scalar may have: keep it in a `temp`"
        );
        let span = generated(name.span());
        let marker = quote_spanned!(span=> ::core::marker::PhantomData);
        // A pattern is evaluated even by `cargo check`, but cannot depend on generic parameters.
        let check = match self.generics.is_empty() {
            false => quote_spanned!(span=> let _ = [#var.marker(), Scalar::FITS];),
            true => quote_spanned!(span=> let Scalar::FITS = #var.marker();),
        };
        self.source.declarations.push(quote_spanned! {span=> {
            struct Scalar<T>(T);
            impl<T> Scalar<T> {
                const FITS: #marker<fn() -> T> = {
                    ::core::assert!(::warpweft::__private::fits_a_slot::<T>(), #message);
                    #marker
                };
            }
            #check
        }});
    }
}
