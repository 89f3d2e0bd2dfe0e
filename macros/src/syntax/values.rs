//! Scalars: `let`, assignment, and the expressions between steps.
//!
//! An expression over the arguments alone runs at submit. One that touches an element is a single
//! task. Any other is a scalar step on the device.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Expr, Ident, Local, Pat};

use super::calls::as_run;
use super::lower::Lowering;
use super::plain_data::refuse_unplain_value;
use super::scope::Meaning;
use super::tokens::{assigned_place, bare_name, callee, generated, operand_name, unwrapped, words};
use super::uses::{Setting, Uses};
use super::{point, spaces::has_bounds};
use crate::ir::{Origin, Place, Program, ScalarId, Shape, Step};

impl Lowering<'_> {
    pub fn declaration(&mut self, declaration: Local) {
        let Some(init) = declaration.init.clone().filter(|init| init.diverge.is_none()) else {
            return self.errors.at(declaration, "expected `let name = value;`");
        };
        if self.split_declaration(&declaration.pat, &init.expr) {
            return;
        }
        // Every value is computed before any name is bound, as in Rust.
        let mut bindings = Vec::new();
        self.destructure(&declaration.pat, None, *init.expr, &mut bindings);
        for (name, meaning) in bindings {
            self.bind(
                &name.ident,
                meaning,
                name.mutability.is_some() && !matches!(meaning, Meaning::Space(_)),
            );
        }
    }

    fn destructure(
        &mut self,
        pattern: &Pat,
        ty: Option<&syn::Type>,
        mut value: Expr,
        bindings: &mut Vec<(syn::PatIdent, Meaning)>,
    ) {
        match pattern {
            Pat::Tuple(patterns) => self.spread_results(&mut value, patterns.elems.len()),
            Pat::Wild(_) if as_run(&value).is_some() => return drop(self.run(&value, 0)),
            _ => {}
        }
        match (pattern, unwrapped(&value)) {
            (Pat::Type(typed), _) => self.destructure(&typed.pat, Some(&typed.ty), value, bindings),
            (Pat::Tuple(patterns), Expr::Tuple(values))
                if patterns.elems.len() == values.elems.len() =>
            {
                for (position, (pattern, value)) in
                    patterns.elems.iter().zip(&values.elems).enumerate()
                {
                    let ty = match ty {
                        Some(syn::Type::Tuple(types)) => types.elems.iter().nth(position),
                        _ => None,
                    };
                    self.destructure(pattern, ty, value.clone(), bindings);
                }
            }
            (Pat::Slice(patterns), _) => {
                let (span, len) = (generated(pattern.span()), patterns.elems.len());
                let array =
                    self.evaluate(value, "an array", ty.map(ToTokens::to_token_stream), false);
                let array = self.alias(array, span);
                for (position, pattern) in patterns.elems.iter().enumerate() {
                    let name = Ident::new("__element", span);
                    let places = (0..len)
                        .map(|place| if place == position { quote!(#name) } else { quote!(_) });
                    let element =
                        syn::parse_quote_spanned!(span=> { let [#(#places),*] = #array; #name });
                    self.destructure(pattern, None, element, bindings);
                }
            }
            (Pat::Wild(_), _) => _ = self.evaluate(value, "_", None, false),
            (Pat::Ident(name), _) if has_bounds(&value) => {
                bindings
                    .extend(self.space(&value).map(|space| (name.clone(), Meaning::Space(space))));
            }
            (Pat::Ident(name), Expr::Call(call))
                if callee(call).is_some_and(|callee| callee.ident == "temp") =>
            {
                bindings.extend(
                    self.temporary(call, &name.ident)
                        .map(|buffer| (name.clone(), Meaning::Buffer(buffer))),
                );
            }
            (Pat::Ident(name), _) if name.by_ref.is_none() && name.subpat.is_none() => {
                if let Some(stand_in) = self.refuse_alias(&name.ident, &value) {
                    let name =
                        syn::PatIdent { mutability: Some(Default::default()), ..name.clone() };
                    return bindings.push((name, stand_in));
                }
                refuse_unplain_value(&value, self.errors);
                let (ty, len) = (ty.map(ToTokens::to_token_stream), self.array_len(&value));
                let scalar =
                    self.evaluate(value, &name.ident.to_string(), ty, name.mutability.is_some());
                self.ranks.extend(len.map(|len| (scalar, len)));
                self.check_size(scalar, &name.ident);
                bindings.push((name.clone(), Meaning::Scalar(scalar)));
            }
            _ => self.errors.at(
                pattern,
                "expected a name, an array of names, or a tuple of names for a tuple of values",
            ),
        }
    }

    /// Gives a buffer of its own for the second name, so that the one mistake causes no others.
    fn refuse_alias(&mut self, alias: &Ident, value: &Expr) -> Option<Meaning> {
        let binding = self.scope.find(operand_name(value)?)?;
        let (name, Meaning::Buffer(buffer)) = (&binding.name, binding.meaning) else { return None };
        self.errors.at(value, format!("`{alias}` would be a second name for the buffer `{name}`, which hides dependencies: use `{name}` itself, or `copy` it to a `temp`"));
        self.errors.at(name, format!("`{name}` is declared here"));
        self.source.elements.push(self.source.elements[buffer].clone());
        Some(Meaning::Buffer(self.program.add_like(alias.to_string(), buffer, Origin::Temporary)))
    }

    /// A scalar that holds the present value of `expr`. With `variable` it is a new one on the
    /// device, which may be assigned later.
    pub fn evaluate(
        &mut self,
        mut expr: Expr,
        name: &str,
        ty: Option<TokenStream>,
        variable: bool,
    ) -> ScalarId {
        let (span, first_new) = (expr.span(), self.program.scalars.len());
        self.hoist_steps(&mut expr);
        let uses = self.classify(&mut expr, Setting::Serial(None));
        if let (Some(word), [(scalar, _)]) = (bare_name(&expr), uses.scalars.as_slice()) {
            let (scalar, new) = (*scalar, *scalar >= first_new);
            let constant = self.scope.find(word).is_none_or(|binding| !binding.mutable);
            // An argument's type is not inferred, so it cannot be pinned.
            let pinnable = ty.is_none() || self.program.scalars[scalar].place != Place::Argument;
            if new || (constant && pinnable && !variable) {
                if new {
                    self.program.scalars[scalar].name = name.into();
                }
                ty.into_iter().for_each(|ty| self.pin(scalar, ty, span));
                return scalar;
            }
        }
        let on_host = !variable && self.is_known_at_submit(&uses);
        let result =
            self.program.add_scalar(name, if on_host { Place::Host } else { Place::Device });
        ty.into_iter().for_each(|ty| self.pin(result, ty, span));
        let step = self.serial(format!("let {name}"), uses, &expr, Some(result));
        if on_host {
            self.program.prelude.push(Step { guards: self.host_guards(), ..step });
        } else {
            self.push(step, span);
        }
        result
    }

    pub fn is_known_at_submit(&self, uses: &Uses) -> bool {
        uses.buffers.is_empty()
            && uses.scalars.iter().all(|(scalar, _)| self.program.known_at_submit(*scalar))
    }

    /// The scalar for a range or a length.
    pub fn size(&mut self, expr: Expr) -> ScalarId {
        self.measure(expr, 1)
    }

    /// The scalar for a shape or an index with so many axes.
    pub fn measure(&mut self, expr: Expr, rank: usize) -> ScalarId {
        let (text, ty) = (expr.to_token_stream().to_string(), point(rank));
        let key = format!("{text} {:?}", self.meanings(&expr));
        let guards = self.host_guards();
        // A size computed under fewer guards is good here too.
        if let Some(known) = (0..=guards.len())
            .find_map(|depth| self.sizes.get(&format!("{key} {:?}", &guards[..depth])))
        {
            return *known;
        }
        let scalar = match self.scope.resolve(&expr).map(|binding| binding.meaning) {
            // A variable needs no copy: a step that assigns it cannot be fused with its readers.
            Some(Meaning::Scalar(scalar)) if !self.program.known_at_submit(scalar) => {
                self.pin(scalar, ty, expr.span());
                scalar
            }
            _ => self.evaluate(expr, &text, Some(quote!(#ty)), false),
        };
        if self.program.known_at_submit(scalar) {
            self.sizes.insert(format!("{key} {guards:?}"), scalar);
        }
        scalar
    }

    /// What the group's names in `expr` mean.
    pub fn meanings(&self, expr: &Expr) -> Vec<Meaning> {
        words(expr).filter_map(|name| Some(self.scope.find(&name)?.meaning)).collect()
    }

    pub fn mentions_a_name(&self, expr: &Expr) -> bool {
        !self.meanings(expr).is_empty()
    }

    pub fn assignment(&mut self, mut statement: Expr) {
        let span = statement.span();
        let Some((place, value)) = assigned_place(&mut statement) else {
            return;
        };
        if let Expr::Tuple(places) = unwrapped(place) {
            self.spread_results(value, places.elems.len());
        }
        if let (Expr::Tuple(places), Expr::Tuple(values)) = (unwrapped(place), unwrapped(value))
            && places.elems.len() == values.elems.len()
        {
            let values: Vec<_> = values
                .elems
                .iter()
                .map(|value| self.evaluate(value.clone(), "a value to assign", None, false))
                .collect();
            for (place, value) in places.elems.iter().zip(values) {
                let value = self.alias(value, span);
                self.assignment(Expr::Assign(syn::ExprAssign {
                    attrs: Vec::new(),
                    left: place.clone().into(),
                    eq_token: syn::Token![=](span),
                    right: syn::parse_quote!(#value),
                }));
            }
            return;
        }
        let Some(binding) = self.scope.resolve(root(place)).cloned() else {
            return self.errors.at(
                place,
                "expected one of the group's scalars, or an element of one of its buffers",
            );
        };
        let name = bare_name(root(place)).cloned();
        self.hoist_steps(value);
        let target = match binding.meaning {
            Meaning::Scalar(_) | Meaning::Space(_) if !binding.mutable => {
                return binding.refuse_write(name, self.errors);
            }
            Meaning::Scalar(scalar) => Some(scalar),
            Meaning::Buffer(_) | Meaning::Space(_) => None,
        };
        let uses = self.classify(&mut statement, Setting::Serial(target));
        let result = target.and(name);
        let statement = syn::Stmt::Expr(statement, None);
        let code = Expr::Verbatim(quote::quote_spanned!(generated(span)=> { #statement; #result }));
        let step = self.serial(
            format!(
                "set {}",
                target.map_or(binding.name.to_string(), |scalar| self.program.scalars[scalar]
                    .name
                    .clone())
            ),
            uses,
            &code,
            target,
        );
        self.push(step, span);
    }

    fn serial(&mut self, label: String, uses: Uses, code: &Expr, result: Option<ScalarId>) -> Step {
        let shape = if uses.buffers.is_empty() { Shape::Scalar } else { Shape::Task };
        self.serial_call(label, shape, uses, code, result)
    }

    /// A name for `scalar` that the user's code cannot collide with.
    pub fn alias(&mut self, scalar: ScalarId, span: Span) -> Ident {
        let name = Ident::new(&Program::alias(scalar), generated(span));
        self.bind(&name, Meaning::Scalar(scalar), false);
        name
    }
}

/// The name at the start of a place such as `v[0].x`.
fn root(place: &Expr) -> &Expr {
    match unwrapped(place) {
        Expr::Field(field) => root(&field.base),
        Expr::Index(element) => root(&element.expr),
        other => other,
    }
}
