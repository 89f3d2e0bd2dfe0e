//! The folder that `command_group!` embeds PTX from.

use std::collections::HashSet;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use cargo_metadata::{CrateType, Target};

use super::native::Assembler;
use super::optimiser::Optimiser;
use super::run;
use crate::embedding::Order;
use crate::ptx::{Settings, Source};
use crate::write_if_changed;

pub struct Images {
    folder: PathBuf,
    /// The names of the files that this build wants, in the order in which it came to them.
    wanted: Vec<String>,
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
        ptx: &Path,
        sources: &[Source],
        tools @ (optimiser, _, assembler): &(Optimiser, Settings, Assembler),
    ) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        // Two targets may have one group's text, with other code behind it. The macro knows this much of its own.
        let kind =
            if target.is_bin() || target.is_example() && target.crate_types == [CrateType::Bin] {
                "-bin"
            } else {
                ""
            };
        let owner = format!("{}{kind}", target.name.replace('-', "_"));
        (&owner, fs::read(ptx)?, sources, tools).hash(&mut hasher);
        let stem = format!("{:016x}", hasher.finish());
        let list = format!("{stem}.list");
        if let Ok(names) = fs::read_to_string(self.folder.join(&list)) {
            self.wanted.extend(names.lines().map(String::from).chain([list]));
            return Ok(());
        }
        // If this build is cut short, no list may vouch for files that it has changed.
        self.remove_unwanted(|name| name.ends_with(".list"))?;
        let (folder, architectures) = (self.folder.clone(), assembler.architectures.clone());
        let order =
            Order { ptx: ptx.into(), folder, owner, stem, architectures, sources: sources.into() };
        // What is written in part is not wanted, so that its groups show the error.
        let names = run(optimiser.command().args(order.arguments()))?;
        let is_taken =
            |name: &str| name.ends_with(".rs") && self.wanted.iter().any(|it| it == name);
        if names.lines().any(is_taken) {
            self.wanted
                .retain(|name| !name.ends_with(".list") && names.lines().all(|it| it != name));
            bail!(
                "two targets are named `{}` and have a group in common, so its GPU code could be taken for the other's: rename one of them",
                target.name
            );
        }
        assembler
            .run(&self.folder, names.lines().filter(|name| name.ends_with(".cubin")).collect())?;
        self.wanted.extend(names.lines().map(String::from));
        self.write(&list, &names)
    }

    /// Says why any other group has no PTX, and removes what earlier builds left.
    pub fn finish(mut self, fails_build: bool, reason: &str) -> Result<()> {
        self.write("otherwise.rs", &format!("({fails_build}, {reason:?})\n"))?;
        self.remove_unwanted(|_| true)
    }

    /// Leaves what earlier builds made, for the next that makes a program.
    pub fn put_off(mut self) -> Result<()> {
        self.write("otherwise.rs", "(false, \"the crate was only checked\")\n")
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
