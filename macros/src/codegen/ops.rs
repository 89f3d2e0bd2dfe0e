//! The pieces that stages, the prelude and the resident kernel are all made of.
//!
//! Each arm keeps what it works on in locals: `scalar_3` is a scalar's value, `address_2` a
//! buffer's address, and inside a sweep `own_2` the item's element.

use std::collections::BTreeSet;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::Type;

use super::Expansion;
use super::layout::as_arg;
use crate::ir::{
    Action, BufferId, Cut, Guard, Mode, Origin, Place, Presumption, Program, Reduction, ScalarId,
    Shape, Step,
};
use crate::passes::{Column, Stage};
use crate::syntax::local;

/// The scalars and buffers that some steps use.
#[derive(Default)]
pub struct Needs {
    pub scalars: BTreeSet<ScalarId>,
    pub buffers: BTreeSet<BufferId>,
    /// The scalars that a step which may look at elements reads. At submit there are none to look at.
    viewed: BTreeSet<ScalarId>,
}

impl Needs {
    pub fn of<'a>(program: &Program, steps: impl IntoIterator<Item = &'a Step>) -> Self {
        let mut needs = Self::default();
        for step in steps {
            needs.scalars.extend(step.values().chain(step.writes));
            needs.scalars.extend(step.presumes.iter().map(|it| it.guard().flag));
            needs.viewed.extend(
                step.reads
                    .iter()
                    .chain(&step.also_reads)
                    .filter(|_| !matches!(step.shape, Shape::Scalar | Shape::Foreign)),
            );
            step.accesses.iter().for_each(|access| needs.add_buffer(program, access.buffer));
        }
        needs
    }

    pub fn add_buffer(&mut self, program: &Program, buffer: BufferId) {
        self.buffers.insert(program.root(buffer));
        for buffer in program.lineage(buffer) {
            self.scalars.extend([program.buffers[buffer].len, program.buffers[buffer].shape]);
            if let Some(Cut::Slice(start)) = program.part(buffer).map(|part| part.cut) {
                self.scalars.extend(start);
            }
        }
    }

    pub fn add_shadows(&mut self, program: &Program, stage: &Stage) {
        for buffer in &stage.renamed {
            self.buffers.extend([*buffer, shadow(program, *buffer)]);
        }
    }
}

pub fn shadow(program: &Program, buffer: BufferId) -> BufferId {
    program.with_origin(Origin::Shadow(buffer)).expect("a renamed buffer has a shadow")
}

pub fn scalar(id: ScalarId) -> Ident {
    local("scalar", id)
}

pub fn address(buffer: BufferId) -> Ident {
    local("address", buffer)
}

/// `a && !b && true`
pub fn condition(guards: &[Guard]) -> TokenStream {
    let tests = guards.iter().map(|guard| {
        let (flag, not) = (scalar(guard.flag), (!guard.wanted).then(|| quote!(!)));
        quote!(#not #flag)
    });
    quote!(#(#tests &&)* true)
}

/// The same for what a step presumes.
pub fn presumed(presumes: impl IntoIterator<Item = Presumption>) -> TokenStream {
    let tests = presumes.into_iter().map(|presumption| {
        let Guard { flag, wanted } = presumption.guard();
        let number = scalar(flag);
        quote!((#number != 0) == #wanted)
    });
    quote!(#(#tests &&)* true)
}

/// Whether a stage runs `step`, given these of its guards. A stage may start its loads before it
/// sees a fault, so it must keep out of a section whose lengths and memory nobody has vouched for.
pub fn runs(step: &Step, guards: &[Guard]) -> TokenStream {
    let touches_memory = |_: &Presumption| step.shape != Shape::Scalar;
    let sections = step.presumes.iter().copied().filter(|it| it.section().is_some());
    let (guards, sections) = (condition(guards), presumed(sections.filter(touches_memory)));
    quote!(#guards && #sections)
}

pub fn exchange(first: &Ident, second: &Ident) -> TokenStream {
    quote!((#first, #second) = (#second, #first);)
}

/// `(first, (second, ()))`, as an expression or a pattern.
pub fn list(parts: impl DoubleEndedIterator<Item = TokenStream>) -> TokenStream {
    parts.rfold(quote!(()), |rest, part| quote!((#part, #rest)))
}

impl Expansion<'_> {
    pub fn program(&self) -> &Program {
        &self.schedule.program
    }

    pub fn steps<'s>(
        &'s self,
        ids: &'s [usize],
    ) -> impl DoubleEndedIterator<Item = &'s Step> + Clone {
        ids.iter().map(|id| &self.program().steps[*id])
    }

    pub fn element(&self, buffer: BufferId) -> &Type {
        match self.program().buffers[buffer].origin {
            Origin::Shadow(of) | Origin::Spare(of) | Origin::Home(of) => self.element(of),
            Origin::Argument | Origin::Temporary | Origin::Part(_) => &self.source.elements[buffer],
        }
    }

    fn parameter(&self, buffer: BufferId) -> TokenStream {
        let cx = &self.cx;
        match self.layout.buffer_index[buffer] {
            Some(index) => quote!(#cx.arguments.skip(#index, 0).buffer()),
            None => quote!(__warpweft::abi::RawBuffer::default()),
        }
    }

    /// The address that `buffer` has when the group starts.
    pub fn home(&self, buffer: BufferId) -> TokenStream {
        let parameter = self.parameter(buffer);
        quote!(#parameter.address)
    }

    /// Declares the locals for `needs`. Without `from_frame`, they get the values they start with.
    pub fn fetch(&self, needs: &Needs, from_frame: bool) -> TokenStream {
        let cx = &self.cx;
        let scalars = needs.scalars.iter().map(|&id| {
            let (name, var, slot) = (scalar(id), local("var", id), self.layout.scalar_slot[id]);
            match self.program().scalars[id].place {
                Place::Length(buffer) => {
                    let parameter = self.parameter(buffer);
                    quote!(let #name = #parameter.len;)
                }
                Place::Argument => {
                    let (ty, number, [buffers, slots]) = self.layout.value(id);
                    let (arg, shape) = (as_arg(ty), local("shape", id));
                    let at = quote!(#cx.arguments.skip(#buffers, #slots));
                    let read = |method: TokenStream| match (self.is_linkable(number), number as u32)
                    {
                        (true, bit) => {
                            let read = quote!(#[inline(always)] |at| #arg::#method(at));
                            quote!(#at.or_linked::<#ty, _>(#cx, #bit, #read))
                        }
                        (false, _) => quote!(#arg::#method(&mut #at)),
                    };
                    let (view, shaped) = (read(quote!(view)), read(quote!(shape)));
                    let view = needs.viewed.contains(&id).then(|| quote!(let #name = #view;));
                    quote!(let #shape = #shaped; #view)
                }
                Place::Host => quote!(let mut #name = #var.typed(#cx.arguments.slot(#slot).get());),
                Place::Device if from_frame => quote!(let mut #name = #var.typed(#cx.load(#slot));),
                Place::Device => quote!(let mut #name = #var.zero();),
            }
        });
        let buffers = needs.buffers.iter().map(|&buffer| {
            let program = self.program();
            // A stage moves a pair back only once the runtime has traded its addresses.
            let now = match program.buffers[buffer].origin {
                Origin::Home(argument)
                    if from_frame && let Some(pair) = program.pair_of(argument) =>
                {
                    program.pairs[pair][usize::from(program.pairs[pair][0] == argument)]
                }
                _ => buffer,
            };
            let (name, home) = (address(buffer), self.home(now));
            let moved = self.layout.address_slot[buffer]
                .filter(|_| from_frame)
                .map(|slot| quote!(^ #cx.load::<usize>(#slot)));
            quote!(let mut #name = #home #moved;)
        });
        quote!(#(#scalars)* #(#buffers)*)
    }

    /// Writes a scalar's local to its slot.
    pub fn store(&self, id: ScalarId) -> TokenStream {
        let (cx, name, slot) = (&self.cx, scalar(id), self.layout.scalar_slot[id]);
        quote!(#cx.store(#slot, #name);)
    }

    pub fn pointer(&self, buffer: BufferId) -> TokenStream {
        if let Some(part) = self.program().part(buffer) {
            let start = if let Cut::Slice(start) = part.cut { start } else { None };
            let (whole, start) = (self.pointer(part.whole), start.map(scalar).into_iter());
            return quote!(#whole #(.add(#start))*);
        }
        let (element, address) = (self.element(buffer), address(buffer));
        match self.program().buffers[buffer].origin == Origin::Argument
            && !self.program().is_written(buffer)
        {
            true => {
                let (cx, len) = (&self.cx, scalar(self.program().buffers[buffer].len));
                quote!(#cx.input::<#element>(#address, #len).cast_mut())
            }
            false => quote!(__warpweft::Context::mutable::<#element>(#address)),
        }
    }

    /// All of a buffer as a closure takes it: a slice, or else the pointer that it makes a view from.
    pub fn slice(&self, buffer: BufferId, mode: Mode) -> TokenStream {
        let (pointer, len) = (self.pointer(buffer), scalar(self.program().buffers[buffer].len));
        match mode.writes() {
            _ if mode == Mode::Scatter || !self.program().is_slice(buffer) => pointer,
            true => quote!(::core::slice::from_raw_parts_mut(#pointer, #len)),
            false => quote!(::core::slice::from_raw_parts(#pointer, #len)),
        }
    }

    /// Calls the closure of `step`.
    pub fn call(&self, step: &Step, code: usize) -> TokenStream {
        let index = step.range().map(|_| local("index", 0)).into_iter();
        let buffers = step.closure_accesses().iter().map(|access| {
            let (own, whole) = (local("own", access.buffer), local("whole", access.buffer));
            match access.mode {
                _ if matches!(step.action, Action::Bind(_)) => self.passed(*access),
                _ if step.shape == Shape::Foreign => self.pointer(access.buffer),
                Mode::ReadOwn => quote!(&*#own),
                Mode::UpdateOwn | Mode::OverwriteOwn => quote!(&mut *#own),
                Mode::Gather | Mode::Scatter if step.range().is_some() => quote!(#whole),
                Mode::Signals => {
                    let (cx, pointer, len) = (
                        &self.cx,
                        self.pointer(access.buffer),
                        scalar(self.program().buffers[access.buffer].len),
                    );
                    quote!(::warpweft::Signals::new(#pointer, #len, #cx))
                }
                Mode::Gather | Mode::Scatter | Mode::UpdateAll => {
                    self.slice(access.buffer, access.mode)
                }
            }
        });
        let scalars =
            step.reads.iter().map(|&id| match (step.shape, self.program().scalars[id].place) {
                _ if self.source.list(id).is_some() => {
                    let list = local("shape", id);
                    quote!(__warpweft::listed(#list))
                }
                _ if self.source.handle(id).is_some() => {
                    let handle = local("shape", id);
                    quote!(__warpweft::Held::new(#handle))
                }
                (Shape::Scalar | Shape::Foreign, Place::Argument) => {
                    local("shape", id).into_token_stream()
                }
                _ => scalar(id).into_token_stream(),
            });
        let (code, team) =
            (local("code", code), matches!(step.action, Action::Team { .. }).then(team_parameters));
        quote!(#code(#(#index,)* #(#buffers,)* #(#scalars,)* #team))
    }

    /// A step that runs once, without its guards.
    pub fn serial(&self, step: &Step) -> TokenStream {
        let value = match step.action {
            Action::Call(code) | Action::Bind(code) | Action::Count(code) => self.call(step, code),
            Action::Set(value) => quote!(#value),
            Action::Enter(wanted) => {
                let (cx, [flag, failure]) = (&self.cx, [0, 1].map(|it| scalar(step.reads[it])));
                quote!({
                    if #flag == #wanted && #failure != 0 { __warpweft::raise(#cx, #failure) }
                    #flag
                })
            }
            Action::Returned(position) => {
                let (cx, returned) = (&self.cx, scalar(step.reads[0]));
                quote!(#cx.load_linked(#returned.0[#position] as usize))
            }
            Action::Start | Action::Run => unreachable!("the runtime's own"),
            Action::Swap => {
                return exchange(
                    &address(step.accesses[0].buffer),
                    &address(step.accesses[1].buffer),
                );
            }
            Action::Moved => {
                let (now, home): (Vec<_>, Vec<_>) = step
                    .accesses
                    .iter()
                    .map(|access| (address(access.buffer), self.home(access.buffer)))
                    .unzip();
                quote!(#(#now != #home)||*)
            }
            Action::Uncovered => {
                let (range, len) = (scalar(step.reads[0]), scalar(step.reads[1]));
                quote!(if #range == #len { 0 } else { #len })
            }
            Action::Play(roles) => return self.play(step, &self.program().roles[roles]),
            Action::Reduce(..)
            | Action::Team { .. }
            | Action::Scan(..)
            | Action::Zero
            | Action::Exchange
            | Action::Copy => unreachable!("a parallel action"),
        };
        let target = step.writes.map(scalar).into_iter();
        quote!(#(#target =)* #value;)
    }

    /// Numbers the roles in order, and gives each number to the one that it falls in.
    fn play(&self, step: &Step, roles: &[Step]) -> TokenStream {
        let (cx, index, total) =
            (&self.cx, local("index", 0), step.reads.last().copied().map(scalar));
        let roles = roles.iter().map(|role| {
            let count = role.range().map_or(quote!(1), |count| scalar(count).into_token_stream());
            let views = role.accesses.iter().filter(|_| role.range().is_some()).map(|access| {
                let (own, whole, pointer) = (local("own", access.buffer), local("whole", access.buffer), self.pointer(access.buffer));
                let slice = self.slice(access.buffer, access.mode);
                match access.mode {
                    Mode::Gather | Mode::Scatter => quote!(let #whole = #slice;),
                    _ => quote!(let #own = #pointer.wrapping_add(#index);),
                }
            });
            let call = self.per_item(role);
            quote!(if #index < #count { #(#views)* return #cx.play(#index, #[inline(always)] || { #call }); } #index -= #count;)
        });
        quote!(#cx.together(#total, #[inline(always)] |mut #index| { #(#roles)* });)
    }

    pub fn guarded_serial(&self, step: &Step) -> TokenStream {
        let (condition, code) = (runs(step, &step.guards), self.serial(step));
        quote!(if #condition { #code })
    }

    /// What one item does for `step`.
    pub fn per_item(&self, step: &Step) -> TokenStream {
        let own = |access: &crate::ir::Access| local("own", access.buffer);
        match step.action {
            Action::Call(code) => {
                let call = self.call(step, code);
                quote!(#call;)
            }
            Action::Reduce(code, reduction) => {
                let (call, total, operator) =
                    (self.call(step, code), total(step), operator(reduction));
                quote!(*#total = __warpweft::Accumulator::combine(*#total, #operator(#call));)
            }
            Action::Zero => {
                let element = own(&step.accesses[0]);
                quote!(*#element = __warpweft::zeroed();)
            }
            Action::Exchange => {
                let [first, second] = [0, 1].map(|side| own(&step.accesses[side]));
                quote!(::core::mem::swap(#first, #second);)
            }
            Action::Copy => {
                let (from, to) = step.accesses.split_at(step.accesses.len() / 2);
                let (from, to) = (from.iter().map(own), to.iter().map(own));
                quote!(#(*#to = *#from;)*)
            }
            _ => unreachable!("a serial action"),
        }
    }

    /// The state of the stage's reductions before any item.
    pub fn identity(&self, stage: &Stage) -> TokenStream {
        list(self.steps(&stage.parallel).filter_map(|step| match (step.action, step.writes) {
            (Action::Reduce(_, reduction), Some(result)) => {
                let (var, operator) = (local("var", result), operator(reduction));
                Some(quote!(#var.identity(#operator)))
            }
            _ => None,
        }))
    }

    /// Assigns the results of the stage's reductions from `totals`, and flips its renamed buffers.
    pub fn conclude(&self, stage: &Stage, totals: &TokenStream) -> TokenStream {
        let reductions = || self.steps(&stage.parallel).filter(|step| step.is_reduction());
        let (pattern, parts) = (self.totals_pattern(stage), reductions().map(total));
        let results = reductions().filter_map(|step| step.writes).map(scalar);
        let flips = stage
            .renamed
            .iter()
            .map(|buffer| exchange(&address(*buffer), &address(shadow(self.program(), *buffer))));
        quote!(let #pattern = #totals; #(#results = #parts.0;)* #(#flips)*)
    }

    pub fn totals_pattern(&self, stage: &Stage) -> TokenStream {
        list(
            self.steps(&stage.parallel)
                .filter(|step| step.is_reduction())
                .map(total)
                .map(|total| quote!(#total)),
        )
    }

    /// With `spare`, the column is stored there.
    pub fn column(&self, stage: &Stage, column: &Column, spare: Option<BufferId>) -> TokenStream {
        let Column { buffer, load, store, .. } = *column;
        let target = if stage.renamed.contains(&buffer) {
            shadow(self.program(), buffer)
        } else {
            spare.unwrap_or(buffer)
        };
        let (element, from, to) =
            (self.element(buffer), self.pointer(buffer), self.pointer(target));
        quote!(__warpweft::Column::<#element, #load, #store>::new(#from, #to))
    }
}

/// What a team's closure gets after the scalars.
pub fn team_parameters() -> TokenStream {
    let (team, arena) = (local("team", 0), local("arena", 0));
    quote!(#team, #arena)
}

fn total(step: &Step) -> Ident {
    local("total", step.writes.expect("a reduction has a result"))
}

fn operator(reduction: Reduction) -> TokenStream {
    match reduction {
        Reduction::Sum => quote!(__warpweft::Sum),
        Reduction::Min => quote!(__warpweft::Min),
        Reduction::Max => quote!(__warpweft::Max),
        Reduction::Combined => quote!(__warpweft::Combined),
    }
}
