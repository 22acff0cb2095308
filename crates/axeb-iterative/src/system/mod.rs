//! A matrix and its preconditioner, on one device.

mod coarsening;
mod operations;
mod ranks;

use std::sync::Arc;

use axeb_core::{Error, Pattern, Result, Scalar, SparseMatrix, require};
use axeb_device::{Buffer, Device};
use axeb_kernels::Ptr;

pub use coarsening::Coarsening;

use crate::SystemPlan;
use crate::border::Border;
use crate::matrix::Matrix;
use crate::nullspace::Projector;
use crate::operator::Callback;
use crate::preconditioner::{self, Preconditioner};

/// New values for an analysed pattern: the blocks in the pattern's order, each row by row.
#[derive(Clone, Copy)]
pub enum Values<'a, T> {
    /// A matrix, whose pattern is checked against the analysed one.
    Matrix(&'a SparseMatrix<T>),
    /// The values alone.
    Host(&'a [T]),
    /// The values alone, already on the device.
    Device(&'a Buffer<T>),
}

impl<T: Scalar> Values<'_, T> {
    /// An error unless these values are for this pattern and device.
    pub fn check_fit(
        self,
        pattern: &Arc<Pattern>,
        block_size: usize,
        device: &Device,
    ) -> Result<()> {
        if let Values::Matrix(a) = self {
            require!(
                a.block_size() == block_size && a.pattern() == pattern,
                "the new matrix has another pattern or block size than the one that was analysed"
            );
        }
        self.check_len(pattern.columns().len() * block_size.pow(2), device)
    }

    /// The values as a buffer, which lasts no longer than they do, and is only read.
    pub(crate) fn on(self, device: &Device) -> Result<Buffer<T>> {
        let (first, len) = match self {
            Values::Matrix(a) => return Values::Host(a.values()).on(device),
            Values::Host(values) if device.gpu_info().is_some() => return device.upload(values),
            Values::Host(values) => (values.as_ptr().cast_mut(), values.len()),
            Values::Device(values) => (values.address(), values.len()),
        };
        // SAFETY: they are in the device's memory.
        unsafe { Buffer::borrow(device, first, len) }
    }

    /// An error unless there are so many, and for this device.
    pub(crate) fn check_len(self, stored: usize, device: &Device) -> Result<()> {
        match self {
            Values::Matrix(a) => Values::Host(a.values()).check_len(stored, device)?,
            Values::Host(values) => {
                let len = values.len();
                require!(
                    len == stored,
                    "there are {len} new values, but the pattern stores {stored}"
                );
            }
            Values::Device(values) => values.expect("the buffer of new values", device, stored)?,
        }
        Ok(())
    }
}

/// An analysed pattern, with room for a matrix on it and for its preconditioner.
pub struct System<T: Scalar> {
    pub(crate) matrix: Matrix<T>,
    preconditioner: Box<dyn Preconditioner<T>>,
    /// The caller's `A`, which takes the matrix's place.
    operator: Option<Callback<T>>,
    projector: Option<Projector<T>>,
    /// With other ranks: the rows that are coupled to theirs, which the matrix lacks.
    border: Option<Box<Border<T>>>,
    /// The name of what needs `A` to be Hermitian.
    hermitian_for: Option<&'static str>,
    /// Whether `A` is known to be Hermitian. An operator is taken on trust.
    is_hermitian: bool,
    /// Two vectors in the layout's order, free between calls.
    pub(crate) spare: [Buffer<T>; 2],
    /// Whether the last update went through.
    has_values: bool,
    /// Whether a failure may have stopped an application of the preconditioner halfway.
    pub(crate) is_interrupted: bool,
    replaced_pivots: Option<usize>,
}

impl<T: Scalar> System<T> {
    /// Finishes the analysis on the plan's device, and takes all memory. Values come with
    /// [`System::update`].
    pub fn analyze(device: &Device, plan: &SystemPlan<T>) -> Result<Self> {
        let (rows, recipe) = (plan.matrix.levels.rows() * plan.matrix.block_size, plan.recipe);
        device.install(rows, || {
            let new = if recipe.takes_host_values { Matrix::new } else { Matrix::without_staging };
            let matrix = new(device, &plan.matrix)?;
            let mut spare = [device.zeros(rows)?, device.zeros(rows)?];
            let callback = |operator| Callback::new("the operator", operator, &matrix);
            let projector = |nullspace| Projector::new(nullspace, &matrix, &mut spare);
            let border = |sharing| Border::new(device, sharing, &plan.matrix).map(Box::new);
            let mut system = Self {
                preconditioner: preconditioner::analyze(&matrix, plan)?,
                operator: recipe.operator.as_ref().map(callback).transpose()?,
                projector: recipe.nullspace.as_ref().map(projector).transpose()?,
                border: recipe.sharing.as_ref().map(border).transpose()?,
                matrix,
                spare,
                hermitian_for: recipe.needs_hermitian(),
                is_hermitian: recipe.needs_hermitian().is_some(),
                has_values: false,
                is_interrupted: false,
                replaced_pivots: None,
            };
            if device.is_rehearsal() {
                system.rehearse()?;
            }
            Ok(system)
        })
    }

    /// Names the kernels of updates and applications to a rehearsal.
    fn rehearse(&mut self) -> Result<()> {
        // SAFETY: a rehearsal touches no memory.
        let any = |len| unsafe { Buffer::borrow(self.device(), std::ptr::dangling_mut(), len) };
        let stored = self.matrix.layout.values_in(self.given_pattern().columns().len());
        let (values, input, mut output) = (any(stored)?, any(self.rows())?, any(self.rows())?);
        self.update(Values::Device(&values))?;
        self.precondition(&input, &mut output)?;
        self.multiply(&input, &mut output)
    }

    /// Where the system lives.
    pub fn device(&self) -> &Device {
        &self.matrix.layout.device
    }

    /// The number of scalar rows.
    pub fn rows(&self) -> usize {
        self.matrix.layout.rows()
    }

    /// `|A|inf`.
    pub fn norm(&self) -> f64 {
        self.matrix.norm
    }

    /// How many diagonal entries the last factorisation replaced, if there is one.
    pub fn replaced_pivots(&self) -> Option<usize> {
        self.replaced_pivots
    }

    /// The multiple of the diagonal that the last IC(0) added.
    pub fn shift(&self) -> Option<f64> {
        self.preconditioner.shift()
    }

    /// Has it refuse work until an update succeeds.
    pub fn forget(&mut self) {
        self.has_values = false;
    }

    /// An error unless the values are for its pattern and its device.
    pub fn check_fit(&self, values: Values<T>) -> Result<()> {
        values.check_fit(self.given_pattern(), self.matrix.layout.block_size, self.device())
    }

    /// Takes new values and factors them, with no analysis and no allocation.
    ///
    /// Values that do not fit the pattern leave the system as it was. After any other error it
    /// refuses work until an update succeeds.
    pub fn update(&mut self, values: Values<T>) -> Result<()> {
        self.check_fit(values)?;
        self.has_values = false;
        self.seat().run(|| {
            match (&mut self.border, values) {
                (Some(border), _) => border.load(values, &mut self.matrix)?,
                (None, Values::Matrix(a)) => self.matrix.load_from_host(a.values())?,
                (None, Values::Host(values)) => self.matrix.load_from_host(values)?,
                (None, Values::Device(values)) => self.matrix.load_from_device(values)?,
            }
            if self.is_plain() {
                self.check_properties()?;
            }
            self.preconditioner.take_given(values)?;
            self.replaced_pivots = self.preconditioner.update(&self.matrix)?;
            self.has_values = true;
            Ok(())
        })
    }

    /// An error unless the values are what the recipe takes them to be.
    fn check_properties(&mut self) -> Result<()> {
        match self.hermitian_for {
            Some(needed_by) => self.check_symmetry(true, needed_by)?,
            None if self.projector.is_some() => {
                self.is_hermitian = self.matrix.find_asymmetry(true)?.is_none()
            }
            None => {}
        }
        let check =
            |projector: &mut Projector<T>| projector.check(&self.matrix, &mut self.spare[0]);
        self.projector.as_mut().map_or(Ok(()), check)
    }

    /// An error unless the matrix is Hermitian, or without `conjugates` symmetric.
    pub fn check_symmetry(&self, conjugates: bool, needed_by: &'static str) -> Result<()> {
        let asymmetry =
            self.device().install(self.rows(), || self.matrix.find_asymmetry(conjugates))?;
        let is_complex = T::IS_COMPLEX && conjugates;
        asymmetry.map_or(Ok(()), |(row, column)| {
            Err(Error::NotHermitian { row, column, is_complex, needed_by })
        })
    }

    /// The values of the last update, even if they could not be factored.
    pub fn to_host(&self) -> Result<SparseMatrix<T>> {
        self.with_values(self.matrix.to_host()?)
    }

    /// A matrix on its pattern.
    pub fn with_values(&self, values: Vec<T>) -> Result<SparseMatrix<T>> {
        SparseMatrix::on_pattern(
            Arc::clone(&self.matrix.pattern),
            self.matrix.layout.block_size,
            values,
        )
    }

    /// Must come before any use of the values.
    pub(crate) fn prepare(&mut self) -> Result<()> {
        if !self.has_values {
            // A device that is lost is the better explanation.
            self.device().synchronize()?;
        }
        require!(self.has_values, "the last update failed: update again first");
        if self.is_interrupted {
            self.preconditioner.reset()?;
            self.is_interrupted = false;
        }
        Ok(())
    }

    /// Queues `output = M^-1 input`.
    pub fn precondition(&mut self, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        self.in_layout_order(input, output, |system, input, output| {
            // SAFETY: these are the two spare vectors.
            unsafe { system.apply_preconditioner(input, output, Ptr::NULL) }
        })
    }

    /// The block row at each place of the layout.
    pub fn row_order(&self) -> Result<Vec<u32>> {
        self.matrix.layout.row_at.to_vec()
    }

    /// [`System::precondition`] for vectors that are in that order.
    pub fn precondition_in_order(
        &mut self,
        input: &Buffer<T>,
        output: &mut Buffer<T>,
    ) -> Result<()> {
        self.prepare()?;
        input.expect("the input", self.device(), self.rows())?;
        output.expect("the output", self.device(), self.rows())?;
        // SAFETY: both vectors were checked just now.
        let apply = || unsafe { self.apply_preconditioner(input.ptr(), output.ptr(), Ptr::NULL) };
        self.seat().run(apply).inspect_err(|_| self.is_interrupted = true)
    }

    /// Queues `output = A input`.
    pub fn multiply(&mut self, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<()> {
        self.in_layout_order(input, output, |system, input, output| {
            // SAFETY: these are the two spare vectors.
            unsafe { system.apply_operator([input, output, input], Ptr::NULL, Ptr::NULL) }
        })
    }

    fn in_layout_order(
        &mut self,
        input: &Buffer<T>,
        output: &mut Buffer<T>,
        operation: impl FnOnce(&Self, Ptr<T>, Ptr<T>) -> Result<()> + Send,
    ) -> Result<()> {
        self.prepare()?;
        self.seat().run(|| {
            self.matrix.import("the input", input, &mut self.spare[0])?;

            operation(self, self.spare[0].ptr(), self.spare[1].ptr())
                .inspect_err(|_| self.is_interrupted = true)?;
            self.matrix.export("the output", &self.spare[1], output)
        })
    }
}
