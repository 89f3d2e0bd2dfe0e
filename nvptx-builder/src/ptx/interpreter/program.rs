//! A module in a form that is quick to run: each value has a slot, and each name an address.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, bail};

use super::memory::{CODE, GARBAGE, Host, SharedLayout};
use crate::ptx::analysis::{Definitions, reachable};
use crate::ptx::ir::{
    BlockId, Call, Edge, Exit, Function, Initial, Instruction, Module, Op, Opcode, Operand, Scopes,
    Signature, Space, Special, Value, Variable,
};
use crate::ptx::verify::verify_finished;

/// A kernel of a program.
#[derive(Clone, Copy)]
pub struct Kernel(pub(super) usize);

pub struct Program {
    pub(super) routines: Vec<Routine>,
    /// The address of the first routine. Another program's are elsewhere.
    pub(super) code: u64,
}

pub struct Routine {
    pub signature: Signature,
    /// Empty if the host provides it.
    pub blocks: Vec<Block>,
    pub slots: usize,
    /// What it returns, its parameters unless it is a kernel, and its own variables, in that order.
    pub frame_bytes: u64,
    pub parameter_offsets: Vec<u64>,
    shared: SharedLayout,
}

pub struct Block {
    pub steps: Vec<Step>,
    pub end: End,
}

pub struct Step {
    pub action: Action,
    pub results: Vec<usize>,
    pub sources: Vec<Source>,
    pub offset: i64,
    /// The slot of a predicate, the value that it must have, and the results otherwise.
    pub guard: Option<(usize, bool, Vec<Source>)>,
}

pub enum Action {
    Known(Opcode),
    Call(Box<Call>),
    Opaque,
}

#[derive(Clone, Copy)]
pub enum Source {
    Slot(usize),
    Bits(u64),
    Special(Special),
    /// So far into the function's frame.
    Frame(u64),
}

pub enum End {
    Return,
    Stop,
    Trap,
    Jump(Jump),
    Branch(usize, [Jump; 2]),
}

pub struct Jump {
    pub to: BlockId,
    pub copies: Vec<(usize, Source)>,
}

impl Program {
    pub fn load(ptx: &str, host: &mut dyn Host) -> Result<Self> {
        static LOADED: AtomicU64 = AtomicU64::new(0);
        let code = CODE + (LOADED.fetch_add(1, Ordering::Relaxed) << 24);
        let Module { variables, imports, functions, .. } = Module::parse(ptx)?;
        let mut functions =
            functions.iter().map(|it| it.parse(Scopes::All)).collect::<Result<Vec<_>>>()?;
        functions.iter().try_for_each(verify_finished)?;
        let defined = functions.len();
        functions.extend(imports.into_iter().map(Function::new));

        let mut addresses: HashMap<&str, u64> =
            functions.iter().map(|it| it.signature.name.as_str()).zip(code..).collect();
        let (mut shared, mut shared_end) = (HashMap::new(), SharedLayout::STATIC_START);
        let own = functions
            .iter()
            .enumerate()
            .flat_map(|(number, it)| it.variables.iter().map(move |it| (Some(number), it)));
        for (owner, variable) in variables.iter().map(|it| (None, it)).chain(own) {
            match variable.space {
                Space::Global => {
                    _ = addresses.insert(&variable.name, host.allocate(variable.bytes() as usize))
                }
                Space::Shared if variable.bytes() == 0 => _ = addresses.insert(&variable.name, 0),
                Space::Shared => {
                    // A gap shows an overrun.
                    let start = shared_end.next_multiple_of(256) + 256;
                    shared_end = start + u64::from(variable.bytes());
                    shared.insert((owner, variable.name.as_str()), start..shared_end);
                }
                Space::Local | Space::Param => {}
            }
        }
        for variable in variables.iter().filter(|variable| variable.space == Space::Global) {
            host.store(addresses[variable.name.as_str()], &initial_bytes(variable, &addresses)?)?;
        }
        let shared_named = |number: usize, name| {
            shared.get(&(Some(number), name)).or_else(|| shared.get(&(None, name)))
        };
        let callees = |number: usize| {
            let names =
                functions[number].symbols().iter().filter_map(|name| addresses.get(name.as_str()));
            names
                .filter_map(|address| Some(address.checked_sub(code)? as usize))
                .collect::<Vec<_>>()
        };
        let routines = functions.iter().enumerate().map(|(number, function)| {
            let address = |name| {
                addresses.get(name).copied().or_else(|| Some(shared_named(number, name)?.start))
            };
            let mut routine = Routine::new(function, address)?;
            routine.blocks.truncate(if number < defined { usize::MAX } else { 0 });
            for user in reachable(
                [number].into_iter().filter(|_| function.signature.is_kernel),
                None,
                callees,
            ) {
                for range in
                    functions[user].symbols().iter().filter_map(|name| shared_named(user, name))
                {
                    routine
                        .shared
                        .variables
                        .extend((!routine.shared.variables.contains(range)).then(|| range.clone()));
                }
            }
            Ok(routine)
        });
        Ok(Self { routines: routines.collect::<Result<_>>()?, code })
    }

    pub fn kernel(&self, name: &str) -> Option<Kernel> {
        self.routines
            .iter()
            .position(|it| it.signature.is_kernel && it.signature.name == name)
            .map(Kernel)
    }

    pub fn signature(&self, kernel: Kernel) -> &Signature {
        &self.routines[kernel.0].signature
    }

    pub fn static_shared_bytes(&self, kernel: Kernel) -> u64 {
        self.shared_layout(kernel).bytes()
    }

    pub(super) fn shared_layout(&self, kernel: Kernel) -> &SharedLayout {
        &self.routines[kernel.0].shared
    }
}

fn initial_bytes(variable: &Variable, addresses: &HashMap<&str, u64>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for element in variable.initial() {
        let bits = match element.with_context(|| format!("cannot read `{}`", variable.name))? {
            Initial::Bits(bits) => bits,
            Initial::Address { name, offset, shift } => {
                addresses
                    .get(name)
                    .with_context(|| format!("there is no `{name}`"))?
                    .wrapping_add_signed(offset)
                    >> shift
            }
        };
        bytes.extend(&bits.to_le_bytes()[..variable.ty.bytes() as usize]);
    }
    bytes.resize(variable.bytes() as usize, 0);
    Ok(bytes)
}

/// A slot for each value. Those that stay within their block share theirs with other blocks'.
fn assign_slots(function: &Function) -> (Vec<usize>, usize) {
    let (definitions, mut crosses) = (Definitions::of(function), function.for_each_value(false));
    for (id, block) in function.blocks.iter().enumerate() {
        let foreign = block.uses().filter(|used| definitions.block(*used) != id);
        foreign
            .chain(block.parameters.iter().copied())
            .for_each(|value| crosses[value.index()] = true);
    }
    let lasting = crosses.iter().filter(|crosses| **crosses).count();
    let (mut slots, mut next_lasting, mut count) = (function.for_each_value(0), 0, lasting);
    for block in &function.blocks {
        let mut next_brief = lasting;
        for value in block.definitions() {
            let next = if crosses[value.index()] { &mut next_lasting } else { &mut next_brief };
            slots[value.index()] = std::mem::replace(next, *next + 1);
        }
        count = count.max(next_brief);
    }
    (slots, count)
}

impl Routine {
    fn new<'a>(
        function: &'a Function,
        address_of: impl Fn(&'a str) -> Option<u64>,
    ) -> Result<Self> {
        let Signature { is_kernel, returned, parameters, .. } = &function.signature;
        let (mut offsets, mut frame_bytes) = (HashMap::new(), 0u64);
        let locals = function.variables.iter().filter(|variable| variable.space == Space::Local);
        for variable in
            returned.iter().chain(parameters.iter().filter(|_| !is_kernel)).chain(locals)
        {
            let start = frame_bytes.next_multiple_of(variable.alignment.unwrap_or(8).into());
            offsets.insert(variable.name.as_str(), start);
            frame_bytes = start + u64::from(variable.bytes());
        }
        let (slots, slot_count) = assign_slots(function);
        let slot = |value: &Value| slots[value.index()];
        let source = |operand: &Operand| -> Result<Source> {
            Ok(match *operand {
                Operand::Value(value) => Source::Slot(slot(&value)),
                Operand::Special(special) => Source::Special(special),
                Operand::Symbol(symbol) => match function.name_of(symbol) {
                    name if let Some(offset) = offsets.get(name) => Source::Frame(*offset),
                    name if parameters.first().is_some_and(|only| only.name == name) => {
                        Source::Bits(0)
                    }
                    name => Source::Bits(
                        address_of(name).with_context(|| format!("there is no `{name}`"))?,
                    ),
                },
                literal => Source::Bits(literal.bits().unwrap_or(u64::from_ne_bytes([GARBAGE; 8]))),
            })
        };
        let sources =
            |operands: &[Operand]| operands.iter().map(source).collect::<Result<Vec<_>>>();
        let step = |instruction: &Instruction| {
            let action = match &instruction.op {
                // A function's parameters are in its frame.
                Op::Known(opcode @ Opcode { space: Some(Space::Param), .. }) if !is_kernel => {
                    Action::Known(Opcode { space: Some(Space::Local), ..*opcode })
                }
                Op::Known(opcode) => Action::Known(*opcode),
                Op::Call(call) => Action::Call(call.clone()),
                Op::Opaque(_) => Action::Opaque,
                Op::Note(kind) => bail!("the note {kind:?} is left"),
            };
            let guard = instruction.guard.as_ref().map(|guard| {
                sources(&guard.otherwise)
                    .map(|otherwise| (slot(&guard.predicate), guard.wanted, otherwise))
            });
            let (results, offset) =
                (instruction.results.iter().map(slot).collect(), instruction.offset);
            Ok(Step {
                action,
                results,
                sources: sources(&instruction.operands)?,
                offset,
                guard: guard.transpose()?,
            })
        };
        let jump = |edge: &Edge| -> Result<_> {
            let copies =
                function.blocks[edge.to].parameters.iter().map(slot).zip(sources(&edge.arguments)?);
            Ok(Jump { to: edge.to, copies: copies.collect() })
        };
        let blocks = function.blocks.iter().map(|block| {
            let end = match &block.exit {
                Exit::Return => End::Return,
                Exit::Stop => End::Stop,
                Exit::Trap => End::Trap,
                Exit::Jump(edge) => End::Jump(jump(edge)?),
                Exit::Branch(predicate, [then, otherwise]) => {
                    End::Branch(slot(predicate), [jump(then)?, jump(otherwise)?])
                }
            };
            Ok(Block { steps: block.code.iter().map(step).collect::<Result<_>>()?, end })
        });
        Ok(Self {
            signature: function.signature.clone(),
            blocks: blocks.collect::<Result<_>>()?,
            slots: slot_count,
            frame_bytes,
            parameter_offsets: parameters
                .iter()
                .filter_map(|it| offsets.get(it.name.as_str()).copied())
                .collect(),
            shared: SharedLayout::default(),
        })
    }
}
