//! Solves with a factor in single precision, refined until it is as good as one in double would be.

use std::ops::Range;

use axeb_core::{Residual, Result, Scalar, memory};
use axeb_device::{Buffer, Launch};
use axeb_kernels::dense::{CopyBlock, Norms, RoundBlock, View, WidenBlock};
use axeb_kernels::scalar::normalizer;

use crate::solve::Side;
use crate::{Operation, System, routines};

/// A step must divide the residual by this, unless that is already as small as rounding allows.
const LEAST_GAIN: f64 = 4.0;

/// When refinement ends.
#[derive(Clone, Copy)]
pub struct Goal {
    /// A relative residual, with the rows scaled, that is enough. Short of it, the residual must have
    /// stopped falling at a backward error of one epsilon.
    pub enough: f64,
    /// The most steps after the first solve.
    pub most_steps: u32,
}

/// What refinement has reached.
pub struct Refined {
    /// The steps after the first solve.
    pub steps: u32,
    /// As [`System::residuals`] gives them.
    pub residuals: Vec<Option<Residual>>,
}

impl<T: Scalar> System<T> {
    /// Solves for some columns with the factor in single precision. It is `None` if that does not serve,
    /// and `x` is then anything. There must be room for the columns.
    pub fn refine(
        &mut self,
        operation: Operation,
        (b, x): (&Buffer<T>, &mut Buffer<T>),
        columns: Range<usize>,
        goal: Goal,
    ) -> Result<Option<Refined>> {
        assert!(self.factors()?.is_narrow);
        let (given, found) =
            (self.vectors("b", b, columns.clone())?, self.vectors("x", x, columns.clone())?);
        x.fill_bytes(columns.start * given.rows..columns.end * given.rows, 0)?;
        self.sites[0].products.fill_bytes(0..given.rows * given.columns, 0)?;
        let mut norms = self.finish_residuals(operation, given, found)?;
        let mut has_stalled: Vec<bool> = memory::zeros(columns.len())?;
        for steps in 0..=goal.most_steps {
            self.cancel.check()?;
            self.correct(operation, found, &norms)?;
            let earlier =
                std::mem::replace(&mut norms, self.measure_residuals(operation, given, found)?);
            let (residuals, mut is_done) = (self.summarize(operation, &norms)?, true);
            for (column, residual) in residuals.iter().enumerate() {
                let Some(residual) = residual else { continue };
                let size = |norms: &[Norms]| norms[column].weighted_r.euclidean();
                let is_gaining = LEAST_GAIN * size(&norms) < size(&earlier);
                has_stalled[column] |= !is_gaining;
                let is_enough = residual.row_scaled <= goal.enough;
                let is_at_floor = residual.backward_error <= T::EPSILON;
                if has_stalled[column] && !is_enough && !is_at_floor {
                    return Ok(None);
                }
                is_done &= is_enough || has_stalled[column];
            }
            if is_done {
                return Ok(Some(Refined { steps, residuals }));
            }
        }
        Ok(None)
    }

    /// Queues `x += inverse(A) r`. Each column of `r` is scaled into the range of single precision.
    fn correct(&mut self, operation: Operation, x: View<T>, norms: &[Norms]) -> Result<()> {
        let size = |norms: &Norms| match operation {
            Operation::Plain => norms.weighted_r.largest,
            _ => norms.r.largest,
        };
        let scales = norms.iter().map(|norms| normalizer(size(norms)));
        let both: Vec<f64> = scales.clone().chain(scales.map(f64::recip)).collect();
        self.home.side_scales.write(&both)?;

        let (form, device, team) = (self.factors()?.form, self.device(), self.narrow_team());
        let (r, y) = (self.residual_view(x.columns), team.sites[0].sides(x.columns));
        let (enter, leave) = self.passages(operation, (y, r), (r, y))?;
        let scaled = |to: View<T>, first: usize| CopyBlock {
            scales: self.home.side_scales.ptr().at(first),
            ..CopyBlock::new(to.transposed(), r.transposed())
        };
        // SAFETY: all of it is the system's own but `x`, which was checked. An entry of a copy in
        // place is read and written by one item.
        device.install(x.rows * x.rows, || unsafe {
            routines::copy(device, scaled(r, 0))?;
            Launch::new(RoundBlock(enter), y.pass_items()).run(device)?;
            team.solve(form, &Side::both(form, operation), x.columns)?;
            Launch::new(WidenBlock(leave), r.pass_items()).run(device)?;
            routines::copy(device, CopyBlock { adds: true, ..scaled(x, x.columns) })
        })
    }
}
