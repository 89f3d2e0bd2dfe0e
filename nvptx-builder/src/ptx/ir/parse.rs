//! Reads a function. A statement that is not understood in full becomes opaque.

use std::collections::HashMap;

use anyhow::{Context, Result};
use warpweft_device::abi::notes::{NoteKind, OPEN_SCOPE};

use super::{
    BlockId, Call, Class, Exit, Function, Guard, Instruction, Line, Mnemonic, Op, Opaque, Opcode,
    Operand, Piece, Signature, Slot, Space, Special, Type, Value, Variable,
};

/// Which scopes in braces to look into, besides calls.
#[derive(Clone, Copy, PartialEq)]
pub enum Scopes {
    /// Those of the device library.
    Opened,
    /// Users' inline PTX too.
    All,
}

fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "_$%".contains(letter)
}

/// The words of `text` that could be names.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !is_in_word(letter) && letter != '.');
    words
        .filter(|word| word.starts_with(|first: char| is_in_word(first) && !first.is_ascii_digit()))
}

pub fn literal(text: &str) -> Option<Operand> {
    let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
    Some(match text.split_at_checked(2) {
        Some(("0f" | "0F", digits)) => Operand::F32(hexadecimal(digits)?.try_into().ok()?),
        Some(("0d" | "0D", digits)) => Operand::F64(hexadecimal(digits)?),
        Some(("0x" | "0X", digits)) => {
            Operand::Integer(hexadecimal(digits.trim_suffix('U'))? as i64)
        }
        // Octal or binary.
        Some(_) if text.starts_with('0') => return None,
        _ => Operand::Integer(text.parse::<i128>().ok()? as i64),
    })
}

pub fn signature(heading: &str) -> Option<Signature> {
    let list = |text: &str| -> Option<Vec<_>> {
        text.split(',').filter(|it| !it.trim().is_empty()).map(Variable::parse).collect()
    };
    let (is_kernel, (_, rest)) = match heading.split_once(".entry") {
        Some(parts) => (true, parts),
        None => (false, heading.split_once(".func")?),
    };
    let (returned, rest) = match rest.trim_start().strip_prefix('(') {
        Some(rest) => rest.split_once(')')?,
        None => ("", rest),
    };
    let (name, rest) = rest.split_once('(')?;
    let (parameters, rest) = rest.split_once(')')?;
    let number = |directive| rest.split_once(directive)?.1.split_whitespace().next()?.parse().ok();
    Some(Signature {
        name: name.trim().into(),
        is_kernel,
        returned: list(returned)?.pop(),
        parameters: list(parameters)?,
        never_returns: rest.contains(".noreturn"),
        most_threads: number(".maxntid"),
        fewest_blocks: number(".minnctapersm"),
    })
}

/// The labels, declarations and instructions of a body. A scope in braces is one statement.
fn statements(body: &str) -> impl Iterator<Item = &str> {
    let mut rest = body;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let (word, mut depth) = (rest.split_whitespace().next()?, 0);
        let end = match word {
            ".loc" => rest.find('\n'),
            _ if word.ends_with(':') => Some(word.len() - 1),
            _ if word.starts_with('{') => rest.find(|letter| {
                depth += i32::from(letter == '{') - i32::from(letter == '}');
                depth == 0
            }),
            _ => rest.find(';'),
        };
        let statement;
        (statement, rest) = rest.split_at(end.map_or(rest.len(), |end| end + 1));
        Some(statement.trim_end())
    })
    .filter(|statement| *statement != ";")
}

/// An instruction, cut at its spaces and commas.
struct Spelling<'a> {
    guard: Option<&'a str>,
    opcode: &'a str,
    operands: Vec<&'a str>,
}

impl<'a> Spelling<'a> {
    fn of(statement: &'a str) -> Self {
        let word = |text: &'a str| {
            text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""))
        };
        let statement = statement.trim_suffix(';');
        let (guard, rest) = match statement.strip_prefix('@').map(word) {
            Some((guard, rest)) => (Some(guard), rest),
            None => (None, statement),
        };
        let ((opcode, rest), mut depth) = (word(rest), 0);
        let operands = rest.split(|letter| {
            depth += i32::from("{([".contains(letter)) - i32::from("})]".contains(letter));
            letter == ',' && depth == 0
        });
        Self {
            guard,
            opcode,
            operands: operands.map(str::trim).filter(|it| !it.is_empty()).collect(),
        }
    }
}

/// The elements of a vector or a list, or else the one operand.
fn elements(operand: &str) -> impl Iterator<Item = &str> {
    let inside = operand.trim_matches(['{', '}', '(', ')']);
    inside.split(',').map(str::trim).filter(|element| !element.is_empty())
}

fn address(operand: &str) -> Option<(&str, i64)> {
    let inside = operand.strip_circumfix('[', ']')?;
    let (base, offset) = inside.split_once('+').unwrap_or((inside, "0"));
    Some((base.trim(), offset.trim().parse().ok()?))
}

struct Parser<'a> {
    function: Function,
    scopes: Scopes,
    /// The class of each register that is declared by its name, or as `%r<9>` by its start.
    declared: HashMap<&'a str, Class>,
    registers: HashMap<&'a str, Value>,
    /// The registers of the scope that is being read, which hide the others.
    inner: Vec<(&'a str, Value)>,
}

pub fn function(signature: Signature, body: &str, scopes: Scopes) -> Result<Function> {
    let (declared, registers, inner) = Default::default();
    let mut parser =
        Parser { function: Function::new(signature), scopes, declared, registers, inner };
    let (mut labels, mut branches, mut line) = (HashMap::new(), Vec::new(), None);
    for statement in statements(body) {
        let (current, next) = (parser.function.blocks.len() - 1, parser.function.blocks.len());
        let spelling = Spelling::of(statement);
        let exit = match (spelling.opcode, spelling.guard) {
            (".loc", _) => {
                let mut numbers = statement.split_whitespace().filter_map(|it| it.parse().ok());
                let mut number = || numbers.next().context("a line has no place");
                line = Some(Line { file: number()?, line: number()?, column: number()? });
                continue;
            }
            (".pragma", _) if statement.contains("nounroll") => {
                parser.function.blocks[current].stays_rolled = true;
                continue;
            }
            (word, _)
                if word.starts_with('.')
                    || statement.contains(" : .callprototype") && !word.starts_with('{') =>
            {
                parser.declare(statement);
                continue;
            }
            (label, None) if label.ends_with(':') => {
                labels.insert(label.trim_suffix(':'), next);
                Exit::jump(next)
            }
            ("bra" | "bra.uni", guard) => {
                let guard =
                    guard.map(|guard| parser.guard(guard).context("a branch has no predicate"));
                branches.push((current, guard.transpose()?, spelling.operands));
                Exit::Stop
            }
            ("ret", None) => Exit::Return,
            ("exit", None) => Exit::Stop,
            ("trap", None) => Exit::Trap,
            _ => {
                let code =
                    parser.understand(statement).unwrap_or_else(|| vec![parser.opaque(statement)]);
                let code = code.into_iter().map(|instruction| Instruction { line, ..instruction });
                parser.function.blocks[current].code.extend(code);
                continue;
            }
        };
        parser.function.blocks[current].exit = exit;
        parser.function.add_block(Vec::new(), Exit::Trap);
    }
    let mut function = parser.function;
    for (block, guard, operands) in branches {
        let target = operands.first().and_then(|label| labels.get(label));
        let target: BlockId = *target.context("a branch has no label")?;
        function.blocks[block].exit = match guard {
            None => Exit::jump(target),
            Some((predicate, true)) => Exit::branch(predicate, target, block + 1),
            Some((predicate, false)) => Exit::branch(predicate, block + 1, target),
        };
    }
    function.prune();
    function.define_the_undefined();
    function.restore_ssa();
    Ok(function)
}

impl<'a> Parser<'a> {
    /// The class and the names, if it declares registers.
    fn registers_in(&mut self, statement: &'a str) -> Option<(Class, Vec<&'a str>)> {
        let rest = statement.strip_prefix(".reg")?.trim().strip_prefix('.')?;
        let (word, names) = rest.trim_suffix(';').split_once(char::is_whitespace)?;
        let class = match Type::parse(word) {
            Some(ty @ (Type::Pred | Type::B16 | Type::B32 | Type::B64)) => Class::of(ty),
            _ => Class::Unknown(self.function.symbol(word)),
        };
        Some((class, elements(names).filter_map(|name| name.split('<').next()).collect()))
    }

    fn declare(&mut self, statement: &'a str) {
        if let Some((class, names)) = self.registers_in(statement) {
            self.declared.extend(names.into_iter().map(|name| (name, class)));
        } else if let Some(variable) = Variable::parse(statement) {
            self.function.variables.push(variable);
        } else {
            self.function.directives.push(statement.into());
        }
    }

    fn register(&mut self, name: &'a str) -> Option<Value> {
        let inner = self.inner.iter().find(|(inner, _)| *inner == name).map(|(_, value)| value);
        if let Some(value) = inner.or_else(|| self.registers.get(name)) {
            return Some(*value);
        }
        let start = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let class = *self.declared.get(name).or_else(|| self.declared.get(start))?;
        Some(*self.registers.entry(name).or_insert(self.function.new_value(class)))
    }

    fn known_register(&mut self, name: &'a str) -> Option<Value> {
        self.register(name).filter(|value| self.function.class(*value).ty().is_some())
    }

    fn guard(&mut self, text: &'a str) -> Option<(Value, bool)> {
        Some((self.known_register(text.trim_prefix('!'))?, !text.starts_with('!')))
    }

    fn operand(&mut self, text: &'a str) -> Option<Operand> {
        if self.register(text).is_some() {
            return self.known_register(text).map(Operand::Value);
        }
        let is_name = !text.starts_with('%') && words(text).next() == Some(text);
        let symbol = is_name.then(|| self.function.symbol(text).into());
        symbol.or_else(|| literal(text)).or_else(|| Special::parse(text).map(Operand::Special))
    }

    fn results(&mut self, text: &'a str) -> Option<Vec<Value>> {
        let named =
            elements(text).find(|name| *name != "_").and_then(|name| self.known_register(name))?;
        let result = |name| match name {
            "_" => Some(self.function.value_like(named)),
            _ => self.known_register(name),
        };
        elements(text).map(result).collect()
    }

    fn understand(&mut self, statement: &'a str) -> Option<Vec<Instruction>> {
        let Some(inside) = statement.strip_circumfix('{', '}') else {
            return Some(vec![self.instruction(&Spelling::of(statement))?]);
        };
        let opened = inside.trim_start().strip_prefix(OPEN_SCOPE);
        let code = self.scope(opened.unwrap_or(inside));
        self.inner.clear();
        let is_call = |instruction: &Instruction| matches!(instruction.op, Op::Call(_));
        code.filter(|code| {
            opened.is_some() || self.scopes == Scopes::All || code.iter().any(is_call)
        })
    }

    fn instruction(&mut self, spelling: &Spelling<'a>) -> Option<Instruction> {
        let (op, has_result, has_address) = match Opcode::parse(spelling.opcode) {
            Some(opcode) => {
                (Op::Known(opcode), opcode.mnemonic.has_result(), opcode.mnemonic.has_address())
            }
            None => {
                let kind = NoteKind::ALL.iter().find(|kind| kind.opcode() == spelling.opcode)?;
                (Op::Note(*kind), kind.has_result(), false)
            }
        };
        let (mut instruction, mut texts) =
            (Instruction::new(op, Vec::new()), spelling.operands.iter());
        if has_result {
            instruction.results = self.results(texts.next()?)?;
        }
        if has_address {
            let (base, offset) = address(texts.next()?)?;
            (instruction.operands, instruction.offset) = (vec![self.operand(base)?], offset);
        }
        for text in texts.flat_map(|text| elements(text)) {
            instruction.operands.push(self.operand(text)?);
        }
        if let Some(guard) = spelling.guard {
            let (predicate, wanted) = self.guard(guard)?;
            let otherwise = instruction.results.iter().map(|old| Operand::Value(*old)).collect();
            instruction.guard = Some(Guard { predicate, wanted, otherwise });
        }
        Some(instruction)
    }

    /// The code of a scope, in which the stores and loads of a call's parameters join the call.
    fn scope(&mut self, inside: &'a str) -> Option<Vec<Instruction>> {
        let (mut code, mut variables, mut call) = (Vec::new(), Vec::new(), None);
        let (mut stored, mut loaded) = (Vec::new(), Vec::new());
        for statement in statements(inside) {
            let spelling = Spelling::of(statement);
            if let Some((class, names)) = self.registers_in(statement) {
                for name in names {
                    self.inner.push((name, self.function.new_value(class)));
                }
            } else if spelling.opcode == ".param" {
                variables.push(Variable::parse(statement)?);
            } else if matches!(spelling.opcode, "call" | "call.uni") && spelling.guard.is_none() {
                call.replace((code.len(), spelling.operands)).is_none().then_some(())?;
            } else {
                let instruction = self.instruction(&spelling)?;
                let name = self.function.names_in(&instruction).next();
                let variable = variables.iter().position(|it| Some(it.name.as_str()) == name);
                match (variable, instruction.opcode()) {
                    (None, _) => code.push(instruction),
                    (
                        Some(variable),
                        Some(opcode @ Opcode { space: Some(Space::Param), ty: Some(ty), .. }),
                    ) if instruction.guard.is_none() => {
                        let slots =
                            (0..).map(|lane| instruction.offset + lane * i64::from(ty.bytes()));
                        let slots = slots.map(|offset| Slot { parameter: variable, offset, ty });
                        match opcode.mnemonic {
                            Mnemonic::Store => {
                                stored.extend(slots.zip(instruction.operands[1..].to_vec()))
                            }
                            Mnemonic::Load => loaded.extend(slots.zip(instruction.results.clone())),
                            _ => return None,
                        }
                    }
                    _ => return None,
                }
            }
        }
        let Some((position, operands)) = call else { return variables.is_empty().then_some(code) };
        let mut operands = operands.into_iter().peekable();
        let named = |name: &str| variables.iter().position(|variable| variable.name == name);
        let returned = operands.next_if(|first| first.starts_with('('));
        let callee = self.operand(operands.next()?)?;
        let list = operands.next().into_iter().flat_map(elements);
        let order: Vec<_> = list.map(named).collect::<Option<_>>()?;
        let renumber = |(slot, _): &(Slot, Operand)| {
            Some(Slot { parameter: order.iter().position(|it| *it == slot.parameter)?, ..*slot })
        };
        let call = Call {
            parameters: order.iter().map(|variable| variables[*variable].clone()).collect(),
            returned: returned
                .and_then(|list| named(elements(list).next()?))
                .map(|it| variables[it].clone()),
            arguments: stored.iter().map(renumber).collect::<Option<_>>()?,
            results: loaded.iter().map(|(slot, _)| *slot).collect(),
            prototype: operands.next().map(String::from),
        };
        let operands = [callee].into_iter().chain(stored.iter().map(|(_, argument)| *argument));
        let results = loaded.iter().map(|(_, result)| *result).collect();
        let call = Instruction::new(Op::Call(call.into()), operands.collect());
        code.insert(position, Instruction { results, ..call });
        Some(code)
    }

    fn opaque(&mut self, statement: &'a str) -> Instruction {
        let (mut pieces, mut results, mut rest) = (Vec::new(), Vec::new(), statement);
        while let Some(first) = rest.chars().next() {
            let word;
            (word, rest) = rest.split_at(
                rest.find(|it| is_in_word(it) != is_in_word(first)).unwrap_or(rest.len()),
            );
            match (self.register(word), pieces.last_mut()) {
                (Some(value), _) => {
                    results.extend((!results.contains(&value)).then_some(value));
                    pieces.extend(results.iter().position(|it| *it == value).map(Piece::Register));
                }
                (None, Some(Piece::Text(text))) => text.push_str(word),
                (None, _) => pieces.push(Piece::Text(word.into())),
            }
        }
        let operands = results.iter().map(|old| Operand::Value(*old)).collect();
        Instruction { results, ..Instruction::new(Op::Opaque(Opaque(pieces).into()), operands) }
    }
}
