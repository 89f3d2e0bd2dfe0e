//! The macros never panic: a mutant of valid input expands to Rust, or to errors at its own tokens.
//!
//! `WARPWEFT_MUTANTS` is how many to try, and `WARPWEFT_SEED` the first one's seed.

mod mutate;
mod samples;

use std::collections::BTreeMap;
use std::panic;

use fastrand::Rng;
use proc_macro2::{Span, TokenStream, TokenTree};

use crate::{args, codegen, group, kernel};

const MUTANTS: u64 = 3000;

#[derive(Clone, Copy, Debug)]
enum Macro {
    Group,
    Kernel,
    Args,
    Instantiate,
}

#[test]
fn the_samples_are_valid() {
    for (called, sample) in samples::ALL {
        assert_eq!(called.errors_in(sample), Ok(vec![]), "{sample}");
    }
}

#[test]
fn a_mutant_gives_code_or_a_spanned_error() {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse().expect(name));
    let first = setting("WARPWEFT_SEED").unwrap_or(0);
    let count = setting("WARPWEFT_MUTANTS").unwrap_or(MUTANTS);
    let (mut accepted, mut shortest) = (0, BTreeMap::<String, String>::new());
    for seed in first..first + count {
        let mut random = Rng::with_seed(seed);
        let (called, sample) = random.choice(samples::ALL).unwrap();
        let mutant = mutate::mutant(sample, &mut random);
        match called.errors_in(&mutant) {
            Ok(errors) => accepted += u64::from(errors.is_empty()),
            Err(fault) => {
                let example = format!("seed {seed}, {called:?}: {mutant}");
                if shortest.get(&fault).is_none_or(|known| example.len() < known.len()) {
                    shortest.insert(fault, example);
                }
            }
        }
        // Otherwise the text of every mutant is kept, for its spans.
        proc_macro2::extra::invalidate_current_thread_spans();
    }
    let faults: Vec<_> = shortest.iter().map(|(fault, by)| format!("{fault}\n  {by}")).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(accepted >= count / 50, "only {accepted} mutants got past the checks");
}

#[test]
fn nesting_is_limited_before_the_stack_runs_out() {
    let errors_at = |depth: usize| {
        let (open, close) = ("if v[0] > 0 {".repeat(depth), "}".repeat(depth));
        Macro::Group
            .errors_in(&format!("fn deep(v: &mut [u32]) {{ {open} fill(v, 1); {close} }}"))
            .unwrap()
    };
    // As much as rustc has.
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    let [deepest, deeper] =
        thread.spawn(move || [126, 1000].map(errors_at)).unwrap().join().unwrap();
    assert_eq!(deepest, [""; 0]);
    assert!(deeper[0].contains("at most 128 deep"), "{deeper:?}");
}

impl Macro {
    fn expand(self, input: TokenStream) -> TokenStream {
        let output = match self {
            Self::Group => Ok(group::expand_all(input)),
            Self::Kernel => Ok(kernel::expand(TokenStream::new(), input)),
            Self::Args => args::expand(input),
            Self::Instantiate => codegen::instantiate(input),
        };
        output.unwrap_or_else(syn::Error::into_compile_error)
    }

    /// The errors that the macro reports, or else how it misbehaved.
    fn errors_in(self, text: &str) -> Result<Vec<String>, String> {
        // rustc gives an attribute or a derive only an item that it has parsed.
        if matches!(self, Self::Kernel | Self::Args) && !is_item(text) {
            return Ok(vec!["not an item".into()]);
        }
        let output =
            panic::catch_unwind(|| self.expand(text.parse().unwrap())).map_err(|payload| {
                let message = payload.downcast_ref::<String>().map(String::as_str);
                format!(
                    "panic: {}",
                    message.or(payload.downcast_ref().copied()).unwrap_or_default()
                )
            })?;
        let errors = reported(output.clone());
        // The parser has nothing to point at if the input ends too soon.
        if let Some((message, _)) = errors.iter().find(|(_, at)| at.byte_range().is_empty())
            && syn::parse_file(text).is_ok()
        {
            return Err(format!("an error with no place: {message}"));
        }
        if errors.is_empty() {
            syn::parse2::<syn::File>(output).map_err(|error| format!("not Rust: {error}"))?;
        }
        Ok(errors.into_iter().map(|(message, _)| message).collect())
    }
}

fn is_item(text: &str) -> bool {
    match syn::parse_str(text) {
        // Unlike syn, rustc refuses a field named `_`.
        Ok(syn::Item::Struct(item)) => {
            item.fields.iter().flat_map(|field| &field.ident).all(|name| name != "_")
        }
        other => other.is_ok(),
    }
}

/// The message and the place of each `compile_error!` among the items.
fn reported(output: TokenStream) -> Vec<(String, Span)> {
    let tokens: Vec<_> = output.into_iter().collect();
    let error = |call: &[TokenTree]| match call {
        [TokenTree::Ident(name), _, TokenTree::Group(message)] if name == "compile_error" => {
            Some((message.stream().to_string(), name.span()))
        }
        _ => None,
    };
    tokens.windows(3).filter_map(error).collect()
}
