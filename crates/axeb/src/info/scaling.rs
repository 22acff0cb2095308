//! The magnitudes of the entries, by row and by column.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use axeb_core::{Result, Scalar, SparseMatrix, memory};
use rayon::prelude::*;
use serde::Serialize;

use super::{Extremes, in_parallel, magnitude};

/// How large the nonzeros are. A range is `None` if there are none.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scaling {
    /// The magnitudes of the nonzeros.
    pub entries: Option<Extremes<f64>>,
    /// The largest magnitude in each row that is not empty.
    pub row_maxima: Option<Extremes<f64>>,
    /// The largest magnitude in each column that is not empty.
    pub column_maxima: Option<Extremes<f64>>,
    /// Rows without a nonzero.
    pub empty_rows: usize,
    /// The first of them.
    pub first_empty_row: Option<usize>,
    /// Columns without a nonzero.
    pub empty_columns: usize,
    /// The first of them.
    pub first_empty_column: Option<usize>,
}

impl Scaling {
    pub(super) fn of<T: Scalar>(a: &SparseMatrix<T>) -> Result<Self> {
        let (rows, columns) = maxima(a)?;
        let empty = |maxima: &[f64]| maxima.iter().filter(|&&largest| largest == 0.0).count();
        let first_empty = |maxima: &[f64]| maxima.iter().position(|&largest| largest == 0.0);
        Ok(Self {
            entries: nonzero_extremes(a.values()),
            row_maxima: nonzero_extremes(&rows),
            column_maxima: nonzero_extremes(&columns),
            empty_rows: empty(&rows),
            first_empty_row: first_empty(&rows),
            empty_columns: empty(&columns),
            first_empty_column: first_empty(&columns),
        })
    }
}

fn nonzero_extremes<T: Scalar>(values: &[T]) -> Option<Extremes<f64>> {
    Extremes::of(values.par_iter().map(|&value| magnitude(value)).filter(|&size| size > 0.0))
}

/// The largest magnitude in each row, and in each column.
fn maxima<T: Scalar>(a: &SparseMatrix<T>) -> Result<(Vec<f64>, Vec<f64>)> {
    let mut rows: Vec<f64> = memory::zeros(a.rows())?;
    // Magnitudes are ordered as their bits are, and a maximum is the same in any order.
    let columns = memory::collect((0..a.columns()).map(|_| AtomicU64::new(0)))?;
    in_parallel(a.rows()).zip(&mut rows).for_each(|(row, largest)| {
        a.row(row).for_each(|(column, value)| {
            let size = magnitude(value);
            *largest = largest.max(size);
            if columns[column].load(Relaxed) < size.to_bits() {
                columns[column].fetch_max(size.to_bits(), Relaxed);
            }
        });
    });
    let columns = columns.into_iter().map(|bits| f64::from_bits(bits.into_inner()));
    Ok((rows, memory::collect(columns)?))
}
