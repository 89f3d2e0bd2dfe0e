//! Cargo's commands, on a workspace whose library exports groups and whose program uses `std` crates.

use crate::package::{Package, has_image, images, outcome, succeed};

const BUILD: &str = r#"fn main() {
    println!("cargo::rustc-check-cfg=cfg(from_the_flags)");
    nvptx_builder::build(["kernels"]);
}"#;

const LIBRARY: &str = "//! Groups for others.
#![no_std]
#![deny(missing_docs)]
/// The groups.
pub mod kernels {
    ww::command_group! {
        /// Doubles each element.
        pub fn double(x: &mut [u32]) {
            parallel_for(x.len(), |i| x[i] *= 2);
        }
    }
}";

const KERNELS: &str = "use ww::prelude::*;

#[cfg(from_the_flags)]
const ONE: u32 = 1;

#[derive(Args)]
pub struct Table<'a> { pub extra: &'a [u32] }

#[kernel]
pub fn bump(x: &mut u32) { *x += ONE; }

command_group! {
    pub fn total(x: &mut [u32], table: Table) -> u32 {
        run(shapes::kernels::double(&mut x));
        run(bump::over(x.len(), &mut x));
        sum(x.len(), |i| x[i] + table.extra[0])
    }
}";

const MAIN: &str = r#"
mod kernels;

fn total() -> anyhow::Result<u32> {
    let (queue, mut x) = (ww::Queue::new()?, ww::Buffer::from(vec![1, 2]));
    queue.submit(shapes::kernels::double(&mut x))?;
    Ok(queue.submit(kernels::total(&mut x, kernels::TableArgs { extra: &vec![10].into() }))?.wait()?)
}

fn main() -> anyhow::Result<()> {
    println!("total {}, images in {}", total()?, env!("WARPWEFT_PTX"));
    Ok(())
}

#[test]
fn it_adds_up() {
    assert_eq!(total().unwrap(), 34);
}
"#;

fn workspace() -> Package {
    let (workspace, renamed) = (Package::new("a workspace"), Package::dependencies("ww"));
    let manifest =
        |name: &str| format!("package = {{ name = '{name}', edition = '2024' }}\n{renamed}");
    let others = "dependencies.anyhow = '1'\ndependencies.shapes.path = '../shapes'\n";
    for (file, text) in [
        ("Cargo.toml", "workspace = { resolver = '3', members = ['app', 'shapes'] }"),
        ("shapes/Cargo.toml", &manifest("shapes")),
        ("shapes/build.rs", BUILD),
        ("shapes/src/lib.rs", LIBRARY),
        ("app/Cargo.toml", &(manifest("app") + others)),
        ("app/build.rs", BUILD),
        ("app/src/kernels.rs", KERNELS),
        ("app/src/main.rs", MAIN),
    ] {
        workspace.write(file, text);
    }
    workspace
}

/// One test, since each part changes the workspace.
#[test]
fn every_command_works() {
    let workspace = workspace();
    let run = || succeed(&mut workspace.cargo("run --offline"));
    let [output, beside] = std::thread::scope(|scope| {
        [scope.spawn(run), scope.spawn(run)].map(|run| run.join().unwrap())
    });
    assert!(output.contains("total 34") && beside.contains("total 34"), "{output}{beside}");
    assert!(has_image(&output, "sm_90.ptx") && !has_image(&output, ".cubin"));

    for command in [
        "check --offline",
        "clippy --offline --all-targets",
        "doc --offline --no-deps",
        "test --offline",
    ] {
        let output = succeed(&mut workspace.cargo(command));
        assert!(!output.contains("warning"), "{command}: {output}");
    }

    let before = images(&run());
    workspace.write(
        "app/src/main.rs",
        &format!("// Two more lines.\n\n{}", MAIN.replace("total {}", "sum {}")),
    );
    let edited = run();
    assert!(edited.contains("sum 34"), "{edited}");
    assert_eq!(images(&edited), before, "editing host code rebuilt the PTX");

    let native =
        |value: &str| outcome(workspace.cargo("run --offline").env("WARPWEFT_NATIVE", value)).1;
    let assembled = native("SM_90, sm_80");
    match nvptx_builder::ptxas() {
        Some(_) => {
            assert!(has_image(&assembled, "sm_80.cubin") && has_image(&assembled, "sm_90.cubin"));
            assert!(native("sm_99").contains("`ptxas` cannot make sm_99"));
        }
        None => assert!(
            assembled.contains("has no effect") && assembled.contains("sum 34"),
            "{assembled}"
        ),
    }
    assert!(native("hopper").contains("expected a list such as `sm_80,sm_90`"));
}
