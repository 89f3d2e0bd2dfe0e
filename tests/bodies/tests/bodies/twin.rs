//! What the groups of `build.rs` mean, as serial Rust.

use std::cell::RefCell;
use std::panic;
use std::sync::Once;

use crate::groups::{Data, TEAMS, mix};

pub type Body = fn(usize, Data, &[u32], u32) -> u32;

#[derive(Clone, Copy, Debug)]
pub enum Form {
    Each,
    Sum,
    Teams,
    Trips(u32),
}

#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub total: u32,
    pub x: Vec<u32>,
    pub y: Vec<u32>,
}

/// A work-item, a line and a message.
type Panic = (Option<usize>, u32, String);

/// Fails with each panic that a device may report.
pub fn run(
    form: Form,
    body: Body,
    data: Data,
    mut x: Vec<u32>,
    skew: u32,
) -> Result<Outcome, Vec<Panic>> {
    let n = x.len();
    let (mut total, mut y) = (0, vec![0; n]);
    let sum = |values: &[u32]| values.iter().copied().fold(0, u32::wrapping_add);
    let values = |x: &[u32], item_of: &dyn Fn(usize) -> usize| {
        let (mut values, mut panics) = (Vec::new(), Vec::new());
        for i in 0..n {
            match caught(|| body(i, data, x, skew)) {
                Ok(value) => values.push(value),
                Err((line, message)) => panics.push((Some(item_of(i)), line, message)),
            }
        }
        if panics.is_empty() { Ok(values) } else { Err(panics) }
    };
    if !matches!(form, Form::Trips(_)) {
        x.iter_mut().for_each(|word| *word = mix(*word, 1));
    }
    match form {
        Form::Each => y = values(&x, &|i| i)?,
        Form::Sum => total = sum(&values(&x, &|i| i)?),
        Form::Teams => {
            let values = values(&x, &|i| (TEAMS * (i + 1) - 1) / n)?;
            for (team, out) in y.iter_mut().enumerate().take(TEAMS) {
                let part = sum(&values[team * n / TEAMS..(team + 1) * n / TEAMS]);
                let before = x.iter().map(|word| word ^ part).max().unwrap_or_default();
                *out = sum(&x
                    .iter()
                    .rev()
                    .zip(0..)
                    .map(|(word, k)| mix(mix(*word, before), k))
                    .collect::<Vec<_>>());
            }
        }
        Form::Trips(trips) => {
            for _ in 0..trips {
                y = values(&x, &|i| i)?;
                x.iter_mut().zip(&y).for_each(|(word, value)| *word = mix(*word, *value));
            }
            total = trips;
        }
    }
    Ok(Outcome { total, x, y })
}

/// Fails with the line and the message of a panic, which is not printed.
fn caught(work: impl FnOnce() -> u32 + panic::UnwindSafe) -> Result<u32, (u32, String)> {
    thread_local!(static CAUGHT: RefCell<Option<(u32, String)>> = const { RefCell::new(None) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let line = info.location().map_or(0, panic::Location::line);
            match CAUGHT.take() {
                Some(_) => {
                    CAUGHT.set(Some((line, info.payload_as_str().unwrap_or_default().into())))
                }
                None => earlier(info),
            }
        }));
    });
    CAUGHT.set(Some(Default::default()));
    let (outcome, caught) = (panic::catch_unwind(work), CAUGHT.take());
    outcome.map_err(|_| caught.unwrap_or_default())
}
