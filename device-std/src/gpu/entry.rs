//! The kernels of a group.

use super::{Context, ptx};
use crate::abi::{self, Entry, Header, PARAMETER_WORDS, Params, RawBuffer, notes};
use crate::{Arguments, Template, Venue};

/// The context for one arm of a group. With `watch`, the buffers before that one are temporaries.
///
/// # Safety
/// The runtime has laid out the parameters as the group's schedule says.
#[inline(always)]
pub unsafe fn enter<G: Template, V: Venue, const WORDS: usize>(
    params: &Params<WORDS>,
    is_resident: bool,
    watch: Option<usize>,
) -> Context<'_> {
    // SAFETY: the caller's promise covers both.
    unsafe {
        let arguments = Arguments::at(params.words.as_ptr(), G::BUFFERS);
        let context = Context::new::<V>(params.header, arguments, is_resident);
        if let Some(temporaries) = watch.filter(|_| !V::IS_CALLED || params.header.outputs != 0) {
            self::watch(&params.header, arguments, temporaries..G::BUFFERS);
        }
        if V::IS_CALLED && is_resident {
            ptx::leave_on_fault();
        }
        context
    }
}

/// Runs first in each kernel that has no predecessor: stops the launch if one of `buffers` is a
/// poisoned input.
///
/// # Safety
/// The runtime has given each of them a poison word, and the list of outputs room for each.
#[inline(always)]
pub(super) unsafe fn watch(
    header: &Header,
    arguments: Arguments,
    buffers: core::ops::Range<usize>,
) {
    const FLAGS: usize = RawBuffer::READS | RawBuffer::WRITES;
    // SAFETY: the caller vouches for the words.
    unsafe {
        if ptx::block() == 0 && ptx::thread() == 0 {
            let started = header.frame + core::mem::offset_of!(abi::Frame, started);
            ptx::raise(started, !ptx::nanoseconds());
            for index in buffers.clone() {
                let poison = arguments.skip(index, 0).buffer().poison;
                let output = if poison & RawBuffer::WRITES != 0 { poison & !FLAGS } else { 0 };
                *Context::mutable::<usize>(header.outputs).add(index - buffers.start) = output;
            }
        }
        let mut poisoned = 0;
        for index in buffers {
            let poison = arguments.skip(index, 0).buffer().poison;
            poisoned |=
                *Context::mutable::<u32>(poison & !FLAGS) & (poison & RawBuffer::READS) as u32;
        }
        if poisoned != 0 {
            ptx::store_relaxed(header.frame, abi::Fault::SKIPPED.into());
            ptx::exit();
        }
    }
}

/// Makes the compiler keep the kernels of a called group. An array's length cannot depend on a
/// generic type, so their parameter is one of a few sizes.
pub fn called_entries<G: Template, V: Venue>() {
    macro_rules! smallest {
        ($($words:expr),*) => {
            $(if const { abi::words(G::BUFFERS, G::SLOTS) <= $words } {
                G::entries::<V, { $words }>()
            } else)* {
                G::entries::<V, PARAMETER_WORDS>()
            }
        };
    }
    smallest!(32, 64, 128, 256, 1024);
}

/// Tells the build step which kernel this is.
#[inline(always)]
pub fn introduce(entry: &'static Entry) {
    notes::entry(core::ptr::from_ref(entry).cast());
}

/// Inside [`Template::entries`](crate::Template::entries): defines a kernel, and makes the compiler
/// keep it. The build step names it after its entry.
#[doc(hidden)]
#[macro_export]
#[allow_internal_unstable(abi_ptx)]
macro_rules! entry {
    ($venue:ident, $words:ident, $group:literal, $label:literal, $arm:literal, $kind:expr, |$params:ident| $run:expr) => {{
        unsafe extern "ptx-kernel" fn entry<
            G: $crate::Template,
            V: $crate::Venue,
            const WORDS: usize,
        >(
            $params: $crate::abi::Params<WORDS>,
        ) {
            $crate::gpu::introduce(
                &const { $crate::abi::Entry::new::<G, V>($group, $label, $arm, $kind) },
            );
            // SAFETY: the runtime lays out the parameters as the group's schedule says.
            unsafe { $run };
        }
        ::core::hint::black_box(entry::<Self, $venue, $words> as *const ());
    }};
}
