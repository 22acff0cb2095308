//! Dense matrices, which also hold right-hand sides and solutions.

use rayon::prelude::*;

use crate::{Result, Scalar, memory, require};

/// So many rows are transposed together, and so many multiplied by one thread.
const BAND_ROWS: usize = 32;
const TASK_ROWS: usize = 1024;

/// A column-major dense matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct DenseMatrix<T> {
    rows: usize,
    columns: usize,
    values: Vec<T>,
}

impl<T: Scalar> DenseMatrix<T> {
    /// Takes the columns, one after another.
    pub fn new(rows: usize, columns: usize, values: Vec<T>) -> Result<Self> {
        require!(
            rows.checked_mul(columns) == Some(values.len()),
            "a {rows} x {columns} matrix cannot be made of {} values",
            values.len()
        );
        Ok(Self { rows, columns, values })
    }

    /// A single column.
    pub fn from_column(values: Vec<T>) -> Self {
        Self { rows: values.len(), columns: 1, values }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One column. Panics if there is no such column.
    pub fn column(&self, index: usize) -> &[T] {
        assert!(index < self.columns, "column {index} of {}", self.columns);
        &self.values[index * self.rows..][..self.rows]
    }

    /// All columns, one after another.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// Its transpose.
    pub fn transposed(&self) -> Result<Self> {
        let mut values = memory::zeros(self.values.len())?;
        let bands = values.par_chunks_mut((BAND_ROWS * self.columns).max(1));
        bands.enumerate().for_each(|(band, rows): (_, &mut [T])| {
            for column in 0..self.columns {
                let entries = &self.column(column)[band * BAND_ROWS..];
                rows.chunks_mut(self.columns)
                    .zip(entries)
                    .for_each(|(row, &entry)| row[column] = entry);
            }
        });
        Self::new(self.columns, self.rows, values)
    }

    /// `A x`, summed in double precision.
    pub fn multiply(&self, x: &[T]) -> Result<Vec<T>> {
        require!(
            x.len() == self.columns,
            "x has {} rows, but A has {} columns",
            x.len(),
            self.columns
        );
        let mut sums: Vec<T::Wide> = memory::zeros(self.rows)?;
        sums.par_chunks_mut(TASK_ROWS).enumerate().for_each(|(task, sums)| {
            for (column, x) in x.iter().enumerate() {
                let terms = sums.iter_mut().zip(&self.column(column)[task * TASK_ROWS..]);
                terms.for_each(|(sum, entry)| *sum = *sum + entry.cast::<T::Wide>() * x.cast());
            }
        });
        memory::collect(sums.iter().map(|sum| sum.cast()))
    }

    /// The nearest matrix of another scalar type.
    pub fn cast<U: Scalar>(&self) -> Result<DenseMatrix<U>> {
        let values = memory::collect(self.values.iter().map(|value| value.cast()))?;
        DenseMatrix::new(self.rows, self.columns, values)
    }
}

/// How many vectors of a matrix's `rows` there are in `len` values, which are called `name`.
pub fn count_columns(name: &str, len: usize, rows: usize) -> Result<usize> {
    require!(
        len.is_multiple_of(rows),
        "{name} has {len} values, which is no multiple of the {rows} rows of the matrix"
    );
    Ok(len / rows.max(1))
}
