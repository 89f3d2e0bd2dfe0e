//! `#[cfg]` on a group.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Attribute, Meta};

use super::tokens::words;

/// What a condition is made of if the GPU's build decides it as the host's does.
const SHARED_WORDS: [&str; 6] = ["feature", "any", "all", "not", "true", "false"];

/// Puts all of a group's items, and its errors, under its conditions.
pub fn under_cfg(attributes: &[Attribute], items: TokenStream) -> TokenStream {
    let condition = |attribute: &Attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident("cfg") => Some(list.tokens.clone()),
        _ => None,
    };
    let switches = attributes.iter().filter_map(condition).map(|condition| {
        if words(&condition).all(|word| SHARED_WORDS.iter().any(|shared| word == shared)) {
            quote!(#[cfg(#condition)])
        } else {
            // That build cannot know of `test` or the host's system, and the host may need the kernels.
            quote!(#[cfg(any(target_arch = "nvptx64", #condition))])
        }
    });
    let switches: TokenStream = switches.collect();
    if switches.is_empty() {
        items
    } else {
        quote!(#switches ::warpweft::__private::items! { #items })
    }
}
