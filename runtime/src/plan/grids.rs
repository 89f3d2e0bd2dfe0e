//! How many blocks a stage's own kernel gets, and which stages need no kernel of their own.

use warpweft_device::abi::LAYERS;

use super::model::Compiled;
use super::subject::Subject;
use crate::group::{Kernel, Kind, Pattern};
use crate::launch::Launch;

/// The most items that one block gets through sooner than a launch would. A join makes a launch slower.
const MOST_BUNDLED: usize = 256;
const MOST_BUNDLED_IN_LANES: usize = 4096;
/// How many times over a stage's blocks may fill the GPU, and the work that repays starting one.
const MOST_WAVES: usize = 32;
const TILES_PER_BLOCK: usize = 8;

/// Far within the hardware's limit, and few enough that a join's records stay small.
const MOST_BLOCKS: usize = 1 << 20;
/// How many of its groups of neighbours a thread of an elementwise stage takes.
const VECTORS_PER_THREAD: usize = 2;
/// The rows that do not fill a thread's layers get a block for every so many tiles of the range.
const TILES_PER_SPARE_BLOCK: usize = 64;

/// That of a kernel's launch.
#[derive(Clone, Copy)]
pub struct Shape {
    pub blocks: u32,
    pub threads: u32,
    pub shared_bytes: u32,
}

/// The items of a stage that is small enough for a bundle.
pub fn small_items(launch: &Launch, kernel: &Kernel, compiled: &Compiled) -> Option<usize> {
    let most = match kernel.kind {
        _ if compiled.facts.open_ended || !kernel.can_share_a_launch(compiled.facts) => {
            return None;
        }
        Kind::Parallel { pattern: Pattern::Lanes(_), .. } => MOST_BUNDLED_IN_LANES,
        Kind::Parallel { joins: true, .. } => 2 * MOST_BUNDLED,
        Kind::Parallel { .. } | Kind::Scalars | Kind::Task => MOST_BUNDLED,
        _ => return None,
    };
    launch.items(kernel).filter(|items| *items <= most)
}

pub(super) fn of_stage(subject: &Subject, kernel: &Kernel, compiled: &Compiled) -> Shape {
    let Subject { launch, model, kernels, .. } = subject;
    let (mut threads, mut at_a_time) = kernel.block();
    let for_each = launch.shared_bytes(kernel);
    while at_a_time > 1 && for_each.saturating_mul(at_a_time) > compiled.most_shared_bytes {
        (threads, at_a_time) = (threads / 2, at_a_time / 2);
    }
    let shared_bytes = (for_each * at_a_time) as u32;
    let occupancy = match shared_bytes {
        0 => compiled.occupancy,
        _ => kernels.occupancy(compiled.facts.arm, threads, shared_bytes),
    };
    let wave = model.multiprocessors * occupancy.max(1);
    let tiles = launch.items(kernel).map_or(wave, |items| items.div_ceil(at_a_time));
    let aside = usize::from(matches!(kernel.kind, Kind::Parallel { has_aside: true, .. }));
    // Each block has a copy to apply, or its shared memory in the ledger.
    let most = match compiled.facts.aggregates_atomics || kernel.mixes_atomics(compiled.facts) {
        true => wave,
        false => most_blocks(&kernel.kind, tiles, wave),
    };
    let blocks = (tiles + aside).clamp(1, most.min(MOST_BLOCKS));
    Shape { blocks: blocks as u32, threads, shared_bytes }
}

/// A tile is what a block takes at a time, and a wave the blocks that fit on the GPU at once.
fn most_blocks(kind: &Kind, tiles: usize, wave: usize) -> usize {
    // Where one wave cannot cover the range, threads take several layers at once.
    let layered = match tiles <= wave {
        true => wave,
        false => tiles / LAYERS + (tiles / TILES_PER_SPARE_BLOCK).clamp(1, wave),
    };
    // Blocks that start as others end keep the multiprocessors level and close together in
    // memory. That does not repay a count of the blocks that have finished.
    match *kind {
        Kind::Teams { .. } => MOST_WAVES * wave,
        Kind::Parallel { joins: false, pattern: Pattern::Lanes(lanes), .. } => {
            (tiles / lanes / VECTORS_PER_THREAD).max(wave)
        }
        Kind::Parallel { reductions: 0, pattern: Pattern::Rows, .. } => layered,
        Kind::Parallel { reductions: 0, pattern: Pattern::Planes, .. } => {
            (tiles / TILES_PER_BLOCK).max(layered.min(wave))
        }
        Kind::Parallel { joins: false, .. } => {
            ((tiles / TILES_PER_BLOCK + wave / 2) / wave).clamp(1, MOST_WAVES) * wave
        }
        _ => wave,
    }
}
