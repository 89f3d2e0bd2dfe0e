//! Steps that run on the host.

use std::sync::Mutex;

use warpweft::{Buffer, Error, Queue, Result};
use warpweft_tests::{each_plan, is_gpu, on_both_devices};

static PROGRESS: Mutex<Vec<(bool, String)>> = Mutex::new(Vec::new());

fn note(tag: bool, text: String) {
    PROGRESS.lock().unwrap().push((tag, text));
}

fn takes_a_u64(_: u64) {}

mod kernels {
    use warpweft::prelude::*;

    #[derive(Args)]
    pub struct Weights<'a> {
        pub values: &'a [u32],
    }

    command_group! {
        pub fn sort_between_kernels(x: &mut [u32], weights: Weights) -> u32 {
            let n = x.len();
            parallel_for(n, |i| x[i] = (n - i) as u32);
            let median = host_task(|| -> u32 {
                let mut sorted = x.to_vec();
                sorted.sort();
                x.copy_from_slice(&sorted);
                x[n / 2] * weights.values[1]
            });
            parallel_for(n, |i| x[i] += median);
            sum(n, |i| x[i])
        }

        pub fn report_every_other_trip(x: &mut [u32], tag: bool) {
            let n = x.len();
            for trip in 0..5u32 {
                let mut next = temp::<u32>(n);
                parallel_for(n, |i| next[i] = x[(i + 1) % n]);
                parallel_for(n, |i| x[i] = next[i]);
                if trip % 2 == 0 {
                    host_task(|| crate::note(tag, format!("{trip}: {:?}", x)));
                }
            }
        }

        pub fn either_may_fail(x: &mut [u32], on_device: usize, on_host: usize) {
            parallel_for(1, |i| x[i] = 1 / on_device as u32);
            host_task(|| x[on_host] = 7);
            parallel_for(x.len(), |i| x[i] += 1);
        }

        pub fn typed_by_the_host(x: &mut [u32]) {
            let mut count = 0;
            count += 1;
            host_task(|| crate::takes_a_u64(count));
            fill(x, 1);
        }
    }
}

on_both_devices!(
    a_host_task_is_ordered_by_its_buffers,
    a_host_task_in_a_loop,
    a_panic_on_either_side_is_an_error,
    both_builds_must_agree_on_types
);

fn a_host_task_is_ordered_by_its_buffers(queue: &Queue) -> Result<()> {
    let weights = kernels::WeightsBuffers { values: vec![0, 10].into() };
    each_plan(queue, |plan| {
        let mut x = Buffer::zeroed(5);
        assert_eq!(
            queue
                .submit(kernels::sort_between_kernels(&mut x, weights.args()).plan(plan))?
                .wait()?,
            165
        );
        assert_eq!(x.read()?, [31, 32, 33, 34, 35]);
        Ok(())
    })
}

fn a_host_task_in_a_loop(queue: &Queue) -> Result<()> {
    let (mut x, tag) = (Buffer::from(vec![0, 1, 2]), is_gpu(queue));
    queue.submit(kernels::report_every_other_trip(&mut x, tag))?;
    assert_eq!(x.read()?, [2, 0, 1]);
    let progress = PROGRESS.lock().unwrap();
    let own: Vec<_> =
        progress.iter().filter(|(own, _)| *own == tag).map(|(_, text)| text).collect();
    assert_eq!(own, ["0: [1, 2, 0]", "2: [0, 1, 2]", "4: [2, 0, 1]"]);
    Ok(())
}

fn a_panic_on_either_side_is_an_error(queue: &Queue) -> Result<()> {
    for (on_device, on_host, message) in
        [(0, 1, "divide by zero"), (1, 5, "the len is 2 but the index is 5")]
    {
        let mut x = Buffer::zeroed(2);
        let error =
            queue.submit(kernels::either_may_fail(&mut x, on_device, on_host))?.wait().unwrap_err();
        assert!(
            matches!(&error, Error::Panic(panic) if panic.file == file!() && panic.message.contains(message)),
            "{error}"
        );
        assert!(matches!(x.read(), Err(Error::Poisoned(_))));
        x.overwrite()?;
        queue.submit(kernels::either_may_fail(&mut x, 1, 1))?;
        assert_eq!(x.read()?, [2, 8]);
    }
    Ok(())
}

fn both_builds_must_agree_on_types(queue: &Queue) -> Result<()> {
    let outcome = queue.submit(kernels::typed_by_the_host(&mut Buffer::zeroed(1)))?.wait();
    assert_eq!(
        outcome.is_err_and(|error| error.to_string().contains("settles the type of `count`")),
        is_gpu(queue)
    );
    Ok(())
}
