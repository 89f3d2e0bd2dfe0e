//! `command_group!`: parses each group, schedules it, and writes its code.

use proc_macro2::TokenStream;
use syn::parse::{ParseStream, Parser};
use syn::{Ident, ItemFn};

use crate::ir::Passes;
use crate::syntax::{self, Errors, admitted};
use crate::{codegen, passes};

/// The expansion of `command_group!`.
pub fn expand_all(input: TokenStream) -> TokenStream {
    let functions = |input: ParseStream| {
        std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse()))
            .collect::<syn::Result<Vec<ItemFn>>>()
    };
    match admitted(input).and_then(|input| functions.parse2(input)) {
        Ok(functions) => functions.into_iter().map(|function| expand(function, None)).collect(),
        Err(error) => error.into_compile_error(),
    }
}

/// The code for one group. With `owner`, it is an associated function of that kernel's type.
pub fn expand(function: ItemFn, owner: Option<&Ident>) -> TokenStream {
    let (mut errors, attributes) = (Errors::default(), function.attrs.clone());
    let group = syntax::parse(function, owner, &mut errors);
    let items = match errors.into_result() {
        Ok(()) => {
            let schedules = [Passes::NONE, group.signature.passes]
                .map(|it| passes::schedule(group.program.clone(), it));
            let mut items = codegen::group(&group.signature, &group.source, schedules.each_ref());
            items.extend(group.source.assertions);
            items
        }
        Err(error) => codegen::refused(&group.signature, error),
    };
    syntax::under_cfg(&attributes, items)
}
