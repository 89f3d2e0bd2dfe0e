//! One instruction, and what it works on.

use warpweft_device::abi::notes::{Note, NoteKind};

use super::opcode::keywords;
use super::{Mnemonic, Opcode, Type, Variable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(pub(super) u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The name of a variable or a function, as a position in its user's table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub(super) u32);

impl Symbol {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

keywords! {
    Special {
        Thread "%tid.x", Threads "%ntid.x", Block "%ctaid.x", Blocks "%nctaid.x",
        Nanoseconds "%globaltimer", Multiprocessor "%smid",
    }
}

impl Special {
    pub fn changes(self) -> bool {
        matches!(self, Self::Nanoseconds | Self::Multiprocessor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Value(Value),
    Integer(i64),
    F32(u32),
    F64(u64),
    /// Its address, in its own space.
    Symbol(Symbol),
    Special(Special),
    /// Stands where no path that is really taken reads the value.
    Undefined,
}

impl Operand {
    pub fn value(self) -> Option<Value> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    /// The bits of a literal.
    pub fn bits(self) -> Option<u64> {
        match self {
            Self::Integer(number) => Some(number as u64),
            Self::F32(bits) => Some(bits.into()),
            Self::F64(bits) => Some(bits),
            _ => None,
        }
    }
}

macro_rules! operands {
    ($($type:ty: |$from:ident| $operand:expr;)*) => {$(
        impl From<$type> for Operand {
            fn from($from: $type) -> Self {
                $operand
            }
        }
    )*};
}
operands! {
    Value: |value| Self::Value(value);
    Symbol: |symbol| Self::Symbol(symbol);
    Special: |special| Self::Special(special);
    i32: |number| Self::Integer(number.into());
    u32: |number| Self::Integer(number.into());
    i64: |number| Self::Integer(number);
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    /// Several for a vector.
    pub results: Vec<Value>,
    /// An access starts with its address, and a call with its callee.
    pub operands: Vec<Operand>,
    /// What an access adds to its address.
    pub offset: i64,
    pub guard: Option<Guard>,
    pub line: Option<Line>,
}

#[derive(Clone, Debug)]
pub enum Op {
    Known(Opcode),
    Note(NoteKind),
    Call(Box<Call>),
    Opaque(Box<Opaque>),
}

/// An instruction runs only if `predicate == wanted`.
#[derive(Clone, Debug)]
pub struct Guard {
    pub predicate: Value,
    pub wanted: bool,
    /// Its results if it does not.
    pub otherwise: Vec<Operand>,
}

/// A place in a file of the module's table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub parameters: Vec<Variable>,
    pub returned: Option<Variable>,
    /// Where each operand after the callee goes.
    pub arguments: Vec<Slot>,
    /// Where each result comes from.
    pub results: Vec<Slot>,
    /// The label that describes an indirect callee.
    pub prototype: Option<String>,
}

/// A part of a call's parameter, or of what it returns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    pub parameter: usize,
    pub offset: i64,
    pub ty: Type,
}

/// Text that is not understood. It may read and write each register that it names, so the
/// instruction has an operand and a result for each.
#[derive(Clone, Debug)]
pub struct Opaque(pub Vec<Piece>);

#[derive(Clone, Debug)]
pub enum Piece {
    Text(String),
    /// A position among the results.
    Register(usize),
}

impl Instruction {
    pub fn new(op: Op, operands: Vec<Operand>) -> Self {
        Self { op, results: Vec::new(), operands, offset: 0, guard: None, line: None }
    }

    pub fn opcode(&self) -> Option<Opcode> {
        if let Op::Known(opcode) = self.op { Some(opcode) } else { None }
    }

    pub fn mnemonic(&self) -> Option<Mnemonic> {
        self.opcode().map(|opcode| opcode.mnemonic)
    }

    pub fn is(&self, mnemonic: Mnemonic) -> bool {
        self.mnemonic() == Some(mnemonic)
    }

    pub fn note(&self) -> Option<Note<Operand>> {
        if let Op::Note(kind) = self.op { kind.with(&self.operands) } else { None }
    }

    pub fn is_note(&self, wanted: NoteKind) -> bool {
        matches!(self.op, Op::Note(kind) if kind == wanted)
    }

    /// What an unguarded `mov` of one register copies.
    pub fn copied(&self) -> Option<Operand> {
        match (&self.results[..], &self.operands[..]) {
            ([_], [source]) if self.is(Mnemonic::Mov) && self.guard.is_none() => Some(*source),
            _ => None,
        }
    }

    /// The values that it reads.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let guard = self.guard.iter();
        let otherwise = guard.clone().flat_map(|guard| &guard.otherwise);
        let operands = self.operands.iter().chain(otherwise).filter_map(|operand| operand.value());
        operands.chain(guard.map(|guard| guard.predicate))
    }

    pub fn rename_uses(&mut self, mut rename: impl FnMut(Value) -> Value) {
        let mut otherwise = &mut [][..];
        if let Some(guard) = &mut self.guard {
            guard.predicate = rename(guard.predicate);
            otherwise = &mut guard.otherwise;
        }
        for operand in self.operands.iter_mut().chain(otherwise) {
            if let Operand::Value(value) = operand {
                *value = rename(*value);
            }
        }
    }

    pub fn at(self, offset: impl TryInto<i64>) -> Self {
        Self { offset: offset.try_into().ok().expect("an offset is small"), ..self }
    }

    /// The same, where `predicate` holds. Elsewhere its results are undefined.
    pub fn when(self, predicate: Value) -> Self {
        self.guarded(predicate, true)
    }

    pub fn unless(self, predicate: Value) -> Self {
        self.guarded(predicate, false)
    }

    fn guarded(self, predicate: Value, wanted: bool) -> Self {
        let otherwise = vec![Operand::Undefined; self.results.len()];
        Self { guard: Some(Guard { predicate, wanted, otherwise }), ..self }
    }

    /// Gives each result this value where the guard fails.
    pub fn or_else(mut self, value: impl Into<Operand>) -> Self {
        if let Some(guard) = &mut self.guard {
            guard.otherwise = vec![value.into(); self.results.len().max(1)];
        }
        self
    }
}
