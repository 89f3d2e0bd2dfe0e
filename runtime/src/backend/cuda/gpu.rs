//! A GPU that has been started.

use std::collections::HashMap;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::graph::{Graphs, Instance, Key};
use super::kernels::{Condition, Kernels};
use super::partition::Scope;
use super::streams::{GraphLaunch, Streams};
use crate::error::{Error, Result};
use crate::group::{ALIGNMENT, Group, Kind, Registered};
use crate::launch::Launch;
use crate::plan::model::{Feature, Model};
use crate::plan::outline::Outline;
use crate::plan::{self, Explanation, Plan};
use crate::submit::job::{Job, OnHost};
use crate::submit::memory::Place;
use crate::submit::task::Task;
use crate::submit::{Backend, pools, with_room};

pub struct Gpu {
    model: Model,
    streams: Arc<Streams>,
    /// By the address of the group.
    kernels: Mutex<HashMap<usize, Arc<Kernels>>>,
    condition: OnceCell<Arc<Condition>>,
    /// Last, since the rest was made in it.
    scope: Scope,
}

impl Gpu {
    pub fn new(scope: Scope, multiprocessors: usize) -> Result<Self> {
        let gpu = Self {
            model: scope.card.model(multiprocessors),
            streams: Arc::new(Streams::new(&scope)?),
            kernels: Mutex::default(),
            condition: OnceCell::new(),
            scope,
        };
        // Loading a group later would wait for running kernels. One that fails to load here fails
        // again, with its error, when it is submitted.
        for group in inventory::iter::<Registered> {
            _ = gpu.kernels(group.0).and_then(|kernels| gpu.condition(&kernels));
        }
        Ok(gpu)
    }

    fn kernels(&self, group: &'static Group) -> Result<Arc<Kernels>> {
        let key = std::ptr::from_ref(group).addr();
        if let Some(loaded) = self.kernels.lock().get(&key) {
            return Ok(loaded.clone());
        }
        let loaded = Arc::new(Kernels::load(&self.scope, group)?);
        Ok(self.kernels.lock().entry(key).or_insert(loaded).clone())
    }

    /// A driver without WHILE nodes could not load it.
    fn condition(&self, of: &Kernels) -> Result<Option<Arc<Condition>>> {
        let loaded =
            || self.condition.get_or_try_init(|| of.load_condition().map(Arc::new)).cloned();
        self.model.features.has(Feature::Conditional).then(loaded).transpose()
    }
}

impl Backend for Gpu {
    fn place(&self) -> Place {
        Place::Gpu(self.scope.card)
    }

    fn memory_in_use(&self) -> usize {
        self.scope.card.in_use()
    }

    fn trim(&self) {
        self.streams.trim();
        self.scope.card.trim();
    }

    fn could_make_room(&self, error: &Error) -> bool {
        matches!(error, Error::OutOfMemory { bytes, place: "GPU" } if *bytes <= self.scope.card.memory as u128)
    }

    fn explain(&self, launch: &Launch, forced: Option<Plan>) -> Result<Explanation> {
        plan::explain(&self.model, &*self.kernels(launch.group)?, launch, forced)
    }

    fn submit(
        self: Arc<Self>,
        mut launch: Launch,
        forced: Option<Plan>,
        mut job: Job,
        task: &Arc<Task>,
        accepted: &dyn Fn(&Launch),
    ) -> Result<()> {
        let (mut key, reservation) = (Key::new(&launch, forced), self.streams.reserve(&job, task));
        let captures =
            launch.find(&|kind| matches!(kind, Kind::Foreign { is_captured: true, .. })).is_some();
        let place = |launch: &mut Launch, is_resident: &[bool], is_beside: bool| {
            let bytes =
                launch.lay_out_temporaries(&|each| is_resident.get(each.number) == Some(&true));
            let room = || reservation.stream.temporaries(self.scope.card, bytes, is_beside);
            let memory = (bytes > 0).then(|| with_room(&*self, room)).transpose()?;
            launch.place_temporaries(memory.as_ref().map_or(ALIGNMENT, |memory| memory.address));
            Result::<_>::Ok(memory)
        };
        let mut temporaries = None;
        if captures {
            temporaries = place(&mut launch, &[], true)?;
            key.add_captured(&launch);
        }
        let instance = match reservation.stream.cached(&key) {
            Some(instance) => instance,
            None => {
                let kernels = self.kernels(launch.group)?;
                let built = Arc::new(with_room(&*self, || {
                    let outline = Outline::new(&self.model, &*kernels, &launch, forced)?;
                    let condition = self.condition(&kernels)?;
                    Instance::new(
                        outline,
                        &launch,
                        &kernels,
                        condition,
                        reservation.stream.reports.addresses(),
                    )
                })?);
                reservation.stream.remember(key, built.clone());
                built
            }
        };
        let is_beside = captures || matches!(instance.graphs, Graphs::Hosted(_));
        if !captures {
            temporaries = place(&mut launch, &instance.is_resident, is_beside)?;
        }
        let pool = is_beside.then(pools::host_tasks).transpose()?;
        if is_beside {
            reservation.stream.line_up(task, &mut job);
        }
        if let (Graphs::Hosted(hosted), Some(pool)) = (&instance.graphs, pool) {
            let (pool, hosted) = (pool.clone(), hosted.clone());
            accepted(&launch);
            // The claim on the stream keeps independent submissions from waiting for this instance.
            let work = move || {
                let _kept = (reservation, temporaries);
                Ok(hosted.lock().run(&launch, &instance.kernels)?)
            };
            job.run(task.clone(), OnHost { pool, work });
            return Ok(());
        }
        accepted(&launch);
        job.run(
            task.clone(),
            GraphLaunch {
                streams: self.streams.clone(),
                reservation,
                instance,
                temporaries,
                launch,
            },
        );
        Ok(())
    }
}
