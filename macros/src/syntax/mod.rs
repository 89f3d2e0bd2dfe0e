//! From the tokens of a group to a [`Program`](crate::ir::Program).

mod atomics;
mod calls;
mod closure;
mod concurrent;
mod control;
mod errors;
mod fields;
mod foreign;
mod hoist;
mod lend;
mod loops;
mod lower;
mod misplaced;
mod own_elements;
mod parts;
mod plain_data;
mod rebinding;
mod requests;
mod scans;
mod scope;
mod sections;
mod signature;
mod spaces;
mod steps;
mod switches;
mod teams;
mod tokens;
mod uses;
mod values;
mod verdict;

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream};
use syn::{Ident, ItemFn, Type};

use crate::ir::{BufferId, CodeId, Guard, Presumption, Program, ScalarId};
pub use atomics::{refuse_mixing_in_kernel, refuse_spinning_in_kernel};
pub use errors::Errors;
pub use fields::field_key;
pub use loops::Polling;
pub use signature::{Parameter, ParameterKind, Signature, instance_id, point, take};
pub use spaces::space_constructor;
pub use switches::under_cfg;
pub use tokens::admitted;
pub use verdict::overwrites_first;

/// A checked group, ready to schedule.
pub struct Group {
    pub signature: Signature,
    pub program: Program,
    pub source: Source,
}

/// The tokens that the program refers to by number.
#[derive(Default)]
pub struct Source {
    /// The element type of each of the user's buffers.
    pub elements: Vec<Type>,
    /// The type of each value argument.
    pub values: Vec<(ScalarId, Type)>,
    /// Statements that define the closures and settle the scalars' types, in source order.
    pub declarations: Vec<TokenStream>,
    /// Items that check constants, beside the group's own.
    pub assertions: Vec<TokenStream>,
    /// Where each of the user's steps is.
    pub spans: Vec<Span>,
    pub same_lengths: Vec<SameLength>,
    pub allocations: Vec<Allocation>,
    /// For each section, the host's scalar that numbers its failure.
    pub sections: Vec<ScalarId>,
    /// A hash of each constant size of a view or of shared memory.
    pub constant_sizes: Vec<TokenStream>,
    /// The constant size of each team step's teams.
    pub team_sizes: HashMap<CodeId, TokenStream>,
    /// The element type of each value argument that is a list.
    pub lists: Vec<(ScalarId, Type)>,
    /// The type inside each value argument that is a handle.
    pub handles: Vec<(ScalarId, Type)>,
    /// The group's own type, and then that of each other group that it calls.
    pub groups: Vec<syn::Path>,
}

impl Source {
    pub fn list(&self, scalar: ScalarId) -> Option<&Type> {
        self.lists.iter().find(|(list, _)| *list == scalar).map(|(_, element)| element)
    }

    pub fn handle(&self, scalar: ScalarId) -> Option<&Type> {
        self.handles.iter().find(|(handle, _)| *handle == scalar).map(|(_, inside)| inside)
    }

    /// Numbers a called group, unless it is this one.
    fn callee(&mut self, group: &syn::Path) -> Option<usize> {
        let text = |path: &syn::Path| quote::quote!(#path).to_string();
        let known = self.groups.iter().position(|known| text(known) == text(group));
        let position = known.unwrap_or_else(|| {
            self.groups.push(group.clone());
            self.groups.len() - 1
        });
        position.checked_sub(1)
    }
}

/// Two buffers that `copy` or `swap` needs to have one shape.
pub struct SameLength {
    pub buffers: [BufferId; 2],
    pub guards: Vec<Guard>,
    pub presumes: Vec<Presumption>,
    pub line: usize,
}

/// When a temporary needs its memory.
pub struct Allocation {
    pub buffer: BufferId,
    pub guards: Vec<Guard>,
    pub presumes: Vec<Presumption>,
}

/// A local variable of generated code, which the user's code cannot name.
pub fn local(stem: &str, number: usize) -> Ident {
    Ident::new(&format!("{stem}_{number}"), Span::mixed_site())
}

/// Checks one group. With `owner`, it is an associated function of that kernel's type.
pub fn parse(mut function: ItemFn, owner: Option<&Ident>, errors: &mut Errors) -> Group {
    let mut signature = Signature::parse(&function, owner, errors);
    fields::separate(&mut signature, &mut function.block, errors);
    lower::lower(signature, *function.block, errors)
}
