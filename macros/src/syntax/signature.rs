//! A group's name, parameters, return type and options.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::Span;
use quote::ToTokens;
use syn::{
    Attribute, FnArg, GenericArgument, Generics, Ident, ItemFn, Pat, PathArguments, ReturnType,
    Type, Visibility,
};

use super::Errors;
use crate::ir::Passes;

const MOST_RESULTS: usize = 8;
/// What recursion may take of a GPU thread's stack, unless the group asks, and the most that it can ask for.
const STACK_BYTES: u32 = 8 * 1024;
const MOST_STACK_BYTES: u32 = 256 * 1024;

pub struct Signature {
    pub attributes: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    /// The kernel whose entry point this group is.
    pub owner: Option<Ident>,
    pub parameters: Vec<Parameter>,
    pub output: Type,
    pub passes: Passes,
    pub stack_bytes: u32,
    pub generics: Generics,
    /// Names the PTX of a group that is not generic.
    pub id: u32,
    /// The buffers of `&mut` structs that the group uses, each with its struct and its field.
    pub fields: Vec<(Parameter, [Ident; 2])>,
}

pub struct Parameter {
    pub name: Ident,
    pub kind: ParameterKind,
}

pub enum ParameterKind {
    Buffer {
        element: Type,
        rank: usize,
        mutable: bool,
    },
    Value(Type),
    /// Any number of values of this type.
    List(Type),
    /// An object of this type on the host.
    Handle(Type),
    /// A struct of buffers, each of which is tracked by itself.
    Fields(Type),
}

impl Signature {
    pub fn parse(function: &ItemFn, owner: Option<&Ident>, errors: &mut Errors) -> Self {
        let signature = &function.sig;
        if let Some(lifetime) = signature.generics.lifetimes().next() {
            errors.at(
                lifetime,
                "a group is generic over types and constants only: leave lifetimes out",
            );
        }
        if signature.constness.is_some()
            || signature.asyncness.is_some()
            || signature.abi.is_some()
            || !matches!(signature.safety, syn::Safety::Default)
        {
            errors.at(signature.fn_token, "a group is a plain `fn`");
        }
        let mut attributes = function.attrs.clone();
        let [options, stack] = ["without", "stack"].map(|name| take(&mut attributes, name));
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
            stack_bytes: stack.last().map_or(STACK_BYTES, |it| stack_bytes(it, errors)),
            generics: signature.generics.clone(),
            id: instance_id(function, owner.unwrap_or(&signature.ident).span()),
            fields: Vec::new(),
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

    /// The parameters, and then the fields.
    pub fn inputs(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().chain(self.fields.iter().map(|(field, _)| field))
    }

    pub fn results(&self) -> Vec<&Type> {
        match &self.output {
            Type::Tuple(tuple) => tuple.elems.iter().collect(),
            single => vec![single],
        }
    }
}

/// Takes the attributes called `name` out.
pub fn take(attributes: &mut Vec<Attribute>, name: &str) -> Vec<Attribute> {
    attributes.extract_if(.., |attribute| attribute.path().is_ident(name)).collect()
}

fn stack_bytes(attribute: &Attribute, errors: &mut Errors) -> u32 {
    let bytes = attribute.parse_args::<syn::LitInt>().and_then(|bytes| bytes.base10_parse());
    bytes.ok().filter(|bytes| *bytes <= MOST_STACK_BYTES).unwrap_or_else(|| {
        let expected = "expected the bytes that recursion may take in each thread of a GPU";
        errors.at(
            attribute,
            format!("{expected}, such as `#[stack(32768)]`, up to {MOST_STACK_BYTES}"),
        );
        STACK_BYTES
    })
}

impl ParameterKind {
    /// Tells buffers from values. Any other reference is an error.
    pub fn of(ty: &Type) -> syn::Result<Self> {
        let reference = match ty {
            Type::Group(group) => return Self::of(&group.elem),
            Type::Reference(reference) => reference,
            _ if let Some(element) = Self::inside(ty, "List") => {
                return Ok(Self::List(element.clone()));
            }
            _ => return Ok(Self::Value(ty.clone())),
        };
        let mutable = reference.mutability.is_some();
        let buffer =
            |element: &Type, rank| Ok(Self::Buffer { element: element.clone(), rank, mutable });
        match &*reference.elem {
            Type::Slice(slice) => buffer(&slice.elem, 1),
            grid if let Some(element) = Self::inside(grid, "Grid2") => buffer(element, 2),
            grid if let Some(element) = Self::inside(grid, "Grid3") => buffer(element, 3),
            handle if mutable && let Some(inside) = Self::inside(handle, "Handle") => {
                Ok(Self::Handle(inside.clone()))
            }
            Type::Path(_) if mutable => Ok(Self::Fields((*reference.elem).clone())),
            _ => Err(syn::Error::new_spanned(
                ty,
                "expected a slice, `Grid2` or `Grid3` for a buffer, or a value without `&`",
            )),
        }
    }

    /// The `T` of `wrapper<T>`.
    pub fn inside<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
        let Type::Path(path) = ty else { return None };
        match &path.path.segments.last().filter(|last| last.ident == wrapper)?.arguments {
            PathArguments::AngleBracketed(types)
                if let GenericArgument::Type(inner) = types.args.last()? =>
            {
                Some(inner)
            }
            _ => None,
        }
    }
}

/// The type of an index with so many axes.
pub fn point(rank: usize) -> Type {
    if rank == 1 { syn::parse_quote!(usize) } else { syn::parse_quote!([usize; #rank]) }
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
    let kind = ParameterKind::of(ty)?;
    kind.check_plain()?;
    Ok(Parameter { name: name.ident.clone(), kind })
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
                "bundles" => &mut passes.bundles,
                _ => {
                    return Err(meta.error(
                        "expected `fusion`, `renaming`, `elision`, `vectors`, `residence` or `bundles`",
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

/// A number that the host's build and the GPU's agree on. The position tells apart the same tokens
/// in different modules. A module path would too, but one in an exported name aborts LLVM.
pub fn instance_id(tokens: impl ToTokens, at: Span) -> u32 {
    let mut hasher = DefaultHasher::new();
    tokens.to_token_stream().to_string().hash(&mut hasher);
    (at.start().line, std::path::Path::new(&at.file()).file_name()).hash(&mut hasher);
    hasher.finish() as u32
}
