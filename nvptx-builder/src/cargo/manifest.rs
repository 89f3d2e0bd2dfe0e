//! The manifest of the crate that is compiled for the GPU.

use anyhow::Result;
use cargo_metadata::camino::Utf8Path;
use cargo_metadata::{Dependency, DependencyKind, Package, Target};
use toml::{Table, Value, toml};

use super::source::Excerpt;

/// `root` is the path of the excerpt, from the manifest.
pub fn manifest(
    name: &str,
    root: &str,
    package: &Package,
    target: &Target,
    excerpt: &Excerpt,
    patches: Table,
) -> Table {
    let (edition, version) = (target.edition.as_str(), package.version.to_string());
    // Cargo tells a build script this much of the profile; overflow checks follow it by default.
    let checked = std::env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some();
    let needed = package.dependencies.iter().filter(|dependency| {
        let is_used = dependency.name == "warpweft"
            || excerpt.words.contains(&key(dependency).replace('-', "_"));
        is_used && dependency.kind != DependencyKind::Build
    });
    let dependencies: Table = needed
        .map(|dependency| (key(dependency).to_owned(), requirement(dependency).into()))
        .collect();
    toml! {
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
        overflow-checks = checked
        debug-assertions = checked

        [profile.device.package.warpweft-device]
        overflow-checks = false

        [profile.device.build-override]
        overflow-checks = false
        debug-assertions = false
    }
}

/// The `[patch]` tables of the workspace at `root`, with their paths made absolute.
pub fn patches(root: &Utf8Path) -> Result<Table> {
    let path = root.join("Cargo.toml");
    crate::watch(path.as_std_path());
    let mut manifest: Table = std::fs::read_to_string(path)?.parse()?;
    let Some(Value::Table(mut patches)) = manifest.remove("patch") else { return Ok(Table::new()) };
    let sources = patches.iter_mut().filter_map(|(_, source)| source.as_table_mut());
    for (_, patch) in sources.flatten() {
        if let Some(Value::String(path)) = patch.get_mut("path") {
            *path = root.join(&path).into();
        }
    }
    Ok(patches)
}

/// Whether it comes from a registry or a repository, and so is a dependency of the user's.
pub fn is_fetched(package: &Package) -> bool {
    package.manifest_path.with_extension("toml.orig").exists()
        || std::env::var_os("CARGO_HOME")
            .is_some_and(|home| package.manifest_path.as_std_path().starts_with(home))
}

fn key(dependency: &Dependency) -> &str {
    dependency.rename.as_ref().unwrap_or(&dependency.name)
}

fn requirement(dependency: &Dependency) -> Table {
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
        // Without a lock file, nothing else makes it the version that the host's side has.
        let own = concat!("=", env!("CARGO_PKG_VERSION"));
        set(
            "version",
            &if package == "warpweft" { own.into() } else { dependency.req.to_string() },
        );
        dependency.registry.as_ref().map(|index| set("registry-index", index));
    }
    table
}
