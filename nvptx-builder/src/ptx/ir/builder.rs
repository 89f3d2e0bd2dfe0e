//! Writing new instructions.

use super::{
    BlockId, Call, Class, Exit, Function, Instruction, Line, Mnemonic, Op, Opcode, Operand, Slot,
    Space, Special, Type, Value, Variable,
};

/// An instruction from its opcode and operands. [`Code`] gives it its result.
macro_rules! ptx {
    ($opcode:expr $(, $operand:expr)* $(,)?) => {
        $crate::ptx::ir::Instruction::new(
            $crate::ptx::ir::Op::Known($crate::ptx::ir::Opcode::from($opcode)),
            vec![$($crate::ptx::ir::Operand::from($operand)),*],
        )
    };
}
pub(crate) use ptx;

/// Appends to a block.
pub struct Code<'a> {
    pub function: &'a mut Function,
    pub block: BlockId,
    /// For the instructions that have none.
    pub line: Option<Line>,
}

impl<'a> Code<'a> {
    pub fn at_end(function: &'a mut Function, block: BlockId) -> Self {
        Self { function, block, line: None }
    }

    pub fn push(&mut self, mut instruction: Instruction) {
        instruction.line = instruction.line.or(self.line);
        self.function.blocks[self.block].code.push(instruction);
    }

    /// Adds `instruction` with a new result.
    pub fn value(&mut self, instruction: Instruction) -> Value {
        let Opcode { mnemonic, ty, .. } = instruction.opcode().expect("`ptx!` made it");
        let result = self.function.new_value(match (mnemonic, ty) {
            (Mnemonic::Setp, _) => Class::Predicate,
            (Mnemonic::MulWide | Mnemonic::MadWide, _) => Class::Bits64,
            (_, ty) => Class::of(ty.expect("an instruction with a result has a type")),
        });
        self.assign(result, instruction);
        result
    }

    pub fn assign(&mut self, result: Value, mut instruction: Instruction) {
        instruction.results = vec![result];
        if let Some(guard) = &mut instruction.guard {
            guard.otherwise.resize(1, Operand::Undefined);
        }
        self.push(instruction);
    }

    pub fn copy(&mut self, result: Value, source: impl Into<Operand>) {
        self.push(self.function.copy(result, source.into()));
    }

    /// The address of a variable in shared memory.
    pub fn shared_address(&mut self, name: &str) -> Value {
        let symbol = self.function.symbol(name);
        self.value(ptx!("mov.u32", symbol))
    }

    /// The address of this thread's own 64-bit word of an array in shared memory.
    pub fn own_shared_word(&mut self, name: &str) -> Value {
        let (thread, words) =
            (self.value(ptx!("mov.u32", Special::Thread)), self.shared_address(name));
        self.value(ptx!("mad.lo.u32", thread, 8, words))
    }

    /// A call of a function whose parameters and result are each one word. It is still to be added.
    pub fn call(
        &mut self,
        callee: &str,
        arguments: &[(Type, Operand)],
        result: Option<Type>,
    ) -> Instruction {
        let variable = |name: &str, ty| Variable::scalar(name, Space::Param, ty);
        let slots = arguments.iter().enumerate().map(|(parameter, (ty, _))| Slot {
            parameter,
            offset: 0,
            ty: *ty,
        });
        let call = Call {
            parameters: slots
                .clone()
                .map(|it| variable(&format!("argument_{}", it.parameter), it.ty))
                .collect(),
            returned: result.map(|ty| variable("result", ty)),
            arguments: slots.collect(),
            results: result.map(|ty| Slot { parameter: 0, offset: 0, ty }).into_iter().collect(),
            prototype: None,
        };
        let mut operands = vec![self.function.symbol(callee).into()];
        operands.extend(arguments.iter().map(|(_, argument)| argument));
        Instruction::new(Op::Call(call.into()), operands)
    }

    pub fn new_block(&mut self) -> BlockId {
        self.function.add_block(Vec::new(), Exit::Stop)
    }

    /// Ends the block, and goes on writing in `next`.
    pub fn end(&mut self, exit: Exit, next: BlockId) {
        self.function.blocks[self.block].exit = exit;
        self.block = next;
    }

    /// Adds code that runs only where `predicate` holds.
    pub fn only_if(&mut self, predicate: Value, write: impl FnOnce(&mut Self)) {
        let [then, onwards] = [(); 2].map(|()| self.new_block());
        self.end(Exit::branch(predicate, then, onwards), then);
        write(self);
        self.end(Exit::jump(onwards), onwards);
    }

    /// Adds code that runs only where `predicate` holds, and then ends the thread.
    pub fn leave_if(&mut self, predicate: Value, last_words: impl FnOnce(&mut Self)) {
        let [leaves, stays] = [(); 2].map(|()| self.new_block());
        self.end(Exit::branch(predicate, leaves, stays), leaves);
        last_words(self);
        self.end(Exit::Stop, stays);
    }
}

impl Function {
    pub fn copy(&self, result: Value, source: Operand) -> Instruction {
        let opcode = Opcode { ty: self.class(result).ty(), ..Opcode::new(Mnemonic::Mov) };
        Instruction { results: vec![result], ..Instruction::new(Op::Known(opcode), vec![source]) }
    }

    /// Replaces a block's code with what `write` adds, given the old. That may have blocks of its own.
    pub fn replace_code<T>(
        &mut self,
        block: BlockId,
        write: impl FnOnce(&mut Code, Vec<Instruction>) -> T,
    ) -> T {
        let old = std::mem::take(&mut self.blocks[block].code);
        let exit = std::mem::take(&mut self.blocks[block].exit);
        let mut code = Code::at_end(self, block);
        let written = write(&mut code, old);
        code.end(exit, block);
        written
    }

    /// Replaces each instruction with what `rewrite` adds.
    pub fn rewrite(&mut self, mut rewrite: impl FnMut(&mut Code, Instruction)) {
        for block in 0..self.blocks.len() {
            self.replace_code(block, |code, old| {
                for instruction in old {
                    code.line = instruction.line;
                    rewrite(code, instruction);
                }
            });
        }
    }

    /// Puts what `write` adds before all else.
    pub fn prepend<T>(&mut self, write: impl FnOnce(&mut Code) -> T) -> T {
        self.replace_code(0, |code, old| {
            let written = write(code);
            code.function.blocks[code.block].code.extend(old);
            written
        })
    }

    /// A value to assign as often as a pass likes, before it restores SSA form.
    pub fn new_variable(&mut self, class: Class) -> Value {
        let variable = self.new_value(class);
        self.prepend(|code| code.copy(variable, Operand::Undefined));
        variable
    }
}
