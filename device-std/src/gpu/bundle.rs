//! A run of small stages as one kernel of one block, with a barrier in place of each launch.
//!
//! The stages may belong to any calls of any groups in the launch. The runtime lists them, with
//! their arguments, in the kernel's parameter.

use super::{Context, block, entry, ptx};
use crate::abi::{Bundle, BundledStage, Header};
use crate::{Arguments, Template, Venue};

/// One stage of a running bundle.
pub struct Bundled {
    header: Header,
    words: *const u64,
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
        G::body::<V>(arm, &context);
    }
}

/// # Safety
/// The kernel's parameter is a [`Bundle`] of stages of `G`, which has so many temporaries, and the
/// block has shared memory for its words.
#[inline(always)]
pub unsafe fn run_bundle<G: Template, V: Venue>(header: Header, temporaries: usize) {
    const FIRST_STAGE: usize = size_of::<Bundle>() / 8;
    ptx::note_frame(header.frame);
    ptx::note_item(crate::abi::NO_ITEM as usize);
    ptx::release_successor();
    // SAFETY: the caller vouches for the parameter and the room.
    unsafe {
        // The parameter is slow to read at a varying offset, and this overlaps the kernel before.
        let (given, words) =
            (ptx::note_parameter().add(size_of::<Header>() / 8), ptx::note_shared().cast::<u64>());
        let bundle = *given.cast::<Bundle>();
        let mut word = ptx::thread();
        while word < bundle.words {
            *words.add(word as usize) = *given.add(word as usize);
            word += ptx::threads();
        }
        ptx::barrier();
        ptx::wait_for_predecessor();
        if header.outputs != 0 {
            let arguments = Arguments::at(words.add(bundle.watched), G::BUFFERS);
            entry::watch(&header, arguments, temporaries..G::BUFFERS);
        }
        ptx::leave_on_fault();
        for number in 0..bundle.stages as usize {
            let stage = *words.add(FIRST_STAGE).cast::<BundledStage>().add(number);
            let (header, words) =
                (Header { links: stage.links, ..header }, words.add(stage.arguments as usize));
            G::bundled::<V>(stage.arm as usize, &Bundled { header, words });
            block::meet();
        }
    }
}
