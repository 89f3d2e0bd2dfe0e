//! Lets each block combine its atomic operations on a small buffer in shared memory.
//!
//! Atomics on a few addresses run one after another, however large the GPU. If a stage does one kind
//! of operation to a buffer and never looks at a result, then no item can tell when they take effect.
//! So a block does them to a copy that starts as the operation's identity, and applies that at the end.

use std::collections::{HashMap, HashSet};

use super::function::Function;
use super::instruction::{Instruction, registers};

pub const START: &str = "warpweft.tally";
const END: &str = "warpweft.tallied";

/// The longest buffer that gets a copy, and the most of its elements that one thread looks after.
const MOST_ELEMENTS: u32 = 1024;
const ELEMENTS_PER_THREAD: u32 = 4;
/// What the copies of one kernel may take: two of the largest.
const MOST_BYTES: u32 = 2 * Tally::room_bytes(8);
/// A copy skips an element after each row of banks, so that a stride of a power of two is spread.
const ROW_BYTES: u32 = 128;

struct Tally {
    /// Tells a kernel's copies apart.
    number: usize,
    /// Such as `add.u32`.
    operation: String,
    identity: u64,
    bits: u32,
}

pub fn combine_in_blocks(kernel: &mut Function) {
    let mut starts: Vec<_> = kernel.instructions().filter(|note| note.opcode == START).collect();
    starts.sort_by_key(|note| &note.operands[0]);
    starts.dedup_by_key(|note| &note.operands[0]);
    let derived: Vec<_> =
        starts.iter().map(|note| derived_from(kernel, &note.operands[0])).collect();
    let (mut tallies, mut by_pointer, mut bytes) = (Vec::new(), HashMap::new(), 0);
    for (number, pointers) in derived.iter().enumerate() {
        let is_alone = derived.iter().filter(|other| !other.is_disjoint(pointers)).count() == 1;
        let tally = sole_operation(kernel, pointers).and_then(|sole| Tally::new(number, sole));
        if let Some(tally) = tally.filter(|tally| is_alone && bytes + tally.bytes() <= MOST_BYTES) {
            bytes += tally.bytes();
            by_pointer.extend(pointers.iter().map(|pointer| (pointer.clone(), tallies.len())));
            tallies.push(tally);
        }
    }
    kernel.declarations.extend(tallies.iter().flat_map(Tally::declarations));
    kernel.rewrite(|_, instruction| {
        let tally = |operand: &str| Some(&tallies[*by_pointer.get(registers(operand).next()?)?]);
        let code = match (instruction.opcode.as_str(), &instruction.operands[..]) {
            (START, [to, from, bytes]) => {
                let start = tally(to).into_iter().flat_map(|tally| tally.start(from, bytes));
                start.chain([format!("mov.b64 {to}, {from}")]).collect()
            }
            (END, [pointer]) => tally(pointer).map(Tally::end).into_iter().collect(),
            (_, [_, address, value])
                if let Some(tally) =
                    tally(address).filter(|_| instruction.operation() == "atom") =>
            {
                vec![tally.apply(address.trim_matches(['[', ']']), value)]
            }
            _ => return vec![instruction],
        };
        let place = |text: &String| Instruction {
            line: instruction.line.clone(),
            ..Instruction::parse(text)
        };
        code.iter().map(place).collect()
    });
}

/// `pointer`, and each register that is computed from it, but for comparisons.
fn derived_from(kernel: &Function, pointer: &str) -> HashSet<String> {
    let (mut derived, mut known) = (HashSet::from([pointer.to_owned()]), 0);
    while std::mem::replace(&mut known, derived.len()) != derived.len() {
        for step in
            kernel.instructions().filter(|step| step.is_pure() && step.operation() != "setp")
        {
            if step.uses().any(|register| derived.contains(register)) {
                derived.extend(step.defines());
            }
        }
    }
    derived
}

/// The one atomic operation that is done through these pointers, if nothing else is and none of its
/// results is used.
fn sole_operation<'a>(kernel: &'a Function, pointers: &HashSet<String>) -> Option<&'a str> {
    let mut uses: HashMap<&str, usize> = HashMap::new();
    kernel
        .instructions()
        .flat_map(Instruction::uses)
        .for_each(|used| *uses.entry(used).or_default() += 1);
    let users = kernel.instructions().filter(|user| {
        !user.is_pure()
            && ![START, END].contains(&user.opcode.as_str())
            && user.uses().any(|register| pointers.contains(register))
    });
    let operations = users.map(|user| match &user.operands[..] {
        [result, _, value]
            if uses.get(result.as_str()) == Some(&1) && !pointers.contains(value) =>
        {
            user.opcode.strip_prefix("atom.global.relaxed.gpu.")
        }
        _ => None,
    });
    operations.reduce(|first, second| first.filter(|_| first == second))?
}

impl Tally {
    fn new(number: usize, operation: &str) -> Option<Self> {
        let (name, ty) = operation.split_once('.')?;
        let bits: u32 = ty[1..].parse().ok()?;
        let (ones, sign) = (u64::MAX >> (64 - bits), 1 << (bits - 1));
        let identity = match (name, &ty[..1]) {
            ("add", "f") | ("max", "s") => sign,
            ("min", "s") => sign - 1,
            ("min" | "and", _) => ones,
            ("add" | "max" | "or" | "xor", _) => 0,
            _ => return None,
        };
        Some(Self { number, operation: operation.into(), identity, bits })
    }

    const fn room_bytes(element: u32) -> u32 {
        let bytes = MOST_ELEMENTS * element;
        bytes + bytes / ROW_BYTES * element
    }

    fn bytes(&self) -> u32 {
        Self::room_bytes(self.bits / 8)
    }

    /// The limit is the buffer's size if it has a copy, and otherwise zero.
    fn declarations(&self) -> [String; 2] {
        let number = self.number;
        [
            format!(".shared .align 8 .b8 tally_{number}[{}];", self.bytes()),
            format!(".reg .b64 %tally_base{number}, %tally_limit{number};"),
        ]
    }

    fn scope(&self, code: &str) -> String {
        let bits = self.bits;
        format!(
            "{{ .reg .pred own; .reg .b32 at, room, count; .reg .b64 offset; .reg .b{bits} part; {code} }}"
        )
    }

    /// Sets `own` if the copy has the element at `offset`, and `at` to its address there.
    fn locate(&self) -> String {
        let (number, element, rows) = (self.number, self.bits / 8, ROW_BYTES.ilog2());
        format!(
            "setp.lt.u64 own, offset, %tally_limit{number}; cvt.u32.u64 at, offset; shr.u32 room, at, {rows}; \
             mad.lo.u32 at, room, {element}, at; mov.u32 room, tally_{number}; add.u32 at, at, room;"
        )
    }

    /// Runs `code` for each element that the thread looks after.
    fn for_own_elements(&self, code: &str) -> String {
        let (element, locate) = (self.bits / 8, self.locate());
        let turns = (0..ELEMENTS_PER_THREAD).map(|turn| {
            format!(
                "mov.u32 at, %tid.x; mov.u32 count, %ntid.x; mad.lo.u32 at, count, {turn}, at; \
                 mul.wide.u32 offset, at, {element}; {locate} {code} "
            )
        });
        turns.collect()
    }

    fn meet(&self) -> String {
        format!("setp.ne.u64 own, %tally_limit{}, 0; @own barrier.sync 0;", self.number)
    }

    fn start(&self, base: &str, bytes: &str) -> [String; 1] {
        let (Self { number, identity, bits, .. }, meet) = (self, self.meet());
        let clear = self.for_own_elements(&format!("@own st.shared.b{bits} [at], {identity:#x};"));
        [self.scope(&format!(
            "mov.u32 count, %ntid.x; mul.lo.u32 count, count, {ELEMENTS_PER_THREAD}; min.u32 count, count, {MOST_ELEMENTS}; \
             mul.wide.u32 offset, count, {}; setp.le.u64 own, {bytes}, offset; \
             selp.b64 %tally_limit{number}, {bytes}, 0, own; mov.b64 %tally_base{number}, {base}; {clear} {meet}",
            bits / 8
        ))]
    }

    fn apply(&self, address: &str, value: &str) -> String {
        let (Self { number, operation, .. }, locate) = (self, self.locate());
        self.scope(&format!(
            "sub.s64 offset, {address}, %tally_base{number}; {locate} \
             @own atom.shared.relaxed.cta.{operation} part, [at], {value}; \
             @!own atom.global.relaxed.gpu.{operation} part, [{address}], {value};"
        ))
    }

    fn end(&self) -> String {
        let (Self { number, operation, identity, bits }, meet) = (self, self.meet());
        let flush = self.for_own_elements(&format!(
            "mov.b{bits} part, {identity:#x}; @own ld.shared.b{bits} part, [at]; setp.ne.b{bits} own, part, {identity:#x}; \
             add.s64 offset, offset, %tally_base{number}; @own atom.global.relaxed.gpu.{operation} part, [offset], part;"
        ));
        self.scope(&format!("{meet} {flush}"))
    }
}
