//! `run(group(..))`: a step made of another group's stages.
//!
//! The arguments are bound at submit, by a closure in the prelude. A `for` over a list is part of
//! that closure, so one step may make any number of calls.

use proc_macro2::Span;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Expr, ExprCall, ExprForLoop, Ident, Path, PathArguments, parse_quote, parse_quote_spanned,
};

use super::lend::Request;
use super::local;
use super::lower::Lowering;
use super::scope::Meaning;
use super::tokens::{bare_name, generated, operand_name, unwrapped, words};
use super::uses::{BufferUse, Setting};
use crate::ir::{
    Access, Action, CallSite, CallStep, Control, Item, Likelihood, Mode, Place, ScalarId, Shape,
    Step,
};

/// The label of the prelude's steps that bind calls.
pub const BIND: &str = "bind a call";

/// The call inside `run(..)`.
pub fn as_run(expr: &Expr) -> Option<&ExprCall> {
    let Expr::Call(run) = unwrapped(expr) else { return None };
    let is_run = bare_name(&run.func).is_some_and(|word| word == "run") && run.args.len() == 1;
    match unwrapped(run.args.first().filter(|_| is_run)?) {
        Expr::Call(call) if matches!(unwrapped(&call.func), Expr::Path(_)) => Some(call),
        _ => None,
    }
}

/// The type that stands for the group which `call` names.
fn group_type(call: &ExprCall) -> Path {
    let Expr::Path(path) = unwrapped(&call.func) else { unreachable!("`as_run` has checked") };
    let mut segments: Vec<_> = path.path.segments.iter().cloned().collect();
    if segments.len() > 1 {
        segments
            .pop_if(|last| last.ident == "over" && matches!(last.arguments, PathArguments::None));
    }
    Path { leading_colon: path.path.leading_colon, segments: segments.into_iter().collect() }
}

impl Lowering<'_> {
    /// Lowers `run(..)`, and gives a name for each of its `results`.
    pub fn run(&mut self, run: &Expr, results: usize) -> Vec<Ident> {
        let span = generated(run.span());
        let returned = (results > 0).then(|| self.program.add_scalar("a call", Place::Host));
        let done = self.call_step(run.clone(), returned);
        let (Some(returned), Some(done)) = (returned, done) else { return Vec::new() };
        let scalars: Vec<_> = (0..results)
            .map(|position| {
                let result =
                    self.program.add_scalar(format!("run@{}", span.start().line), Place::Device);
                let step = Step::new("take a result", 0, Shape::Scalar, Action::Returned(position));
                self.push_at(
                    Step { reads: vec![returned, done], writes: Some(result), ..step },
                    span,
                );
                result
            })
            .collect();
        let (vars, values): (Vec<_>, Vec<_>) =
            scalars.iter().map(|scalar| (local("var", *scalar), local("value", *scalar))).unzip();
        let returned = local("var", returned);
        self.source.declarations.push(quote_spanned! {span=>
            #[allow(unused_parens)]
            if false {
                let (#(#values),*) = #returned.zero().values();
                #(#vars.typed(#values);)*
            }
        });
        scalars.into_iter().map(|scalar| self.alias(scalar, span)).collect()
    }

    /// Where `value` is a call that is to give so many values, makes it a tuple of their names.
    pub fn spread_results(&mut self, value: &mut Expr, results: usize) {
        if as_run(value).is_some() {
            let names = self.run(value, results);
            *value = parse_quote_spanned!(generated(value.span())=> (#(#names,)*));
        }
    }

    /// Lowers a `for` whose range names a list, if that is what this is.
    pub fn list_loop(&mut self, repeat: &ExprForLoop) -> bool {
        let is_list = |meaning: &Meaning| matches!(meaning, Meaning::Scalar(id) if self.source.list(*id).is_some());
        let is_over_list = self.meanings(&repeat.expr).iter().any(is_list);
        if is_over_list {
            // It would leave only the closure that binds the calls.
            if let Some(jump) = words(&repeat.body).find(|word| word == "return") {
                self.errors
                    .at(jump, "a group ends at its last line: use `break` to leave the loop");
            }
            self.call_step(Expr::ForLoop(repeat.clone()), None);
        }
        is_over_list
    }

    /// Makes one step of the calls in `code`. With `returned`, it gives a scalar to wait for.
    fn call_step(&mut self, mut code: Expr, returned: Option<ScalarId>) -> Option<ScalarId> {
        let span = code.span();
        let loop_names = matches!(code, Expr::ForLoop(_)).then(|| bound_names(&mut code));
        let mut runs = Runs {
            lowering: self,
            loop_names,
            sites: Vec::new(),
            buffers: Vec::new(),
            labels: Vec::new(),
        };
        runs.visit_expr_mut(&mut code);
        let Runs { sites, buffers, labels, .. } = runs;
        let mut uses = self.classify(&mut code, Setting::Serial(None));
        let on_device =
            uses.scalars.iter().filter(|(scalar, _)| !self.program.known_at_submit(*scalar));
        for name in
            uses.buffers.iter().map(|used| &used.name).chain(on_device.map(|(_, name)| name))
        {
            self.errors.at(name, format!("a loop over a list is unrolled at submit, so it can only pass `{name}` whole to `run(..)`: move this into a group, and run that"));
        }
        uses.buffers = buffers;
        if returned.is_none() {
            code = parse_quote!({ #code; });
        }
        let bind = self.serial_call(BIND.into(), Shape::Scalar, uses, &code, returned);
        let Action::Call(closure) = bind.action else { unreachable!("a serial call") };

        let mut step = Step::new(format!("run {}", labels.join(", ")), 0, Shape::Call, Action::Run);
        (step.accesses, step.holds) = (bind.accesses.clone(), bind.holds.clone());
        (step.rejects, step.spins) = (Likelihood::Possibly, Likelihood::Possibly);
        step.reads.extend(sites.iter().flat_map(|site| &site.links).map(|(_, scalar)| *scalar));
        step.reads.push(self.started(span));
        step.writes = returned.map(|_| self.flag("a call's results", span));
        let (done, guards) = (step.writes, self.host_guards());
        self.program.prelude.push(Step { action: Action::Bind(closure), guards, ..bind });
        self.push_gated(step, span);
        self.program.calls.push(CallStep { step: self.program.steps.len() - 1, sites });
        done
    }

    fn flag(&mut self, name: &str, span: Span) -> ScalarId {
        let flag = self.program.add_scalar(name, Place::Device);
        self.pin(flag, quote!(bool), span);
        flag
    }

    /// Stands for the group's first stage, which alone looks at its inputs' poison.
    pub fn started(&mut self, span: Span) -> ScalarId {
        let known = self.program.steps.iter().find(|step| step.action == Action::Start);
        known.and_then(|start| start.writes).unwrap_or_else(|| {
            let started = self.flag("the start", span);
            let start = Step::new("start", span.start().line, Shape::Scalar, Action::Start);
            self.program.body.push(Item::Step(self.program.steps.len()));
            self.program.add_step(Step { writes: Some(started), ..start });
            self.source.spans.push(span);
            started
        })
    }

    /// Called and foreign kernels know nothing of the group's guards, so those that the device decides
    /// become a loop of one trip or none. Inside a loop with no jump, the outer ones all hold.
    pub fn push_gated(&mut self, mut step: Step, span: Span) {
        let open = self.guards.iter().rev().take_while(|guard| !self.holds_throughout(guard.flag));
        if open.clone().all(|guard| self.program.known_at_submit(guard.flag)) {
            return self.push_at(step, span);
        }
        let flag = self.flag("whether to call", span);
        self.set(flag, true, "decide to call", span);
        step.also_reads.push(flag);
        self.push_at(step, span);
        let (body, control) =
            (self.items.pop().into_iter().collect(), Control { flag, trips: None, counted: true });
        self.items.push(Item::Loop { control, body });
    }
}

fn bound_names(code: &mut Expr) -> Vec<Ident> {
    struct Names(Vec<Ident>);

    impl VisitMut for Names {
        fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
            self.0.push(pattern.ident.clone());
            visit_mut::visit_pat_ident_mut(self, pattern);
        }
    }

    let mut names = Names(Vec::new());
    names.visit_expr_mut(code);
    names.0
}

/// Rewrites each `run(group(..))` to a call of the function that binds the group's arguments.
struct Runs<'a, 'b> {
    lowering: &'a mut Lowering<'b>,
    /// In a loop over a list, the names that it binds.
    loop_names: Option<Vec<Ident>>,
    sites: Vec<CallSite>,
    buffers: Vec<BufferUse>,
    labels: Vec<String>,
}

impl VisitMut for Runs<'_, '_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let Some(mut call) = as_run(expr).cloned() else {
            return visit_mut::visit_expr_mut(self, expr);
        };
        let (group, span) = (group_type(&call), generated(call.span()));
        let names: Vec<_> = call.args.iter().filter_map(operand_name).cloned().collect();
        let (mut passed, mut links) = (Vec::new(), Vec::new());
        for (position, argument) in call.args.iter_mut().enumerate() {
            match self.buffer(argument, &names) {
                Some(buffer) => self.pass(buffer, argument, &mut passed),
                None if let Some(handle) = self.handle(argument) => {
                    *argument = parse_quote!(#handle)
                }
                None => links.extend(self.link(argument).map(|scalar| (position, scalar))),
            }
        }
        let calls = &self.lowering.program.calls;
        let site = calls.iter().map(|call| call.sites.len()).sum::<usize>() + self.sites.len();
        self.labels.extend(group.segments.last().map(|last| last.ident.to_string()));
        self.sites.push(CallSite { callee: self.lowering.source.callee(&group), links });
        let (context, arguments) = (local("context", 0), call.args.iter());
        let start = quote!(unsafe { #context.call(#site) });
        *expr = parse_quote_spanned!(span=> <#group>::__call(#start, #(#arguments),*));
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

impl Runs<'_, '_> {
    fn handle(&self, argument: &Expr) -> Option<Ident> {
        let name = operand_name(argument)?;
        let Meaning::Scalar(scalar) = self.lowering.scope.find(name)?.meaning else { return None };
        self.lowering.source.handle(scalar).map(|_| name.clone())
    }

    /// A bare name that can be written is passed as `&mut`, unless `names` has it twice.
    fn buffer(&mut self, argument: &Expr, names: &[Ident]) -> Option<(Ident, Access)> {
        let name = operand_name(argument)?;
        let binding = self.lowering.scope.find(name)?;
        let Meaning::Buffer(buffer) = binding.meaning else { return None };
        let writes = match unwrapped(argument) {
            Expr::Reference(reference) => reference.mutability.is_some(),
            _ => binding.mutable && names.iter().filter(|other| *other == name).count() == 1,
        };
        if writes && !binding.mutable {
            binding.refuse_write(argument, self.lowering.errors);
        }
        if self.lowering.program.is_subset(buffer) {
            self.lowering.errors.at(argument, format!("`{name}` is a halo, a core or a colour, which a group cannot take: pass the whole buffer"));
        }
        Some((
            name.clone(),
            Access { buffer, mode: if writes { Mode::UpdateAll } else { Mode::Gather } },
        ))
    }

    /// `passed` collects the buffers of one call.
    fn pass(
        &mut self,
        (name, access): (Ident, Access),
        argument: &mut Expr,
        passed: &mut Vec<(Ident, Access)>,
    ) {
        let (Access { buffer, mode }, Lowering { program, errors, .. }) =
            (access, &mut *self.lowering);
        let clashes = |(_, other): &&(Ident, Access)| {
            (mode.writes() || other.mode.writes()) && program.overlap(other.buffer, buffer)
        };
        if let Some((other, _)) = passed.iter().find(clashes) {
            let problem = match name == *other {
                true => format!("`{name}` is passed twice, and the called group may write it"),
                false => format!(
                    "`{name}` and `{other}` may share elements, and the called group may write one of them"
                ),
            };
            errors.at(&name, format!("{problem}: pass a copy, or the two parts of one split"));
            errors.at(other, format!("`{other}` is passed here"));
        }
        let (span, mutability) = (generated(argument.span()), mode.writes().then(|| quote!(mut)));
        let lent = Ident::new(&format!("__passed_{buffer}"), span);
        *argument = parse_quote_spanned!(span=> &#mutability *#lent);
        match self.buffers.iter_mut().find(|known| known.buffer == buffer) {
            Some(known) if mode.writes() => known.mode = mode,
            Some(_) => {}
            None => self.buffers.push(BufferUse {
                buffer,
                name: lent,
                mode,
                request: Some(Request::Passed),
            }),
        }
        passed.push((name, access));
    }

    /// The scalar for an argument that the device computes. A zero stands in for it at submit.
    fn link(&mut self, argument: &mut Expr) -> Option<ScalarId> {
        let lowering = &mut *self.lowering;
        if self.loop_names.is_none() {
            lowering.hoist_steps(argument);
        }
        let errors = std::mem::take(lowering.errors);
        let uses = lowering.classify(&mut argument.clone(), Setting::Serial(None));
        *lowering.errors = errors;
        // It would be computed once, before the loop. Left in place, it is bound at submit or refused.
        let may_vary = self.loop_names.as_ref().is_some_and(|names| {
            !uses.buffers.is_empty()
                || words(&*argument).any(|word| names.contains(&word) || word == "run")
        });
        if may_vary || lowering.is_known_at_submit(&uses) {
            return None;
        }
        let name = argument.to_token_stream().to_string();
        let scalar = match lowering.scope.resolve(argument).map(|binding| binding.meaning) {
            Some(Meaning::Scalar(scalar)) => scalar,
            _ => lowering.evaluate(argument.clone(), &name, None, false),
        };
        let var = local("var", scalar);
        *argument = parse_quote_spanned!(generated(argument.span())=> #var.zero());
        Some(scalar)
    }
}
