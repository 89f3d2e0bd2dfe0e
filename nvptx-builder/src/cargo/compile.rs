//! Runs Cargo on the excerpt, for the GPU.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, Package, Target};

use super::source::Excerpt;
use super::{manifest, sysroot};
use crate::ptx::Source;
use crate::{TARGET, run, watch, write_if_changed};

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
    /// Flags that make panics name the same files as on the host.
    remaps: [String; 2],
    /// Empty unless the profile asks for debug information.
    pub sources: Vec<Source>,
}

impl DeviceCrate {
    pub fn write(
        metadata: &Metadata,
        package: &Package,
        target: &Target,
        excerpt: &Excerpt,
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
        write_if_changed(
            &folder.join("Cargo.toml"),
            &manifest::manifest(
                &name,
                &root,
                package,
                target,
                excerpt,
                manifest::patches(&metadata.workspace_root)?,
            )
            .to_string(),
        )?;
        // The same versions as on the host, so that both compute the same. A package that Cargo has
        // fetched is not built with its own lock file, whose versions may never have been downloaded.
        let lock = metadata.workspace_root.join("Cargo.lock");
        if lock.exists() && !manifest::is_fetched(package) {
            watch(lock.as_std_path());
            fs::copy(lock, folder.join("Cargo.lock"))?;
        }

        let workspace = &metadata.workspace_root;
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
        Ok(Self { name, folder, remaps, sources })
    }

    /// The PTX of the crate and everything that it calls.
    pub fn compile(&self, sysroot: &Path, shared: &Path) -> Result<String> {
        let ptx = self.folder.join("kernels.ptx");
        let sysroot = format!("--sysroot={}", sysroot.display());
        let own = std::env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
        let flags =
            [&sysroot::FLAGS[..], &[&sysroot, "-Zub-checks=no", "-Awarnings"], &cfg_flags(&own)]
                .concat();
        let features = std::env::var("CARGO_CFG_FEATURE").unwrap_or_default();
        let features = features
            .split(',')
            .filter(|name| !name.is_empty())
            .map(|name| format!("--cfg=feature={name:?}"));
        run(Command::new(std::env::var_os("CARGO").context("no CARGO")?)
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .env("CARGO_BUILD_BUILD_DIR", shared)
            // It is for the user's own packages.
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .args([
                "rustc",
                "--quiet",
                "--offline",
                "--color=never",
                "--profile=device",
                "--target",
                TARGET,
            ])
            .arg("--manifest-path")
            .arg(self.folder.join("Cargo.toml"))
            .arg("--target-dir")
            .arg(shared)
            .args(["--", "--cap-lints=allow", &format!("--emit=asm={}", ptx.display())])
            .args(&self.remaps)
            .args(if self.sources.is_empty() { &[][..] } else { &LINE_FLAGS })
            .args(features))?;
        self.watch_sources(shared)?;
        Ok(fs::read_to_string(ptx)?)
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
