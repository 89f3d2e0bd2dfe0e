//! Who sends what to whom.

use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Source};
use warpweft::error::Mismatch;
use warpweft::{Handle, Result};

use crate::World;

/// MPI counts in an `int`.
const MOST_MESSAGE_BYTES: usize = 1 << 30;

/// Which pieces of two buffers an [`exchange`](crate::exchange()) sends and receives.
#[derive(Debug)]
pub struct Halo {
    /// Each piece with its rank, in the order of the ranks.
    pub(crate) sends: Vec<(i32, Range<usize>)>,
    pub(crate) receives: Vec<(i32, Range<usize>)>,
}

fn pieces(counts: &[usize]) -> Vec<(i32, Range<usize>)> {
    let mut end = 0;
    let piece = |(rank, count): (i32, &usize)| {
        end += count;
        (rank, end - count..end)
    };
    (0..).zip(counts).filter(|(_, count)| **count > 0).map(piece).collect()
}

impl Halo {
    /// Agrees on an exchange with the other ranks, which must all call this together.
    ///
    /// `wanted` lists what this rank is to receive, in the order of the ranks: for each element, the
    /// rank that has it, and a key by which that rank knows it. Returns the halo, and the keys of
    /// what this rank must send, in order.
    pub fn new(
        world: &mut Handle<World>,
        wanted: &[(usize, u32)],
    ) -> Result<(Handle<Self>, Vec<u32>)> {
        if !wanted.is_sorted_by_key(|(rank, _)| rank)
            || wanted.last().is_some_and(|(rank, _)| *rank >= world.size())
        {
            return Err(Mismatch::HaloRanks { ranks: world.size() }.into());
        }
        let (mut asked, mut offered) = (vec![0; world.size()], vec![0; world.size()]);
        wanted.iter().for_each(|(rank, _)| asked[*rank] += 1);
        world.planning().all_to_all_into(&asked, &mut offered);
        let requests = Self { sends: pieces(&asked), receives: pieces(&offered) };
        let (keys, mut to_send): (Vec<_>, _) =
            (wanted.iter().map(|(_, key)| *key).collect(), vec![0; offered.iter().sum()]);
        requests.exchange(&keys, &mut to_send, world.planning());
        Ok((Handle::new(Self { sends: requests.receives, receives: requests.sends }), to_send))
    }

    /// Panics unless buffers of these lengths fit. It gives `true` so that it can be part of a
    /// group's condition, which is decided at submit.
    pub(crate) fn checked(&self, outgoing: usize, incoming: usize) -> bool {
        let [sent, received] = [&self.sends, &self.receives]
            .map(|pieces| pieces.last().map_or(0, |(_, piece)| piece.end));
        assert!(
            [outgoing, incoming] == [sent, received],
            "the halo sends {sent} elements and receives {received}, but the buffers have {outgoing} and {incoming}"
        );
        true
    }

    pub(crate) fn exchange<T: Pod>(
        &self,
        outgoing: &[T],
        mut incoming: &mut [T],
        communicator: &SimpleCommunicator,
    ) {
        mpi::request::scope(|scope| {
            // Messages between two ranks arrive in the order in which they were sent.
            let receives = self.receives.iter().flat_map(|(rank, piece)| {
                let room = incoming.split_off_mut(..piece.len()).expect("the length was checked");
                let messages = cast_slice_mut::<T, u8>(room).chunks_mut(MOST_MESSAGE_BYTES);
                messages
                    .map(|it| communicator.process_at_rank(*rank).immediate_receive_into(scope, it))
            });
            let sends = self.sends.iter().flat_map(|(rank, piece)| {
                let messages =
                    cast_slice::<T, u8>(&outgoing[piece.clone()]).chunks(MOST_MESSAGE_BYTES);
                messages.map(|it| communicator.process_at_rank(*rank).immediate_send(scope, it))
            });
            let requests: Vec<_> = receives.chain(sends).collect();
            requests.into_iter().for_each(|request| request.wait_without_status());
        });
    }
}

#[test]
fn a_piece_may_have_more_bytes_than_mpi_counts() {
    let (universe, len) = (mpi::initialize().unwrap(), (1 << 28) + 3);
    let (mut outgoing, mut incoming) = (vec![0u64; len], vec![0; len]);
    let marked = [0, len / 2, len - 1];
    marked.iter().for_each(|at| outgoing[*at] = *at as u64 + 1);
    let halo = Halo { sends: pieces(&[len]), receives: pieces(&[len]) };
    halo.exchange(&outgoing, &mut incoming, &universe.world());
    assert_eq!(marked.map(|at| incoming[at]), marked.map(|at| at as u64 + 1));
}
