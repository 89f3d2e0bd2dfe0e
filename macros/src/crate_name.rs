//! Generated code says `::warpweft`, which the user's manifest may call something else.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Group, Ident, TokenStream, TokenTree};

const PACKAGE: &str = "warpweft";

/// `code` with the name that the crate being compiled knows the library by.
pub fn respelt(code: TokenStream) -> TokenStream {
    match crate_name(PACKAGE) {
        Ok(FoundCrate::Name(name)) if name != PACKAGE => with_root(code, &name),
        _ => code,
    }
}

fn with_root(code: TokenStream, name: &str) -> TokenStream {
    let tokens = Vec::from_iter(code);
    let respell = |(at, token): (usize, &TokenTree)| match token {
        TokenTree::Ident(word) if word == PACKAGE && ends_in_root(&tokens[..at]) => {
            Ident::new(name, word.span()).into()
        }
        TokenTree::Group(group) => {
            let mut respelt = Group::new(group.delimiter(), with_root(group.stream(), name));
            respelt.set_span(group.span());
            respelt.into()
        }
        other => other.clone(),
    };
    tokens.iter().enumerate().map(respell).collect()
}

/// Whether the last tokens are a `::` that starts a path.
fn ends_in_root(tokens: &[TokenTree]) -> bool {
    let is_mark = |token: &TokenTree, wanted: char| match token {
        TokenTree::Punct(mark) => mark.as_char() == wanted,
        _ => false,
    };
    let [before @ .., first, second] = tokens else { return false };
    let follows_a_segment = match before {
        [.., tick, _] if is_mark(tick, '\'') => false,
        [.., last] => syn::parse2::<syn::Path>(last.clone().into()).is_ok(),
        [] => false,
    };
    is_mark(first, ':') && is_mark(second, ':') && !follows_a_segment
}

#[cfg(test)]
mod tests {
    use quote::quote;

    #[test]
    fn only_the_root_of_a_path_is_respelt() {
        let code = |root| {
            quote! {
                fn f<'a>(warpweft: &'a ::#root::A, b: &mut ::#root::B) -> ::#root::C {
                    <crate::warpweft::D as ::#root::E>::g(own::warpweft::h(::#root::I))
                }
            }
        };
        let respelt = super::with_root(code(quote!(warpweft)), "ww");
        assert_eq!(respelt.to_string(), code(quote!(ww)).to_string());
    }
}
