//! One PTX instruction, with just enough structure to follow its registers.

use std::fmt::{self, Display};
use std::rc::Rc;

/// Operations that depend on their operands alone and cannot fail, so may run speculatively.
const PURE: [&str; 38] = [
    "abs", "add", "and", "bfe", "bfi", "brev", "clz", "copysign", "cos", "cvt", "cvta", "div",
    "ex2", "fma", "lg2", "mad", "max", "min", "mov", "mul", "neg", "not", "or", "popc", "prmt",
    "rcp", "rem", "rsqrt", "selp", "setp", "shf", "shl", "shr", "sin", "sqrt", "sub", "testp",
    "xor",
];
/// Special registers that change while a thread runs.
const CHANGING: [&str; 4] = ["%clock", "%globaltimer", "%smid", "%warpid"];

#[derive(Clone, Debug, Default)]
pub struct Instruction {
    /// `%p1` or `!%p1`.
    pub guard: Option<String>,
    /// For a scope in braces, such as a call, its whole text.
    pub opcode: String,
    pub operands: Vec<String>,
    /// The destination is cleared first, so it is defined even where the guard is false.
    pub zeroed: bool,
    /// For a load from one constant buffer, the operands that hold its address and its size.
    pub buffer: Option<[String; 2]>,
    /// The directive that gives its place in the source.
    pub line: Option<Rc<str>>,
}

/// The registers that `text` names.
pub fn registers(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('%').map(|(start, _)| {
        let rest = &text[start + 1..];
        &text[start
            ..=start
                + rest
                    .find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
                    .unwrap_or(rest.len())]
    })
}

/// Whether `text` reads a clock, or the place where its thread runs.
pub fn names_a_changing_register(text: &str) -> bool {
    CHANGING.iter().any(|special| text.contains(special))
}

/// `text` with each register replaced by what `rename` gives for it.
pub fn renamed(text: &str, mut rename: impl FnMut(&str) -> Option<String>) -> String {
    let (mut result, mut rest) = (String::new(), text);
    while let Some(register) = registers(rest).next() {
        let start = rest.find('%').unwrap_or_default();
        result.extend([&rest[..start], rename(register).as_deref().unwrap_or(register)]);
        rest = &rest[start + register.len()..];
    }
    result + rest
}

impl Instruction {
    pub fn parse(statement: &str) -> Self {
        let statement = statement.trim().trim_end_matches(';');
        if statement.starts_with('{') {
            return Self { opcode: statement.into(), ..Self::default() };
        }
        let word = |text: &'_ str| {
            text.split_once(char::is_whitespace)
                .map_or((text.to_owned(), String::new()), |(word, rest)| {
                    (word.to_owned(), rest.trim().to_owned())
                })
        };
        let (guard, rest) = match statement.strip_prefix('@').map(word) {
            Some((guard, rest)) => (Some(guard), rest),
            None => (None, statement.to_owned()),
        };
        let (opcode, rest) = word(&rest);
        let mut depth = 0;
        let operands = rest.split(|letter| {
            depth += i32::from("{([".contains(letter)) - i32::from("})]".contains(letter));
            letter == ',' && depth == 0
        });
        let operands = operands
            .map(|operand| operand.trim().to_owned())
            .filter(|operand| !operand.is_empty())
            .collect();
        Self { guard, opcode, operands, ..Self::default() }
    }

    pub fn is_scope(&self) -> bool {
        self.opcode.starts_with('{')
    }

    /// The instructions of a scope.
    pub fn inner(&self) -> Vec<Self> {
        let inside = self
            .opcode
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
            .unwrap_or_default();
        inside
            .split(';')
            .map(|statement| {
                Self::parse(statement.trim_start_matches(|letter: char| {
                    letter.is_whitespace() || "{}".contains(letter)
                }))
            })
            .collect()
    }

    /// `ld` for `ld.global.b32`.
    pub fn operation(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    pub fn has_modifier(&self, modifier: &str) -> bool {
        self.opcode.split('.').skip(1).any(|part| part == modifier)
    }

    /// The width of the type that the opcode ends with.
    pub fn bits(&self) -> u32 {
        self.opcode.rsplit('.').next().and_then(|ty| ty.get(1..)?.parse().ok()).unwrap_or_default()
    }

    /// The registers that it may write.
    pub fn defines(&self) -> Vec<String> {
        match self.operands.first() {
            _ if self.is_scope() => self.inner().iter().flat_map(Self::defines).collect(),
            Some(first) if !first.starts_with('[') => registers(first).map(String::from).collect(),
            _ => Vec::new(),
        }
    }

    /// The registers that it may read.
    pub fn uses(&self) -> impl Iterator<Item = &str> {
        let sources =
            self.operands.iter().skip(usize::from(self.is_pure() || self.operation() == "ld"));
        sources.chain(&self.guard).chain([&self.opcode]).flat_map(|text| registers(text))
    }

    pub fn is_pure(&self) -> bool {
        let changes = || self.operands.iter().any(|operand| names_a_changing_register(operand));
        match self.operation() {
            "ld" => self.has_modifier("param"),
            operation => PURE.contains(&operation) && !self.has_modifier("cc") && !changes(),
        }
    }

    /// Whether it notes the work-item that the code after it runs for.
    pub fn starts_item(&self) -> bool {
        self.operands.first().is_some_and(|target| target == "%item")
    }

    /// A load of memory that no other thread is writing.
    pub fn is_plain_load(&self) -> bool {
        self.operation() == "ld"
            && !["param", "volatile", "relaxed", "acquire"]
                .iter()
                .any(|modifier| self.has_modifier(modifier))
    }
}

impl Display for Instruction {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_scope() {
            return writeln!(to, "\t{}", self.opcode);
        }
        for register in self.defines().iter().filter(|_| self.zeroed) {
            writeln!(to, "\tmov.{} {register}, 0;", super::function::register_type(register))?;
        }
        let guard = self.guard.as_ref().map(|guard| format!("@{guard} ")).unwrap_or_default();
        writeln!(to, "\t{guard}{} {};", self.opcode, self.operands.join(", "))
    }
}

/// Parses formatted text into an [`Instruction`].
macro_rules! ptx {
    ($($text:tt)*) => { $crate::ptx::instruction::Instruction::parse(&format!($($text)*)) };
}
pub(crate) use ptx;
