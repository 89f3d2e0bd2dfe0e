//! The kernels of a group.

use super::Context;
use crate::abi::Params;

/// [`Params`] of any size.
pub trait Parameters {
    /// # Safety
    /// These are the kernel's own. With `watch`, the buffers before that one are temporaries.
    unsafe fn enter(&self, watch: Option<usize>) -> Context<'_>;
}

impl<const BUFFERS: usize, const SLOTS: usize> Parameters for Params<BUFFERS, SLOTS> {
    #[inline(always)]
    unsafe fn enter(&self, watch: Option<usize>) -> Context<'_> {
        // SAFETY: the caller's promise covers both.
        unsafe {
            let context = Context::enter(self);
            if let Some(temporaries) = watch {
                context.watch(self, temporaries);
            }
            context
        }
    }
}

/// Inside [`Template::entries`](crate::Template::entries): defines a kernel that runs one arm of
/// the group, and makes the compiler keep it. The build step names it after the note.
#[macro_export]
#[allow_internal_unstable(abi_ptx, asm_experimental_arch)]
macro_rules! entry {
    ($params:ident, $id:ident, $group:literal, $label:literal, $arm:literal, $turns:literal, $watch:expr) => {{
        unsafe extern "ptx-kernel" fn entry<G: $crate::Template, P: $crate::gpu::Parameters, const ID: u32>(params: P) {
            // SAFETY: the runtime lays out the parameters as the group's schedule says.
            unsafe {
                ::core::arch::asm!(
                    concat!("warpweft.entry ", $group, ", {}, ", $label, ", ", $arm, ", {}, ", $turns, ";"),
                    const ID,
                    const G::THREADS[$arm],
                    options(nomem, nostack)
                );
                G::body($arm, &params.enter($watch));
            }
        }
        ::core::hint::black_box(entry::<Self, $params, $id> as *const ());
    }};
}
