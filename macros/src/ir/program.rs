//! A group before scheduling.

use super::{Action, Part, Space, Step};

const ALIAS: &str = "__scalar_";

pub type BufferId = usize;
pub type ScalarId = usize;
pub type StepId = usize;
pub type SpaceId = usize;
/// A closure that holds the user's code.
pub type CodeId = usize;

#[derive(Clone, Default)]
pub struct Program {
    pub buffers: Vec<Buffer>,
    pub scalars: Vec<Scalar>,
    /// The value arguments that may be structs of buffers.
    pub structs: Vec<ScalarId>,
    pub spaces: Vec<Space>,
    pub steps: Vec<Step>,
    /// Steps that depend on the arguments alone, run once at submit.
    pub prelude: Vec<Step>,
    /// The roles of each concurrent step, as parallel steps and tasks. The step itself has all
    /// their accesses and reads.
    pub roles: Vec<Vec<Step>>,
    /// The call steps, each with the prelude step that binds its arguments.
    pub calls: Vec<CallStep>,
    /// Pairs of buffers that trade memory only as the arguments decide. The runtime follows that, and
    /// gives each stage the addresses that hold by then.
    pub pairs: Vec<[BufferId; 2]>,
    pub body: Vec<Item>,
    pub results: Vec<ScalarId>,
}

/// Runs other groups, one after another.
#[derive(Clone)]
pub struct CallStep {
    pub step: StepId,
    /// Each `run` in it.
    pub sites: Vec<CallSite>,
}

#[derive(Clone)]
pub struct CallSite {
    /// Which of the groups that this one calls, or `None` for this one itself.
    pub callee: Option<usize>,
    /// The arguments that the device computes, by their position.
    pub links: Vec<(usize, ScalarId)>,
}

#[derive(Clone)]
pub enum Item {
    Step(StepId),
    Loop { control: Control, body: Vec<Item> },
}

#[derive(Clone, Copy)]
pub struct Control {
    /// The loop goes on while this is not zero. It guards every step of the body, unless `counted`.
    pub flag: ScalarId,
    /// The most trips, where that is known at submit.
    pub trips: Option<ScalarId>,
    /// The loop makes exactly those trips, and whatever runs it counts `flag` down.
    pub counted: bool,
}

#[derive(Clone)]
pub struct Buffer {
    pub name: String,
    /// Always known at submit.
    pub len: ScalarId,
    /// Likewise. With one axis it is `len`.
    pub shape: ScalarId,
    pub rank: usize,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Argument,
    Temporary,
    /// Where a renamed buffer is written.
    Shadow(BufferId),
    /// Like a shadow, but only the resident kernel uses it.
    Spare(BufferId),
    /// The memory that an argument came with, whichever name has it by now.
    Home(BufferId),
    Part(Part),
}

#[derive(Clone)]
pub struct Scalar {
    pub name: String,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// The length of a buffer argument.
    Length(BufferId),
    /// A value argument, which may be a struct of read-only buffers.
    Argument,
    /// Computed by the prelude.
    Host,
    Device,
}

impl Item {
    pub fn without(items: &[Self], steps: &[StepId]) -> Vec<Self> {
        let keep = |item: &Self| match item {
            Self::Step(step) => (!steps.contains(step)).then_some(Self::Step(*step)),
            Self::Loop { control, body } => {
                let body = Self::without(body, steps);
                (!body.is_empty()).then_some(Self::Loop { control: *control, body })
            }
        };
        items.iter().filter_map(keep).collect()
    }

    /// The steps of this item, nested ones included, in order.
    pub fn steps(&self) -> Vec<StepId> {
        match self {
            Self::Step(step) => vec![*step],
            Self::Loop { body, .. } => body.iter().flat_map(Self::steps).collect(),
        }
    }
}

impl Program {
    /// What generated code calls a scalar.
    pub fn alias(scalar: ScalarId) -> String {
        format!("{ALIAS}{scalar}")
    }

    /// `text` with each alias in the user's own words, and without the library's paths.
    pub fn shown(&self, text: &str) -> String {
        let mut parts = text.split(ALIAS);
        let first = parts.next().unwrap_or_default().to_owned();
        let named = parts.fold(first, |shown, part| {
            let (number, rest) =
                part.split_at(part.find(|it: char| !it.is_ascii_digit()).unwrap_or(part.len()));
            let scalar = number.parse().ok().and_then(|id: ScalarId| self.scalars.get(id));
            // A name can be made only of earlier ones.
            shown
                + &scalar.map_or_default(|it| {
                    self.shown(&it.name.replace(&format!("{ALIAS}{number}"), ""))
                })
                + rest
        });
        named
            .replace(" :: ", "::")
            .replace(":: warpweft", "::warpweft")
            .replace("::warpweft::__private::", "")
    }

    pub fn add_scalar(&mut self, name: impl Into<String>, place: Place) -> ScalarId {
        self.scalars.push(Scalar { name: name.into(), place });
        self.scalars.len() - 1
    }

    pub fn add_buffer(
        &mut self,
        name: impl Into<String>,
        len: ScalarId,
        origin: Origin,
    ) -> BufferId {
        self.buffers.push(Buffer { name: name.into(), len, shape: len, rank: 1, origin });
        self.buffers.len() - 1
    }

    /// Adds a buffer with the shape of `like`.
    pub fn add_like(
        &mut self,
        name: impl Into<String>,
        like: BufferId,
        origin: Origin,
    ) -> BufferId {
        self.buffers.push(Buffer { name: name.into(), origin, ..self.buffers[like] });
        self.buffers.len() - 1
    }

    pub fn add_step(&mut self, step: Step) -> StepId {
        self.steps.push(step);
        self.steps.len() - 1
    }

    pub fn known_at_submit(&self, scalar: ScalarId) -> bool {
        self.scalars[scalar].place != Place::Device
    }

    pub fn with_origin(&self, origin: Origin) -> Option<BufferId> {
        self.buffers.iter().position(|buffer| buffer.origin == origin)
    }

    /// For each buffer, the lowest-numbered one that it can share memory with through swaps,
    /// shadows, homes and parts.
    pub fn families(&self) -> Vec<BufferId> {
        let swaps = self.steps.iter().filter(|step| step.action == Action::Swap);
        let swapped = swaps.map(|step| (step.accesses[0].buffer, step.accesses[1].buffer));
        let derived =
            self.buffers.iter().enumerate().filter_map(|(id, buffer)| match buffer.origin {
                Origin::Shadow(of) | Origin::Home(of) | Origin::Part(Part { whole: of, .. }) => {
                    Some((id, of))
                }
                Origin::Argument | Origin::Temporary | Origin::Spare(_) => None,
            });
        let mut families: Vec<_> = (0..self.buffers.len()).collect();
        for (first, second) in swapped.chain(derived) {
            let (kept, merged) =
                (families[first].min(families[second]), families[first].max(families[second]));
            families
                .iter_mut()
                .filter(|family| **family == merged)
                .for_each(|family| *family = kept);
        }
        families
    }

    /// Whether each buffer's memory can change hands while the group runs.
    pub fn movable(&self) -> Vec<bool> {
        let families = self.families();
        let is_part = |buffer: BufferId| self.part(buffer).is_some();
        let mut members = vec![0; families.len()];
        (0..families.len()).filter(|id| !is_part(*id)).for_each(|id| members[families[id]] += 1);
        let has_memory =
            |id: BufferId| !is_part(id) && !matches!(self.buffers[id].origin, Origin::Home(_));
        (0..families.len()).map(|id| members[families[id]] > 1 && has_memory(id)).collect()
    }

    /// The number of the pair that `buffer` is in.
    pub fn pair_of(&self, buffer: BufferId) -> Option<usize> {
        self.pairs.iter().position(|pair| pair.contains(&buffer))
    }

    /// The argument that `step` moves back to its own memory, if that is what it does.
    pub fn restored_by(&self, step: &Step) -> Option<BufferId> {
        step.accesses.iter().find_map(|access| match self.buffers[access.buffer].origin {
            Origin::Home(argument) => Some(argument),
            _ => None,
        })
    }

    /// Whether the runtime does all that `step` would, unless the group is one kernel.
    pub fn is_left_to_runtime(&self, step: &Step) -> bool {
        match step.action {
            Action::Swap | Action::Moved => self.pair_of(step.accesses[0].buffer).is_some(),
            action => action == Action::Start,
        }
    }

    pub fn is_decided_at_submit(&self, step: &Step) -> bool {
        step.guards.iter().all(|guard| self.known_at_submit(guard.flag))
    }

    /// Whether anything writes the buffer or a part of it.
    pub fn is_written(&self, buffer: BufferId) -> bool {
        let mut accesses = self.steps.iter().flat_map(|step| &step.accesses);
        accesses.any(|access| access.mode.writes() && self.overlap(access.buffer, buffer))
    }

    /// The range with which the group overwrites `buffer` before anything can look at it.
    pub fn overwritten_over(&self, buffer: BufferId) -> Option<ScalarId> {
        let steps = self.body.iter().flat_map(Item::steps).map(|step| &self.steps[step]);
        let mut uses = steps.filter_map(|step| {
            Some((step, step.accesses.iter().find(|access| self.overlap(access.buffer, buffer))?))
        });
        let (step, access) = uses.next()?;
        let is_sure = step.guards.is_empty() && step.counters.is_empty();
        let overwrites = access.buffer == buffer && !access.mode.reads();
        step.range().filter(|_| is_sure && overwrites && self.has_fixed_items(step))
    }
}
