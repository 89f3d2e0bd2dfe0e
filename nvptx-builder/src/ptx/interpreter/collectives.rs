//! Lets threads that have all arrived at a barrier, a shuffle or a vote go on.

use super::program::{Action, Program};
use super::thread::{State, Thread};
use crate::ptx::ir::Mnemonic::{self, *};

const WARP: usize = 32;

/// The collective that a thread waits at.
fn awaited(thread: &Thread, program: &Program) -> Option<Mnemonic> {
    match (thread.state == State::Waiting).then(|| &thread.next(program).action)? {
        Action::Known(opcode) => Some(opcode.mnemonic),
        Action::Call(_) | Action::Opaque => None,
    }
}

/// None of them waits for a thread that has ended.
pub fn resolve(block: &mut [Thread], program: &Program) {
    block.chunks_mut(WARP).for_each(|warp| resolve_in_warp(warp, program));
    let mut living = block.iter().filter(|thread| thread.state != State::Ended);
    let count = living.clone().count();
    if living.all(|thread| matches!(awaited(thread, program), Some(Barrier | CountingBarrier))) {
        let waiting = block.iter_mut().filter(|thread| thread.state == State::Waiting);
        waiting.for_each(|thread| thread.resume(program, count as u64));
    }
}

fn resolve_in_warp(warp: &mut [Thread], program: &Program) {
    let lanes_where = |warp: &[Thread], is_wanted: &dyn Fn(&Thread) -> bool| {
        warp.iter()
            .enumerate()
            .fold(0u32, |lanes, (lane, thread)| lanes | u32::from(is_wanted(thread)) << lane)
    };
    let (living, mut handled) = (lanes_where(warp, &|thread| thread.state != State::Ended), 0u32);
    for lane in 0..warp.len() {
        let Some(mnemonic) = awaited(&warp[lane], program).filter(|_| handled >> lane & 1 == 0)
        else {
            continue;
        };
        let mask_of = |thread: &Thread| match mnemonic {
            WarpBarrier => thread.offered[0] as u32,
            VoteAll | Ballot | MatchAll => thread.offered[1] as u32,
            _ => thread.offered[3] as u32,
        };
        let here = lanes_where(warp, &|thread| match mnemonic {
            _ if awaited(thread, program) != Some(mnemonic) => false,
            ActiveMask => std::ptr::eq(thread.next(program), warp[lane].next(program)),
            _ => mask_of(thread) == mask_of(&warp[lane]),
        });
        handled |= here;
        if matches!(mnemonic, Barrier | CountingBarrier)
            || mnemonic != ActiveMask && mask_of(&warp[lane]) & living != here
        {
            continue;
        }
        let members = || (0..WARP).filter(move |member| here >> member & 1 == 1);
        let offered: Vec<_> = warp.iter().map(|thread| thread.offered).collect();
        let votes = members().fold(0, |votes, member| votes | (offered[member][0] & 1) << member);
        for member in members() {
            let result = match mnemonic {
                VoteAll => u64::from(votes == u64::from(here)),
                Ballot => votes,
                MatchAll if members().any(|other| offered[other][0] != offered[member][0]) => 0,
                MatchAll | ActiveMask | WarpBarrier => here.into(),
                _ => match shuffled_from(mnemonic, member, offered[member]) {
                    source if here >> source & 1 == 1 => offered[source][0],
                    _ => 0xcdcd_cdcd,
                },
            };
            warp[member].resume(program, result);
        }
    }
}

fn shuffled_from(mode: Mnemonic, lane: usize, [_, operand, control, _]: [u64; 4]) -> usize {
    let [operand, clamp, segment] =
        [operand, control, control >> 8].map(|field| field as usize % WARP);
    let limit = lane & segment | clamp & !segment;
    let source = match mode {
        ShuffleUp => lane.checked_sub(operand).filter(|source| *source >= limit),
        ShuffleAcross => Some(lane ^ operand).filter(|source| *source <= limit),
        _ => Some(lane & segment | operand & !segment).filter(|source| *source <= limit),
    };
    source.unwrap_or(lane)
}
