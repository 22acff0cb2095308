//! The [examination](crate::examination) of a sparse factor, with a scaled copy of its matrix.

use std::borrow::Cow;

use axeb_core::{accurate_product, memory};
use axeb_direct::WholeMatrix;

use super::SharedFactor;
use crate::examination::{Diagnosis, Equilibrated, scale_of_diagonal};
use crate::{Buffer, Cause, Part, Random, Scalar, SparseMatrix};

type Result<R> = std::result::Result<R, Cause>;

pub(super) struct Examination<T> {
    matrix: SparseMatrix<T>,
    factor: SharedFactor<T>,
    scales: [Vec<f64>; 2],
    pub diagnosis: Diagnosis,
    condition: Option<f64>,
}

/// An examination at work.
struct Sitting<'a, T: Scalar> {
    examination: &'a Examination<T>,
    spare: &'a mut Buffer<T>,
    /// The part of the matrix that was last used.
    part: (Part, Cow<'a, SparseMatrix<T>>),
}

/// `|A|inf`.
pub(super) fn row_norm<T: Scalar>(a: &SparseMatrix<T>) -> f64 {
    (0..a.rows()).map(|row| a.row(row).map(|(_, value)| value.abs()).sum()).fold(0.0, f64::max)
}

impl<T: Scalar> Sitting<'_, T> {
    fn matrix(&mut self, part: Part) -> Result<&SparseMatrix<T>> {
        let whole = &self.examination.matrix;
        if part != Part::Whole && part != self.part.0 {
            self.part = (part, Cow::Owned(whole.transposed(part == Part::Adjoint)?));
        }
        Ok(if part == Part::Whole { whole } else { &self.part.1 })
    }
}

impl<T: Scalar> Equilibrated<T> for Sitting<'_, T> {
    fn scales(&self) -> &[Vec<f64>; 2] {
        &self.examination.scales
    }

    fn norm(&mut self, part: Part) -> Result<f64> {
        self.matrix(part).map(row_norm)
    }

    fn product(&mut self, part: Part, x: &[T]) -> Result<Vec<T>> {
        accurate_product(self.matrix(part)?, x)
    }

    fn solve_unscaled(&mut self, part: Part, x: &mut [T]) -> Result<()> {
        self.examination.factor.with(|factor| factor.solve_on_host(part, x, Some(self.spare)))
    }
}

/// Each call overwrites `spare`, a vector on the device.
impl<T: Scalar> Examination<T> {
    pub fn new(
        whole: &WholeMatrix<T>,
        factor: &SharedFactor<T>,
        spare: &mut Buffer<T>,
    ) -> Result<Self> {
        let a = whole.to_host()?;
        let by_diagonal = || {
            let scale = |row: usize| scale_of_diagonal(a.get(row, row).map_or(1.0, T::abs));
            memory::collect((0..a.rows()).map(scale))
        };
        let scales = match factor.with(|factor| factor.scales())? {
            Some(scales) => scales,
            None => [by_diagonal()?, by_diagonal()?],
        };
        let (matrix, factor) = (a.scaled(&scales[0], &scales[1])?, factor.clone());
        let mut examination =
            Self { matrix, factor, scales, diagnosis: Diagnosis::Unsure, condition: None };
        let diagnosis = examination.sitting(spare).diagnose()?;
        examination.diagnosis = diagnosis;
        Ok(examination)
    }

    pub fn sitting<'a>(&'a self, spare: &'a mut Buffer<T>) -> impl Equilibrated<T> {
        Sitting { examination: self, spare, part: (Part::Whole, Cow::Borrowed(&self.matrix)) }
    }

    /// An estimate in the 1-norm, for a regular matrix. If it is too large, the diagnosis changes.
    pub fn condition(&mut self, spare: &mut Buffer<T>) -> Result<Option<f64>> {
        if matches!(self.diagnosis, Diagnosis::Regular { .. }) && self.condition.is_none() {
            let condition = self.sitting(spare).condition()?;
            match condition {
                Some(_) => self.condition = condition,
                None => self.diagnosis = Diagnosis::Singular,
            }
        }
        Ok(self.condition)
    }

    /// The row with the largest part in a combination that vanishes, which `F^-T` brings out of any vector.
    pub fn dependent_row(&self, spare: &mut Buffer<T>) -> Result<usize> {
        let mut weights: Vec<T> = Random::new(0).vector(self.matrix.rows())?;
        self.sitting(spare).solve(Part::Adjoint, &mut weights)?;
        let by_weight = |&a: &usize, &b: &usize| weights[a].abs().total_cmp(&weights[b].abs());
        Ok((0..weights.len()).max_by(by_weight).unwrap_or(0))
    }
}
