//! A message is about the user's code: it neither points into generated code nor names its parts.

use std::collections::BTreeSet;

use crate::case::Case;

/// What shows that a message is about the library's insides.
const INTERNALS: [&str; 5] = ["_0dot_", "PhantomData", "Room<", "*const", "*mut"];
/// The macros' local variables are these with a number.
const LOCALS: [&str; 6] = ["arena_", "code_", "index_", "measure_", "room_", "var_"];

pub fn check(cases: &[Case]) {
    let verdict = |case: &Case| {
        let flaws = flaws(case);
        (!flaws.is_empty()).then(|| format!("{}: {flaws:?}", case.name))
    };
    let verdicts: Vec<_> = cases.iter().filter_map(verdict).collect();
    assert!(verdicts.is_empty(), "in the messages of\n{}", verdicts.join("\n"));
}

fn flaws(case: &Case) -> BTreeSet<String> {
    let output = case.output();
    let words = output.split(|c: char| !c.is_alphanumeric() && c != '_');
    let signs = INTERNALS.into_iter().filter(|sign| output.contains(sign));
    let named = signs.chain(words.filter(|word| is_made_up(word)));
    let named = named.map(|name| format!("names {name}"));

    // An error's own place is on the line after it. Later ones are those of its notes.
    let lines: Vec<_> = output.lines().collect();
    let places = lines.windows(2).filter(|pair| pair[0].starts_with("error")).map(|pair| pair[1]);
    let astray = places.filter(|place| {
        quoted_line(case, place).is_none_or(|line| line.starts_with("command_group!"))
    });
    let is_malformed = output.contains("delimiter").then(|| "a `//-` or `//+` is missing".into());
    named
        .chain(astray.map(|place| format!("points {}", place.trim())))
        .chain(is_malformed)
        .collect()
}

/// The line of the mistake that `--> file:line:column` names.
fn quoted_line(case: &Case, place: &str) -> Option<String> {
    let (_, position) = place.split_once(&case.mistake_path("rs:"))?;
    let number: usize = position.split(':').next()?.parse().ok()?;
    case.mistake().lines().nth(number - 1).map(String::from)
}

fn is_made_up(word: &str) -> bool {
    let is_private =
        word.strip_prefix("__").is_some_and(|rest| rest.starts_with(char::is_alphabetic));
    is_private || LOCALS.contains(&word.trim_end_matches(|c: char| c.is_ascii_digit()))
}
