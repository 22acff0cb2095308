//! Finds the blocks of a CSR matrix on a device, whose libraries often have no BSR.

use std::ops::RangeInclusive;

use axeb::{Buffer, DevicePattern, Scalar};
use axeb_core::Result;
use axeb_device::Launch;
use axeb_kernels::Sums;
use axeb_kernels::full_blocks::{FindBlocks, RegroupValues};

use crate::value_order::Arranged;

const SIZES: RangeInclusive<usize> = 2..=8;
/// With fewer rows, blocks gain too little.
const FEWEST_ROWS: usize = 10_000;

/// The pattern of a matrix whose blocks are all stored whole.
pub(crate) struct FullBlocks(pub DevicePattern);

impl FullBlocks {
    /// The largest that a scalar pattern has.
    pub fn of(scalars: &DevicePattern) -> Result<Option<Self>> {
        let (rows, len) = (scalars.row_starts().len() - 1, scalars.columns().len());
        if scalars.block_size() > 1 || rows < FEWEST_ROWS {
            return Ok(None);
        }
        let divides = |size: &usize| rows.is_multiple_of(*size) && len.is_multiple_of(size * size);
        SIZES
            .rev()
            .filter(divides)
            .find_map(|size| Self::of_size(scalars, size).transpose())
            .transpose()
    }

    fn of_size(scalars: &DevicePattern, size: usize) -> Result<Option<Self>> {
        let (device, block_rows) =
            (scalars.columns().device(), (scalars.row_starts().len() - 1) / size);
        let (starts, result) = (device.zeros(block_rows + 1)?, device.zeros::<Sums>(1)?);
        let columns = device.unwritten(scalars.columns().len() / size.pow(2))?;
        let kernel = FindBlocks {
            row_starts: scalars.row_starts().ptr(),
            columns: scalars.columns().ptr(),
            block_starts: starts.ptr(),
            block_columns: columns.ptr(),
            result: result.ptr(),
        };
        // SAFETY: the pattern is checked, and a block row writes no more than its share of the entries.
        unsafe { Launch::new(kernel, block_rows).block_size(size).run(device)? };
        let is_whole = result.first()?.0[0] == 0.0;
        is_whole.then(|| DevicePattern::new(starts, columns, size).map(Self)).transpose()
    }

    /// Takes values in the order of the scalar pattern.
    pub fn regroup<T: Scalar>(&self, values: Arranged<T>) -> Result<Buffer<T>> {
        let (starts, size) = (self.0.row_starts(), self.0.block_size());
        let (device, len) = (starts.device(), self.0.columns().len() * size.pow(2));
        let scalars = match values {
            Arranged::Borrowed(values) => device.upload(values)?,
            Arranged::Host(values) => device.upload(&values)?,
            Arranged::Device(values) => values,
        };
        scalars.expect("the values", device, len)?;
        let blocks = device.scratch(len)?;
        let kernel = RegroupValues {
            block_starts: starts.ptr(),
            scalars: scalars.ptr(),
            blocks: blocks.ptr(),
        };
        // SAFETY: both have the values of this pattern.
        unsafe { Launch::new(kernel, (starts.len() - 1) * size).block_size(size).run(device)? };
        Ok(blocks)
    }
}
