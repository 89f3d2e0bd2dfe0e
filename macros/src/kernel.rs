//! `#[kernel]`: keeps the function, and adds a one-step group that calls it.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, FnArg, Ident, ItemFn, ReturnType, Type};

use crate::group::{self, Errors, Parameter, overwrites_first};

pub fn expand(options: TokenStream, input: TokenStream) -> TokenStream {
    let function: ItemFn = match syn::parse2(input.clone()) {
        Ok(function) => function,
        Err(error) => return [error.into_compile_error(), input].into_iter().collect(),
    };
    let mut errors = Errors::default();
    if !options.is_empty() {
        errors.at(options, "`#[kernel]` takes no options");
    }
    if !function.sig.generics.params.is_empty() {
        errors.at(
            &function.sig.generics,
            "a kernel cannot be generic: call a generic function from it",
        );
    }
    let entry = entry_group(&function, &mut errors);
    let entry = match (errors.into_result(), &function.sig.output) {
        (Err(error), _) => error.into_compile_error(),
        (Ok(()), ReturnType::Default) => group::expand(entry, Some(&function.sig.ident)),
        // Only a group can say whether the values are to be summed, or compared.
        (Ok(()), ReturnType::Type(..)) => TokenStream::new(),
    };
    let has_inline = function.attrs.iter().any(|attribute| attribute.path().is_ident("inline"));
    let inline = (!has_inline).then(|| quote!(#[inline(always)]));
    quote!(#inline #function #entry)
}

fn entry_group(function: &ItemFn, errors: &mut Errors) -> ItemFn {
    let (visibility, kernel) = (&function.vis, &function.sig.ident);
    let [items, index] = ["work_items", "work_item"]
        .map(|name| Ident::new(name, Span::mixed_site().located_at(kernel.span())));
    let (mut parameters, mut arguments, mut overwrites) = (Vec::new(), Vec::new(), Vec::new());
    for input in &function.sig.inputs {
        let Ok((name, ty)) = Parameter::split(input)
            .map(|(name, ty)| (&name.ident, ty))
            .map_err(|error| errors.push(error))
        else {
            continue;
        };
        let (parameter, argument) = match ty {
            Type::Path(path)
                if path.path.segments.last().is_some_and(|last| last.ident == "Index") =>
            {
                (None, quote!(#index))
            }
            Type::Reference(reference) => match (&*reference.elem, reference.mutability) {
                (Type::Slice(_), Some(_)) => {
                    refuse_mutable_slice(input, name, kernel, errors);
                    continue;
                }
                (Type::Slice(_), None) => (Some(quote!(#name: #ty)), quote!(#name)),
                (element, mutability) => {
                    if mutability.is_some() && is_overwritten(function, name) {
                        overwrites.push(quote!(#name[#index] = ::warpweft::__private::zeroed();));
                    }
                    (
                        Some(quote!(#name: &#mutability [#element])),
                        quote!(&#mutability #name[#index]),
                    )
                }
            },
            _ => (Some(quote!(#name: #ty)), quote!(#name)),
        };
        parameters.extend(parameter);
        arguments.push(argument);
    }
    let about = format!("Runs [`{kernel}()`] once for each index below `work_items`.");
    let call = quote_spanned!(kernel.span()=> parallel_for(#items, |#index| { #(#overwrites)* #kernel(#(#arguments),*) }));
    syn::parse_quote!(#[doc = #about] #visibility fn over(#items: usize, #(#parameters),*) { #call; })
}

fn refuse_mutable_slice(input: &FnArg, name: &Ident, kernel: &Ident, errors: &mut Errors) {
    errors.at(input, format!("every work-item could write all of `{name}`, so they would race: take `&mut T`, the item's own element, or use `single_task`"));
    errors.at(kernel, format!("`{kernel}` runs once for each work-item"));
}

/// Whether the kernel starts with `*name = ..`. The group then says so with a store of its own,
/// which LLVM drops, and the buffer's old contents need not be there.
fn is_overwritten(function: &ItemFn, name: &Ident) -> bool {
    let block = &function.block;
    let is_target = |place: &Expr| *quote!(#place).to_string() == *quote!(*#name).to_string();
    overwrites_first(&syn::parse_quote!(#block), name, is_target)
}
