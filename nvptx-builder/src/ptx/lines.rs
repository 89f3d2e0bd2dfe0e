//! Line information, for NVIDIA's profiler and sanitizer.
//!
//! LLVM names the innermost inlined function, which for a load is one of `core`'s. Its comment lists
//! the callers too, and the first of those in a kernel module is the line that a user wants.

use std::path::PathBuf;

/// A file of a kernel module, by LLVM's name for it and by its real path.
pub type Source = (String, PathBuf);

const DROPPED: [&str; 4] = [".file", ".section", "$L__tmp", "$L__func_"];

/// `ptx` with the lines of `sources` alone, and without the labels that a debugger would need.
pub fn attribute(ptx: &str, sources: &[Source]) -> String {
    let place = |frame: &str| {
        let mut parts = frame.trim().trim_end_matches([' ', ']']).rsplitn(3, ':');
        let (column, line, file) = (parts.next()?, parts.next()?, parts.next()?);
        let number = sources.iter().position(|(name, _)| name == file)? + 1;
        (line != "0").then(|| format!("\t.loc {number} {line} {column}\n"))
    };
    // The passes take a call's scope as one statement, and LLVM counts on through inline assembly.
    let mut is_inside = false;
    let lines = ptx.lines().filter_map(|line| {
        is_inside ^= line.contains("// callseq") || line.ends_with(" inline asm");
        match line.trim_start() {
            start if start.starts_with(".loc\t") => {
                line.split_once("//").filter(|_| !is_inside)?.1.split("@[").find_map(place)
            }
            start if DROPPED.iter().any(|dropped| start.starts_with(dropped)) => None,
            _ => Some(format!("{line}\n")),
        }
    });
    lines.collect()
}

/// What a module that uses those lines ends with.
pub fn table(sources: &[Source]) -> String {
    let entry = |(number, (_, path)): (usize, &Source)| {
        // PTX has no escapes in a string.
        let is_plain = |letter: char| letter.is_ascii() && !letter.is_control() && letter != '"';
        let path =
            path.to_string_lossy().replace('\\', "/").replace(|letter| !is_plain(letter), "?");
        format!(".file {number} \"{path}\"\n")
    };
    (1..).zip(sources).map(entry).collect()
}
