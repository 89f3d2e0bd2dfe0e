//! What can be told from tokens alone.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{BinOp, Expr, ExprCall, ExprClosure, Token};

/// Far above real use; parsing and analysis are recursive, on the compiler's stack.
const DEEPEST: usize = 128;

/// A macro's input, unless it is nested too deeply. Names are compared as text, so `r#i` becomes `i`.
pub fn admitted(tokens: TokenStream) -> syn::Result<TokenStream> {
    check_depth(tokens.clone(), 0)?;
    Ok(if words(&tokens).any(|word| word != word.unraw()) {
        without_raw_names(tokens)
    } else {
        tokens
    })
}

fn check_depth(tokens: TokenStream, depth: usize) -> syn::Result<()> {
    tokens.into_iter().try_for_each(|token| match token {
        TokenTree::Group(group) if depth == DEEPEST => Err(syn::Error::new(
            group.span_open(),
            format!("brackets nest at most {DEEPEST} deep here: move the inner code into a function or another group"),
        )),
        TokenTree::Group(group) => check_depth(group.stream(), depth + 1),
        _ => Ok(()),
    })
}

fn without_raw_names(tokens: TokenStream) -> TokenStream {
    let is_keyword =
        |word: Ident| word == "gen" || syn::parse2::<Ident>(word.into_token_stream()).is_err();
    let plain = |token| match token {
        TokenTree::Ident(word) if !is_keyword(word.unraw()) => word.unraw().into(),
        TokenTree::Group(group) => {
            let mut plain = Group::new(group.delimiter(), without_raw_names(group.stream()));
            plain.set_span(group.span());
            plain.into()
        }
        other => other,
    };
    tokens.into_iter().map(plain).collect()
}

/// Every identifier and keyword.
pub fn words(tokens: impl ToTokens) -> std::vec::IntoIter<Ident> {
    let word = |token| if let TokenTree::Ident(word) = token { Some(word) } else { None };
    Vec::from_iter(flatten(tokens.into_token_stream()).into_iter().filter_map(word)).into_iter()
}

/// Every token, with groups opened.
pub fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(group) => flatten(group.stream()),
        leaf => vec![leaf],
    };
    tokens.into_iter().flat_map(open).collect()
}

pub fn assigned_place(expr: &mut Expr) -> Option<(&mut Expr, &mut Expr)> {
    use BinOp::*;
    match expr {
        Expr::Assign(assignment) => Some((&mut assignment.left, &mut assignment.right)),
        Expr::Binary(binary)
            if matches!(
                binary.op,
                AddAssign(_)
                    | SubAssign(_)
                    | MulAssign(_)
                    | DivAssign(_)
                    | RemAssign(_)
                    | BitXorAssign(_)
                    | BitAndAssign(_)
                    | BitOrAssign(_)
                    | ShlAssign(_)
                    | ShrAssign(_)
            ) =>
        {
            Some((&mut binary.left, &mut binary.right))
        }
        _ => None,
    }
}

/// Visits a macro's arguments if they are expressions, as those of `assert!` are.
pub fn visit_arguments(visitor: &mut impl VisitMut, call: &mut syn::Macro) -> bool {
    let Ok(mut arguments) = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
    else {
        return false;
    };
    arguments.iter_mut().for_each(|argument| visitor.visit_expr_mut(argument));
    call.tokens = arguments.into_token_stream();
    true
}

/// `expr` without parentheses, or the invisible ones that `macro_rules!` adds.
pub fn unwrapped(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => unwrapped(&inner.expr),
        Expr::Group(inner) => unwrapped(&inner.expr),
        _ => expr,
    }
}

pub fn bare_name(expr: &Expr) -> Option<&Ident> {
    match unwrapped(expr) {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// `v`, `&v` and `&mut v` all name `v`.
pub fn operand_name(expr: &Expr) -> Option<&Ident> {
    match unwrapped(expr) {
        Expr::Reference(reference) => operand_name(&reference.expr),
        other => bare_name(other),
    }
}

/// The name that `call` calls, if it is a single word.
pub fn callee(call: &ExprCall) -> Option<&syn::PathSegment> {
    match unwrapped(&call.func) {
        Expr::Path(path) if path.qself.is_none() && path.path.segments.len() == 1 => {
            path.path.segments.first()
        }
        _ => None,
    }
}

pub fn as_closure(expr: &Expr) -> Option<&ExprClosure> {
    match unwrapped(expr) {
        Expr::Closure(closure) => Some(closure),
        _ => None,
    }
}

/// `code` in the place of the user's expression at `place`. A panic in an expression that starts with
/// generated code would name the macro's line, so the parentheses are the user's.
pub fn in_place_of(place: Span, code: impl ToTokens) -> Expr {
    syn::parse_quote_spanned!(place=> (#code))
}

/// A span that points at the user's code, but that lints know to be generated.
pub fn generated(at: Span) -> Span {
    Span::mixed_site().located_at(at)
}
