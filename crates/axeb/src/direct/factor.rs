//! What a complete factor offers beyond checked solves.

use axeb_core::{count_columns, memory};
use axeb_direct::{Part, inverse_norm};

use super::SharedFactor;
use crate::{Buffer, Cause, Result, Scalar, SparseMatrix};

/// A solver's factor `L`, where `L L' = A(p, p)`. Its solves compute no residual.
///
/// ```
/// use axeb::{Method, Options, Part, Solver, SparseMatrix};
///
/// let a = SparseMatrix::from_csr((2, 2), vec![0, 2, 4], vec![0, 1, 0, 1], vec![4.0, 2.0, 2.0, 5.0])?;
/// let mut solver = Solver::new(&a, &Options { method: Method::Cholesky, ..Options::default() })?;
/// let mut factor = solver.factor()?;
/// assert!((factor.log_determinant()? - 16f64.ln()).abs() < 1e-14);
///
/// let mut y = factor.permute(&[8.0, 12.0])?;
/// factor.solve(Part::Lower, &mut y)?;
/// factor.solve(Part::Upper, &mut y)?;
/// let x = factor.unpermute(&y)?;
/// assert!((x[0] - 1.0f64).abs() < 1e-14 && (x[1] - 2.0).abs() < 1e-14);
/// # Ok::<(), axeb::Error>(())
/// ```
pub struct Factor<'a, T> {
    pub(crate) shared: &'a SharedFactor<T>,
    /// A vector on the device, free to overwrite.
    pub(crate) spare: &'a mut Buffer<T>,
    /// `|A|1`.
    pub(crate) norm: f64,
}

impl<T: Scalar> Factor<'_, T> {
    /// `p`.
    pub fn permutation(&self) -> Result<Vec<u32>> {
        Ok(self.shared.with(|factor| factor.symbolic().permutation())?)
    }

    /// `L`, without its zeros. It must have fewer than 2^31 entries.
    pub fn lower(&self) -> Result<SparseMatrix<T>> {
        Ok(self.shared.with(|factor| factor.lower())?)
    }

    /// The natural logarithm of the determinant of `A`.
    pub fn log_determinant(&self) -> Result<f64> {
        Ok(self.shared.with(|factor| factor.log_determinant())?)
    }

    /// An estimate of `|A|1 |A^-1|1`, from about ten solves. It is never too high, and seldom low by
    /// more than 3 times.
    pub fn condition_estimate(&mut self) -> Result<f64> {
        // Scaling the vectors keeps the inverse's columns in range wherever the condition is.
        let (root, rows) = (self.norm.sqrt(), self.spare.len());
        let solve = |x: &mut [T]| {
            x.iter_mut().for_each(|value| *value = value.scaled(root));
            self.shared.with(|factor| factor.solve_on_host(Part::Whole, x, self.spare))
        };
        Ok(root * inverse_norm(rows, solve)?)
    }

    /// `x(p)` for each column of `x`.
    pub fn permute(&self, x: &[T]) -> Result<Vec<T>> {
        self.gather(&self.permutation()?, x)
    }

    /// The inverse of [`Factor::permute`].
    pub fn unpermute(&self, x: &[T]) -> Result<Vec<T>> {
        self.gather(&axeb_graph::ordering::places_in(&self.permutation()?)?, x)
    }

    fn gather(&self, sources: &[u32], x: &[T]) -> Result<Vec<T>> {
        let (len, rows) = (x.len(), self.spare.len());
        count_columns("x", len, rows)?;
        let entry = |index: usize| x[index - index % rows + sources[index % rows] as usize];
        Ok(memory::collect((0..len).map(entry))?)
    }

    /// Solves in place, for any number of columns. A NaN in them, or an overflow, is an error.
    pub fn solve(&mut self, part: Part, x: &mut [T]) -> Result<()> {
        let (rows, precision) = (self.spare.len().max(1), T::NAME);
        let first_not_finite =
            |x: &[T]| x.iter().position(|value| !value.is_finite()).map(|index| index % rows);
        if let Some(row) = first_not_finite(x) {
            return Err(Cause::VectorNotFinite { vector: "b", row, precision }.into());
        }
        self.shared.with(|factor| factor.solve_on_host(part, x, self.spare))?;
        first_not_finite(x)
            .map_or(Ok(()), |row| Err(Cause::SolutionOverflow { row, precision }.into()))
    }

    /// Queues [`Factor::solve`] on the solver's device, from `b` into `x`. A NaN or an overflow
    /// therefore shows in `x`, and is no error.
    pub fn solve_on_device(&mut self, part: Part, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        Ok(self.shared.with(|factor| factor.solve(part, Some(b), x))?)
    }
}
