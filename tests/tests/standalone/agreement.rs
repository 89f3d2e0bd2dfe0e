//! The GPU's build compiles the program that the host's does: each target's, with its profile and versions.

use std::fs;

use crate::package::{Package, checkout, outcome, succeed};

const BUILD: &str = r#"fn main() { nvptx_builder::build(["kernels"]); }"#;

/// It prints its kernel's PTX. `use warpweft::*` must leave `println!` alone.
const MAIN: &str = r#"use warpweft::*;

mod kernels {
    use warpweft::prelude::*;

    const STEP: u32 = 1111;

    command_group! {
        pub fn first(x: &mut [u32]) { parallel_for(x.len(), |i| x[i] += STEP); }
        pub fn second(x: &mut [u32]) { fill(x, 0); }
    }
}

fn main() {
    let image = <kernels::first as Instantiated<()>>::group().image.as_ref().unwrap();
    println!("{}{}", image.code.sm_90, image.describe);
}
"#;

fn package(name: &str, more: &str) -> Package {
    let (package, dependencies) = (Package::new(name), Package::dependencies("warpweft"));
    let heading = format!("package = {{ name = '{name}', edition = '2024' }}\nworkspace = {{}}");
    package.write("Cargo.toml", &format!("{heading}\n{dependencies}{more}"));
    package.write("build.rs", BUILD);
    package.write("src/main.rs", MAIN);
    package
}

#[test]
fn each_target_has_its_own_kernels_and_its_own_mistakes() {
    let package = package("targets", "");
    _ = fs::remove_dir_all(package.0.join("examples"));
    let main = || succeed(&mut package.cargo("run --offline"));
    assert!(main().contains("1111"));
    assert!(!main().contains("Compiling"), "nothing has changed");

    // The group has the text, the line and the name of the file that the first has.
    let example = |text: &str| {
        package.write("examples/later/main.rs", text);
        outcome(&mut package.cargo("run --offline --example later")).1
    };
    assert!(example(&MAIN.replace("1111", "2222")).contains("2222") && main().contains("1111"));

    let mistyped = example(&MAIN.replace("fill(x, 0)", "fill(x, 0.5)"));
    assert_eq!(
        mistyped.split("error[").nth(1).map(|first| &first[..5]),
        Some("E0308"),
        "{mistyped}"
    );
    let host_only = example(&MAIN.replace("1111", "std::u32::MAX"));
    assert_eq!(host_only.matches("error[E0080]").count(), 1, "{host_only}");
    assert!(main().contains("1111"));

    // The macro cannot tell a binary from an example of the same name.
    fs::remove_dir_all(package.0.join("examples/later")).unwrap();
    package.write("examples/targets/main.rs", &MAIN.replace("1111", "2222"));
    let (has_run, refused) = outcome(&mut package.cargo("run --offline --example targets"));
    assert!(!has_run && refused.contains("two targets are named `targets`"), "{refused}");
}

#[test]
fn a_mended_dependency_is_built_again() {
    let package = package("mending", "dependencies.steps.path = 'steps'");
    package.write("steps/Cargo.toml", "package = { name = 'steps', edition = '2024' }");
    package.write("src/main.rs", &MAIN.replace("= 1111", "= steps::STEP"));
    let run = |heading: &str| {
        package.write("steps/src/lib.rs", &format!("{heading} pub const STEP: u32 = 1111;"));
        outcome(&mut package.cargo("run --offline")).1
    };
    assert!(run("").contains("`steps` needs `std`"));
    assert!(run("#![no_std]").contains("1111"));
}

#[test]
fn overflow_checks_follow_the_profile() {
    for (debug_assertions, overflow_checks) in [(false, true), (true, false)] {
        let profile = format!(
            "profile.dev.package.checked = {{ debug-assertions = {debug_assertions}, overflow-checks = {overflow_checks} }}"
        );
        let ptx = succeed(&mut package("checked", &profile).cargo("run --offline"));
        assert_eq!(ptx.contains("add_overflow"), overflow_checks);
    }
}

#[test]
fn a_dependency_that_needs_std_is_named() {
    let package = package("needs-std", "dependencies.semver = '1'");
    package.write("src/main.rs", &MAIN.replace("const STEP", "use semver; const STEP"));
    let (_, refused) = outcome(&mut package.cargo("run --offline"));
    assert!(refused.contains("`semver` needs `std`") && refused.lines().count() < 200, "{refused}");
    assert!(refused.contains("`default-features = false`"));
}

/// The library has kernels of its own, and its registry is known only to the project's configuration.
#[test]
fn a_vendored_library_builds_with_the_projects_versions() {
    const SHOP: &str = "registry-index = 'file:///shop'";
    let needs = format!(
        "dependencies.solver = {{ version = '1', {SHOP} }}
        dependencies.older = {{ package = 'steps', version = '1', {SHOP} }}
        dependencies.newer = {{ package = 'steps', version = '2', {SHOP} }}
        patch.crates-io = {{ warpweft.path = {:?}, nvptx-builder.path = {:?} }}",
        checkout().join("runtime"),
        checkout().join("nvptx-builder"),
    );
    let package = package("vendoring", &needs);
    package.write("build.rs", "fn main() {}");
    package.write("src/main.rs", "fn main() { solver::show() }");
    package.write(
        ".cargo/config.toml",
        "source.shop = { registry = 'file:///shop', replace-with = 'vendored' }
        source.vendored.directory = 'vendor'",
    );
    let vendor = |name: &str, major: u32, more: &str, code: &str| {
        let heading = format!("name = '{name}', version = '{major}.0.0', edition = '2024'");
        let manifest = format!("lib.path = 'lib.rs'\npackage = {{ {heading}{more}");
        let checksums = r#"{"files":{},"package":null}"#;
        for (file, text) in [
            ("Cargo.toml", &*manifest),
            ("lib.rs", code),
            (".cargo-checksum.json", checksums),
            ("build.rs", BUILD),
        ] {
            package.write(&format!("vendor/{name}-{major}/{file}"), text);
        }
    };
    for major in [1, 2] {
        vendor(
            "steps",
            major,
            ", build = false }",
            &format!("#![no_std] pub const STEP: u32 = {major}1111;"),
        );
    }
    let more = format!(
        ", build = 'build.rs' }}
        dependencies = {{ warpweft = '*', steps = {{ version = '*', {SHOP} }} }}
        build-dependencies.nvptx-builder = '*'"
    );
    let show = r#"pub fn show() { println!("{}", steps::STEP);"#;
    vendor("solver", 1, &more, &MAIN.replace("1111", "steps::STEP").replace("fn main() {", show));
    let output = package.cargo("run --offline").output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let (on_host, ptx) = printed
        .split_once('\n')
        .unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    assert!(ptx.contains(on_host), "{printed}");
}

#[test]
fn a_dependencys_static_is_refused_if_it_can_change_and_a_group_uses_it() {
    let package = package("statics", "dependencies.settings.path = 'settings'");
    package.write("settings/Cargo.toml", "package = { name = 'settings', edition = '2024' }");
    package.write(
        "settings/src/lib.rs",
        "#![no_std] use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
        static LEVEL: AtomicU32 = AtomicU32::new(1);
        pub static TABLE: [u32; 2] = [7777, 1];
        #[inline(never)] pub fn level() -> u32 { LEVEL.load(Relaxed) }
        pub fn set_level(level: u32) { LEVEL.store(level, Relaxed) }",
    );
    let with = |value: &str| {
        package.write("src/main.rs", &MAIN.replace("+= STEP", &format!("+= settings::{value}")));
        outcome(&mut package.cargo("run --offline"))
    };
    assert!(matches!(with("TABLE[0]"), (true, ptx) if ptx.contains("7777")));
    let (has_run, refusal) = with("level()");
    assert!(!has_run && refusal.contains("a group uses `settings::LEVEL`"), "{refusal}");
}
