//! Failures at submit in a *section*: code that only the device knows whether it will run.
//!
//! Such an error is kept, and its number goes in the section's slot. A device that enters the section
//! then panics with that number, and the error takes the panic's place.

use warpweft_device::{ATTEMPTING, RAISED};

use super::Launch;
use crate::error::{Error, Result};

/// The errors of one submission's sections.
#[derive(Clone, Default)]
pub struct Postponed(Vec<Error>);

impl Postponed {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The error that a device meant by `error`, if it is one of these.
    pub fn raised_by(&self, error: &Error) -> Option<Error> {
        let Error::Panic(panic) = error else { return None };
        self.0.get(panic.item.filter(|_| panic.message == RAISED)?.checked_sub(1)?).cloned()
    }
}

/// The largest temporary that a section may have, where memory has turned out to be short.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub bytes: usize,
    pub place: &'static str,
}

impl Launch {
    /// The slot of the innermost section among `guards`.
    pub fn section_of(&self, guards: crate::group::Guards) -> Option<usize> {
        guards.iter().map(|(slot, _)| *slot).find(|slot| self.group.sections.contains(slot))
    }

    /// The slot of the section in which the prelude has just panicked.
    pub fn attempted_section(&self) -> Option<usize> {
        let mut slots = self.group.sections.iter().copied();
        slots.find(|slot| self.slots[*slot].0[0] == ATTEMPTING as u64)
    }

    /// Keeps `error` for when `section` is entered. Fails with it now if there is no section, or if
    /// it is about the program and not its data.
    pub fn postpone(
        &mut self,
        section: Option<usize>,
        error: Error,
        postponed: &mut Postponed,
    ) -> Result<()> {
        let is_about_data =
            matches!(error, Error::Panic(_) | Error::Length(_) | Error::OutOfMemory { .. });
        let Some(slot) = section.filter(|_| is_about_data) else { return Err(error) };
        postponed.0.push(error);
        self.slots[slot].0[0] = postponed.0.len() as u64;
        Ok(())
    }
}
