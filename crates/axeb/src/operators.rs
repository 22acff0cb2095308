//! Solvers for an `A` that is known only by its products.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use axeb_core::{lock, memory, require};
use axeb_iterative::Values;

use crate::auto::Decision;
use crate::given::{Given, stand_in};
use crate::{
    Buffer, DeviceChoice, DevicePattern, Extras, Method, Operator, Options, Precond,
    Preconditioner, Result, Scalar, Solver, SparseMatrix,
};

impl<T: Scalar> Solver<T> {
    /// A solver for an `A` that is known only by its products. Success is checked with one more.
    ///
    /// ```
    /// use axeb::{Extras, Operator, Options, Solver};
    ///
    /// let a = Operator::on_host(2, |x: &[f64], y| {
    ///     y.copy_from_slice(&[2.0 * x[0] + x[1], 4.0 * x[1]]);
    ///     Ok(())
    /// });
    /// let mut solver = Solver::matrix_free(&a, &Options::default(), &Extras::default())?;
    /// let x = solver.solve(&[3.0, 4.0])?;
    /// assert!((x[0] - 1.0).abs() < 1e-7 && (x[1] - 1.0).abs() < 1e-7);
    /// # Ok::<(), axeb::Error>(())
    /// ```
    #[inline(never)]
    pub fn matrix_free(a: &Operator<T>, options: &Options, extras: &Extras<T>) -> Result<Self> {
        options.validate()?;
        let given = Given::whole(Cow::Owned(identity(a.rows())?));
        let mut solver =
            Self::set_up(&given, &Decision::named(options.method), options, extras, Some(a))?;
        solver.take_first(&given.matrix)?;
        (solver.is_matrix_free, solver.report.nnz) = (true, 0);
        Ok(solver)
    }

    /// [`Solver::matrix_free`] with a preconditioner that is made from a matrix near `A`, such as a
    /// reservoir's without its wells. Updates give that matrix new values.
    ///
    /// ```
    /// use axeb::{Extras, Operator, Options, Solver, SparseMatrix};
    ///
    /// let near = SparseMatrix::from_csr((2, 2), vec![0, 1, 2], vec![0, 1], vec![2.0, 4.0])?;
    /// let a = Operator::on_host(2, |x: &[f64], y| {
    ///     y.copy_from_slice(&[2.0 * x[0] + x[1], 4.0 * x[1]]);
    ///     Ok(())
    /// });
    /// let mut solver = Solver::with_operator(&a, &near, &Options::default(), &Extras::default())?;
    /// assert!((solver.solve(&[3.0, 4.0])?[0] - 1.0).abs() < 1e-7);
    /// # Ok::<(), axeb::Error>(())
    /// ```
    pub fn with_operator(
        a: &Operator<T>,
        near: &SparseMatrix<T>,
        options: &Options,
        extras: &Extras<T>,
    ) -> Result<Self> {
        Self::beside(a, (near, Values::Matrix(near)), options, extras)
    }

    /// [`Solver::with_operator`] for a matrix that is on a device, where the solver then runs.
    pub fn with_operator_on_device(
        a: &Operator<T>,
        pattern: &DevicePattern,
        values: &Buffer<T>,
        options: &Options,
        extras: &Extras<T>,
    ) -> Result<Self> {
        let (blank, options) = stand_in(pattern, values, options)?;
        Self::beside(a, (&blank, Values::Device(values)), &options, extras)
    }

    #[inline(never)]
    fn beside(
        a: &Operator<T>,
        (near, values): (&SparseMatrix<T>, Values<T>),
        options: &Options,
        extras: &Extras<T>,
    ) -> Result<Self> {
        let options = &extras.settle(options)?;
        let (rows, precond) = (a.rows(), options.precond_for_matrix());
        require!(
            near.rows() == rows,
            "the matrix has {} rows, but the operator has {rows}",
            near.rows()
        );
        require!(
            extras.preconditioner.is_none() && precond != Precond::None,
            "beside an operator, a matrix serves only to make one of axeb's own preconditioners, \
             for a Krylov method"
        );
        require!(
            options.method != Method::Schwarz,
            "the method schwarz needs the matrix itself, not an operator"
        );
        let mut own = Options { precond, ..options.clone() };
        if own.device == DeviceChoice::Auto {
            own.device = DeviceChoice::Cpu;
        }
        let Extras { near_nullspace, pressure_weights, nullspace, .. } = extras.clone();
        let help = Extras { near_nullspace, pressure_weights, ..Extras::default() };
        let mut preconditioner = Preconditioner::analyze(near, &own, &help)?;
        preconditioner.take(values)?;
        let device = DeviceChoice::Open(preconditioner.device().clone());
        let shared = Arc::new(Mutex::new(preconditioner));
        let inverse = Arc::clone(&shared);
        let inverse = Operator::on_device(rows, move |d, z| Ok(lock(&inverse).queue(d, z)?));

        let Options {
            method,
            rtol,
            atol,
            max_iter,
            restart,
            threads,
            gpu_memory,
            reanalyze,
            cancel,
            ..
        } = own;
        let options = Options {
            method,
            device,
            rtol,
            atol,
            max_iter,
            restart,
            threads,
            gpu_memory,
            reanalyze,
            cancel,
            ..Options::default()
        };
        let extras = Extras { preconditioner: Some(inverse), nullspace, ..Extras::default() };
        let mut solver = Self::matrix_free(a, &options, &extras)?;
        let report = &mut solver.report;
        report.why = format!(
            "{} on the operator, with {} of the matrix",
            report.method.title(),
            precond.title()
        );
        (report.precond, report.nnz, report.block_size) =
            (precond, near.values().len(), near.block_size());
        (solver.lasting_why, solver.near) = (solver.report.why.len(), Some(shared));
        solver.review_coarsening();
        Ok(solver)
    }
}

fn identity<T: Scalar>(rows: usize) -> Result<SparseMatrix<T>> {
    axeb_core::check_shape((rows, rows))?;
    let counting = |len: usize| memory::collect(0..len as u32);
    let ones = memory::collect(std::iter::repeat_n(T::ONE, rows))?;
    Ok(SparseMatrix::from_csr((rows, rows), counting(rows + 1)?, counting(rows)?, ones)?)
}
