//! Lists of indices that share none, for `for (mine, rest) in v.colours(lists)`.

#![expect(unsafe_code, reason = "vouches for what was validated")]

use warpweft_device::{Arg, Arguments, Extent, Space, Subset};

/// The parameter by which a group takes a [`Colouring`](crate::Colouring).
#[derive(Clone, Copy)]
pub struct Colours<'a> {
    /// Where each colour starts in `members`, and where the last one ends.
    starts: &'a [u32],
    members: &'a [u32],
    colour_of: &'a [u32],
}

/// What code between steps sees of [`Colours`].
#[derive(Clone, Copy)]
pub struct Counts {
    /// Of the colours.
    pub count: usize,
    /// Of the elements that are coloured, or could be.
    pub len: usize,
    /// Of the members of the largest colour.
    pub largest: usize,
    /// What a call is given, which no code can change.
    #[cfg_attr(target_arch = "nvptx64", expect(dead_code, reason = "calls are bound on the host"))]
    pub(crate) passed: ([Extent<u32>; 3], usize),
}

// SAFETY: both methods consume three buffers and one slot.
unsafe impl Arg for Colours<'_> {
    const BUFFERS: usize = 3;
    const SLOTS: usize = 1;
    const LAYOUT: usize = size_of::<u32>();
    type View<'a> = Colours<'a>;
    type Shape = Counts;

    #[inline(always)]
    unsafe fn view<'a>(from: &mut Arguments) -> Self::View<'a> {
        // SAFETY: the caller vouches for the argument.
        unsafe {
            usize::shape(from);
            Colours { starts: from.slice(), members: from.slice(), colour_of: from.slice() }
        }
    }

    #[inline(always)]
    unsafe fn shape(from: &mut Arguments) -> Counts {
        // SAFETY: the caller vouches for the argument.
        unsafe {
            let lists @ [starts, _, colour_of] = [from.extent(), from.extent(), from.extent()];
            let largest = usize::shape(from);
            Counts {
                count: starts.len() - 1,
                len: colour_of.len(),
                largest,
                passed: (lists, largest),
            }
        }
    }
}

/// One colour, by its number.
#[derive(Clone, Copy)]
pub struct Listed<'a>(pub Colours<'a>, pub usize);

impl<'a> Listed<'a> {
    #[inline(always)]
    fn members(self) -> &'a [u32] {
        let Self(Colours { starts, members, .. }, colour) = self;
        &members[starts[colour] as usize..starts[colour + 1] as usize]
    }
}

// SAFETY: `Colouring::new` lets each index be a member once, and nothing can change the lists.
unsafe impl Space for Listed<'_> {
    type Point = usize;

    #[inline(always)]
    fn items(self) -> usize {
        self.members().len()
    }

    #[inline(always)]
    fn locate(self, item: usize) -> Option<(usize, usize)> {
        Some((*self.members().get(item)? as usize, 1))
    }
}

impl Subset for Listed<'_> {
    type Point = usize;

    #[inline(always)]
    fn contains(self, index: usize) -> bool {
        self.0.colour_of.get(index).is_some_and(|colour| *colour as usize == self.1)
    }
}
