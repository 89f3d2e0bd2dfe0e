//! The pieces that stages, the prelude and the resident kernel are all made of.
//!
//! Each arm keeps what it works on in locals: `scalar_3` is a scalar's value, `address_2` a
//! buffer's address, and inside a sweep `own_2` the item's element.

use std::collections::BTreeSet;

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::Type;

use super::Expansion;
use super::layout::as_arg;
use crate::graph::{
    Action, BufferId, Column, Guard, Mode, Origin, Place, Program, Reduction, ScalarId, Shape,
    Stage, Step,
};
use crate::group::local;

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
            needs.scalars.extend(step.inputs().chain(step.writes));
            needs.viewed.extend(step.reads.iter().filter(|_| step.shape != Shape::Scalar));
            step.accesses.iter().for_each(|access| needs.add_buffer(program, access.buffer));
        }
        needs
    }

    pub fn add_buffer(&mut self, program: &Program, buffer: BufferId) {
        self.buffers.insert(buffer);
        self.scalars.insert(program.buffers[buffer].len);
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

pub fn exchange(first: &Ident, second: &Ident) -> TokenStream {
    quote!((#first, #second) = (#second, #first);)
}

/// `(first, (second, ()))`, as an expression or a pattern.
fn list(parts: impl DoubleEndedIterator<Item = TokenStream>) -> TokenStream {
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
            Origin::Argument | Origin::Temporary => &self.source.elements[buffer],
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
                    let (ty, [buffers, slots]) = self.layout.value(id);
                    let (arg, shape, at) = (
                        as_arg(ty),
                        local("shape", id),
                        quote!(&mut #cx.arguments.skip(#buffers, #slots)),
                    );
                    let view =
                        needs.viewed.contains(&id).then(|| quote!(let #name = #arg::view(#at);));
                    quote!(let #shape = #arg::shape(#at); #view)
                }
                Place::Host => quote!(let mut #name = #var.typed(#cx.arguments.slot(#slot).get());),
                Place::Device if from_frame => quote!(let mut #name = #var.typed(#cx.load(#slot));),
                Place::Device => quote!(let mut #name = #var.zero();),
            }
        });
        let buffers = needs.buffers.iter().map(|&buffer| {
            let (name, home) = (address(buffer), self.home(buffer));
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
        let (element, address) = (self.element(buffer), address(buffer));
        match self.program().buffers[buffer].origin == Origin::Argument
            && !self.program().is_written(buffer)
        {
            true => {
                let len = scalar(self.program().buffers[buffer].len);
                quote!(__warpweft::Context::constant::<#element>(#address, #len).cast_mut())
            }
            false => quote!(__warpweft::Context::mutable::<#element>(#address)),
        }
    }

    fn slice(&self, buffer: BufferId, mode: Mode) -> TokenStream {
        let (pointer, len) = (self.pointer(buffer), scalar(self.program().buffers[buffer].len));
        match mode.writes() {
            true => quote!(::core::slice::from_raw_parts_mut(#pointer, #len)),
            false => quote!(::core::slice::from_raw_parts(#pointer, #len)),
        }
    }

    /// Calls the closure of `step`.
    fn call(&self, step: &Step, code: usize) -> TokenStream {
        let index = step.range().map(|_| local("index", 0)).into_iter();
        let buffers = step.accesses.iter().map(|access| {
            let (own, whole) = (local("own", access.buffer), local("whole", access.buffer));
            match access.mode {
                Mode::ReadOwn => quote!(&*#own),
                Mode::UpdateOwn | Mode::OverwriteOwn => quote!(&mut *#own),
                Mode::Gather if step.range().is_some() => quote!(#whole),
                Mode::Signals => {
                    let (cx, pointer, len) = (
                        &self.cx,
                        self.pointer(access.buffer),
                        scalar(self.program().buffers[access.buffer].len),
                    );
                    quote!(::warpweft::Signals::new(#pointer, #len, #cx))
                }
                Mode::Gather | Mode::UpdateAll => self.slice(access.buffer, access.mode),
            }
        });
        let scalars =
            step.reads.iter().map(|&id| match (step.shape, self.program().scalars[id].place) {
                (Shape::Scalar, Place::Argument) => local("shape", id),
                _ => scalar(id),
            });
        let code = local("code", code);
        quote!(#code(#(#index,)* #(#buffers,)* #(#scalars,)*))
    }

    /// A step that runs once, without its guards.
    pub fn serial(&self, step: &Step) -> TokenStream {
        let value = match step.action {
            Action::Call(code) => self.call(step, code),
            Action::Set(value) => quote!(#value),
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
            Action::Reduce(..) | Action::Zero | Action::Copy => unreachable!("a parallel action"),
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
                let slice = self.slice(access.buffer, Mode::Gather);
                match access.mode {
                    Mode::Gather => quote!(let #whole = #slice;),
                    _ => quote!(let #own = #pointer.wrapping_add(#index);),
                }
            });
            let call = self.per_item(role);
            quote!(if #index < #count { #(#views)* return #cx.play(#index, #[inline(always)] || { #call }); } #index -= #count;)
        });
        quote!(#cx.together(#total, #[inline(always)] |mut #index| { #(#roles)* });)
    }

    pub fn guarded_serial(&self, step: &Step) -> TokenStream {
        let (condition, code) = (condition(&step.guards), self.serial(step));
        quote!(if #condition { #code })
    }

    /// What one item does for `step`.
    fn per_item(&self, step: &Step) -> TokenStream {
        let own = |access: &crate::graph::Access| local("own", access.buffer);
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

    fn totals_pattern(&self, stage: &Stage) -> TokenStream {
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

    /// An expression that runs the stage's parallel steps through `sweep` and gives this thread's totals.
    pub fn sweep(
        &self,
        stage: &Stage,
        sweep: TokenStream,
        column: impl Fn(&Column) -> TokenStream,
    ) -> TokenStream {
        let steps = self.steps(&stage.parallel);
        let range = steps.clone().find_map(Step::range).map(scalar);
        let accesses = steps.clone().flat_map(|step| &step.accesses);
        let gathered: BTreeSet<_> = accesses
            .filter(|access| access.mode == Mode::Gather)
            .map(|access| access.buffer)
            .collect();
        let slices = gathered.into_iter().map(|buffer| {
            let (whole, slice) = (local("whole", buffer), self.slice(buffer, Mode::Gather));
            quote!(let #whole = #slice;)
        });
        let checks = stage.parallel.iter().map(|step| self.length_checks(*step));
        let columns = list(stage.columns.iter().map(column));
        let row = list(
            stage.columns.iter().map(|column| local("own", column.buffer)).map(|own| quote!(#own)),
        );
        let (index, totals, identity) =
            (local("index", 0), self.totals_pattern(stage), self.identity(stage));
        let items = steps.map(|step| self.per_item(step));
        quote!({
            #(#checks)*
            #(#slices)*
            #sweep(#range, #columns, #identity, #[inline(always)] move |#index, #row, #totals| { #(#items)* })
        })
    }

    fn length_checks(&self, id: usize) -> TokenStream {
        let step = &self.program().steps[id];
        let range = step.range().filter(|_| step.checks_lengths).map(scalar);
        let own = step.accesses.iter().filter(|access| range.is_some() && access.mode.is_own());
        own.map(|access| {
            let buffer = &self.program().buffers[access.buffer];
            let (len, message) = (
                scalar(buffer.len),
                format!("the step has more items than `{}` has elements", buffer.name),
            );
            quote_spanned!(self.source.spans[id]=> if #range > #len { ::core::panic!(#message) })
        })
        .collect()
    }
}

fn total(step: &Step) -> Ident {
    local("total", step.writes.expect("a reduction has a result"))
}

fn operator(reduction: Reduction) -> TokenStream {
    match reduction {
        Reduction::Sum => quote!(__warpweft::Sum),
        Reduction::Min => quote!(__warpweft::Min),
        Reduction::Max => quote!(__warpweft::Max),
    }
}
