//! Turning a panic into a record in the frame. The thread then exits: a trap would lose the context.
//!
//! Most panics never get here from a stage. The build step replaces the call with a note of its
//! arguments, which keeps formatting code out of the kernel, and `warpweft_describe` makes the
//! call afterwards.

use core::fmt::Write;
use core::panic::{Location, PanicInfo};

use super::ptx;
use crate::abi::Fault;
use crate::abi::notes;

#[panic_handler]
fn record(panic: &PanicInfo) -> ! {
    // A message that does not fit is cut short.
    fail(panic.location(), |text| _ = write!(text, "{}", panic.message()))
}

/// Ends the thread, with a fault whose message `describe` writes, unless there is one already.
#[inline(always)]
pub(super) fn fail(location: Option<&Location>, describe: impl FnOnce(&mut Text)) -> ! {
    let fault = notes::current_frame() as *mut Fault;
    // SAFETY: a frame starts with its fault, which is written by the one thread that claims it.
    unsafe {
        if ptx::claim(fault as usize, Fault::DESCRIBED) == 0 {
            (*fault).item = notes::current_item() as u64;
            if let Some(location) = location {
                let (file, room) = (location.file().as_bytes(), &mut (*fault).file);
                Text(room.iter_mut()).put(file.rchunks(128).next().unwrap_or_default());
                (*fault).line = location.line();
            }
            describe(&mut Text((*fault).message.iter_mut()));
        }
    }
    ptx::exit()
}

unsafe extern "C" {
    /// The driver resolves this when it loads the module.
    fn vprintf(format: *const u8, arguments: *const u8) -> i32;
}

impl super::Context<'_> {
    #[doc(hidden)]
    #[inline(never)]
    pub fn print_line(line: core::fmt::Arguments) {
        let mut text = [0; 256];
        _ = Text(text[..255].iter_mut()).write_fmt(line);
        let argument = text.as_ptr();
        // SAFETY: the format takes one string, and both end in a zero.
        unsafe { vprintf(c"%s\n".as_ptr().cast(), (&raw const argument).cast()) };
    }
}

pub(super) struct Text<'a>(core::slice::IterMut<'a, u8>);

impl Text<'_> {
    pub(super) fn put(&mut self, bytes: &[u8]) {
        for (byte, room) in bytes.iter().zip(&mut self.0) {
            *room = *byte;
        }
    }
}

impl Write for Text<'_> {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        self.put(text.as_bytes());
        Ok(())
    }
}

/// Makes the deferred call that `fault` holds, so that the panic handler describes it in place.
#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn warpweft_describe(fault: *mut Fault) {
    // SAFETY: one thread runs, on a fault that a kernel of this group left.
    unsafe {
        notes::frame(fault as usize);
        notes::item((*fault).item as usize);
        let callee = core::mem::take(&mut (*fault).state) - Fault::DEFERRED;
        notes::replay(callee, (&raw const (*fault).arguments).cast());
    }
}
