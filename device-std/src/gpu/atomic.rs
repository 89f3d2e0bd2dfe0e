//! Atomic operations on a GPU, in assembly because LLVM drops their ordering. The build step adds
//! the address space.

use core::arch::asm;
use core::panic::Location;
use core::sync::atomic::Ordering;

use super::Context;
use crate::AtomicNumber;
use crate::abi::notes;
use crate::atomic::Operation;

/// One `atom` instruction, at the scope and with the ordering that these variables hold.
macro_rules! atom {
    ($in_team:ident, $ordering:ident, $word:ident in $class:ident, $operation:literal, $element:ident, $($value:expr),+) => {{
        macro_rules! ordered {
            ($scope:literal) => {
                match $ordering {
                    Ordering::Relaxed => atom!(@one "relaxed", $scope, $word in $class, $operation, $element, $($value),+),
                    Ordering::Acquire => atom!(@one "acquire", $scope, $word in $class, $operation, $element, $($value),+),
                    Ordering::Release => atom!(@one "release", $scope, $word in $class, $operation, $element, $($value),+),
                    Ordering::AcqRel => atom!(@one "acq_rel", $scope, $word in $class, $operation, $element, $($value),+),
                    _ => {
                        asm!(concat!("fence.sc.", $scope, ";"), options(nostack));
                        atom!(@one "acq_rel", $scope, $word in $class, $operation, $element, $($value),+)
                    }
                }
            };
        }
        if $in_team { ordered!("cta") } else { ordered!("gpu") }
    }};
    (@one $semantics:literal, $scope:literal, $word:ident in $class:ident, $operation:literal, $element:ident, $($value:expr),+) => {{
        let old: $word;
        asm!(
            concat!("atom.", $semantics, ".", $scope, ".", $operation, " {}, [{}]", $(atom!(@operand $value),)+ ";"),
            out($class) old,
            in(reg64) $element,
            $(in($class) $value as $word,)+
            options(nostack)
        );
        u64::from(old)
    }};
    (@operand $value:expr) => { ", {}" };
}

impl Context<'_> {
    #[inline(always)]
    pub fn label_atomics<T, const IN_TEAM: bool>(first: *mut T, label: u32) -> *mut T {
        match IN_TEAM {
            true => notes::atomic_array(first.cast(), label).cast(),
            false => notes::atomic_buffer(first.cast(), label).cast(),
        }
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn claim<T, const IN_TEAM: bool>(element: *mut T, operation: Operation) {
        let (bit, location) = (1 << operation as u32, core::ptr::from_ref(Location::caller()));
        match IN_TEAM {
            true => notes::claim_in_team(element.cast(), bit, location.cast()),
            false => notes::claim(element.cast(), bit, location.cast()),
        }
    }

    #[inline(always)]
    pub(crate) unsafe fn atomic<T: AtomicNumber, const IN_TEAM: bool>(
        element: *mut T,
        operation: Operation,
        value: T,
        ordering: Ordering,
    ) -> T {
        use Operation::*;
        let word = value.to_word();
        macro_rules! by_width {
            ($($pattern:pat => $narrow:literal $wide:literal,)*) => {
                match (operation, T::KIND) {
                    (Min | Max, 'f') => {
                        return Self::atomic_update::<T, IN_TEAM>(element, ordering, |old| operation.apply(old, value));
                    }
                    $(
                        $pattern if size_of::<T>() == 4 => atom!(IN_TEAM, ordering, u32 in reg32, $narrow, element, word),
                        $pattern => atom!(IN_TEAM, ordering, u64 in reg64, $wide, element, word),
                    )*
                }
            };
        }
        // SAFETY: the caller vouches for the element.
        T::from_word(unsafe {
            by_width! {
                (Add, 'f') => "add.f32" "add.f64",
                (Add, _) => "add.u32" "add.u64",
                (Min, 's') => "min.s32" "min.s64",
                (Min, _) => "min.u32" "min.u64",
                (Max, 's') => "max.s32" "max.s64",
                (Max, _) => "max.u32" "max.u64",
                (And, _) => "and.b32" "and.b64",
                (Or, _) => "or.b32" "or.b64",
                (Xor, _) => "xor.b32" "xor.b64",
                (Swap, _) => "exch.b32" "exch.b64",
            }
        })
    }

    #[inline(always)]
    pub(crate) unsafe fn atomic_update<T: AtomicNumber, const IN_TEAM: bool>(
        element: *mut T,
        ordering: Ordering,
        change: impl Fn(T) -> T,
    ) -> T {
        // SAFETY: the caller vouches for the element.
        let exchange = crate::code(
            #[inline(always)]
            |expected: u64, new: u64, ordering: Ordering| unsafe {
                match size_of::<T>() {
                    4 => atom!(IN_TEAM, ordering, u32 in reg32, "cas.b32", element, expected, new),
                    _ => atom!(IN_TEAM, ordering, u64 in reg64, "cas.b64", element, expected, new),
                }
            },
        );
        // Exchanging zero for zero reads the element.
        let mut old = exchange(0, 0, Ordering::Relaxed);
        loop {
            match exchange(old, change(T::from_word(old)).to_word(), ordering) {
                seen if seen == old => return T::from_word(old),
                seen => old = seen,
            }
        }
    }
}
