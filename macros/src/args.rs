//! `#[derive(Args)]`: a struct of slices and scalars, and its counterparts on the host.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Data, DeriveInput, Field, Fields, Lifetime, Type};

use crate::syntax::{ParameterKind, field_key};

/// What one field contributes to each generated item.
struct Parts {
    buffers: TokenStream,
    slots: TokenStream,
    layout: TokenStream,
    view: TokenStream,
    shape_type: TokenStream,
    shape: TokenStream,
    borrowed_type: TokenStream,
    owned_type: TokenStream,
    lend: TokenStream,
    bind: TokenStream,
    pass: TokenStream,
    /// For a buffer, the type of its elements.
    element: Option<Type>,
}

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let input: DeriveInput = syn::parse2(input)?;
    let (name, visibility) = (&input.ident, &input.vis);
    let Data::Struct(syn::DataStruct { fields: Fields::Named(fields), .. }) = &input.data else {
        return Err(syn::Error::new_spanned(name, "`Args` is for a struct with named fields"));
    };
    if input.generics.params.len() != 1 || input.generics.lifetimes().count() != 1 {
        let message = "expected one lifetime and no other generics: a struct with no slices derives `bytemuck::Pod` instead";
        return Err(syn::Error::new_spanned(name, message));
    }
    let parts = fields.named.iter().map(parts).collect::<syn::Result<Vec<_>>>()?;
    let all = |part: fn(&Parts) -> &TokenStream| parts.iter().map(part).collect::<Vec<_>>();
    let (buffers, slots, views) =
        (all(|part| &part.buffers), all(|part| &part.slots), all(|part| &part.view));
    let (shape_types, shapes) = (all(|part| &part.shape_type), all(|part| &part.shape));
    let (borrowed_types, owned_types) =
        (all(|part| &part.borrowed_type), all(|part| &part.owned_type));
    let (lends, binds) = (all(|part| &part.lend), all(|part| &part.bind));
    let (passes, layouts) = (all(|part| &part.pass), all(|part| &part.layout));
    let names: Vec<_> = fields.named.iter().map(|field| &field.ident).collect();
    let docs = fields
        .named
        .iter()
        .map(|field| field.attrs.iter().filter(|attribute| attribute.path().is_ident("doc")));
    let docs: Vec<_> = docs.map(|docs| quote!(#(#docs)*)).collect();
    let [shape, borrowed, owned] =
        ["Shape", "Args", "Buffers"].map(|suffix| format_ident!("{name}{suffix}"));
    let borrowed_about = format!("A [`{name}`] as the host passes it to a group.");
    let owned_about = format!("The buffers of a [`{name}`].");
    let private = quote!(::warpweft::__private);
    let lookups = names.iter().zip(&parts).filter_map(|(field, part)| {
        let (key, element) = (field_key(field.as_ref()?), part.element.as_ref()?);
        Some(quote!(impl #private::Field<#key> for #name<'_> { type Element = #element; }))
    });
    Ok(quote! {
        #(#lookups)*
        // A group that takes the struct as `&mut` reads its fields out of the compiler's sight.
        const _: fn(&#name) = |fields| _ = (#(&fields.#names,)*);

        impl ::core::clone::Clone for #name<'_> {
            fn clone(&self) -> Self { *self }
        }
        impl ::core::marker::Copy for #name<'_> {}

        #[doc(hidden)]
        #[derive(Clone, Copy)]
        #[allow(dead_code)]
        #visibility struct #shape { #(pub #names: #shape_types),* }

        unsafe impl #private::Arg for #name<'_> {
            const BUFFERS: usize = 0 #(+ #buffers)*;
            const SLOTS: usize = 0 #(+ #slots)*;
            const LAYOUT: usize = #private::abi::layout(&[#(#layouts),*]) as usize;
            type View<'a> = #name<'a>;
            type Shape = #shape;

            #[inline(always)]
            unsafe fn view<'a>(from: &mut #private::Arguments) -> Self::View<'a> {
                unsafe { #name { #(#names: #views),* } }
            }

            #[inline(always)]
            unsafe fn shape(from: &mut #private::Arguments) -> #shape {
                unsafe { #shape { #(#names: #shapes),* } }
            }
        }

        #[cfg(not(target_arch = "nvptx64"))]
        #[doc = #borrowed_about]
        #[derive(Clone, Copy)]
        #visibility struct #borrowed<'a> { #(#docs pub #names: #borrowed_types),* }

        #[cfg(not(target_arch = "nvptx64"))]
        #[doc = #owned_about]
        #[allow(dead_code)]
        #visibility struct #owned { #(#docs pub #names: #owned_types),* }

        #[cfg(not(target_arch = "nvptx64"))]
        #[allow(dead_code)]
        impl #owned {
            /// Borrows the buffers for a call of a group.
            pub fn args(&self) -> #borrowed<'_> {
                #borrowed { #(#names: #lends),* }
            }
        }

        #[cfg(not(target_arch = "nvptx64"))]
        unsafe impl #private::HostArg for #name<'_> {
            type Host<'a> = #borrowed<'a>;
            type Owned = #owned;

            fn lend(owned: &#owned) -> Self::Host<'_> {
                owned.args()
            }

            fn bind<'a>(host: Self::Host<'a>, to: &mut #private::Bindings<'a>) {
                #(#binds;)*
            }

            fn pass(shape: #shape, to: &mut #private::Callee) {
                #(#passes;)*
            }
        }
    })
}

fn parts(field: &Field) -> syn::Result<Parts> {
    let (name, private) = (&field.ident, quote!(::warpweft::__private));
    let kind = ParameterKind::of(&field.ty)?;
    kind.check_plain()?;
    match kind {
        ParameterKind::Buffer { mutable: true, .. } | ParameterKind::Fields(_) => {
            let message =
                "expected `&`: a group that takes the struct as `&mut` can write its buffers";
            Err(syn::Error::new_spanned(&field.ty, message))
        }
        ParameterKind::Buffer { rank: 2.., .. }
        | ParameterKind::List(_)
        | ParameterKind::Handle(_) => {
            let message = format!(
                "a struct holds slices: pass `{}` to the group as a parameter of its own",
                name.to_token_stream()
            );
            Err(syn::Error::new_spanned(&field.ty, message))
        }
        ParameterKind::Buffer { element, .. } => Ok(Parts {
            buffers: quote!(1),
            slots: quote!(0),
            layout: quote!(::core::mem::size_of::<#element>()),
            view: quote!({
                let slice: &'a [_] = from.slice();
                slice
            }),
            shape_type: quote!(#private::Extent<#element>),
            shape: quote!(from.extent()),
            borrowed_type: quote!(&'a ::warpweft::Buffer<#element>),
            owned_type: quote!(::warpweft::Buffer<#element>),
            lend: quote!(&self.#name),
            bind: quote!(to.buffer(host.#name)),
            pass: quote!(to.extent(shape.#name)),
            element: Some(element),
        }),
        ParameterKind::Value(mut ty) => {
            StaticLifetimes.visit_type_mut(&mut ty);
            let (arg, host) = (quote!(<#ty as #private::Arg>), quote!(<#ty as #private::HostArg>));
            Ok(Parts {
                buffers: quote!(#arg::BUFFERS),
                slots: quote!(#arg::SLOTS),
                layout: quote!(#arg::LAYOUT),
                view: quote!({ let view: #arg::View<'a> = #arg::view(from); view }),
                shape_type: quote!(#arg::Shape),
                shape: quote!(#arg::shape(from)),
                borrowed_type: quote!(#host::Host<'a>),
                owned_type: quote!(#host::Owned),
                lend: quote!(#host::lend(&self.#name)),
                bind: quote!(#host::bind(host.#name, to)),
                pass: quote!(#host::pass(shape.#name, to)),
                element: None,
            })
        }
    }
}

/// Lets a nested struct's type be named where the outer struct's lifetime is not in scope.
struct StaticLifetimes;

impl VisitMut for StaticLifetimes {
    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = Lifetime::new("'static", lifetime.span());
    }
}
