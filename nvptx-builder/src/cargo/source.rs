//! Cuts the kernel modules out of a crate root.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use proc_macro2::{Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Item, ItemMod};

#[derive(Default)]
pub struct Excerpt {
    /// A `no_std` crate root in which each inline module is on the lines that it had. The others
    /// are on no particular line, so that host code can move without changing this.
    pub text: String,
    pub modules: Vec<String>,
    /// Every word in the modules, which says what dependencies they need.
    pub words: BTreeSet<String>,
    /// The files of modules that are not inline.
    pub files: Vec<PathBuf>,
}

/// The modules of `root` that are among `names`, unless there are none.
pub fn excerpt(root: &Path, names: &[&str]) -> Result<Option<Excerpt>> {
    let (text, file) = parse(root)?;
    let folder = root.parent().unwrap_or(root);
    // The wrapper makes `mod name;` look in the user's folder.
    let opening = format!(
        "#![no_std] pub use __root::*; #[path = {:?}] mod __root {{ ",
        folder.to_str().context("the path is not UTF-8")?
    );
    let mut excerpt = Excerpt { text: opening, ..Excerpt::default() };

    for module in
        modules(&file.items).filter(|module| names.iter().any(|name| module.ident == name))
    {
        let mut copy = |range: std::ops::Range<usize>, prefix: &str| {
            if module.content.is_some() {
                let lines = excerpt.text.matches('\n').count();
                excerpt.text.extend(text[..range.start].matches('\n').skip(lines));
            }
            excerpt.text.extend([prefix, &text[range]]);
        };
        let keyword = module.mod_token.span.byte_range().start;
        for attribute in module
            .attrs
            .iter()
            .filter(|attribute| !attribute.path().is_ident("doc"))
            .map(|attribute| attribute.span().byte_range())
            .filter(|range| range.end <= keyword)
        {
            copy(attribute, " ");
        }
        copy(keyword..module.span().byte_range().end, " pub ");
        excerpt.modules.push(module.ident.to_string());
        excerpt.scan(module.to_token_stream(), root)?;
        excerpt.follow(module, folder, folder)?;
    }
    excerpt.text.push_str("\n}\n");
    Ok((!excerpt.modules.is_empty()).then_some(excerpt))
}

impl Excerpt {
    /// Scans the files of `module`. `here` holds the file that declares it, and `below` that
    /// file's own modules.
    fn follow(&mut self, module: &ItemMod, here: &Path, below: &Path) -> Result<()> {
        let nested = below.join(module.ident.to_string());
        if let Some((_, items)) = &module.content {
            return modules(items).try_for_each(|inner| self.follow(inner, &nested, &nested));
        }
        let explicit = module.attrs.iter().find_map(|attribute| match &attribute.meta {
            syn::Meta::NameValue(pair) if pair.path.is_ident("path") => {
                syn::parse2::<syn::LitStr>(pair.value.to_token_stream()).ok()
            }
            _ => None,
        });
        let explicit = explicit.map(|path| here.join(path.value()));
        let candidates = explicit
            .clone()
            .map_or(vec![nested.with_extension("rs"), nested.join("mod.rs")], |path| vec![path]);
        // A module with no file is either switched off by `cfg`, or rustc's to report.
        let Some(path) =
            candidates.into_iter().find(|path| path.exists() && !self.files.contains(path))
        else {
            return Ok(());
        };
        self.files.push(path.clone());
        let (_, file) = parse(&path).inspect_err(|_| super::watch(&path))?;
        self.scan(file.to_token_stream(), &path).inspect_err(|_| super::watch(&path))?;
        let here = path.parent().unwrap_or(here);
        modules(&file.items).try_for_each(|inner| {
            self.follow(inner, here, if explicit.is_some() { here } else { &nested })
        })
    }

    fn scan(&mut self, tokens: TokenStream, path: &Path) -> Result<()> {
        let mut after_tick = false;
        for token in tokens {
            match &token {
                TokenTree::Group(group) => self.scan(group.stream(), path)?,
                TokenTree::Ident(word) if word == "static" && !after_tick => bail!(
                    "{}:{}: a kernel module cannot have a `static`, because the GPU would get a copy of its own: use a `const`, or pass a buffer",
                    path.display(),
                    word.span().start().line
                ),
                TokenTree::Ident(word) => _ = self.words.insert(word.to_string()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
            after_tick = matches!(token, TokenTree::Punct(mark) if mark.as_char() == '\'' && mark.spacing() == Spacing::Joint);
        }
        Ok(())
    }
}

fn modules(items: &[Item]) -> impl Iterator<Item = &ItemMod> {
    items.iter().filter_map(|item| if let Item::Mod(module) = item { Some(module) } else { None })
}

fn parse(path: &Path) -> Result<(String, syn::File)> {
    let read = || -> Result<_> {
        let text = fs::read_to_string(path)?.trim_start_matches('\u{feff}').to_owned();
        let file = syn::parse_str(&text)?;
        Ok((text, file))
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
