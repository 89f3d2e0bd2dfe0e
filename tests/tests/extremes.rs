//! Sizes at the limits, and the user's code panicking where the runtime calls it.

use std::pin::Pin;
use std::sync::{Arc, Barrier, mpsc};
use std::task::{Context, Poll, Wake};
use std::time::Duration;

use warpweft::{Buffer, Command, Error, Handle, Queue, Result};
use warpweft_tests::{on_both_devices, panic_of};

mod kernels {
    use warpweft::prelude::*;

    command_group! {
        pub fn count(first: usize, last: usize) -> usize {
            sum(first..=last, |_| 1)
        }

        pub fn empty_rows(out: &mut [usize], rows: usize) {
            teams(1, 32, |i, team| out[i] = 1 + team.shared::<u32>([rows, 0], |_| 1).len());
        }

        pub fn largest_private(out: &mut [usize]) {
            teams(1, 1024, |i, team| {
                let own = team.private(|item| [item; 512]);
                out[i] = team.sum(&own, |values| values[3]);
            });
        }

        pub fn after_the_gate(gate: &mut Handle<std::sync::Barrier>, v: &mut [u32]) {
            host_task(|| { gate.wait(); v[0] = 1 });
        }

        pub fn throw() {
            host_task(|| std::panic::panic_any(crate::Bomb([0])));
        }
    }
}

struct Bomb([u32; 1]);

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("on purpose");
    }
}

impl AsMut<[u32]> for Bomb {
    fn as_mut(&mut self) -> &mut [u32] {
        &mut self.0
    }
}

/// Says that it was woken, and then panics.
struct Grumpy(mpsc::Sender<()>);

impl Wake for Grumpy {
    fn wake(self: Arc<Self>) {
        self.0.send(()).unwrap();
        panic!("on purpose");
    }
}

on_both_devices!(
    a_range_never_loses_its_last_index,
    any_number_of_empty_rows_takes_no_time,
    the_largest_private_value_fits,
    a_copy_needs_equal_shapes,
    a_panicking_owner_or_waker_harms_nothing,
    a_payload_may_panic_when_dropped,
);

fn a_range_never_loses_its_last_index(queue: &Queue) -> Result<()> {
    assert_eq!(queue.submit(kernels::count(usize::MAX - 3, usize::MAX - 1))?.wait()?, 3);
    let panic = panic_of(queue.submit(kernels::count(usize::MAX - 2, usize::MAX)))?;
    assert!(
        panic.message.contains("below `usize::MAX`") && panic.file.ends_with("extremes.rs"),
        "{panic}"
    );
    Ok(())
}

fn any_number_of_empty_rows_takes_no_time(queue: &Queue) -> Result<()> {
    let mut out = Buffer::zeroed(1);
    queue.submit(kernels::empty_rows(&mut out, usize::MAX))?;
    assert_eq!(out.read()?, [1]);
    Ok(())
}

fn the_largest_private_value_fits(queue: &Queue) -> Result<()> {
    let mut out = Buffer::zeroed(1);
    queue.submit(kernels::largest_private(&mut out))?;
    assert_eq!(out.read()?, [1023 * 512]);
    Ok(())
}

fn a_copy_needs_equal_shapes(queue: &Queue) -> Result<()> {
    let (from, mut to) = (Buffer::<u32, _>::zeroed([2, 3]), Buffer::zeroed([3, 2]));
    let error = queue.submit(Command::copy(&from, &mut to)).unwrap_err();
    assert!(
        matches!(&error, Error::Length(text) if text.to_string().contains("[2, 3] and [3, 2]")),
        "{error}"
    );
    Ok(())
}

/// The gate keeps the submission running until it holds the last reference to both.
fn a_panicking_owner_or_waker_harms_nothing(queue: &Queue) -> Result<()> {
    let (mut gate, mut v) = (Handle::new(Barrier::new(2)), Buffer::over(Bomb([0])));
    let mut event = queue.submit(kernels::after_the_gate(&mut gate, &mut v))?;
    drop(v);
    let (sender, woken) = mpsc::channel();
    let wakers = [(); 2].map(|()| Arc::new(Grumpy(sender.clone())).into());
    let progress = wakers.map(|waker| Pin::new(&mut event).poll(&mut Context::from_waker(&waker)));
    gate.wait();
    assert!(progress.iter().all(Poll::is_pending));
    event.wait()?;
    for _ in progress {
        woken.recv_timeout(Duration::from_secs(60)).expect("each waker is told");
    }
    Ok(())
}

fn a_payload_may_panic_when_dropped(queue: &Queue) -> Result<()> {
    let panic = panic_of(queue.submit(kernels::throw())?.wait())?;
    assert!(panic.file.ends_with("extremes.rs"), "{panic}");
    Ok(())
}
