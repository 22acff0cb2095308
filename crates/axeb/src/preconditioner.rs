//! A preconditioner for the caller's own Krylov method.

use std::borrow::Cow;

use axeb_core::{first_failing, memory, require};
use axeb_iterative::{Coarsening, System, Values};

use crate::auto::Decision;
use crate::given::Given;
use crate::multigrid::limit_levels;
use crate::selection::Selection;
use crate::solver::write_vector;
use crate::{
    Buffer, Cancel, Cause, Device, Extras, Method, Options, Precond, Result, Scalar, SparseMatrix,
    set_up,
};

/// A preconditioner of a matrix, on a device: block ILU(0) unless the options name another.
///
/// Updates behave as those of [`crate::Solver`] do, but multigrid keeps its first aggregates for good.
///
/// ```
/// use axeb::{Options, Preconditioner, SparseMatrix};
///
/// let a = SparseMatrix::from_bsr((2, 2), 2, vec![0, 1], vec![0], vec![0.0, 2.0, 4.0, 0.0])?;
/// let mut ilu = Preconditioner::new(&a, &Options { relaxation: 0.5, ..Options::default() })?;
/// assert_eq!(ilu.apply(&[4.0, 16.0])?, [2.0, 1.0]);
/// # Ok::<(), axeb::Error>(())
/// ```
pub struct Preconditioner<T: Scalar> {
    pub(crate) system: System<T>,
    input: Buffer<T>,
    output: Buffer<T>,
    cancel: Cancel,
}

impl<T: Scalar> Preconditioner<T> {
    /// Analyses and factors a square matrix. Of the options, those of the method do not count, but
    /// that CG or MINRES gives Schwarz its symmetric form.
    pub fn new(a: &SparseMatrix<T>, options: &Options) -> Result<Self> {
        Self::with_extras(a, options, &Extras::default())
    }

    /// [`Preconditioner::new`] with a near-null space or pressure weights.
    pub fn with_extras(a: &SparseMatrix<T>, options: &Options, extras: &Extras<T>) -> Result<Self> {
        let mut preconditioner = Self::analyze(a, options, extras)?;
        preconditioner.update(a)?;
        Ok(preconditioner)
    }

    /// [`Preconditioner::with_extras`] for the pattern alone. An update must follow.
    #[inline(never)]
    pub fn analyze(a: &SparseMatrix<T>, options: &Options, extras: &Extras<T>) -> Result<Self> {
        require!(
            extras.nullspace.is_none() && extras.preconditioner.is_none(),
            "only a solver takes an operator, a preconditioner of the caller's or a null space"
        );
        require!(
            options.precond != Precond::None,
            "a `Preconditioner` cannot be of the kind `none`"
        );
        require!(
            options.triangle.is_none() && options.shift == 0.0,
            "a `Preconditioner` takes the whole matrix, with no shift: `whole_matrix` makes it"
        );
        let method = match options.method {
            method @ (Method::Cg | Method::Minres) if options.implies_schwarz() => method,
            _ if options.implies_schwarz() => Method::Gmres,
            _ => Method::Bicgstab,
        };
        let options = &extras.settle(&Options { method, restart: None, ..options.clone() })?;
        let selection = Selection::new(
            &Given::whole(Cow::Borrowed(a)),
            &Decision::named(options.method),
            options,
            extras,
            None,
        )?;
        let (mut preconditioner, report) = set_up::analyze(a, options, &selection, |system| {
            let vector = || system.device().zeros(a.rows());
            Ok(Self { input: vector()?, output: vector()?, system, cancel: options.cancel.clone() })
        })?;
        let Self { system, input, .. } = &mut preconditioner;
        limit_levels(system.coarsening(), input.device(), (&report, options.gpu_memory));
        Ok(preconditioner)
    }

    pub(crate) fn rows(&self) -> usize {
        self.system.rows()
    }

    pub(crate) fn coarsening(&mut self) -> Option<Coarsening<'_, T>> {
        self.system.coarsening()
    }

    /// Where it runs. Buffers that are passed to it must come from here.
    pub fn device(&self) -> &Device {
        self.system.device()
    }

    /// How many zero or missing diagonal entries the last factorisation replaced.
    pub fn replaced_pivots(&self) -> usize {
        self.system.replaced_pivots().unwrap_or(0)
    }

    /// IC(0) factored `A + shift diag(A)`. Other kinds have no shift.
    pub fn shift(&self) -> Option<f64> {
        self.system.shift()
    }

    /// Takes a matrix with the same pattern and new values.
    pub fn update(&mut self, a: &SparseMatrix<T>) -> Result<()> {
        self.take(Values::Matrix(a))
    }

    /// [`Preconditioner::update`] from the values alone, ordered as [`SparseMatrix::values`] is.
    pub fn update_values(&mut self, values: &[T]) -> Result<()> {
        self.take(Values::Host(values))
    }

    /// [`Preconditioner::update_values`] from the device.
    pub fn update_on_device(&mut self, values: &Buffer<T>) -> Result<()> {
        self.take(Values::Device(values))
    }

    #[inline(never)]
    pub(crate) fn take(&mut self, values: Values<T>) -> Result<()> {
        self.cancel.check()?;
        Ok(self.system.update(values)?)
    }

    /// `M^-1 d`, times the relaxation.
    pub fn apply(&mut self, d: &[T]) -> Result<Vec<T>> {
        let mut output = memory::zeros(self.output.len())?;
        self.apply_into(d, &mut output)?;
        Ok(output)
    }

    /// [`Preconditioner::apply`] into the caller's memory.
    pub fn apply_into(&mut self, d: &[T], output: &mut [T]) -> Result<()> {
        write_vector("d", d, &mut self.input)?;
        require!(
            output.len() == d.len(),
            "the output has {} rows, but d has {}",
            output.len(),
            d.len()
        );
        if let Some(row) = first_failing(d, |value| value.is_finite()) {
            return Err(Cause::VectorNotFinite { vector: "d", row, precision: T::NAME }.into());
        }
        self.system.precondition(&self.input, &mut self.output)?;
        Ok(self.output.read(output)?)
    }

    pub(crate) fn queue(
        &mut self,
        d: &Buffer<T>,
        output: &mut Buffer<T>,
    ) -> std::result::Result<(), Cause> {
        self.system.precondition(d, output)
    }

    /// Queues [`Preconditioner::apply`] on the device, without waiting for it. A NaN in `d`
    /// therefore gives NaNs, not an error.
    pub fn apply_on_device(&mut self, d: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        Ok(self.queue(d, output)?)
    }

    /// Queues `output = A x` with the matrix that was factored.
    pub fn multiply_on_device(&mut self, x: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        Ok(self.system.multiply(x, output)?)
    }
}
