//! One thread: its registers, its stack, and its place in the code.

use anyhow::{Context, Result, bail, ensure};

use super::arithmetic::{self, extended};
use super::memory::{self, GARBAGE, Host, SharedMemory};
use super::program::{Action, End, Jump, Kernel, Program, Routine, Source, Step};
use super::{Launch, Machine};
use crate::ptx::ir::{BlockId, Call, Mnemonic, Opcode, Space, Special};

/// How many instructions a thread runs before it lets the others.
const TURN: u64 = 1 << 16;
/// Frames start at multiples of this, which no variable's alignment exceeds.
const FRAME_ALIGNMENT: usize = 256;
/// What a call takes of a real stack besides the variables, and where that stack starts.
const SAVED_BYTES: u64 = 32;
const STACK_TOP: u64 = 1 << 24;

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// At a collective, which is its next step.
    Waiting,
    Ended,
}

pub struct Environment<'a, 'h> {
    pub program: &'a Program,
    pub launch: &'a Launch,
    pub machine: Machine,
    pub block: u32,
    pub shared: &'a mut SharedMemory,
    pub host: &'a mut (dyn Host + 'h),
    /// Whether the kernel before has ended.
    pub may_pass_wait: bool,
}

pub struct Thread {
    number: u32,
    pub state: State,
    /// What it brings to the collective that it waits at.
    pub offered: [u64; 4],
    frame: Frame,
    callers: Vec<Frame>,
    stack: Vec<u8>,
    carry: bool,
}

struct Frame {
    routine: usize,
    block: BlockId,
    step: usize,
    slots: Vec<u64>,
    /// Where its variables start in the stack.
    base: usize,
    /// What a real stack would hold by now, but for the kernel's own variables.
    depth: u64,
}

impl Frame {
    fn new(program: &Program, routine: usize, stack: &mut Vec<u8>, depth: u64) -> Self {
        let (base, Routine { slots, frame_bytes, .. }) =
            (stack.len().next_multiple_of(FRAME_ALIGNMENT), &program.routines[routine]);
        stack.resize(base + *frame_bytes as usize, GARBAGE);
        Self { routine, block: 0, step: 0, slots: vec![0; *slots], base, depth }
    }
}

impl Thread {
    pub fn new(program: &Program, kernel: Kernel, number: u32) -> Self {
        let mut stack = Vec::new();
        let frame = Frame::new(program, kernel.0, &mut stack, 0);
        Self {
            number,
            state: State::Ready,
            offered: [0; 4],
            frame,
            callers: Vec::new(),
            stack,
            carry: false,
        }
    }

    /// The step that it is at.
    pub fn next<'a>(&self, program: &'a Program) -> &'a Step {
        &program.routines[self.frame.routine].blocks[self.frame.block].steps[self.frame.step]
    }

    /// Ends its wait at a collective.
    pub fn resume(&mut self, program: &Program, result: u64) {
        self.next(program).results.iter().for_each(|slot| self.frame.slots[*slot] = result);
        (self.state, self.frame.step) = (State::Ready, self.frame.step + 1);
    }

    /// Runs until it must wait or should let others run, and returns how many steps that took.
    pub fn run(&mut self, environment: &mut Environment) -> Result<u64> {
        let (program, mut steps) = (environment.program, 0);
        while self.state == State::Ready && steps < TURN {
            let block = &program.routines[self.frame.routine].blocks[self.frame.block];
            steps += 1;
            match (block.steps.get(self.frame.step), &block.end) {
                (Some(step), _) if self.step(step, environment)? => {}
                (Some(_), _) => break,
                (None, End::Return) => self.leave(program),
                (None, End::Stop) => self.state = State::Ended,
                (None, End::Trap) => bail!("it traps"),
                (None, End::Jump(jump)) => self.jump(jump, environment),
                (None, End::Branch(predicate, jumps)) => {
                    self.jump(
                        &jumps[usize::from(self.frame.slots[*predicate] & 1 == 0)],
                        environment,
                    );
                }
            }
        }
        Ok(steps)
    }

    #[inline]
    fn read(&self, source: Source, environment: &mut Environment) -> u64 {
        match source {
            Source::Slot(slot) => self.frame.slots[slot],
            Source::Bits(bits) => bits,
            Source::Frame(offset) => self.frame.base as u64 + offset,
            Source::Special(Special::Thread) => self.number.into(),
            Source::Special(Special::Threads) => environment.launch.threads.into(),
            Source::Special(Special::Block) => environment.block.into(),
            Source::Special(Special::Blocks) => environment.launch.blocks.into(),
            Source::Special(Special::Nanoseconds) => environment.host.nanoseconds(),
            Source::Special(Special::Multiprocessor) => {
                u64::from(environment.block) % environment.machine.resident_blocks as u64
            }
        }
    }

    fn jump(&mut self, jump: &Jump, environment: &mut Environment) {
        let values: Vec<_> =
            jump.copies.iter().map(|(_, source)| self.read(*source, environment)).collect();
        jump.copies
            .iter()
            .zip(values)
            .for_each(|((slot, _), value)| self.frame.slots[*slot] = value);
        (self.frame.block, self.frame.step) = (jump.to, 0);
    }

    /// Says whether the thread should go straight on.
    #[inline]
    fn step(&mut self, step: &Step, environment: &mut Environment) -> Result<bool> {
        use Mnemonic::*;
        if let Some((predicate, wanted, otherwise)) = &step.guard
            && (self.frame.slots[*predicate] & 1 == 1) != *wanted
        {
            for (slot, source) in step.results.iter().zip(otherwise) {
                self.frame.slots[*slot] = self.read(*source, environment);
            }
            self.frame.step += 1;
            return Ok(true);
        }
        let opcode = match &step.action {
            Action::Known(opcode) => opcode,
            Action::Call(call) => return self.call(call, step, environment).map(|()| true),
            Action::Opaque => bail!("it meets an instruction that the interpreter does not know"),
        };
        let mut operands = [0; 5];
        for (operand, source) in operands.iter_mut().zip(&step.sources) {
            *operand = self.read(*source, environment);
        }
        let [a, b, c, d, _] = operands;
        let ty = || opcode.ty.context("an instruction has no type");
        match opcode.mnemonic {
            Load | Store | Atom | Red => self.access(*opcode, step, operands, environment)?,
            Barrier | CountingBarrier | WarpBarrier | ShuffleAcross | ShuffleUp | ShuffleFrom
            | VoteAll | Ballot | MatchAll | ActiveMask => {
                (self.state, self.offered) = (State::Waiting, [a, b, c, d]);
                return Ok(false);
            }
            AwaitPrerequisites if !environment.may_pass_wait => return Ok(false),
            AwaitPrerequisites | LaunchDependents | Fence => {}
            Exit => self.state = State::Ended,
            StackSave => self.frame.slots[step.results[0]] = STACK_TOP - self.frame.depth,
            ToGeneric | FromGeneric => {
                let start = memory::window(opcode.space.context("`cvta` has no space")?);
                self.frame.slots[step.results[0]] = if opcode.mnemonic == ToGeneric {
                    a.wrapping_add(start)
                } else {
                    a.wrapping_sub(start)
                };
            }
            Mov if step.results.len() > 1 => {
                let bits = ty()?.bits() as usize / step.results.len();
                for (lane, slot) in step.results.iter().enumerate() {
                    self.frame.slots[*slot] = a >> (lane * bits) & (u64::MAX >> (64 - bits));
                }
            }
            Mov if step.sources.len() > 1 => {
                let bits = ty()?.bits() as usize / step.sources.len();
                let lanes = operands[..step.sources.len()].iter().rev();
                self.frame.slots[step.results[0]] =
                    lanes.fold(0, |packed, lane| packed << bits | lane & (u64::MAX >> (64 - bits)));
            }
            _ => {
                let result = arithmetic::evaluate(opcode, [a, b, c, d], &mut self.carry);
                self.frame.slots[step.results[0]] =
                    result.with_context(|| format!("the interpreter does not know `{opcode}`"))?;
            }
        }
        self.frame.step += 1;
        // It may be waiting for another thread's store.
        Ok(opcode.mnemonic != Load || opcode.order.is_none() || opcode.is_invariant)
    }

    fn access(
        &mut self,
        opcode: Opcode,
        step: &Step,
        operands: [u64; 5],
        environment: &mut Environment,
    ) -> Result<()> {
        let (ty, len) =
            (opcode.ty.context("an access has no type")?, opcode.access_bytes() as usize);
        let address = operands[0].wrapping_add_signed(step.offset);
        let (space, address) = match opcode.space {
            Some(space) => (space, address),
            None => memory::resolve(address)?,
        };
        let place = || format!("`{opcode}` at {address:#x}");
        ensure!(address.is_multiple_of(len as u64), "{} is misaligned", place());
        let (mut bytes, size) = ([0; 32], ty.bytes() as usize);
        let bytes = &mut bytes[..len];
        let word =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
        if opcode.mnemonic != Mnemonic::Store {
            self.transfer(space, address, bytes, false, environment).with_context(place)?;
            for (slot, lane) in step.results.iter().zip(bytes.chunks(size)) {
                self.frame.slots[*slot] = extended(word(lane), ty);
            }
        }
        if opcode.mnemonic != Mnemonic::Load {
            for (lane, value) in bytes.chunks_mut(size).zip(&operands[1..]) {
                let new = match opcode.atomic {
                    Some(operation) => {
                        arithmetic::atomic(operation, ty, space, [word(lane), *value, operands[2]])
                    }
                    None => *value,
                };
                lane.copy_from_slice(&new.to_le_bytes()[..size]);
            }
            self.transfer(space, address, bytes, true, environment).with_context(place)?;
        }
        Ok(())
    }

    fn transfer(
        &mut self,
        space: Space,
        address: u64,
        bytes: &mut [u8],
        is_store: bool,
        environment: &mut Environment,
    ) -> Result<()> {
        let range = address as usize..(address as usize).saturating_add(bytes.len());
        let memory = match space {
            Space::Global if is_store => return environment.host.store(address, bytes),
            Space::Global => return environment.host.load(address, bytes),
            Space::Param => {
                let parameter = environment.launch.parameter.get(range).filter(|_| !is_store);
                return parameter
                    .map(|it| bytes.copy_from_slice(it))
                    .context("it is outside the parameter");
            }
            Space::Shared => environment
                .shared
                .get(address, bytes.len())
                .context("it is outside shared memory")?,
            Space::Local => self.stack.get_mut(range).context("it is outside the stack")?,
        };
        if is_store {
            memory.copy_from_slice(bytes)
        } else {
            bytes.copy_from_slice(memory)
        }
        Ok(())
    }

    fn call(&mut self, call: &Call, step: &Step, environment: &mut Environment) -> Result<()> {
        let program = environment.program;
        let values: Vec<_> =
            step.sources.iter().map(|source| self.read(*source, environment)).collect();
        let number = values[0].wrapping_sub(program.code) as usize;
        let callee =
            program.routines.get(number).context("it calls what is no function of its module")?;
        if callee.blocks.is_empty() {
            let mut arguments = vec![0; call.parameters.len()];
            call.arguments
                .iter()
                .zip(&values[1..])
                .for_each(|(slot, value)| arguments[slot.parameter] = *value);
            let result = self.call_host(&callee.signature.name, arguments, environment)?;
            step.results.iter().for_each(|slot| self.frame.slots[*slot] = result);
            self.frame.step += 1;
            return Ok(());
        }
        let depth = self.frame.depth + callee.frame_bytes + SAVED_BYTES;
        let is_uncounted = call.prototype.is_some()
            || self.callers.iter().chain([&self.frame]).any(|it| it.routine == number);
        ensure!(
            !is_uncounted || depth <= environment.machine.stack_bytes.into(),
            "it overflows its stack"
        );
        let frame = Frame::new(program, number, &mut self.stack, depth);
        for (slot, value) in call.arguments.iter().zip(&values[1..]) {
            let start = frame.base
                + callee.parameter_offsets[slot.parameter] as usize
                + slot.offset as usize;
            let size = slot.ty.bytes() as usize;
            self.stack[start..start + size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        Ok(())
    }

    /// The host cannot see a thread's stack, so `vprintf` gets its one string in global memory.
    fn call_host(
        &mut self,
        name: &str,
        mut arguments: Vec<u64>,
        environment: &mut Environment,
    ) -> Result<u64> {
        if name == "vprintf" {
            let mut read = |generic: u64, bytes: &mut [u8]| {
                let (space, address) = memory::resolve(generic)?;
                self.transfer(space, address, bytes, false, environment)
            };
            let (mut pointer, mut text) = ([0; 8], Vec::new());
            read(arguments[1], &mut pointer)?;
            while text.last() != Some(&0) {
                let mut letter = [0];
                read(u64::from_le_bytes(pointer) + text.len() as u64, &mut letter)?;
                text.extend(letter);
            }
            arguments[1] = environment.host.allocate(text.len());
            environment.host.store(arguments[1], &text)?;
        }
        environment.host.call(name, &arguments)
    }

    fn leave(&mut self, program: &Program) {
        let Some(caller) = self.callers.pop() else { return self.state = State::Ended };
        let base = std::mem::replace(&mut self.frame, caller).base;
        let step = self.next(program);
        let Action::Call(call) = &step.action else { unreachable!("a caller is at a call") };
        for (result, slot) in step.results.iter().zip(&call.results) {
            let bytes =
                self.stack[base + slot.offset as usize..][..slot.ty.bytes() as usize].iter();
            self.frame.slots[*result] =
                extended(bytes.rev().fold(0, |word, byte| word << 8 | u64::from(*byte)), slot.ty);
        }
        self.stack
            .truncate(self.frame.base + program.routines[self.frame.routine].frame_bytes as usize);
        self.frame.step += 1;
    }
}
