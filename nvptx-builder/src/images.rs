//! The folder that `command_group!` embeds PTX from.

use std::collections::HashSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use cargo_metadata::{CrateType, Target};

use crate::native::{Assembler, Assembly};
use crate::ptx::{self, Code, Compiled, Image, Settings, Source};
use crate::write_if_changed;

pub struct Images {
    folder: PathBuf,
    /// The names of the files that this build wants, in the order in which it came to them.
    wanted: Vec<String>,
}

/// Where the macro looks for a group's image.
fn file_of(id: u32, owner: &str) -> String {
    format!("{id:08x}.{owner}.rs")
}

impl Images {
    pub fn new(out_dir: &Path) -> Result<Self> {
        let folder = out_dir.join("ptx");
        fs::create_dir_all(&folder)?;
        println!("cargo::rustc-env=WARPWEFT_PTX={}", folder.display());
        Ok(Self { folder, wanted: Vec::new() })
    }

    /// Writes the image of each group in `ptx`, unless the last build did so from the same.
    pub fn add(
        &mut self,
        target: &Target,
        ptx: &str,
        sources: &[Source],
        settings: &Settings,
        assembler: &Assembler,
    ) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        let passes = std::env::current_exe()?.metadata()?.modified()?;
        // Two targets may have one group's text, with other code behind it. The macro knows this much of its own.
        let kind =
            if target.is_bin() || target.is_example() && target.crate_types == [CrateType::Bin] {
                "-bin"
            } else {
                ""
            };
        let owner = format!("{}{kind}", target.name.replace('-', "_"));
        (&owner, ptx, sources, settings, assembler, passes).hash(&mut hasher);
        let stem = format!("{:016x}", hasher.finish());
        let (list, first) = (format!("{stem}.list"), self.wanted.len());
        if let Ok(names) = fs::read_to_string(self.folder.join(&list)) {
            self.wanted.extend(names.lines().map(String::from).chain([list]));
            return Ok(());
        }
        // If this build is cut short, no list may vouch for files that it has changed.
        self.remove_unwanted(|name| name.ends_with(".list"))?;
        let compiled = ptx::compile(ptx, sources, settings)?;
        let mut names = compiled.images.iter().map(|image| file_of(image.id, &owner));
        if let Some(taken) = names.find(|name| self.wanted.contains(name)) {
            self.wanted.retain(|name| *name != taken && !name.ends_with(".list"));
            bail!(
                "two targets are named `{}` and have a group in common, so its GPU code could be taken for the other's: rename one of them",
                target.name
            );
        }
        // What is written in part is not wanted, so that its groups show the error.
        self.write_all(&owner, &stem, &compiled, assembler)
            .inspect_err(|_| self.wanted.truncate(first))?;
        self.write(&list, &self.wanted[first..].join("\n"))
    }

    /// The names of the modules that the crate's groups share start with `stem`.
    fn write_all(
        &mut self,
        owner: &str,
        stem: &str,
        compiled: &Compiled,
        assembler: &Assembler,
    ) -> Result<()> {
        let mut assemblies = Vec::new();
        let condition = self.code(
            &format!("{stem}.condition"),
            &compiled.condition,
            assembler,
            &mut assemblies,
        )?;
        let describe = self.text(format!("{stem}.describe.ptx"), &compiled.describe)?;
        for Image { id, symbol, code, kernels } in &compiled.images {
            let code = self.code(&format!("{symbol}.{owner}"), code, assembler, &mut assemblies)?;
            let kernels: String =
                kernels.iter().map(|facts| format!("__warpweft::abi::{facts:?}, ")).collect();
            let fields = format!("code: {code}, condition: {condition}, describe: {describe}");
            let image = format!("__warpweft::Image {{ {fields}, kernels: &[{kernels}] }}\n");
            self.write(&file_of(*id, owner), &image)?;
        }
        assembler.run(&self.folder, &assemblies)
    }

    /// An expression for the module. What is left to assemble joins `assemblies`.
    fn code(
        &mut self,
        stem: &str,
        code: &Code,
        assembler: &Assembler,
        assemblies: &mut Vec<Assembly>,
    ) -> Result<String> {
        let file = |target: u32| format!("{stem}.sm_{target}.ptx");
        let (sm_70, sm_90) = (self.text(file(70), &code.sm_70)?, self.text(file(90), &code.sm_90)?);
        let mut native = String::new();
        for &architecture in &assembler.architectures {
            let cubin = format!("{stem}.sm_{architecture}.cubin");
            native += &format!("({architecture}, ::core::include_bytes!({cubin:?})), ");
            self.wanted.push(cubin.clone());
            let ptx = file(if architecture < 90 { 70 } else { 90 });
            assemblies.push(Assembly { ptx, architecture, cubin });
        }
        Ok(format!("__warpweft::Code {{ sm_70: {sm_70}, sm_90: {sm_90}, native: &[{native}] }}"))
    }

    /// An expression for `text`.
    fn text(&mut self, name: String, text: &str) -> Result<String> {
        self.write(&name, text).map(|()| format!("::core::include_str!({name:?})"))
    }

    /// Says why any other group has no PTX, and removes what earlier builds left.
    pub fn finish(mut self, fails_build: bool, reason: &str) -> Result<()> {
        self.write("otherwise.rs", &format!("({fails_build}, {reason:?})\n"))?;
        self.remove_unwanted(|_| true)
    }

    fn remove_unwanted(&self, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
        let wanted: HashSet<_> = self.wanted.iter().map(String::as_str).collect();
        for entry in fs::read_dir(&self.folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if is_chosen(&name) && !wanted.contains(name.as_str()) {
                fs::remove_file(self.folder.join(name))?;
            }
        }
        Ok(())
    }

    fn write(&mut self, name: &str, contents: &str) -> Result<()> {
        self.wanted.push(name.into());
        write_if_changed(&self.folder.join(name), contents)
    }
}
