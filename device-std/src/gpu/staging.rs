//! Stores a warp's wide elements through shared memory.
//!
//! An element that takes several stores makes each of them touch a part of 32 sectors, which the
//! cache then handles one by one. If the warp's elements are neighbours, it can store them as rows of words.

use core::arch::asm;

use bytemuck::Pod;

use super::warp::WARP;
use super::{block, ptx, unrolled};
use crate::abi::notes;

/// Whether a `T` takes three or more stores that each fill at most a quarter of a sector.
pub const fn repays<T>() -> bool {
    matches!(size_of::<T>(), 12..=128) && size_of::<T>() % 4 == 0 && size_of::<T>() % 16 != 0
}

/// Stores `value` if the whole warp is here with neighbouring elements, and says whether it did.
///
/// # Safety
/// `to` is this thread's to write, and is aligned to four bytes. `T` [`repays`] it.
#[inline(always)]
pub unsafe fn write<T: Pod>(to: *mut T, value: &T) -> bool {
    let (lane, words) = (ptx::thread() % WARP, size_of::<T>() / 4);
    let first = to.wrapping_sub(lane as usize).cast::<u32>();
    let Some(room) = room::<T>().filter(|_| is_whole_warp_with(first.addr())) else {
        return false;
    };
    // SAFETY: the room holds a `T` for each lane, the warp meets between its uses, and each word
    // is stored for the lane whose element it is in.
    unsafe {
        unrolled(
            words,
            #[inline(always)]
            |word| {
                let bits = core::ptr::from_ref(value).cast::<u32>().add(word).read_unaligned();
                block::write_shared(room + 4 * (lane * words as u32 + word as u32), bits);
            },
        );
        ptx::gather_warp();
        unrolled(
            words,
            #[inline(always)]
            |row| {
                let word = row as u32 * WARP + lane;
                first.add(word as usize).write(block::read_shared(room + 4 * word));
            },
        );
    }
    ptx::gather_warp();
    true
}

/// The address of the warp's own shared memory for this, if the build step finds room.
#[inline(always)]
fn room<T>() -> Option<u32> {
    Some(notes::staging_room(size_of::<T>())).filter(|address| *address != u32::MAX)
}

/// Whether all the lanes run this together, and pass one `value`.
#[inline(always)]
fn is_whole_warp_with(value: usize) -> bool {
    let agreeing: u32;
    // SAFETY: only exchanges registers, among lanes that are here.
    unsafe {
        asm!(
            concat!("{{ ", notes::open_scope!(), " .reg .b32 here; activemask.b32 here; match.all.sync.b64 {}, {}, here; }}"),
            out(reg32) agreeing,
            in(reg64) value,
            options(nostack)
        );
    }
    agreeing == u32::MAX
}
