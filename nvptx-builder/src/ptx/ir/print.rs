//! Writes a function as PTX.

use std::fmt::{self, Display, Formatter};

use super::{
    Block, BlockId, Call, Class, Exit, Function, Instruction, Mnemonic, Op, Opcode, Operand, Piece,
    Signature, Slot,
};

/// The oldest GPU that a module is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Sm70,
    Sm90,
}

impl Target {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sm70 => "sm_70",
            Self::Sm90 => "sm_90",
        }
    }

    /// An older GPU starts a kernel only when the one before has ended, and so has nothing to wait for.
    fn has(self, instruction: &Instruction) -> bool {
        self == Self::Sm90
            || !instruction.is(Mnemonic::LaunchDependents)
                && !instruction.is(Mnemonic::AwaitPrerequisites)
    }
}

fn joined<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |to| {
        let mut items = items.clone().into_iter().enumerate();
        items.try_for_each(|(position, item)| {
            write!(to, "{}{item}", if position > 0 { ", " } else { "" })
        })
    })
}

impl Display for Signature {
    fn fmt(&self, to: &mut Formatter<'_>) -> fmt::Result {
        to.write_str(if self.is_kernel { ".visible .entry " } else { ".func " })?;
        self.returned.iter().try_for_each(|returned| write!(to, "({returned}) "))?;
        write!(to, "{}({})", self.name, joined(&self.parameters))?;
        to.write_str(if self.never_returns { " .noreturn" } else { "" })?;
        self.most_threads.iter().try_for_each(|threads| write!(to, "\n.maxntid {threads}"))?;
        self.fewest_blocks.iter().try_for_each(|blocks| write!(to, "\n.minnctapersm {blocks}"))
    }
}

impl Function {
    pub fn print(&self, target: Target) -> String {
        let function = &self.clone().into_registers();
        let (mut numbers, mut classes) = (function.for_each_value(None), Vec::new());
        for value in
            function.blocks.iter().flat_map(|block| block.definitions().chain(block.uses()))
        {
            let class = function.class(value);
            if classes.iter().all(|(known, _)| *known != class) {
                classes.push((class, 0));
            }
            for (_, count) in classes.iter_mut().filter(|(known, _)| *known == class) {
                numbers[value.index()].get_or_insert_with(|| std::mem::replace(count, *count + 1));
            }
        }
        Printer { function, target, numbers, classes }.to_string()
    }
}

struct Printer<'a> {
    function: &'a Function,
    target: Target,
    /// Each register's place in its class.
    numbers: Vec<Option<u32>>,
    /// With how many registers each has.
    classes: Vec<(Class, u32)>,
}

impl Printer<'_> {
    /// How its registers start, and its type.
    fn class(&self, class: Class) -> (impl Display, &str) {
        let (prefix, ty) = match class {
            Class::Predicate => ("%p", "pred"),
            Class::Bits16 => ("%rs", "b16"),
            Class::Bits32 => ("%r", "b32"),
            Class::Bits64 => ("%rd", "b64"),
            Class::Unknown(ty) => ("%", self.function.name_of(ty)),
        };
        let prefix = fmt::from_fn(move |to| match class {
            Class::Unknown(_) => write!(to, "{prefix}{ty}_"),
            _ => to.write_str(prefix),
        });
        (prefix, ty)
    }

    fn operand(&self, operand: impl Into<Operand>) -> impl Display {
        let operand = operand.into();
        fmt::from_fn(move |to| match operand {
            Operand::Value(value) => {
                let (prefix, _) = self.class(self.function.class(value));
                write!(to, "{prefix}{}", self.numbers[value.index()].unwrap_or_default())
            }
            Operand::Integer(number) => number.fmt(to),
            Operand::F32(bits) => write!(to, "0f{bits:08X}"),
            Operand::F64(bits) => write!(to, "0d{bits:016X}"),
            Operand::Symbol(symbol) => to.write_str(self.function.name_of(symbol)),
            Operand::Special(special) => to.write_str(special.text()),
            Operand::Undefined => to.write_str("0"),
        })
    }

    /// Several are in braces.
    fn vector<T: Copy + Into<Operand>>(&self, elements: &[T]) -> impl Display {
        let (open, close) = if elements.len() > 1 { ("{", "}") } else { ("", "") };
        fmt::from_fn(move |to| {
            write!(to, "{open}{}{close}", joined(elements.iter().map(|it| self.operand(*it))))
        })
    }

    fn instruction(&self, to: &mut Formatter<'_>, instruction: &Instruction) -> fmt::Result {
        let Instruction { op, results, operands, offset, guard, .. } = instruction;
        to.write_str("\t")?;
        if let Some(guard) = guard {
            write!(
                to,
                "@{}{} ",
                if guard.wanted { "" } else { "!" },
                self.operand(guard.predicate)
            )?;
        }
        match op {
            // A copy between registers of a class that is not known.
            Op::Known(Opcode { mnemonic: Mnemonic::Mov, ty: None, .. }) => {
                write!(to, "mov.{}", self.class(self.function.class(results[0])).1)?
            }
            Op::Known(opcode) => opcode.fmt(to)?,
            Op::Note(kind) => to.write_str(kind.opcode())?,
            Op::Call(call) => return self.call(to, call, instruction),
            Op::Opaque(opaque) => {
                opaque.0.iter().try_for_each(|piece| match piece {
                    Piece::Text(text) => to.write_str(text),
                    Piece::Register(position) => self.operand(results[*position]).fmt(to),
                })?;
                return to.write_str("\n");
            }
        }
        let (mut separator, mut sources) = (" ", &operands[..]);
        let mut next =
            |text: &dyn Display| write!(to, "{}{text}", std::mem::replace(&mut separator, ", "));
        if !results.is_empty() {
            next(&self.vector(results))?;
        }
        if instruction.mnemonic().is_some_and(Mnemonic::has_address) {
            let base = self.operand(sources[0]);
            match offset {
                0 => next(&format_args!("[{base}]"))?,
                _ => next(&format_args!("[{base}+{offset}]"))?,
            }
            sources = &sources[1..];
        }
        match instruction.mnemonic() {
            Some(Mnemonic::Store | Mnemonic::Mov) => next(&self.vector(sources))?,
            _ => sources.iter().try_for_each(|source| next(&self.operand(*source)))?,
        }
        to.write_str(";\n")
    }

    fn call(&self, to: &mut Formatter<'_>, call: &Call, instruction: &Instruction) -> fmt::Result {
        to.write_str("{\n")?;
        call.parameters.iter().chain(&call.returned).try_for_each(|it| writeln!(to, "\t{it};"))?;
        for (Slot { parameter, offset, ty }, argument) in
            call.arguments.iter().zip(&instruction.operands[1..])
        {
            let name = &call.parameters[*parameter].name;
            writeln!(
                to,
                "\tst.param.{} [{name}+{offset}], {};",
                ty.text(),
                self.operand(*argument)
            )?;
        }
        to.write_str(if call.prototype.is_some() { "\tcall " } else { "\tcall.uni " })?;
        call.returned.iter().try_for_each(|returned| write!(to, "({}), ", returned.name))?;
        let names = joined(call.parameters.iter().map(|parameter| &parameter.name));
        write!(to, "{}, ({names})", self.operand(instruction.operands[0]))?;
        call.prototype.iter().try_for_each(|prototype| write!(to, ", {prototype}"))?;
        to.write_str(";\n")?;
        for (Slot { offset, ty, .. }, result) in call.results.iter().zip(&instruction.results) {
            let name = call.returned.as_ref().map_or("", |returned| &returned.name);
            writeln!(to, "\tld.param.{} {}, [{name}+{offset}];", ty.text(), self.operand(*result))?;
        }
        to.write_str("\t}\n")
    }

    fn block(&self, to: &mut Formatter<'_>, block: &Block, next: Option<BlockId>) -> fmt::Result {
        to.write_str(if block.stays_rolled { "\t.pragma \"nounroll\";\n" } else { "" })?;
        let mut line = None;
        for instruction in block.code.iter().filter(|instruction| self.target.has(instruction)) {
            if let Some(place) =
                instruction.line.filter(|place| line.replace(*place) != Some(*place))
            {
                writeln!(to, "\t.loc {} {} {}", place.file, place.line, place.column)?;
            }
            self.instruction(to, instruction)?;
        }
        let last = match &block.exit {
            Exit::Return => return to.write_str("\tret;\n"),
            Exit::Stop => return to.write_str("\texit;\n"),
            Exit::Trap => return to.write_str("\ttrap;\n\texit;\n"),
            Exit::Jump(edge) => edge,
            // The assembler does not unroll a loop that ends in a negated predicate.
            Exit::Branch(predicate, [then, otherwise]) => {
                writeln!(to, "\t@{} bra $L{};", self.operand(*predicate), then.to)?;
                otherwise
            }
        };
        if Some(last.to) == next { Ok(()) } else { writeln!(to, "\tbra.uni $L{};", last.to) }
    }
}

impl Display for Printer<'_> {
    fn fmt(&self, to: &mut Formatter<'_>) -> fmt::Result {
        let Function { signature, variables, directives, blocks, .. } = self.function;
        writeln!(to, "{signature}\n{{")?;
        variables.iter().try_for_each(|variable| writeln!(to, "\t{variable};"))?;
        directives.iter().try_for_each(|directive| writeln!(to, "\t{directive}"))?;
        for (class, count) in &self.classes {
            let (prefix, ty) = self.class(*class);
            writeln!(to, "\t.reg .{ty} {prefix}<{count}>;")?;
        }
        let mut order = self.function.forward_order();
        // Panics go last, out of the way.
        order[1..].sort_by_key(|block| matches!(blocks[*block].exit, Exit::Stop | Exit::Trap));
        for (position, &id) in order.iter().enumerate() {
            writeln!(to, "$L{id}:")?;
            self.block(to, &blocks[id], order.get(position + 1).copied())?;
        }
        to.write_str("}\n")
    }
}
