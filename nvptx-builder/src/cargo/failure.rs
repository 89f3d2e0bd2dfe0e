//! What to say of a GPU build that failed. A group gives one line, and a log has the rest.

use std::path::Path;

/// Signs of an error that the host's build will not have.
const GPU_ONLY: [&str; 8] =
    ["`std`", "`alloc`", "`crate`", "crate::", "super::", "cannot find macro", "Frozen", "asm"];

/// The line for a group's error. It names a file in `folder` that has the rest.
pub fn reason(error: &anyhow::Error, folder: &Path) -> String {
    let (output, log) = (format!("{error:#}"), folder.join("gpu-build.log"));
    let line = format!("the GPU build failed: {}", summary(&output));
    if has_several_lines(&output) && std::fs::write(&log, &output).is_ok() {
        return format!("{line} (all of it is in {})", log.display());
    }
    line
}

/// One line in place of the thousands that a dependency gives if it needs `std`.
pub fn of_dependency(error: &anyhow::Error, own_crate: &str) -> Option<anyhow::Error> {
    let output = format!("{error:#}");
    let (_, rest) = output.split_once("can't find crate for `std`")?;
    let (name, _) = rest.split_once("could not compile `")?.1.split_once('`')?;
    (name != own_crate).then(|| anyhow::anyhow!(
        "the crate `{name}` needs `std`, which a GPU lacks: give it, or the dependency that brings it in, `default-features = false`, or keep it out of the kernel modules"
    ))
}

pub fn print_unless_repeated(error: &anyhow::Error) {
    let output = format!("{error:#}");
    if has_several_lines(&output) && !host_will_repeat(&output) {
        output.trim().lines().for_each(|line| println!("cargo::warning={line}"));
    }
}

fn has_several_lines(output: &str) -> bool {
    output.trim().contains('\n')
}

/// The first error and its place.
fn summary(output: &str) -> String {
    let output = output.trim();
    let mut lines = output.lines().skip_while(|line| !line.starts_with("error"));
    let first = lines.next().or(output.lines().next()).unwrap_or_default();
    match lines.next().and_then(place) {
        Some(place) => format!("{place}: {first}"),
        None => first.into(),
    }
}

fn place(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix("--> ")
}

/// A guess, which the log makes harmless.
fn host_will_repeat(output: &str) -> bool {
    output.lines().any(|line| place(line).is_some())
        && !GPU_ONLY.iter().any(|sign| output.contains(sign))
}

#[cfg(test)]
mod tests {
    use super::*;

    const TYPO: &str = "\nerror[E0425]: cannot find value `y`\n --> src/k.rs:2:9\n  |\n\nerror: could not compile\n";

    #[test]
    fn a_summary_is_the_first_error_with_its_place() {
        assert_eq!(summary(TYPO), "src/k.rs:2:9: error[E0425]: cannot find value `y`");
        assert_eq!(summary("no such module"), "no such module");
    }

    #[test]
    fn only_what_the_host_will_not_show_is_printed() {
        assert!(host_will_repeat(TYPO));
        assert!(!host_will_repeat(&TYPO.replace("value `y`", "crate `std`")));
        assert!(!host_will_repeat("error: no matching package\nlocation searched: registry"));
    }
}
