//! Printing from a kernel, and inline PTX.

/// Prints a line to the program's standard output. The host has `std`'s macro in its place.
#[cfg(target_arch = "nvptx64")]
#[macro_export]
macro_rules! println {
    () => { $crate::println!("") };
    ($($format:tt)*) => { $crate::Context::print_line(::core::format_args!($($format)*)) };
}

/// Inline PTX, with what the CPU does instead.
///
/// The operands are those of `asm!`, in the register classes `reg16`, `reg32` and `reg64`. The
/// instructions must be there on sm_70, and touch no memory that the step could not.
///
/// ```
/// # use warpweft_device as warpweft;
/// fn reversed(x: u32) -> u32 {
///     let y;
///     // SAFETY: only reads and writes its operands.
///     unsafe { warpweft::ptx!(("brev.b32 {}, {};", out(reg32) y, in(reg32) x) else { y = x.reverse_bits() }) };
///     y
/// }
/// assert_eq!(reversed(1), 1 << 31);
/// ```
#[cfg(not(target_arch = "nvptx64"))]
#[macro_export]
macro_rules! ptx {
    (($($assembly:tt)*) else $on_cpu:block) => {{
        {
            // Makes the host's build ask for `unsafe` where the GPU's does.
            unsafe fn inline_ptx() {}
            inline_ptx();
        }
        $on_cpu
    }};
}

/// Inline PTX, without what the CPU does instead.
#[cfg(target_arch = "nvptx64")]
#[macro_export]
#[allow_internal_unstable(asm_experimental_arch)]
macro_rules! ptx {
    // The braces make the build step's passes leave the instructions alone.
    (($($line:literal),+ $(, $operand:ident $($rest:tt)*)?) else $on_cpu:block) => {
        ::core::arch::asm!("{{", $($line,)+ "}}" $(, $operand $($rest)*)?)
    };
}
