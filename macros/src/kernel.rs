//! `#[kernel]`: keeps the function, and adds a one-step group that calls it.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Expr, FnArg, Ident, ItemFn, ReturnType, Type};

use crate::syntax::{self, Errors, Parameter, ParameterKind, overwrites_first, point};

pub fn expand(options: TokenStream, input: TokenStream) -> TokenStream {
    let mut function: ItemFn = match syntax::admitted(input.clone()).and_then(syn::parse2) {
        Ok(function) => function,
        Err(error) => return [error.into_compile_error(), input].into_iter().collect(),
    };
    let mut errors = Errors::default();
    if !options.is_empty() {
        errors.at(options, "`#[kernel]` takes no options");
    }
    let mut entry = entry_group(&function, &mut errors);
    entry.attrs.extend(syntax::take(&mut function.attrs, "stack"));
    check_atomics(&function, &mut errors);
    if function.sig.constness.is_none() {
        syntax::Polling.visit_block_mut(&mut function.block);
    }
    let entry = match (errors.into_result(), &function.sig.output) {
        (Err(error), _) => error.into_compile_error(),
        (Ok(()), ReturnType::Default) => crate::group::expand(entry, Some(&function.sig.ident)),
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
    let inputs = &function.sig.inputs;
    let rank = inputs.iter().find_map(index_rank).unwrap_or(1);
    let (mut parameters, mut arguments, mut overwrites) = (Vec::new(), Vec::new(), Vec::new());
    for input in inputs {
        if index_rank(input).is_some() {
            arguments.push(quote!(#index));
            continue;
        }
        let Ok((syn::PatIdent { ident: name, .. }, ty)) =
            Parameter::split(input).map_err(|error| errors.push(error))
        else {
            continue;
        };
        let (parameter, argument) = match (ParameterKind::of(ty), ty) {
            (Ok(ParameterKind::Buffer { mutable: true, .. }), _) => {
                refuse_mutable_slice(input, name, kernel, errors);
                continue;
            }
            (Ok(ParameterKind::Buffer { ref element, rank, .. }), _)
                if let Some(element) = ParameterKind::inside(element, "Atomic") =>
            {
                (buffer_type(element, rank, true), quote_spanned!(name.span()=> atomic(#name)))
            }
            (Ok(ParameterKind::Buffer { ref element, rank, .. }), _)
                if let Some(element) = ParameterKind::inside(element, "OrderDependent") =>
            {
                (
                    buffer_type(element, rank, true),
                    quote_spanned!(name.span()=> order_dependent(#name)),
                )
            }
            (Ok(ParameterKind::Fields(_)) | Err(_), Type::Reference(own)) => {
                let mutability = own.mutability;
                if mutability.is_some() && is_overwritten(function, name) {
                    overwrites.push(quote!(#name[#index] = ::warpweft::__private::zeroed();));
                }
                (
                    buffer_type(&own.elem, rank, mutability.is_some()),
                    quote!(&#mutability #name[#index]),
                )
            }
            _ => (quote!(#ty), quote!(#name)),
        };
        parameters.push(quote!(#name: #parameter));
        arguments.push(argument);
    }
    let about = format!("Runs [`{kernel}()`] once for each index inside `work_items`.");
    let (generics, shape) = (&function.sig.generics, point(rank));
    let (_, generic_arguments, bounds) = generics.split_for_impl();
    let generic_arguments = generic_arguments.as_turbofish();
    let call = quote_spanned!(kernel.span()=> parallel_for(#items, |#index| { #(#overwrites)* #kernel #generic_arguments(#(#arguments),*) }));
    syn::parse_quote!(#[doc = #about] #visibility fn over #generics(#items: #shape, #(#parameters),*) #bounds { #call; })
}

/// The checks that a step's own code gets.
fn check_atomics(function: &ItemFn, errors: &mut Errors) {
    let (mut body, mut atomics, mut index) = ((*function.block).clone(), Vec::new(), Vec::new());
    for input in &function.sig.inputs {
        let Ok((syn::PatIdent { ident: name, .. }, ty)) = Parameter::split(input) else { continue };
        let holds = |wrapper| matches!(ParameterKind::of(ty), Ok(ParameterKind::Buffer { element, .. }) if ParameterKind::inside(&element, wrapper).is_some());
        if holds("OrderDependent") {
            syntax::refuse_spinning_in_kernel(&mut body, name, errors);
        }
        atomics.extend(holds("Atomic").then(|| name.clone()));
        index.extend(index_rank(input).map(|_| name.clone()));
    }
    syntax::refuse_mixing_in_kernel(&mut body, &atomics, &index, errors);
}

fn index_rank(input: &FnArg) -> Option<usize> {
    let FnArg::Typed(input) = input else { return None };
    let Type::Path(path) = &*input.ty else { return None };
    let name = &path.path.segments.last()?.ident;
    ["Index", "Index2", "Index3"]
        .iter()
        .position(|index| name == index)
        .map(|position| position + 1)
}

fn buffer_type(element: &Type, rank: usize, mutable: bool) -> TokenStream {
    let (mutability, grid) = (mutable.then(|| quote!(mut)), format_ident!("Grid{rank}"));
    if rank == 1 { quote!(&#mutability [#element]) } else { quote!(&#mutability #grid<#element>) }
}

fn refuse_mutable_slice(input: &FnArg, name: &Ident, kernel: &Ident, errors: &mut Errors) {
    errors.at(input, format!("every work-item could write all of `{name}`, so they would race: take `&mut T`, the item's own element, or `&[Atomic<T>]`"));
    errors.at(kernel, format!("`{kernel}` runs once for each work-item"));
}

/// Whether the kernel starts with `*name = ..`. The group then says so with a store of its own,
/// which LLVM drops, and the buffer's old contents need not be there.
fn is_overwritten(function: &ItemFn, name: &Ident) -> bool {
    let block = &function.block;
    let is_target = |place: &Expr| *quote!(#place).to_string() == *quote!(*#name).to_string();
    overwrites_first(&syn::parse_quote!(#block), name, is_target)
}
