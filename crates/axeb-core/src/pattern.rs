//! Where the blocks of a sparse matrix are.

use std::ops::Range;

use rayon::prelude::*;

use crate::rows::{first_failing, group_by_key};
use crate::{Result, memory, require};

/// The most scalar rows, or columns, that a matrix may have.
pub const MAX_ROWS: usize = i32::MAX as usize;
/// The most blocks (entries, at block size 1) that a matrix may store.
pub const MAX_BLOCKS: usize = i32::MAX as usize;

const TASK_ROWS: usize = 1 << 14;

/// A compressed-row pattern. Within each row the columns ascend, and none is repeated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub(crate) column_count: usize,
    pub(crate) row_starts: Vec<u32>,
    pub(crate) columns: Vec<u32>,
}

impl Pattern {
    /// Takes compressed rows whose columns ascend, with none repeated.
    pub fn from_sorted_rows(
        column_count: usize,
        row_starts: Vec<u32>,
        columns: Vec<u32>,
    ) -> Result<Self> {
        let pattern = Self::unsorted(column_count, row_starts, columns)?;
        require!(pattern.is_sorted(), "the columns of each row must ascend");
        Ok(pattern)
    }

    /// [`Pattern::from_sorted_rows`] without its checks.
    ///
    /// # Safety
    ///
    /// They would pass. Kernels rely on that.
    #[doc(hidden)]
    #[allow(unsafe_code)]
    pub unsafe fn unchecked(column_count: usize, row_starts: Vec<u32>, columns: Vec<u32>) -> Self {
        Self { column_count, row_starts, columns }
    }

    /// Checks everything but the order of the columns within a row.
    pub(crate) fn unsorted(
        column_count: usize,
        row_starts: Vec<u32>,
        columns: Vec<u32>,
    ) -> Result<Self> {
        check_block_count(columns.len())?;
        require!(row_starts.first() == Some(&0), "the row starts must begin with 0");
        for (row, bounds) in row_starts.windows(2).enumerate() {
            require!(bounds[0] <= bounds[1], "the row starts decrease after row {row}");
        }
        let end = row_starts[row_starts.len() - 1] as usize;
        require!(
            end == columns.len(),
            "the row starts end at {end}, but there are {} column indices",
            columns.len()
        );
        let pattern = Self { column_count, row_starts, columns };
        let outside = first_failing(&pattern.columns, |&column| (column as usize) < column_count);
        if let Some(entry) = outside {
            return Err(crate::Error::Invalid(format!(
                "row {} has column index {}, but there are {column_count} columns, counted from 0",
                pattern.row_of(entry),
                pattern.columns[entry]
            )));
        }
        Ok(pattern)
    }

    fn is_sorted(&self) -> bool {
        let rows = (0..self.rows()).into_par_iter().with_min_len(TASK_ROWS);
        rows.all(|row| self.row(row).is_sorted_by(|a, b| a < b))
    }

    /// The number of (block) rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.row_starts.len() - 1
    }

    /// The number of (block) columns.
    #[inline]
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// Where each row starts in [`Pattern::columns`], and where the last one ends.
    #[inline]
    pub fn row_starts(&self) -> &[u32] {
        &self.row_starts
    }

    /// The column of every stored block.
    #[inline]
    pub fn columns(&self) -> &[u32] {
        &self.columns
    }

    /// The blocks of one row, as indices into [`Pattern::columns`].
    #[inline]
    pub fn entries(&self, row: usize) -> Range<usize> {
        self.row_starts[row] as usize..self.row_starts[row + 1] as usize
    }

    /// The columns of one row.
    #[inline]
    pub fn row(&self, row: usize) -> &[u32] {
        &self.columns[self.entries(row)]
    }

    /// The most blocks in any row.
    pub fn longest_row(&self) -> usize {
        const SHARE_ROWS: usize = 1 << 17;
        let (starts, ends) = (&self.row_starts[..self.rows()], &self.row_starts[1..]);
        let longest = |(starts, ends): (&[u32], &[u32])| {
            starts.iter().zip(ends).map(|(start, end)| end - start).fold(0, u32::max)
        };
        let shares = starts.par_chunks(SHARE_ROWS).zip(ends.par_chunks(SHARE_ROWS));
        shares.map(longest).max().unwrap_or(0) as usize
    }

    /// The transpose, and for each of its blocks the one here that it stands for.
    pub fn transposed(&self) -> Result<(Self, Vec<u32>)> {
        let len = self.columns.len();
        let (mut columns, mut sources) = (memory::zeros(len)?, memory::zeros(len)?);
        let entries = (0..self.rows()).flat_map(|row| {
            self.row(row)
                .iter()
                .zip(self.entries(row))
                .map(move |(&column, source)| (column, (row, source)))
        });
        let row_starts = group_by_key(self.column_count, entries, |place, (row, source)| {
            (columns[place], sources[place]) = (row as u32, source as u32);
        })?;
        Ok((Self { column_count: self.rows(), row_starts, columns }, sources))
    }

    /// The row that holds a stored block.
    pub fn row_of(&self, entry: usize) -> usize {
        self.row_starts.partition_point(|&start| start as usize <= entry) - 1
    }

    /// The scalar row and column of value number `index`, for row-major blocks.
    pub fn place_of_value(&self, block_size: usize, index: usize) -> (usize, usize) {
        let (entry, within) = (index / block_size.pow(2), index % block_size.pow(2));
        (
            self.row_of(entry) * block_size + within / block_size,
            self.columns[entry] as usize * block_size + within % block_size,
        )
    }
}

pub(crate) fn check_block_count(blocks: usize) -> Result<()> {
    require!(blocks <= MAX_BLOCKS, "{blocks} stored blocks are past the limit of {MAX_BLOCKS}");
    Ok(())
}

/// Refuses a shape whose indices do not fit.
pub fn check_shape((rows, columns): (usize, usize)) -> Result<()> {
    require!(
        rows.max(columns) <= MAX_ROWS,
        "a {rows} x {columns} matrix is past the limit of {MAX_ROWS} rows and columns"
    );
    Ok(())
}

/// The numbers of block rows and block columns in a matrix of this shape.
pub(crate) fn block_shape(shape: (usize, usize), block_size: usize) -> Result<(usize, usize)> {
    check_shape(shape)?;
    let (rows, columns) = shape;
    require!(
        (1..=MAX_ROWS).contains(&block_size),
        "the block size must be from 1 to {MAX_ROWS}, not {block_size}"
    );
    require!(
        rows % block_size == 0 && columns % block_size == 0,
        "the block size {block_size} does not divide the matrix size, {rows} x {columns}"
    );
    Ok((rows / block_size, columns / block_size))
}
