//! What a complete factor offers beyond checked solves.

use axeb_core::{count_columns, memory, require};
use axeb_direct::{Factorization, Form, Part, Pivots};
use serde::Serialize;

use super::examination::row_norm;
use crate::examination::{Diagnosis, condition_of};
use crate::{Buffer, C64, Cause, Result, Scalar, Solver, SparseMatrix};

/// Zero pivots are counted only if all others exceed so many epsilons.
const GAP_EPSILONS: f64 = 1e3;

/// A determinant, which is `sign * exp(logarithm)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Determinant {
    /// Its modulus is 1, or it is 0 for a structurally singular matrix.
    pub sign: C64,
    /// The natural logarithm of the modulus.
    pub logarithm: f64,
}

/// How many eigenvalues of a Hermitian matrix have each sign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Inertia {
    /// Above 0.
    pub positive: usize,
    /// Below 0.
    pub negative: usize,
    /// 0, to working precision.
    pub zero: usize,
}

/// A solver's complete factor. Its solves compute no residual. Cholesky's is `L`, where `L L' = A(p, p)`.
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
pub struct Factor<'a, T: Scalar> {
    solver: &'a mut Solver<T>,
}

impl<T: Scalar> Solver<T> {
    /// The complete factor. If `auto` has chosen an iteration, it turns to a factorisation.
    #[inline(never)]
    pub fn factor(&mut self) -> Result<Factor<'_, T>> {
        self.demand_factor("a complete factor")?;
        self.restore_factor()?;
        Ok(Factor { solver: self })
    }
}

impl<T: Scalar> Factor<'_, T> {
    fn with<R>(
        &self,
        work: impl FnOnce(&mut Factorization<T>) -> std::result::Result<R, Cause>,
    ) -> Result<R> {
        Ok(self.solver.direct.as_ref().expect("a factor was demanded").factor.with(work)?)
    }

    /// `p`, the order in which the columns are eliminated.
    pub fn permutation(&self) -> Result<Vec<u32>> {
        self.with(|factor| factor.symbolic().permutation())
    }

    /// Cholesky's `L`, without its zeros. It must have fewer than 2^31 entries.
    #[inline(never)]
    pub fn lower(&self) -> Result<SparseMatrix<T>> {
        self.with(|factor| factor.lower())
    }

    /// Strengthens the factor until it passes a test, if it can. Returns what it then shows of the matrix.
    fn secure(&mut self, is_enough: impl Fn(Diagnosis, usize) -> bool) -> Result<Diagnosis> {
        loop {
            let diagnosis = self.solver.diagnose()?;
            if is_enough(diagnosis, self.solver.report.perturbed_pivots.unwrap_or(0))
                || !self.solver.strengthen(true)?
            {
                return Ok(diagnosis);
            }
        }
    }

    /// [`Factor::secure`] for figures that need the pivots' values, and not just their signs.
    fn secure_values(&mut self) -> Result<Diagnosis> {
        let is_enough = |diagnosis, perturbed| match diagnosis {
            Diagnosis::Regular { contraction } => perturbed == 0 && contraction < T::EPSILON.cbrt(),
            _ => diagnosis == Diagnosis::Singular,
        };
        let diagnosis = self.secure(is_enough)?;
        let is_perturbed = self.solver.report.perturbed_pivots.is_some_and(|count| count > 0);
        Ok(if is_perturbed && diagnosis != Diagnosis::Singular {
            Diagnosis::Unsure
        } else {
            diagnosis
        })
    }

    fn pivots(&self) -> Result<Pivots<T>> {
        self.with(|factor| factor.pivots())
    }

    /// The determinant of `A`. It is an error if rounding alone could have made it.
    #[inline(never)]
    pub fn determinant(&mut self) -> Result<Determinant> {
        let diagnosis = self.secure_values()?;
        let is_fresh = self.solver.direct_parts().0.is_analysis_fresh;
        if is_fresh && self.with(|factor| Ok(factor.symbolic().pivoting.deficiency.is_some()))? {
            return Ok(Determinant { sign: C64::ZERO, logarithm: f64::NEG_INFINITY });
        }
        diagnosis.check_determinant()?;
        let (sign, logarithm) = self.pivots()?.determinant()?;
        Ok(Determinant { sign, logarithm })
    }

    /// The natural logarithm of the modulus of [`Factor::determinant`].
    pub fn log_determinant(&mut self) -> Result<f64> {
        Ok(self.determinant()?.logarithm)
    }

    /// The inertia of a Hermitian `A`. It is an error if rounding could have changed it.
    #[inline(never)]
    pub fn inertia(&mut self) -> Result<Inertia> {
        require!(
            self.solver.direct_parts().0.form.conjugates(),
            "only a real symmetric or a Hermitian matrix has an inertia, by the method cholesky or ldlt"
        );
        let diagnosis =
            self.secure(|diagnosis, _| matches!(diagnosis, Diagnosis::Regular { .. }))?;
        let pivots = self.pivots()?;
        let [positive, negative, zero] = pivots.signs();
        let has_gap = zero > 0 && pivots.least_nonzero() > GAP_EPSILONS * T::EPSILON;
        match has_gap || matches!(diagnosis, Diagnosis::Regular { .. }) {
            true => Ok(Inertia { positive, negative, zero }),
            false => Err(diagnosis.untrusted("inertia").into()),
        }
    }

    /// An estimate of `|A|1 |A^-1|1`, from about ten solves. It is never too high, and seldom low by
    /// more than 3 times. It is infinite if the matrix is singular to working precision.
    #[inline(never)]
    pub fn condition_estimate(&mut self) -> Result<f64> {
        match self.secure_values()? {
            Diagnosis::Regular { .. } => {}
            Diagnosis::Singular => return Ok(f64::INFINITY),
            Diagnosis::Unsure => return Err(Diagnosis::Unsure.untrusted("condition").into()),
        }
        let norm = match self.solver.direct_parts() {
            (direct, whole) if direct.form == Form::General => {
                row_norm(&whole.to_host()?.transposed(false)?)
            }
            _ => self.solver.method.system().norm(),
        };
        Ok(condition_of(norm, self.solver.report.n, |part, x: &mut [T]| {
            self.solve_on_host(part, x)
        })?)
    }

    fn solve_on_host(&mut self, part: Part, x: &mut [T]) -> std::result::Result<(), Cause> {
        let shared = self.solver.direct_parts().0.factor.clone();
        shared.with(|factor| factor.solve_on_host(part, x, Some(&mut self.solver.x)))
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
        let (len, rows) = (x.len(), self.solver.report.n);
        count_columns("x", len, rows)?;
        let entry = |index: usize| x[index - index % rows + sources[index % rows] as usize];
        Ok(memory::collect((0..len).map(entry))?)
    }

    /// Solves in place, for any number of columns. A NaN in them, or an overflow, is an error.
    #[inline(never)]
    pub fn solve(&mut self, part: Part, x: &mut [T]) -> Result<()> {
        let (rows, precision) = (self.solver.report.n.max(1), T::NAME);
        let first_not_finite =
            |x: &[T]| x.iter().position(|value| !value.is_finite()).map(|index| index % rows);
        if let Some(row) = first_not_finite(x) {
            return Err(Cause::VectorNotFinite { vector: "b", row, precision }.into());
        }
        self.solve_on_host(part, x)?;
        first_not_finite(x)
            .map_or(Ok(()), |row| Err(Cause::SolutionOverflow { row, precision }.into()))
    }

    /// Queues [`Factor::solve`] on the solver's device, from `b` into `x`. A NaN or an overflow
    /// therefore shows in `x`, and is no error.
    #[inline(never)]
    pub fn solve_on_device(&mut self, part: Part, b: &Buffer<T>, x: &mut Buffer<T>) -> Result<()> {
        self.with(|factor| factor.solve(part, b, x))
    }
}
