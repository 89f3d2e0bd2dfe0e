//! Runs Cargo on the excerpt, for the GPU.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use cargo_metadata::{Message, Target};

use super::checks::Checks;
use super::project::Project;
use super::source::Excerpt;
use super::statics::Symbols;
use super::{TARGET, failure, manifest, run, sysroot, watch};
use crate::ptx::Source;
use crate::write_if_changed;

/// The folder of the excerpt, inside the device crate.
const EXCERPT: &str = "excerpt";

const LINE_FLAGS: [&str; 4] = [
    "-Cdebuginfo=line-directives-only",
    "-Zverbose-asm",
    // Its table of names would be most of the PTX. The comments give the callers instead.
    "-Cllvm-args=-line-info-inlined-at=false",
    "--remap-path-scope=macro",
];

pub struct DeviceCrate {
    name: String,
    folder: PathBuf,
    /// Where Cargo starts to look for its configuration.
    project: PathBuf,
    /// Flags that make panics name the same files as on the host.
    remaps: [String; 2],
    /// Empty unless the profile asks for debug information.
    pub sources: Vec<Source>,
}

impl DeviceCrate {
    pub fn write(
        project: &Project,
        target: &Target,
        excerpt: &Excerpt,
        checks: Checks,
        out_dir: &Path,
    ) -> Result<Self> {
        // Device crates of every profile and package share one target folder.
        let mut hasher = DefaultHasher::new();
        (out_dir, &target.src_path).hash(&mut hasher);
        let name = format!("{}_{:016x}", target.name.replace('-', "_"), hasher.finish());
        let folder = out_dir.join(&name);
        fs::create_dir_all(folder.join(EXCERPT))?;

        let root =
            format!("{EXCERPT}/{}", target.src_path.file_name().context("a target has no file")?);
        write_if_changed(&folder.join(&root), &excerpt.text)?;
        let manifest = manifest::manifest(&name, &root, project, target, excerpt, checks)?;
        write_if_changed(&folder.join("Cargo.toml"), &manifest.to_string())?;
        // The same versions as on the host, so that both compute the same.
        if let Some(lock) = project.lock_file() {
            watch(&lock);
            fs::copy(lock, folder.join("Cargo.lock"))?;
        }

        let workspace = &project.workspace;
        let original = target.src_path.parent().unwrap_or(workspace);
        let original = original.strip_prefix(workspace).unwrap_or(original);
        let remaps = [
            format!("--remap-path-prefix={workspace}="),
            format!("--remap-path-prefix={EXCERPT}={original}"),
        ];
        let files = excerpt.files.iter().map(|file| (file.display().to_string(), file.clone()));
        let sources = match std::env::var("DEBUG").as_deref() {
            Ok("false") | Err(_) => Vec::new(),
            Ok(_) => files.chain([(root, target.src_path.clone().into())]).collect(),
        };
        Ok(Self { name, folder, project: project.root.clone(), remaps, sources })
    }

    /// Gives the file of the PTX of the crate, and of everything that it calls.
    pub fn compile(&self, sysroot: &Path, shared: &Path) -> Result<PathBuf> {
        let ptx = self.folder.join("kernels.ptx");
        let mut cargo = self.cargo(sysroot, shared)?;
        cargo.arg(format!("--emit=asm={}", ptx.display())).args(&self.remaps);
        let messages = run(cargo.args(if self.sources.is_empty() { &[][..] } else { &LINE_FLAGS }))
            .map_err(|error| failure::of_dependency(&error, &self.name).unwrap_or(error))?;
        self.watch_sources(shared)?;
        self.refuse_statics(&messages, self.cargo(sysroot, shared)?)?;
        Ok(ptx)
    }

    /// Further arguments go to the crate's own rustc.
    fn cargo(&self, sysroot: &Path, shared: &Path) -> Result<Command> {
        let sysroot = format!("--sysroot={}", sysroot.display());
        let own = std::env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
        let more = [&sysroot, "-Zub-checks=no", "-Awarnings"];
        let flags = [&sysroot::FLAGS[..], &more, &cfg_flags(&own)].concat();
        let features = std::env::var("CARGO_CFG_FEATURE").unwrap_or_default();
        let features = features
            .split(',')
            .filter(|name| !name.is_empty())
            .map(|name| format!("--cfg=feature={name:?}"));
        let mut cargo =
            super::cargo("rustc", &self.project, &self.folder.join("Cargo.toml"), shared)?;
        cargo
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .args([
                "--profile=device",
                "--message-format=json-render-diagnostics",
                "--target",
                TARGET,
            ])
            .args(["--", "--cap-lints=allow", "--cfg=warpweft_root"])
            .args(features);
        Ok(cargo)
    }

    /// `messages` are those of the build that made the PTX.
    fn refuse_statics(&self, messages: &str, mut cargo: Command) -> Result<()> {
        let libraries = Message::parse_stream(messages.as_bytes()).filter_map(|message| {
            let Message::CompilerArtifact(artifact) = message.ok()? else { return None };
            let file = artifact.filenames.into_iter().find(|it| it.extension() == Some("rlib"))?;
            let stem = file.file_stem()?.trim_prefix("lib");
            fs::read_to_string(file.with_file_name(format!("{stem}.ll"))).ok()
        });
        let (libraries, mut symbols): (Vec<_>, _) = (libraries.collect(), Symbols::default());
        libraries.iter().for_each(|ir| _ = symbols.add(ir));
        if !symbols.has_mutable() {
            return Ok(());
        }
        let file = self.folder.join("kernels.ll");
        run(cargo
            .arg(format!("--emit=llvm-ir={}", file.display()))
            .arg("-Cno-prepopulate-passes"))?;
        let ir = fs::read_to_string(file)?;
        let mut kept = symbols.add(&ir);
        kept.retain(|(_, function)| function.starts_with("warpweft_keep_"));
        if let Some(name) = symbols.mutable_behind(kept) {
            bail!(
                "a group uses `{name}`, a `static` that can change, of which a GPU would get a copy of its own: pass its value as an argument"
            );
        }
        Ok(())
    }

    fn watch_sources(&self, shared: &Path) -> Result<()> {
        let rule = fs::read_to_string(
            shared.join(TARGET).join("device").join(format!("lib{}.d", self.name)),
        )?;
        let rule = rule.replace("\\ ", "\0");
        let sources =
            rule.split_whitespace().skip(1).map(|path| PathBuf::from(path.replace('\0', " ")));
        sources.filter(|path| !path.starts_with(&self.folder)).for_each(|path| watch(&path));
        Ok(())
    }
}

/// The `--cfg` options among the user's flags. The rest are for the host.
fn cfg_flags(encoded: &str) -> Vec<&str> {
    let flags = || encoded.split('\x1f');
    let with_previous = flags().zip([""].into_iter().chain(flags()));
    with_previous
        .filter(|(flag, previous)| flag.starts_with("--cfg") || *previous == "--cfg")
        .map(|(flag, _)| flag)
        .collect()
}
