//! The manifest of the crate that is compiled for the GPU.

use std::path::Path;

use anyhow::Result;
use cargo_metadata::semver::{BuildMetadata, Version};
use cargo_metadata::{Dependency, DependencyKind, Target};
use toml::{Table, Value, toml};

use super::checks::Checks;
use super::project::Project;
use super::source::Excerpt;

/// `root` is the path of the excerpt, from the manifest.
pub fn manifest(
    name: &str,
    root: &str,
    project: &Project,
    target: &Target,
    excerpt: &Excerpt,
    Checks { debug_assertions, overflow }: Checks,
) -> Result<Table> {
    let (package, patches) = (&project.package, patches(&project.root)?);
    let (edition, version) = (target.edition.as_str(), package.version.to_string());
    let needed = package.dependencies.iter().filter(|dependency| {
        let is_used = dependency.name == "warpweft"
            || excerpt.words.contains(&key(dependency).replace('-', "_"));
        is_used && dependency.kind != DependencyKind::Build
    });
    let dependencies: Table = needed
        .map(|dependency| (key(dependency).to_owned(), requirement(dependency, project).into()))
        .collect();
    // Only the dependencies' IR is needed, to look for statics.
    let mut overrides = toml! { warpweft-device = { overflow-checks = false } };
    overrides.insert(name.into(), toml! { rustflags = [] }.into());
    Ok(toml! {
        cargo-features = ["profile-rustflags"]
        dependencies = dependencies
        patch = patches

        [package]
        name = name
        version = version
        edition = edition

        [lib]
        path = root
        crate-type = ["staticlib"]

        [workspace]

        [profile.device]
        inherits = "release"
        opt-level = 3
        lto = "fat"
        codegen-units = 1
        panic = "abort"
        debug = false
        incremental = false
        overflow-checks = overflow
        debug-assertions = debug_assertions
        rustflags = ["--emit=llvm-ir"]
        package = overrides

        [profile.device.build-override]
        overflow-checks = false
        debug-assertions = false
        rustflags = []
    })
}

/// The `[patch]` tables of the workspace at `root`, with their paths made absolute.
pub fn patches(root: &Path) -> Result<Table> {
    let path = root.join("Cargo.toml");
    super::watch(&path);
    let mut manifest: Table = std::fs::read_to_string(path)?.parse()?;
    let Some(Value::Table(mut patches)) = manifest.remove("patch") else { return Ok(Table::new()) };
    let sources = patches.iter_mut().filter_map(|(_, source)| source.as_table_mut());
    for (_, patch) in sources.flatten() {
        if let Some(Value::String(path)) = patch.get_mut("path") {
            *path = root.join(&path).to_string_lossy().into();
        }
    }
    Ok(patches)
}

fn key(dependency: &Dependency) -> &str {
    dependency.rename.as_ref().unwrap_or(&dependency.name)
}

fn requirement(dependency: &Dependency, project: &Project) -> Table {
    let (package, defaults, features) =
        (dependency.name.as_str(), dependency.uses_default_features, dependency.features.clone());
    let mut table = toml! {
        package = package
        default-features = defaults
        features = features
    };
    let mut set = |key: &str, value: &str| table.insert(key.into(), value.into());
    let git = dependency.source.as_ref().and_then(|source| source.repr.strip_prefix("git+"));
    if let Some(path) = &dependency.path {
        set("path", path.as_str());
    } else if let Some(git) = git {
        let (url, reference) = git.split_once('?').unwrap_or((git, ""));
        set("git", url);
        reference.split_once('=').map(|(kind, name)| set(kind, name));
    } else {
        // The lock file alone would allow any version in it that fits.
        let own = || env!("CARGO_PKG_VERSION").parse().ok().filter(|_| package == "warpweft");
        let exactly = |version| format!("={}", Version { build: BuildMetadata::EMPTY, ..version });
        let locked = project.locked_version(dependency).or_else(own);
        set("version", &locked.map_or(dependency.req.to_string(), exactly));
        dependency.registry.as_ref().map(|index| set("registry-index", index));
    }
    table
}
