//! `concurrent(role(|| ..), roles(n, |i| ..))`: kernels that run together and may wait for each other.

use syn::spanned::Spanned;
use syn::{Expr, ExprCall, Ident, parse_quote_spanned};

use super::closure::Output;
use super::lower::Lowering;
use super::tokens::{as_closure, callee, generated, unwrapped};
use super::uses::{BufferUse, Setting};
use crate::ir::{Action, Mode, Shape, Step};

impl Lowering<'_> {
    pub fn concurrent(&mut self, call: &ExprCall) {
        let (span, mut seen) = (generated(call.span()), Vec::new());
        let roles: Vec<_> =
            call.args.iter().filter_map(|role| self.role(role, &mut seen)).collect();
        let counts: Vec<Ident> =
            roles.iter().filter_map(Step::range).map(|count| self.alias(count, span)).collect();
        let singles = roles.len() - counts.len();
        let total = self.size(parse_quote_spanned!(span=> #singles #(.saturating_add(#counts))*));

        let mut step = Step::new(
            "concurrent",
            call.span().start().line,
            Shape::Concurrent(total),
            Action::Play(self.program.roles.len()),
        );
        step.reads = roles.iter().flat_map(Step::inputs).chain([total]).collect();
        for role in &roles {
            (step.rejects, step.spins) =
                (step.rejects.max(role.rejects), step.spins.max(role.spins));
        }
        for used in seen {
            if step.accesses.iter().all(|access| access.buffer != used.buffer) {
                step = step.access(
                    used.buffer,
                    if used.mode.writes() { Mode::UpdateAll } else { Mode::Gather },
                );
            }
        }
        let guards = self.guards.clone();
        self.program
            .roles
            .push(roles.into_iter().map(|role| Step { guards: guards.clone(), ..role }).collect());
        self.push(step, call.span());
    }

    /// `seen` collects the buffers of the roles so far.
    fn role(&mut self, role: &Expr, seen: &mut Vec<BufferUse>) -> Option<Step> {
        let call = if let Expr::Call(call) = unwrapped(role) { Some(call) } else { None };
        let word = call.and_then(callee).map(|callee| callee.ident.to_string()).unwrap_or_default();
        let arguments: Vec<_> = call.iter().flat_map(|call| &call.args).collect();
        let (closure, indexing) = match (word.as_str(), &arguments[..]) {
            ("role", [code])
                if let Some(closure) =
                    as_closure(code).filter(|closure| closure.inputs.is_empty()) =>
            {
                (closure, None)
            }
            ("roles", [count, code]) => {
                let (indexing, closure) = self.indexed(count, code, None)?;
                self.must_be_known(indexing.items, count, "roles are counted");
                if indexing.space.is_some() {
                    self.errors.at(count, "expected the number of roles");
                }
                (closure, Some(indexing))
            }
            _ => {
                self.errors.at(role, "expected `role(|| ..)` or `roles(n, |i| ..)`");
                return None;
            }
        };
        let mut code = (*closure.body).clone();
        let uses = self.classify_in(
            &mut code,
            indexing.as_ref().map_or(Setting::Serial(None), Setting::Parallel),
            true,
        );
        for used in &uses.buffers {
            let races = |other: &&BufferUse| {
                self.program.overlap(other.buffer, used.buffer)
                    && (other.mode.writes() || used.mode.writes())
                    && (other.mode, used.mode, other.buffer)
                        != (Mode::Signals, Mode::Signals, used.buffer)
            };
            if let Some(other) = seen.iter().find(races) {
                let name = &used.name;
                self.errors.at(name, format!("two roles use `{name}` and one writes it, so they would race: give each a buffer of its own, or share it through `signals({name})`"));
                self.errors.at(&other.name, format!("the other role uses `{name}` here"));
            }
        }
        seen.extend(uses.buffers.iter().cloned());
        Some(match &indexing {
            Some(indexing) => self.parallel_call(word, indexing, uses, &code, Output::Nothing),
            None => self.serial_call(word, Shape::Task, uses, &code, None),
        })
    }
}
