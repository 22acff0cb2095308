//! What a solver can be told beyond its matrix and its options.

use axeb_core::require;

use crate::{Cause, DenseMatrix, Operator, Options, Precond};

/// The parts of a problem that, unlike [`crate::Options`], are in its scalar type.
///
/// ```
/// use axeb::{DenseMatrix, Extras, Method, Options, Solver, SparseMatrix};
///
/// // Two nodes joined by a spring, and held by nothing.
/// let values = vec![1.0, -1.0, -1.0, 1.0];
/// let a = SparseMatrix::from_csr((2, 2), vec![0, 2, 4], vec![0, 1, 0, 1], values)?;
/// let nullspace = Some(DenseMatrix::from_column(vec![1.0, 1.0]));
/// let options = Options { method: Method::Cg, ..Options::default() };
/// let mut solver = Solver::with_extras(&a, &options, &Extras { nullspace, ..Extras::default() })?;
/// let x = solver.solve(&[1.0, -1.0])?;
/// assert!((x[0] - 0.5f64).abs() < 1e-8 && (x[1] + 0.5).abs() < 1e-8);
/// assert!(solver.solve(&[1.0, 0.0]).is_err());
/// # Ok::<(), axeb::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Extras<T> {
    /// Independent columns `n` with `A n = 0`. Solutions are orthogonal to them.
    pub nullspace: Option<DenseMatrix<T>>,
    /// For multigrid: independent columns that `A` takes nearly to 0, such as the rigid motions of a solid.
    pub near_nullspace: Option<DenseMatrix<T>>,
    /// For CPR: the weight of each equation in its cell's pressure equation.
    pub pressure_weights: Option<Vec<T>>,
    /// The caller's own `M^-1`, in place of [`crate::Options::precond`].
    pub preconditioner: Option<Operator<T>>,
}

impl<T> Default for Extras<T> {
    fn default() -> Self {
        Self { nullspace: None, near_nullspace: None, pressure_weights: None, preconditioner: None }
    }
}

impl<T> Extras<T> {
    /// Valid options, with the preconditioner that these are for if it was left open.
    pub(crate) fn settle(&self, options: &Options) -> Result<Options, Cause> {
        let mut options = options.clone();
        options.settle_schwarz();
        for (is_given, name, precond) in [
            (self.near_nullspace.is_some(), "a near-null space is", Precond::Amg),
            (self.pressure_weights.is_some(), "pressure weights are", Precond::Cpr),
        ] {
            if is_given && options.precond == Precond::Auto && !options.implies_factorization() {
                options.precond = precond;
            }
            let asked = options.precond_for_matrix();
            require!(
                !is_given || asked == precond || (asked.is_cpr() && precond.is_cpr()),
                "{name} for the preconditioner {precond}, not for {asked}"
            );
        }
        options.validate()?;
        Ok(options)
    }
}
