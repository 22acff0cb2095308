//! Substitution as the exact preconditioner of a triangular matrix.

use axeb_core::{Result, Scalar, SparseMatrix};
use axeb_device::{Buffer, Device, Halt};
use axeb_graph::triangular::Triangle;
use axeb_kernels::Ptr;
use rayon::prelude::*;

use super::{RightSides, Triangular, TriangularPlan};
use crate::Values;
use crate::matrix::Matrix;
use crate::preconditioner::Preconditioner;

/// The side that has more nonzero entries, or else more stored ones, or else the lower.
pub(crate) fn fuller_triangle<T: Scalar>(a: &SparseMatrix<T>) -> Triangle {
    let lean_of = |row: usize| {
        a.row(row).fold((0, 0), |(nonzero, stored), (column, value)| {
            let lean = column.cmp(&row) as i64;
            (nonzero + lean * i64::from(value != T::ZERO), stored + lean)
        })
    };
    let leans = (0..a.rows()).into_par_iter().with_min_len(1 << 10).map(lean_of);
    let lean = leans.reduce(|| (0, 0), |a, b| (a.0 + b.0, a.1 + b.1));
    if lean > (0, 0) { Triangle::Upper } else { Triangle::Lower }
}

pub(crate) struct Inverse<T> {
    triangular: Triangular<T>,
    /// A right-hand side and a solution, in the caller's order.
    vectors: [Buffer<T>; 2],
}

impl<T: Scalar> Inverse<T> {
    pub fn analyze(device: &Device, plan: &TriangularPlan) -> Result<Self> {
        let triangular = Triangular::analyze(device, plan)?;
        let vectors = [device.zeros(triangular.rows())?, device.zeros(triangular.rows())?];
        Ok(Self { triangular, vectors })
    }
}

impl<T: Scalar> Preconditioner<T> for Inverse<T> {
    fn take_given(&mut self, values: Values<T>) -> Result<()> {
        self.triangular.update(values)
    }

    fn update(&mut self, _: &Matrix<T>) -> Result<Option<usize>> {
        Ok(None)
    }

    fn only_launches(&self) -> bool {
        false
    }

    unsafe fn apply(
        &self,
        matrix: &Matrix<T>,
        input: Ptr<T>,
        output: Ptr<T>,
        _: Halt,
    ) -> Result<()> {
        let (arrays, [b, x]) = (matrix.layout.arrays(), self.vectors.each_ref().map(Buffer::ptr));
        // SAFETY: the caller's contract, and our own vectors have the matrix's size.
        unsafe {
            matrix.gather(arrays.position_of, input, b)?;
            self.triangular.run(b, x, RightSides::default())?;
            matrix.gather(arrays.row_at, x, output)
        }
    }
}
