//! Finds what work needs of a GPU by running its set-up on a stand-in, and refuses it early.

use std::sync::Mutex;

use axeb_core::{Bound, Error, Result, Shortage, require};
use axeb_kernels::entry::Entry;
use rayon::prelude::*;

use crate::device::Backend;
use crate::gpu::Queue;
use crate::{Budget, Device, GpuInfo, Grid, lock};

/// A GPU on which allocations are counted, kernels are noted, and nothing else happens.
pub(crate) struct Rehearsal {
    pub info: GpuInfo,
    /// None once the rehearsal is over.
    kernels: Mutex<Option<Vec<(&'static Entry, Grid)>>>,
}

impl Rehearsal {
    /// Takes the place of a copy or a launch. Nothing is computed, so a stand-in that has been kept
    /// past its rehearsal must fail.
    pub fn pretend(&self, launch: Option<(&'static Entry, Grid)>) -> Result<()> {
        let mut kernels = lock(&self.kernels);
        require!(kernels.is_some(), "what is made in the first call of a set-up cannot be kept");
        kernels.iter_mut().for_each(|kernels| kernels.extend(launch));
        Ok(())
    }
}

impl Device {
    pub(crate) fn rehearsal(&self) -> Option<&Rehearsal> {
        if let Backend::Rehearsal(rehearsal) = &self.0.backend { Some(rehearsal) } else { None }
    }

    /// Whether this is the stand-in of [`Device::set_up`].
    pub fn is_rehearsal(&self) -> bool {
        self.rehearsal().is_some()
    }

    /// Calls `work`, which takes memory on the device that it is given, only if it all fits on the
    /// card and within `budget`. Otherwise the error names `operation` and has the bytes needed
    /// and available. On a GPU, the result comes with the bytes needed.
    ///
    /// On a GPU, `work` is first called with a stand-in, where reads give nothing. So its sizes
    /// must not depend on the device's data. Kernels that it launches there are loaded up front.
    pub fn set_up<R>(
        &self,
        operation: &str,
        budget: Budget,
        work: impl Fn(&Self) -> Result<R>,
    ) -> Result<(R, Option<usize>)> {
        budget.validate()?;
        let Some(queue) = self.queue() else { return Ok((work(self)?, None)) };
        let (needed, kernels) = rehearse(queue.info(), &work)?;
        let refuse = |available, bound| {
            let shortage = (needed > available).then_some(Shortage { needed, available, bound });
            Err(Error::OutOfGpuMemory { operation: operation.to_owned(), shortage })
        };

        let (available, bound) = self.room(queue, budget)?;
        if needed > available {
            return refuse(available, bound);
        }
        if needed.saturating_add(self.memory_use().scratch_bytes) > available {
            self.clear_scratch();
        }
        load(queue, &kernels)?;
        match work(self) {
            // The driver has promised too much, or another user has been quicker.
            Err(Error::OutOfGpuMemory { shortage, .. }) => {
                match shortage.map_or(Bound::Card, |shortage| shortage.bound) {
                    Bound::Card => refuse(queue.card.pool.allocatable_bytes(needed)?, Bound::Card),
                    bound => refuse(self.allowance(budget).0, bound),
                }
            }
            result => Ok((result?, Some(needed))),
        }
    }

    /// Whether this is a GPU on which new work can have so many bytes, within `budget` too.
    pub fn has_room(&self, bytes: usize, budget: Budget) -> Result<bool> {
        self.queue().map_or(Ok(false), |queue| Ok(bytes <= self.room(queue, budget)?.0))
    }

    /// What new work can have by the budgets and the driver's figure, and which of them decides.
    fn room(&self, queue: &Queue, budget: Budget) -> Result<(usize, Bound)> {
        let on_card = queue.card.pool.reported_bytes()? + self.memory_use().scratch_bytes;
        let allowance = self.allowance(budget);
        Ok(if on_card < allowance.0 { (on_card, Bound::Card) } else { allowance })
    }
}

/// The peak of memory, and the kernels.
fn rehearse<R>(
    info: &GpuInfo,
    work: &impl Fn(&Device) -> Result<R>,
) -> Result<(usize, Vec<(&'static Entry, Grid)>)> {
    let rehearsal = Rehearsal { info: info.clone(), kernels: Mutex::new(Some(Vec::new())) };
    let stand_in = Device::new(Backend::Rehearsal(rehearsal));
    let outcome = work(&stand_in).map(drop);
    let kernels = stand_in.rehearsal().and_then(|rehearsal| lock(&rehearsal.kernels).take());
    outcome.map(|()| (stand_in.memory_use().peak_bytes, kernels.unwrap_or_default()))
}

fn load(queue: &Queue, kernels: &[(&'static Entry, Grid)]) -> Result<()> {
    let card = &queue.card;
    card.kernels.missing(kernels).into_par_iter().with_max_len(1).try_for_each(|(entry, grid)| {
        card.pool.with_spare_memory(|| card.kernels.function(entry, grid)).map(drop)
    })
}
