//! The factors as LAPACK has them.

use axeb_core::{DenseMatrix, Result, Scalar, memory};
use axeb_device::Device;
use axeb_kernels::Ptr;
use axeb_kernels::dense::{CopyBlock, View};
use rayon::prelude::*;

use crate::{Factors, Form, System, routines};

/// A factor comes to the host in pieces of so many rows.
const PIECE_ROWS: usize = 1024;

/// What LAPACK's `getrf` gives: `P A = L U`.
#[derive(Clone, Debug, PartialEq)]
pub struct LuFactors<T> {
    /// `U`, and below its diagonal `L`, whose own diagonal is 1.
    pub packed: DenseMatrix<T>,
    /// `P` exchanges row 0 with row `pivots[0]`, then row 1 with row `pivots[1]`, and so on.
    pub pivots: Vec<u32>,
    /// The first column that has no pivot, where `U` has 0 on its diagonal.
    pub singular_column: Option<usize>,
}

impl<T: Scalar> System<T> {
    /// LU's factors, those of the matrix without its scaling.
    pub fn lu_factors(&self) -> Result<LuFactors<T>> {
        let factors = self.factors()?;
        assert_eq!(factors.form, Form::Lu);
        let Factors { row_scales, order, diagonal, .. } = factors;
        let scales = memory::collect(order.iter().map(|&row| row_scales[row as usize]))?;
        let packed = self.export(|row, column, entry| match row.cmp(&column) {
            std::cmp::Ordering::Less => entry.scaled(1.0 / scales[row]),
            std::cmp::Ordering::Equal => diagonal[row].scaled(1.0 / scales[row]),
            std::cmp::Ordering::Greater => entry.scaled(scales[column] / scales[row]),
        })?;
        let pivots = memory::collect(factors.pivots.iter().copied())?;
        Ok(LuFactors { packed, pivots, singular_column: factors.without_pivot().next() })
    }

    /// Cholesky's `L`, with zeros above its diagonal.
    pub fn cholesky_factor(&self) -> Result<DenseMatrix<T>> {
        assert_eq!(self.factors()?.form, Form::Cholesky);
        self.export(|row, column, entry| if row >= column { entry } else { T::ZERO })
    }

    fn export(&self, change: impl Fn(usize, usize, T) -> T + Sync) -> Result<DenseMatrix<T>> {
        let ((rows, columns), cpu) =
            ((self.matrix.rows(), self.matrix.columns()), Device::cpu(None)?);
        let mut values: Vec<T> = memory::zeros(rows * columns)?;
        let mut piece: Vec<T> = memory::zeros(rows.min(PIECE_ROWS) * self.matrix.deal.share(0))?;
        let whole = View::by_columns(Ptr(values.as_mut_ptr()), (rows, columns), rows);
        for run in self.matrix.deal.runs(0..columns) {
            let site = &self.sites[run.owner];
            for rows in (0..rows).step_by(PIECE_ROWS).map(|top| top..rows.min(top + PIECE_ROWS)) {
                let from = site.factor().block(rows.clone(), run.local.clone());
                let fetched =
                    View::by_rows(Ptr(piece.as_mut_ptr()), (from.rows, from.columns), from.columns);
                // SAFETY: each view is inside its memory.
                unsafe {
                    routines::send((&cpu, fetched), (&site.device, from))?;
                    routines::copy(
                        &cpu,
                        CopyBlock::new(whole.block(rows, run.columns.clone()), fetched),
                    )?;
                }
            }
        }
        values.par_chunks_mut(rows.max(1)).enumerate().for_each(|(column, entries)| {
            entries
                .iter_mut()
                .enumerate()
                .for_each(|(row, entry)| *entry = change(row, column, *entry));
        });
        DenseMatrix::new(rows, columns, values)
    }
}
