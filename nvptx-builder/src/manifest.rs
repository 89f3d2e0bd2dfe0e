//! The manifest of the crate that is compiled for the GPU.

use cargo_metadata::{Dependency, DependencyKind, Package, Target};
use toml::{Table, toml};

use crate::source::Excerpt;

/// `root` is the path of the excerpt, from the manifest.
pub fn manifest(
    name: &str,
    root: &str,
    package: &Package,
    target: &Target,
    excerpt: &Excerpt,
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
        set("version", &dependency.req.to_string());
        dependency.registry.as_ref().map(|index| set("registry-index", index));
    }
    table
}
