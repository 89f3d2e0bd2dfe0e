//! A group with its generic arguments given: its kernels, and the static that the runtime launches.
//!
//! The build step names a folder in `WARPWEFT_PTX`. That holds an expression for each instance in
//! `ID.TARGET.rs`, and in `otherwise.rs` one for any other: an error that either fails the build or waits
//! for a submission to a GPU.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Path, Token};

use crate::syntax::instance_id;

const NO_BUILD_STEP: &str =
    "the crate has no build step: call `nvptx_builder::build([\"MODULE\"])` from its build.rs";
/// The most bytes of parameters that a kernel may have.
const MOST_PARAMETER_BYTES: usize = 32764;

/// The expansion of `instantiate!`.
pub fn instantiate(input: TokenStream) -> syn::Result<TokenStream> {
    let groups = Punctuated::<Path, Token![,]>::parse_terminated.parse2(input)?;
    // A type of the user's own lets them implement the trait for another crate's group.
    let instances = groups.iter().map(|group| {
        let instance =
            instance(group, instance_id(group, group.span()), quote!(__WarpweftSite), false);
        quote!(const _: () = { pub struct __WarpweftSite; #instance };)
    });
    Ok(instances.collect())
}

pub fn instance(group: &impl ToTokens, id: u32, site: TokenStream, has_cfg: bool) -> TokenStream {
    let keep = format!("warpweft_keep_{id:08x}");
    let [image, refusal] = embed(id, group.span(), has_cfg);
    let too_large = format!(
        "the arguments and temporaries of `{}` take more than {MOST_PARAMETER_BYTES} bytes to describe: put large values in buffers",
        group.to_token_stream()
    );
    quote! {
        const _: () = {
            use ::warpweft::__private as __warpweft;
            const __WORDS: usize = __warpweft::abi::words(<#group as __warpweft::Template>::BUFFERS, <#group as __warpweft::Template>::SLOTS);
            ::core::assert!(__WORDS <= __warpweft::abi::PARAMETER_WORDS, "{}", #too_large);

            // A dependency has its own build step for these.
            #[cfg(target_arch = "nvptx64")]
            const _: () = { #[cfg(warpweft_root)]
            #[unsafe(export_name = #keep)]
            extern "C" fn __warpweft_keep() {
                const __BUNDLE_WORDS: usize = __warpweft::abi::bundle_words(__WORDS, <#group as __warpweft::Template>::CALLS);
                <#group as __warpweft::Template>::entries::<__warpweft::Submitted<#group, #id, false>, __WORDS>();
                <#group as __warpweft::Template>::bundle_entry::<__warpweft::Submitted<#group, #id, true>, __BUNDLE_WORDS>();
            } };

            #[cfg(not(target_arch = "nvptx64"))]
            const _: () = {
                const __TABLES: __warpweft::Group = <#group as __warpweft::Tables>::GROUP;
                const __ARMS: usize = *<#group as __warpweft::Template>::ARMS.last().unwrap();
                static __PACE: [__warpweft::Pace; __ARMS] = [const { __warpweft::Pace::new() }; __ARMS];
                static __GROUP: __warpweft::Group = __warpweft::Group { pace: &__PACE, image: #image, ..__TABLES };
                __warpweft::inventory::submit!(__warpweft::Registered(&__GROUP));
                unsafe impl __warpweft::Instantiated<#site> for #group {
                    #[inline]
                    fn group() -> &'static __warpweft::Group { #refusal &__GROUP }
                }
            };
        };
    }
}

/// An expression of type `Result<Image, &str>`, and a statement that fails the build if it should.
fn embed(id: u32, span: Span, has_cfg: bool) -> [TokenStream; 2] {
    /// One error is enough for the crate that this process compiles.
    static HAS_REFUSED: AtomicBool = AtomicBool::new(false);
    let Some(folder) = std::env::var_os("WARPWEFT_PTX").map(PathBuf::from) else {
        return [quote!(::core::result::Result::Err(#NO_BUILD_STEP)), quote!()];
    };
    let kind = if std::env::var_os("CARGO_BIN_NAME").is_some() { "-bin" } else { "" };
    let owner = std::env::var("CARGO_CRATE_NAME").unwrap_or_default();
    let own = folder.join(format!("{id:08x}.{owner}{kind}.rs"));
    let is_built = own.exists();
    let path =
        if is_built { own } else { folder.join("otherwise.rs") }.to_string_lossy().into_owned();
    if is_built {
        return [quote!(::core::result::Result::Ok(::core::include!(#path))), quote!()];
    }
    let refuses = !HAS_REFUSED.fetch_or(!has_cfg, Ordering::Relaxed);
    let otherwise = quote_spanned!(span=> ::core::include!(#path));
    // A failing constant in a function, unlike `compile_error!`, comes after the user's own errors.
    let refusal = quote_spanned! {span=>
        const { ::core::assert!(!(#refuses && #otherwise.0), "{}", #otherwise.1) };
    };
    [quote!(::core::result::Result::Err(#otherwise.1)), refusal]
}
