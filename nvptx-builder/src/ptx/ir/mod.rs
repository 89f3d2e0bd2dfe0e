//! PTX as typed control-flow graphs, in which each value has one definition.
//!
//! A block's parameters stand for phi nodes. A pass that copies code may define a value several times
//! for a while, as if it were a register, and then calls [`Function::restore_ssa`].

mod builder;
mod coalesce;
mod function;
mod instruction;
mod module;
mod opcode;
mod parse;
mod print;
mod simplify;
mod ssa;
mod variable;

pub use builder::Code;
pub(crate) use builder::ptx;
pub use function::{Block, BlockId, Class, Edge, Exit, Function, Point, Signature, path_of};
pub use instruction::{
    Call, Guard, Instruction, Line, Op, Opaque, Operand, Piece, Slot, Special, Symbol, Value,
};
pub use module::{Definition, Module};
pub(crate) use opcode::keywords;
pub use opcode::{AtomicOp, Comparison, Mnemonic, Opcode, Order, Rounding, Scope, Space, Type};
pub use parse::Scopes;
pub use print::Target;
pub use variable::{Initial, Variable};
