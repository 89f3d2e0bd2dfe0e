//! Decides what all of a step's uses of one buffer amount to, and refuses those that would race.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, Ident, Stmt};

use super::Errors;
use super::lend::Request;
use super::scope::Binding;
use super::spaces::Indexing;
use super::tokens::{bare_name, flatten, unwrapped};
use super::uses::{BufferUse, Setting};
use crate::ir::{BufferId, Cut, Mode, Program};

/// One use of a buffer.
pub struct Sighting {
    pub buffer: BufferId,
    pub name: Ident,
    pub tokens: TokenStream,
    pub own: bool,
    pub writes: bool,
    pub request: Option<Request>,
    pub binding: Binding,
}

pub fn judge(
    sightings: &[Sighting],
    setting: Setting,
    code: &Expr,
    program: &Program,
    errors: &mut Errors,
) -> Vec<BufferUse> {
    let mut buffers: Vec<BufferUse> = Vec::new();
    for Sighting { buffer, name, .. } in sightings {
        if buffers.iter().any(|known| known.buffer == *buffer) {
            continue;
        }
        let all: Vec<_> = sightings.iter().filter(|other| other.buffer == *buffer).collect();
        let (mode, request) = (
            mode(&all, setting, code, program, errors),
            all.iter().map(|one| one.request.clone()).reduce(Option::and).flatten().or_else(|| {
                all.iter()
                    .find_map(|one| one.request.clone())
                    .filter(|request| !matches!(request, Request::Pointer))
            }),
        );
        let clashes = |other: &&BufferUse| {
            (mode.writes() || other.mode.writes()) && program.overlap(other.buffer, *buffer)
        };
        if let Some(BufferUse { name: other, .. }) = buffers.iter().find(clashes) {
            errors.at(name, format!("`{name}` and `{other}` may share elements, and this step writes one of them: use the two parts of one split, or two steps"));
            errors.at(other, format!("`{other}` is used here"));
        }
        buffers.push(BufferUse { buffer: *buffer, name: name.clone(), mode, request });
    }
    buffers
}

fn mode(
    sightings: &[&Sighting],
    setting: Setting,
    code: &Expr,
    program: &Program,
    errors: &mut Errors,
) -> Mode {
    let Sighting { name, binding, .. } = sightings[0];
    let write = sightings.iter().find(|sighting| sighting.writes);
    let whole = sightings.iter().find(|sighting| !sighting.own);
    let Some(write) = write else {
        return if whole.is_some() { Mode::Gather } else { Mode::ReadOwn };
    };
    if !binding.mutable {
        binding.refuse_write(&write.tokens, errors);
    }
    if let Setting::Foreign = setting {
        return Mode::UpdateAll;
    }
    if let Some((asked, request)) =
        sightings.iter().find_map(|one| Some((one, one.request.as_ref()?)))
    {
        return requested(asked, request, sightings, errors);
    }
    let Setting::Parallel(indexing) = setting else {
        return Mode::UpdateAll;
    };
    if let Some(scatter) = sightings.iter().find(|sighting| sighting.writes && !sighting.own) {
        refuse_scatter(scatter, indexing, program, errors);
    } else if let Some(gather) = whole {
        errors.at(&write.tokens, format!(
            "`{name}` is written in a step that also gathers from it, so work-items would race: split the step in two, writing a `temp` first and `{name}` second"
        ));
        errors.at(&gather.tokens, format!("`{name}` is gathered here"));
    }
    let own_element = |place: &Expr| matches!(place, Expr::Index(element) if bare_name(&element.expr) == Some(name));
    if overwrites_first(code, name, own_element) { Mode::OverwriteOwn } else { Mode::UpdateOwn }
}

fn refuse_scatter(scatter: &Sighting, indexing: &Indexing, program: &Program, errors: &mut Errors) {
    let Sighting { name, buffer, tokens, .. } = scatter;
    let (rank, index) = (program.buffers[*buffer].rank, indexing.shown());
    let remedy = match program.part(*buffer).map(|part| part.cut) {
        Some(Cut::Outside(_)) => "the other colours are only read, so have each item gather from them and write its own element".into(),
        Some(Cut::Inside(space)) if indexing.space != Some(space) => format!("write `{name}` in a step whose range is `{name}`"),
        Some(Cut::Inside(_)) => format!("a step writes only `{name}[{index}]`; have each item gather what it needs instead"),
        _ if rank != indexing.rank => {
            let axes = |rank: usize| ["one axis", "two axes", "three axes"][rank - 1];
            format!("it has {} and the range has {}, so no element is an item's own; run the step over `{name}.shape()` and loop inside it, give each item a `tile_mut`, or use `atomic({name})`", axes(rank), axes(indexing.rank))
        }
        _ => format!("a step writes only `{name}[{index}]`; have each item gather what it needs instead, or use `atomic({name})`"),
    };
    errors.at(tokens, format!("another work-item may own this part of `{name}`: {remedy}"));
    errors.at(&indexing.pattern, "a work-item owns only the elements at this index");
}

/// A buffer that is asked for in some way is used in that way alone.
fn requested(
    asked: &Sighting,
    request: &Request,
    sightings: &[&Sighting],
    errors: &mut Errors,
) -> Mode {
    let name = &asked.name;
    let spelling = |sighting: &Sighting| match &sighting.request {
        Some(Request::Tile { size, is_chunk }) => format!("{is_chunk} {}", size.to_token_stream()),
        other => format!("{:?}", other.as_ref().map(std::mem::discriminant)),
    };
    if let Some(other) = sightings.iter().find(|other| spelling(other) != spelling(asked)) {
        let (problem, cause) = match request {
            Request::Signals => (
                format!(
                    "other roles may be changing `{name}`: use it only through `signals({name})` here"
                ),
                "is shared",
            ),
            Request::Atomic | Request::OrderDependent => (
                format!("other work-items may be changing `{name}`: use it in another step"),
                "is changed atomically",
            ),
            Request::Tile { .. } | Request::Row | Request::Passed | Request::Pointer => (
                format!(
                    "this may overlap another work-item's view of `{name}`: a step uses a buffer that it writes through one view alone"
                ),
                "is divided among the work-items",
            ),
        };
        errors.at(&other.tokens, problem);
        errors.at(&asked.tokens, format!("`{name}` {cause} here"));
    }
    if matches!(request, Request::Signals) { Mode::Signals } else { Mode::Scatter }
}

/// Whether `code` is sure to assign to a place that `is_target` before it looks at `name`.
pub fn overwrites_first(code: &Expr, name: &Ident, is_target: impl Fn(&Expr) -> bool) -> bool {
    let statements = match unwrapped(code) {
        Expr::Block(block) if block.label.is_none() => block.block.stmts.clone(),
        single => vec![Stmt::Expr(single.clone(), None)],
    };
    // A macro may hide a `return`.
    let hinders = |tokens: TokenStream| {
        let tokens = flatten(tokens);
        let is_macro = |call: &[TokenTree]| matches!(call, [TokenTree::Ident(_), TokenTree::Punct(bang)] if bang.as_char() == '!' && bang.spacing() == proc_macro2::Spacing::Alone);
        tokens.windows(2).any(is_macro)
            || tokens.iter().any(
                |token| matches!(token, TokenTree::Ident(word) if word == name || word == "return"),
            )
    };
    match statements.iter().find(|statement| hinders(statement.to_token_stream())) {
        Some(Stmt::Expr(Expr::Assign(assignment), _)) => {
            is_target(&assignment.left) && !hinders(assignment.right.to_token_stream())
        }
        _ => false,
    }
}
