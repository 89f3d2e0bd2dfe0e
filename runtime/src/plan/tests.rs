//! Plans for an H100 and for a small card, with no GPU.

use std::collections::HashMap;

use warpweft_device::abi::{self, Header, KernelFacts, STAGE_THREADS};

use super::Plan;
use super::model::{Compiled, Feature, Features, Kernels, Model};
use super::op::{Op, Work};
use super::outline::Outline;
use crate::api::{Buffer, Command, Operation};
use crate::error::{Error, Result};
use crate::launch::Launch;

mod groups {
    use crate::prelude::*;

    command_group! {
        pub fn smooth(v: &mut [f64], sweeps: u32) {
            let n = v.len();
            for _ in 0..sweeps {
                let mut next = temp::<f64>(n);
                parallel_for(n, |i| next[i] = v[(i + 1) % n] + v[i]);
                parallel_for(n, |i| v[i] = next[i] / 2.0);
            }
        }

        pub fn meet(out: &mut [u32]) {
            concurrent(roles(out.len(), |i| out[i] = 1));
        }
    }
}

fn h100() -> Model {
    let features = Features::default();
    Model { multiprocessors: 132, cache_bytes: 50 << 20, bytes_per_microsecond: 3.35e6, features }
}

/// About a GTX 1650.
fn small_card(lacks: &[Feature]) -> Model {
    let lacks = [Feature::Sm90, Feature::Programmatic].iter().chain(lacks);
    let features = Features(lacks.map(|feature| (*feature, format!("no {feature:?}"))).collect());
    Model { multiprocessors: 14, cache_bytes: 1 << 20, bytes_per_microsecond: 128e3, features }
}

/// A kernel for each arm of a group, of which a multiprocessor holds 1,024 threads.
struct Typical(HashMap<usize, Compiled>);

impl Typical {
    fn of(launch: &Launch, adjust: fn(&mut KernelFacts)) -> Self {
        let (group, words) = (launch.group, abi::words(launch.group.buffers, launch.slots.len()));
        let stages =
            (0..group.kernels.len()).chain(group.bundle_arm).map(|arm| (arm, STAGE_THREADS));
        let resident = group.resident.iter().flat_map(|resident| resident.kernels);
        let compile = |(arm, threads)| {
            let mut facts = KernelFacts {
                arm,
                threads,
                words,
                layout: group.layout,
                parameter_bytes: size_of::<Header>() + 8 * abi::bundle_words(words, false),
                ..KernelFacts::default()
            };
            adjust(&mut facts);
            let (facts, occupancy) = (&*Box::leak(Box::new(facts)), 1024 / threads as usize);
            (arm, Compiled { facts, occupancy, most_shared_bytes: 48 << 10 })
        };
        Self(stages.chain(resident.map(|it| (it.arm, it.threads))).map(compile).collect())
    }
}

impl Kernels for Typical {
    fn arm(&self, arm: usize) -> Option<Compiled> {
        self.0.get(&arm).copied()
    }

    fn occupancy(&self, _: usize, threads: u32, _: u32) -> usize {
        1024 / threads as usize
    }
}

fn outline(model: &Model, command: Command, adjust: fn(&mut KernelFacts)) -> Result<Outline> {
    let Operation::Group(bindings) = &command.operation else { unreachable!() };
    let launch = bindings.launch(None)?;
    Outline::new(model, &Typical::of(&launch, adjust), &launch, command.plan)
}

fn smoothing(model: &Model, n: usize, sweeps: u32, plan: Option<Plan>) -> Result<Outline> {
    outline(model, groups::smooth(&mut Buffer::zeroed(n), sweeps).plan(plan), |_| ())
}

/// The blocks of each kernel, those inside loops included.
fn blocks(ops: &[Op]) -> Vec<u32> {
    let mut found = Vec::new();
    for op in ops {
        op.visit(&mut |work| {
            if let Work::Kernel(kernel) = work {
                found.push(kernel.shape.blocks);
            }
        });
    }
    found
}

#[test]
fn the_plan_follows_the_size_and_the_card() {
    let plans = |model: Model| {
        [500, 100_000, 50_000_000].map(|n| smoothing(&model, n, 1000, None).unwrap().plan)
    };
    assert_eq!(plans(h100())[0], Plan::Block);
    assert_eq!(plans(small_card(&[]))[0], Plan::Block);
    assert_eq!(plans(h100())[2], Plan::Overlapped);
    assert!(smoothing(&h100(), 100_000, 1000, Some(Plan::Resident)).is_ok());
    let refused = smoothing(&small_card(&[]), 100_000, 1000, Some(Plan::Resident)).err().unwrap();
    assert!(refused.to_string().contains("it holds 28672 items"), "{refused}");
}

#[test]
fn a_resident_kernel_has_at_most_a_block_for_each_multiprocessor() {
    for (model, n) in [(h100(), 270_000), (h100(), 9000), (small_card(&[]), 28_000)] {
        for plan in [Plan::Resident, Plan::Streaming] {
            let blocks = blocks(&smoothing(&model, n, 9, Some(plan)).unwrap().ops);
            assert!(
                matches!(blocks[..], [only] if only as usize <= model.multiprocessors),
                "{blocks:?}"
            );
        }
    }
}

#[test]
fn a_missing_feature_leaves_the_other_plans() {
    let watched = small_card(&[Feature::LongLaunches, Feature::Conditional]);
    assert_eq!(smoothing(&watched, 500, 1000, None).unwrap().plan, Plan::Graph);
    let alone = small_card(&[Feature::Cooperative]);
    assert_eq!(smoothing(&alone, 500, 1000, None).unwrap().plan, Plan::Block);
    assert!(matches!(smoothing(&alone, 500, 9, Some(Plan::Resident)), Err(Error::Unsupported(_))));
}

#[test]
fn a_short_loop_is_unrolled_and_a_long_one_is_a_node() {
    let has_loop = |sweeps| {
        let ops = smoothing(&h100(), 5000, sweeps, Some(Plan::Graph)).unwrap().ops;
        (ops.iter().any(|op| matches!(op.work, Work::Loop { .. })), blocks(&ops).len())
    };
    assert!(matches!(has_loop(10), (false, 10 | 11)));
    assert!(matches!(has_loop(1_000_000), (true, ..=130)));
}

#[test]
fn a_checked_stage_gets_a_cleared_ledger_and_no_resident_plan() {
    let mut v = Buffer::zeroed(500);
    let ops = outline(&h100(), groups::smooth(&mut v, 4), |facts| facts.mixes_atomics = true)
        .unwrap()
        .ops;
    let is_checked = |pair: &[Op]| matches!(pair, [Op { work: Work::Clear(..), .. }, Op { work: Work::Kernel(kernel), .. }] if kernel.ledger.is_some());
    assert_eq!(ops.windows(2).filter(|pair| is_checked(pair)).count(), 4);
}

#[test]
fn roles_must_all_fit_on_the_card() {
    let fits = |model: Model, roles| {
        outline(&model, groups::meet(&mut Buffer::zeroed(roles)), |_| ()).is_ok()
    };
    assert_eq!(
        [fits(h100(), 57), fits(small_card(&[]), 56), fits(small_card(&[]), 57)],
        [true, true, false]
    );
}
