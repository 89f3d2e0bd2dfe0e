//! The corrected program of each unsafe pattern in `tests/ui/`, on both devices.

use warpweft::{Command, Queue};
use warpweft_tests::library::fill_words;

/// Makes a case's closure its two tests.
macro_rules! check {
    (|$queue:ident| $body:block) => {
        use warpweft::{Queue, Result};

        warpweft_tests::on_both_devices!(check);

        fn check($queue: &Queue) -> Result<()> {
            #[allow(unused_imports)]
            use warpweft::Buffer;
            $body;
            Ok(())
        }
    };
}

/// Submits a group with a foreign step, which a GPU must accept and the CPU refuse.
fn runs_foreign_steps(queue: &Queue, command: Command) -> warpweft::Result<bool> {
    match (queue.submit(command), warpweft_tests::is_gpu(queue)) {
        (Err(warpweft::Error::Unsupported(_)), false) => Ok(false),
        (outcome, _) => outcome.map(|_| true),
    }
}

// rustfmt would move a `//+` that follows a brace to the next line.
#[rustfmt::skip]
#[path = "../ui/mod.rs"]
mod kernels;
