//! Checks the solutions of many columns with one wait for the device.

use std::ops::RangeInclusive;

use axeb_core::{Result, Scalar, count_columns, memory};
use axeb_device::Buffer;
use axeb_kernels::Sums;

use super::judge::Judge;
use super::workspace::Scales;
use crate::{Krylov, Outcome, Stop};

/// With `|b|^2` in this range, no square that counts overflows or underflows, though `b` is not scaled.
const SAFE_SQUARES: RangeInclusive<f64> = 1e-200..=1e200;
const UNSCALED: Scales = Scales { plain: 1.0, weighted: 1.0 };

impl<T: Scalar> Krylov<T> {
    /// The outcome of each column whose `x` a solve would accept as it stands. Columns follow one
    /// another, and the system is a plain matrix.
    pub fn screen(&mut self, b: &Buffer<T>, x: &Buffer<T>) -> Result<Vec<Option<Outcome>>> {
        self.workspace.system.prepare()?;
        let count = count_columns("b", b.len(), self.system().rows())?;
        let norms = self.system().seat().run(|| self.workspace.measure_columns([b, x], count))?;
        let outcome = |&[b_norms, norms]: &[Sums; 2]| {
            let judge = Judge::new(&self.workspace, self.stopping.tolerance, UNSCALED, b_norms);
            let checked = judge.check(norms);
            let is_safe = b_norms.0[2..].iter().all(|square| SAFE_SQUARES.contains(square));
            (is_safe && judge.is_finished(&checked)).then_some(Outcome {
                stop: Stop::Converged,
                iterations: 0.0,
                restarts: 0,
                residual: checked.residual,
            })
        };
        memory::collect(norms.as_chunks().0.iter().map(outcome))
    }
}
