//! Runs the passes over one crate's PTX, and writes the files that `command_group!` embeds.

#![allow(missing_docs, reason = "public only for the program that the build step makes of it")]

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::ptx::{self, Code, Compiled, Image, Settings, Source};
use crate::write_if_changed;

pub struct Order {
    pub ptx: PathBuf,
    pub folder: PathBuf,
    /// The target, as the macro knows it.
    pub owner: String,
    /// How the names of the modules that its groups share start.
    pub stem: String,
    /// Those for which the build step will assemble each module: 90 for sm_90.
    pub architectures: Vec<u32>,
    pub sources: Vec<Source>,
}

/// Carries out the order in the arguments, and prints the name of each file that belongs to it.
pub fn main() -> ExitCode {
    let order = Order::parse(std::env::args_os().skip(1)).context("these arguments are no order");
    match order.and_then(|order| order.carry_out()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

/// The PTX that a file of native code is made from, and its architecture.
pub fn source_of(cubin: &str) -> Option<(String, u32)> {
    let (stem, architecture) = cubin.strip_suffix(".cubin")?.rsplit_once(".sm_")?;
    let architecture = architecture.parse().ok()?;
    Some((format!("{stem}.sm_{}.ptx", if architecture < 90 { 70 } else { 90 }), architecture))
}

impl Order {
    pub fn arguments(self) -> Vec<OsString> {
        let architectures: Vec<_> = self.architectures.iter().map(u32::to_string).collect();
        let words = [self.owner, self.stem, architectures.join(" ")].map(OsString::from);
        let sources = self.sources.into_iter().flat_map(|(name, path)| [name.into(), path.into()]);
        [self.ptx.into(), self.folder.into()].into_iter().chain(words).chain(sources).collect()
    }

    fn parse(mut arguments: impl Iterator<Item = OsString>) -> Option<Self> {
        let text = |word: Option<OsString>| word?.into_string().ok();
        let (ptx, folder) = (arguments.next()?.into(), arguments.next()?.into());
        let (owner, stem) = (text(arguments.next())?, text(arguments.next())?);
        let architectures =
            text(arguments.next())?.split_whitespace().flat_map(str::parse).collect();
        let sources =
            std::iter::from_fn(|| Some((text(arguments.next())?, arguments.next()?.into())));
        Some(Self { ptx, folder, owner, stem, architectures, sources: sources.collect() })
    }

    fn carry_out(&self) -> Result<()> {
        let Self { owner, stem, .. } = self;
        let (ptx, settings) = (std::fs::read_to_string(&self.ptx)?, Settings::from_environment()?);
        let Compiled { images, condition, describe } =
            ptx::compile(&ptx, &self.sources, &settings)?;
        let condition = self.code(&format!("{stem}.condition"), &condition)?;
        let describe = self.text(&format!("{stem}.describe.ptx"), &describe)?;
        for Image { id, symbol, code, kernels } in images {
            let code = self.code(&format!("{symbol}.{owner}"), &code)?;
            let kernels: String =
                kernels.iter().map(|facts| format!("__warpweft::abi::{facts:?}, ")).collect();
            let fields = format!("code: {code}, condition: {condition}, describe: {describe}");
            let image = format!("__warpweft::Image {{ {fields}, kernels: &[{kernels}] }}\n");
            self.text(&format!("{id:08x}.{owner}.rs"), &image)?;
        }
        Ok(())
    }

    /// An expression for the module.
    fn code(&self, stem: &str, code: &Code) -> Result<String> {
        let sm_70 = self.text(&format!("{stem}.sm_70.ptx"), &code.sm_70)?;
        let sm_90 = self.text(&format!("{stem}.sm_90.ptx"), &code.sm_90)?;
        let mut native = String::new();
        for architecture in &self.architectures {
            let cubin = format!("{stem}.sm_{architecture}.cubin");
            native += &format!("({architecture}, ::core::include_bytes!({cubin:?})), ");
            println!("{cubin}");
        }
        Ok(format!("__warpweft::Code {{ sm_70: {sm_70}, sm_90: {sm_90}, native: &[{native}] }}"))
    }

    /// Writes a file, and gives an expression for its text.
    fn text(&self, name: &str, text: &str) -> Result<String> {
        write_if_changed(&self.folder.join(name), text)?;
        println!("{name}");
        Ok(format!("::core::include_str!({name:?})"))
    }
}
