//! The groups that talk to other ranks.
//!
//! NCCL's steps are not captured. A graph that holds them must come from a capture that all ranks made
//! together, and each rank decides alone when it needs a new graph.

#![cfg_attr(feature = "nccl", expect(unsafe_code, reason = "NCCL's steps are foreign"))]

use warpweft::prelude::*;

use crate::{Operation, Reducible};

macro_rules! groups {
    ($($foreign:ident)?) => { command_group! {
        /// Sends the pieces of `outgoing` to this rank's neighbours, and fills `incoming` with theirs.
        pub fn exchange<T: Element>(
            world: &mut Handle<crate::World>,
            halo: &mut Handle<crate::Halo>,
            outgoing: &[T],
            incoming: &mut [T],
        ) {
            if halo.checked(outgoing.len(), incoming.len()) && world.uses_nccl() {
                $(
                    // SAFETY: the lengths are the halo's, and NCCL touches nothing else.
                    unsafe { $foreign(|stream| world.nccl().exchange(&halo, reads(outgoing), writes(incoming), stream)) }
                )?
            } else {
                host_task(|| halo.exchange(outgoing, incoming, world.communicator()));
            }
        }

        /// Combines each element of `values` with that of every other rank.
        pub fn all_reduce<T: Reducible>(world: &mut Handle<crate::World>, values: &mut [T], operation: Operation) {
            if world.uses_nccl() {
                $(
                    // SAFETY: NCCL touches these elements and nothing else.
                    unsafe { $foreign(|stream| world.nccl().all_reduce(writes(values), values.len(), operation, stream)) }
                )?
            } else {
                host_task(|| world.all_reduce(values, operation));
            }
        }

        /// The sum of every rank's `value`.
        pub fn all_sum<T: Reducible>(world: &mut Handle<crate::World>, value: T) -> T {
            let mut cell = temp::<T>(1);
            fill(cell, value);
            run(all_reduce::<T>(world, &mut cell, Operation::Sum));
            cell[0]
        }
    }};
}

#[cfg(feature = "nccl")]
groups!(foreign_uncaptured);
#[cfg(not(feature = "nccl"))]
groups!();
