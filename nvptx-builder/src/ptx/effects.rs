//! What each instruction may do, besides computing its results. Every pass asks here.

use std::ops::BitOr;

use warpweft_device::abi::notes::NoteKind;

use super::ir::{Function, Instruction, Mnemonic, Op, Opcode, Operand, Space};

/// A set of kinds of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory(u8);

impl Memory {
    pub const NONE: Self = Self(0);
    /// What nothing writes during the launch: parameters, and buffers that are only read.
    pub const INVARIANT: Self = Self(1);
    /// The rest of global memory.
    pub const GLOBAL: Self = Self(2);
    pub const SHARED: Self = Self(4);
    /// The thread's stack, and what a function returns.
    pub const LOCAL: Self = Self(8);
    pub const ANY: Self = Self(15);

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Memory {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Effects {
    pub reads: Memory,
    pub writes: Memory,
    /// It faults unless its address is a multiple of this many bytes, all of which exist.
    pub needs_aligned_bytes: Option<u32>,
    /// Other threads may use the same memory at the same time.
    pub is_atomic: bool,
    /// Other threads of the block take part.
    pub is_collective: bool,
    /// What it does depends on its place among the others, as with a clock or the carry flag.
    pub is_ordered: bool,
    /// It may end the thread.
    pub may_leave: bool,
}

impl Effects {
    const PURE: Self = Self {
        reads: Memory::NONE,
        writes: Memory::NONE,
        needs_aligned_bytes: None,
        is_atomic: false,
        is_collective: false,
        is_ordered: false,
        may_leave: false,
    };
    const ORDERED: Self = Self { is_ordered: true, ..Self::PURE };
    const COLLECTIVE: Self = Self { is_collective: true, ..Self::ORDERED };
    /// It changes what other accesses see.
    const FENCE: Self = Self { reads: Memory::ANY, writes: Memory::ANY, ..Self::ORDERED };
    const ANYTHING: Self = Self { may_leave: true, ..Self::FENCE };

    pub fn touches(self, memory: Memory) -> bool {
        (self.reads | self.writes).overlaps(memory)
    }

    fn of_opcode(opcode: Opcode, operands: &[Operand]) -> Self {
        use Mnemonic::*;
        let memory = match opcode.space {
            _ if opcode.is_invariant => Memory::INVARIANT,
            Some(Space::Param) if opcode.mnemonic == Load => Memory::INVARIANT,
            Some(Space::Param | Space::Local) => Memory::LOCAL,
            Some(Space::Global) => Memory::GLOBAL,
            Some(Space::Shared) => Memory::SHARED,
            None => Memory::ANY,
        };
        let is_atomic =
            matches!(opcode.mnemonic, Atom | Red) || opcode.order.is_some() && !opcode.is_invariant;
        let needs_aligned_bytes = Some(opcode.access_bytes());
        let access = Self { needs_aligned_bytes, is_atomic, is_ordered: is_atomic, ..Self::PURE };
        match opcode.mnemonic {
            Mov if matches!(operands, [Operand::Special(special)] if special.changes()) => {
                Self::ORDERED
            }
            // Dividing by zero gives an arbitrary value, and no fault.
            Abs | Add | And | Bfe | Bfi | Brev | Clz | Copysign | Cos | Cvt | ToGeneric
            | FromGeneric | Div | Ex2 | Fma | Lg2 | MadLo | MadWide | Max | Min | Mov | Mul
            | MulHi | MulLo | MulWide | Neg | Not | Or | Popc | Prmt | Rcp | Rem | Rsqrt | Selp
            | Setp | FunnelLeft | FunnelRight | ClampedFunnelLeft | ClampedFunnelRight | Shl
            | Shr | Sin | Sqrt | Sub | TestInfinite | Xor => Self::PURE,
            AddSettingCarry | AddCarry | AddCarrySettingCarry | SubSettingCarry | SubCarry
            | SubCarrySettingCarry | StackSave | LaunchDependents => Self::ORDERED,
            Load if opcode.space == Some(Space::Param)
                && matches!(operands, [Operand::Symbol(_)]) =>
            {
                Self::PURE
            }
            Load => Self { reads: memory, ..access },
            Store => Self { writes: memory, ..access },
            Atom | Red => Self { reads: memory, writes: memory, ..access },
            Fence | AwaitPrerequisites => Self::FENCE,
            Barrier | CountingBarrier | WarpBarrier | ShuffleAcross | ShuffleUp | ShuffleFrom
            | VoteAll | Ballot | MatchAll | ActiveMask => Self::COLLECTIVE,
            Exit => Self { may_leave: true, ..Self::ORDERED },
        }
    }

    fn of_note(kind: NoteKind) -> Self {
        use NoteKind::*;
        match kind {
            Global | Constant | Shared | Parameter | StagingRoom | TruncateF32 | TruncateF64
            | AtomicBuffer => Self::PURE,
            // These only mark a place.
            Entry | Registers | Item | Trusting | GroupLoop | TeamLoop => Self::PURE,
            Frame | CurrentFrame | CurrentItem | FitsIn | NeedsDryRuns | AtomicArray => {
                Self::ORDERED
            }
            AtomicsStart | AtomicsEnd => Self { is_collective: true, ..Self::FENCE },
            FollowsKernel | FollowsStage | HasFollowed => Self { may_leave: true, ..Self::ORDERED },
            Replay | Claim | ClaimInTeam => Self::ANYTHING,
        }
    }
}

impl Instruction {
    pub fn effects(&self) -> Effects {
        match &self.op {
            Op::Known(opcode) => Effects::of_opcode(*opcode, &self.operands),
            Op::Note(kind) => Effects::of_note(*kind),
            Op::Call(_) | Op::Opaque(_) => Effects::ANYTHING,
        }
    }

    /// Whether its results depend on its operands alone and it cannot fail, so that it may run anywhere.
    pub fn is_pure(&self) -> bool {
        self.effects() == Effects::PURE
    }

    /// Whether all that it does is to load memory that no other thread is writing.
    pub fn is_plain_load(&self) -> bool {
        let effects = self.effects();
        effects.reads != Memory::NONE && effects.writes == Memory::NONE && !effects.is_ordered
    }

    /// Whether it is a load that gives the same at any time.
    pub fn is_invariant_load(&self) -> bool {
        self.effects().reads == Memory::INVARIANT
    }

    /// Whether nothing would be lost without it but its results.
    pub fn is_removable(&self) -> bool {
        !self.results.is_empty() && (self.is_pure() || self.is_plain_load())
    }

    /// Whether nothing at all may move across it.
    pub fn is_opaque(&self) -> bool {
        matches!(self.op, Op::Opaque(_))
    }
}

impl Function {
    /// Whether `instruction` itself reads a clock, or the place where its thread runs.
    pub fn reads_clock(&self, instruction: &Instruction) -> bool {
        const CHANGING: [&str; 4] = ["%clock", "%globaltimer", "%smid", "%warpid"];
        let is_changing =
            |operand: &Operand| matches!(operand, Operand::Special(special) if special.changes());
        instruction.operands.iter().any(is_changing)
            || self
                .names_in(instruction)
                .any(|name| CHANGING.iter().any(|start| name.starts_with(start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ptx::sample::Sample;

    /// Of the last instruction.
    fn effects(body: &str) -> Effects {
        Sample::new(&format!("{body}; st.b32 [%own], %r1")).0.blocks[0]
            .code
            .iter()
            .nth_back(1)
            .unwrap()
            .effects()
    }

    #[test]
    fn what_is_not_understood_may_do_anything() {
        let unknown_modifier = "ld.global.L2::128B.b32 %r1, [%out]";
        let unknown_class = ".reg .b128 %q1; mov.b128 {%rd1, %rd2}, %q1";
        for body in ["membar.gl", unknown_modifier, unknown_class, "{ add.s32 %r1, %r1, 1; }"] {
            assert_eq!(effects(body), Effects::ANYTHING, "{body}");
        }
    }

    #[test]
    fn an_access_names_its_memory_and_its_alignment() {
        let load = effects("ld.v2.b32 {%r1, %r2}, [%keys]");
        assert_eq!((load.reads, load.needs_aligned_bytes), (Memory::INVARIANT, Some(8)));
        let atomic = effects("atom.relaxed.gpu.add.u32 %r1, [%out], 1");
        assert!(atomic.is_atomic && atomic.writes == Memory::GLOBAL);
        assert_eq!(effects("div.u32 %r1, %word, 0"), Effects::PURE);
    }
}
