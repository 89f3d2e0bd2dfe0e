//! The package whose build script this is, and the user's project that is building it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_metadata::camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::semver::Version;
use cargo_metadata::{Dependency, MetadataCommand, Package};
use toml::{Table, Value};

use super::watch;
use crate::write_if_changed;

pub struct Project {
    pub package: Package,
    /// The root of the package's own workspace.
    pub workspace: Utf8PathBuf,
    /// The folder whose lock file, patches and configuration the host's build follows.
    pub root: PathBuf,
    /// The packages of that lock file.
    locked: Vec<Value>,
}

impl Project {
    pub fn of(manifest: &Utf8Path, out_dir: &Path) -> Result<Self> {
        let folder = manifest.parent().context("the manifest is in no folder")?;
        let is_vendored = folder.join(".cargo-checksum.json").exists();
        let (package, workspace) = if is_vendored {
            (read_vendored(folder, out_dir)?, folder.into())
        } else {
            read(manifest)?
        };
        // What Cargo has fetched may have a lock file, but was not built by it.
        let is_packaged = is_vendored || manifest.with_extension("toml.orig").exists();
        let cargo_home = std::env::var_os("CARGO_HOME");
        let is_fetched = |root: &Path| {
            is_packaged && root == folder
                || cargo_home.as_ref().is_some_and(|it| root.starts_with(it))
        };
        // Cargo does not tell a build script where it was started.
        let started = PathBuf::from(std::env::var_os("PWD").unwrap_or_default());
        let starts = [out_dir, workspace.as_std_path(), &started];
        let roots = starts.into_iter().flat_map(Path::ancestors);
        let found = roots.filter(|root| !is_fetched(root)).find_map(|root| {
            let mut lock: Table = fs::read_to_string(root.join("Cargo.lock")).ok()?.parse().ok()?;
            let locked: Vec<Value> = lock.remove("package")?.try_into().ok()?;
            locked.iter().any(|entry| is_entry_of(entry, &package)).then(|| (root.into(), locked))
        });
        let (root, locked) = found.unwrap_or_else(|| (workspace.clone().into(), Vec::new()));
        Ok(Self { package, workspace, root, locked })
    }

    pub fn lock_file(&self) -> Option<PathBuf> {
        (!self.locked.is_empty()).then(|| self.root.join("Cargo.lock"))
    }

    /// The version of `dependency` that the host's build has.
    pub fn locked_version(&self, dependency: &Dependency) -> Option<Version> {
        let own = self.locked.iter().find(|entry| is_entry_of(entry, &self.package))?;
        // An edge has a version only if its name does not tell.
        let edges = own.get("dependencies")?.as_array()?.iter().filter_map(Value::as_str);
        let versions = edges.filter_map(|edge| {
            let mut words = edge.split(' ');
            let name = words.next().filter(|name| *name == dependency.name)?;
            let only =
                || text(self.locked.iter().find(|it| text(it, "name") == Some(name))?, "version");
            words.next().or_else(only)?.parse().ok()
        });
        versions.filter(|version| dependency.req.matches(version)).max()
    }

    /// Has the build script run again when Cargo could find a new target.
    pub fn watch_for_targets(&self, out_dir: &Path) -> Result<()> {
        let (links, root) =
            (out_dir.join("absent-folders"), self.package.manifest_path.with_file_name(""));
        _ = fs::remove_dir_all(&links);
        fs::create_dir_all(&links)?;
        let places = ["src/bin", "src/main.rs", "src/lib.rs", "examples", "tests", "benches"];
        for (number, place) in places.map(|it| root.join(it)).iter().enumerate() {
            match place.exists() {
                true => watch(place.as_std_path()),
                // Cargo takes a missing path for changed, but passes over a link that leads nowhere.
                #[cfg(unix)]
                false => std::os::unix::fs::symlink(place, links.join(number.to_string()))?,
                #[cfg(not(unix))]
                false => _ = number,
            }
        }
        #[cfg(unix)]
        {
            fs::File::open(&links)?.set_modified(std::time::UNIX_EPOCH)?;
            watch(&links);
        }
        Ok(())
    }
}

fn text<'a>(entry: &'a Value, key: &str) -> Option<&'a str> {
    entry.get(key)?.as_str()
}

fn is_entry_of(entry: &Value, package: &Package) -> bool {
    text(entry, "name") == Some(&package.name)
        && text(entry, "version") == Some(&package.version.to_string())
}

/// A package, and the root of its workspace.
fn read(manifest: &Utf8Path) -> Result<(Package, Utf8PathBuf)> {
    let metadata = MetadataCommand::new().manifest_path(manifest).no_deps().exec()?;
    let package = metadata.packages.into_iter().find(|it| it.manifest_path == manifest);
    Ok((package.context("the package is not in its workspace")?, metadata.workspace_root))
}

/// Cargo would take it for a stray member of the workspace above. Its manifest names each target, so
/// a copy elsewhere says the same.
fn read_vendored(folder: &Utf8Path, out_dir: &Path) -> Result<Package> {
    let copy = Utf8PathBuf::try_from(out_dir.join("vendored"))?;
    fs::create_dir_all(&copy)?;
    let [original, manifest] = [folder, &copy].map(|it| it.join("Cargo.toml"));
    write_if_changed(
        manifest.as_std_path(),
        &(fs::read_to_string(&original)? + "\n[workspace]\n"),
    )?;
    let (mut package, _) = read(&manifest)?;
    package.manifest_path = original;
    for target in &mut package.targets {
        target.src_path = folder.join(target.src_path.strip_prefix(&copy)?);
    }
    Ok(package)
}
