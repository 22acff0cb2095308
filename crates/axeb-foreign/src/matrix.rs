//! A sparse matrix in the caller's arrays.

use std::sync::Arc;

use axeb::{Cause, DevicePattern, Pattern, Scalar, SparseMatrix};
use axeb_core::{Result, memory, require};

use crate::engine::Structure;
use crate::value_order::{ListedBlocks, ValueOrder};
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
    /// The size of the blocks to solve in, if it is named. Zeros fill them up.
    pub regroup_to: Option<usize>,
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
        Ok([self.row_starts.indices(self.index_base)?, self.columns.indices(self.index_base)?])
    }

    /// The square pattern, if it is beside the values on a device and passes its check there.
    fn resident_pattern(&self) -> Result<Option<DevicePattern>> {
        let arrays = [&self.row_starts, &self.columns];
        if arrays.iter().any(|array| array.device != self.values.device) {
            return Ok(None);
        }
        let [starts, columns] = arrays.map(|array| array.indices_on_device(self.index_base));
        let Some((starts, columns)) = starts?.zip(columns?) else { return Ok(None) };
        match DevicePattern::new(starts, columns, self.block_size) {
            // The host sorts the columns, or names the fault in the caller's terms.
            Err(Cause::Invalid(_)) => Ok(None),
            pattern => pattern.map(Some),
        }
    }

    /// Its pattern with the columns in order, and how its values come into that order. It has so many
    /// scalar columns. The second result may borrow its arrays.
    pub(crate) fn arrange<T: Scalar>(
        &self,
        width: usize,
    ) -> Result<(Structure, Option<DevicePattern>)> {
        let (base, size) = (self.index_base, self.block_size);
        require!(base <= 1, "indices count from 0 or 1, not from {base}");
        let block_size = self.regroup_to.unwrap_or(size);
        for size in [size, block_size] {
            require!(
                size > 0 && self.rows.is_multiple_of(size),
                "the block size {size} does not divide the {} rows",
                self.rows
            );
        }
        axeb_core::check_shape((self.rows, width))?;
        let (block_rows, block_columns) = (self.rows / size, width / size);
        self.row_starts.expect(self.row_starts.element, block_rows + 1)?;
        let value_count = self.columns.len.saturating_mul(size).saturating_mul(size);
        self.values.expect(Element::of::<T>(), value_count)?;

        let resident = if width == self.rows { self.resident_pattern()? } else { None };
        let sorted = match &resident {
            Some(resident) => Some(Arc::clone(resident.to_host()?)),
            None => {
                let [starts, columns] = self.indices()?;
                Pattern::from_sorted_rows(block_columns, starts, columns).ok().map(Arc::new)
            }
        };
        let is_transposed = size > 1 && self.block_layout == BlockLayout::ColumnMajor;
        let structure = |pattern, order| Structure {
            pattern,
            block_size,
            first: sorted.clone().filter(|_| !is_transposed).map(|pattern| (pattern, size)),
            order,
            value_count,
            full_blocks: None,
        };
        let rearranged = |pattern: &Arc<Pattern>, starts: &[u32], columns: &[u32]| {
            let mut pattern = Arc::clone(pattern);
            if block_size != size {
                let blank = SparseMatrix::<f32>::zeros_on(pattern, size)?;
                pattern = Arc::clone(blank.with_block_size(block_size)?.pattern());
            }
            let given = ListedBlocks { starts, columns, size, is_transposed };
            let order = ValueOrder::new(&given, &pattern, block_size)?;
            Ok((structure(pattern, order), None))
        };
        match &sorted {
            Some(pattern) if block_size == size && !is_transposed => {
                Ok((structure(Arc::clone(pattern), ValueOrder::Same), resident))
            }
            Some(pattern) => rearranged(pattern, pattern.row_starts(), pattern.columns()),
            None => {
                let [starts, columns] = self.indices()?;
                let copy = |indices: &[u32]| memory::collect(indices.iter().copied());
                let (shape, zeros) = ((block_rows, block_columns), memory::zeros(columns.len())?);
                let tidy =
                    SparseMatrix::<f32>::from_csr(shape, copy(&starts)?, copy(&columns)?, zeros)?;
                rearranged(tidy.pattern(), &starts, &columns)
            }
        }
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
