//! Single PTX instructions, and the notes that the build step reads.
//!
//! Ordered accesses are assembly because LLVM drops the ordering of a read-modify-write. Each
//! unsafe function needs `address` to be valid, aligned global memory.

use core::arch::asm;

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
            "{{ .reg .pred vote; setp.ne.u32 vote, {}, 0; vote.sync.all.pred vote, vote, -1; selp.u32 {}, 1, 0, vote; }}",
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
            "{{ .reg .pred wanted; setp.ne.u32 wanted, {}, 0; @wanted ld.relaxed.gpu.global.v2.b64 {{{}, {}}}, [{}]; }}",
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
    raise(value: u64 in reg64) = "red.relaxed.gpu.global.max.u64 [{address}], {value};";
}

/// Tells the build step where a fault is to be recorded.
#[inline(always)]
pub fn note_frame(frame: usize) {
    // SAFETY: becomes a register move.
    unsafe { asm!("warpweft.frame {};", in(reg64) frame, options(nomem, nostack)) }
}

/// Has the build step do as [`follow_predecessor`] does, and end the thread on a fault, as late as it can.
#[inline(always)]
pub fn note_follows() {
    // SAFETY: only orders memory.
    unsafe { asm!("warpweft.follows;", options(nostack)) }
}

/// Makes the next [`note_follows`] wait for this word of shared memory to be zero, and not for a kernel.
#[inline(always)]
pub fn note_awaits(counter: u32) {
    // SAFETY: becomes a register move.
    unsafe { asm!("warpweft.awaits {};", in(reg32) counter, options(nostack)) }
}

/// Says that the thread must have waited by now.
#[inline(always)]
pub fn note_waits() {
    // SAFETY: only orders memory.
    unsafe { asm!("warpweft.waits;", options(nostack)) }
}

/// Ends the thread if the launch has a fault.
#[inline(always)]
pub fn leave_on_fault() {
    let state: u32;
    // SAFETY: the build step keeps the noted frame in this register, and the state comes first.
    unsafe {
        asm!("ld.relaxed.gpu.global.b32 {}, [%frame];", out(reg32) state, options(nostack));
    }
    if state != 0 {
        exit();
    }
}

/// Tells the build step which work-item a panic from here on belongs to.
#[inline(always)]
pub fn note_item(item: usize) {
    // SAFETY: becomes a register move.
    unsafe { asm!("warpweft.item {};", in(reg64) item, options(nomem, nostack)) }
}

/// Tells the build step that the enclosing loop is a group's, and worth peeling.
#[inline(always)]
pub fn note_trip() {
    // SAFETY: becomes nothing.
    unsafe { asm!("warpweft.trip;", options(nomem, nostack)) }
}

/// Tells the build step that `address` is `bytes` of global memory that nothing writes during the launch.
#[inline(always)]
pub fn note_constant<T>(address: usize, bytes: usize) -> *const T {
    let pointer;
    // SAFETY: becomes a register move.
    unsafe {
        asm!("warpweft.constant {}, {}, {};", out(reg64) pointer, in(reg64) address, in(reg64) bytes, options(pure, nomem, nostack))
    };
    pointer
}

/// Tells the build step that `address` is global memory.
#[inline(always)]
pub fn note_global<T>(address: usize) -> *mut T {
    let pointer;
    // SAFETY: becomes a register move.
    unsafe {
        asm!("warpweft.global {}, {};", out(reg64) pointer, in(reg64) address, options(pure, nomem, nostack))
    };
    pointer
}

/// Tells the build step that until [`note_tallied`], which the whole block reaches, these bytes are
/// used only through the result, and only by atomics.
#[inline(always)]
pub fn note_tally<T>(elements: *mut T, bytes: usize) -> *mut T {
    let pointer;
    // SAFETY: becomes a register move, and perhaps a barrier.
    unsafe {
        asm!("warpweft.tally {}, {}, {};", out(reg64) pointer, in(reg64) elements, in(reg64) bytes, options(nostack))
    };
    pointer
}

#[inline(always)]
pub fn note_tallied<T>(elements: *mut T) {
    // SAFETY: becomes nothing, or a barrier and the atomics that were put off.
    unsafe { asm!("warpweft.tallied [{}];", in(reg64) elements, options(nostack)) }
}

/// The start of the block's dynamic shared memory, which the build step then follows.
#[inline(always)]
pub fn note_shared() -> *mut u8 {
    let pointer;
    // SAFETY: takes an address.
    unsafe { asm!("warpweft.shared {};", out(reg64) pointer, options(pure, nomem, nostack)) };
    pointer
}

/// The kernel's parameter. LLVM would copy it for each thread to give it an address.
#[inline(always)]
pub fn note_parameter() -> *const u64 {
    let pointer;
    // SAFETY: takes an address.
    unsafe { asm!("warpweft.parameter {};", out(reg64) pointer, options(pure, nomem, nostack)) };
    pointer
}

/// Says how many registers a thread should have: those of a `T`, and some to work with. Left alone,
/// the assembler takes too many for a tile, and too few to have several layers' loads on their way.
#[inline(always)]
pub fn note_data<T>() {
    // SAFETY: becomes nothing.
    unsafe {
        asm!("warpweft.registers {};", const size_of::<T>() / 4 + 48, options(nomem, nostack))
    }
}

/// Tells the build step that the items of a team share the enclosing loop, so that each makes few trips.
#[inline(always)]
pub fn note_dealt() {
    // SAFETY: becomes nothing.
    unsafe { asm!("warpweft.dealt;", options(nomem, nostack)) }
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
