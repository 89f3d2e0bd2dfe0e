//! A file of PTX, as its variables and functions.

use anyhow::{Context, Result};

use super::{Function, Scopes, Signature, Variable, parse};

pub struct Module {
    /// Of the PTX language, such as `8.1`.
    pub version: String,
    /// Each after those that it points at.
    pub variables: Vec<Variable>,
    /// The functions that the driver provides.
    pub imports: Vec<Signature>,
    pub functions: Vec<Definition>,
}

/// A function whose body is still text.
pub struct Definition {
    pub signature: Signature,
    body: String,
}

impl Definition {
    pub fn parse(&self, scopes: Scopes) -> Result<Function> {
        parse::function(self.signature.clone(), &self.body, scopes)
            .with_context(|| format!("cannot read the PTX of `{}`", self.signature.name))
    }
}

impl Module {
    pub fn parse(ptx: &str) -> Result<Self> {
        let (variables, imports, functions) = Default::default();
        let mut module = Self { version: String::new(), variables, imports, functions };
        let (mut text, mut depth) = (String::new(), 0);
        for line in ptx.lines() {
            match line.split_whitespace().next() {
                Some(".version") => module.version = line[".version".len()..].trim().into(),
                Some(".target" | ".address_size" | ".file") | None => {}
                Some(_) => {
                    let line = line.split("//").next().unwrap_or_default().trim();
                    text.extend([line, "\n"]);
                    depth +=
                        line.matches('{').count() as isize - line.matches('}').count() as isize;
                    if depth == 0 && line.ends_with([';', '}']) {
                        let item = std::mem::take(&mut text);
                        module.add(item.trim()).with_context(|| {
                            format!(
                                "cannot read the PTX `{}`",
                                item.trim().lines().next().unwrap_or_default()
                            )
                        })?;
                    }
                }
            }
        }
        Ok(module)
    }

    fn add(&mut self, item: &str) -> Option<()> {
        let (heading, body) = item.split_once('{').unwrap_or((item, ""));
        if !heading.split_whitespace().any(|word| [".func", ".entry"].contains(&word)) {
            self.variables.push(Variable::parse(item)?);
            return Some(());
        }
        let mut signature = parse::signature(heading)?;
        // LLVM names a parameter after its function, whose name may be hundreds of letters long.
        let prefix = format!("{}_param_", signature.name);
        for parameter in &mut signature.parameters {
            parameter.name = parameter.name.replace(&prefix, "parameter_");
        }
        match body.strip_suffix('}') {
            Some(body) => {
                let body = body.replace(&prefix, "parameter_");
                self.functions.push(Definition { signature, body });
            }
            None if heading.starts_with(".extern") => self.imports.push(signature),
            None => {}
        }
        Some(())
    }
}
