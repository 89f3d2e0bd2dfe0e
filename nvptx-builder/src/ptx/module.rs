//! A PTX module as a list of declarations and definitions, so that part of it can be kept.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};

use super::function::Function;

pub struct Module {
    header: String,
    items: Vec<Item>,
    /// A function may have both a prototype and a body.
    by_name: HashMap<String, Vec<usize>>,
}

struct Item {
    name: String,
    text: String,
}

impl Item {
    fn signature(&self) -> &str {
        self.text.split(['{', '=']).next().unwrap_or_default()
    }

    fn is_function(&self) -> bool {
        self.signature().split_whitespace().any(|word| word == ".func")
    }
}

/// The words of `text` that could be symbols.
fn symbols(text: &str) -> impl Iterator<Item = &str> {
    let words =
        text.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_$.%".contains(letter));
    words.filter(|word| {
        word.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_' || first == '$')
    })
}

impl Module {
    pub fn parse(ptx: &str) -> Self {
        let mut module = Self { header: String::new(), items: Vec::new(), by_name: HashMap::new() };
        let (mut text, mut depth) = (String::new(), 0);
        for line in ptx.lines().map(|line| line.split("//").next().unwrap_or_default().trim_end()) {
            if [".version", ".target", ".address_size"]
                .iter()
                .any(|directive| line.starts_with(directive))
            {
                module.header.extend([line, "\n"]);
            } else if !line.is_empty() {
                text.extend([line, "\n"]);
                depth += line.matches('{').count();
                depth -= line.matches('}').count();
                if depth == 0 && line.ends_with([';', '}']) {
                    module.push(std::mem::take(&mut text));
                }
            }
        }
        module
    }

    fn push(&mut self, text: String) {
        let name = symbols(&text)
            .find(|word| !word.starts_with("func_retval"))
            .unwrap_or_default()
            .to_owned();
        self.by_name.entry(name.clone()).or_default().push(self.items.len());
        self.items.push(Item { name, text });
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Item> {
        self.by_name.get(name).into_iter().flatten().map(|index| &self.items[*index])
    }

    /// Runs a pass over each called function whose text is `chosen`.
    pub fn rewrite_functions(
        &mut self,
        chosen: fn(&str) -> bool,
        pass: fn(&mut Function),
    ) -> Result<()> {
        for item in self.items.iter_mut().filter(|item| item.is_function() && chosen(&item.text)) {
            let mut function = Function::parse(&item.name, &item.text)?;
            pass(&mut function);
            item.text = function.to_string();
        }
        Ok(())
    }

    pub fn entries(&self) -> Vec<String> {
        let entries = self.items.iter().filter(|item| item.signature().contains(".entry "));
        entries.map(|item| item.name.clone()).collect()
    }

    pub fn definition(&self, name: &str) -> Result<&str> {
        let body = self.named(name).find(|item| item.text.ends_with("}\n"));
        Ok(&body
            .with_context(|| {
                format!("the PTX has no `{name}`: the kernel modules must use `warpweft`")
            })?
            .text)
    }

    pub fn never_returns(&self, function: &str) -> bool {
        self.named(function).any(|item| item.signature().contains(".noreturn"))
    }

    /// Whether `name` is a variable that holds a function's address, however indirectly.
    pub fn points_at_code(&self, name: &str) -> bool {
        self.reachable([name]).into_iter().any(|index| self.items[index].is_function())
    }

    fn reachable<'a>(&'a self, roots: impl IntoIterator<Item = &'a str>) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        let mut texts: Vec<_> = roots.into_iter().collect();
        while let Some(text) = texts.pop() {
            let used = symbols(text).filter_map(|name| self.by_name.get(name)).flatten();
            texts.extend(
                used.filter(|index| reached.insert(**index))
                    .map(|index| self.items[*index].text.as_str()),
            );
        }
        reached
    }

    /// A module of `kernels`, and of whatever their bodies use.
    pub fn with_dependencies(&self, kernels: &[String]) -> String {
        let bodies =
            kernels.iter().map(|kernel| kernel.split_once('{').map_or("", |(_, body)| body));
        let used = self.reachable(bodies).into_iter().map(|index| self.items[index].text.as_str());
        let parts: Vec<_> = [self.header.as_str()]
            .into_iter()
            .chain(used)
            .chain(kernels.iter().map(String::as_str))
            .collect();
        parts.join("\n")
    }
}
