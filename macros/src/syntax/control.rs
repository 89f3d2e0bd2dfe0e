//! Branches and loops. A branch becomes guards on its steps; a loop becomes a flag that is set
//! before its body and again at the body's end, or a count if that is all that it needs.

use proc_macro2::{Span, TokenTree};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{
    Block, Expr, ExprForLoop, ExprIf, Ident, Label, Lifetime, Pat, RangeLimits, Stmt,
    parse_quote_spanned,
};

use super::lower::Lowering;
use super::scope::Meaning;
use super::sections::Entrance;
use super::tokens::{flatten, generated, unwrapped};
use crate::ir::{Action, Control, Guard, Item, Place, ScalarId, Shape, Step};

pub struct LoopContext {
    label: Option<Lifetime>,
    /// Cleared by `break`.
    going: ScalarId,
    /// Cleared by `continue`.
    this_trip: Option<ScalarId>,
    has_jump: bool,
    /// How many have been lowered.
    jumps: usize,
}

/// Gives a loop's body what depends on its counter.
type WithCounter<'a, 'b> = &'a dyn Fn(&mut Lowering<'b>, ScalarId);

/// The counter of a loop whose body uses it.
#[derive(Clone, Copy)]
pub struct Counter<'a, 'b> {
    pub bind: WithCounter<'a, 'b>,
    /// Whether a trip starts by advancing it, if it could as well end so.
    pub advances_first: bool,
}

/// What a `for` has that a `while` lacks.
#[derive(Default)]
struct Counting<'a, 'b> {
    counter: Option<(WithCounter<'a, 'b>, ScalarId)>,
    trips: Option<ScalarId>,
}

fn has_word(body: &impl ToTokens, word: &str) -> bool {
    flatten(body.to_token_stream()).iter().any(|token| match token {
        TokenTree::Ident(name) => name == word,
        // A format string may name a variable.
        other => other.to_string().contains(&format!("{{{word}")),
    })
}

pub fn has_jump(body: &Block) -> bool {
    has_word(body, "break") || has_word(body, "continue")
}

impl<'b> Lowering<'b> {
    pub fn branch(&mut self, branch: ExprIf) {
        if let Expr::Let(test) = &*branch.cond {
            return self.errors.at(
                test.let_token,
                "a group branches on a `bool`: match inside a step or a `let`",
            );
        }
        let name = format!("if@{}", branch.if_token.span.start().line);
        let flag = self.evaluate(*branch.cond, &name, Some(quote!(bool)), false);
        let span = generated(branch.if_token.span);
        self.side(flag, true, span, |lowering| lowering.block(branch.then_branch));
        if let Some((_, otherwise)) = branch.else_branch {
            self.side(flag, false, span, |lowering| lowering.expression_statement(*otherwise));
        }
    }

    /// Lowers one side of a branch.
    pub fn side(
        &mut self,
        flag: ScalarId,
        wanted: bool,
        span: Span,
        lower: impl FnOnce(&mut Self),
    ) {
        if self.program.known_at_submit(flag) {
            return self.guarded(flag, wanted, lower);
        }
        let (start, position) = (self.start(), self.items.len());
        self.device_branches += 1;
        self.guarded(flag, wanted, lower);
        self.device_branches -= 1;
        self.end_section(start, Entrance { guard: Guard { flag, wanted }, position, span });
    }

    /// What follows a jump is a section.
    pub fn block(&mut self, block: Block) {
        let (outer, mut sections) = (self.scope.0.len(), Vec::new());
        for statement in block.stmts {
            let (span, jumps) = (generated(statement.span()), self.jumps());
            self.statement(statement);
            let guard = self.guards.iter().rfind(|it| !self.program.known_at_submit(it.flag));
            if let Some(&guard) = guard.filter(|_| self.jumps() > jumps) {
                sections.push((self.start(), Entrance { guard, position: self.items.len(), span }));
            }
        }
        sections.into_iter().rev().for_each(|(start, entrance)| self.end_section(start, entrance));
        self.scope.0.truncate(outer);
    }

    /// How many jumps so far leave a trip round one of the enclosing loops.
    fn jumps(&self) -> usize {
        self.loops.iter().map(|context| context.jumps).sum()
    }

    pub fn while_loop(&mut self, label: Option<Label>, condition: Expr, body: Block) {
        if let Expr::Let(test) = &condition {
            return self
                .errors
                .at(test.let_token, "a group loops on a `bool`: match inside a step or a `let`");
        }
        let span = generated(condition.span());
        self.repeat(label, condition.clone(), Counting::default(), body, |going| {
            vec![parse_quote_spanned!(span=> #going = #condition)]
        });
    }

    pub fn for_loop(&mut self, repeat: ExprForLoop) {
        if self.colour_loop(&repeat) || self.list_loop(&repeat) {
            return;
        }
        let name = match &*repeat.pat {
            Pat::Ident(name) if name.mutability.is_none() && name.by_ref.is_none() => {
                Some(&name.ident)
            }
            Pat::Wild(_) => None,
            other => return self.errors.at(other, "expected a name or `_`"),
        };
        let name = name.filter(|name| has_word(&repeat.body, &name.to_string()));
        let bind = name.map(|name| {
            move |lowering: &mut Self, counter| lowering.bind(name, Meaning::Scalar(counter), false)
        });
        // A stage that does not read the counter can advance it without waiting for its blocks.
        let reads = |statement: Option<&Stmt>| {
            statement
                .zip(name)
                .is_some_and(|(statement, name)| has_word(statement, &name.to_string()))
        };
        let advances_first = reads(repeat.body.stmts.last()) && !reads(repeat.body.stmts.first());
        let counter = bind.as_ref().map(|bind| Counter { bind, advances_first });
        self.range_loop(repeat.label, &repeat.expr, repeat.body, counter);
    }

    pub fn range_loop(
        &mut self,
        label: Option<Label>,
        range: &Expr,
        body: Block,
        used: Option<Counter<'_, 'b>>,
    ) {
        let Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) =
            unwrapped(range)
        else {
            return self.errors.at(range, "expected `start..end`, `start..=end` or a buffer's `colours(..)`: write any other loop with `while`");
        };
        let span = generated(range.span());
        let outer = self.scope.0.len();
        let bounds = [(start, "the start of the range"), (end, "the end of the range")]
            .map(|(bound, name)| self.evaluate((**bound).clone(), name, None, false));
        let [start, end] = bounds.map(|bound| self.alias(bound, span));
        let is_known = bounds.iter().all(|bound| self.program.known_at_submit(*bound));
        let trips = is_known.then(|| self.size(parse_quote_spanned!(span=> ::core::iter::Iterator::size_hint(&(#start #limits #end)).0)));
        let fixed_trips = trips.filter(|_| !has_jump(&body));
        if let (Some(trips), None) = (fixed_trips, &used) {
            self.counted_loop(trips, span, |lowering| lowering.block(body));
            return self.scope.0.truncate(outer);
        }
        // Naming both ends in one array gives a literal the other's type.
        let title = format!("counter@{}", span.start().line);
        let counter =
            self.evaluate(parse_quote_spanned!(span=> [#start, #end][0]), &title, None, true);
        let count = self.variable(counter, span);
        if let (Some(trips), Some(Counter { bind, advances_first })) = (fixed_trips, used) {
            // It never passes a closed end, which may be the type's last value.
            let advance: Expr = parse_quote_spanned!(span=> #count = if #count < #end { #count + 1 } else { #count });
            self.counted_loop(trips, span, |lowering| {
                if advances_first {
                    let current =
                        lowering.evaluate(parse_quote_spanned!(span=> #count), &title, None, true);
                    lowering.assignment(advance);
                    bind(lowering, current);
                    lowering.block(body);
                } else {
                    bind(lowering, counter);
                    lowering.block(body);
                    lowering.assignment(advance);
                }
            });
            return self.scope.0.truncate(outer);
        }
        let closed = matches!(limits, RangeLimits::Closed(_));
        let first_test = if closed {
            parse_quote_spanned!(span=> #count <= #end)
        } else {
            parse_quote_spanned!(span=> #count < #end)
        };
        self.repeat(
            label,
            first_test,
            Counting { counter: used.map(|used| (used.bind, counter)), trips },
            body,
            |going| {
                let (advance, test) = (
                    parse_quote_spanned!(span=> #count += 1),
                    parse_quote_spanned!(span=> #going = #count < #end),
                );
                // The flag guards whatever follows the test, so a counter never passes a closed end.
                if closed { vec![test, advance] } else { vec![advance, test] }
            },
        );
        self.scope.0.truncate(outer);
    }

    /// A loop whose steps need not know whether it goes on.
    fn counted_loop(&mut self, trips: ScalarId, span: Span, body: impl FnOnce(&mut Self)) {
        let all = self.alias(trips, span);
        let flag = self.evaluate(
            parse_quote_spanned!(span=> #all),
            &format!("loop@{}", span.start().line),
            Some(quote!(usize)),
            true,
        );
        if let Some(step @ &mut Step { action: Action::Call(code), .. }) =
            self.program.steps.last_mut()
        {
            step.action = Action::Count(code);
        }
        let outer_items = std::mem::take(&mut self.items);
        self.counters.push(flag);
        let start = self.start();
        body(self);
        self.end_counted(start, trips);
        self.counters.pop();
        let (body, control) = (
            std::mem::replace(&mut self.items, outer_items),
            Control { flag, trips: Some(trips), counted: true },
        );
        self.items.extend((!body.is_empty()).then_some(Item::Loop { control, body }));
    }

    /// Lowers a loop. `latch` gives the assignments that end each trip, from the flag's name.
    fn repeat(
        &mut self,
        label: Option<Label>,
        first_test: Expr,
        counting: Counting<'_, 'b>,
        body: Block,
        latch: impl FnOnce(&Ident) -> Vec<Expr>,
    ) {
        let span = generated(first_test.span());
        let going = self.evaluate(
            first_test,
            &format!("loop@{}", span.start().line),
            Some(quote!(bool)),
            true,
        );
        let going_name = self.variable(going, span);
        let this_trip = has_word(&body, "continue")
            .then(|| self.program.add_scalar(format!("trip@{}", span.start().line), Place::Device));
        this_trip.into_iter().for_each(|flag| self.pin(flag, quote!(bool), span));

        let (start, outer_items) = (self.start(), std::mem::take(&mut self.items));
        self.loops.push(LoopContext {
            label: label.map(|label| label.name),
            going,
            this_trip,
            has_jump: has_jump(&body),
            jumps: 0,
        });
        self.guarded(going, true, |lowering| {
            let outer = lowering.scope.0.len();
            counting.counter.inspect(|(with, counter)| with(lowering, *counter));
            match this_trip {
                Some(flag) => {
                    lowering.set(flag, true, "start a trip", span);
                    lowering.guarded(flag, true, |lowering| lowering.block(body));
                }
                None => lowering.block(body),
            }
            lowering.scope.0.truncate(outer);
            latch(&going_name).into_iter().for_each(|assignment| lowering.assignment(assignment));
        });
        self.loops.pop();
        let body = std::mem::replace(&mut self.items, outer_items);
        let (guard, position) = (Guard { flag: going, wanted: true }, self.items.len());
        self.end_section(start, Entrance { guard, position, span });
        self.items.push(Item::Loop {
            control: Control { flag: going, trips: counting.trips, counted: false },
            body,
        });
    }

    /// Lowers `break` if `leaves`, else `continue`.
    pub fn jump(&mut self, tokens: &impl ToTokens, label: Option<&Lifetime>, leaves: bool) {
        let is_target = |context: &LoopContext| {
            label.is_none_or(|label| {
                context.label.as_ref().is_some_and(|own| own.ident == label.ident)
            })
        };
        let Some(target) = self.loops.iter().rposition(is_target) else {
            return self.errors.at(tokens, "no such loop encloses this");
        };
        self.loops[target].jumps += 1;
        let context = &self.loops[target];
        let outermost = if leaves { Some(context.going) } else { context.this_trip };
        let flags: Vec<_> =
            self.loops[target + 1..].iter().map(|inner| inner.going).chain(outermost).collect();
        // Clearing one flag must not switch off the steps that clear the others.
        let guards = self.guards.clone();
        for flag in flags.into_iter().rev() {
            self.set(flag, false, if leaves { "break" } else { "continue" }, tokens.span());
            self.guards.retain(|guard| guard.flag != flag);
        }
        self.guards = guards;
    }

    /// Whether `flag` is that of an enclosing loop which no jump can leave in mid-trip.
    pub fn holds_throughout(&self, flag: ScalarId) -> bool {
        self.loops.iter().any(|context| context.going == flag && !context.has_jump)
    }

    pub fn set(&mut self, flag: ScalarId, value: bool, label: &str, span: Span) {
        let step = Step::new(label, span.start().line, Shape::Scalar, Action::Set(value));
        self.push(Step { writes: Some(flag), ..step }, span);
    }

    fn guarded(&mut self, flag: ScalarId, wanted: bool, lower: impl FnOnce(&mut Self)) {
        self.guards.push(Guard { flag, wanted });
        lower(self);
        self.guards.pop();
    }

    /// A name by which generated statements can assign `scalar`.
    pub fn variable(&mut self, scalar: ScalarId, span: Span) -> Ident {
        let name = Ident::new(&format!("__variable_{scalar}"), span);
        self.bind(&name, Meaning::Scalar(scalar), true);
        name
    }
}
