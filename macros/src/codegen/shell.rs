//! The items that users call: a type named after the group, and a function that makes its command.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{GenericParam, Lifetime, Type, parse_quote};

use crate::syntax::{Parameter, ParameterKind, Signature, local, point};

/// `linkable` says of each value argument whether the device may compute it. Without it the group
/// has errors, and the items only keep its callers from raising more.
pub fn shell(signature: &Signature, linkable: Option<&[bool]>) -> TokenStream {
    let (is_sound, call) = (linkable.is_some(), super::call::binder(signature, linkable));
    let Signature { attributes, visibility, name, output, generics, .. } = signature;
    let (title, borrow) = (signature.title(), Lifetime::new("'buffers", Span::call_site()));
    let (impl_generics, arguments, bounds) = generics.split_for_impl();
    let names: Vec<_> = signature.parameters.iter().map(|parameter| &parameter.name).collect();
    let types = signature.parameters.iter().map(|parameter| host_type(&parameter.kind, &borrow));
    let parameters = quote!((#(#names: #types),*) -> ::warpweft::Command<#borrow, #output>);

    // The compiler infers the site, from the one `instantiate!` that names these arguments.
    let needs_site = is_sound && !generics.params.is_empty();
    let (mut outer, site) = (generics.clone(), if needs_site { quote!(Site) } else { quote!(()) });
    let is_instantiated = quote!(#title #arguments: ::warpweft::Instantiated<#site>);
    let (site_parameter, site_bound) =
        needs_site.then(|| (quote!(Site), quote!(where #is_instantiated))).unzip();
    outer.params.insert(0, parse_quote!(#borrow));
    if needs_site {
        outer.params.push(parse_quote!(Site));
        outer.make_where_clause().predicates.push(parse_quote!(#is_instantiated));
    }
    let (body, schedule) = match is_sound {
        true => (
            submit(signature, &site),
            quote!(<Self as ::warpweft::__private::Tables>::GROUP.schedule),
        ),
        false => {
            (quote!(_ = (#(#names,)*); ::core::unreachable!()), quote!(::core::unreachable!()))
        }
    };
    let lints = quote!(#[allow(clippy::too_many_arguments, clippy::type_complexity)]);
    let (function, method) = match signature.owner {
        Some(_) => (
            quote!(),
            quote!(#(#attributes)* #lints #visibility fn #name<#borrow, #site_parameter> #parameters #site_bound { #body }),
        ),
        None => {
            let (outer, _, bounds) = outer.split_for_impl();
            (
                quote!(#[cfg(not(target_arch = "nvptx64"))] #(#attributes)* #lints #visibility fn #name #outer #parameters #bounds { #body }),
                quote!(),
            )
        }
    };
    let bare = generics.params.iter().map(|parameter| match parameter {
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => quote!(const #ident: #ty),
        GenericParam::Type(syn::TypeParam { ident, .. }) => quote!(#ident),
        GenericParam::Lifetime(lifetime) => quote!(#lifetime),
    });
    let (markers, about) =
        (generics.type_params().map(|ty| &ty.ident), format!("The schedule of [`{title}()`]."));
    quote! {
        #[doc = #about]
        #[allow(non_camel_case_types, dead_code)]
        #visibility struct #title<#(#bare),*> { marker: ::core::marker::PhantomData<(#(#markers,)*)> }

        #function

        impl #impl_generics #title #arguments #bounds { #call }

        #[cfg(not(target_arch = "nvptx64"))]
        #[allow(dead_code)]
        impl #impl_generics #title #arguments #bounds {
            /// What the analysis made of the steps.
            pub fn schedule() -> &'static ::warpweft::schedule::Schedule { #schedule }
            #method
        }
    }
}

fn host_type(kind: &ParameterKind, borrow: &Lifetime) -> TokenStream {
    let host = |ty: &Type| quote_spanned!(ty.span()=> <#ty as ::warpweft::__private::HostArg>);
    match kind {
        ParameterKind::Buffer { element, rank, mutable } => {
            let (mutability, shape) = (mutable.then(|| quote!(mut)), point(*rank));
            quote!(&#borrow #mutability ::warpweft::Buffer<#element, #shape>)
        }
        ParameterKind::Value(ty) => {
            let host = host(ty);
            quote_spanned!(ty.span()=> #host::Host<#borrow>)
        }
        ParameterKind::Handle(inside) => quote!(&#borrow mut ::warpweft::Handle<#inside>),
        ParameterKind::List(ty) => {
            let host = host(ty);
            quote_spanned!(ty.span()=> &#borrow [#host::Owned])
        }
        ParameterKind::Fields(ty) => {
            let host = host(ty);
            quote!(&#borrow mut #host::Owned)
        }
    }
}

/// Binds the buffers and then the values, each in the order in which the group declares them.
fn submit(signature: &Signature, site: &TokenStream) -> TokenStream {
    let (bindings, results, private) =
        (local("bindings", 0), local("results", 0), quote!(::warpweft::__private));
    let (title, (_, arguments, _)) = (signature.title(), signature.generics.split_for_impl());
    let buffers = signature
        .parameters
        .iter()
        .filter(|parameter| matches!(parameter.kind, ParameterKind::Buffer { .. }))
        .map(|parameter| &parameter.name);
    let fields = signature.fields.iter().map(|(_, [owner, field])| quote!(&#owner.#field));
    let values = signature.parameters.iter().map(|Parameter { name, kind }| match kind {
        ParameterKind::Value(ty) => {
            quote!(<#ty as #private::HostArg>::bind(#name, &mut #bindings);)
        }
        ParameterKind::Buffer { rank: 1, .. } => quote!(),
        ParameterKind::Buffer { rank, .. } => {
            quote!(<[usize; #rank] as #private::HostArg>::bind(#name.shape(), &mut #bindings);)
        }
        ParameterKind::Handle(_) => quote!(#bindings.handle(#name);),
        ParameterKind::List(ty) => quote!(#bindings.list::<#ty>(#name);),
        ParameterKind::Fields(_) => quote!(_ = #name;),
    });
    let mut decoded = (0..signature.results().len()).map(|index| quote!(#results[#index].get()));
    let decoded = match signature.output {
        Type::Tuple(_) => quote!((#(#decoded,)*)),
        _ => decoded.next().unwrap_or_default(),
    };
    quote! {
        #[allow(unused_mut)]
        let mut #bindings = #private::Bindings::new(<#title #arguments as ::warpweft::Instantiated<#site>>::group());
        #(#bindings.buffer(#buffers);)*
        #(#bindings.buffer(#fields);)*
        #(#values)*
        #[allow(unused_variables)]
        unsafe { #bindings.into_command(|#results| #decoded) }
    }
}
