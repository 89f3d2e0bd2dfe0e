//! Kinds of memory, explicit moves, and buffers over the user's own.

use warpweft::{Buffer, Command, Device, Error, Memory, Queue, Result};
use warpweft_tests::{is_gpu, on_both_devices};

mod kernels {
    use warpweft::prelude::*;

    #[kernel]
    pub fn double(x: &mut u32) {
        *x *= 2;
    }

    #[kernel]
    pub fn number(i: Index, x: &mut u32) {
        *x = i as u32;
    }

    #[kernel]
    pub fn fail(x: &mut u32) {
        *x = 1 / *x;
    }
}

const KINDS: [Memory; 3] = [Memory::Device, Memory::Pinned, Memory::Shared];

on_both_devices!(
    every_kind_is_tracked_alike,
    copies_between_every_two_kinds,
    fills_of_any_size_and_element,
    prefetch_and_update_host,
    poison_follows_copies_and_leaves_with_an_overwrite,
    a_buffer_over_the_users_memory,
    a_bound_buffer_stays_on_its_device,
    an_impossible_allocation_is_an_error,
);

fn every_kind_is_tracked_alike(queue: &Queue) -> Result<()> {
    let cpu = Queue::on(&Device::cpu()?)?;
    for (kind, n) in KINDS.into_iter().flat_map(|kind| [(kind, 0), (kind, 100_003)]) {
        let mut x = Buffer::<u32>::allocate(queue.device(), kind, n)?;
        assert_eq!(x.read()?, vec![0; n]);
        x.write()?.fill(1);
        for queue in [queue, &cpu, queue] {
            queue.submit(kernels::double::over(n, &mut x))?;
        }
        x.write()?.iter_mut().for_each(|x| *x += 1);
        queue.submit(kernels::double::over(n, &mut x))?;
        assert_eq!(x.read()?, vec![18; n], "{kind:?}");
    }
    Ok(())
}

fn copies_between_every_two_kinds(queue: &Queue) -> Result<()> {
    let n = 70_001;
    for (from, to) in KINDS.into_iter().flat_map(|from| KINDS.map(|to| (from, to))) {
        let (mut from, mut to) =
            (Buffer::allocate(queue.device(), from, n)?, Buffer::allocate(queue.device(), to, n)?);
        queue.submit(kernels::number::over(n, &mut from))?;
        queue.submit(Command::copy(&from, &mut to))?;
        from.overwrite()?;
        queue.submit(kernels::double::over(n, &mut to))?;
        assert!(to.read()?.iter().copied().eq((0..n as u32).map(|i| 2 * i)));
    }
    assert!(matches!(
        queue.submit(Command::copy(&Buffer::<u8>::zeroed(2), &mut Buffer::zeroed(3))),
        Err(Error::Length(_))
    ));
    Ok(())
}

fn fills_of_any_size_and_element(queue: &Queue) -> Result<()> {
    for n in [0, 1, 21_846, 1_000_003] {
        let mut x = Buffer::zeroed(n);
        queue.submit(Command::fill(&mut x, [1u8, 2, 3]))?;
        assert!(x.read()? == vec![[1, 2, 3]; n]);
    }
    Ok(())
}

fn prefetch_and_update_host(queue: &Queue) -> Result<()> {
    let mut x = Buffer::from(vec![3; 1000]);
    queue.submit(Command::prefetch(&x))?.wait()?;
    let doubled = queue.submit(kernels::double::over(1000, &mut x))?;
    queue.submit(Command::update_host(&x))?.wait()?;
    assert!(doubled.is_finished());
    assert_eq!(x.read()?, [6; 1000]);
    Ok(())
}

fn poison_follows_copies_and_leaves_with_an_overwrite(queue: &Queue) -> Result<()> {
    for kind in KINDS {
        let (mut x, mut y) = (Buffer::allocate(queue.device(), kind, 10)?, Buffer::zeroed(10));
        queue.submit(kernels::fail::over(10, &mut x))?;
        queue.submit(Command::copy(&x, &mut y))?;
        assert!(matches!(
            (y.read(), x.write()),
            (Err(Error::Poisoned(_)), Err(Error::Poisoned(_)))
        ));
        x.overwrite()?[0] = 4;
        queue.submit(kernels::double::over(10, &mut x))?;
        queue.submit(kernels::number::over(10, &mut y))?;
        assert_eq!((x.read()?[0], y.read()?[9]), (8, 9));
    }
    Ok(())
}

fn a_buffer_over_the_users_memory(queue: &Queue) -> Result<()> {
    assert!(Buffer::<u32>::zeroed(4).into_inner::<Box<[u8]>>().is_err());
    let mine: Box<[u32]> = Box::new([1, 2, 3]);
    let address = mine.as_ptr();
    let mut x = Buffer::over(mine);
    queue.submit(kernels::double::over(3, &mut x))?;
    let (error, x) = x.into_inner::<Vec<u32>>().unwrap_err();
    assert!(matches!(error, Error::Unsupported(_)));
    let mine: Box<[u32]> = x.into_inner().map_err(|(error, _)| error)?;
    assert_eq!((&*mine, mine.as_ptr()), (&[2, 4, 6][..], address));
    Ok(())
}

fn a_bound_buffer_stays_on_its_device(queue: &Queue) -> Result<()> {
    let mut x = Buffer::from(vec![1; 3]).bound_to(queue.device());
    queue.submit(kernels::double::over(3, &mut x))?;
    let elsewhere = Queue::on(&Device::cpu()?)?.submit(kernels::double::over(0, &mut x));
    assert_eq!(matches!(elsewhere, Err(Error::Unsupported(_))), is_gpu(queue));
    assert_eq!(x.read()?, [2; 3]);
    Ok(())
}

fn an_impossible_allocation_is_an_error(queue: &Queue) -> Result<()> {
    for kind in KINDS {
        assert!(matches!(
            Buffer::<u64>::allocate(queue.device(), kind, usize::MAX / 4),
            Err(Error::OutOfMemory { .. })
        ));
    }
    Ok(())
}
