//! The plans with one kernel for the whole group: `Block`, `Resident` and `Streaming`.

use warpweft_device::abi::{RESIDENT_BLOCKS, STAGE_THREADS};

use super::Plan;
use super::grids::Shape;
use super::layout::{Layout, Verdict};
use super::model::Feature;
use super::subject::{FAR_BYTES, Subject};
use crate::group::{Kind, ResidentKernel};
use crate::launch::Launch;
use crate::schedule::{Node, Work};

/// A barrier or a reduction among several blocks, and the wait for the first load after a barrier.
const GRID_MEETING: f64 = 1.1;
const FIRST_LOAD: f64 = 0.2;
/// Within one block: a barrier, and a reduction for each thousand threads.
const BLOCK_BARRIER: f64 = 0.3;
const BLOCK_REDUCTION: f64 = 0.9;
/// What one multiprocessor reads in a microsecond, of what it keeps.
const NEAR_BYTES: f64 = 130e3;
/// How long a load takes from the shared cache, and from memory.
const CACHE_LATENCY: f64 = 0.35;
const MEMORY_LATENCY: f64 = 0.8;
/// What an item keeps besides constant rows: its own elements, and those that it gathers.
const OWN_BYTES: f64 = 48.0;
/// A multiprocessor's L1 cache and shared memory together.
const CACHE_BYTES: f64 = 256e3;
/// A streaming kernel counts its items in 32 bits.
const MOST_STREAMED: usize = 1 << 31;
/// Smaller blocks would only bring more of them to each meeting.
const FEWEST_THREADS: usize = 256;

pub fn consider(subject: &Subject, plan: Plan) -> Verdict {
    let (mut most_blocks, streams) = (1, plan == Plan::Streaming);
    if plan != Plan::Block {
        subject.model.features.require(Feature::Cooperative)?;
        most_blocks = subject.model.multiprocessors.min(RESIDENT_BLOCKS as usize);
    }
    subject.model.features.require(Feature::LongLaunches)?;
    let group = subject.launch.group;
    let resident = group.resident.as_ref().map_err(|reason| (*reason).to_owned())?;
    // The most items of a step, and the most threads that a step's teams could use.
    let (mut items, mut members) = (1, 0);
    for (stage, kernel) in group.kernels.iter().enumerate() {
        let count = subject.launch.items(kernel).unwrap_or_default();
        match kernel.kind {
            _ if subject.compiled(stage).is_some_and(|it| !kernel.can_share_a_launch(it.facts)) => {
                return Err(format!(
                    "{} needs a dry run, or its atomics checked",
                    subject.launch.site_of(stage)
                ));
            }
            Kind::Teams { size: 33.., .. } => return Err("a team is larger than a warp".into()),
            Kind::Teams { .. } if !subject.is_cached() => {
                return Err("its teams would wait on memory".into());
            }
            Kind::Teams { size, .. } => members = count.saturating_mul(size).max(members),
            _ => items = count.max(items),
        }
    }
    let usable = || {
        resident
            .kernels
            .iter()
            .filter_map(|kernel| Some((kernel, subject.compiled(kernel.arm)?)))
            .filter(|(kernel, compiled)| compiled.occupancy > 0 && streams == (kernel.turns == 0))
    };
    let capacity = |kernel: &ResidentKernel| {
        if streams { MOST_STREAMED } else { most_blocks * kernel.turns * kernel.threads as usize }
    };
    let Some((kernel, compiled)) = usable().find(|(kernel, _)| capacity(kernel) >= items) else {
        let most = usable().map(|(kernel, _)| capacity(kernel)).max().unwrap_or_default();
        return Err(format!("it holds {most} items, and a step has {items}"));
    };
    // The fewest turns that cover the range, and then the smallest blocks that do.
    let turns = items.div_ceil(most_blocks * kernel.threads as usize).max(kernel.turns);
    let fewest_threads = if most_blocks == 1 { 32 } else { FEWEST_THREADS };
    let wanted = items.div_ceil(turns).max(members.min(most_blocks * kernel.threads as usize));
    let threads = wanted.div_ceil(most_blocks).next_multiple_of(32).max(fewest_threads);
    // Two blocks at least where there may be several, so that the plan is what it says.
    let blocks = wanted.div_ceil(threads).max(most_blocks.min(2));

    let (barriers, reductions) = (resident.barriers as f64, resident.reductions as f64);
    let meetings = match blocks {
        1 => barriers * BLOCK_BARRIER + reductions * BLOCK_REDUCTION * threads as f64 / 1e3,
        _ if streams => (barriers + reductions) * GRID_MEETING,
        _ => (barriers + reductions) * GRID_MEETING + barriers * FIRST_LOAD,
    };
    let share = subject.bytes / blocks as f64;
    let from_afar = |bytes: f64| bytes / FAR_BYTES.min(subject.bandwidth() / blocks as f64);
    let latency = if subject.is_cached() { CACHE_LATENCY } else { MEMORY_LATENCY };
    let reading = if streams {
        // A thread has one item's bytes on their way at a time, which may be too few.
        from_afar(share).max(turns as f64 * latency * barriers.max(1.0))
    } else {
        let near = share.min(
            threads as f64 * (f64::from(compiled.facts.kept_bytes) + turns as f64 * OWN_BYTES),
        );
        // Shared memory comes out of the cache that the rest is read through.
        let cache_left = 1.0 - f64::from(compiled.facts.shared_bytes) / CACHE_BYTES;
        near / NEAR_BYTES + from_afar(share - near) / cache_left.sqrt()
    };
    // A team looks up its row, the row's entries, and what those point at.
    let reading = reading.max(members.div_ceil(blocks * threads) as f64 * 3.0 * latency);

    let narrows = compiled.facts.open_ended
        && ((blocks == 1 && items > STAGE_THREADS as usize)
            || has_branches(group.schedule.nodes, subject.launch));
    let shape = Shape {
        blocks: blocks as u32,
        threads: threads as u32,
        shared_bytes: compiled.facts.shared_bytes,
    };
    Ok((
        Layout::Resident { compiled, shape, turns: kernel.turns },
        if narrows { f64::INFINITY } else { meetings + reading },
    ))
}

/// Whether two nodes that do real work could run side by side.
fn has_branches(nodes: &[Node], launch: &Launch) -> bool {
    let works = |node: &Node| {
        launch.group.kernels[node.stages()]
            .iter()
            .any(|kernel| !matches!(kernel.kind, Kind::Scalars))
    };
    let mut previous = None;
    // Whether each node comes after the latest one that works.
    let mut follows = vec![false; nodes.len()];
    nodes.iter().enumerate().any(|(index, node)| {
        follows[index] = node.after.iter().any(|edge| follows[edge.from]);
        let is_branch = works(node) && previous.replace(index).is_some() && !follows[index];
        if works(node) {
            follows.fill(false);
            follows[index] = true;
        }
        is_branch || matches!(node.work, Work::Loop { body, .. } if has_branches(body, launch))
    })
}
