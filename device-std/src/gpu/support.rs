//! What every graph may need, whatever its group.

use core::mem::offset_of;

use super::{Context, ptx, slot_address};
use crate::Real;
use crate::abi::{
    Clear, Condition, FINISH_THREADS, Fault, Finish, Frame, REPORTS, Report, STAMPS, Slot, Stamp,
};

unsafe extern "C" {
    /// The driver resolves this when it loads the module.
    fn cudaGraphSetConditional(handle: u64, value: u32);
}

/// Runs before a WHILE node and at the end of its body. A fault ends every loop.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn warpweft_condition(condition: Condition) {
    ptx::follow_predecessor();
    // SAFETY: the runtime passes the frame, a slot of it, and the handle of a node in this graph.
    unsafe {
        let fault = ptx::load_now(condition.frame) as u32;
        let slot = slot_address(condition.frame, condition.slot);
        let left = ptx::load_now(slot);
        let goes_on = fault == 0 && left >= condition.trips.max(1);
        if goes_on {
            *Context::mutable::<u64>(slot) = left - condition.trips;
        }
        cudaGraphSetConditional(condition.handle, u32::from(goes_on));
    }
}

/// Runs before a call or a stage that may come round again, and needs its part of the frame zeroed.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn warpweft_clear(clear: Clear) {
    ptx::follow_predecessor();
    let first = ptx::block() * FINISH_THREADS + ptx::thread();
    for word in (first as usize..clear.bytes / 8).step_by((ptx::blocks() * FINISH_THREADS) as usize)
    {
        // SAFETY: the runtime passes memory of the frame that nothing else is using.
        unsafe { *Context::mutable::<u64>(clear.address).add(word) = 0 };
    }
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn warpweft_stamp(stamp: Stamp) {
    // SAFETY: the runtime passes a counter and a ring.
    unsafe {
        let (now, entry) = (
            ptx::nanoseconds(),
            stamp.ring + 16 * (ptx::count_up(stamp.counter) % STAMPS) as usize,
        );
        ptx::store_system(entry, now);
        ptx::fence_system();
        ptx::store_system(entry + 8, stamp.mark);
    }
}

/// The last node of each graph: sets or clears poison, reports to the host, and leaves the frame
/// ready for the next launch.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn warpweft_finish(finish: Finish) {
    ptx::follow_predecessor();
    let thread = ptx::thread() as usize;
    let share = |count: usize| (thread..count).step_by(FINISH_THREADS as usize);
    let words = Context::mutable::<u64>;
    // SAFETY: the runtime passes valid addresses and counts, and every other node has finished.
    unsafe {
        let sequence = ptx::load_now(finish.finished) + 1;
        let state = ptx::load_now(finish.frame) as u32;
        let started = !ptx::load_now(finish.frame + offset_of!(Frame, started));
        let report =
            finish.reports + (sequence % u64::from(REPORTS)) as usize * size_of::<Report>();

        for index in share(finish.output_count) {
            let poison = *words(finish.outputs).add(index) as usize;
            if poison != 0 {
                *Context::mutable::<u32>(poison) = u32::from(state != 0);
            }
        }
        let fault_words = if state == 0 { 0 } else { size_of::<Fault>() / 8 };
        for word in share(fault_words) {
            *words(report + offset_of!(Report, fault)).add(word) = *words(finish.frame).add(word);
        }
        if thread < finish.result_count {
            let slots: u128 = core::mem::transmute(finish.result_slots);
            let slot = slot_address(finish.frame, (slots >> (16 * thread)) as u16 as usize);
            let results = Context::mutable::<Slot>(report + offset_of!(Report, results));
            *results.add(thread) = *Context::mutable(slot);
        }
        if thread == 0 {
            *words(report + offset_of!(Report, failed)) = state.into();
            *words(report + offset_of!(Report, nanoseconds)) =
                ptx::nanoseconds().saturating_sub(started);
        }
        ptx::barrier();
        for word in share(if state == 0 { finish.clear } else { finish.clear_after_fault } / 8) {
            *words(finish.frame).add(word) = 0;
        }
        ptx::barrier();
        if thread == 0 {
            ptx::fence_system();
            ptx::store_system(finish.finished, sequence);
            ptx::store_system(report + offset_of!(Report, sequence), sequence);
        }
    }
}

/// `core` compares slices with this, and a GPU has no C library.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(first: *const u8, second: *const u8, len: usize) -> i32 {
    // SAFETY: the caller passes that many bytes of each.
    let difference = |at: usize| unsafe { i32::from(*first.add(at)) - i32::from(*second.add(at)) };
    (0..len).map(difference).find(|difference| *difference != 0).unwrap_or(0)
}

macro_rules! remainders {
    ($($name:ident $float:ident;)*) => {$(
        /// The build step calls this for `x % y`.
        #[unsafe(no_mangle)]
        extern "C" fn $name(x: $float, y: $float) -> $float {
            let (size, unit) = (x.abs(), y.abs());
            // A small quotient is right, or was rounded up to the next whole number.
            let rest = (size / unit).trunc().mul_add(-unit, size);
            match size / unit < (1u64 << ($float::MANTISSA_DIGITS - 1)) as $float && unit.is_finite() {
                true => if rest < 0.0 { rest + unit } else { rest }.copysign(x),
                false => libm::Libm::<$float>::fmod(x, y),
            }
        }
    )*};
}
remainders! { warpweft_remainder_f32 f32; warpweft_remainder_f64 f64; }

/// Shows the build step how LLVM writes `%`.
#[unsafe(no_mangle)]
extern "C" fn warpweft_remainder_sample(x: f32, y: f32) -> f32 {
    x % y
}
