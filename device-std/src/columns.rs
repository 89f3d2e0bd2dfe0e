//! The buffers that a stage touches at each item's own element.
//!
//! A stage copies those elements into locals, runs its steps on the locals, and copies them out.
//! That one shape gives wide accesses, renamed buffers, and temporaries that never reach memory.

use bytemuck::Pod;

#[cfg(target_arch = "nvptx64")]
use crate::gpu::staging;

/// A list of columns, written `(first, (second, ()))`.
pub trait Columns {
    /// One item's elements.
    type Row;
    /// The elements of `N` neighbouring items.
    type Lanes<const N: usize>;
    /// The size of the largest element that moves to or from memory.
    const WIDEST: usize;

    /// Whether each column starts at a multiple of 16 bytes.
    fn are_aligned(&self) -> bool;

    /// Copies in the elements of items `first..first + N`. `turn` counts the items that a
    /// resident thread has handled before these.
    ///
    /// # Safety
    /// The items are in bounds and belong to this thread. On a GPU, `N` divides `first`.
    unsafe fn load<const N: usize>(&self, first: usize, turn: usize) -> Self::Lanes<N>;

    /// Copies them out. With `IN_WARPS`, the neighbouring threads of a GPU are likely to have the
    /// neighbouring items.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    unsafe fn store<const N: usize, const IN_WARPS: bool>(
        &self,
        first: usize,
        turn: usize,
        lanes: Self::Lanes<N>,
    );

    /// Reads one lane.
    fn get<const N: usize>(lanes: &Self::Lanes<N>, lane: usize) -> Self::Row;

    /// Writes one lane.
    fn set<const N: usize>(lanes: &mut Self::Lanes<N>, lane: usize, row: Self::Row);
}

/// One buffer of a stage. Without `LOAD` its elements start as zeros.
pub struct Column<T, const LOAD: bool, const STORE: bool> {
    /// Where elements come from.
    pub from: *const T,
    /// Where they go: elsewhere, if the buffer is renamed.
    pub to: *mut T,
    /// A resident thread's own copies, which stand in for `from`.
    #[cfg(target_arch = "nvptx64")]
    pub(crate) held: Option<*mut [T; crate::gpu::MOST_TURNS]>,
    /// Whether a store goes to memory, and not to those copies alone.
    pub(crate) write_through: bool,
}

impl<T, const LOAD: bool, const STORE: bool> Column<T, LOAD, STORE> {
    /// A column in memory.
    #[inline(always)]
    pub fn new(from: *const T, to: *mut T) -> Self {
        Self {
            from,
            to,
            #[cfg(target_arch = "nvptx64")]
            held: None,
            write_through: true,
        }
    }
}

impl<T: Pod, const LOAD: bool, const STORE: bool, Rest: Columns> Columns
    for (Column<T, LOAD, STORE>, Rest)
{
    type Row = (T, Rest::Row);
    type Lanes<const N: usize> = ([T; N], Rest::Lanes<N>);
    const WIDEST: usize = match size_of::<T>() {
        size if (LOAD || STORE) && size > Rest::WIDEST => size,
        _ => Rest::WIDEST,
    };

    #[inline(always)]
    fn are_aligned(&self) -> bool {
        (self.0.from.addr() | self.0.to.addr()).is_multiple_of(16) & self.1.are_aligned()
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, first: usize, turn: usize) -> Self::Lanes<N> {
        // SAFETY: the caller vouches for the items, and so for `turn`.
        unsafe {
            let rest = self.1.load(first, turn);
            #[cfg(target_arch = "nvptx64")]
            if let (true, Some(held)) = (LOAD, self.0.held) {
                return ([(*held)[turn]; N], rest);
            }
            if LOAD {
                (crate::Context::read_lanes(self.0.from.add(first)), rest)
            } else {
                ([T::zeroed(); N], rest)
            }
        }
    }

    #[inline(always)]
    unsafe fn store<const N: usize, const IN_WARPS: bool>(
        &self,
        first: usize,
        turn: usize,
        lanes: Self::Lanes<N>,
    ) {
        // SAFETY: as in `load`.
        unsafe {
            #[cfg(target_arch = "nvptx64")]
            if let Some(held) = self.0.held {
                (*held)[turn] = lanes.0[0];
            }
            let (to, is_due) =
                (self.0.to, STORE && (cfg!(not(target_arch = "nvptx64")) || self.0.write_through));
            #[cfg(target_arch = "nvptx64")]
            let is_due = is_due
                && !(const { IN_WARPS && N == 1 && staging::repays::<T>() }
                    && staging::write(to.add(first), &lanes.0[0]));
            if is_due {
                crate::Context::write_lanes(to.add(first), lanes.0);
            }
            self.1.store::<N, IN_WARPS>(first, turn, lanes.1);
        }
    }

    #[inline(always)]
    fn get<const N: usize>(lanes: &Self::Lanes<N>, lane: usize) -> Self::Row {
        (lanes.0[lane], Rest::get(&lanes.1, lane))
    }

    #[inline(always)]
    fn set<const N: usize>(lanes: &mut Self::Lanes<N>, lane: usize, row: Self::Row) {
        lanes.0[lane] = row.0;
        Rest::set(&mut lanes.1, lane, row.1);
    }
}

impl Columns for () {
    type Row = ();
    type Lanes<const N: usize> = ();
    const WIDEST: usize = 0;

    #[inline(always)]
    fn are_aligned(&self) -> bool {
        true
    }

    #[inline(always)]
    unsafe fn load<const N: usize>(&self, _: usize, _: usize) {}
    #[inline(always)]
    unsafe fn store<const N: usize, const IN_WARPS: bool>(&self, _: usize, _: usize, (): ()) {}
    #[inline(always)]
    fn get<const N: usize>((): &(), _: usize) {}
    #[inline(always)]
    fn set<const N: usize>((): &mut (), _: usize, (): ()) {}
}
