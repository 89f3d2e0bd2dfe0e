//! Turns the PTX that LLVM wrote for a crate into a module for each group.
//!
//! The device library leaves [notes](warpweft_device::abi::notes) in the PTX, for what Rust cannot say.
//! Each function is parsed into the typed form of `ir`, goes through `passes`, and is printed again.
//! A pass learns what an instruction may do from `effects` alone, where anything that is not
//! understood may do anything. `verify` checks the outcome, and tests run it in `interpreter`.

#![allow(missing_docs, reason = "public only for the workspace's tests")]

mod analysis;
mod effects;
#[cfg(any(test, feature = "interpreter"))]
pub mod interpreter;
pub mod ir;
mod library;
mod lines;
mod passes;
#[cfg(test)]
mod sample;
mod settings;
mod verify;

use std::collections::{BTreeMap, HashSet};
use std::ffi::CStr;

use anyhow::{Context, Result};
use warpweft_device::abi::notes::Note;
use warpweft_device::abi::{Entry, KernelFacts};

use analysis::Definitions;
use ir::{Function, Module, Operand, Scopes, Target};
use library::Library;
pub use lines::Source;
use passes::Deferred;
pub use settings::Settings;

const SUPPORT: [&str; 3] = ["warpweft_stamp", "warpweft_finish", "warpweft_clear"];
const CONDITION: &str = "warpweft_condition";
const DESCRIBE: &str = "warpweft_describe";
const REMAINDER_SAMPLE: &str = "warpweft_remainder_sample";

/// The PTX of one crate.
pub struct Compiled {
    pub images: Vec<Image>,
    /// Apart, since a driver without WHILE nodes cannot load it.
    pub condition: Code,
    /// Loaded only after a fault, so that formatting code costs a healthy program nothing.
    pub describe: String,
}

/// That of one group.
pub struct Image {
    pub id: u32,
    pub symbol: String,
    pub code: Code,
    pub kernels: Vec<KernelFacts<String>>,
}

/// One module, for each of the two targets.
pub struct Code {
    pub sm_70: String,
    pub sm_90: String,
}

/// Without `sources`, the images have no line information.
pub fn compile(ptx: &str, sources: &[Source], settings: &Settings) -> Result<Compiled> {
    let Module { version, variables, imports, functions } =
        Module::parse(&lines::attribute(ptx, sources))?;
    let own = |name: &str| {
        let found = functions.iter().find(|function| function.signature.name == name);
        found
            .with_context(|| {
                format!("the PTX has no `{name}`: the kernel modules must use `warpweft`")
            })?
            .parse(Scopes::Opened)
    };
    passes::check_remainder(own(REMAINDER_SAMPLE)?)?;
    let (mut callees, mut kernels) = (Vec::new(), Vec::new());
    for definition in &functions {
        let function = definition.parse(Scopes::Opened)?;
        if function.signature.is_kernel { &mut kernels } else { &mut callees }.push(function);
    }
    let recursive = passes::recursive(&callees);
    for (position, callee) in callees.iter_mut().enumerate() {
        passes::compile_callee(callee, recursive.contains(&position), settings)?;
    }
    let library = Library::new(version, variables, imports, callees);
    let mut groups: BTreeMap<u32, Vec<(Entry, Function)>> = BTreeMap::new();
    for (entry, kernel) in
        kernels.into_iter().filter_map(|kernel| Some((entry_of(&kernel, &library)?, kernel)))
    {
        groups.entry(entry.image).or_default().push((entry, kernel));
    }
    let support = |name: &str, deferred: Option<&Deferred>| -> Result<_> {
        let mut kernel = own(name)?;
        passes::compile_support(&mut kernel, deferred, &library, settings)?;
        Ok(kernel)
    };
    let (condition, files) = (support(CONDITION, None)?, lines::table(sources));
    let shared: Vec<_> = SUPPORT.iter().map(|name| support(name, None)).collect::<Result<_>>()?;
    let code = |kernels: &[&Function]| {
        let [sm_70, sm_90] =
            [Target::Sm70, Target::Sm90].map(|target| library.link(kernels, target) + &files);
        Code { sm_70, sm_90 }
    };
    let mut deferred = Deferred::default();
    let images = groups.into_iter().map(|(id, mut entries)| {
        entries.sort_by_key(|(entry, _)| entry.arm);
        let symbol = |entry: &Entry| format!("{}_{id:08x}", text(&entry.group));
        let (mut facts, mut names) = (Vec::new(), HashSet::new());
        for (entry, kernel) in &mut entries {
            // One group may be called by way of several others.
            let name = format!("{}_{}", symbol(entry), text(&entry.label));
            kernel.signature.name =
                if names.insert(name.clone()) { name } else { format!("{name}_{}", entry.arm) };
            facts.push(passes::compile_kernel(kernel, entry, &library, &mut deferred, settings)?);
        }
        let kernels: Vec<_> =
            shared.iter().chain(entries.iter().map(|(_, kernel)| kernel)).collect();
        Ok(Image { id, symbol: symbol(&entries[0].0), code: code(&kernels), kernels: facts })
    });
    Ok(Compiled {
        images: images.collect::<Result<_>>()?,
        condition: code(&[&condition]),
        describe: library.link(&[&support(DESCRIBE, Some(&deferred))?], Target::Sm70) + &files,
    })
}

/// What a kernel of a group says of itself.
fn entry_of(kernel: &Function, library: &Library) -> Option<Entry> {
    let mut address = kernel.instructions().find_map(|note| match note.note()? {
        Note::Entry { entry } => Some(entry),
        _ => None,
    })?;
    let definitions = Definitions::of(kernel);
    loop {
        match address {
            Operand::Symbol(name) => {
                return bytemuck::try_pod_read_unaligned(
                    &library.variable(kernel.name_of(name))?.data()?,
                )
                .ok();
            }
            _ => address = *definitions.instruction(kernel, address)?.operands.first()?,
        }
    }
}

fn text(padded: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(CStr::from_bytes_until_nul(padded).map_or(padded, CStr::to_bytes))
}
