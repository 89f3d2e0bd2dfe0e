//! The corrected program of each unsafe pattern in `tests/ui/`, on both devices.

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

// rustfmt would move a `//+` that follows a brace to the next line.
#[rustfmt::skip]
#[path = "../ui/mod.rs"]
mod kernels;
