//! The `half` crate's types as elements, with a GPU's own conversions.

pub use half::{bf16, f16};

/// `f16` or `bf16`. Store these, and compute in `f32`.
///
/// The methods give what `to_f32` and `from_f32` do, which a GPU would run as many instructions.
pub trait Half: bytemuck::Pod + Send + Sync {
    /// The same value.
    fn widen(self) -> f32;
    /// The nearest value to `value`.
    fn narrow(value: f32) -> Self;
}

impl Half for f16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        #[cfg(target_arch = "nvptx64")]
        return crate::gpu::widen_f16(self.to_bits());
        #[cfg(not(target_arch = "nvptx64"))]
        self.to_f32()
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        #[cfg(target_arch = "nvptx64")]
        return Self::from_bits(crate::gpu::narrow_to_f16(value));
        #[cfg(not(target_arch = "nvptx64"))]
        Self::from_f32(value)
    }
}

impl Half for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        Self::from_f32(value)
    }
}
