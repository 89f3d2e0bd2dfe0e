//! A file in `tests/ui/`: a corrected program, with its mistake as a difference from it.
//!
//! It starts with `//!` lines that say what would go wrong, and ends with a `check!` of its result.
//! A line that starts with `//-` is only in the mistake, and one that ends with `//+` only in the
//! correction. If the check has such a line, it is the mistake's `main`.

use std::fs;

use crate::MISTAKES;

const CHECK_START: &str = "\n#[cfg(test)]\ncheck!(|queue| {\n";
const CHECK_END: &str = "});\n";
const MAIN_START: &str = "use warpweft::{Buffer, Queue, Result};

fn main() -> Result<()> {
    let queue = Queue::new()?;
";
const MAIN_END: &str = "    Ok(())\n}\n";

pub struct Case {
    pub name: String,
    pub why: String,
    pub items: Vec<Line>,
    /// Empty unless the mistake is the host's.
    pub host: Vec<Line>,
}

pub struct Line {
    pub side: Side,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Both,
    Mistake,
    Correction,
}

impl Case {
    pub fn all() -> Vec<Self> {
        names_in("ui", "rs").into_iter().filter(|name| name != "mod").map(Self::read).collect()
    }

    fn read(name: String) -> Self {
        let text = fs::read_to_string(format!("ui/{name}.rs")).unwrap();
        let parts = || {
            let (why, code) = text.strip_prefix("//! ")?.split_once("\n\n")?;
            Some((why, code.strip_suffix(CHECK_END)?.split_once(CHECK_START)?))
        };
        let (why, (items, check)) = parts().unwrap_or_else(|| {
            panic!("expected ui/{name}.rs to start with `//!` and end with{CHECK_START}{CHECK_END}")
        });
        assert!(check.contains("assert"), "the check in ui/{name}.rs asserts nothing");
        let [items, mut host]: [Vec<_>; 2] =
            [items, check].map(|code| code.lines().map(Line::parse).collect());
        if host.iter().all(|line| line.side == Side::Both) {
            host.clear();
        }
        Self { why: why.replace("//! ", ""), name, items, host }
    }

    /// The program that must not compile.
    pub fn mistake(&self) -> String {
        let code = |lines: &[Line]| -> String {
            let kept = lines.iter().filter(|line| line.side != Side::Correction);
            kept.map(|line| format!("{}\n", line.text)).collect()
        };
        let main = match self.host.is_empty() {
            true => "fn main() {}\n".into(),
            false => [MAIN_START, &code(&self.host), MAIN_END].concat(),
        };
        format!("#![allow(unused)]\n\n{}\n{main}", code(&self.items))
    }

    pub fn mistake_path(&self, extension: &str) -> String {
        format!("{MISTAKES}/{}.{extension}", self.name)
    }

    /// What the compiler says of the mistake.
    pub fn output(&self) -> String {
        fs::read_to_string(self.mistake_path("stderr")).unwrap()
    }
}

impl Line {
    fn parse(line: &str) -> Self {
        let code = line.trim_start();
        let indentation = &line[..line.len() - code.len()];
        let (side, code) = match (code.strip_prefix("//-"), code.strip_suffix("//+")) {
            (Some(code), _) => (Side::Mistake, code.trim_start()),
            (_, Some(code)) => (Side::Correction, code.trim_end()),
            _ => (Side::Both, code),
        };
        Self { side, text: [indentation, code].concat() }
    }
}

/// The stems of the files in `folder` with this extension, sorted.
pub fn names_in(folder: &str, extension: &str) -> Vec<String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut names: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|own| own == extension))
        .map(|path| path.file_stem().unwrap().to_string_lossy().into_owned())
        .collect();
    names.sort();
    names
}
