//! Single PTX instructions.
//!
//! Ordered accesses are assembly because LLVM drops the ordering of a read-modify-write. Each
//! unsafe function needs `address` to be valid, aligned global memory.

use core::arch::asm;

use crate::abi::notes;

macro_rules! special_registers {
    ($($name:ident $register:literal,)*) => {$(
        #[inline(always)]
        pub fn $name() -> u32 {
            let value;
            // SAFETY: reads a register that is constant for the thread.
            unsafe { asm!(concat!("mov.u32 {}, ", $register, ";"), out(reg32) value, options(pure, nomem, nostack)) };
            value
        }
    )*};
}
special_registers! {
    thread "%tid.x",
    threads "%ntid.x",
    block "%ctaid.x",
    blocks "%nctaid.x",
}

#[inline(always)]
pub fn nanoseconds() -> u64 {
    let value;
    // SAFETY: reads a clock.
    unsafe { asm!("mov.u64 {}, %globaltimer;", out(reg64) value, options(nomem, nostack)) };
    value
}

#[inline(always)]
pub fn multiprocessor() -> u32 {
    let value;
    // SAFETY: reads a register.
    unsafe { asm!("mov.u32 {}, %smid;", out(reg32) value, options(nomem, nostack)) };
    value
}

#[inline(always)]
pub fn exit() -> ! {
    // SAFETY: ends the thread. Barriers and shuffles do not wait for a thread that has exited.
    unsafe { asm!("exit;", options(noreturn, nostack)) }
}

/// Lets the next kernel start loading, then waits for the previous one and its writes. The build
/// step keeps these for sm_90 and later; without a programmatic edge they do nothing.
#[inline(always)]
pub fn follow_predecessor() {
    release_successor();
    wait_for_predecessor();
}

#[inline(always)]
pub fn release_successor() {
    // SAFETY: only lets a kernel start, which waits for this one.
    unsafe { asm!("griddepcontrol.launch_dependents;", options(nostack)) }
}

#[inline(always)]
pub fn wait_for_predecessor() {
    // SAFETY: only orders memory.
    unsafe { asm!("griddepcontrol.wait;", options(nostack)) }
}

/// Waits for the block's live threads. The unaligned form stays right even where a compiler
/// duplicates it into the arms of a branch.
#[inline(always)]
pub fn barrier() {
    // SAFETY: only synchronises.
    unsafe { asm!("barrier.sync 0;", options(nostack)) }
}

/// Waits for the warp's live threads, and orders their accesses.
#[inline(always)]
pub fn gather_warp() {
    // SAFETY: only synchronises.
    unsafe { asm!("bar.warp.sync -1;", options(nostack)) }
}

/// Like [`barrier`], and counts the threads. An H100 miscounts a warp that arrives in pieces, so
/// the warp is gathered first, and a low count is only a hint.
#[inline(always)]
pub fn count_at_barrier() -> u32 {
    let count;
    gather_warp();
    // SAFETY: only synchronises.
    unsafe {
        asm!("barrier.red.popc.u32 {}, 0, 1;", out(reg32) count, options(nostack));
    }
    count
}

/// Whether every lane of the warp passed `true`.
#[inline(always)]
pub fn whole_warp(vote: bool) -> bool {
    let all: u32;
    // SAFETY: only exchanges registers.
    unsafe {
        asm!(
            concat!("{{ ", notes::open_scope!(), " .reg .pred vote; setp.ne.u32 vote, {}, 0; vote.sync.all.pred vote, vote, -1; selp.u32 {}, 1, 0, vote; }}"),
            in(reg32) u32::from(vote),
            out(reg32) all,
            options(nomem, nostack)
        );
    }
    all != 0
}

/// Two relaxed loads, or else `[otherwise; 2]`. There is no branch, so several can be in flight.
#[inline(always)]
pub unsafe fn load_pair_if(wanted: bool, address: usize, otherwise: u64) -> [u64; 2] {
    let mut pair = [otherwise; 2];
    // SAFETY: the caller vouches for the address.
    unsafe {
        asm!(
            concat!("{{ ", notes::open_scope!(), " .reg .pred wanted; setp.ne.u32 wanted, {}, 0; @wanted ld.relaxed.gpu.global.v2.b64 {{{}, {}}}, [{}]; }}"),
            in(reg32) u32::from(wanted),
            inout(reg64) pair[0],
            inout(reg64) pair[1],
            in(reg64) address,
            options(nostack)
        );
    }
    pair
}

#[inline(always)]
pub fn fence() {
    // SAFETY: only orders memory.
    unsafe { asm!("fence.acq_rel.gpu;", options(nostack)) }
}

/// Orders this thread's writes for the host as well.
#[inline(always)]
pub fn fence_system() {
    // SAFETY: only orders memory.
    unsafe { asm!("fence.acq_rel.sys;", options(nostack)) }
}

macro_rules! accesses {
    ($($(#[$doc:meta])* $name:ident($($value:ident: $type:ident in $class:ident),*) $(-> $result:ident in $out:ident)? = $text:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub unsafe fn $name(address: usize $(, $value: $type)*) $(-> $result)? {
            $(let result: $result;)?
            // SAFETY: the caller vouches for the address.
            unsafe {
                asm!($text, address = in(reg64) address, $($value = in($class) $value,)* $(result = out($out) result,)? options(nostack));
            }
            $(result as $result)?
        }
    )*};
}
accesses! {
    /// A plain load that LLVM will not sink below a branch, so that several are in flight at once.
    load_now() -> u64 in reg64 = "ld.global.b64 {result}, [{address}];";
    load_relaxed() -> u64 in reg64 = "ld.relaxed.gpu.global.b64 {result}, [{address}];";
    load_word() -> u32 in reg32 = "ld.relaxed.gpu.global.b32 {result}, [{address}];";
    load_acquire() -> u32 in reg32 = "ld.acquire.gpu.global.b32 {result}, [{address}];";
    store_relaxed(value: u64 in reg64) = "st.relaxed.gpu.global.b64 [{address}], {value};";
    store_pair(first: u64 in reg64, second: u64 in reg64) = "st.relaxed.gpu.global.v2.b64 [{address}], {{{first}, {second}}};";
    store_release(value: u32 in reg32) = "st.release.gpu.global.b32 [{address}], {value};";
    add_ordered(value: u32 in reg32) -> u32 in reg32 = "atom.acq_rel.gpu.global.add.u32 {result}, [{address}], {value};";
    /// A store that the host or a stream may be polling.
    store_system(value: u64 in reg64) = "st.relaxed.sys.global.b64 [{address}], {value};";
    /// Adds one, after this block's earlier accesses.
    arrive() = "red.release.gpu.global.add.u32 [{address}], 1;";

    count_up() -> u32 in reg32 = "atom.relaxed.gpu.global.add.u32 {result}, [{address}], 1;";
    /// Stores `value` if the word is zero, and returns the old word.
    claim(value: u32 in reg32) -> u32 in reg32 = "atom.relaxed.gpu.global.cas.b32 {result}, [{address}], 0, {value};";
    /// Stores `new` if the word is `expected`, and returns the old word.
    exchange_if(expected: u64 in reg64, new: u64 in reg64) -> u64 in reg64 = "atom.relaxed.gpu.global.cas.b64 {result}, [{address}], {expected}, {new};";
    raise(value: u64 in reg64) = "red.relaxed.gpu.global.max.u64 [{address}], {value};";
}

/// Ends the thread if the launch has a fault.
#[inline(always)]
pub fn leave_on_fault() {
    // SAFETY: a frame starts with the fault's state.
    if unsafe { load_word(notes::current_frame()) } != 0 {
        exit();
    }
}

/// Says how many registers a thread should have: those of a `T`, and some to work with. Left alone,
/// the assembler takes too many for a tile.
#[inline(always)]
pub fn want_registers_for<T>() {
    notes::registers(size_of::<T>() / 4 + 48);
}

#[cfg(feature = "half")]
#[inline(always)]
pub fn widen_f16(bits: u16) -> f32 {
    let value;
    // SAFETY: only converts.
    unsafe {
        asm!("cvt.f32.f16 {}, {};", out(reg32) value, in(reg16) bits, options(pure, nomem, nostack))
    };
    value
}

#[cfg(feature = "half")]
#[inline(always)]
pub fn narrow_to_f16(value: f32) -> u16 {
    let bits;
    // SAFETY: only converts.
    unsafe {
        asm!("cvt.rn.f16.f32 {}, {};", out(reg16) bits, in(reg32) value, options(pure, nomem, nostack))
    };
    bits
}
