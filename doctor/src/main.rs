//! Checks that this machine can build and run Warpweft programs, and gives the remedy for each
//! thing that is missing.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use semver::{Version, VersionReq};
use warpweft::{Device, DeviceKind, Error, Queue};

const OLDEST_RUST: &str = env!("CARGO_PKG_RUST_VERSION");

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        pub fn triangle(n: usize) -> usize {
            sum(n, |i| i)
        }
    }
}

#[derive(Default)]
struct Report {
    has_failed: bool,
}

impl Report {
    fn required(&mut self, subject: &str, finding: Result<String>, remedy: &str) {
        self.has_failed |= finding.is_err();
        print_finding("FAILED", subject, finding, remedy);
    }

    fn optional(&self, subject: &str, finding: Result<String>, remedy: &str) {
        print_finding("absent", subject, finding, remedy);
    }
}

fn print_finding(verdict: &str, subject: &str, finding: Result<String>, remedy: &str) {
    match finding {
        Ok(found) => println!("ok      {subject}: {found}"),
        Err(error) => println!("{verdict}  {subject}: {error:#}\n        remedy: {remedy}"),
    }
}

fn main() -> ExitCode {
    let mut report = Report::default();
    report.required(
        "toolchain",
        toolchain(),
        &format!("install Rust {OLDEST_RUST} or later, as with `rustup update stable`"),
    );
    report.required("rust-src", rust_src(), "run `rustup component add rust-src`");
    report.optional(
        "ptxas",
        nvptx_builder::ptxas().map(|path| path.display().to_string()).context("not found"),
        "only native code ahead of time needs it: install the CUDA toolkit, or set CUDA_HOME",
    );
    match Device::all() {
        Ok(devices) => check_devices(&devices, &mut report),
        Err(error) => {
            report.required("settings", Err(error.into()), "correct or unset that variable")
        }
    }
    ExitCode::from(u8::from(report.has_failed))
}

fn toolchain() -> Result<String> {
    let rustc =
        Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into())).arg("--version").output();
    let text = String::from_utf8(rustc.context("cannot run rustc")?.stdout)?.trim().to_owned();
    let version = text.split([' ', '-']).nth(1).context("rustc gives no version")?;
    let is_recent = VersionReq::parse(OLDEST_RUST)?.matches(&Version::parse(version)?);
    ensure!(is_recent, "{text} is too old");
    Ok(text)
}

fn rust_src() -> Result<String> {
    let library = nvptx_builder::rust_src()?;
    ensure!(library.exists(), "not installed, so programs will run on the CPU alone");
    Ok(library.display().to_string())
}

fn check_devices(devices: &[Device], report: &mut Report) {
    let driver = Device::gpu()
        .map(|gpu| format!("for {}", gpu.properties().driver.as_deref().unwrap_or_default()));
    report.optional(
        "driver",
        driver.map_err(Into::into),
        "programs run on the CPU; for a GPU from sm_70 on, install NVIDIA's driver, 530 or later, and see that `nvidia-smi` lists the card",
    );
    for device in devices {
        let properties = device.properties();
        let (kind, units) = match properties.kind {
            DeviceKind::Gpu => ("gpu", "multiprocessors"),
            _ => ("cpu", "threads"),
        };
        let (subject, outcome) = (format!("{kind}:{}", properties.index), try_kernel(device));
        let remedy = match outcome.as_ref().err().and_then(anyhow::Error::downcast_ref) {
            Some(Error::NoGpuCode { .. }) => {
                "install `rust-src`, and then install the doctor again"
            }
            _ => {
                "see that nothing else has taken the device or its memory, and run again with WARPWEFT_LOG=debug"
            }
        };
        let gigabytes = properties.memory as f64 / 1e9;
        let found = format!(
            "{device}, {} {units}, {gigabytes:.0} GB, ran a kernel",
            properties.multiprocessors
        );
        report.required(&subject, outcome.map(|()| found), remedy);
        properties.lacks.iter().for_each(|lack| println!("        {lack}"));
    }
}

fn try_kernel(device: &Device) -> Result<()> {
    let total = Queue::on(device)?.submit(kernels::triangle(1000))?.wait()?;
    ensure!(total == (0..1000).sum::<usize>(), "a kernel gave the wrong sum, {total}");
    Ok(())
}
