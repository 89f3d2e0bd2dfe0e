//! Catches two work-items that change one element by different `atomic` operations.
//!
//! The build step calls this in place of a `Claim` note, where it cannot rule that out.

use core::panic::Location;

use super::{fault, ptx};
use crate::abi::{Ledger, notes};

const MIXED: &str = "work-items change one element by different `atomic` operations, so its value would depend on their order: use two steps, or ask for that with `order_dependent`";

// The fields of an element's state. Above them is its first user's item, or in a team the phase.
const OPERATIONS: u64 = 0x3f;
const HAS_SEVERAL_USERS: u64 = 0x40;
const THREAD_SHIFT: u32 = 7;
const ERA_SHIFT: u32 = 17;
/// Each block has its shared memory at the same addresses, which need fewer bits than this.
const BLOCK_SHIFT: u32 = 50;

/// `phase` counts the team's phases from one, and is zero for an element of a buffer.
#[unsafe(no_mangle)]
unsafe extern "C" fn warpweft_claim(
    address: usize,
    entries: usize,
    element: u64,
    phase: u64,
    operation: u32,
    location: &Location,
) {
    let (key, era) = match phase {
        0 => (element, notes::current_item() as u64),
        _ => (element ^ u64::from(ptx::block() + 1) << BLOCK_SHIFT, phase),
    };
    let user = era << ERA_SHIFT | u64::from(ptx::thread()) << THREAD_SHIFT;
    // SAFETY: the runtime passes a ledger that only this kernel uses.
    unsafe {
        let Some(state) = state_of(Ledger { address, entries }, key) else { return };
        let mut old = ptx::load_relaxed(state);
        loop {
            let new = u64::from(operation)
                | match old {
                    _ if old == 0 || phase != 0 && old >> ERA_SHIFT != era => user,
                    _ if (old ^ user) >> THREAD_SHIFT != 0 => old | HAS_SEVERAL_USERS,
                    _ => old,
                };
            if new & HAS_SEVERAL_USERS != 0 && !(new & OPERATIONS).is_power_of_two() {
                fault::fail(Some(location), |text| text.put(MIXED.as_bytes()));
            }
            match if new == old { old } else { ptx::exchange_if(state, old, new) } {
                seen if seen == old => return,
                seen => old = seen,
            }
        }
    }
}

/// The address of the state that goes with `key`, which is added if it is new.
#[inline(always)]
unsafe fn state_of(Ledger { address, entries }: Ledger, key: u64) -> Option<usize> {
    let hash = key.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut position = ((u128::from(hash) * entries as u128) >> 64) as usize;
    for _ in 0..entries {
        let entry = address + position * Ledger::ENTRY_BYTES;
        // SAFETY: the caller vouches for the ledger.
        let found = unsafe {
            match ptx::load_relaxed(entry) {
                0 => ptx::exchange_if(entry, 0, key),
                known => known,
            }
        };
        if found == 0 || found == key {
            return Some(entry + 8);
        }
        position = if position + 1 == entries { 0 } else { position + 1 };
    }
    None
}
