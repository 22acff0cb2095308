//! Sparsity patterns on a device.

use std::sync::{Arc, OnceLock};

use axeb_core::{MAX_BLOCKS, Pattern, Result, check_shape, require};
use axeb_kernels::Sums;
use axeb_kernels::pattern::CheckPattern;

use crate::{Buffer, Device, Launch};

/// The pattern of a square CSR or BSR matrix, in a device's memory. Clones share that.
#[derive(Clone, Debug)]
pub struct DevicePattern(Arc<Arrays>);

#[derive(Debug)]
struct Arrays {
    row_starts: Buffer<u32>,
    columns: Buffer<u32>,
    block_size: usize,
    /// Fetched only if something needs it.
    host: OnceLock<Arc<Pattern>>,
}

impl DevicePattern {
    /// Takes arrays that count blocks from 0, and checks them where they are. The columns of each
    /// row must ascend.
    pub fn new(row_starts: Buffer<u32>, columns: Buffer<u32>, block_size: usize) -> Result<Self> {
        require!(!row_starts.is_empty(), "the row starts must begin with 0");
        require!(block_size > 0, "the block size must be at least 1");
        let (device, rows, len) =
            (row_starts.device().clone(), row_starts.len() - 1, columns.len());
        columns.expect("the buffer of columns", &device, len)?;
        check_shape((rows.saturating_mul(block_size), 0))?;

        let result = device.zeros::<Sums>(1)?;
        let kernel = CheckPattern {
            row_starts: row_starts.ptr(),
            columns: columns.ptr(),
            rows,
            len,
            result: result.ptr(),
        };
        // SAFETY: the kernel stays within these lengths.
        unsafe { Launch::new(kernel, rows).run(&device)? };
        if result.first()?.0[0] != 0.0 || rows == 0 || len > MAX_BLOCKS {
            // The host's own check names the fault.
            Pattern::from_sorted_rows(rows, row_starts.to_vec()?, columns.to_vec()?)?;
        }
        Ok(Self(Arc::new(Arrays { row_starts, columns, block_size, host: OnceLock::new() })))
    }

    /// A copy of a square pattern.
    pub fn upload(device: &Device, pattern: &Arc<Pattern>, block_size: usize) -> Result<Self> {
        let (rows, columns) = (pattern.rows(), pattern.column_count());
        require!(rows == columns, "a pattern of {rows} x {columns} blocks is not square");
        let (starts, columns) = (pattern.row_starts(), pattern.columns());
        let copy = Self::new(device.upload(starts)?, device.upload(columns)?, block_size)?;
        copy.0.host.get_or_init(|| Arc::clone(pattern));
        Ok(copy)
    }

    /// Where each block row starts, and where the last one ends.
    pub fn row_starts(&self) -> &Buffer<u32> {
        &self.0.row_starts
    }

    /// The column of every block.
    pub fn columns(&self) -> &Buffer<u32> {
        &self.0.columns
    }

    /// The number of rows, and of columns, in a block.
    pub fn block_size(&self) -> usize {
        self.0.block_size
    }

    /// The pattern on the host. Only the first call copies it.
    pub fn to_host(&self) -> Result<&Arc<Pattern>> {
        let Arrays { row_starts, columns, host, .. } = &*self.0;
        if let Some(pattern) = host.get() {
            return Ok(pattern);
        }
        let rows = row_starts.len() - 1;
        // SAFETY: the arrays were checked on the device, and cannot have changed since.
        let pattern = unsafe { Pattern::unchecked(rows, row_starts.to_vec()?, columns.to_vec()?) };
        Ok(host.get_or_init(|| Arc::new(pattern)))
    }
}
