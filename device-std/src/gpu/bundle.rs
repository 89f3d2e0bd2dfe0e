//! A run of small stages as one kernel of one block.
//!
//! The stages may belong to any calls of any groups in the launch. The runtime lists them, with
//! their arguments, in the kernel's parameter. Successive stages go to different warps, so each
//! works out its indices and loads its constants while those before it run, and then waits for a
//! count in shared memory. A warp that has lost a thread to a panic never counts itself.

use core::arch::asm;
use core::mem::offset_of;

use super::warp::{self, WARP};
use super::{Context, block, entry, ptx};
use crate::abi::notes;
use crate::abi::{BUNDLE_THREADS, Bundle, BundledStage, Header};
use crate::{Accumulator, Arguments, Template, Venue};

/// A thread's place among those that run one stage.
#[derive(Clone, Copy, Default)]
pub struct Crew {
    pub rank: u32,
    pub threads: u32,
    /// The stage's record, as an address in shared memory.
    record: u32,
}

impl Crew {
    /// Gives the stage's totals to a thread of the warp that finishes last.
    #[inline(always)]
    pub fn join<A: Accumulator>(self, part: A) -> Option<A> {
        notes::has_followed();
        warp::call_the_roll::<32>();
        let (mut total, lane) = (warp::total::<32, A>(part), warp::lane::<32>());
        if self.threads > WARP {
            if lane == 0 {
                block::write(self.rank / WARP, total);
            }
            if !count_down(self.record + offset_of!(BundledStage, unjoined) as u32) {
                return None;
            }
            total = warp::total::<32, A>(if lane < self.threads / WARP {
                block::read(lane)
            } else {
                A::identity()
            });
        }
        ptx::gather_warp();
        (lane == 0).then_some(total)
    }
}

/// Counts a whole warp, after its accesses, and says whether it was the last.
#[inline(always)]
fn count_down(counter: u32) -> bool {
    let mut left = 0u32;
    ptx::gather_warp();
    if warp::lane::<32>() == 0 {
        // SAFETY: the counter is in the block's copy of the bundle.
        unsafe {
            asm!("atom.acq_rel.cta.shared.add.u32 {}, [{}], -1;", out(reg32) left, in(reg32) counter, options(nostack))
        };
    }
    ptx::gather_warp();
    warp::from::<32>(left, 0) == 1
}

/// One stage of a running bundle.
pub struct Bundled {
    header: Header,
    words: *const u64,
    crew: Crew,
}

impl Bundled {
    /// Runs the stage, which is `arm` of `G`.
    ///
    /// # Safety
    /// The words are that group's arguments.
    #[inline(always)]
    pub unsafe fn run<G: Template, V: Venue>(&self, arm: usize) {
        // SAFETY: the caller's promise covers this.
        let context =
            unsafe { Context::new::<V>(self.header, Arguments::at(self.words, G::BUFFERS), false) };
        G::body::<V>(arm, &Context { crew: Some(self.crew), ..context });
    }
}

/// # Safety
/// The kernel's parameter is a [`Bundle`] of stages of `G`, which has so many temporaries, and the
/// block has shared memory for its words.
#[inline(always)]
pub unsafe fn run_bundle<G: Template, V: Venue>(header: Header, temporaries: usize) {
    const WARPS: u32 = BUNDLE_THREADS / WARP;
    notes::frame(header.frame);
    notes::item(crate::abi::NO_ITEM as usize);
    ptx::release_successor();
    // SAFETY: the caller vouches for the parameter and the room.
    unsafe {
        let start: u32;
        asm!("mov.u32 {}, warpweft_dynamic;", out(reg32) start, options(pure, nomem, nostack));
        // The parameter is slow to read at a varying offset, and this overlaps the kernel before.
        let given = notes::parameter().add(size_of::<Header>()).cast::<u64>();
        let words = notes::shared().cast::<u64>();
        let bundle = *given.cast::<Bundle>();
        let mut word = ptx::thread();
        while word < bundle.words {
            *words.add(word as usize) = *given.add(word as usize);
            word += BUNDLE_THREADS;
        }
        ptx::barrier();
        if ptx::thread() < WARP {
            ptx::wait_for_predecessor();
            if header.outputs != 0 {
                let arguments = Arguments::at(words.add(bundle.watched as usize), G::BUFFERS);
                entry::watch(&header, arguments, temporaries..G::BUFFERS);
            }
            ptx::leave_on_fault();
            count_down(start + offset_of!(Bundle, unfinished) as u32);
        }
        for number in 0..bundle.stages {
            let offset = size_of::<Bundle>() as u32 + number * size_of::<BundledStage>() as u32;
            let stage = words.byte_add(offset as usize).cast::<BundledStage>();
            let (rank, threads) = (
                ptx::thread().wrapping_sub((*stage).first_warp * WARP) % (WARPS * WARP),
                (*stage).warps * WARP,
            );
            if rank < threads {
                let (header, record) = (Header { links: (*stage).links, ..header }, start + offset);
                let (words, arm) = (words.add((*stage).arguments as usize), (*stage).arm as usize);
                notes::follows_stage(header.frame, record - size_of::<u32>() as u32);
                G::bundled::<V>(
                    arm,
                    &Bundled { header, words, crew: Crew { rank, threads, record } },
                );
                notes::has_followed();
                warp::call_the_roll::<32>();
                count_down(record + offset_of!(BundledStage, unfinished) as u32);
            }
        }
    }
}
