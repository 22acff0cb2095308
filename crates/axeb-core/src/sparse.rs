//! CSR and BSR matrices.

use std::sync::Arc;

use rayon::prelude::*;

use crate::pattern::block_shape;
use crate::regroup::regroup;
use crate::rows::{first_failing, tidy};
use crate::triplets::{Entries, assemble, assemble_arrays, check_coordinate_counts};
use crate::{Error, Pattern, Result, Scalar, Triplet, memory, require};

/// A sparse matrix of square row-major blocks (BSR). CSR is block size 1.
///
/// Its values are finite, its columns sorted and distinct, and its stored zeros kept.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseMatrix<T> {
    pub(crate) pattern: Arc<Pattern>,
    pub(crate) block_size: usize,
    pub(crate) values: Vec<T>,
}

impl<T: Scalar> SparseMatrix<T> {
    /// Takes CSR arrays, counted from 0. Columns may be unsorted, and duplicates are summed.
    pub fn from_csr(
        shape: (usize, usize),
        row_starts: Vec<u32>,
        columns: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self> {
        Self::from_bsr(shape, 1, row_starts, columns, values)
    }

    /// Takes BSR arrays, as [`SparseMatrix::from_csr`] does. `shape` counts scalars, and the
    /// indices count blocks.
    pub fn from_bsr(
        shape: (usize, usize),
        block_size: usize,
        row_starts: Vec<u32>,
        columns: Vec<u32>,
        mut values: Vec<T>,
    ) -> Result<Self> {
        let (block_rows, block_columns) = block_shape(shape, block_size)?;
        require!(
            row_starts.len() == block_rows + 1,
            "{block_rows} rows of blocks need {} row starts, not {}",
            block_rows + 1,
            row_starts.len()
        );
        let mut pattern = Pattern::unsorted(block_columns, row_starts, columns)?;
        check_value_count(&pattern, block_size, values.len())?;
        tidy(&mut pattern, &mut values, block_size.pow(2))?;
        Self::on_pattern(Arc::new(pattern), block_size, values)
    }

    /// Takes scalar entries in any order. Duplicates are summed in the order given, and the rest
    /// of every block that holds an entry is stored as zeros.
    pub fn from_triplets(
        shape: (usize, usize),
        block_size: usize,
        triplets: &[Triplet<T>],
    ) -> Result<Self> {
        block_shape(shape, block_size)?;
        let scalars = Self::from_entries(shape, triplets.len(), |index| triplets[index])?;
        if block_size == 1 { Ok(scalars) } else { scalars.with_block_size(block_size) }
    }

    /// [`SparseMatrix::from_triplets`] of `entry(0), ..., entry(len - 1)`, as CSR.
    pub fn from_entries(
        shape: (usize, usize),
        len: usize,
        entry: impl Fn(usize) -> Triplet<T> + Sync,
    ) -> Result<Self> {
        assemble(shape, &Entries { len, entry }, None::<fn(T) -> T>)
    }

    /// The same from three arrays of one length. It sorts a band in the last two, with no second copy.
    pub fn from_coordinates(
        shape: (usize, usize),
        rows: &[u32],
        columns: Vec<u32>,
        values: Vec<T>,
    ) -> Result<Self> {
        check_coordinate_counts(rows.len(), columns.len(), values.len())?;
        assemble_arrays(shape, rows, columns, values)
    }

    /// [`SparseMatrix::from_entries`] for a square matrix, in which an entry off the diagonal also stands for one across
    /// it, with the value that `mirror` gives.
    pub fn from_mirrored_entries(
        rows: usize,
        len: usize,
        entry: impl Fn(usize) -> Triplet<T> + Sync,
        mirror: impl Fn(T) -> T + Sync,
    ) -> Result<Self> {
        assemble((rows, rows), &Entries { len, entry }, Some(mirror))
    }

    /// Takes the values of a pattern: its blocks in order, each row by row.
    pub fn on_pattern(pattern: Arc<Pattern>, block_size: usize, values: Vec<T>) -> Result<Self> {
        check_value_count(&pattern, block_size, values.len())?;
        if let Some(index) = first_failing(&values, |value| value.is_finite()) {
            let (row, column) = pattern.place_of_value(block_size, index);
            return Err(Error::EntryNotFinite { row, column, precision: T::NAME });
        }
        Ok(Self { pattern, block_size, values })
    }

    /// Stored zeros on a pattern. They take no memory until they are read.
    pub fn zeros_on(pattern: Arc<Pattern>, block_size: usize) -> Result<Self> {
        let len = pattern.columns().len().saturating_mul(block_size.saturating_pow(2));
        check_value_count(&pattern, block_size, len)?;
        Ok(Self { pattern, block_size, values: memory::zeros(len)? })
    }

    /// A matrix with this one's pattern, which the two share, and other values.
    pub fn with_values<U: Scalar>(&self, values: Vec<U>) -> Result<SparseMatrix<U>> {
        SparseMatrix::on_pattern(Arc::clone(&self.pattern), self.block_size, values)
    }

    /// The same matrix in blocks of another size, filled up with zeros.
    pub fn with_block_size(&self, block_size: usize) -> Result<Self> {
        regroup(self, block_size)
    }

    /// The matrix with each row and each column multiplied by its scale.
    pub fn scaled(&self, row_scales: &[f64], column_scales: &[f64]) -> Result<Self> {
        let (mut values, size) = (memory::collect(self.values.iter().copied())?, self.block_size);
        let blocks = (0..self.pattern.rows())
            .flat_map(|row| self.pattern.row(row).iter().map(move |&column| (row, column)));
        for (block, (row, column)) in values.chunks_mut(size * size).zip(blocks) {
            for (line, &row_scale) in block.chunks_mut(size).zip(&row_scales[row * size..]) {
                for (value, &scale) in line.iter_mut().zip(&column_scales[column as usize * size..])
                {
                    *value = value.cast::<T::Wide>().scaled(scale).scaled(row_scale).cast();
                }
            }
        }
        self.with_values(values)
    }

    /// The transpose, with its entries conjugated or not.
    pub fn transposed(&self, conjugates: bool) -> Result<Self> {
        let ((pattern, sources), size) = (self.pattern.transposed()?, self.block_size);
        let entry = |index: usize| {
            let (block, row, column) = (index / size / size, index / size % size, index % size);
            let value = self.values[(sources[block] as usize * size + column) * size + row];
            if conjugates { value.conj() } else { value }
        };
        let values = memory::collect((0..self.values.len()).map(entry))?;
        Ok(Self { pattern: Arc::new(pattern), block_size: size, values })
    }

    /// The nearest matrix of another scalar type. A value too large for it is an error.
    pub fn cast<U: Scalar>(&self) -> Result<SparseMatrix<U>> {
        self.with_values(memory::collect(self.values.iter().map(|value| value.cast()))?)
    }

    /// The number of scalar rows.
    pub fn rows(&self) -> usize {
        self.pattern.rows() * self.block_size
    }

    /// The number of scalar columns.
    pub fn columns(&self) -> usize {
        self.pattern.column_count * self.block_size
    }

    /// The number of rows, and of columns, in a block.
    pub fn block_size(&self) -> usize {
        self.block_size
    }

    /// Where the blocks are.
    pub fn pattern(&self) -> &Arc<Pattern> {
        &self.pattern
    }

    /// The pattern, or an error if the matrix is not square.
    pub fn square_pattern(&self) -> Result<&Arc<Pattern>> {
        let (rows, columns) = (self.rows(), self.columns());
        require!(rows == columns, "the matrix is {rows} x {columns}, not square");
        Ok(&self.pattern)
    }

    /// Every stored value: the blocks in the pattern's order, each row by row.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The stored entries of a scalar row, as (column, value).
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> + Clone {
        let size = self.block_size;
        self.pattern.entries(row / size).flat_map(move |entry| {
            let first_column = self.pattern.columns[entry] as usize * size;
            let values = &self.values[(entry * size + row % size) * size..][..size];
            (first_column..).zip(values.iter().copied())
        })
    }

    /// [`SparseMatrix::row`] for inner loops.
    #[inline(always)]
    pub fn for_each_in_row(&self, row: usize, mut visit: impl FnMut(usize, T)) {
        let size = self.block_size;
        if size == 1 {
            for (&column, &value) in
                self.pattern.row(row).iter().zip(&self.values[self.pattern.entries(row)])
            {
                visit(column as usize, value);
            }
            return;
        }
        let (block_row, line) = (row / size, row % size);
        for (block, &column) in self.pattern.entries(block_row).zip(self.pattern.row(block_row)) {
            for (within, &value) in
                self.values[(block * size + line) * size..][..size].iter().enumerate()
            {
                visit(column as usize * size + within, value);
            }
        }
    }

    /// The number of stored entries in a scalar row.
    pub fn row_len(&self, row: usize) -> usize {
        self.pattern.entries(row / self.block_size).len() * self.block_size
    }

    /// The entry in a scalar row and column, if it is stored. Panics if there is no such row.
    pub fn get(&self, row: usize, column: usize) -> Option<T> {
        let size = self.block_size;
        let block_column = u32::try_from(column / size).ok()?;
        let within_row = self.pattern.row(row / size).binary_search(&block_column).ok()?;
        let entry = self.pattern.entries(row / size).start + within_row;
        Some(self.values[(entry * size + row % size) * size + column % size])
    }

    /// Every stored entry, row by row.
    pub fn triplets(&self) -> impl Iterator<Item = Triplet<T>> + Clone {
        (0..self.rows()).flat_map(|row| {
            let entries = self.row(row);
            entries.map(move |(column, value)| Triplet::new(row as u32, column as u32, value))
        })
    }

    /// Row `row` of `A x`, summed in double precision.
    fn row_product(&self, row: usize, x: &[T]) -> T::Wide {
        self.row(row).fold(T::Wide::ZERO, |sum, (column, value)| {
            sum + value.cast::<T::Wide>() * x[column].cast()
        })
    }

    /// `A x`, summed in double precision.
    pub fn multiply(&self, x: &[T]) -> Result<Vec<T>> {
        let columns = self.columns();
        require!(x.len() == columns, "x has {} rows, but A has {columns} columns", x.len());
        let mut product: Vec<T> = memory::zeros(self.rows())?;
        let rows = product.par_iter_mut().enumerate().with_min_len(4096);
        rows.for_each(|(row, out)| *out = self.row_product(row, x).cast());
        Ok(product)
    }
}

fn check_value_count(pattern: &Pattern, block_size: usize, len: usize) -> Result<()> {
    let blocks = pattern.columns.len();
    require!(
        blocks.checked_mul(block_size.pow(2)) == Some(len),
        "{len} values do not fill {blocks} blocks of {block_size} x {block_size}"
    );
    Ok(())
}
