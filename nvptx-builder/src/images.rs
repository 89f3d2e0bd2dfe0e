//! The folder that `command_group!` embeds PTX from.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::ptx::{Image, KernelFacts};
use crate::write_if_changed;

pub struct Images {
    folder: PathBuf,
    written: HashSet<PathBuf>,
}

impl Images {
    pub fn new(out_dir: &Path) -> Result<Self> {
        let folder = out_dir.join("ptx");
        fs::create_dir_all(&folder)?;
        println!("cargo::rustc-env=WARPWEFT_PTX={}", folder.display());
        Ok(Self { folder, written: HashSet::new() })
    }

    pub fn add(&mut self, image: &Image) -> Result<()> {
        let symbol = &image.symbol;
        let mut fields = String::new();
        for (field, ptx) in
            [("sm_70", &image.sm_70), ("sm_90", &image.sm_90), ("describe", &image.describe)]
        {
            self.write(&format!("{symbol}.{field}.ptx"), ptx)?;
            fields += &format!("{field}: ::core::include_str!(\"{symbol}.{field}.ptx\"), ");
        }
        let kernels: String = image.kernels.iter().map(|KernelFacts { arm, entry, threads, words, shared_bytes, kept_bytes, stack_bytes, open_ended }| {
            format!("::warpweft::__private::KernelFacts {{ arm: {arm}, entry: {entry:?}, threads: {threads}, words: {words}, shared_bytes: {shared_bytes}, kept_bytes: {kept_bytes}, stack_bytes: {stack_bytes}, open_ended: {open_ended} }}, ")
        }).collect();
        self.write(
            &format!("{:08x}.rs", image.id),
            &format!("::warpweft::__private::Image {{ {fields}kernels: &[{kernels}] }}\n"),
        )
    }

    /// Says why any other group has no PTX, and removes what earlier builds left.
    pub fn finish(mut self, fails_build: bool, reason: &str) -> Result<()> {
        self.write("otherwise.rs", &format!("({fails_build}, {reason:?})\n"))?;
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if !self.written.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, name: &str, contents: &str) -> Result<()> {
        self.written.insert(self.folder.join(name));
        write_if_changed(&self.folder.join(name), contents)
    }
}
