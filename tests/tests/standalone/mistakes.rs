//! What the build step says of each mistake.

use crate::package::{Package, has_image, images, outcome};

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
    println!("{:?} images in {}", x.read()?, env!("WARPWEFT_PTX"));
    Ok(())
}
"#;
const HELPERS: &str = "pub fn thrice(x: u32) -> u32 {\r\n    3 * x\r\n}\r\n";

/// Its items would leave the loop at different barriers.
const TIMED_TEAM: &str = "command_group! { pub fn timed(x: &mut [usize]) {
    teams(1, 64, |i, team| while warpweft::clock().as_secs() < 9 { x[i] += team.sum(0..64, |k| k) });
} }";

impl Package {
    /// Whether `cargo run` succeeds, and all that it prints.
    fn run(&self, module: &str, main: &str, helpers: &str) -> (bool, String) {
        let build = format!("fn main() {{ nvptx_builder::build([{module:?}]); }}");
        self.run_with(&build, main, helpers)
    }

    fn run_with(&self, build: &str, main: &str, helpers: &str) -> (bool, String) {
        let files =
            [("build.rs", build), ("src/main.rs", main), ("src/kernels/helpers.rs", helpers)];
        files.iter().for_each(|(name, text)| self.write(name, text));
        outcome(&mut self.cargo("run --offline --bin user"))
    }

    fn error(&self, module: &str, main: &str, helpers: &str) -> String {
        let (succeeded, output) = self.run(module, main, helpers);
        assert!(!succeeded, "{output}");
        output[output.find("error").unwrap()..].into()
    }
}

/// One test, since the cases share a package to save building its dependencies again.
#[test]
fn a_package_builds_or_says_why_not() {
    let (package, dependencies) = (Package::new("user"), Package::dependencies("warpweft"));
    package.write(
        "Cargo.toml",
        &format!(
            "package = {{ name = 'user', edition = '2024' }}\nworkspace = {{}}\n{dependencies}"
        ),
    );
    // Another program's mistake is none of this one's.
    let broken = "mod kernels { #[warpweft::kernel] pub fn unfinished(x: &mut u32) { *x = y; } }";
    package.write("src/bin/broken.rs", broken);
    let (_, built) = package.run("kernels", MAIN, HELPERS);
    assert!(
        built.contains("[3, 6]")
            && has_image(&built, "sm_70.ptx")
            && has_image(&built, "sm_90.ptx"),
        "{built}"
    );
    std::fs::remove_file(package.0.join("src/bin/broken.rs")).unwrap();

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
    assert!(images(&output).iter().map(|(name, _)| name).eq(["otherwise.rs"]));
}
