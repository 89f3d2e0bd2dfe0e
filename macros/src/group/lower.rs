//! Walks a group's statements and builds its program. `steps`, `values` and `control` each
//! handle one kind of statement.

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, Ident, Stmt, Type};

use super::control::LoopContext;
use super::scope::{Binding, Meaning, Scope, unwrapped};
use super::uses::{Uses, assigned_place, generated};
use super::{Errors, Group, ParameterKind, Signature, Source, local};
use crate::graph::{
    Access, Action, Guard, Item, Mode, Origin, Place, Program, ScalarId, Shape, Step,
};

/// Far above real use; the analysis is quadratic in the steps.
const MOST_STEPS: usize = 4096;

pub struct Lowering<'a> {
    pub program: Program,
    pub source: Source,
    pub errors: &'a mut Errors,
    pub scope: Scope,
    /// The list that new steps join.
    pub items: Vec<Item>,
    pub guards: Vec<Guard>,
    /// How many enclosing branches are decided on the device.
    pub device_branches: usize,
    pub loops: Vec<LoopContext>,
    /// Ranges and lengths computed at submit, by their text and inputs, so that equal ones fuse.
    pub sizes: HashMap<String, ScalarId>,
}

pub fn lower(signature: Signature, mut body: Block, errors: &mut Errors) -> Group {
    let mut lowering = Lowering {
        program: Program::default(),
        source: Source::default(),
        errors,
        scope: Scope::default(),
        items: Vec::new(),
        guards: Vec::new(),
        device_branches: 0,
        loops: Vec::new(),
        sizes: HashMap::new(),
    };
    lowering.parameters(&signature);
    let results = signature.results();
    let tail = body.stmts.pop_if(|last| !results.is_empty() && matches!(last, Stmt::Expr(_, None)));
    body.stmts.into_iter().for_each(|statement| lowering.statement(statement));
    match tail {
        Some(Stmt::Expr(tail, _)) => lowering.results(tail, &signature.output),
        _ if results.is_empty() => {}
        _ => lowering.errors.at(&signature.output, "the group must end with a value of this type"),
    }
    if lowering.program.steps.len() > MOST_STEPS {
        lowering.errors.at(
            &signature.name,
            format!("a group has at most {MOST_STEPS} steps: use a loop, or split the group"),
        );
    }
    let Lowering { mut program, source, items, .. } = lowering;
    program.body = items;
    Group { signature, program, source }
}

impl Lowering<'_> {
    fn parameters(&mut self, signature: &Signature) {
        for parameter in &signature.parameters {
            let name = &parameter.name;
            match &parameter.kind {
                ParameterKind::Buffer { element, mutable } => {
                    let len = self.program.add_scalar(
                        format!("{name}.len()"),
                        Place::Length(self.program.buffers.len()),
                    );
                    self.pin(len, quote!(usize), name.span());
                    let buffer = self.program.add_buffer(name.to_string(), len, Origin::Argument);
                    self.source.elements.push(element.clone());
                    self.bind(name, Meaning::Buffer(buffer), *mutable);
                }
                ParameterKind::Value(ty) => {
                    let scalar = self.program.add_scalar(name.to_string(), Place::Argument);
                    self.source.values.push((scalar, ty.clone()));
                    self.bind(name, Meaning::Scalar(scalar), false);
                }
            }
        }
    }

    fn results(&mut self, tail: Expr, output: &Type) {
        let parts: Vec<_> = match (output, unwrapped(&tail)) {
            (Type::Tuple(types), Expr::Tuple(values))
                if types.elems.len() == values.elems.len() =>
            {
                values.elems.iter().cloned().zip(&types.elems).collect()
            }
            (Type::Tuple(types), _) => {
                return self.errors.at(
                    tail,
                    format!("expected a tuple of {} values, written out", types.elems.len()),
                );
            }
            _ => vec![(tail, output)],
        };
        for (value, ty) in parts {
            let result = match self.scope.resolve(&value).map(|binding| binding.meaning) {
                Some(Meaning::Scalar(scalar)) if !self.program.known_at_submit(scalar) => {
                    self.pin(scalar, ty, value.span());
                    scalar
                }
                _ => self.evaluate(value, "result", Some(ty.to_token_stream()), true),
            };
            self.program.results.push(result);
        }
    }

    pub fn block(&mut self, block: Block) {
        let outer = self.scope.0.len();
        block.stmts.into_iter().for_each(|statement| self.statement(statement));
        self.scope.0.truncate(outer);
    }

    pub fn statement(&mut self, statement: Stmt) {
        match statement {
            Stmt::Local(declaration) => self.declaration(declaration),
            Stmt::Expr(expr, _) => self.expression_statement(expr),
            Stmt::Macro(call) => self.errors.at(
                call.mac.path,
                "a macro here could hide a step: call it inside one, such as `single_task(|| ..)`",
            ),
            Stmt::Item(item) => self.errors.at(item, "declare items outside the group"),
        }
    }

    pub fn expression_statement(&mut self, mut expr: Expr) {
        if assigned_place(&mut expr).is_some() {
            return self.assignment(expr);
        }
        match expr {
            Expr::Group(inner) => self.expression_statement(*inner.expr),
            Expr::Block(inner) if inner.label.is_none() => self.block(inner.block),
            Expr::Call(call) => self.step(call),
            Expr::If(branch) => self.branch(branch),
            Expr::While(repeat) => self.while_loop(repeat.label, *repeat.cond, repeat.body),
            Expr::Loop(repeat) => {
                let always = syn::parse_quote_spanned!(repeat.loop_token.span=> true);
                self.while_loop(repeat.label, always, repeat.body);
            }
            Expr::ForLoop(repeat) => self.for_loop(repeat),
            Expr::Break(jump) if jump.expr.is_none() => self.jump(&jump, jump.label.as_ref(), true),
            Expr::Continue(jump) => self.jump(&jump, jump.label.as_ref(), false),
            Expr::Return(jump) => self
                .errors
                .at(jump, "a group ends at its last line: use `if` or `break` to skip steps"),
            other => self.errors.at(
                other,
                "expected a step, `let`, an assignment, `if`, a loop, `break` or `continue`",
            ),
        }
    }

    pub fn bind(&mut self, name: &Ident, meaning: Meaning, mutable: bool) {
        self.scope.0.push(Binding { name: name.clone(), meaning, mutable });
    }

    /// Makes it a type error at `span` unless `scalar` has the type `ty`.
    pub fn pin(&mut self, scalar: ScalarId, ty: impl ToTokens, span: Span) {
        let mut var = local("var", scalar);
        var.set_span(generated(span));
        self.source.declarations.push(quote_spanned!(generated(span)=> let _: #ty = #var.zero();));
    }

    /// Adds a step under the current guards.
    pub fn push(&mut self, mut step: Step, span: Span) {
        step.guards = self.guards.clone();
        step.checks_lengths = step
            .range()
            .is_some_and(|range| self.device_branches > 0 || !self.program.known_at_submit(range));
        self.items.push(Item::Step(self.program.add_step(step)));
        self.source.spans.push(span);
    }

    /// The current guards that are decided at submit.
    pub fn host_guards(&self) -> Vec<Guard> {
        self.guards
            .iter()
            .copied()
            .filter(|guard| self.program.known_at_submit(guard.flag))
            .collect()
    }

    /// Wraps the user's `code` in a closure, and returns a step that calls it. The closure takes
    /// the index, then the buffers, then the scalars, in the step's order.
    pub fn call(
        &mut self,
        label: String,
        shape: Shape,
        index: Option<&Ident>,
        uses: &Uses,
        code: &Expr,
        result: Option<ScalarId>,
    ) -> Step {
        let index = index.map(|index| quote!(#[allow(unused_variables)] #index: usize,));
        let buffers = uses.buffers.iter().map(|used| {
            let (name, element) = (&used.name, &self.source.elements[used.buffer]);
            match used.mode {
                Mode::ReadOwn => quote!(#name: &#element),
                Mode::UpdateOwn | Mode::OverwriteOwn => quote!(#name: &mut #element),
                Mode::Gather => quote!(#name: &[#element]),
                Mode::Signals => quote!(#name: ::warpweft::Signals<'_>),
                Mode::UpdateAll => quote!(#[allow(unused_mut)] mut #name: &mut [#element]),
            }
        });
        let (scalars, typed): (Vec<_>, Vec<_>) = uses
            .scalars
            .iter()
            .map(|(scalar, name)| self.scalar_parameter(*scalar, name, shape, result))
            .unzip();
        let span = generated(code.span());
        let (output, returns) = match result.map(|result| local("var", result)) {
            Some(var) => {
                (TokenStream::new(), quote_spanned!(span=> if false { return #var.zero(); }))
            }
            None => (quote!(-> ()), TokenStream::new()),
        };
        let id = self.source.declarations.len();
        let name = local("code", id);
        let target = (shape == Shape::Host).then(|| quote!(#[cfg(not(target_arch = "nvptx64"))]));
        self.source.declarations.push(quote! {
            #target
            let #name = ::warpweft::__private::code(#[inline(always)] move |#index #(#buffers,)* #(#scalars,)*| #output {
                #(#typed)*
                #returns
                #code
            });
        });
        Step {
            accesses: uses
                .buffers
                .iter()
                .map(|used| Access { buffer: used.buffer, mode: used.mode })
                .collect(),
            reads: uses.scalars.iter().map(|(scalar, _)| *scalar).collect(),
            writes: result,
            ..Step::new(label, code.span().start().line, shape, Action::Call(id))
        }
    }

    /// A closure's parameter for `scalar`, and the statement that gives it its type.
    fn scalar_parameter(
        &self,
        scalar: ScalarId,
        name: &Ident,
        shape: Shape,
        result: Option<ScalarId>,
    ) -> (TokenStream, TokenStream) {
        match self.source.values.iter().find(|(value, _)| *value == scalar) {
            Some((_, ty)) if shape == Shape::Scalar => {
                (quote!(#name: <#ty as ::warpweft::__private::Arg>::Shape), quote!())
            }
            Some((_, ty)) => (quote!(#name: #ty), quote!()),
            None => {
                let (var, mutability) =
                    (local("var", scalar), (result == Some(scalar)).then(|| quote!(mut)));
                (
                    quote!(#name),
                    quote!(#[allow(unused_variables, unused_assignments)] let #mutability #name = #var.typed(#name);),
                )
            }
        }
    }
}
