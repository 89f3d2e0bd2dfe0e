//! A kernel or a function, as a control-flow graph.

use super::{Instruction, Op, Operand, Piece, Symbol, Type, Value, Variable};

pub type BlockId = usize;

/// A block, and a position in its code.
pub type Point = (BlockId, usize);

#[derive(Clone)]
pub struct Function {
    pub signature: Signature,
    /// Its stack, and shared memory of its own.
    pub variables: Vec<Variable>,
    /// Other declarations, as they were written.
    pub directives: Vec<String>,
    /// The first is the entry, which nothing leads to.
    pub blocks: Vec<Block>,
    classes: Vec<Class>,
    symbols: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Signature {
    pub name: String,
    pub is_kernel: bool,
    pub returned: Option<Variable>,
    pub parameters: Vec<Variable>,
    pub never_returns: bool,
    /// A kernel's largest block.
    pub most_threads: Option<u32>,
    /// How many such blocks must fit on a multiprocessor, which limits the registers.
    pub fewest_blocks: Option<u32>,
}

/// The kind of register that holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Predicate,
    Bits16,
    Bits32,
    Bits64,
    /// Declared with this word. Whatever names such a register is opaque.
    Unknown(Symbol),
}

impl Signature {
    /// Its name in Rust.
    pub fn path(&self) -> String {
        path_of(&self.name)
    }
}

pub fn path_of(symbol: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol))
}

#[derive(Clone, Default)]
pub struct Block {
    pub parameters: Vec<Value>,
    pub code: Vec<Instruction>,
    pub exit: Exit,
    /// Tells the assembler not to unroll the loop that starts here.
    pub stays_rolled: bool,
}

#[derive(Clone, Default)]
pub enum Exit {
    Return,
    /// Ends the thread.
    #[default]
    Stop,
    /// Loses the GPU. LLVM puts it where control cannot get to.
    Trap,
    Jump(Edge),
    /// Takes the first edge if the predicate holds.
    Branch(Value, [Edge; 2]),
}

#[derive(Clone)]
pub struct Edge {
    pub to: BlockId,
    /// One for each of that block's parameters.
    pub arguments: Vec<Operand>,
}

impl Class {
    /// The smallest that holds a `ty`.
    pub fn of(ty: Type) -> Self {
        match ty.bits() {
            1 => Self::Predicate,
            8 | 16 => Self::Bits16,
            32 => Self::Bits32,
            _ => Self::Bits64,
        }
    }

    pub fn ty(self) -> Option<Type> {
        match self {
            Self::Predicate => Some(Type::Pred),
            Self::Bits16 => Some(Type::B16),
            Self::Bits32 => Some(Type::B32),
            Self::Bits64 => Some(Type::B64),
            Self::Unknown(_) => None,
        }
    }

    /// How many of a thread's 32-bit registers it takes.
    pub fn registers(self) -> u32 {
        match self {
            Self::Predicate => 0,
            Self::Bits16 | Self::Bits32 => 1,
            Self::Bits64 | Self::Unknown(_) => 2,
        }
    }
}

impl From<BlockId> for Edge {
    fn from(to: BlockId) -> Self {
        Self { to, arguments: Vec::new() }
    }
}

impl Exit {
    pub fn jump(to: impl Into<Edge>) -> Self {
        Self::Jump(to.into())
    }

    pub fn branch(predicate: Value, then: impl Into<Edge>, otherwise: impl Into<Edge>) -> Self {
        Self::Branch(predicate, [then.into(), otherwise.into()])
    }

    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Return | Self::Stop | Self::Trap => &[],
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Return | Self::Stop | Self::Trap => &mut [],
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
        }
    }

    pub fn targets(&self) -> impl DoubleEndedIterator<Item = BlockId> + Clone {
        self.edges().iter().map(|edge| edge.to)
    }

    pub fn retarget(&mut self, map: impl Fn(BlockId) -> BlockId) {
        self.edges_mut().iter_mut().for_each(|edge| edge.to = map(edge.to));
    }

    pub fn predicate(&self) -> Option<Value> {
        if let Self::Branch(predicate, _) = self { Some(*predicate) } else { None }
    }

    /// The values that it reads.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let arguments = self.edges().iter().flat_map(|edge| &edge.arguments);
        arguments.filter_map(|argument| argument.value()).chain(self.predicate())
    }

    pub fn rename_uses(&mut self, mut rename: impl FnMut(Value) -> Value) {
        if let Self::Branch(predicate, _) = self {
            *predicate = rename(*predicate);
        }
        for argument in self.edges_mut().iter_mut().flat_map(|edge| &mut edge.arguments) {
            if let Operand::Value(value) = argument {
                *value = rename(*value);
            }
        }
    }
}

impl Block {
    /// Its parameters, and the results of its code.
    pub fn definitions(&self) -> impl Iterator<Item = Value> {
        self.parameters.iter().chain(self.code.iter().flat_map(|it| &it.results)).copied()
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.code.iter().flat_map(Instruction::uses).chain(self.exit.uses())
    }
}

impl Function {
    pub fn new(signature: Signature) -> Self {
        Self {
            signature,
            variables: Vec::new(),
            directives: Vec::new(),
            blocks: vec![Block::default()],
            classes: Vec::new(),
            symbols: Vec::new(),
        }
    }

    pub fn new_value(&mut self, class: Class) -> Value {
        self.classes.push(class);
        Value(self.classes.len() as u32 - 1)
    }

    /// A new value of the same class.
    pub fn value_like(&mut self, like: Value) -> Value {
        self.new_value(self.class(like))
    }

    pub fn class(&self, value: Value) -> Class {
        self.classes[value.index()]
    }

    /// A table with an element for each value so far.
    pub fn for_each_value<T: Clone>(&self, element: T) -> Vec<T> {
        vec![element; self.classes.len()]
    }

    pub fn symbol(&mut self, name: &str) -> Symbol {
        let known = self.symbols.iter().position(|known| known == name);
        Symbol(known.unwrap_or_else(|| {
            self.symbols.push(name.into());
            self.symbols.len() - 1
        }) as u32)
    }

    pub fn name_of(&self, symbol: Symbol) -> &str {
        &self.symbols[symbol.index()]
    }

    /// The names that its symbols stand for, by their indices.
    pub fn symbols(&self) -> &[String] {
        &self.symbols
    }

    /// The names that `instruction` may refer to.
    pub fn names_in<'a>(&'a self, instruction: &'a Instruction) -> impl Iterator<Item = &'a str> {
        let pieces = if let Op::Opaque(opaque) = &instruction.op { &opaque.0[..] } else { &[] };
        let words = pieces.iter().flat_map(|piece| {
            super::parse::words(if let Piece::Text(text) = piece { text } else { "" })
        });
        let symbols = instruction.operands.iter().filter_map(|operand| match operand {
            Operand::Symbol(symbol) => Some(self.name_of(*symbol)),
            _ => None,
        });
        symbols.chain(words)
    }

    pub fn calls_through_pointers(&self) -> bool {
        self.instructions()
            .any(|it| matches!(&it.op, super::Op::Call(call) if call.prototype.is_some()))
    }

    pub fn add_block(&mut self, code: Vec<Instruction>, exit: Exit) -> BlockId {
        self.blocks.push(Block { code, exit, ..Block::default() });
        self.blocks.len() - 1
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> + Clone {
        self.blocks.iter().flat_map(|block| &block.code)
    }

    pub fn points(&self) -> impl Iterator<Item = (Point, &Instruction)> {
        self.blocks.iter().enumerate().flat_map(|(id, block)| {
            block.code.iter().enumerate().map(move |(position, it)| ((id, position), it))
        })
    }

    pub fn at(&self, (block, position): Point) -> &Instruction {
        &self.blocks[block].code[position]
    }

    pub fn edges(&self) -> impl Iterator<Item = (BlockId, &Edge)> {
        let blocks = self.blocks.iter().enumerate();
        blocks.flat_map(|(from, block)| block.exit.edges().iter().map(move |edge| (from, edge)))
    }

    pub fn predecessors(&self) -> Vec<Vec<BlockId>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        self.edges().for_each(|(from, edge)| predecessors[edge.to].push(from));
        predecessors
    }

    /// The blocks that can run, each after those that lead to it other than round a loop. Where that
    /// leaves a choice, the lower number is first.
    pub fn forward_order(&self) -> Vec<BlockId> {
        let (mut seen, mut finished) = (vec![false; self.blocks.len()], Vec::new());
        let mut path = vec![0];
        seen[0] = true;
        while let Some(&block) = path.last() {
            match self.blocks[block].exit.targets().filter(|next| !seen[*next]).max() {
                Some(next) => {
                    seen[next] = true;
                    path.push(next);
                }
                None => finished.extend(path.pop()),
            }
        }
        finished.reverse();
        finished
    }
}
