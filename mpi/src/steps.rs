//! The groups that talk to other ranks.
//!
//! A rank that has faulted must send nothing more, or it could wait for a message that never comes
//! and so never report. Foreign kernels do not look for a fault, but a branch that the device decides
//! does, so each NCCL step is inside one.

#![cfg_attr(feature = "nccl", expect(unsafe_code, reason = "NCCL's steps are foreign"))]

use warpweft::prelude::*;

use crate::{Operation, Reducible};

macro_rules! groups {
    ($(if $is_built:ident)?) => { command_group! {
        /// Sends the pieces of `outgoing` to this rank's neighbours, and fills `incoming` with theirs.
        pub fn exchange<T: Element>(
            world: &mut Handle<crate::World>,
            halo: &mut Handle<crate::Halo>,
            outgoing: &[T],
            incoming: &mut [T],
        ) {
            if halo.checked(outgoing.len(), incoming.len()) && world.uses_nccl() {
                $(
                    let mut $is_built = true;
                    if $is_built {
                        // SAFETY: the lengths are the halo's, and NCCL touches nothing else.
                        unsafe { foreign(|stream| world.nccl().exchange(&halo, reads(outgoing), writes(incoming), stream)) }
                    }
                )?
            } else {
                host_task(|| halo.exchange(outgoing, incoming, world.communicator()));
            }
        }

        /// Combines each element of `values` with that of every other rank.
        pub fn all_reduce<T: Reducible>(world: &mut Handle<crate::World>, values: &mut [T], operation: Operation) {
            if world.uses_nccl() {
                $(
                    let mut $is_built = true;
                    if $is_built {
                        // SAFETY: NCCL touches these elements and nothing else.
                        unsafe { foreign(|stream| world.nccl().all_reduce(writes(values), values.len(), operation, stream)) }
                    }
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
groups!(if is_healthy);
#[cfg(not(feature = "nccl"))]
groups!();
