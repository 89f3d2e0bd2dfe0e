//! How the roles of a `concurrent` step talk to each other.

use core::time::Duration;

use crate::{Context, clock};

/// A buffer of `u32` that the roles of a `concurrent` step share, from `signals(buffer)`.
///
/// This is the only thing that a kernel can wait on, and only roles can get one, since only they
/// are sure to be running together. A role that sees a change also sees every change that the
/// other role made before it. Each method panics if `index` is out of bounds.
#[derive(Clone, Copy)]
pub struct Signals<'a> {
    cells: *mut u32,
    len: usize,
    context: &'a Context<'a>,
}

impl<'a> Signals<'a> {
    /// # Safety
    /// Nothing but `Signals` touches the `len` cells during `'a`.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn new(cells: *mut u32, len: usize, context: &'a Context<'a>) -> Self {
        Self { cells, len, context }
    }

    #[inline(always)]
    #[track_caller]
    fn cell(self, index: usize) -> *mut u32 {
        // Indexing gives the usual message, and never forms a reference to a shared cell.
        let () = [(); usize::MAX][..self.len][index];
        self.cells.wrapping_add(index)
    }

    /// Ends this role if another has panicked, since the caller may be looking in a loop of its own.
    #[inline(always)]
    fn leave_on_fault(self) {
        self.context.pause(Duration::ZERO);
    }

    /// The value of a signal. If another role has panicked, this one ends here.
    #[inline(always)]
    #[track_caller]
    pub fn get(self, index: usize) -> u32 {
        self.leave_on_fault();
        self.load(index)
    }

    #[inline(always)]
    #[track_caller]
    fn load(self, index: usize) -> u32 {
        // SAFETY: the cell is in bounds, and every access to it is atomic.
        unsafe { Context::get_signal(self.cell(index)) }
    }

    /// Gives a signal a new value.
    #[inline(always)]
    #[track_caller]
    pub fn set(self, index: usize, value: u32) {
        // SAFETY: as in `load`.
        unsafe { Context::set_signal(self.cell(index), value) }
    }

    /// Adds to a signal, wrapping, and returns the value that it had.
    #[inline(always)]
    #[track_caller]
    pub fn add(self, index: usize, value: u32) -> u32 {
        if value == 0 {
            self.leave_on_fault();
        }
        // SAFETY: as in `load`.
        unsafe { Context::add_signal(self.cell(index), value) }
    }

    /// Waits until a signal is at least `value`, and returns what it is. If another role panics,
    /// this one ends here.
    #[inline(always)]
    #[track_caller]
    pub fn wait(self, index: usize, value: u32) -> u32 {
        loop {
            if let Some(seen) = self.wait_within(index, value, Duration::MAX) {
                return seen;
            }
        }
    }

    /// Like [`wait`](Self::wait), but gives `None` once `patience` has run out.
    #[inline(always)]
    #[track_caller]
    pub fn wait_within(self, index: usize, value: u32, patience: Duration) -> Option<u32> {
        let started = clock();
        loop {
            // The clock first, so that a role which was held up looks once more.
            let waited = clock().saturating_sub(started);
            match self.load(index) {
                seen if seen >= value => return Some(seen),
                _ if waited >= patience => {
                    self.leave_on_fault();
                    return None;
                }
                _ => self.context.pause(waited),
            }
        }
    }
}
