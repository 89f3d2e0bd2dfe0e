//! The checks that the host's profile turns on, which the GPU's build must have too.

use std::hint::black_box;
use std::ops::Add;
use std::panic::{self, AssertUnwindSafe};

#[derive(Clone, Copy)]
pub struct Checks {
    pub debug_assertions: bool,
    pub overflow: bool,
}

impl Checks {
    /// Cargo does not tell a build script of overflow checks, but compiles it with the same. `core`'s
    /// `add` has those of the crate in which this generic function is instantiated, and `greatest` is a
    /// number whose double overflows.
    pub fn of_the_caller<T: Add + Copy>(greatest: T) -> Self {
        let hook = panic::take_hook();
        panic::set_hook(Box::new(|_| {}));
        let doubled =
            panic::catch_unwind(AssertUnwindSafe(|| black_box(black_box(greatest) + greatest)));
        panic::set_hook(hook);
        let flags = std::env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
        Self {
            debug_assertions: std::env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some(),
            overflow: overflow_flag(&flags).unwrap_or(doubled.is_err()),
        }
    }
}

/// With `--target`, a build script does not get the user's flags.
fn overflow_flag(encoded: &str) -> Option<bool> {
    let mut flags = encoded.rsplit('\x1f');
    let value = flags.find_map(|flag| flag.trim_prefix("-C").strip_prefix("overflow-checks"))?;
    Some(!["=n", "=no", "=off", "=false"].contains(&value))
}

#[test]
fn the_last_flag_for_overflow_checks_wins() {
    let flags = ["", "-Coverflow-checks", "-C\x1foverflow-checks=on\x1f-Coverflow-checks=off"];
    assert_eq!(flags.map(overflow_flag), [None, Some(true), Some(false)]);
}
