//! A group's name, parameters, return type and options.

use std::hash::{DefaultHasher, Hash, Hasher};

use quote::ToTokens;
use syn::{Attribute, FnArg, Ident, ItemFn, Pat, ReturnType, Type, Visibility};

use super::Errors;
use crate::graph::Passes;

const MOST_RESULTS: usize = 8;

pub struct Signature {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    /// The kernel whose entry point this group is.
    pub owner: Option<Ident>,
    pub parameters: Vec<Parameter>,
    pub output: Type,
    pub passes: Passes,
    /// Names the group's PTX. The host and device builds compute the same one.
    pub symbol: String,
}

pub struct Parameter {
    pub name: Ident,
    pub kind: ParameterKind,
}

pub enum ParameterKind {
    Buffer { element: Type, mutable: bool },
    Value(Type),
}

impl Signature {
    pub fn parse(function: &ItemFn, owner: Option<&Ident>, errors: &mut Errors) -> Self {
        let signature = &function.sig;
        if !signature.generics.params.is_empty() {
            errors.at(&signature.generics, "a group cannot be generic");
        }
        if signature.constness.is_some()
            || signature.asyncness.is_some()
            || signature.abi.is_some()
            || !matches!(signature.safety, syn::Safety::Default)
        {
            errors.at(signature.fn_token, "a group is a plain `fn`");
        }
        let (options, attributes) = function
            .attrs
            .iter()
            .cloned()
            .partition::<Vec<_>, _>(|attribute| attribute.path().is_ident("without"));
        let parsed = Self {
            attributes,
            visibility: function.vis.clone(),
            name: signature.ident.clone(),
            owner: owner.cloned(),
            parameters: signature
                .inputs
                .iter()
                .filter_map(|input| parameter(input).map_err(|error| errors.push(error)).ok())
                .collect(),
            output: match &signature.output {
                ReturnType::Default => syn::parse_quote!(()),
                ReturnType::Type(_, output) => (**output).clone(),
            },
            passes: passes(&options, errors),
            symbol: symbol(function, owner.unwrap_or(&signature.ident)),
        };
        if parsed.results().len() > MOST_RESULTS {
            errors.at(
                &parsed.output,
                format!(
                    "a group returns at most {MOST_RESULTS} values: write the rest to a buffer"
                ),
            );
        }
        parsed
    }

    /// The name that users know the group by.
    pub fn title(&self) -> &Ident {
        self.owner.as_ref().unwrap_or(&self.name)
    }

    pub fn results(&self) -> Vec<&Type> {
        match &self.output {
            Type::Tuple(tuple) => tuple.elems.iter().collect(),
            single => vec![single],
        }
    }
}

impl ParameterKind {
    /// Tells a slice from a value. Any other reference is an error.
    pub fn of(ty: &Type) -> syn::Result<Self> {
        match ty {
            Type::Group(group) => Self::of(&group.elem),
            Type::Reference(reference) => match &*reference.elem {
                Type::Slice(slice) => Ok(Self::Buffer {
                    element: (*slice.elem).clone(),
                    mutable: reference.mutability.is_some(),
                }),
                _ => Err(syn::Error::new_spanned(
                    ty,
                    "expected a slice for a buffer, or a value without `&`",
                )),
            },
            _ => Ok(Self::Value(ty.clone())),
        }
    }
}

impl Parameter {
    /// The name and type of a parameter that is written `name: Type`.
    pub fn split(input: &FnArg) -> syn::Result<(&syn::PatIdent, &Type)> {
        match input {
            FnArg::Typed(typed) if let Pat::Ident(name) = &*typed.pat => Ok((name, &typed.ty)),
            _ => Err(syn::Error::new_spanned(input, "expected `name: Type`")),
        }
    }
}

fn parameter(input: &FnArg) -> syn::Result<Parameter> {
    let (name, ty) = Parameter::split(input)?;
    if name.mutability.is_some() || name.by_ref.is_some() {
        let message = format!(
            "a parameter cannot be reassigned: copy it with `let mut {0} = {0};`",
            name.ident
        );
        return Err(syn::Error::new_spanned(name, message));
    }
    Ok(Parameter { name: name.ident.clone(), kind: ParameterKind::of(ty)? })
}

fn passes(options: &[Attribute], errors: &mut Errors) -> Passes {
    let mut passes = Passes::ALL;
    for option in options {
        let parsed = option.parse_nested_meta(|meta| {
            let pass = match meta.path.to_token_stream().to_string().as_str() {
                "fusion" => &mut passes.fusion,
                "renaming" => &mut passes.renaming,
                "elision" => &mut passes.elision,
                "vectors" => &mut passes.vectors,
                "residence" => &mut passes.residence,
                _ => {
                    return Err(meta.error(
                        "expected `fusion`, `renaming`, `elision`, `vectors` or `residence`",
                    ));
                }
            };
            *pass = false;
            Ok(())
        });
        parsed.unwrap_or_else(|error| errors.push(error));
    }
    passes
}

/// The position tells apart groups with the same tokens in different modules. A module path
/// would too, but one in an exported name aborts LLVM.
fn symbol(function: &ItemFn, name: &Ident) -> String {
    let mut hasher = DefaultHasher::new();
    function.to_token_stream().to_string().hash(&mut hasher);
    let (start, file) = (name.span().start(), name.span().file());
    (start.line, std::path::Path::new(&file).file_name()).hash(&mut hasher);
    let stem: String = name
        .to_string()
        .chars()
        .filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_')
        .collect();
    format!(
        "{}_{:08x}",
        stem.trim_start_matches(|letter: char| letter.is_ascii_digit()),
        hasher.finish() as u32
    )
}
