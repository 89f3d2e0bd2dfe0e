//! What a step asks for by name: `signals`, `atomic`, `order_dependent`, views and shared memory.
//! Each is rewritten to a name, which the closure binds to what was asked for.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprCall, ExprMethodCall, GenericArgument, parse_quote};

use super::lend::Request;
use super::local;
use super::tokens::{bare_name, generated, in_place_of, operand_name, unwrapped, words};
use super::uses::{Classifier, Setting};

fn after(statements: TokenStream, value: TokenStream) -> TokenStream {
    if statements.is_empty() { value } else { quote!({ #statements #value }) }
}

impl Classifier<'_> {
    fn request(&mut self, buffer: &Expr, tokens: impl ToTokens, request: Request) -> Option<()> {
        let (id, name, _) = self.buffer(buffer)?;
        if self.program.is_subset(id) {
            self.errors.at(&tokens, format!("`{name}` is a halo, a core or a colour, which is only indexed: use the whole buffer here"));
        }
        self.sight(buffer, tokens, false, true);
        self.sightings.last_mut()?.request = Some(request);
        Some(())
    }

    /// `signals(v)`, `atomic(v)` or `order_dependent(v)`.
    pub fn sharing(&mut self, call: &ExprCall) -> Option<Expr> {
        let name = operand_name(call.args.first().filter(|_| call.args.len() == 1)?)?;
        let request = match bare_name(&call.func)?.to_string().as_str() {
            "signals" => Request::Signals,
            "atomic" => Request::Atomic,
            "order_dependent" => Request::OrderDependent,
            _ => return None,
        };
        self.request(&parse_quote!(#name), call, request.clone())?;
        if matches!(request, Request::Signals) && !self.is_role {
            self.errors.at(call, format!("waiting on `{name}` could hang here, since whatever sets it may not be running: make both sides roles of one `concurrent` step"));
        }
        let in_team = self.indexing().is_some_and(|indexing| indexing.team.is_some());
        Some(if in_team {
            Expr::Verbatim(quote_spanned!(generated(call.span())=> #name.again()))
        } else {
            parse_quote!(#name)
        })
    }

    /// `reads(v)` or `writes(v)`, in a foreign step.
    pub fn pointer(&mut self, call: &ExprCall) -> Option<Expr> {
        let name = operand_name(call.args.first().filter(|_| call.args.len() == 1)?)?;
        let word = bare_name(&call.func).filter(|_| matches!(self.setting, Setting::Foreign))?;
        let writes = ["reads", "writes"].iter().position(|known| word == known)? == 1;
        self.request(&parse_quote!(#name), call, Request::Pointer)?;
        self.sightings.last_mut()?.writes = writes;
        let span = generated(call.span());
        Some(Expr::Verbatim(if writes {
            name.to_token_stream()
        } else {
            quote_spanned!(span=> (#name as *const _))
        }))
    }

    /// A team's own code runs once on the CPU, but once for each item on a GPU.
    pub fn refuse_atomics_outside_a_share(&mut self, element: &syn::ExprIndex) {
        if let Expr::Call(call) = unwrapped(&element.expr)
            && bare_name(&call.func)
                .is_some_and(|word| word == "atomic" || word == "order_dependent")
            && call.args.first().is_some_and(|buffer| self.buffer(buffer).is_some())
            && let Some(team) = self.indexing().and_then(|indexing| indexing.team.as_ref())
        {
            let (team, word, buffer) =
                (&team.name, call.func.to_token_stream(), call.args.to_token_stream());
            self.errors.at(element, format!("in a team, atomics are changed by the items of a phase that is handed them: write `{team}.each({word}({buffer}), |item, all| ..)`"));
        }
    }

    /// `v.chunk_mut(i, size)`, `v.row_mut(i)` or `v.tile_mut(index, size)`.
    pub fn view(&mut self, call: &ExprMethodCall) -> Option<Expr> {
        let (indexing, (buffer, name, _)) = (self.indexing()?, self.buffer(&call.receiver)?);
        let (rank, method) = (self.program.buffers[buffer].rank, call.method.to_string());
        let tile = |is_chunk| Request::Tile { size: call.args[1].clone().into(), is_chunk };
        let (request, ranks) = match (method.as_str(), call.args.len()) {
            ("chunk_mut", 2) => (tile(true), [1, 1]),
            ("tile_mut", 2) => (tile(false), [rank, rank]),
            ("row_mut", 1) => (Request::Row, [2, 1]),
            _ => return None,
        };
        if [rank, indexing.rank] != ranks {
            self.errors.at(
                call,
                format!(
                    "`{method}` is for a buffer with {} axes in a step over {}",
                    ranks[0], ranks[1]
                ),
            );
        } else if !indexing.is_index(&call.args[0]) {
            self.errors.at(&call.args[0], format!("two work-items could get overlapping views of `{name}`: a view is taken at the step's own index, `{}`", indexing.shown()));
            self.errors.at(&indexing.pattern, "the index is declared here");
        }
        call.args.iter().skip(1).for_each(|size| {
            self.must_be_uniform(size, &format!("the views of `{name}` would overlap"))
        });
        self.request(&call.receiver, call, request)?;
        let sizes = call.args.iter().skip(1).cloned();
        let imports =
            self.imports_of(|paths| sizes.for_each(|mut it| paths.visit_expr_mut(&mut it)));
        let view = quote_spanned!(generated(call.span())=> &mut *#name);
        Some(in_place_of(call.span(), after(imports, view)))
    }

    /// Gives `team.shared::<T>(layout, ..)` its room, in place of the layout.
    pub fn room(&mut self, call: &mut ExprMethodCall) {
        let team = self.indexing().and_then(|indexing| indexing.team.as_ref());
        if team.is_none_or(|team| bare_name(&call.receiver) != Some(&team.name))
            || call.method != "shared"
        {
            return;
        }
        let (Some(GenericArgument::Type(element)), 2) =
            (call.turbofish.as_ref().and_then(|types| types.args.first()), call.args.len())
        else {
            return self.errors.at(call, "expected an element type, a shape and each element's value, such as `shared::<f32>(256, |k| 0.0)`");
        };
        self.must_be_uniform(&call.args[0], "there would be no one size to launch with");
        self.refuse_own_items(element);
        let mut room = local("room", self.rooms.len());
        room.set_span(generated(call.args[0].span()));
        let (mut element, mut layout) = (element.clone(), call.args[0].clone());
        let imports = self.imports_of(|paths| {
            paths.visit_type_mut(&mut element);
            paths.visit_expr_mut(&mut layout);
        });
        call.args[0] = Expr::Verbatim(after(imports, room.into_token_stream()));
        self.rooms.push((element, layout));
        call.turbofish = None;
    }

    /// `tokens` move out of the step, where its items' names mean nothing, or something else.
    fn refuse_own_items(&mut self, tokens: impl ToTokens) {
        for name in words(tokens).filter(|name| self.items.contains(name)) {
            self.errors.at(&name, format!("`{name}` is declared inside the step, but is needed before the step starts: declare it outside the group"));
        }
    }

    fn must_be_uniform(&mut self, size: &Expr, otherwise: &str) {
        self.refuse_own_items(size);
        for name in words(size).filter(|name| !self.items.contains(name)) {
            if self.locals.contains(&name) || self.parameters().any(|own| *own == name) {
                self.errors.at(&name, format!("`{name}` may differ between work-items, and {otherwise}: use constants and the group's scalars"));
            }
        }
    }
}
