//! Classifies each use of a group's names in a piece of the user's code.
//!
//! Nothing here is trusted. The code ends up in a closure that receives each name with a type
//! that allows the classified use alone, so a use that is missed or misjudged fails to compile.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, Ident, Stmt, Token};

use super::scope::{Binding, Meaning, Scope, bare_name, unwrapped};
use super::{Errors, local};
use crate::graph::{BufferId, Mode, Program, ScalarId};

/// Methods of a slice that a single task can call without counting as a writer.
const READING_METHODS: [&str; 8] =
    ["iter", "first", "last", "get", "contains", "chunks", "windows", "binary_search"];

pub struct Uses {
    pub buffers: Vec<BufferUse>,
    pub scalars: Vec<(ScalarId, Ident)>,
}

pub struct BufferUse {
    pub buffer: BufferId,
    pub name: Ident,
    pub mode: Mode,
}

/// Where the code runs.
#[derive(Clone, Copy)]
pub enum Setting<'a> {
    /// For each work-item, whose index has this name.
    Parallel(&'a Ident),
    /// Once. It may assign this scalar.
    Serial(Option<ScalarId>),
}

/// Finds the uses in `code`, and rewrites own elements and lengths to the names they are bound to.
pub fn classify(
    code: &mut Expr,
    setting: Setting,
    scope: &Scope,
    program: &Program,
    errors: &mut Errors,
) -> Uses {
    classify_in(code, setting, false, scope, program, errors)
}

/// Like [`classify`]. Only if `is_role` may the code use `signals(buffer)`.
pub fn classify_in(
    code: &mut Expr,
    setting: Setting,
    is_role: bool,
    scope: &Scope,
    program: &Program,
    errors: &mut Errors,
) -> Uses {
    let mut scan = Scan {
        setting,
        is_role,
        scope,
        program,
        errors,
        locals: Vec::new(),
        sightings: Vec::new(),
        scalars: Vec::new(),
    };
    scan.visit_expr_mut(code);
    let Scan { sightings, scalars, .. } = scan;
    let mut buffers: Vec<BufferUse> = Vec::new();
    for sighting in &sightings {
        if buffers.iter().all(|known| known.buffer != sighting.buffer) {
            let all: Vec<_> =
                sightings.iter().filter(|other| other.buffer == sighting.buffer).collect();
            let mode = verdict(&all, setting, code, errors);
            buffers.push(BufferUse { buffer: sighting.buffer, name: sighting.name.clone(), mode });
        }
    }
    OwnElements(&buffers).visit_expr_mut(code);
    Uses { buffers, scalars }
}

struct Sighting {
    buffer: BufferId,
    name: Ident,
    tokens: TokenStream,
    own: bool,
    writes: bool,
    signals: bool,
    binding: Binding,
}

fn verdict(sightings: &[&Sighting], setting: Setting, code: &Expr, errors: &mut Errors) -> Mode {
    let Sighting { name, binding, .. } = sightings[0];
    let write = sightings.iter().find(|sighting| sighting.writes);
    let whole = sightings.iter().find(|sighting| !sighting.own);
    let Some(write) = write else {
        return if whole.is_some() { Mode::Gather } else { Mode::ReadOwn };
    };
    if !binding.mutable {
        binding.refuse_write(&write.tokens, errors);
    }
    if let Some(signal) = sightings.iter().find(|sighting| sighting.signals) {
        if let Some(plain) = sightings.iter().find(|sighting| !sighting.signals) {
            errors.at(&plain.tokens, format!("other roles may be changing `{name}`: use it only through `signals({name})` here"));
            errors.at(&signal.tokens, format!("`{name}` is shared here"));
        }
        return Mode::Signals;
    }
    let Setting::Parallel(index) = setting else {
        return Mode::UpdateAll;
    };
    if let Some(scatter) = sightings.iter().find(|sighting| sighting.writes && !sighting.own) {
        errors.at(&scatter.tokens, format!(
            "another work-item may own this part of `{name}`: a step writes only `{name}[{index}]`; have each item gather what it needs instead, or use `single_task`"
        ));
        errors.at(index, format!("each work-item owns the element of `{name}` at this index"));
    } else if let Some(gather) = whole {
        errors.at(&write.tokens, format!(
            "`{name}` is written in a step that also gathers from it, so work-items would race: split the step in two, writing a `temp` first and `{name}` second"
        ));
        errors.at(&gather.tokens, format!("`{name}` is gathered here"));
    }
    let own_element = |place: &Expr| matches!(place, Expr::Index(element) if bare_name(&element.expr) == Some(name));
    if overwrites_first(code, name, own_element) { Mode::OverwriteOwn } else { Mode::UpdateOwn }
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

/// Every token, with groups opened.
pub fn flatten(tokens: TokenStream) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(group) => flatten(group.stream()),
        leaf => vec![leaf],
    };
    tokens.into_iter().flat_map(open).collect()
}

pub fn assigned_place(expr: &mut Expr) -> Option<(&mut Expr, &mut Expr)> {
    use BinOp::*;
    match expr {
        Expr::Assign(assignment) => Some((&mut assignment.left, &mut assignment.right)),
        Expr::Binary(binary)
            if matches!(
                binary.op,
                AddAssign(_)
                    | SubAssign(_)
                    | MulAssign(_)
                    | DivAssign(_)
                    | RemAssign(_)
                    | BitXorAssign(_)
                    | BitAndAssign(_)
                    | BitOrAssign(_)
                    | ShlAssign(_)
                    | ShrAssign(_)
            ) =>
        {
            Some((&mut binary.left, &mut binary.right))
        }
        _ => None,
    }
}

struct Scan<'a> {
    setting: Setting<'a>,
    is_role: bool,
    scope: &'a Scope,
    program: &'a Program,
    errors: &'a mut Errors,
    /// Names that the code binds for itself, which hide the group's.
    locals: Vec<Ident>,
    sightings: Vec<Sighting>,
    scalars: Vec<(ScalarId, Ident)>,
}

impl Scan<'_> {
    fn binding(&self, name: &Ident) -> Option<Binding> {
        let is_index = matches!(self.setting, Setting::Parallel(index) if index == name);
        self.scope.find(name).filter(|_| !is_index && !self.locals.contains(name)).cloned()
    }

    fn buffer(&self, expr: &Expr) -> Option<(BufferId, Ident, Binding)> {
        let name = bare_name(expr)?;
        let binding = self.binding(name)?;
        match binding.meaning {
            Meaning::Buffer(buffer) => Some((buffer, name.clone(), binding)),
            Meaning::Scalar(_) => None,
        }
    }

    /// Records a use of `subject` if it is a buffer.
    fn sight(&mut self, subject: &Expr, tokens: impl ToTokens, own: bool, writes: bool) -> bool {
        let Some((buffer, name, binding)) = self.buffer(subject) else {
            return false;
        };
        self.sightings.push(Sighting {
            buffer,
            name,
            tokens: tokens.into_token_stream(),
            own,
            writes,
            signals: false,
            binding,
        });
        true
    }

    fn read_scalar(&mut self, name: &Ident) {
        if let Some(Binding { meaning: Meaning::Scalar(scalar), .. }) = self.binding(name) {
            self.bind_scalar(scalar, name.clone());
        }
    }

    fn bind_scalar(&mut self, scalar: ScalarId, name: Ident) {
        if self.scalars.iter().all(|(_, known)| *known != name) {
            self.scalars.push((scalar, name));
        }
    }

    /// Visits an expression that names memory, which is written if `writes`.
    fn place(&mut self, place: &mut Expr, writes: bool) {
        if self.sight(place, &*place, false, writes) {
            return;
        }
        match place {
            Expr::Index(element) => {
                let own = matches!(self.setting, Setting::Parallel(index) if bare_name(&element.index) == Some(index));
                if !self.sight(&element.expr, &*element, own, writes) {
                    self.place(&mut element.expr, writes);
                }
                self.visit_expr_mut(&mut element.index);
            }
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Paren(syn::ExprParen { expr: inner, .. })
            | Expr::Group(syn::ExprGroup { expr: inner, .. })
            | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: inner, .. }) => {
                self.place(inner, writes)
            }
            Expr::Tuple(tuple) if writes => {
                tuple.elems.iter_mut().for_each(|place| self.place(place, true))
            }
            _ => {
                if let Some(name) = bare_name(place).filter(|_| writes) {
                    self.check_assignment(name);
                }
                self.visit_expr_mut(place);
            }
        }
    }

    fn check_assignment(&mut self, name: &Ident) {
        let Some(Binding { meaning: Meaning::Scalar(scalar), name: declared, .. }) =
            self.binding(name)
        else {
            return;
        };
        match self.setting {
            Setting::Serial(Some(target)) if target == scalar => return,
            Setting::Serial(_) => self.errors.at(name, format!("`{name}` cannot be changed here: assign it in a statement of its own, such as `{name} = single_task(|| ..)`")),
            Setting::Parallel(_) => self.errors.at(name, format!("`{name}` is shared by every work-item, so changing it here would race: combine the items' values with `sum`, `min` or `max`")),
        }
        self.errors.at(&declared, format!("`{name}` is declared here"));
    }

    /// Rewrites `v.len()` and `v.is_empty()`, which look at no element.
    fn length(&mut self, call: &syn::ExprMethodCall) -> Option<Expr> {
        let (buffer, ..) = self.buffer(&call.receiver).filter(|_| call.args.is_empty())?;
        let len = self.program.buffers[buffer].len;
        let (name, span) = (local("length", len), generated(call.span()));
        let rewritten = match call.method.to_string().as_str() {
            "len" => syn::parse_quote!(#name),
            "is_empty" => Expr::Verbatim(quote_spanned!(span=> (#name == 0))),
            _ => return None,
        };
        self.bind_scalar(len, name);
        Some(rewritten)
    }

    /// Rewrites `signals(v)` to `v`, which is then bound to them.
    fn signals(&mut self, call: &syn::ExprCall) -> Option<Expr> {
        let buffer = call.args.first().filter(|_| {
            call.args.len() == 1 && bare_name(&call.func).is_some_and(|word| word == "signals")
        })?;
        let name = super::steps::operand_name(buffer)?;
        let buffer = syn::parse_quote!(#name);
        self.sight(&buffer, call, false, true).then_some(())?;
        self.sightings.last_mut()?.signals = true;
        if !self.is_role {
            self.errors.at(call, format!("waiting on `{name}` could hang here, since whatever sets it may not be running: make both sides roles of one `concurrent` step"));
        }
        Some(buffer)
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.locals.len();
        visit(self);
        self.locals.truncate(outer);
    }
}

impl VisitMut for Scan<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some((place, value)) = assigned_place(expr) {
            self.place(place, true);
            return self.visit_expr_mut(value);
        }
        // A task that hands on a whole mutable buffer may be writing it.
        let may_write = matches!(self.setting, Setting::Serial(_))
            && self.buffer(expr).is_some_and(|(.., binding)| binding.mutable);
        if self.sight(expr, &*expr, false, may_write) {
            return;
        }
        match expr {
            Expr::Path(_) => bare_name(expr).into_iter().for_each(|name| self.read_scalar(name)),
            Expr::Index(element) => {
                // A method of a subslice, such as `v[1..].fill(0)`, may write as well.
                let writes = matches!(self.setting, Setting::Serial(_))
                    && matches!(*element.index, Expr::Range(_))
                    && self.buffer(&element.expr).is_some_and(|(.., binding)| binding.mutable);
                self.place(expr, writes);
            }
            Expr::Reference(reference) => {
                self.place(&mut reference.expr, reference.mutability.is_some())
            }
            Expr::Call(call) if let Some(signals) = self.signals(call) => *expr = signals,
            Expr::MethodCall(call) if let Some(length) = self.length(call) => *expr = length,
            Expr::MethodCall(call)
                if READING_METHODS.iter().any(|method| call.method == method) =>
            {
                self.place(&mut call.receiver, false);
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
            Expr::ForLoop(each) => {
                self.visit_expr_mut(&mut each.expr);
                self.scoped(|scan| {
                    scan.visit_pat_mut(&mut each.pat);
                    scan.visit_block_mut(&mut each.body);
                });
            }
            Expr::Let(test) => {
                self.visit_expr_mut(&mut test.expr);
                self.visit_pat_mut(&mut test.pat);
            }
            Expr::If(branch) => {
                self.scoped(|scan| {
                    scan.visit_expr_mut(&mut branch.cond);
                    scan.visit_block_mut(&mut branch.then_branch);
                });
                branch
                    .else_branch
                    .iter_mut()
                    .for_each(|(_, otherwise)| self.visit_expr_mut(otherwise));
            }
            Expr::Closure(_) | Expr::While(_) => {
                self.scoped(|scan| visit_mut::visit_expr_mut(scan, expr))
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|scan| visit_mut::visit_block_mut(scan, block));
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|scan| visit_mut::visit_arm_mut(scan, arm));
    }

    fn visit_local_mut(&mut self, statement: &mut syn::Local) {
        statement.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        self.visit_pat_mut(&mut statement.pat);
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut syn::PatIdent) {
        let name = &pattern.ident;
        if let Setting::Parallel(index) = self.setting
            && name == index
        {
            self.errors.at(name, format!("`{name}` is the step's index, which decides the elements that an item owns: give this variable another name"));
            self.errors.at(index, format!("the index `{name}` is declared here"));
        } else if let Some(Binding { meaning: Meaning::Buffer(_), name: declared, .. }) =
            self.binding(name)
        {
            self.errors.at(
                name,
                format!("`{name}` is one of the group's buffers: give this variable another name"),
            );
            self.errors.at(&declared, format!("the buffer `{name}` is declared here"));
        }
        self.locals.push(name.clone());
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    /// Items cannot see the group's names.
    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        let understood = visit_arguments(self, call);
        for token in flatten(call.tokens.clone()) {
            match token {
                TokenTree::Ident(name) if !understood => self.read_scalar(&name),
                TokenTree::Literal(literal) => {
                    let text = literal.to_string();
                    let captures =
                        text.split('{').skip(1).filter_map(|rest| rest.split(['}', ':']).next());
                    for mut name in captures.filter_map(|name| syn::parse_str::<Ident>(name).ok()) {
                        name.set_span(literal.span());
                        self.read_scalar(&name);
                    }
                }
                _ => {}
            }
        }
    }
}

/// Visits a macro's arguments if they are expressions, as those of `assert!` are.
fn visit_arguments(visitor: &mut impl VisitMut, call: &mut syn::Macro) -> bool {
    let Ok(mut arguments) = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
    else {
        return false;
    };
    arguments.iter_mut().for_each(|argument| visitor.visit_expr_mut(argument));
    call.tokens = arguments.into_token_stream();
    true
}

/// A span that points at the user's code, but that lints know to be generated.
pub fn generated(at: Span) -> Span {
    Span::mixed_site().located_at(at)
}

/// Rewrites `v[i]` to `*v` where `v` is bound to the item's own element.
struct OwnElements<'a>(&'a [BufferUse]);

impl VisitMut for OwnElements<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Expr::Index(element) = expr
            && let Some(name) = bare_name(&element.expr)
            && self.0.iter().any(|used| used.name == *name && used.mode.is_own())
        {
            *expr = Expr::Verbatim(quote_spanned!(generated(name.span())=> (*#name)));
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_macro_mut(&mut self, call: &mut syn::Macro) {
        visit_arguments(self, call);
    }
}
