//! What a dense factor can tell, and the factors themselves.

use axeb_core::require;
use axeb_dense::{Factors, Form, LuFactors, Operation, System};
use axeb_direct::determinant_of;

use super::DenseSolver;
use super::set_up::{place_dense, system_on};
use crate::examination::{Diagnosis, condition_of};
use crate::{Cause, DenseMatrix, Determinant, Device, Method, Options, Result, Scalar};

impl<T: Scalar> DenseSolver<T> {
    /// The determinant of `A`. It is an error if rounding alone could have made it.
    pub fn determinant(&mut self) -> Result<Determinant> {
        let diagnosis = self.examine()?.diagnosis;
        if diagnosis == Diagnosis::Unsure && self.may_rescue() {
            return self.rescuer()?.factor()?.determinant();
        }
        diagnosis.check_determinant()?;
        let Factors { form, row_scales, pivots, diagonal, .. } = self.system.factors()?;
        let exchanges = pivots.iter().zip(0..).filter(|&(&pivot, row)| pivot != row).count();
        let (sign, logarithm) = determinant_of(
            diagonal,
            *form == Form::Cholesky,
            exchanges % 2 == 1,
            row_scales.iter(),
        );
        Ok(Determinant { sign, logarithm })
    }

    /// As [`crate::Factor::condition_estimate`].
    #[inline(never)]
    pub fn condition_estimate(&mut self) -> Result<f64> {
        let may_rescue = self.may_rescue();
        match self.examine()?.diagnosis {
            Diagnosis::Regular { .. } => {}
            Diagnosis::Singular => return Ok(f64::INFINITY),
            Diagnosis::Unsure if may_rescue => {
                return self.rescuer()?.factor()?.condition_estimate();
            }
            Diagnosis::Unsure => return Err(Diagnosis::Unsure.untrusted("condition").into()),
        }
        let norm = self
            .system
            .sizes(Operation::Transposed)?
            .iter()
            .map(|size| size.total)
            .fold(0.0, f64::max);
        Ok(condition_of(norm, self.report.n, |part, x: &mut [T]| self.solve_unchecked(part, x))?)
    }

    /// The factors of LU. If the rows differ much in size, the pivots were chosen as if they did not, so
    /// `L` may have entries above 1.
    pub fn lu_factors(&mut self) -> Result<LuFactors<T>> {
        self.widen()?;
        require!(
            self.system.factors()?.form == Form::Lu,
            "the factor is Cholesky's: name the method lu"
        );
        Ok(finite_factors(&self.system)?)
    }

    /// Cholesky's `L`, with zeros above its diagonal.
    pub fn cholesky_factor(&mut self) -> Result<DenseMatrix<T>> {
        self.widen()?;
        require!(
            self.system.factors()?.form == Form::Cholesky,
            "the factor is LU's, not Cholesky's"
        );
        Ok(self.system.cholesky_factor()?)
    }
}

fn finite_factors<T: Scalar>(system: &System<T>) -> std::result::Result<LuFactors<T>, Cause> {
    let factors = system.lu_factors()?;
    match axeb_core::first_failing(factors.packed.values(), |entry| entry.is_finite()) {
        None => Ok(factors),
        Some(_) => Err(Cause::Untrusted { figure: "factor", reason: "its entries overflow" }),
    }
}

/// Factors a matrix of any shape, with the pivots that LAPACK's `getrf` would choose. A singular matrix
/// is no error here.
///
/// ```
/// let a = axeb::DenseMatrix::new(3, 2, vec![1.0, 4.0, 2.0, 3.0, 8.0, 8.0])?;
/// let factors = axeb::lu(&a, &axeb::Options::default())?;
/// assert_eq!(factors.pivots, [1, 2]);
/// assert_eq!(factors.packed.values(), [4.0, 0.5, 0.25, 8.0, 4.0, 0.25]);
/// # Ok::<(), axeb::Error>(())
/// ```
pub fn lu<T: Scalar>(a: &DenseMatrix<T>, options: &Options) -> Result<LuFactors<T>> {
    let (rows, columns) = (a.rows(), a.columns());
    lu_with((rows, columns), &[], options, |matrix| {
        matrix.write_block(0..rows, 0..columns, a.values(), rows)
    })
}

/// [`lu`] of the matrix that `write` fills in: on open `devices`, or if there are none where the
/// options say.
pub fn lu_with<T: Scalar>(
    shape: (usize, usize),
    devices: &[Device],
    options: &Options,
    write: impl FnOnce(&mut crate::DealtMatrix<T>) -> std::result::Result<(), Cause>,
) -> Result<LuFactors<T>> {
    options.check_dense()?;
    require!(
        options.method != Method::Cholesky,
        "the factors of LU cannot be had by the method cholesky"
    );
    let once = Options { expected_solves: 1, ..options.clone() };
    let set_up = |devices: &[Device]| system_on(devices, shape, (&[Form::Lu], None), options);
    let mut system = match devices {
        [] => place_dense::<T, _>(shape, &once, set_up)?.work,
        devices => set_up(devices)?,
    };
    write(system.matrix_mut())?;
    system.factor(Form::Lu, false)?;
    Ok(finite_factors(&system)?)
}
