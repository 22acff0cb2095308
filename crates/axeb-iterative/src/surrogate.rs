//! Factors a copy of the matrix: in another order, with room for fill, or in single precision.
//!
//! The copy has its own layout, so products with the matrix pay for none of these. Vectors are
//! carried into that layout and back at each application.

use axeb_core::{Error, Result, Scalar, memory};
use axeb_device::{Buffer, Device, Halt};
use axeb_graph::ordering::places_in;
use axeb_kernels::surrogate::{CopyValues, CopyVector, Either, Equilibrate, Mapping};
use axeb_kernels::{Ptr, Sums};

use crate::Plan;
use crate::matrix::Matrix;
use crate::preconditioner::{Preconditioner, factorization};
use crate::structure::SurrogatePattern;

/// The host's plan for a surrogate.
pub(crate) struct SurrogatePlan<'a, T: Scalar> {
    pattern: &'a SurrogatePattern,
    plan: TypedPlan<'a, T>,
    /// [`Mapping::sources`].
    sources: Vec<u32>,
}

enum TypedPlan<'a, T: Scalar> {
    Same(Plan<'a, T>),
    Narrow(Plan<'a, T::Narrow>),
}

impl<'a, T: Scalar> SurrogatePlan<'a, T> {
    pub fn new(device: &Device, pattern: &'a SurrogatePattern, outer: &Plan<T>) -> Result<Self> {
        let plan = if pattern.incomplete.narrows::<T>() {
            TypedPlan::Narrow(Plan::new(device, &pattern.levels, outer.block_size)?)
        } else {
            TypedPlan::Same(Plan::new(device, &pattern.levels, outer.block_size)?)
        };
        let rows = match &plan {
            TypedPlan::Same(plan) => &plan.slices.order,
            TypedPlan::Narrow(plan) => &plan.slices.order,
        };
        let outer_positions = places_in(&outer.slices.order)?;
        let source = |&row: &u32| outer_positions[pattern.order[row as usize] as usize];
        Ok(Self { pattern, sources: memory::collect(rows.iter().map(source))?, plan })
    }

    /// Takes all memory. With `is_hermitian`, the copy is scaled so that it stays Hermitian.
    pub fn analyze(
        &self,
        device: &Device,
        is_hermitian: bool,
    ) -> Result<Box<dyn Preconditioner<T>>> {
        Ok(match &self.plan {
            TypedPlan::Same(plan) => Box::new(self.build(device, plan, is_hermitian)?),
            TypedPlan::Narrow(plan) => Box::new(self.build(device, plan, is_hermitian)?),
        })
    }

    fn build<U: Scalar>(
        &self,
        device: &Device,
        plan: &Plan<U>,
        is_hermitian: bool,
    ) -> Result<Surrogate<U>> {
        let copy = Matrix::without_staging(device, plan)?;
        let rows = copy.layout.rows();
        let scales = || device.zeros(if self.pattern.incomplete.narrows::<T>() { rows } else { 0 });
        Ok(Surrogate {
            factor: factorization(&copy, self.pattern.incomplete)?,
            copy,
            order: memory::collect(self.pattern.order.iter().copied())?,
            is_hermitian,
            sources: device.upload(&self.sources)?,
            row_scales: scales()?,
            column_scales: scales()?,
            extent: device.zeros(1)?,
            input: device.zeros(rows)?,
            output: device.zeros(rows)?,
        })
    }
}

/// `U` is the matrix's scalar type, or its single-precision form.
struct Surrogate<U: Scalar> {
    copy: Matrix<U>,
    factor: Box<dyn Preconditioner<U>>,
    /// The caller's block row for each of the copy's.
    order: Vec<u32>,
    is_hermitian: bool,
    sources: Buffer<u32>,
    /// Both are empty unless `U` is narrower than the matrix's type.
    row_scales: Buffer<f64>,
    column_scales: Buffer<f64>,
    extent: Buffer<Sums>,
    input: Buffer<U>,
    output: Buffer<U>,
}

impl<U: Scalar> Surrogate<U> {
    fn mapping(&self) -> Mapping {
        Mapping {
            sources: self.sources.ptr(),
            row_scales: self.row_scales.ptr(),
            column_scales: self.column_scales.ptr(),
        }
    }

    fn in_callers_rows(&self, mut error: Error) -> Error {
        if let Error::SingularBlock { block_row }
        | Error::FactorOverflow { block_row }
        | Error::IndefiniteBlock { block_row } = &mut error
        {
            *block_row = self.order[*block_row] as usize;
            if !self.row_scales.is_empty() {
                return Error::SingleFactorFailed { block_row: *block_row };
            }
        }
        error
    }
}

impl<T: Scalar, U: Scalar> Preconditioner<T> for Surrogate<U> {
    fn update(&mut self, matrix: &Matrix<T>) -> Result<Option<usize>> {
        let (layout, mapping) = (&self.copy.layout, self.mapping());
        let equilibrate = Equilibrate {
            matrix: matrix.sliced(),
            weights: matrix.weights.ptr(),
            is_symmetric: self.is_hermitian,
            mapping,
        };
        let copy_values = CopyValues {
            matrix: matrix.sliced(),
            mapping,
            layout: layout.arrays(),
            values: Either::new(self.copy.values.ptr()),
            weights: self.copy.weights.ptr(),
        };
        // SAFETY: all was sized for this matrix in `build`.
        unsafe {
            if !self.row_scales.is_empty() {
                layout.over_rows(equilibrate).run(&layout.device)?;
            }
            layout.over_rows(copy_values).run(&layout.device)?;
        }
        self.factor.update(&self.copy).map_err(|error| self.in_callers_rows(error))
    }

    fn reset(&mut self) -> Result<()> {
        self.factor.reset()
    }

    fn shift(&self) -> Option<f64> {
        self.factor.shift()
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()> {
        let (layout, mapping, extent) = (&self.copy.layout, self.mapping(), self.extent.ptr());
        let carry = |outer, inner: &Buffer<U>, is_inward| {
            let inner = Either::new(inner.ptr());
            let kernel = CopyVector { mapping, extent, outer, inner, is_inward };
            layout.over_rows(kernel).resident_threads(usize::MAX).unless(halt)
        };
        // SAFETY: the caller's contract, and the rest was sized in `build`.
        unsafe {
            if !self.row_scales.is_empty() {
                matrix.measure(input, self.row_scales.ptr(), extent, halt)?;
            }
            carry(input, &self.input, true).run(&layout.device)?;
            self.factor.apply(&self.copy, self.input.ptr(), self.output.ptr(), halt)?;
            carry(output, &self.output, false).run(&layout.device)
        }
    }
}
