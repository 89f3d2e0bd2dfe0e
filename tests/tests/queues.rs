//! Ordering across queues, threads and devices, events, and overlap.

use std::sync::Mutex;
use std::time::Duration;

use warpweft::{Buffer, Command, Device, Event, Queue, Result};
use warpweft_tests::{is_gpu, on_both_devices};

mod kernels {
    use warpweft::prelude::*;

    /// Spins, and notes when it started and ended by the device's clock.
    pub fn spin(span: &mut [u64], microseconds: u64) {
        let now = || warpweft::clock().as_micros() as u64;
        span[0] = now();
        while now() < span[0] + microseconds {}
        span[1] = now();
    }

    command_group! {
        pub fn busy(span: &mut [u64], microseconds: u64) {
            single_task(|| spin(span, microseconds));
        }

        pub fn busy_after(span: &mut [u64], input: &[u64], microseconds: u64) {
            single_task(|| spin(span, microseconds + input[0] % 2));
        }

        pub fn both_busy(first: &mut [u64], second: &mut [u64], microseconds: u64, trips: u32) {
            for _ in 0..trips {
                single_task(|| spin(first, microseconds));
                single_task(|| spin(second, microseconds));
            }
        }

        /// The order of calls shows in the result.
        pub fn mix(x: &mut [u64], with: &[u64], step: u64) -> u64 {
            parallel_for(x.len(), |i| x[i] = x[i].wrapping_mul(31).wrapping_add(with[i] + step));
            x[0]
        }
    }
}

const LONG: u64 = 150_000;

/// A device runs only so many submissions side by side, so these tests take turns.
static TURN: Mutex<()> = Mutex::new(());

on_both_devices!(
    buffers_order_work_across_queues_and_devices,
    a_writer_waits_for_every_reader,
    many_threads_share_a_queue,
    independent_submissions_overlap,
    branches_of_a_group_overlap,
    readers_of_one_result_overlap,
    an_in_order_queue_keeps_its_order,
    depends_on_orders_unrelated_work,
    waiting_is_for_one_queue_or_one_buffer_alone,
    events_can_be_polled_awaited_and_timed,
    memory_moves_while_every_lane_is_busy,
);

fn spans<const N: usize>() -> [Buffer<u64>; N] {
    [(); N].map(|()| Buffer::zeroed(2))
}

fn overlap(first: &Buffer<u64>, second: &Buffer<u64>) -> Result<bool> {
    let (first, second) = (first.read()?, second.read()?);
    Ok(first[0] < second[1] && second[0] < first[1])
}

fn buffers_order_work_across_queues_and_devices(queue: &Queue) -> Result<()> {
    let _turn = TURN.lock();
    let others = [Queue::on(queue.device())?, Queue::on(&Device::cpu()?)?];
    let (mut x, mut y, mut expected) = (Buffer::zeroed(3000), Buffer::from(vec![0; 3000]), 0u64);
    let mut random = fastrand::Rng::with_seed(3);
    for step in 0..300 {
        random
            .choice([queue, queue, &others[0], &others[1]])
            .unwrap()
            .submit(kernels::mix(&mut x, &y, step))?;
        expected = expected.wrapping_mul(31).wrapping_add(step / 100 + step);
        if step % 100 == 99 {
            y.write()?.fill(step / 100 + 1);
        }
    }
    assert_eq!(x.read()?, [expected; 3000]);
    Ok(())
}

fn a_writer_waits_for_every_reader(queue: &Queue) -> Result<()> {
    let _turn = TURN.lock();
    let [mut shared, mut first, mut second] = spans();
    queue.submit(kernels::busy_after(&mut first, &shared, 30_000))?;
    queue.submit(kernels::busy_after(&mut second, &shared, 10_000))?;
    queue.submit(kernels::busy(&mut shared, 1))?;
    assert!(shared.read()?[0] >= first.read()?[1].max(second.read()?[1]));
    Ok(())
}

fn many_threads_share_a_queue(queue: &Queue) -> Result<()> {
    let _turn = TURN.lock();
    let (ones, common) = (Buffer::from(vec![1; 500]), Mutex::new(Buffer::zeroed(500)));
    let after = |calls: usize| (0..calls).fold(0u64, |x, _| x.wrapping_mul(31).wrapping_add(1));
    let work = || -> Result<()> {
        let mut own = Buffer::zeroed(500);
        for _ in 0..100 {
            queue.submit(kernels::mix(&mut own, &ones, 0))?;
            queue.submit(kernels::mix(&mut common.lock().unwrap(), &ones, 0))?;
        }
        assert_eq!(own.read()?, [after(100); 500]);
        Ok(())
    };
    std::thread::scope(|scope| {
        [(); 12]
            .map(|()| scope.spawn(work))
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })?;
    assert_eq!(common.into_inner().unwrap().read()?, [after(1200); 500]);
    Ok(())
}

fn independent_submissions_overlap(queue: &Queue) -> Result<()> {
    let _turn = TURN.lock();
    let [mut first, mut second, input] = spans();
    queue.submit(kernels::busy(&mut first, LONG))?;
    queue.submit(kernels::busy_after(&mut second, &input, LONG))?;
    assert!(overlap(&first, &second)?);
    Ok(())
}

fn branches_of_a_group_overlap(queue: &Queue) -> Result<()> {
    let _turn = TURN.lock();
    let [mut first, mut second] = spans();
    queue.submit(kernels::both_busy(&mut first, &mut second, LONG, 2))?;
    assert!(overlap(&first, &second)?);
    Ok(())
}

fn readers_of_one_result_overlap(queue: &Queue) -> Result<()> {
    let _turn = TURN.lock();
    let [mut source, mut first, mut second] = spans();
    queue.submit(kernels::busy(&mut source, 20_000))?;
    queue.submit(kernels::busy_after(&mut first, &source, LONG))?;
    queue.submit(kernels::busy_after(&mut second, &source, LONG))?;
    assert!(overlap(&first, &second)? && !overlap(&source, &first)? && !overlap(&source, &second)?);
    Ok(())
}

fn an_in_order_queue_keeps_its_order(queue: &Queue) -> Result<()> {
    let _turn = TURN.lock();
    let (queue, [mut first, mut second]) = (Queue::on(queue.device())?.in_order(), spans());
    queue.submit(kernels::busy(&mut first, 30_000))?;
    queue.submit(kernels::busy(&mut second, 1))?;
    assert!(second.read()?[0] >= first.read()?[1]);
    Ok(())
}

fn depends_on_orders_unrelated_work(queue: &Queue) -> Result<()> {
    let _turn = TURN.lock();
    let [mut first, mut second, mut third, mut fourth] = spans();
    let events = [
        queue.submit(kernels::busy(&mut first, 30_000))?,
        queue.submit(kernels::busy(&mut second, 10_000))?,
    ];
    let joined = queue.submit(kernels::busy(&mut third, 10_000).depends_on_all(&events))?;
    Queue::on(&Device::cpu()?)?
        .submit(kernels::busy(&mut fourth, 1).depends_on(&joined))?
        .wait()?;
    assert!(joined.is_finished());
    assert!(third.read()?[0] >= first.read()?[1].max(second.read()?[1]));
    Ok(())
}

fn waiting_is_for_one_queue_or_one_buffer_alone(queue: &Queue) -> Result<()> {
    let _turn = TURN.lock();
    let (slow_queue, [mut source, mut slow, mut quick]) = (Queue::on(queue.device())?, spans());
    let quick_queue = Queue::on(slow_queue.device())?;
    slow_queue.submit(kernels::busy(&mut source, 1000))?;
    let slow_event = slow_queue.submit(kernels::busy_after(&mut slow, &source, 10 * LONG))?;
    let quick_event = quick_queue.submit(kernels::busy(&mut quick, 1000))?;
    assert!(!slow_event.is_finished(), "submitting waited for another queue");
    quick_queue.wait()?;
    assert!(quick_event.is_finished());
    assert!(!slow_event.is_finished(), "a queue waited for another");
    source.read()?;
    assert!(!slow_event.is_finished(), "reading a buffer waited for another reader");
    slow_queue.wait()?;
    assert!(slow_event.is_finished());
    Ok(())
}

fn memory_moves_while_every_lane_is_busy(queue: &Queue) -> Result<()> {
    let (_turn, mut spans) = (TURN.lock(), spans::<8>());
    let slow = spans.iter_mut().map(|span| queue.submit(kernels::busy(span, 4 * LONG)));
    let slow = slow.take(if is_gpu(queue) { 8 } else { 1 }).collect::<Result<Vec<_>>>()?;
    let mut copy = Buffer::zeroed(1000);
    queue.submit(Command::copy(&vec![3u8; 1000].into(), &mut copy))?;
    assert_eq!(copy.read()?, [3; 1000]);
    drop(copy);
    assert!(!slow.iter().any(Event::is_finished));
    queue.wait()
}

fn events_can_be_polled_awaited_and_timed(queue: &Queue) -> Result<()> {
    let _turn = TURN.lock();
    let [mut span, mut x] = spans();
    let slow = queue.submit(kernels::busy(&mut span, 20_000))?;
    let after = queue.submit(kernels::mix(&mut x, &vec![4, 0].into(), 3).depends_on(&slow))?;
    assert_eq!(pollster::block_on(after.clone())?, 7);
    assert!(slow.is_finished());
    assert!(slow.duration()? >= Duration::from_micros(19_990));
    assert_eq!(Event::wait_all([&after, &after])?, [7, 7]);
    Ok(())
}
