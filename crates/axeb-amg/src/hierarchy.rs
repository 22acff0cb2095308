//! The levels: building them, and giving them new values.

use std::cell::Cell;
use std::sync::Arc;

use axeb_core::{Cancel, Result, Scalar};
use axeb_device::{Buffer, Device};
use axeb_kernels::amg::Rows;
use axeb_kernels::{Ptr, Sums};

use crate::Tuning;
use crate::coarsest::{self, Coarsest};
use crate::level::Level;
use crate::store::{Pattern, Store};
use crate::transfer::{Modes, Transfer};

const MOST_LEVELS: usize = 25;

/// The caller's square matrix, without its values.
pub struct Finest<T> {
    /// Its pattern.
    pub rows: Rows,
    /// The number of block rows.
    pub nodes: usize,
    /// The number of blocks.
    pub blocks: usize,
    /// The rows of a block.
    pub block_size: usize,
    /// Vectors that it takes nearly to 0, by rows, and their number. Without them there is one for each
    /// row of a block, with a 1 in every block.
    pub modes: Option<(Arc<Vec<T>>, usize)>,
}

/// What has been built.
#[derive(Clone, Debug, PartialEq)]
pub struct Outline {
    /// The scalar rows of each level.
    pub rows: Vec<usize>,
    /// The values of all levels over those of the finest.
    pub operator_complexity: f64,
    /// The GPU memory that the coarse levels hold.
    pub bytes: usize,
    /// The most that they took while they were built.
    pub peak_bytes: usize,
}

/// A matrix and its coarser forms.
pub struct Hierarchy<T: Scalar> {
    pub(crate) device: Device,
    pub(crate) levels: Vec<Level<T>>,
    /// From each level to the next.
    pub(crate) transfers: Vec<Transfer<T>>,
    /// Unless coarsening has stalled, so that the last level is only smoothed.
    pub(crate) coarsest: Option<Coarsest<T>>,
    /// As in [`axeb_kernels::amg::Enter`]. A set-up uses it too.
    pub(crate) extent: Buffer<Sums>,
    pub(crate) tuning: Tuning,
    pub(crate) modes: Option<(Arc<Vec<T>>, usize)>,
    outline: Option<Outline>,
    builds: u64,
    /// What the owner holds beside the coarse levels, and the most in all.
    budget: (usize, usize),
    cancel: Cancel,
}

fn store<'a>(device: &'a Device, result: &'a Buffer<Sums>, budget: (usize, usize)) -> Store<'a> {
    Store {
        device,
        result,
        held_bytes: budget.0,
        most_bytes: budget.1,
        lasting_bytes: Cell::new(0),
        passing_bytes: Cell::new(0),
        peak_bytes: Cell::new(0),
    }
}

impl<T: Scalar> Hierarchy<T> {
    /// Takes the memory of the finest level.
    ///
    /// # Safety
    ///
    /// The pattern is on the device, has sorted rows, and stays there as long as this is used.
    pub unsafe fn new(device: &Device, finest: Finest<T>, cancel: &Cancel) -> Result<Self> {
        let Finest { rows, nodes: count, blocks: len, block_size, modes } = finest;
        let (extent, budget) = (device.zeros(1)?, (0, usize::MAX));
        let pattern = Pattern { rows, count, len, _arrays: None };
        Ok(Self {
            device: device.clone(),
            levels: vec![Level::new(&store(device, &extent, budget), pattern, block_size)?],
            transfers: Vec::new(),
            coarsest: None,
            extent,
            tuning: Tuning::GENERAL,
            modes,
            outline: None,
            builds: 0,
            budget,
            cancel: cancel.clone(),
        })
    }

    /// Lets the coarse levels bring `held_bytes` of GPU memory up to `most_bytes`.
    pub fn set_budget(&mut self, held_bytes: usize, most_bytes: usize) {
        self.budget = (held_bytes, most_bytes);
    }

    /// Where the caller writes the values before an update: the blocks in order, each row by row.
    pub fn values(&mut self) -> Ptr<T> {
        self.levels[0].values.ptr()
    }

    /// What has been built, if anything has.
    pub fn outline(&self) -> Option<&Outline> {
        self.outline.as_ref()
    }

    /// How often building has begun.
    pub fn builds(&self) -> u64 {
        self.builds
    }

    /// Has the next update choose the aggregates again. Until then, the present ones serve.
    pub fn discard(&mut self) {
        self.outline = None;
    }

    /// Follows the values. `tuning` is asked only for a build. After an error the hierarchy must not be
    /// applied until an update succeeds.
    pub fn update(&mut self, tuning: impl FnOnce() -> Result<Tuning>) -> Result<()> {
        self.levels[0].scale(&self.device, true)?;
        if self.device.is_rehearsal() {
            return Ok(());
        }
        if self.outline.is_none() {
            self.tuning = tuning()?;
            self.build()?;
        } else {
            for (transfer, pair) in self.transfers.iter().zip(self.levels.windows(2)) {
                transfer.refresh(&self.device, &pair[0], &pair[1])?;
            }
        }
        let last = &self.levels[self.transfers.len()];
        self.coarsest.as_mut().map_or(Ok(()), |coarsest| coarsest.refresh(last))
    }

    fn build(&mut self) -> Result<()> {
        self.levels.truncate(1);
        (self.transfers, self.coarsest) = (Vec::new(), None);
        self.builds += 1;
        let store = store(&self.device, &self.extent, self.budget);
        let upload = |(given, count): &(Arc<Vec<T>>, usize)| {
            let mut values = store.lasting(given.len())?;
            values.write(given).map(|()| Modes { values, count: *count })
        };
        let mut modes = self.modes.as_ref().map(upload).transpose()?;
        while self.levels.len() < MOST_LEVELS {
            self.cancel.check()?;
            let fine = &self.levels[self.transfers.len()];
            if fine.rows() <= coarsest::MOST_ROWS {
                self.coarsest = Some(Coarsest::new(&store, fine)?);
                break;
            }
            let damping = self.tuning.damping[self.transfers.len().min(1)];
            let Some((transfer, coarse)) = Transfer::new(&store, fine, damping, &mut modes)? else {
                break;
            };
            transfer.refresh(&self.device, fine, &coarse)?;
            self.transfers.push(transfer);
            self.levels.push(coarse);
        }
        let values = self.levels.iter().map(|level| level.values.len().max(1) as f64);
        self.outline = Some(Outline {
            rows: self.levels.iter().map(Level::rows).collect(),
            operator_complexity: values.sum::<f64>() / self.levels[0].values.len().max(1) as f64,
            bytes: store.lasting_bytes.get(),
            peak_bytes: store.peak_bytes.get(),
        });
        Ok(())
    }
}
