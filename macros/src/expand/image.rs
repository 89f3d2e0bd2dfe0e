//! Finds the PTX that the build step made for a group.
//!
//! The build step names a folder in `WARPWEFT_PTX`. That holds an expression for each group in
//! `SYMBOL.rs`, and in `otherwise.rs` one for any other group: an error that either fails the
//! build or waits for a submission to a GPU.

use std::path::PathBuf;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use crate::group::Signature;

const NO_BUILD_STEP: &str =
    "the crate has no build step: call `nvptx_builder::build([\"MODULE\"])` from its build.rs";

/// An expression of type `Result<Image, &str>`.
pub fn embed(signature: &Signature) -> TokenStream {
    let Some(folder) = std::env::var_os("WARPWEFT_PTX").map(PathBuf::from) else {
        return quote!(::core::result::Result::Err(#NO_BUILD_STEP));
    };
    let own = folder.join(&signature.symbol).with_extension("rs");
    let is_built = own.exists();
    let path =
        if is_built { own } else { folder.join("otherwise.rs") }.to_string_lossy().into_owned();
    if is_built {
        return quote!(::core::result::Result::Ok(::core::include!(#path)));
    }
    // A failing constant, unlike `compile_error!`, lets rustc show the user's own error first.
    quote_spanned! {signature.title().span()=>
        match ::core::include!(#path) {
            (true, reason) => ::core::panic!("{}", reason),
            (false, reason) => ::core::result::Result::Err(reason),
        }
    }
}
