//! The [examination](crate::examination) of a dense factor. The matrix is scaled as it is used.

use axeb_core::memory;
use axeb_dense::{Form, Operation};
use axeb_kernels::scalar::normalizer;

use super::DenseSolver;
use super::solving::operation_of;
use crate::examination::{Diagnosis, Equilibrated, TINY_EPSILONS, rescale, scale_of_diagonal};
use crate::{Cause, Part, Scalar, Singularity};

type Result<R> = std::result::Result<R, Cause>;

/// Scales within this ratio of each other are no sign of a badly scaled matrix.
const EVEN_SPREAD: f64 = 16.0;

pub(super) struct Examination {
    pub scales: [Vec<f64>; 2],
    pub diagnosis: Diagnosis,
    /// That of the scaled matrix, if it is regular.
    pub condition: Option<f64>,
    /// The column whose scaled pivot is the least.
    weakest: usize,
}

impl Examination {
    /// Whether other scales might show a better condition.
    fn is_uneven(&self) -> bool {
        self.scales.iter().any(|scales| {
            let least = scales.iter().copied().fold(f64::INFINITY, f64::min);
            scales.iter().any(|&scale| scale > EVEN_SPREAD * least)
        })
    }
}

pub(super) struct Sitting<'a, T: Scalar> {
    pub solver: &'a mut DenseSolver<T>,
    pub scales: [Vec<f64>; 2],
}

impl<T: Scalar> Equilibrated<T> for Sitting<'_, T> {
    fn scales(&self) -> &[Vec<f64>; 2] {
        &self.scales
    }

    fn norm(&mut self, part: Part) -> Result<f64> {
        let [rows, columns] = &self.scales;
        let [own, other] = if part == Part::Whole { [rows, columns] } else { [columns, rows] };
        let sizes = self.solver.system.measure(operation_of(part), Some(other))?;
        Ok(sizes.iter().zip(own).map(|(size, scale)| size.total * scale).fold(0.0, f64::max))
    }

    fn product(&mut self, part: Part, x: &[T]) -> Result<Vec<T>> {
        let mut negated = memory::collect(x.iter().map(|&value| -value))?;
        rescale(&mut negated, self.scales_for(part)[1], |scale| scale);
        let mut product = self.solver.residual(part, &memory::zeros(x.len())?, &negated)?.0;
        rescale(&mut product, self.scales_for(part)[0], |scale| scale);
        Ok(product)
    }

    fn solve_unscaled(&mut self, part: Part, x: &mut [T]) -> Result<()> {
        self.solver.solve_unchecked(part, x)
    }
}

impl<T: Scalar> DenseSolver<T> {
    /// The sizes of the pivots, with each row scaled to a largest entry near 1.
    fn pivot_sizes(&mut self) -> Result<Vec<f64>> {
        let sizes = self.system.sizes(Operation::Plain)?.iter().map(|size| size.largest);
        let (largest, factors) = (memory::collect(sizes)?, self.system.factors()?);
        memory::collect(factors.diagonal.iter().zip(&factors.order).map(|(pivot, &row)| {
            let size =
                if factors.form == Form::Cholesky { pivot.abs_squared() } else { pivot.abs() };
            size * (normalizer(largest[row as usize]) / factors.row_scales[row as usize])
        }))
    }

    /// Says in the report whether the matrix is singular. Only a tiny pivot makes that cost anything.
    pub(super) fn look_at_pivots(&mut self) -> Result<()> {
        let is_sound = |size: &f64| (TINY_EPSILONS * T::EPSILON..f64::INFINITY).contains(size);
        self.report.singular = Some(false);
        if !self.system.factors()?.is_narrow && !self.pivot_sizes()?.iter().all(is_sound) {
            self.examine()?;
        }
        Ok(())
    }

    fn equilibrating_scales(&mut self) -> Result<[Vec<f64>; 2]> {
        if self.system.factors()?.form == Form::Cholesky {
            let scales = memory::collect(
                self.system.diagonal()?.iter().map(|entry| scale_of_diagonal(entry.abs())),
            )?;
            return Ok([scales.clone(), scales]);
        }
        let scale = |largest: f64| if largest > 0.0 { normalizer(largest) } else { 1.0 };
        let rows = memory::collect(
            self.system.sizes(Operation::Plain)?.iter().map(|size| scale(size.largest)),
        )?;
        let columns = self.system.measure(Operation::Transposed, Some(&rows))?;
        Ok([rows, memory::collect(columns.iter().map(|size| scale(size.largest)))?])
    }

    #[inline(never)]
    pub(super) fn examine(&mut self) -> Result<&Examination> {
        self.widen()?;
        if self.examination.is_none() {
            let mut examination = self.new_examination()?;
            self.report.singular = examination.diagnosis.is_singular();
            if self.report.singular == Some(true)
                && examination.is_uneven()
                && self.is_regular_to_rescuer()?
            {
                (examination.diagnosis, self.report.singular) = (Diagnosis::Unsure, Some(false));
            }
            self.examination = Some(examination);
        }
        Ok(self.examination.as_ref().expect("it was made"))
    }

    fn new_examination(&mut self) -> Result<Examination> {
        let (scales, mut pivots) = (self.equilibrating_scales()?, self.pivot_sizes()?);
        let factors = self.system.factors()?;
        let (is_lu, missing) = (factors.form == Form::Lu, factors.without_pivot().next());
        if is_lu {
            pivots.iter_mut().zip(&scales[1]).for_each(|(pivot, scale)| *pivot *= scale);
        }
        let least = (0..pivots.len()).min_by(|&a, &b| pivots[a].total_cmp(&pivots[b]));
        let weakest = missing.or(least).unwrap_or(0);
        // Without growth, the factor is as near to the matrix as rounding allows.
        let has_grown = !pivots.iter().all(|&pivot| pivot < T::EPSILON.powf(-0.5));
        let mut sitting = Sitting { solver: self, scales };
        let found = if missing.is_some() { Diagnosis::Singular } else { sitting.diagnose()? };
        let condition =
            if matches!(found, Diagnosis::Regular { .. }) { sitting.condition()? } else { None };
        let diagnosis = match condition {
            Some(_) => found,
            None if has_grown => Diagnosis::Unsure,
            None => Diagnosis::Singular,
        };
        Ok(Examination { scales: sitting.scales, diagnosis, condition, weakest })
    }

    /// What a singular matrix is blamed with.
    pub(super) fn singularity(&mut self) -> Result<Singularity> {
        let column = self.examine()?.weakest;
        let row = self.system.factors()?.order[column] as usize;
        Ok(Singularity { structural_rank: None, row, column: Some(column) })
    }
}
