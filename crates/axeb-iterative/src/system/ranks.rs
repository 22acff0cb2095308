//! What differs where a system is one rank's part of a larger one.

use std::sync::Arc;

use axeb_core::{Pattern, Result, Scalar};
use axeb_device::{Buffer, Device};
use axeb_kernels::{Ptr, Sums};

use super::System;
use crate::border::Border;

/// Where a system's host code runs: among its device's threads, or else on the caller's, which is the
/// only one that may talk to other ranks.
pub(crate) struct Seat(Option<(Device, usize)>);

impl Seat {
    pub fn run<R: Send>(self, work: impl FnOnce() -> R + Send) -> R {
        match self.0 {
            Some((device, rows)) => device.install(rows, work),
            None => work(),
        }
    }
}

impl<T: Scalar> System<T> {
    pub(crate) fn seat(&self) -> Seat {
        Seat(self.border.is_none().then(|| (self.device().clone(), self.rows())))
    }

    /// That of the values that updates take.
    pub(super) fn given_pattern(&self) -> &Arc<Pattern> {
        self.border.as_ref().map_or(&self.matrix.pattern, |border| &border.sharing.given)
    }

    /// The scalar rows here, and on all ranks.
    pub(crate) fn extent(&self) -> (usize, usize) {
        (self.rows(), self.given_pattern().column_count() * self.matrix.layout.block_size)
    }

    /// The border, unless there is nobody to talk to.
    fn live_border(&self) -> Option<&Border<T>> {
        self.border.as_deref().filter(|_| !self.device().is_rehearsal())
    }

    pub(crate) fn on_any_rank(&self, holds: bool) -> Result<bool> {
        self.live_border().map_or(Ok(holds), |border| border.sharing.ranks.any(holds))
    }

    /// Where a kernel may leave sums, if they must be added to those of other ranks.
    pub(crate) fn place_for_sums(&self) -> Option<Ptr<Sums>> {
        self.border.as_ref().map(|border| border.sums.ptr())
    }

    /// Adds those of the other ranks to some numbers.
    ///
    /// # Safety
    ///
    /// They are on the device.
    pub(crate) unsafe fn add_up(&self, first: Ptr<f64>, len: usize) -> Result<()> {
        let Some(border) = self.live_border() else { return Ok(()) };
        // SAFETY: the caller's contract.
        let mut numbers = unsafe { Buffer::borrow(self.device(), first.0, len)? };
        numbers.write(&border.sharing.ranks.join(numbers.to_vec()?, |_, a, b| a + b)?)
    }

    /// [`crate::matrix::Matrix::import_finite`]. Returns the largest entry on any rank, plain and weighted.
    pub(crate) fn import_finite(
        &self,
        name: &'static str,
        from: &Buffer<T>,
        to: &mut Buffer<T>,
    ) -> Result<[f64; 2]> {
        let extent = self
            .matrix
            .import_finite(name, from, to)
            .map(|own| [own.largest, own.largest_weighted]);
        let Some(border) = &self.border else { return extent };
        let first = border.sharing.numbering.shares.own().start * self.matrix.layout.block_size;
        border.total(extent.map_err(|error| error.counting_from(first))?, 2)
    }
}
