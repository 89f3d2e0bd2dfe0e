//! What the device library tells the build step, and Rust cannot say.
//!
//! A note is an instruction that no GPU has, such as `warpweft.global %rd2, %rd1;`. The one table
//! below gives a GPU's build a function that writes each, and the host a type that reads it.

macro_rules! notes {
    ($(
        $(#[$doc:meta])*
        $variant:ident $name:ident($($operand:ident: $type:ty as $class:ident),*)
            $(-> $result:ty as $result_class:ident)? [$($option:ident),*];
    )*) => {
        /// A note without its operands.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum NoteKind {
            $($(#[$doc])* $variant,)*
        }

        /// A note whose operands are `T`s.
        #[derive(Clone, Copy, Debug)]
        #[allow(missing_docs, reason = "each variant describes its operands")]
        pub enum Note<T> {
            $($(#[$doc])* $variant { $($operand: T),* },)*
        }

        impl NoteKind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// How the instruction starts. Its result follows, if it has one, and then its operands.
            pub fn opcode(self) -> &'static str {
                match self {
                    $(Self::$variant => concat!("warpweft.", stringify!($name)),)*
                }
            }

            /// Whether it gives a value.
            pub fn has_result(self) -> bool {
                match self {
                    $(Self::$variant => !concat!($(stringify!($result_class))?).is_empty(),)*
                }
            }

            /// The note with these operands, if they are as many as it has.
            pub fn with<T: Copy>(self, operands: &[T]) -> Option<Note<T>> {
                match (self, operands) {
                    $((Self::$variant, &[$($operand),*]) => Some(Note::$variant { $($operand),* }),)*
                    _ => None,
                }
            }
        }

        $(
            $(#[$doc])*
            #[cfg(target_arch = "nvptx64")]
            #[inline(always)]
            pub(crate) fn $name($($operand: $type),*) $(-> $result)? {
                $(let result: $result;)?
                // SAFETY: the build step replaces it with code that does what its description says.
                unsafe {
                    core::arch::asm!(
                        concat!(
                            "warpweft.", stringify!($name), " ",
                            $(notes!(@hole $result_class),)? $(notes!(@hole $class),)* ";"
                        ),
                        $(out($result_class) result,)?
                        $(in($class) $operand,)*
                        options(nostack $(, $option)*)
                    );
                }
                $(result as $result)?
            }
        )*
    };
    (@hole $class:ident) => { "{}, " };
}

notes! {
    /// The function is the kernel that the static [`Entry`](super::Entry) at `entry` describes.
    Entry entry(entry: *const u8 as reg64) [readonly];
    /// A thread should have about `count` registers.
    Registers registers(count: usize as reg64) [nomem];
    /// Gives zero if the code that only this leads to would spill from so many `registers`.
    /// Otherwise it asks for them, as `Registers` does.
    FitsIn fits_in(registers: usize as reg64) -> u32 as reg32 [nomem];

    /// Gives a pointer to the global memory at `address`.
    Global global(address: usize as reg64) -> *mut u8 as reg64 [pure, nomem];
    /// The same, for so many `bytes` that nothing writes during the launch. The address is a multiple
    /// of `alignment`.
    Constant constant(address: usize as reg64, bytes: usize as reg64, alignment: usize as reg64)
        -> *const u8 as reg64 [pure, nomem];
    /// Gives a pointer to the block's dynamic shared memory.
    Shared shared() -> *mut u8 as reg64 [pure, nomem];
    /// Gives a pointer to the kernel's parameter, which LLVM would copy to give it an address.
    Parameter parameter() -> *const u8 as reg64 [pure, nomem];
    /// Gives the address of shared memory for the warp's elements, of so many `bytes` each, or all
    /// ones if there is no room.
    StagingRoom staging_room(bytes: usize as reg64) -> u32 as reg32 [pure, nomem];

    /// Gives `x` rounded towards zero. The build step takes any other such rounding for part of a `%`.
    TruncateF32 truncate_f32(x: f32 as reg32) -> f32 as reg32 [pure, nomem];
    /// The same for an `f64`.
    TruncateF64 truncate_f64(x: f64 as reg64) -> f64 as reg64 [pure, nomem];

    /// Gives `pointer` again. Until the whole block reaches `AtomicsEnd`, those `bytes` are used only
    /// through the result, and only by atomics.
    AtomicsStart atomics_start(pointer: *mut u8 as reg64, bytes: usize as reg64) -> *mut u8 as reg64 [];
    /// Ends the `AtomicsStart` that gave `pointer`.
    AtomicsEnd atomics_end(pointer: *mut u8 as reg64) [];

    /// Gives `pointer` again, as the start of a buffer of atomics that is known by `label`.
    AtomicBuffer atomic_buffer(pointer: *mut u8 as reg64, label: u32 as reg32)
        -> *mut u8 as reg64 [pure, nomem];
    /// The same for an array of a team's, as the team starts a new phase with it.
    AtomicArray atomic_array(pointer: *mut u8 as reg64, label: u32 as reg32)
        -> *mut u8 as reg64 [nomem];
    /// The item is about to change a buffer's `element` by the `operation` with this bit, at `location`.
    /// Other items may change it by that one alone.
    Claim claim(element: *mut u8 as reg64, operation: u32 as reg32, location: *const u8 as reg64) [nomem];
    /// The same for an element of a team's array, until the phase ends.
    ClaimInTeam claim_in_team(element: *mut u8 as reg64, operation: u32 as reg32, location: *const u8 as reg64) [nomem];

    /// Until the next `Item`, the code might never end on data that an earlier step rejects.
    Trusting trusting() [nomem];
    /// Gives zero unless such code has a loop that might never end.
    NeedsDryRuns needs_dry_runs() -> u32 as reg32 [nomem];

    /// From here on, a fault is recorded in the [`Frame`](super::Frame) at `frame`.
    Frame frame(frame: usize as reg64) [nomem];
    /// From here on, a panic belongs to the work-item `item`.
    Item item(item: usize as reg64) [nomem];
    /// Gives the latest `Frame`, in a kernel or in any function that it calls.
    CurrentFrame current_frame() -> usize as reg64 [nomem];
    /// Gives the latest `Item`, likewise.
    CurrentItem current_item() -> usize as reg64 [nomem];
    /// Makes the deferred call with the number `callee`, from the words at `arguments`.
    Replay replay(callee: u32 as reg32, arguments: *const u8 as reg64) [];

    /// Before it needs what the kernel before writes, the thread waits for that. Before its first
    /// effect, it leaves if `frame` holds a fault.
    FollowsKernel follows_kernel(frame: usize as reg64) [];
    /// The same in a bundle, where the stage before has ended once the shared `counter` is zero.
    FollowsStage follows_stage(frame: usize as reg64, counter: u32 as reg32) [];
    /// The thread must have done both by now.
    HasFollowed has_followed() [];

    /// The enclosing loop is a group's.
    GroupLoop group_loop() [nomem];
    /// The items of a team share the enclosing loop, so each makes few trips.
    TeamLoop team_loop() [nomem];
}

/// The text of [`OPEN_SCOPE`], for `concat!`.
macro_rules! open_scope {
    () => {
        "warpweft.open_scope;"
    };
}
#[cfg(target_arch = "nvptx64")]
pub(crate) use open_scope;

/// Starts a scope of assembly that the build step may look into. It leaves any other as it is, and
/// moves nothing across it.
pub const OPEN_SCOPE: &str = open_scope!();
