//! Schedules of random programs, against checks that share no code with the passes.

use std::collections::HashSet;

use fastrand::Rng;

use super::*;
use crate::ir::*;

const PROGRAMS: u64 = 1500;
const BUFFERS: usize = 4;

struct Generator {
    random: Rng,
    program: Program,
    ranges: [ScalarId; 2],
    variables: [ScalarId; 2],
}

fn random_schedule(seed: u64) -> Schedule {
    let mut program = Program::default();
    let ranges = [program.add_scalar("n", Place::Length(0)), program.add_scalar("m", Place::Host)];
    let variables = ["a", "b"].map(|name| program.add_scalar(name, Place::Device));
    for buffer in 0..BUFFERS {
        let origin = if buffer < 2 { Origin::Argument } else { Origin::Temporary };
        program.add_buffer(format!("v{buffer}"), ranges[0], origin);
    }
    let mut generator = Generator { random: Rng::with_seed(seed), program, ranges, variables };
    generator.program.body = generator.items(&[]);
    schedule(generator.program, Passes { fusion: !seed.is_multiple_of(8), ..Passes::ALL })
}

impl Generator {
    fn items(&mut self, guards: &[Guard]) -> Vec<Item> {
        let mut items = Vec::new();
        for _ in 0..self.random.usize(2..7) {
            if guards.len() == 2 || self.random.u8(..5) > 0 {
                let step = self.step();
                items.push(self.guarded(step, guards));
                continue;
            }
            let flag = self.program.add_scalar("flag", Place::Device);
            let test = Step::new("test", 0, Shape::Scalar, Action::Call(0));
            let test = Step { reads: vec![self.variables[0]], writes: Some(flag), ..test };
            let inside = [guards, &[Guard { flag, wanted: true }]].concat();
            items.push(self.guarded(test.clone(), guards));
            let mut body = self.items(&inside);
            body.push(self.guarded(test, &inside));
            items.push(Item::Loop { control: Control { flag, trips: None, counted: false }, body });
        }
        items
    }

    fn guarded(&mut self, step: Step, guards: &[Guard]) -> Item {
        Item::Step(self.program.add_step(Step { guards: guards.to_vec(), ..step }))
    }

    fn step(&mut self) -> Step {
        use Mode::*;
        let range = Shape::Parallel(self.ranges[usize::from(self.random.u8(..6) == 0)]);
        let (shape, action, modes): (_, _, &[&[Mode]]) = match self.random.u8(..12) {
            0 => (Shape::Scalar, Action::Call(0), &[]),
            1 => (Shape::Task, Action::Call(0), &[&[Gather, UpdateAll]]),
            2 => (Shape::Scalar, Action::Swap, &[&[UpdateAll], &[UpdateAll]]),
            3 | 4 => (range, Action::Reduce(0, Reduction::Sum), &[&[ReadOwn, Gather]]),
            _ => (range, Action::Call(0), &[&[UpdateOwn, OverwriteOwn], &[ReadOwn, Gather]]),
        };
        let mut buffers: Vec<_> = (0..BUFFERS).collect();
        self.random.shuffle(&mut buffers);
        let mut step = Step::new("step", 0, shape, action);
        for (buffer, modes) in buffers.into_iter().zip(modes) {
            step = step.access(buffer, modes[self.random.usize(..modes.len())]);
        }
        if action != Action::Swap {
            step.reads.extend(self.random.choice(self.variables).filter(|_| self.random.bool()));
            let yields = step.is_reduction() || shape == Shape::Scalar;
            step.writes = self.random.choice(self.variables).filter(|_| yields);
        }
        step
    }
}

/// The pairs of accesses to one buffer of which at least one writes.
fn clashes(first: &Step, second: &Step) -> Vec<(Access, Access)> {
    let pairs = first.accesses.iter().flat_map(|a| second.accesses.iter().map(move |b| (*a, *b)));
    pairs.filter(|(a, b)| a.buffer == b.buffer && (a.mode.writes() || b.mode.writes())).collect()
}

fn share_a_scalar(first: &Step, second: &Step) -> bool {
    let feeds = |from: &Step, to: &Step| to.inputs().any(|input| from.writes == Some(input));
    feeds(first, second)
        || feeds(second, first)
        || (first.writes.is_some() && first.writes == second.writes)
}

fn holds(schedule: &Schedule, node: &Node, step: StepId) -> bool {
    match &node.work {
        Work::Stage(stage) => schedule.stages[*stage].steps().any(|held| held == step),
        Work::Loop { body, .. } => body.iter().any(|node| holds(schedule, node, step)),
    }
}

fn reaches(nodes: &[Node], from: usize, to: usize) -> bool {
    nodes[to].after.iter().any(|edge| edge.from == from || reaches(nodes, from, edge.from))
}

/// Whether everything that `later` needs of `earlier` is done when it runs.
fn is_ordered(schedule: &Schedule, nodes: &[Node], earlier: StepId, later: StepId) -> bool {
    let [from, to] = [earlier, later].map(|step| {
        nodes.iter().position(|node| holds(schedule, node, step)).expect("no step is lost")
    });
    let stage = match &nodes[from].work {
        _ if from != to => return reaches(nodes, from, to),
        Work::Loop { body, .. } => return is_ordered(schedule, body, earlier, later),
        Work::Stage(stage) => &schedule.stages[*stage],
    };
    let [first, second] = [earlier, later].map(|step| &schedule.program.steps[step]);
    let stays_within_an_item = |(a, b): &(Access, Access)| {
        b.mode.is_own() && (a.mode.is_own() || stage.renamed.contains(&a.buffer))
    };
    stage.steps().position(|step| step == earlier) < stage.steps().position(|step| step == later)
        && (second.range().is_none()
            || (!share_a_scalar(first, second)
                && clashes(first, second).iter().all(stays_within_an_item)))
}

/// The first conflicting pair of the source's steps that the schedule leaves unordered.
fn unordered_pair(schedule: &Schedule) -> Option<(StepId, StepId)> {
    let source: Vec<_> = schedule.program.body.iter().flat_map(Item::steps).collect();
    let mut pairs = (0..source.len())
        .flat_map(|later| (0..later).map(move |earlier| (earlier, later)))
        .map(|(earlier, later)| (source[earlier], source[later]));
    pairs.find(|(earlier, later)| {
        let [first, second] = [earlier, later].map(|step| &schedule.program.steps[*step]);
        (share_a_scalar(first, second) || !clashes(first, second).is_empty())
            && !is_ordered(schedule, &schedule.nodes, *earlier, *later)
    })
}

#[test]
fn every_conflicting_pair_stays_ordered() {
    for seed in 0..PROGRAMS {
        assert_eq!(unordered_pair(&random_schedule(seed)), None, "seed {seed}");
    }
}

#[test]
fn every_edge_is_needed() {
    let mut dropped = 0;
    for seed in 0..PROGRAMS {
        let mut schedule = random_schedule(seed);
        // The passes add steps for buffers that move, and the check knows only the source's.
        if schedule.program.movable().contains(&true) {
            continue;
        }
        for to in 0..schedule.nodes.len() {
            for position in 0..schedule.nodes[to].after.len() {
                let edge = schedule.nodes[to].after.remove(position);
                assert!(unordered_pair(&schedule).is_some(), "seed {seed}: {} to {to}", edge.from);
                schedule.nodes[to].after.insert(position, edge);
                dropped += 1;
            }
        }
    }
    assert!(dropped > 500, "{dropped}");
}

/// Runs a resident kernel in outline, following which memory each name has.
struct Outline<'a> {
    schedule: &'a Schedule,
    trips: usize,
    memory: Vec<BufferId>,
    /// The memory that was gathered or stored since the last barrier, and whether it was stored.
    touched: HashSet<(BufferId, bool)>,
    has_raced: bool,
}

impl Outline<'_> {
    fn races(schedule: &Schedule) -> bool {
        (0..4).any(|trips| {
            let home = |(id, buffer): (BufferId, &Buffer)| match buffer.origin {
                Origin::Home(argument) => argument,
                _ => id,
            };
            let memory = schedule.program.buffers.iter().enumerate().map(home).collect();
            let mut outline =
                Outline { schedule, trips, memory, touched: HashSet::new(), has_raced: false };
            outline.nodes(&schedule.nodes);
            outline.has_raced
        })
    }

    fn nodes(&mut self, nodes: &[Node]) {
        for node in nodes {
            match &node.work {
                Work::Stage(stage) => self.stage(*stage),
                Work::Loop { body, .. } => (0..self.trips).for_each(|_| self.nodes(body)),
            }
        }
    }

    fn touch(&mut self, buffer: BufferId, stores: bool) {
        self.has_raced |= self.touched.contains(&(self.memory[buffer], !stores));
        self.touched.insert((self.memory[buffer], stores));
    }

    fn stage(&mut self, id: StageId) {
        let Schedule { program, stages, residence: Ok(residence), .. } = self.schedule else {
            return;
        };
        if residence.barriers.before[id] {
            self.touched.clear();
        }
        let accesses = stages[id].parallel.iter().flat_map(|step| &program.steps[*step].accesses);
        for gather in accesses.filter(|access| !access.mode.is_own()) {
            self.touch(gather.buffer, false);
        }
        for buffer in stages[id].columns.iter().filter(|column| column.store).map(|c| c.buffer) {
            let is_renamed = stages[id].renamed.contains(&buffer);
            let origin = if is_renamed { Origin::Shadow(buffer) } else { Origin::Spare(buffer) };
            self.memory.swap(buffer, program.with_origin(origin).unwrap_or(buffer));
            self.touch(buffer, true);
        }
        if residence.barriers.fenced[id] {
            self.touched.clear();
        }
        for step in stages[id].serial.iter().map(|step| &program.steps[*step]) {
            if step.shape == Shape::Task {
                self.touched.clear();
            } else if step.action == Action::Swap {
                self.memory.swap(step.accesses[0].buffer, step.accesses[1].buffer);
            }
        }
    }
}

#[test]
fn a_barrier_parts_every_gather_from_every_store() {
    for seed in 0..PROGRAMS {
        assert!(!Outline::races(&random_schedule(seed)), "seed {seed}");
    }
}

#[test]
fn dropping_a_barrier_is_noticed() {
    let (mut dropped, mut noticed) = (0, 0);
    for seed in 0..PROGRAMS {
        let mut schedule = random_schedule(seed);
        if schedule.program.movable().contains(&true) {
            continue;
        }
        for stage in 0..schedule.stages.len() {
            let set = |schedule: &mut Schedule, wanted| {
                let residence = schedule.residence.as_mut();
                residence.is_ok_and(|it| std::mem::replace(&mut it.barriers.before[stage], wanted))
            };
            if set(&mut schedule, false) {
                (dropped, noticed) = (dropped + 1, noticed + u32::from(Outline::races(&schedule)));
                set(&mut schedule, true);
            }
        }
    }
    // Barriers are placed one by one, so a later one sometimes covers for an earlier one.
    assert!(dropped > 100 && noticed > dropped * 3 / 4, "{noticed} of {dropped}");
}

#[test]
fn only_a_loop_of_few_stages_is_resident() {
    let is_resident = |stages: usize| {
        let mut program = Program::default();
        let n = program.add_scalar("n", Place::Length(0));
        let flag = program.add_scalar("flag", Place::Device);
        let buffers = ["a", "b"].map(|name| program.add_buffer(name, n, Origin::Argument));
        let steps = (0..stages).map(|stage| {
            Step::new("step", 0, Shape::Parallel(n), Action::Call(0))
                .access(buffers[stage % 2], Mode::UpdateOwn)
                .access(buffers[1 - stage % 2], Mode::Gather)
        });
        let body = steps.map(|step| Item::Step(program.add_step(step))).collect();
        let control = Control { flag, trips: Some(n), counted: true };
        program.body = vec![Item::Loop { control, body }];
        schedule(program, Passes::ALL).residence.is_ok()
    };
    assert_eq!([48, 49].map(is_resident), [true, false]);
}
