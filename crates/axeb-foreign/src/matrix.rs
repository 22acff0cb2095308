//! A sparse matrix in the caller's arrays.

use std::sync::Arc;

use axeb::{Pattern, Scalar, SparseMatrix};
use axeb_core::{Result, memory, require};

use crate::value_order::ValueOrder;
use crate::{Array, Element};

/// How the values of one block lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockLayout {
    /// Row by row.
    RowMajor,
    /// Column by column.
    ColumnMajor,
}

/// A square matrix, or one rank's rows of one, as CSR or BSR. Columns may be unsorted, and duplicates are summed.
#[derive(Clone)]
pub struct MatrixView {
    /// The scalar rows.
    pub rows: usize,
    /// 1 for CSR.
    pub block_size: usize,
    /// The order of each block's values.
    pub block_layout: BlockLayout,
    /// The number of the first row, column and block: 0 or 1.
    pub index_base: u32,
    /// Where each block row starts, and where the last one ends.
    pub row_starts: Array,
    /// The column of each block.
    pub columns: Array,
    /// The blocks, one after another.
    pub values: Array,
}

impl MatrixView {
    fn indices(&self) -> Result<[Vec<u32>; 2]> {
        let base = self.index_base;
        require!(base <= 1, "indices count from 0 or 1, not from {base}");
        Ok([self.row_starts.indices(base)?, self.columns.indices(base)?])
    }

    /// Its pattern with the columns in order, and how its values come into that order. It has so many
    /// scalar columns.
    pub(crate) fn arrange<T: Scalar>(&self, width: usize) -> Result<(Arc<Pattern>, ValueOrder)> {
        let ([starts, columns], size) = (self.indices()?, self.block_size);
        require!(
            size > 0 && self.rows.is_multiple_of(size),
            "the block size {size} does not divide the {} rows",
            self.rows
        );
        axeb_core::check_shape((self.rows, width))?;
        let (block_rows, block_columns) = (self.rows / size, width / size);
        self.row_starts.expect(self.row_starts.element, block_rows + 1)?;
        self.values
            .expect(Element::of::<T>(), columns.len().saturating_mul(size).saturating_mul(size))?;

        let is_transposed = size > 1 && self.block_layout == BlockLayout::ColumnMajor;
        if !is_transposed
            && let Ok(pattern) = Pattern::from_sorted_rows(block_columns, starts, columns)
        {
            return Ok((Arc::new(pattern), ValueOrder::Same));
        }
        let [starts, columns] = self.indices()?;
        let zeros: Vec<f32> = memory::zeros(columns.len())?;
        let blocks = SparseMatrix::from_csr((block_rows, block_columns), starts, columns, zeros)?;
        let [starts, columns] = self.indices()?;
        let order = ValueOrder::new(blocks.pattern(), &starts, &columns, size, is_transposed)?;
        Ok((Arc::clone(blocks.pattern()), order))
    }

    /// Whether its arrays on the host are those of a pattern, as they stand.
    pub(crate) fn has_exactly(&self, pattern: &Pattern, block_size: usize) -> bool {
        let equals = |given: &Array, own: &[u32]| match (given.element, &given.device) {
            (Element::I32, None) => given.slice::<u32>() == own,
            (Element::I64, None) => {
                given.slice::<i64>().iter().copied().eq(own.iter().map(|&index| i64::from(index)))
            }
            _ => false,
        };
        (self.index_base, self.block_size, self.block_layout)
            == (0, block_size, BlockLayout::RowMajor)
            && equals(&self.row_starts, pattern.row_starts())
            && equals(&self.columns, pattern.columns())
    }
}
