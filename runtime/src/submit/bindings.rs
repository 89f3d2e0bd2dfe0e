//! A group with its arguments, and their submission.

use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::backend::{Backend, with_room};
use super::job::Job;
use super::memory::{Access, Storage};
use super::task::Task;
use crate::error::{Error, Result};
use crate::group::Group;
use crate::launch::call::Brand;
use crate::launch::sections::Allowance;
use crate::launch::{Launch, Values, drawings};
use crate::log::log;
use crate::plan::Plan;

/// The arguments of a group, in the order of its tables.
pub struct Bindings<'a> {
    pub(crate) group: &'static Group,
    pub(crate) buffers: SmallVec<&'a Arc<Storage>, 16>,
    /// Those of the elements of lists.
    pub(crate) listed: Vec<&'a Arc<Storage>>,
    pub(crate) handles: Vec<&'a Turn>,
    pub(crate) values: Values,
    pub(crate) brand: Brand,
}

/// The place in line of the submissions that use one handle.
pub struct Turn {
    /// No other handle ever has it, so that a cached graph cannot outlive what it was captured with.
    pub id: usize,
    pub last: Mutex<Option<Arc<Task>>>,
    /// Whether a submission fails if the one before it did.
    pub is_chained: bool,
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.last.get_mut().iter().for_each(|task| _ = task.wait());
    }
}

impl Bindings<'_> {
    /// No arguments yet.
    #[inline]
    pub fn new(group: &'static Group) -> Self {
        Self {
            group,
            buffers: SmallVec::new(),
            listed: Vec::new(),
            handles: Vec::new(),
            values: Values::default(),
            brand: Brand::new(group),
        }
    }

    pub(crate) fn buffers(&self) -> impl Iterator<Item = &Arc<Storage>> {
        self.buffers.iter().copied()
    }

    pub(crate) fn launch(&self, allowance: Option<Allowance>) -> Result<Launch> {
        let sizes = self.buffers().map(|storage| [storage.len, storage.bytes()]);
        let mut launch = Launch::new(self.group, sizes, &self.values, self.brand, allowance)?;
        launch.handles.extend(self.handles.iter().map(|turn| turn.id));
        Ok(launch)
    }

    /// Where memory is short, it does without the largest temporary that may never be needed.
    pub(crate) fn submit(
        &self,
        backend: &Arc<dyn Backend>,
        plan: Option<Plan>,
        job: impl Fn() -> Job,
        task: &Arc<Task>,
    ) -> Result<()> {
        let mut allowance = None;
        loop {
            let launch = self.launch(allowance)?;
            let less = launch.largest_optional.checked_sub(1);
            match (self.submit_launch(backend, launch, plan, job(), task), less) {
                (Err(Error::OutOfMemory { place, .. }), Some(bytes)) => {
                    allowance = Some(Allowance { bytes, place });
                }
                (outcome, _) => return outcome,
            }
        }
    }

    fn submit_launch(
        &self,
        backend: &Arc<dyn Backend>,
        mut launch: Launch,
        plan: Option<Plan>,
        mut job: Job,
        task: &Arc<Task>,
    ) -> Result<()> {
        if !launch.postponed.is_empty() {
            task.expect(std::mem::take(&mut launch.postponed));
        }
        let (place, first) = (backend.place(), launch.group.temporaries.len());
        log!(DEBUG, group = launch.name(), ?place, "submit");
        drawings::draw(&launch)?;
        for (index, storage) in self.buffers.iter().enumerate().rev() {
            let access = access(&launch, index, storage);
            launch.buffers[first + index] =
                with_room(&**backend, || storage.prepare(place, access, &mut job))?;
            // No kernel looks at the poison of a list's buffers, which come first here.
            job.waits_on_host |= first + index >= launch.group.buffers
                && job.dependencies.iter().any(|known| known.is_source);
        }
        for turn in &self.handles {
            turn.last.lock().iter().for_each(|last| job.after(last, turn.is_chained));
            job.waits_on_host |= turn.is_chained;
        }
        backend.clone().submit(launch, plan, job, task, &|launch| {
            self.handles.iter().for_each(|turn| *turn.last.lock() = Some(task.clone()));
            for (index, storage) in self.buffers.iter().enumerate() {
                storage.commit(place, access(launch, index, storage), task);
            }
        })
    }
}

/// What the group does to the argument at `index` among the bound buffers.
fn access(launch: &Launch, index: usize, storage: &Storage) -> Access {
    match launch.group.arguments.get(index) {
        Some(argument)
            if argument.overwritten_over.and_then(|range| launch.size(range))
                == Some(storage.len) =>
        {
            Access::Overwrite
        }
        Some(argument) if argument.written => Access::Update,
        _ => Access::Read,
    }
}
