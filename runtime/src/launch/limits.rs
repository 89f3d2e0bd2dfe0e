//! Refuses a launch whose lengths do not fit its steps, or that passes a device's limits.

use std::iter;

use super::Launch;
use crate::error::{Error, Result};
use crate::group::{Check, Kind};
use crate::schedule::Size;

impl Launch {
    /// Refuses a stage with more roles, or more shared memory for a team, than these give for it.
    pub fn check_limits(
        &self,
        roles: impl Fn(usize) -> usize,
        shared_bytes: impl Fn(usize) -> usize,
    ) -> Result<()> {
        for (stage, kernel) in self.group.kernels.iter().enumerate() {
            let (wanted, limit, problem) = match kernel.kind {
                Kind::Concurrent { .. } => (
                    self.items(kernel).unwrap_or_default(),
                    roles(stage),
                    "roles cannot run at once",
                ),
                Kind::Teams { .. } => (
                    self.shared_bytes(kernel),
                    shared_bytes(stage),
                    "bytes of shared memory are too many for a team",
                ),
                _ => continue,
            };
            if wanted > limit {
                let place = self.place_of(stage);
                return Err(Error::Unsupported(format!(
                    "{place}: {wanted} {problem}: this device's limit is {limit}"
                )));
            }
        }
        Ok(())
    }

    /// The sizes along each axis, and then zeros.
    fn axes(&self, shape: Size) -> Option<[u64; 4]> {
        match shape {
            Size::Slot(slot) => Some(self.slots[slot].0),
            other => Some([self.size(other)? as u64, 0, 0, 0]),
        }
    }

    pub(super) fn check(&self, check: &Check) -> Result<()> {
        let (Some(needed), Some(shape)) = (self.axes(check.needed), self.axes(check.shape)) else {
            return Ok(());
        };
        let Check { buffer, line, rank, exact, .. } = *check;
        let fits = if exact {
            needed == shape
        } else {
            iter::zip(needed, shape).all(|(needed, size)| needed <= size)
        };
        if fits || !self.passes(check.guards) {
            return Ok(());
        }
        let problem = match (check.partner, &needed[..rank], &shape[..rank]) {
            (Some(partner), [needed], [len]) => format!(
                "`{partner}` and `{buffer}` must be equally long, but have {needed} and {len} elements"
            ),
            (Some(partner), needed, shape) => format!(
                "`{partner}` and `{buffer}` must have one shape, but have {needed:?} and {shape:?}"
            ),
            (None, [needed], [len]) => {
                format!("the step reaches {needed} items, but `{buffer}` has only {len} elements")
            }
            (None, needed, shape) => {
                format!("the step reaches {needed:?}, but `{buffer}` has the shape {shape:?}")
            }
        };
        Err(Error::Length(format!("`{}` at {}:{line}: {problem}", self.name(), self.group.file)))
    }
}
