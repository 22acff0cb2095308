//! Finds what work needs of a GPU by running its set-up on a stand-in, and refuses it early.

use std::sync::Mutex;

use axeb_core::{Bound, Error, Result, Shortage};
use axeb_kernels::entry::Entry;
use rayon::prelude::*;

use crate::device::Backend;
use crate::gpu::Queue;
use crate::{Budget, Device, GpuInfo, Grid, lock};

/// A GPU on which allocations are counted, kernels are noted, and nothing else happens.
pub(crate) struct Rehearsal {
    pub info: GpuInfo,
    pub kernels: Mutex<Vec<(&'static Entry, Grid)>>,
}

impl Device {
    /// Whether this is the stand-in of [`Device::set_up`].
    pub fn is_rehearsal(&self) -> bool {
        matches!(self.0.backend, Backend::Rehearsal(_))
    }

    /// Calls `work`, which takes memory on the device that it is given, only if it all fits on the
    /// card and within `budget`. Otherwise the error names `operation` and has the bytes needed
    /// and available.
    ///
    /// On a GPU, `work` is first called with a stand-in, where reads give nothing. So its sizes
    /// must not depend on the device's data. Kernels that it launches there are loaded up front.
    pub fn set_up<R>(
        &self,
        operation: &str,
        budget: Budget,
        work: impl Fn(&Self) -> Result<R>,
    ) -> Result<R> {
        budget.validate()?;
        let Some(queue) = self.queue() else { return work(self) };
        let (needed, kernels) = rehearse(queue.info(), &work)?;
        let refuse = |available, bound| {
            let shortage = Some(Shortage { needed, available, bound });
            Err(Error::OutOfGpuMemory { operation: operation.to_owned(), shortage })
        };

        let (available, bound) = self.room(queue, budget)?;
        if needed > available {
            return refuse(available, bound);
        }
        load(queue, &kernels)?;
        match work(self) {
            // The driver has promised too much, or another user has been quicker.
            Err(Error::OutOfGpuMemory { shortage: Some(Shortage { bound, .. }), .. }) => {
                match bound {
                    Bound::Card => refuse(queue.card.pool.allocatable_bytes(needed)?, bound),
                    Bound::Budget | Bound::Environment => refuse(self.allowance(budget).0, bound),
                }
            }
            result => result,
        }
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
    let rehearsal = Rehearsal { info: info.clone(), kernels: Mutex::default() };
    let stand_in = Device::new(Backend::Rehearsal(rehearsal));
    work(&stand_in)?;
    let Backend::Rehearsal(rehearsal) = &stand_in.0.backend else { unreachable!() };
    Ok((stand_in.memory_use().peak_bytes, lock(&rehearsal.kernels).clone()))
}

fn load(queue: &Queue, kernels: &[(&'static Entry, Grid)]) -> Result<()> {
    let card = &queue.card;
    card.kernels.missing(kernels).into_par_iter().with_max_len(1).try_for_each(|(entry, grid)| {
        card.with_spare_memory(|| card.kernels.function(entry, grid)).map(drop)
    })
}
