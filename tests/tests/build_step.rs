//! The build step, in a user's own package.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const MAIN: &str = r#"
mod kernels {
    use warpweft::prelude::*;
    mod helpers;

    #[kernel]
    pub fn triple(x: &mut u32) {
        *x = helpers::thrice(*x);
    }
}

fn main() -> warpweft::Result<()> {
    let mut x = warpweft::Buffer::from(vec![1, 2]);
    let queue = warpweft::Queue::on(&warpweft::Device::cpu()?)?;
    queue.submit(kernels::triple::over(2, &mut x))?;
    println!("{:?} {}", x.read()?, env!("WARPWEFT_PTX"));
    Ok(())
}
"#;
const HELPERS: &str = "pub fn thrice(x: u32) -> u32 {\r\n    3 * x\r\n}\r\n";

/// Its items would leave the loop at different barriers.
const TIMED_TEAM: &str = "command_group! { pub fn timed(x: &mut [usize]) {
    teams(1, 64, |i, team| while warpweft::clock().as_secs() < 9 { x[i] += team.sum(0..64, |k| k) });
} }";

struct Package(PathBuf);

impl Package {
    fn new() -> Self {
        let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        let package = Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join("a user's package"));
        fs::create_dir_all(package.0.join("src/kernels")).unwrap();
        fs::copy(workspace.join("Cargo.lock"), package.0.join("Cargo.lock")).unwrap();
        let (runtime, builder) = (workspace.join("runtime"), workspace.join("nvptx-builder"));
        let manifest = format!(
            "package = {{ name = 'user', edition = '2024' }}\n\
             workspace = {{}}\n\
             profile.dev.debug = false\n\
             dependencies.warpweft.path = {runtime:?}\n\
             build-dependencies.nvptx-builder.path = {builder:?}\n"
        );
        fs::write(package.0.join("Cargo.toml"), manifest).unwrap();
        package
    }

    /// Whether `cargo run` succeeds, and all that it prints.
    fn run(&self, module: &str, main: &str, helpers: &str) -> (bool, String) {
        let build = format!("fn main() {{ nvptx_builder::build([{module:?}]); }}");
        self.run_with(&build, main, helpers)
    }

    fn run_with(&self, build: &str, main: &str, helpers: &str) -> (bool, String) {
        let files =
            [("build.rs", build), ("src/main.rs", main), ("src/kernels/helpers.rs", helpers)];
        files.iter().for_each(|(name, text)| fs::write(self.0.join(name), text).unwrap());
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["run", "--offline", "--color=never"]).current_dir(&self.0);
        let output = cargo.env_remove("WARPWEFT_PTX").output().unwrap();
        let text = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        (output.status.success(), text)
    }

    fn error(&self, module: &str, main: &str, helpers: &str) -> String {
        let (succeeded, output) = self.run(module, main, helpers);
        assert!(!succeeded, "{output}");
        output[output.find("error").unwrap()..].into()
    }
}

/// The names of the files in the folder that the program printed.
fn images(output: &str) -> String {
    let (_, folder) = output.rsplit_once("[3, 6] ").unwrap_or_else(|| panic!("{output}"));
    let names = fs::read_dir(folder.trim()).unwrap().map(|entry| entry.unwrap().file_name());
    format!("{:?}", names.collect::<Vec<_>>())
}

/// One test, since the cases share a package to save building its dependencies again.
#[test]
fn a_package_builds_or_says_why_not() {
    let package = Package::new();
    let built = images(&package.run("kernels", MAIN, HELPERS).1);
    assert!(built.contains("sm_70.ptx") && built.contains("sm_90.ptx"), "{built}");

    let typo = package.error("kernels", MAIN, &HELPERS.replace("3 * x", "3 * y"));
    assert!(typo.starts_with("error[E0425]: cannot find value `y`"), "{typo}");
    assert!(typo.lines().nth(1).unwrap().ends_with("src/kernels/helpers.rs:2:9"), "{typo}");

    let host_only = package.error("kernels", MAIN, &HELPERS.replace("3 * x", "std::process::id()"));
    assert!(
        host_only.contains("the GPU build failed") && host_only.contains("`std`"),
        "{host_only}"
    );

    let hidden = package.error("kernels", MAIN, &format!("{HELPERS}pub static mut SEEN: u32 = 0;"));
    assert!(hidden.contains("helpers.rs:4: a kernel module cannot have a `static`"), "{hidden}");

    let timed = MAIN.replace("#[kernel]", &format!("{TIMED_TEAM} #[kernel]"));
    let timed = package.error("kernels", &timed, HELPERS);
    assert!(timed.contains("in `timed_") && timed.contains("reads its own clock"), "{timed}");

    let unlisted =
        package.error("other", &format!("{MAIN} mod other {{ pub use warpweft; }}"), HELPERS);
    assert!(unlisted.contains("not inside a module that build.rs names (other)"), "{unlisted}");

    let misspelt = package.error("kernel", MAIN, HELPERS);
    assert!(misspelt.contains("no target has a `mod kernel` at its root"), "{misspelt}");

    #[cfg(unix)]
    without_rust_src(&package);
}

#[cfg(unix)]
fn without_rust_src(package: &Package) {
    // `echo` answers the question for the sysroot with a path that holds nothing.
    let build = r#"fn main() {
        unsafe { std::env::set_var("RUSTC", "echo") };
        nvptx_builder::build(["kernels"]);
    }"#;
    let (_, output) = package.run_with(build, MAIN, HELPERS);
    assert!(output.contains("warning: user@0.0.0: the GPU code was not built"), "{output}");
    assert!(output.contains("rustup component add rust-src"), "{output}");
    assert_eq!(images(&output), r#"["otherwise.rs"]"#);
}
