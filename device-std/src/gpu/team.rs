//! A team on a GPU: a block, or some lanes of a warp. The functions are those of the CPU's module.
//!
//! An item that panics exits. The rest notice at their next phase or collective, before a value
//! that they disagree on can send them different ways.

use core::arch::{asm, global_asm};
use core::ops::Range;

use super::block::{self, RESULT_COLUMN};
use super::warp::{self, WARP, call_the_roll};
use super::{Context, ptx};
use crate::abi::notes;

use crate::reduce::map_words;
use crate::{Accumulator, Arena, Columns, Combined, Items, Point, Reduce, Scalar, Space, Team};

global_asm!(".shared .align 4 .b32 warpweft_shuffled[1024];");

#[allow(clippy::missing_safety_doc, reason = "documented on the CPU's context")]
impl Context<'_> {
    #[inline(always)]
    pub unsafe fn teams<const SIZE: usize, S: Space, C: Columns>(
        &self,
        items: Items<S>,
        columns: C,
        shared_bytes: usize,
        team: impl Fn(S::Point, &mut C::Row, &mut Team<SIZE>, Arena),
    ) {
        // Small teams share a block, as many as its shared memory has room for.
        let (teams, place) = match SIZE {
            ..=32 => (ptx::threads() as usize / SIZE, ptx::thread() / SIZE as u32),
            _ => (1, 0),
        };
        let memory = notes::shared().wrapping_add(place as usize * shared_bytes);
        self.deal(
            items.0.items(),
            teams,
            place,
            #[inline(always)]
            |number| {
                let Some((found, _)) = items.find(number) else { return };
                // SAFETY: the caller vouches for the columns. Each item has the same copy of the team's
                // elements, and one stores it once all have loaded.
                unsafe {
                    let mut lanes = columns.load::<1>(found.offset, 0);
                    let mut row = C::get(&lanes, 0);
                    notes::item(found.offset);
                    team(
                        found.index,
                        &mut row,
                        &mut Team::new(),
                        Arena(memory, core::marker::PhantomData),
                    );
                    C::set(&mut lanes, 0, row);
                    if C::WIDEST > 0 {
                        synchronise::<SIZE>();
                    }
                    if item::<SIZE>() == 0 {
                        columns.store::<1, false>(found.offset, 0, lanes);
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn item<const SIZE: usize>() -> usize {
    let item = if SIZE <= 32 { warp::lane::<SIZE>() } else { ptx::thread() } as usize;
    // SAFETY: a larger team is a whole block.
    unsafe { core::hint::assert_unchecked(item < SIZE) };
    item
}

/// Waits for the team's live items, and orders their accesses.
#[inline(always)]
fn synchronise<const SIZE: usize>() {
    match SIZE {
        // SAFETY: only synchronises.
        ..=32 => unsafe {
            asm!("bar.warp.sync {};", in(reg32) warp::mask::<SIZE>(), options(nostack))
        },
        _ => ptx::barrier(),
    }
}

pub const MOST_COPIED_BYTES: usize = 0;
/// A private value this large decides how many registers the kernel needs.
const SMALLEST_TILE_BYTES: usize = 96;

pub type Values<T, const SIZE: usize> = [T; 1];

#[inline(always)]
pub fn items<const SIZE: usize>() -> core::iter::Once<usize> {
    core::iter::once(item::<SIZE>())
}

#[inline(always)]
pub fn place(_item: usize) -> usize {
    0
}

#[inline(always)]
pub fn values<T, const SIZE: usize>(value: impl Fn(usize) -> T) -> [T; 1] {
    if size_of::<T>() >= SMALLEST_TILE_BYTES {
        ptx::want_registers_for::<T>();
    }
    [value(item::<SIZE>())]
}

#[inline(always)]
pub fn phase<const SIZE: usize>(writes_memory: bool, run: impl FnOnce()) {
    if writes_memory {
        synchronise::<SIZE>();
    }
    run();
    if writes_memory && SIZE > 32 {
        block::meet();
    } else if writes_memory {
        synchronise::<SIZE>();
        call_the_roll::<SIZE>();
    }
}

#[inline(always)]
pub fn cover<const SIZE: usize, P: Point>(shape: P, visit: impl Fn(P)) {
    for round in 0..shape.count().div_ceil(SIZE) {
        let offset = round * SIZE + item::<SIZE>();
        if offset < shape.count() {
            visit(shape.at(offset));
        }
    }
}

#[inline(always)]
pub fn deal<const SIZE: usize>(range: Range<usize>, mut visit: impl FnMut(usize)) {
    // Counted from the start, so that nothing wraps near the end of `usize`.
    let (mut done, count) = (item::<SIZE>(), range.end.saturating_sub(range.start));
    while done < count {
        notes::team_loop();
        visit(range.start + done);
        done += SIZE;
    }
}

#[inline(always)]
pub fn fold<const SIZE: usize, A: Accumulator>(
    range: Range<usize>,
    part: impl Fn(usize) -> A,
) -> A {
    let mut total = A::identity();
    deal::<SIZE>(
        range,
        #[inline(always)]
        |number| total = total.combine(part(number)),
    );
    total
}

#[inline(always)]
pub fn fold_values<T: Copy, const SIZE: usize, A: Accumulator>(
    [value]: &[T; 1],
    part: impl Fn(T) -> A,
) -> A {
    A::identity().combine(part(*value))
}

/// Gives a whole block what one thread passes, which must be the only one to pass anything.
#[inline(always)]
fn announce<T: Scalar>(value: T, is_source: bool) -> T {
    synchronise::<1024>();
    if is_source {
        map_words(value, 0, &mut |index, word| block::write_word(RESULT_COLUMN, index, word));
    }
    block::meet();
    map_words(value, 0, &mut |index, _| block::read_word(RESULT_COLUMN, index))
}

/// The combination of the warps before this one, and of all, from each warp's own.
#[inline(always)]
fn across_warps<const SIZE: usize, A: Accumulator>(own: A) -> (A, A) {
    synchronise::<SIZE>();
    block::scan_warps(own, SIZE / WARP as usize)
}

#[inline(always)]
pub fn total<const SIZE: usize, A: Accumulator>(part: A) -> A {
    if SIZE > 32 {
        return across_warps::<SIZE, A>(warp::total::<32, A>(part)).1;
    }
    call_the_roll::<SIZE>();
    warp::total::<SIZE, A>(part)
}

#[inline(always)]
pub fn any<const SIZE: usize>(vote: bool) -> bool {
    let votes = warp::ballot::<SIZE>(vote);
    if SIZE > 32 {
        return across_warps::<SIZE, _>(crate::Max(votes)).1.0 != 0;
    }
    call_the_roll::<SIZE>();
    votes != 0
}

#[inline(always)]
pub fn scan<T: Reduce, const SIZE: usize>([value]: &mut [T; 1]) -> T {
    call_the_roll::<SIZE>();
    let (mut before, mut all) = warp::scan::<SIZE, _>(Combined(*value));
    if SIZE > 32 {
        let earlier_warps;
        (earlier_warps, all) = across_warps::<SIZE, _>(all);
        before = earlier_warps.combine(before);
    }
    *value = before.0;
    all.0
}

#[inline(always)]
pub fn broadcast<T: Scalar, const SIZE: usize>(values: &[T; 1], source: usize) -> T {
    match SIZE {
        ..=32 => shuffle::<T, SIZE>(values, |_| source)[0],
        _ => announce(values[0], item::<SIZE>() == source),
    }
}

#[inline(always)]
pub fn shuffle<T: Scalar, const SIZE: usize>(
    [value]: &[T; 1],
    source: impl Fn(usize) -> usize,
) -> [T; 1] {
    let source = source(item::<SIZE>()) as u32;
    if SIZE <= 32 {
        call_the_roll::<SIZE>();
        return [map_words(*value, 0, &mut |_, word| warp::from::<SIZE>(word, source))];
    }
    [map_words(*value, 0, &mut |_, word| {
        let base: u32;
        // SAFETY: the array has a word for each thread, and barriers part the writes from the reads.
        unsafe {
            asm!("mov.u32 {}, warpweft_shuffled;", out(reg32) base, options(pure, nomem, nostack));
            synchronise::<SIZE>();
            block::write_shared(base + 4 * ptx::thread(), word);
            block::meet();
            block::read_shared(base + 4 * source)
        }
    })]
}
