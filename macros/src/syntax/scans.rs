//! `scan`, `inclusive_scan` and `compact`.

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{ExprCall, parse_quote, parse_quote_spanned};

use super::closure::Output;
use super::lower::Lowering;
use super::tokens::{as_closure, callee, generated};
use super::uses::Setting;
use crate::ir::{Action, Fit, Mode, Place, ScalarId, Scan};

/// Recognises `scan(n, out, |i| ..)` and its kin.
pub fn as_scan(call: &ExprCall) -> Option<Scan> {
    let name = &callee(call)
        .filter(|_| call.args.len() == 3 && as_closure(&call.args[2]).is_some())?
        .ident;
    let known = [
        ("scan", Scan::Exclusive),
        ("inclusive_scan", Scan::Inclusive),
        ("compact", Scan::Compact),
    ];
    known.into_iter().find_map(|(word, scan)| (name == word).then_some(scan))
}

impl Lowering<'_> {
    /// Returns the scalar that holds the total, or the number of values kept.
    pub fn scan(&mut self, call: &ExprCall, scan: Scan) -> Option<ScalarId> {
        let (span, word) = (generated(call.span()), call.func.to_token_stream().to_string());
        let out = self.operand(&call.args[1], true)?;
        let (indexing, closure) = self.indexed(&call.args[0], &call.args[2], None)?;
        if indexing.space.is_some() || !self.program.is_slice(out) {
            self.errors.at(
                call,
                format!("`{word}` runs over a number of items, into a buffer with one axis"),
            );
        }
        let mut code = (*closure.body).clone();
        let uses = self.classify(&mut code, Setting::Parallel(&indexing));
        for used in &uses.buffers {
            let name = &used.name;
            if self.program.overlap(used.buffer, out) {
                self.errors.at(name, format!("`{word}` is writing `{name}` meanwhile, so this would race: write the result to a `temp`"));
                self.errors.at(&call.args[1], format!("`{name}` is the output here"));
            } else if used.mode.writes() && used.mode.is_own() {
                self.errors.at(
                    name,
                    format!("`{word}` writes only its output: write `{name}` in a step of its own"),
                );
            }
        }
        let element = self.source.elements[out].to_token_stream();
        let (total, value) = match scan {
            Scan::Compact => (quote!(usize), quote!(::core::option::Option<#element>)),
            Scan::Exclusive | Scan::Inclusive => (element.clone(), element),
        };
        // The records are sized at submit, so only a range known by then may outgrow the output.
        let may_be_longer = scan == Scan::Compact && self.program.known_at_submit(indexing.items);
        let most = self.alias(
            if may_be_longer { indexing.items } else { self.program.buffers[out].len },
            span,
        );
        let words = self.size(
            parse_quote_spanned!(span=> ::warpweft::__private::abi::scan_words::<#total>(#most)),
        );
        self.program.scalars[words].name = "the scan's records".into();
        let records = self.add_temporary(
            &format!("records@{}", span.start().line),
            parse_quote!(u64),
            words,
            call.span(),
        );

        let result =
            self.program.add_scalar(format!("{word}@{}", span.start().line), Place::Device);
        self.pin(result, total, span);
        let mut step = self.parallel_call(word, &indexing, uses, &code, Output::Typed(value));
        if let Action::Call(code) = step.action {
            (step.action, step.writes) = (Action::Scan(code, scan), Some(result));
        }
        step.fits.extend((!may_be_longer).then_some(Fit {
            buffer: out,
            needed: indexing.items,
            exact: false,
            partner: None,
        }));
        self.push_at(step.access(out, Mode::Scatter).access(records, Mode::Scatter), call.span());
        Some(result)
    }
}
