//! What the names of a group mean.

use quote::ToTokens;
use syn::{Expr, Ident};

use super::Errors;
use super::tokens::bare_name;
use crate::ir::{BufferId, ScalarId, SpaceId};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Meaning {
    Buffer(BufferId),
    Scalar(ScalarId),
    /// A range that has been given a name.
    Space(SpaceId),
}

#[derive(Clone)]
pub struct Binding {
    /// The name where it is declared.
    pub name: Ident,
    pub meaning: Meaning,
    pub mutable: bool,
}

impl Binding {
    pub fn refuse_write(&self, write: impl ToTokens, errors: &mut Errors) {
        let name = &self.name;
        let remedy = match self.meaning {
            Meaning::Buffer(_) => {
                "a parameter needs `&mut [T]` to be written, and a temporary `let mut`"
            }
            Meaning::Scalar(_) => "only a `let mut` can be assigned",
            Meaning::Space(_) => "a range cannot be assigned",
        };
        errors.at(write, format!("`{name}` is written here, but it is read-only"));
        errors.at(name, format!("`{name}` is declared here: {remedy}"));
    }
}

/// Later bindings shadow earlier ones.
#[derive(Default)]
pub struct Scope(pub Vec<Binding>);

impl Scope {
    pub fn find(&self, name: &Ident) -> Option<&Binding> {
        self.0.iter().rfind(|binding| binding.name == *name)
    }

    /// The buffer that `expr` is nothing but the name of.
    pub fn buffer(&self, expr: &Expr) -> Option<BufferId> {
        if let Meaning::Buffer(buffer) = self.resolve(expr)?.meaning { Some(buffer) } else { None }
    }

    /// The binding that `expr` is nothing but the name of.
    pub fn resolve(&self, expr: &Expr) -> Option<&Binding> {
        self.find(bare_name(expr)?)
    }
}
