//! The analysis goes by names, so a step must not give the ones that it relies on another meaning.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Item, Stmt, UseTree, parse_quote_spanned};

use super::scope::{Binding, Meaning};
use super::tokens::{generated, visit_arguments};
use super::uses::Classifier;

/// Macros that are known to bind no name.
const INERT_MACROS: [&str; 9] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "panic",
    "println",
    "eprintln",
];

impl Classifier<'_> {
    /// The code binds `name` for itself.
    pub fn declare(&mut self, name: &Ident) {
        self.refuse_rebinding(name);
        self.locals.push(name.clone());
    }

    /// An item's name holds in all of its block.
    pub fn declare_items(&mut self, block: &Block) {
        for statement in &block.stmts {
            self.has_unseen_items |= match statement {
                Stmt::Macro(call) => !is_inert(&call.mac),
                Stmt::Item(Item::Macro(call)) => call.ident.is_none(),
                Stmt::Item(Item::Use(import)) => import.to_token_stream().to_string().contains('*'),
                _ => false,
            };
            let Stmt::Item(item) = statement else { continue };
            for name in item_names(item) {
                self.declare(&name);
                self.items.push(name);
            }
        }
    }

    /// Statements that rustc refuses if an unseen item hides a name in `tokens`, which move out of the
    /// step. An import does not choose between such an item and one further out.
    pub fn imports_of(&self, visit: impl FnOnce(&mut Paths)) -> TokenStream {
        let mut paths = Paths(Vec::new());
        visit(&mut paths);
        let is_item = |name: &&Ident| {
            self.binding(name).is_none()
                && !self.generics.contains(name)
                && !["Self", "self", "super", "crate", "$crate"].iter().any(|word| name == word)
        };
        let names = paths.0.iter().filter(|_| self.has_unseen_items).filter(is_item);
        names
            .map(|name| quote_spanned!(name.span()=> #[allow(unused_imports)] use #name as _;))
            .collect()
    }

    pub fn refuse_rebinding(&mut self, name: &Ident) {
        if let Some(index) =
            self.indexing().and_then(|indexing| indexing.names.iter().find(|index| *index == name))
        {
            self.errors.at(name, format!("`{name}` is the step's index, which decides the elements that an item owns: give this variable another name"));
            self.errors.at(index, format!("the index `{name}` is declared here"));
        } else if let Some(Binding { meaning: Meaning::Buffer(_), name: declared, .. }) =
            self.binding(name)
        {
            self.errors.at(
                name,
                format!("`{name}` is one of the group's buffers: give this variable another name"),
            );
            self.errors.at(&declared, format!("the buffer `{name}` is declared here"));
        }
    }
}

/// The first name of each path.
pub struct Paths(Vec<Ident>);

impl VisitMut for Paths {
    fn visit_path_mut(&mut self, path: &mut syn::Path) {
        let first = path.segments.first().filter(|_| path.leading_colon.is_none());
        self.0.extend(first.map(|first| first.ident.clone()));
        visit_mut::visit_path_mut(self, path);
    }

    // These bind names of their own.
    fn visit_block_mut(&mut self, _: &mut Block) {}

    fn visit_expr_closure_mut(&mut self, _: &mut syn::ExprClosure) {}

    fn visit_arm_mut(&mut self, _: &mut syn::Arm) {}

    fn visit_macro_mut(&mut self, _: &mut syn::Macro) {}
}

fn item_names(item: &Item) -> Vec<Ident> {
    match item {
        Item::Const(syn::ItemConst { ident, .. })
        | Item::Static(syn::ItemStatic { ident, .. })
        | Item::Type(syn::ItemType { ident, .. })
        | Item::Struct(syn::ItemStruct { ident, .. })
        | Item::Enum(syn::ItemEnum { ident, .. })
        | Item::Mod(syn::ItemMod { ident, .. })
        | Item::Fn(syn::ItemFn { sig: syn::Signature { ident, .. }, .. }) => vec![ident.clone()],
        Item::Use(import) => imported_names(&import.tree),
        _ => Vec::new(),
    }
}

fn imported_names(tree: &UseTree) -> Vec<Ident> {
    match tree {
        UseTree::Path(path) => imported_names(&path.tree),
        UseTree::Name(name) => vec![name.ident.clone()],
        UseTree::Rename(name) => vec![name.rename.clone()],
        UseTree::Group(group) => group.items.iter().flat_map(imported_names).collect(),
        UseTree::Glob(_) => Vec::new(),
    }
}

/// The names that a macro in the place of a statement could bind: those that it is given whole.
pub fn bindable(call: &syn::Macro) -> Vec<Ident> {
    if is_inert(call) { Vec::new() } else { whole_names(call.tokens.clone()) }
}

fn is_inert(call: &syn::Macro) -> bool {
    let name = call.path.segments.last().map(|last| &last.ident);
    name.is_some_and(|name| INERT_MACROS.iter().any(|inert| name == inert))
}

fn whole_names(tokens: TokenStream) -> Vec<Ident> {
    let tokens = Vec::from_iter(tokens);
    let is_projection = |next: &TokenTree| match next {
        TokenTree::Group(group) => group.delimiter() == proc_macro2::Delimiter::Bracket,
        TokenTree::Punct(mark) => mark.as_char() == '.',
        _ => false,
    };
    let names = |(at, token): (usize, &TokenTree)| match token {
        TokenTree::Group(group) => whole_names(group.stream()),
        TokenTree::Ident(name) if !tokens.get(at + 1).is_some_and(is_projection) => {
            vec![name.clone()]
        }
        _ => Vec::new(),
    };
    tokens.iter().enumerate().flat_map(names).collect()
}

/// Has rustc refuse a macro that binds one of `fixed`. What the macro declares is dropped before a
/// guard that is declared ahead of it, so the guard cannot borrow that.
pub fn guard_against_macros(code: &mut Expr, fixed: &[Ident]) {
    if !fixed.is_empty() {
        Guards(fixed).visit_expr_mut(code);
    }
}

struct Guards<'a>(&'a [Ident]);

impl VisitMut for Guards<'_> {
    fn visit_block_mut(&mut self, block: &mut Block) {
        visit_mut::visit_block_mut(self, block);
        // Nothing follows the last statement that could see what it binds.
        for at in (0..block.stmts.len().saturating_sub(1)).rev() {
            let Stmt::Macro(call) = &block.stmts[at] else { continue };
            let mut names = bindable(&call.mac);
            names.retain(|name| self.0.contains(name));
            if names.is_empty() {
                continue;
            }
            let span = generated(call.span());
            let guard = Ident::new("a_macro_must_not_rebind_an_index_or_a_size", span);
            let borrows = names
                .iter()
                .map(|name| quote_spanned!(generated(name.span())=> #guard.borrow(&#name);));
            block.stmts.insert(at + 1, parse_quote_spanned!(span=> if false { #(#borrows)* }));
            block.stmts.insert(
                at,
                parse_quote_spanned!(span=> let #guard = ::warpweft::mistakes::SameBinding::NEW;),
            );
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        visit_arguments(self, call);
    }
}
