//! Walks a group's statements and builds its program. The modules beside this one each
//! handle one kind of statement.

use std::collections::HashMap;

use proc_macro2::Span;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Block, Expr, Ident, Stmt, Type};

use super::control::LoopContext;
use super::fields::shown;
use super::scope::{Binding, Meaning, Scope};
use super::tokens::{assigned_place, generated, unwrapped};
use super::{Errors, Group, Parameter, ParameterKind, Signature, Source, local, point};
use crate::ir::{Guard, Item, Origin, Place, Program, ScalarId, Shape, Step};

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
    /// The flags of the enclosing loops that are counted.
    pub counters: Vec<ScalarId>,
    /// The scalars that are known to be arrays, with their lengths.
    pub ranks: HashMap<ScalarId, usize>,
    /// Ranges and lengths computed at submit, by their text and inputs, so that equal ones fuse.
    pub sizes: HashMap<String, ScalarId>,
    /// The names of the group's generic parameters.
    pub generics: Vec<Ident>,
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
        counters: Vec::new(),
        ranks: HashMap::new(),
        sizes: HashMap::new(),
        generics: (signature.generics.type_params().map(|it| it.ident.clone()))
            .chain(signature.generics.const_params().map(|it| it.ident.clone()))
            .collect(),
    };
    let (title, (_, generics, _)) = (signature.title(), signature.generics.split_for_impl());
    let generics = generics.as_turbofish();
    lowering.source.groups.push(syn::parse_quote!(#title #generics));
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
    for (step, span) in program.steps.iter().zip(&source.spans) {
        if let (Some(handle), false) =
            (step.holds.first(), step.is_bound_at_submit() || step.shape == Shape::Host)
        {
            let name = &program.scalars[*handle].name;
            errors.push(syn::Error::new(*span, format!("the handle `{name}` is on the host: use it in a `host_task`, a foreign step, or a `let` that needs only the arguments")));
        }
        if let Some(list) = step.reads.iter().find(|scalar| source.list(**scalar).is_some()) {
            let name = &program.scalars[*list].name;
            errors.push(syn::Error::new(*span, format!("the list `{name}` is not on the device: pass an element to a group, as in `run(group({name}[0]))`, or keep `{name}.len()` in a `let`")));
        }
    }
    program.body.extend(items);
    Group { signature, program, source }
}

impl Lowering<'_> {
    fn parameters(&mut self, signature: &Signature) {
        for Parameter { name, kind } in signature.inputs() {
            match kind {
                ParameterKind::Buffer { element, rank, mutable } => {
                    let (shown, id) = (shown(name), self.program.buffers.len());
                    let len = self.program.add_scalar(format!("{shown}.len()"), Place::Length(id));
                    self.pin(len, quote!(usize), name.span());
                    self.program.add_buffer(&shown, len, Origin::Argument);
                    self.source.elements.push(element.clone());
                    if *rank > 1 {
                        // The shape comes as a value, and the runtime compares only host scalars.
                        let given = self.value(&shown, &point(*rank));
                        let given = self.alias(given, name.span());
                        let ty = Some(point(*rank).into_token_stream());
                        let shape = self.evaluate(syn::parse_quote_spanned!(generated(name.span())=> ::warpweft::__private::limited(#given)), &format!("{shown}.shape()"), ty, false);
                        (self.program.buffers[id].shape, self.program.buffers[id].rank) =
                            (shape, *rank);
                    }
                    self.bind(name, Meaning::Buffer(id), *mutable);
                }
                ParameterKind::Value(ty) => {
                    let scalar = self.value(&name.to_string(), ty);
                    self.bind(name, Meaning::Scalar(scalar), false);
                }
                ParameterKind::List(inside) | ParameterKind::Handle(inside) => {
                    let scalar = self.value(
                        &name.to_string(),
                        &syn::parse_quote!(::warpweft::__private::abi::Slot),
                    );
                    let Source { lists, handles, .. } = &mut self.source;
                    (if matches!(kind, ParameterKind::List(_)) { lists } else { handles })
                        .push((scalar, inside.clone()));
                    self.bind(name, Meaning::Scalar(scalar), false);
                }
                ParameterKind::Fields(_) => {}
            }
        }
    }

    fn value(&mut self, name: &str, ty: &Type) -> ScalarId {
        let scalar = self.program.add_scalar(name, Place::Argument);
        self.source.values.push((scalar, ty.clone()));
        self.program.structs.extend(super::plain_data::may_hold_buffers(ty).then_some(scalar));
        if let Type::Array(array) = ty
            && let Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(len), .. }) = &array.len
        {
            self.ranks.extend(len.base10_parse().map(|rank| (scalar, rank)));
        }
        scalar
    }

    fn results(&mut self, mut tail: Expr, output: &Type) {
        if let Type::Tuple(types) = output {
            self.spread_results(&mut tail, types.elems.len());
        }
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

    pub fn statement(&mut self, statement: Stmt) {
        let first = statement.to_token_stream().into_iter().next();
        match statement {
            // A stray `;`.
            Stmt::Expr(Expr::Verbatim(nothing), _) if nothing.is_empty() => {}
            _ if let Some(proc_macro2::TokenTree::Punct(mark)) = first
                && mark.as_char() == '#' =>
            {
                self.errors.at(
                    mark,
                    "an attribute has no effect between steps: for `cfg`, write `if cfg!(..)`",
                );
            }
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
            _ if super::calls::as_run(&expr).is_some() => _ = self.run(&expr, 0),
            Expr::Call(call) => self.step(call),
            Expr::Unsafe(block) => self.unsafe_block(block),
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
        (step.guards, step.counters) = (self.guards.clone(), self.counters.clone());
        step.checks_lengths = step
            .range()
            .is_some_and(|range| self.device_branches > 0 || !self.program.known_at_submit(range));
        self.items.push(Item::Step(self.program.add_step(step)));
        self.source.spans.push(span);
    }

    /// Like [`push`](Self::push), for a step that is known by the line where `span` starts.
    pub fn push_at(&mut self, step: Step, span: Span) {
        self.push(Step { line: span.start().line, ..step }, span);
    }

    /// Refuses a size that the device computes. `what` happens at submit.
    pub fn must_be_known(&mut self, size: ScalarId, tokens: impl ToTokens, what: &str) {
        if !self.program.known_at_submit(size) {
            self.errors.at(
                tokens,
                format!(
                    "{what} at submit, so this may depend only on the arguments and their lengths"
                ),
            );
        }
    }

    /// The current guards that are decided at submit.
    pub fn host_guards(&self) -> Vec<Guard> {
        self.guards
            .iter()
            .copied()
            .filter(|guard| self.program.known_at_submit(guard.flag))
            .collect()
    }
}
