//! The doctor, run as a program.

use std::process::Command;

/// Whether it is content, and what it prints.
fn doctor(settings: &[(&str, &str)]) -> (bool, String) {
    let mut doctor = Command::new(env!("CARGO_BIN_EXE_warpweft-doctor"));
    let output =
        doctor.env("WARPWEFT_DEVICE", "cpu").envs(settings.iter().copied()).output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_machine_without_a_gpu_is_well() {
    let (is_well, report) = doctor(&[]);
    assert!(is_well, "{report}");
    for line in
        ["ok      toolchain: rustc 1.", "ok      rust-src", "absent  driver", "ok      cpu:0"]
    {
        assert!(report.contains(line), "{report}");
    }
}

#[test]
fn each_fault_has_its_remedy() {
    for (setting, fault, remedy) in [
        (("RUSTC", "no-such-rustc"), "FAILED  toolchain", "rustup update"),
        // `echo` answers the question for the sysroot with a path that holds nothing.
        (("RUSTC", "echo"), "FAILED  rust-src", "rustup component add rust-src"),
        (("WARPWEFT_DEVICE", "tpu"), "FAILED  settings", "unset"),
    ] {
        let (is_well, report) = doctor(&[setting]);
        let mut lines = report.lines().skip_while(|line| !line.starts_with(fault));
        assert!(!is_well && lines.nth(1).is_some_and(|line| line.contains(remedy)), "{report}");
    }
}
