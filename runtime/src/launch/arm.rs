//! Runs a group's own code on the host: its prelude, or one stage.

#![expect(unsafe_code, reason = "hands generated code its context")]

use std::sync::atomic::{AtomicU64, Ordering};

use warpweft_device::abi::{Links, NO_ITEM, RawBuffer, Slot};
use warpweft_device::cpu::Workers;
use warpweft_device::{Arguments, Context};

use super::call::Calls;
use super::foreign::Capture;
use super::{Launch, panics, trace};
use crate::error::{ForeignFailure, Panic, Result};
use crate::group::Group;
use crate::schedule::Control;

/// Fills in the launch's host scalars, and binds its calls.
pub fn run_prelude(launch: &mut Launch, calls: &mut Calls) -> Result<()> {
    let slots = launch.slots.as_mut_ptr();
    let (walk, group) = (Walk::new(launch.group, slots), launch.group);
    let given = Given {
        group,
        arguments: Arguments::new(launch.buffers.as_ptr(), slots),
        links: Links::default(),
    };
    walk.catching(|| {
        walk.stage(given, group.kernels.len(), &Alone(std::ptr::from_mut(calls).cast()))
    })
}

/// Has a foreign step enqueue its work on `stream`. `buffers` are on a GPU.
pub fn run_foreign(
    launch: &Launch,
    buffers: &[RawBuffer],
    stage: usize,
    stream: *mut std::ffi::c_void,
) -> Result<()> {
    let (walk, mut capture) =
        (Walk::new(launch.group, std::ptr::null_mut()), Capture { stream, error: None });
    walk.catching(|| {
        walk.stage(Given::new(launch, buffers), stage, &Alone((&raw mut capture).cast()))
    })?;
    capture.error.map_or(Ok(()), |message| {
        Err(ForeignFailure::Closure { site: launch.site_of(stage), message }.into())
    })
}

/// Runs a host task of a group that is on a GPU.
///
/// # Safety
/// `frame` is a copy of the submission's, and those of `buffers` that the task uses are copies on the host.
pub unsafe fn run_host_task(
    launch: &Launch,
    buffers: &[RawBuffer],
    stage: usize,
    frame: &mut [Slot],
) -> Result<()> {
    let walk = Walk::new(launch.group, frame.as_mut_ptr());
    walk.catching(|| {
        trace::on_host(launch, stage, || {
            walk.stage(Given::new(launch, buffers), stage, &Alone(std::ptr::null_mut()))
        })
    })
}

/// The state of one run of a submission.
pub struct Walk {
    pub group: &'static Group,
    frame: *mut Slot,
    failed_item: AtomicU64,
    avx2: bool,
}

/// A group and its arguments.
#[derive(Clone, Copy)]
pub struct Given {
    group: &'static Group,
    arguments: Arguments,
    links: Links,
}

// SAFETY: stages run at the same time only where the schedule has no edge between them.
unsafe impl Sync for Walk {}
// SAFETY: stages only read their arguments.
unsafe impl Sync for Given {}

impl Given {
    pub fn new(launch: &Launch, buffers: &[RawBuffer]) -> Self {
        let arguments = Arguments::new(buffers.as_ptr(), launch.slots.as_ptr());
        Self { group: launch.group, arguments, links: launch.links }
    }
}

impl Walk {
    pub fn new(group: &'static Group, frame: *mut Slot) -> Self {
        #[cfg(target_arch = "x86_64")]
        let avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        #[cfg(not(target_arch = "x86_64"))]
        let avx2 = false;
        Self { group, frame, failed_item: AtomicU64::new(NO_ITEM), avx2 }
    }

    pub fn catching(&self, code: impl FnOnce()) -> Result<()> {
        let item = || self.failed_item.load(Ordering::Relaxed);
        Ok(panics::catch(code).map_err(|caught| {
            Panic::new(self.group.schedule.name, caught.file, caught.line, item(), caught.message)
        })?)
    }

    pub fn stage(
        &self,
        Given { group, arguments, links }: Given,
        arm: usize,
        workers: &dyn Workers,
    ) {
        // SAFETY: the launch follows the group's tables, its job has waited for every conflicting
        // task, and the caller follows the schedule.
        let context = unsafe {
            Context::new(arguments, self.frame, links, workers, &self.failed_item, self.avx2)
        };
        (group.body)(arm, &context);
    }

    /// Zeroes the slots of a call that may come round again.
    pub fn clear_slots(&self, launch: &Launch) {
        // SAFETY: these slots are the call's own, and no stage is running.
        unsafe { self.frame.add(launch.links.first_slot).write_bytes(0, launch.group.frame_slots) };
    }

    pub fn starts_a_trip(&self, launch: &Launch, control: Control) -> bool {
        // SAFETY: the slot is in the frame, and no stage is running.
        let [left, ..] =
            unsafe { &mut (*self.frame.add(launch.links.first_slot + control.flag)).0 };
        let starts = *left != 0;
        *left -= u64::from(starts && control.counted);
        starts
    }
}

/// This thread, with a prelude's `Calls` or a foreign step's `Capture`.
struct Alone(*mut ());

impl Workers for Alone {
    fn together(&self, _: usize, _: &(dyn Fn(usize) + Sync)) {
        unreachable!("only a device plays roles")
    }

    fn calls(&self) -> *mut () {
        self.0
    }
}
