//! Finds a mutable `static` of a dependency that the kernel modules use.
//!
//! A GPU would get a copy of its own. The finished PTX does not show it, since LLVM takes a variable
//! that nothing in the kernels writes for a constant. So this reads each crate's IR from before linking.

use std::collections::{HashMap, HashSet};

/// A name, with the number of its module if it is private to that.
pub type Symbol<'a> = (Option<usize>, &'a str);

#[derive(Default)]
pub struct Symbols<'a> {
    modules: usize,
    /// What each function or variable names.
    uses: HashMap<Symbol<'a>, Vec<Symbol<'a>>>,
    mutable: HashSet<Symbol<'a>>,
}

fn names(line: &str) -> impl Iterator<Item = &str> {
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "_$.".contains(letter);
    let starts = line.split('@').skip(1).map(|rest| rest.trim_prefix('"'));
    starts.filter_map(move |rest| rest.split(|letter| !is_in_name(letter)).next())
}

impl<'a> Symbols<'a> {
    /// Adds a module of LLVM's IR, and returns the functions that it defines.
    pub fn add(&mut self, ir: &'a str) -> Vec<Symbol<'a>> {
        self.modules += 1;
        let private = ir.lines().filter(|line| line.starts_with('@') && line.contains("= private"));
        let private: HashSet<_> = private.filter_map(|line| names(line).next()).collect();
        let (mut functions, mut current) = (Vec::new(), Symbol::default());
        let is_code = |line: &&str| line.starts_with(['@', ' ']) || line.starts_with("define");
        for line in ir.lines().filter(is_code) {
            let mut named =
                names(line).map(|it| (private.contains(it).then_some(self.modules), it));
            if !line.starts_with(' ') {
                current = named.next().unwrap_or_default();
                let words = line.split(' ');
                let mut words =
                    words.take_while(|word| !["constant", "external", "appending"].contains(word));
                match line.starts_with('@') {
                    true => self.mutable.extend(words.any(|it| it == "global").then_some(current)),
                    false => functions.push(current),
                }
            }
            self.uses.entry(current).or_default().extend(named);
        }
        functions
    }

    pub fn has_mutable(&self) -> bool {
        !self.mutable.is_empty()
    }

    /// The path of a mutable variable that `pending` lead to.
    pub fn mutable_behind(&self, mut pending: Vec<Symbol<'a>>) -> Option<String> {
        let mut seen = HashSet::new();
        while let Some(symbol) = pending.pop() {
            if self.mutable.contains(&symbol) {
                // LLVM numbers the parts of a variable that it has split.
                return symbol.1.split('.').next().map(crate::ptx::ir::path_of);
            }
            pending.extend(
                self.uses.get(&symbol).into_iter().flatten().filter(|it| seen.insert(**it)),
            );
        }
        None
    }
}

#[test]
fn only_a_variable_that_can_change_and_is_reached_counts() {
    let mut symbols = Symbols::default();
    let functions = symbols.add(
        "@LEVEL = internal global i32 0\n@TABLE = constant ptr @get\n@TEXT = constant [7 x i8] c\" global \"\n\
        define i32 @get() {\n  %1 = load i32, ptr @LEVEL\n}\n\
        define ptr @text() {\n  ret ptr @TEXT\n}\ndefine ptr @table() {\n  ret ptr @TABLE\n}",
    );
    let found: Vec<_> = functions.into_iter().map(|it| symbols.mutable_behind(vec![it])).collect();
    assert_eq!(found, [Some("LEVEL".into()), None, Some("LEVEL".into())]);
}
