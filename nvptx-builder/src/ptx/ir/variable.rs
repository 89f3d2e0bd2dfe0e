//! Named memory: a static, shared memory, a stack, or a parameter.

use std::fmt::{self, Display};

use super::{Space, Type};

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub space: Space,
    pub alignment: Option<u32>,
    pub ty: Type,
    /// The length of an array. That of dynamic shared memory is zero.
    pub len: Option<u32>,
    /// The first elements, with commas between them. The rest are zeros.
    initializer: Option<String>,
}

/// What one element starts as.
pub enum Initial<'a> {
    Bits(u64),
    /// The address of a variable or a function, plus `offset`, without its lowest `shift` bits.
    Address {
        name: &'a str,
        offset: i64,
        shift: u32,
    },
}

impl Variable {
    pub fn scalar(name: impl Into<String>, space: Space, ty: Type) -> Self {
        Self { name: name.into(), space, alignment: None, ty, len: None, initializer: None }
    }

    /// So many bytes of shared memory.
    pub fn shared(name: impl Into<String>, alignment: u32, bytes: u32) -> Self {
        let scalar = Self::scalar(name, Space::Shared, Type::B8);
        Self { alignment: Some(alignment), len: Some(bytes), ..scalar }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (declaration, initializer) = match text.split_once('=') {
            Some((declaration, elements)) => (declaration, Some(elements)),
            None => (text, None),
        };
        let mut words = declaration.trim().trim_end_matches(';').split_whitespace();
        let declared = words.next_back()?;
        let (name, len) = match declared.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            Some((name, "")) => (name, Some(0)),
            Some((name, len)) => (name, Some(len.parse().ok()?)),
            None => (declared, None),
        };
        let (mut space, mut ty, mut alignment) = (None, None, None);
        while let Some(word) = words.next() {
            match word.strip_prefix('.')? {
                // What follows describes the memory that a kernel's parameter points at.
                "ptr" => break,
                "align" => alignment = Some(words.next()?.parse().ok()?),
                "visible" | "extern" | "weak" => {}
                word if space.is_none() => space = Some(Space::parse(word)?),
                word => ty = Some(Type::parse(word)?),
            }
        }
        let is_wrapping = |letter: char| letter.is_whitespace() || "{};".contains(letter);
        let initializer = initializer.map(|text| text.trim_matches(is_wrapping).into());
        Some(Self { name: name.into(), space: space?, alignment, ty: ty?, len, initializer })
    }

    pub fn bytes(&self) -> u32 {
        self.len.unwrap_or(1) * self.ty.bytes()
    }

    /// The first elements. One that is not understood is `None`.
    pub fn initial(&self) -> impl Iterator<Item = Option<Initial<'_>>> {
        let elements = self.initializer.iter().flat_map(|text| text.split(',')).map(str::trim);
        elements.filter(|element| !element.is_empty()).map(|element| {
            if let Some(bits) = super::parse::literal(element).and_then(super::Operand::bits) {
                return Some(Initial::Bits(bits));
            }
            // In an array of bytes, `0xFF00(address)` is the second byte of an address.
            let (shift, address) = match element.strip_prefix("0xFF") {
                Some(masked) => masked.strip_suffix(')')?.split_once('(')?,
                None => ("", element),
            };
            let (name, offset) = address.split_once('+').unwrap_or((address, "0"));
            let name = name.strip_circumfix("generic(", ')').unwrap_or(name);
            Some(Initial::Address {
                name,
                offset: offset.parse().ok()?,
                shift: 4 * shift.len() as u32,
            })
        })
    }

    /// The names that its elements refer to.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.initializer.iter().flat_map(|text| super::parse::words(text))
    }

    /// All its bytes, unless it holds an address.
    pub fn data(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for element in self.initial() {
            let Initial::Bits(bits) = element? else { return None };
            bytes.extend(&bits.to_le_bytes()[..self.ty.bytes() as usize]);
        }
        bytes.resize(self.bytes() as usize, 0);
        Some(bytes)
    }
}

impl Display for Variable {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        let linkage =
            if self.len == Some(0) && self.space == Space::Shared { ".extern " } else { "" };
        write!(to, "{linkage}.{}", self.space.text())?;
        self.alignment.iter().try_for_each(|bytes| write!(to, " .align {bytes}"))?;
        write!(to, " .{} {}", self.ty.text(), self.name)?;
        match self.len {
            Some(0) => write!(to, "[]")?,
            Some(len) => write!(to, "[{len}]")?,
            None => {}
        }
        match (&self.initializer, self.len) {
            (Some(elements), Some(_)) => write!(to, " = {{{elements}}}"),
            (Some(element), None) => write!(to, " = {element}"),
            (None, _) => Ok(()),
        }
    }
}

impl Space {
    /// The room that those of `variables` take which are in this space.
    pub fn bytes_among<'a>(self, variables: impl IntoIterator<Item = &'a Variable>) -> u32 {
        let inside = variables.into_iter().filter(|variable| variable.space == self);
        inside.map(|variable| variable.bytes().next_multiple_of(16)).sum()
    }
}
