//! CPR: a cycle of multigrid on the pressures, and then an incomplete factorisation on what is left.

use axeb_amg::{Hierarchy, Tuning, Vectors};
use axeb_core::{Result, Scalar, memory, require};
use axeb_device::{Buffer, Halt, Launch};
use axeb_kernels::amg::{
    AddPressure, ExtractPressure, RatePressure, SubtractPressure, WeighEquations,
};
use axeb_kernels::entry::Declared;
use axeb_kernels::{Ptr, Sums};

use crate::jacobi::Jacobi;
use crate::matrix::Matrix;
use crate::multigrid::{hierarchy_on, vectors_of};
use crate::preconditioner::Preconditioner;
use crate::{Multigrid, Pressure};

/// A column passes for a pressure if, in the average row, this share of its entries cancels.
const LEAST_RATING: f64 = 0.8;

pub(crate) struct Cpr<T: Scalar> {
    hierarchy: Hierarchy<T>,
    second_stage: Box<dyn Preconditioner<T>>,
    /// The inverses that the weights come from, unless they are the caller's.
    diagonal: Option<Jacobi<T>>,
    /// The caller's, until an update takes them.
    new_weights: Option<Vec<T>>,
    /// Whether `index` was given, or none was found.
    is_index_final: bool,
    is_optional: bool,
    /// Without one, there is only the second stage.
    index: Option<usize>,
    weights: Buffer<T>,
    pressure: Buffer<T>,
    remainder: Buffer<T>,
    rating: Buffer<Sums>,
}

impl<T: Scalar> Cpr<T> {
    pub fn analyze(
        matrix: &Matrix<T>,
        (pressure, multigrid): (&Pressure<T>, &Multigrid<T>),
        second_stage: Box<dyn Preconditioner<T>>,
    ) -> Result<Self> {
        let (layout, device) = (&matrix.layout, &matrix.layout.device);
        let (size, index) = (layout.block_size, pressure.index.unwrap_or(0));
        require!(
            index < size,
            "the pressure index counts from 0, so with blocks of {size} it cannot be {index}"
        );
        let quasi_impes = || Jacobi::analyze(matrix, 1.0, false);
        let copy = |weights: &Vec<T>| memory::collect(weights.iter().copied());
        Ok(Self {
            hierarchy: hierarchy_on(matrix, 1, multigrid)?,
            second_stage,
            diagonal: pressure.weights.is_none().then(quasi_impes).transpose()?,
            new_weights: pressure.weights.as_ref().map(copy).transpose()?,
            is_index_final: pressure.index.is_some(),
            is_optional: pressure.is_optional,
            index: pressure.index,
            weights: device.zeros(layout.rows())?,
            pressure: device.zeros(layout.block_rows)?,
            remainder: device.zeros(layout.rows())?,
            rating: device.zeros(1)?,
        })
    }

    fn find_index(&self, matrix: &Matrix<T>) -> Result<Option<usize>> {
        let (layout, mut best) = (&matrix.layout, (0, 0.0, 1.0));
        for index in 0..layout.block_size {
            let kernel = RatePressure { matrix: matrix.sliced(), index, result: self.rating.ptr() };
            // SAFETY: all was sized for this matrix in `analyze`.
            unsafe { layout.over_rows(kernel).run(&layout.device)? };
            let Sums([rating, rows, ..]) = self.rating.first()?;
            best = if rating > best.1 { (index, rating, rows) } else { best };
        }
        let is_taken =
            best.1 >= LEAST_RATING * best.2 || !self.is_optional || layout.device.is_rehearsal();
        Ok(is_taken.then_some(best.0))
    }
}

fn over_cells<T, K: Declared>(matrix: &Matrix<T>, kernel: K) -> Launch<K> {
    Launch::new(kernel, matrix.layout.block_rows).block_size(matrix.layout.block_size)
}

impl<T: Scalar> Preconditioner<T> for Cpr<T> {
    fn update(&mut self, matrix: &Matrix<T>) -> Result<Option<usize>> {
        let replaced = self.second_stage.update(matrix)?;
        if let Some(given) = &self.new_weights {
            self.remainder.write(given)?;
            matrix.import("the pressure weights", &self.remainder, &mut self.weights)?;
            (self.new_weights, self.diagonal) = (None, None);
        }
        if self.hierarchy.outline().is_none() && !self.is_index_final {
            self.index = self.find_index(matrix)?;
            (self.is_index_final, self.is_optional) = (self.index.is_none(), false);
        }
        let (device, weights) = (&matrix.layout.device, self.weights.ptr());
        let Some(index) = self.index else { return Ok(replaced) };
        // SAFETY, throughout: all was sized for this matrix in `analyze`.
        if let Some(diagonal) = &mut self.diagonal {
            diagonal.update(matrix)?;
            let (inverses, rows) = (diagonal.inverses(), matrix.layout.rows());
            unsafe {
                over_cells(matrix, WeighEquations { inverses, rows, index, weights }).run(device)?
            };
        }
        let pressure = self.hierarchy.values();
        let extract = ExtractPressure { matrix: matrix.sliced(), weights, index, pressure };
        unsafe { over_cells(matrix, extract).run(device)? };
        self.hierarchy.update(|| Ok(Tuning::NEARLY_HERMITIAN)).map(|()| replaced)
    }

    fn reset(&mut self) -> Result<()> {
        self.second_stage.reset()
    }

    fn hierarchy(&mut self) -> Option<&mut Hierarchy<T>> {
        Some(&mut self.hierarchy)
    }

    fn new_pressure_weights(&mut self) -> Option<&mut Option<Vec<T>>> {
        Some(&mut self.new_weights)
    }

    fn pressure_index(&self) -> Option<usize> {
        self.index
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        halt: Halt,
    ) -> Result<()> {
        let (layout, pressure, remainder) =
            (&matrix.layout, self.pressure.ptr(), self.remainder.ptr());
        // SAFETY, throughout: the caller's contract, and the rest was sized in `analyze`.
        let Some(index) = self.index else {
            return unsafe { self.second_stage.apply(matrix, input, output, halt) };
        };
        let weights = Some((self.weights.ptr(), layout.block_size));
        let subtract =
            SubtractPressure { matrix: matrix.sliced(), index, pressure, input, output: remainder };
        unsafe {
            self.hierarchy
                .apply(Vectors { weights, ..vectors_of(matrix, input, pressure) }, halt)?;
            layout.over_rows(subtract).unless(halt).run(&layout.device)?;
            self.second_stage.apply(matrix, remainder, output, halt)?;
            over_cells(matrix, AddPressure { index, pressure, output })
                .unless(halt)
                .run(&layout.device)
        }
    }
}
