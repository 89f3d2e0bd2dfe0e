//! A user's package. All of them share one target folder, to save building the dependencies again,
//! and all have what tends to break a build step: spaces in paths, `RUSTFLAGS` and a compiler wrapper.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("a user's projects").join(name)
}

/// Whether the command succeeds, and all that it prints.
pub fn outcome(command: &mut Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
}

pub fn succeed(command: &mut Command) -> String {
    let (has_succeeded, text) = outcome(command);
    assert!(has_succeeded, "{command:?}: {text}");
    text
}

pub struct Package(pub PathBuf);

impl Package {
    /// It starts from the workspace's versions, which are the ones that have been downloaded.
    pub fn new(name: &str) -> Self {
        let package = Self(scratch(name));
        package.write("Cargo.lock", &fs::read_to_string(checkout().join("Cargo.lock")).unwrap());
        package
    }

    /// The part of a manifest that depends on the checkout, with Warpweft called `name`.
    pub fn dependencies(name: &str) -> String {
        let (runtime, builder) = (checkout().join("runtime"), checkout().join("nvptx-builder"));
        format!(
            "dependencies.{name} = {{ package = 'warpweft', path = {runtime:?} }}\n\
             build-dependencies.nvptx-builder.path = {builder:?}\n"
        )
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.0.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if fs::read_to_string(&path).ok().as_deref() != Some(text) {
            fs::write(path, text).unwrap();
        }
    }

    pub fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments.split(' ')).current_dir(&self.0).env_remove("WARPWEFT_PTX");
        cargo.env("CARGO_TARGET_DIR", scratch("the target")).envs([
            ("CARGO_TERM_COLOR", "never"),
            ("CARGO_PROFILE_DEV_DEBUG", "false"),
            ("CARGO_INCREMENTAL", "0"),
            ("RUSTFLAGS", "--cfg from_the_flags"),
            ("RUSTC_WRAPPER", "env"),
        ]);
        cargo
    }
}

/// The names and times of the files in the folder whose path ends what a program printed.
pub fn images(output: &str) -> Vec<(String, std::time::SystemTime)> {
    let (_, folder) = output.rsplit_once("images in ").unwrap_or_else(|| panic!("{output}"));
    let files = fs::read_dir(folder.trim()).unwrap().map(Result::unwrap);
    let mut files: Vec<_> = files
        .map(|file| {
            (file.file_name().into_string().unwrap(), file.metadata().unwrap().modified().unwrap())
        })
        .collect();
    files.sort();
    files
}

pub fn has_image(output: &str, ending: &str) -> bool {
    images(output).iter().any(|(name, _)| name.ends_with(ending))
}
