//! Refuses a launch whose lengths do not fit its steps, or that passes a device's limits.

use std::iter;

use super::Launch;
use crate::error::{Error, Mismatch, Refusal, Result};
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
            let site = || self.site_of(stage);
            let refusal = match kernel.kind {
                Kind::Concurrent { .. } => {
                    let (wanted, limit) = (self.items(kernel).unwrap_or_default(), roles(stage));
                    (wanted > limit).then(|| Refusal::Roles { site: site(), wanted, limit })
                }
                Kind::Teams { .. } => {
                    let (wanted, limit) = (self.shared_bytes(kernel), shared_bytes(stage));
                    (wanted > limit).then(|| Refusal::SharedMemory { site: site(), wanted, limit })
                }
                _ => None,
            };
            refusal.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// The sizes along each axis, and then zeros.
    fn axes(&self, shape: Size) -> Option<[usize; 4]> {
        match shape {
            Size::Slot(slot) => Some(self.slots[slot].0.map(|size| size as usize)),
            other => Some([self.size(other)?, 0, 0, 0]),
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
        let site = self.site(line);
        Err(Error::Length(match (check.partner, &needed[..rank], &shape[..rank]) {
            (Some(partner), &[needed], &[len]) => {
                Mismatch::UnequalLengths { site, buffers: [partner, buffer], lens: [needed, len] }
            }
            (Some(partner), needed, shape) => Mismatch::UnequalShapes {
                site,
                buffers: [partner, buffer],
                shapes: [needed.into(), shape.into()],
            },
            (None, &[needed], &[len]) => Mismatch::TooShort { site, buffer, len, needed },
            (None, needed, shape) => {
                Mismatch::OtherShape { site, buffer, shape: shape.into(), needed: needed.into() }
            }
        }))
    }
}
