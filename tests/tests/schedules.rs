//! What the analysis makes of small groups, and what `explain` says.

use warpweft::schedule::{Hazard, Node, Schedule, Work};
use warpweft::{Buffer, Error, Plan, Queue, Result};
use warpweft_tests::programs::in_own_process;
use warpweft_tests::{is_gpu, on_both_devices};

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        pub fn edges(u: &mut Grid2<f64>, v: &mut [f64], at: usize) {
            let (ghost, core) = u.split_halo(1);
            parallel_for(ghost, |p| ghost[p] = core[[1, 1]]);
            for (mine, rest) in u.colours(checkerboard([1..3, 1..3])) {
                parallel_for(mine, |[y, x]| mine[[y, x]] = rest[[y - 1, x]]);
            }
            let (_, high) = v.split_at(at);
            fill(high, u[[0, 0]] + sum(at + 1, |i| i as f64));
            run(smooth(v, 2));
            run(smooth(v, 3));
        }

        pub fn readers(x: &[u32], a: &mut [u32], b: &mut [u32]) {
            parallel_for(a.len(), |i| a[i] = x[0]);
            parallel_for(b.len(), |i| b[i] = x[1]);
        }

        pub fn hazards(a: &mut [u32], b: &mut [u32], n: usize) {
            parallel_for(a.len(), |i| a[i] = 1);
            parallel_for(b.len(), |i| b[i] = a[0]);
            parallel_for(a.len(), |i| a[i] = 2);
            parallel_for(n, |i| a[i] = "\"\\".len() as u32);
            parallel_for("\"\\".len(), |i| b[i] = a[0]);
        }

        pub fn chain(x: &[f32], y: &mut [f32]) -> f32 {
            let n = x.len();
            let (mut a, mut b) = (temp::<f32>(n), temp::<f32>(n));
            parallel_for(n, |i| a[i] = x[i] + 1.0);
            parallel_for(n, |i| b[i] = x[i] * 2.0);
            parallel_for(n, |i| y[i] = a[i] * b[i]);
            sum(n, |i| y[i])
        }

        pub fn smooth(v: &mut [f64], sweeps: u32) {
            let n = v.len();
            for _ in 0..sweeps {
                let mut next = temp::<f64>(n);
                parallel_for(n, |i| next[i] = v[(i + 1) % n]);
                parallel_for(n, |i| v[i] = 0.5 * (v[i] + next[i]));
            }
        }
    }
}

type Hazards = Vec<(Hazard, &'static str)>;

fn edges(nodes: &[Node]) -> Vec<(usize, usize, Hazards)> {
    nodes
        .iter()
        .enumerate()
        .flat_map(|(to, node)| {
            node.after.iter().map(move |edge| (edge.from, to, edge.hazards.to_vec()))
        })
        .collect()
}

#[test]
fn readers_have_no_edge() {
    let schedule = kernels::readers::schedule();
    assert_eq!((schedule.stages.len(), edges(schedule.nodes)), (2, vec![]));
    assert_eq!((schedule.stages[1].reads, schedule.stages[1].writes), (&["x"][..], &["b"][..]));
}

#[test]
fn edges_name_their_hazard_and_are_transitively_reduced() {
    use Hazard::*;
    let expected = [
        (ReadAfterWrite, "a"),
        (WriteAfterRead, "a"),
        (WriteAfterWrite, "a"),
        (ReadAfterWrite, "a"),
    ];
    let expected: Vec<_> = expected
        .into_iter()
        .enumerate()
        .map(|(from, hazard)| (from, from + 1, vec![hazard]))
        .collect();
    assert_eq!(edges(kernels::hazards::schedule().nodes), expected);
}

#[test]
fn steps_that_meet_at_their_own_element_are_one_stage() {
    let Schedule { stages, notes, .. } = kernels::chain::schedule();
    assert_eq!(stages.len(), 1);
    assert_eq!(*notes, ["`a` never reaches memory", "`b` never reaches memory"]);
}

#[test]
fn renaming_makes_a_two_step_sweep_one_stage() {
    let schedule = kernels::smooth::schedule();
    let bodies: Vec<_> = schedule
        .nodes
        .iter()
        .filter_map(
            |node| if let Work::Loop { body, .. } = node.work { Some(body.len()) } else { None },
        )
        .collect();
    assert_eq!(bodies, [1]);
    assert!(schedule.to_string().contains("`v` is renamed"));
}

#[test]
fn a_run_draws_each_group_before_and_after_the_passes() {
    let folder = std::env::temp_dir().join(format!("warpweft-explain-{}", std::process::id()));
    let submit = || {
        let queue = Queue::on(&warpweft::Device::cpu()?)?;
        queue.submit(kernels::chain(&Buffer::zeroed(3), &mut Buffer::zeroed(3)))?.wait().map(drop)
    };
    let setup = format!("export WARPWEFT_EXPLAIN='{}'", folder.display());
    if in_own_process("a_run_draws_each_group_before_and_after_the_passes", &setup, submit)
        .is_some()
    {
        let [before, after] = ["before", "after"]
            .map(|when| std::fs::read_to_string(folder.join(format!("chain.{when}.dot"))).unwrap());
        std::fs::remove_dir_all(folder).unwrap();
        assert!(
            before.contains("[label=\"RAW a\"]") && before.contains("[label=\"RAW y\"]"),
            "{before}"
        );
        assert!(after.contains("stage 0") && !after.contains("->"), "{after}");
    }
}

#[test]
fn a_schedule_prints_as_text_and_as_dot() {
    let schedule = kernels::hazards::schedule();
    let text = schedule.to_string();
    assert!(text.contains("stage 2 over a.len(), after stage 1 (WAR a)"), "{text}");
    assert!(text.contains("their ranges are not known to be equal"), "{text}");
    let dot = schedule.dot();
    assert!(dot.contains("n_1 -> n_2 [label=\"WAR a\"];"), "{dot}");
    assert!(dot.contains(r#"stage 4 over \"\\\"\\\\\".len()"#), "{dot}");
}

on_both_devices!(
    explain_names_the_plan,
    explain_speaks_of_calls_in_the_users_words,
    an_impossible_plan_is_refused
);

fn explain_names_the_plan(queue: &Queue) -> Result<()> {
    let chosen = |n| queue.explain(kernels::smooth(&mut Buffer::zeroed(n), 100));
    let expected = if is_gpu(queue) { [Plan::Block, Plan::Resident] } else { [Plan::Adaptive; 2] };
    assert_eq!([chosen(500)?.chosen, chosen(200_000)?.chosen], expected);
    let large = chosen(1 << 24)?.to_string();
    assert!(large.contains("(chosen)") && large.contains("`next` never reaches memory"), "{large}");
    assert_eq!(large.contains("plan resident (not possible): it holds"), is_gpu(queue), "{large}");
    Ok(())
}

fn explain_speaks_of_calls_in_the_users_words(queue: &Queue) -> Result<()> {
    let (mut u, mut v) = (Buffer::zeroed([4, 4]), Buffer::zeroed(9));
    let explanation = queue.explain(kernels::edges(&mut u, &mut v, 2))?;
    let text = explanation.to_string();
    assert!(!text.contains("__") && text.contains("over ghost"), "{text}");
    assert!(text.contains("2 × smooth:") && text.contains("has stages of its own"), "{text}");
    assert_eq!(
        explanation.whole.is_some_and(|whole| whole.stages + whole.bundles > 0),
        is_gpu(queue)
    );
    Ok(())
}

fn an_impossible_plan_is_refused(queue: &Queue) -> Result<()> {
    let mut v = Buffer::from(vec![1.0; 10_000]);
    let refusal = queue.submit(kernels::smooth(&mut v, 1).plan(Plan::Block)).unwrap_err();
    assert!(
        matches!(&refusal, Error::Unsupported(text) if text.to_string().contains("cannot run as plan `block`")),
        "{refusal}"
    );
    assert_eq!(v.read()?, [1.0; 10_000]);
    Ok(())
}
