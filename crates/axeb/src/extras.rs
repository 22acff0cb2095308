//! What a solver can be told beyond its matrix and its options.

use crate::{DenseMatrix, Operator};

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
    /// The caller's own `M^-1`, in place of [`crate::Options::precond`].
    pub preconditioner: Option<Operator<T>>,
}

impl<T> Default for Extras<T> {
    fn default() -> Self {
        Self { nullspace: None, preconditioner: None }
    }
}
