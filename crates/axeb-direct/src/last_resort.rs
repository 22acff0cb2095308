//! The factor with delayed pivots, in the caller's numbering.

use axeb_core::{Cancel, Result, Scalar, SparseMatrix, Triplet, memory};
use axeb_graph::ordering::places_in;
use axeb_kernels::frontal::Form;

use crate::Symbolic;
use crate::delayed::{Delayed, Symmetry};
use crate::sides::{Route, Sides};

pub(crate) struct LastResort<T> {
    factor: Delayed<T>,
    /// Those of the rows and of the columns.
    scales: [Vec<f64>; 2],
}

impl<T: Scalar> LastResort<T> {
    pub fn new(
        symbolic: &Symbolic,
        scaled: &SparseMatrix<T>,
        scales: [Vec<f64>; 2],
        cancel: &Cancel,
    ) -> Result<Self> {
        let (rows, columns) = (places_in(symbolic.row_order())?, places_in(&symbolic.order)?);
        let mut triplets = Vec::new();
        memory::reserve(&mut triplets, scaled.values().len())?;
        triplets.extend(scaled.triplets().filter(|entry| entry.value != T::ZERO).map(|entry| {
            Triplet::new(rows[entry.row as usize], columns[entry.column as usize], entry.value)
        }));
        let permuted = SparseMatrix::from_triplets((rows.len(), rows.len()), 1, &triplets)?;
        drop(triplets);
        let symmetry = match symbolic.form() {
            Form::Cholesky | Form::Hermitian => Symmetry::Hermitian,
            Form::Symmetric => Symmetry::Symmetric,
            Form::General => Symmetry::General,
        };
        Ok(Self { factor: Delayed::new(&symbolic.tree, &permuted, symmetry, cancel)?, scales })
    }

    pub fn pivots(&self) -> &[T] {
        self.factor.pivots()
    }

    pub fn entries(&self) -> u64 {
        self.factor.entries()
    }

    /// # Safety
    ///
    /// `sides` are in host memory.
    pub unsafe fn solve(&self, symbolic: &Symbolic, sides: Sides<T>) -> Result<()> {
        let Route { input, output, is_transposed } = sides.route(symbolic.numbering(&self.scales));
        // SAFETY, throughout: the caller's contract.
        for side in 0..sides.count {
            let given = (0..symbolic.rows()).map(|row| unsafe { input.row(row).get(side) });
            let mut x = memory::collect(given)?;
            self.factor.solve(&mut x, is_transposed)?;
            x.into_iter()
                .enumerate()
                .for_each(|(row, value)| unsafe { output.row(row).set(side, value) });
        }
        Ok(())
    }
}
