//! Warpweft's macros. Use them through the `warpweft` crate.
//!
//! `syntax` turns tokens into an `ir` program, `passes` schedule it without seeing a token, and
//! `codegen` writes the code. Errors accumulate before that starts, so it cannot fail.

#![deny(missing_docs)]

mod args;
mod codegen;
mod crate_name;
mod group;
mod ir;
mod kernel;
#[cfg(test)]
mod mutation_tests;
mod passes;
mod syntax;

use proc_macro::TokenStream;

use crate_name::respelt;

/// Defines groups: functions whose steps are scheduled at compile time.
///
/// Each `fn` becomes a function that takes buffers for slices and returns a `Command` for
/// `Queue::submit`, and a type of the same name whose `schedule()` shows the result of the
/// analysis. `docs/language.md` describes what a group may contain.
#[proc_macro]
pub fn command_group(input: TokenStream) -> TokenStream {
    respelt(group::expand_all(input.into())).into()
}

/// Marks a function over one work-item, and gives it an entry point of its own.
///
/// `NAME::over(n, ..)` is a one-step group over `n` items. It supplies an `Index` parameter, takes
/// a buffer for each `&T`, `&mut T` and `&[T]`, and passes other values on.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, function: TokenStream) -> TokenStream {
    respelt(kernel::expand(options.into(), function.into())).into()
}

/// Compiles generic groups and kernels for these arguments: `instantiate!(axpy<f32>, axpy<f64>);`
///
/// It goes in a module that `build.rs` names, and the groups may be another crate's. A call with
/// any other arguments does not compile.
#[proc_macro]
pub fn instantiate(groups: TokenStream) -> TokenStream {
    respelt(codegen::instantiate(groups.into()).unwrap_or_else(syn::Error::into_compile_error))
        .into()
}

/// Lets a struct of slices and scalars be passed to groups and kernels.
///
/// For a struct `Csr`, the host builds a `CsrArgs` from borrowed buffers, or calls `args()` on a
/// `CsrBuffers` that owns them. A group that takes `&mut Csr` is given `&mut CsrBuffers`, and tracks
/// each of its buffers by itself.
#[proc_macro_derive(Args)]
pub fn derive_args(input: TokenStream) -> TokenStream {
    respelt(args::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error)).into()
}
