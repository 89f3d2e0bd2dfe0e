//! The values that a group holds between its steps.

use core::marker::PhantomData;

use bytemuck::{NoUninit, Pod, Zeroable};

/// What a team's phase may capture: nothing through which its items could change the team's own
/// values. The host's build refuses a `Cell`, and the GPU's refuses an atomic as well.
pub trait Unchanging: Sync + Frozen {}

impl<T: Sync + Frozen + ?Sized> Unchanging for T {}

#[cfg(target_arch = "nvptx64")]
use crate::gpu::Frozen;
#[cfg(not(target_arch = "nvptx64"))]
use core::marker::Sync as Frozen;

/// What a buffer can hold: any `Pod` type. This is the bound for a generic group's elements.
pub trait Element: Pod + Send + Unchanging {}

impl<T: Pod + Send + Unchanging> Element for T {}

/// Plain data that means the same on the host and on a GPU: numbers, `bool`, `char` and `Pod` types.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a scalar of a group",
    label = "not plain data",
    note = "a scalar is a number, a `bool`, or a type that derives `bytemuck::Pod`, and so has no padding or pointers"
)]
pub trait Scalar: NoUninit + Zeroable + Send + Unchanging {}

#[diagnostic::do_not_recommend]
impl<T: NoUninit + Zeroable + Send + Unchanging> Scalar for T {}

/// Stands for the type of a scalar, which a macro cannot name and rustc infers.
#[derive(Clone, Copy)]
pub struct Var<T>(PhantomData<T>);

impl<T: Scalar> Var<T> {
    /// The one value of this type.
    pub const NEW: Self = Self(PhantomData);

    /// Ties the type of `value` to this scalar's.
    #[inline(always)]
    pub fn typed(self, value: T) -> T {
        value
    }

    /// The type, in a form that a constant pattern can match.
    #[inline(always)]
    pub fn marker(self) -> PhantomData<fn() -> T> {
        PhantomData
    }

    /// The identity of `operator`, for a reduction to this scalar.
    #[inline(always)]
    pub fn identity<A: crate::Accumulator>(self, _operator: fn(T) -> A) -> A {
        A::identity()
    }

    /// Tells the primitive types apart; any other type gives zero.
    #[inline(always)]
    pub fn primitive(self) -> u64 {
        match *core::any::type_name::<T>().as_bytes() {
            [kind @ (b'i' | b'u' | b'f'), b'0'..=b'9', ..]
            | [kind @ (b'i' | b'u'), b's', b'i', b'z', b'e'] => {
                u64::from(kind) << 8 | size_of::<T>() as u64
            }
            _ => 0,
        }
    }

    /// What the scalar holds before its first assignment.
    #[inline(always)]
    pub fn zero(self) -> T {
        T::zeroed()
    }
}
