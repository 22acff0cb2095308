//! The sites that hold one factor between them, in one precision.

use axeb_core::{Result, Scalar, memory};
use axeb_kernels::Ptr;
use axeb_kernels::dense::{CopyBlock, View};

use crate::deal::{Deal, Run};
use crate::routines;
use crate::site::Site;

#[derive(Clone, Copy)]
pub(crate) struct Team<'a, T> {
    pub sites: &'a [Site<T>],
    pub rows: usize,
    pub deal: Deal,
}

impl<T: Scalar> Team<'_, T> {
    /// Copies the right-hand sides from one site to another.
    pub fn pass_sides(self, from: usize, to: usize, count: usize) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let [to, from] = [to, from].map(|index| &self.sites[index]);
        let ends: [(Ptr<T>, _); 2] = [to, from].map(|site| (site.sides(count).first, 0));
        // SAFETY: each site has room for them.
        unsafe { to.device.copy_runs(&from.device, ends, self.rows * count, 1) }
    }

    /// Waits, and reads the diagonal of a matrix, given all the rows of each run.
    pub fn diagonal_of(self, view: impl Fn(&Run) -> View<T>) -> Result<Vec<T>> {
        let (deal, len) = (self.deal, self.rows.min(self.deal.columns));
        let (mut diagonal, mut share): (Vec<T>, Vec<T>) =
            (memory::zeros(len)?, memory::zeros(len)?);
        for (index, site) in self.sites.iter().enumerate() {
            let spare = View::by_columns(site.spare.ptr(), (len, 1), len);
            for run in deal.runs_of(index, 0..len) {
                let from = view(&run).some_rows(run.columns.clone()).diagonal();
                // SAFETY: both are the site's, and of one shape.
                unsafe {
                    routines::copy(&site.device, CopyBlock::new(spare.some_rows(run.local), from))?
                };
            }
            site.spare.read(&mut share[..deal.local(index, len)])?;
            for run in deal.runs_of(index, 0..len) {
                diagonal[run.columns].copy_from_slice(&share[run.local]);
            }
        }
        Ok(diagonal)
    }
}
