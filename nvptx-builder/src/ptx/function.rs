//! A kernel as a control-flow graph.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};

use anyhow::{Context, Result};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};

use super::instruction::Instruction;

/// LLVM's register classes, longest prefix first.
const CLASSES: [(&str, &str); 5] =
    [("%rq", "b128"), ("%rd", "b64"), ("%rs", "b16"), ("%r", "b32"), ("%p", "pred")];

/// The size of a multiprocessor's register file, and how many blocks it can hold, on every supported GPU.
pub const REGISTER_BYTES: u32 = 256 * 1024;
const MOST_BLOCKS: u32 = 16;

const LINE: &str = ".loc ";

pub type BlockId = usize;

pub struct Function {
    pub name: String,
    signature: String,
    pub declarations: Vec<String>,
    /// The first is the entry.
    pub blocks: Vec<Block>,
    /// How many registers the passes have added to each class.
    added: BTreeMap<(&'static str, &'static str), usize>,
}

#[derive(Clone, Default)]
pub struct Block {
    pub code: Vec<Instruction>,
    pub exit: Exit,
}

#[derive(Clone, Default)]
pub enum Exit {
    /// The block's code ends the thread.
    #[default]
    Stop,
    Jump(BlockId),
    Branch {
        predicate: String,
        then: BlockId,
        otherwise: BlockId,
    },
}

impl Block {
    pub fn returns(&self) -> bool {
        self.code.last().is_some_and(|last| last.opcode == "ret")
    }
}

impl Exit {
    pub fn targets(&self) -> Vec<BlockId> {
        match self {
            Self::Stop => Vec::new(),
            Self::Jump(target) => vec![*target],
            Self::Branch { then, otherwise, .. } => vec![*then, *otherwise],
        }
    }

    pub fn retarget(&mut self, map: impl Fn(BlockId) -> BlockId) {
        match self {
            Self::Stop => {}
            Self::Jump(target) => *target = map(*target),
            Self::Branch { then, otherwise, .. } => {
                (*then, *otherwise) = (map(*then), map(*otherwise))
            }
        }
    }
}

fn class(register: &str) -> (&'static str, &'static str) {
    CLASSES.into_iter().find(|(prefix, _)| register.starts_with(prefix)).unwrap_or(CLASSES[1])
}

pub fn register_type(register: &str) -> &'static str {
    class(register).1
}

/// The labels, declarations and instructions of a body. A scope in braces is one statement.
fn statements(body: &str) -> impl Iterator<Item = &str> {
    let mut rest = body;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let mut depth = 0;
        let end = match rest.starts_with('{') {
            true => rest.find(|letter| {
                depth += i32::from(letter == '{') - i32::from(letter == '}');
                depth == 0
            })?,
            false if rest.starts_with(LINE) => rest.find('\n')?,
            false => {
                let word = rest.split_whitespace().next()?;
                if word.ends_with(':') { word.len() - 1 } else { rest.find(';')? }
            }
        };
        let statement;
        (statement, rest) = rest.split_at(end + 1);
        Some(statement)
    })
}

impl Function {
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let (signature, body) = text.split_once("\n{\n").context("a kernel has no body")?;
        let mut function = Self {
            name: name.into(),
            signature: signature.into(),
            declarations: Vec::new(),
            blocks: vec![Block::default()],
            added: BTreeMap::new(),
        };
        let (mut labels, mut branches, mut line) = (HashMap::new(), Vec::new(), None);
        for statement in statements(body) {
            let (current, next) = (function.blocks.len() - 1, function.blocks.len());
            let instruction = Instruction { line: line.clone(), ..Instruction::parse(statement) };
            if statement.starts_with(LINE) {
                line = Some(statement.into());
                continue;
            } else if let Some(label) = statement.strip_suffix(':') {
                labels.insert(label, next);
                function.blocks[current].exit = Exit::Jump(next);
            } else if statement.starts_with('.') && !statement.starts_with(".pragma") {
                function.declarations.push(statement.into());
                continue;
            } else if instruction.operation() == "bra" {
                branches.push((current, instruction));
            } else {
                let stops = ["ret", "exit", "trap"].contains(&instruction.operation())
                    && instruction.guard.is_none();
                function.blocks[current].code.push(instruction);
                if !stops {
                    continue;
                }
            }
            function.blocks.push(Block::default());
        }
        for (block, branch) in branches {
            let target = *branch
                .operands
                .first()
                .and_then(|label| labels.get(label.as_str()))
                .context("a branch has no label")?;
            function.blocks[block].exit = match branch.guard {
                None => Exit::Jump(target),
                Some(guard) if guard.starts_with('!') => Exit::Branch {
                    predicate: guard[1..].into(),
                    then: block + 1,
                    otherwise: target,
                },
                Some(predicate) => Exit::Branch { predicate, then: target, otherwise: block + 1 },
            };
        }
        function.prune();
        Ok(function)
    }

    /// The size of a kernel's one parameter, which is an array of bytes.
    pub fn parameter_bytes(&self) -> Option<u32> {
        self.signature.split(['[', ']']).nth(1)?.parse().ok()
    }

    /// Exports the kernel under a new name, which its parameter's follows.
    pub fn rename(&mut self, name: String) {
        let old = std::mem::replace(&mut self.name, name);
        let (_, signature) = self.signature.split_once(".entry").unwrap_or_default();
        self.signature = format!(".visible .entry{}", signature.replace(&old, &self.name));
        for instruction in self.blocks.iter_mut().flat_map(|block| &mut block.code) {
            for text in instruction
                .operands
                .iter_mut()
                .chain([&mut instruction.opcode])
                .filter(|text| text.contains(&old))
            {
                *text = text.replace(&old, &self.name);
            }
        }
    }

    /// Drops the blocks that nothing leads to.
    pub fn prune(&mut self) {
        let mut reached = vec![false; self.blocks.len()];
        let mut pending = vec![0];
        while let Some(block) = pending.pop() {
            if !std::mem::replace(&mut reached[block], true) {
                pending.extend(self.blocks[block].exit.targets());
            }
        }
        let kept: Vec<_> = (0..reached.len()).filter(|block| reached[*block]).collect();
        let mut flags = reached.into_iter();
        self.blocks.retain(|_| flags.next() == Some(true));
        self.blocks.iter_mut().for_each(|block| {
            block.exit.retarget(|target| kept.partition_point(|old| *old < target))
        });
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.code)
    }

    /// Replaces each instruction with what `rewrite` gives for it.
    pub fn rewrite(&mut self, mut rewrite: impl FnMut(&mut Self, Instruction) -> Vec<Instruction>) {
        for block in 0..self.blocks.len() {
            let code = std::mem::take(&mut self.blocks[block].code);
            self.blocks[block].code =
                code.into_iter().flat_map(|instruction| rewrite(self, instruction)).collect();
        }
    }

    /// Removes every such note, and returns the operands of the first.
    pub fn take_note(&mut self, opcode: &str) -> Option<Vec<String>> {
        let operands =
            self.instructions().find(|instruction| instruction.opcode == opcode)?.operands.clone();
        self.blocks
            .iter_mut()
            .for_each(|block| block.code.retain(|instruction| instruction.opcode != opcode));
        Some(operands)
    }

    /// A new register of the same class as `like`.
    pub fn fresh(&mut self, like: &str) -> String {
        let class = class(like);
        let count = self.added.entry(class).or_default();
        *count += 1;
        format!("{}_new{}", class.0, *count - 1)
    }

    pub fn add_block(&mut self, code: Vec<Instruction>, exit: Exit) -> BlockId {
        self.blocks.push(Block { code, exit });
        self.blocks.len() - 1
    }

    /// The blocks, each after those that lead to it other than round a loop.
    pub fn forward_order(&self) -> Vec<BlockId> {
        let graph = DiGraph::<(), (), usize>::from_edges(self.edges().chain([(0, 0)]));
        let finished = DfsPostOrder::new(&graph, 0.into()).iter(&graph);
        let mut order: Vec<_> = finished.map(NodeIndex::index).collect();
        order.reverse();
        order
    }

    pub fn edges(&self) -> impl Iterator<Item = (BlockId, BlockId)> {
        let blocks = self.blocks.iter().enumerate();
        blocks.flat_map(|(from, block)| block.exit.targets().into_iter().map(move |to| (from, to)))
    }

    pub fn predecessors(&self) -> Vec<Vec<BlockId>> {
        let mut predecessors = vec![Vec::new(); self.blocks.len()];
        self.edges().for_each(|(from, to)| predecessors[to].push(from));
        predecessors
    }

    /// Tells the assembler the largest block, and how many of those to fit on a multiprocessor if a
    /// thread should have about so many `registers`.
    pub fn bound_threads(&mut self, threads: u32, registers: Option<u32>) {
        self.signature += &format!("\n.maxntid {threads}");
        let is_large = threads > warpweft_device::abi::STAGE_THREADS;
        let fitting = registers.map(|each| REGISTER_BYTES / 4 / each / threads.max(32));
        if let Some(blocks) = is_large.then_some(1).or(fitting) {
            self.signature += &format!("\n.minnctapersm {}", blocks.clamp(1, MOST_BLOCKS));
        }
    }
}

impl Display for Function {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(to, "{}\n{{", self.signature)?;
        self.declarations.iter().try_for_each(|declaration| writeln!(to, "\t{declaration}"))?;
        self.added.iter().try_for_each(|((prefix, ty), count)| {
            writeln!(to, "\t.reg .{ty} {prefix}_new<{count}>;")
        })?;
        for (id, block) in self.blocks.iter().enumerate() {
            writeln!(to, "$L{id}:")?;
            let mut line = None;
            for instruction in &block.code {
                if let Some(next) = instruction.line.as_ref().filter(|next| line != Some(*next)) {
                    write!(to, "\t{}", line.insert(next))?;
                }
                instruction.fmt(to)?;
            }
            let next = match &block.exit {
                Exit::Stop => continue,
                Exit::Jump(target) => target,
                Exit::Branch { predicate, then, otherwise } => {
                    writeln!(to, "\t@{predicate} bra $L{then};")?;
                    otherwise
                }
            };
            if *next != id + 1 {
                writeln!(to, "\tbra.uni $L{next};")?;
            }
        }
        writeln!(to, "}}")
    }
}
