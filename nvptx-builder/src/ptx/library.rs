//! The variables and functions that kernels may use, and linking a module from them.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use warpweft_device::abi::Ledger;

use super::analysis::{open_loops, reachable};
use super::ir::{Function, Signature, Space, Target, Type, Variable};

/// A kernel's dynamic shared memory, which holds either its teams' arrays or what a resident loop keeps.
pub const DYNAMIC_SHARED: &str = "warpweft_dynamic";
/// How the frame and each thread's item reach the panic handler across a real call.
pub const NOTED_FRAME: &str = "warpweft_noted_frame";
pub const NOTED_ITEMS: &str = "warpweft_noted_items";
/// The address below which a thread's stack is too deep.
pub const NOTED_STACK_FLOOR: &str = "warpweft_noted_stack_floor";
/// The kernel's ledger, and how many phases with atomics each thread has started.
pub const NOTED_LEDGER: &str = "warpweft_noted_ledger";
pub const NOTED_PHASES: &str = "warpweft_noted_phases";
const MOST_THREADS: u32 = 1024;

pub struct Library {
    version: String,
    /// Variables come first, each after those that it points at.
    items: Vec<Item>,
    /// For each item, those that it names.
    uses: Vec<Vec<usize>>,
    by_name: HashMap<String, usize>,
}

enum Item {
    Variable(Variable),
    Import(Signature),
    Function(Callee),
}

/// A function that has been through its passes.
pub struct Callee {
    function: Function,
    pub reads_clock: bool,
    has_open_loop: bool,
}

fn names_used(function: &Function) -> impl Iterator<Item = &str> {
    function.instructions().flat_map(|instruction| function.names_in(instruction))
}

impl Library {
    pub fn new(
        version: String,
        variables: Vec<Variable>,
        imports: Vec<Signature>,
        functions: Vec<Function>,
    ) -> Self {
        let own = [
            Variable::shared(DYNAMIC_SHARED, 16, 0),
            Variable::scalar(NOTED_FRAME, Space::Shared, Type::B64),
            Variable::scalar(NOTED_STACK_FLOOR, Space::Shared, Type::B64),
            Variable::shared(NOTED_ITEMS, 8, 8 * MOST_THREADS),
            Variable::shared(NOTED_LEDGER, 8, size_of::<Ledger>() as u32),
            Variable::shared(NOTED_PHASES, 8, 8 * MOST_THREADS),
        ];
        let callees = functions.into_iter().map(|function| {
            let reads_clock = function.instructions().any(|it| function.reads_clock(it));
            let has_open_loop = !open_loops(&function).is_empty();
            Item::Function(Callee { function, reads_clock, has_open_loop })
        });
        let variables = own.into_iter().chain(variables).map(Item::Variable);
        let items: Vec<_> =
            variables.chain(imports.into_iter().map(Item::Import)).chain(callees).collect();
        let name = |item: &Item| match item {
            Item::Variable(variable) => variable.name.clone(),
            Item::Import(signature)
            | Item::Function(Callee { function: Function { signature, .. }, .. }) => {
                signature.name.clone()
            }
        };
        let by_name: HashMap<_, _> = items.iter().map(name).zip(0..).collect();
        let find = |name: &str| by_name.get(name).copied();
        let uses = items.iter().map(|item| match item {
            Item::Variable(variable) => variable.names().filter_map(find).collect(),
            Item::Import(_) => Vec::new(),
            Item::Function(callee) => names_used(&callee.function).filter_map(find).collect(),
        });
        Self { version, uses: uses.collect(), items, by_name }
    }

    fn item(&self, name: &str) -> Option<&Item> {
        Some(&self.items[*self.by_name.get(name)?])
    }

    pub fn variable(&self, name: &str) -> Option<&Variable> {
        if let Item::Variable(variable) = self.item(name)? { Some(variable) } else { None }
    }

    /// The items with these names, and all that they lead to.
    fn behind<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> BTreeSet<usize> {
        let named = names.into_iter().filter_map(|name| self.by_name.get(name).copied());
        reachable(named, None, |item| self.uses[item].iter().copied())
    }

    pub fn functions_behind<'a>(
        &self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> impl Iterator<Item = &Callee> {
        let items = self.behind(names).into_iter().map(|item| &self.items[item]);
        items.filter_map(|item| if let Item::Function(callee) = item { Some(callee) } else { None })
    }

    pub fn never_returns(&self, name: &str) -> bool {
        matches!(self.item(name), Some(Item::Function(callee)) if callee.function.signature.never_returns)
    }

    /// Whether a call may need to know the frame and the item.
    pub fn may_panic(&self, name: &str) -> bool {
        self.behind([name]).contains(&self.by_name[NOTED_FRAME])
            || self.functions_behind([name]).any(|callee| callee.function.calls_through_pointers())
    }

    /// Whether a function behind these names might never end, other than on the way to a panic.
    pub fn has_open_loop<'a>(&self, names: impl Iterator<Item = &'a str>) -> bool {
        let callee = |item: usize| match &self.items[item] {
            Item::Function(callee) => Some(callee),
            _ => None,
        };
        let returns =
            |item: &usize| !callee(*item).is_some_and(|it| it.function.signature.never_returns);
        let named = names.filter_map(|name| self.by_name.get(name).copied());
        let called = reachable(named.filter(returns), None, |item| {
            self.uses[item].iter().copied().filter(returns)
        });
        called.into_iter().filter_map(callee).any(|callee| callee.has_open_loop)
    }

    /// Whether it is a variable that means the same after the launch, and in another module.
    pub fn is_static_data(&self, name: &str) -> bool {
        self.variable(name).is_some_and(|variable| variable.space == Space::Global)
            && self.functions_behind([name]).next().is_none()
    }

    pub fn static_shared_bytes(&self, kernel: &Function) -> u32 {
        let used = self.behind(names_used(kernel)).into_iter().map(|item| &self.items[item]);
        let variables = used.filter_map(|item| {
            if let Item::Variable(variable) = item { Some(variable) } else { None }
        });
        Space::Shared.bytes_among(variables.chain(&kernel.variables))
    }

    /// The functions that `kernel` may call, directly or not.
    pub fn callees_of(&self, kernel: &Function) -> impl Iterator<Item = &Function> + use<'_> {
        let callees: Vec<_> = self.functions_behind(names_used(kernel)).collect();
        callees.into_iter().map(|callee| &callee.function)
    }

    pub fn is_used_by(&self, kernel: &Function, name: &str) -> bool {
        self.by_name.get(name).is_some_and(|item| self.behind(names_used(kernel)).contains(item))
    }

    /// A module of `kernels`, and of whatever they use.
    pub fn link(&self, kernels: &[&Function], target: Target) -> String {
        let used = self.behind(kernels.iter().flat_map(|kernel| names_used(kernel)));
        let (mut declarations, mut variables, mut bodies) =
            (String::new(), String::new(), String::new());
        for item in used {
            _ = match &self.items[item] {
                Item::Variable(variable) => writeln!(variables, "{variable};"),
                Item::Import(signature) => writeln!(declarations, ".extern {signature};"),
                Item::Function(Callee { function, .. }) => {
                    bodies += &function.print(target);
                    writeln!(declarations, "{};", function.signature)
                }
            };
        }
        bodies.extend(kernels.iter().map(|kernel| kernel.print(target)));
        let (version, target) = (&self.version, target.name());
        format!(
            ".version {version}\n.target {target}\n.address_size 64\n{declarations}{variables}{bodies}"
        )
    }
}
