//! The text of `docs/unsafe-patterns.md`.

use crate::RENEW;
use crate::case::{Case, Line, Side};

pub fn of(cases: &[Case]) -> String {
    let (count, sections) = (cases.len(), cases.iter().map(section).collect::<String>());
    format!(
        "# Unsafe patterns

Each of these {count} mistakes is a compile error. An entry says what would go wrong, shows the mistake
(`-`) and its fix (`+`), and quotes the first error. Every fixed program is tested on both devices,
except that the CPU refuses a foreign step.

This page is generated from the cases in `tests/ui/`. To add one, copy any of them: `//-` starts a line
that is only in the mistake, and `//+` ends one that is only in the fix. Then renew the page and the
compiler's full messages, which are in `tests/ui/mistakes/`:

```sh
{RENEW}
```
{sections}"
    )
}

fn section(case: &Case) -> String {
    let Case { name, why, items, host } = case;
    let title = name[..1].to_uppercase() + &name[1..].replace('_', " ");
    let (code, output) = (difference(items) + &difference(host), case.output());
    let error = output.lines().find(|line| line.starts_with("error")).unwrap();
    format!("\n## [{title}](../tests/ui/{name}.rs)\n\n{why}\n\n```diff\n{code}```\n\n> {error}\n")
}

/// The lines as a diff, without imports, blank lines or the braces of `command_group!`.
fn difference(lines: &[Line]) -> String {
    let (mut shown, mut in_group) = (String::new(), false);
    let is_body = lines.first().is_some_and(|line| line.text.starts_with(' '));
    for Line { side, text } in lines {
        match text.as_str() {
            "command_group! {" => in_group = true,
            "}" if in_group => in_group = false,
            _ if text.is_empty() || text.starts_with("use ") || text.starts_with("#![") => {}
            _ => {
                let sign = match side {
                    Side::Both => ' ',
                    Side::Mistake => '-',
                    Side::Correction => '+',
                };
                let outdented = text.strip_prefix("    ").filter(|_| in_group || is_body);
                shown += &format!("{sign} {}\n", outdented.unwrap_or(text));
            }
        }
    }
    shown
}
