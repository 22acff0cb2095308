//! Looks at a sparse matrix where it is, on a device.

use axeb_core::{Result, Scalar};
use axeb_kernels::Sums;
use axeb_kernels::compressed::Compressed;
use axeb_kernels::scaling::WeighValues;
use axeb_kernels::survey::{CountAsymmetry, Tally, TallyRows};

use crate::{Buffer, DevicePattern, Launch};

/// The host adds up so many tallies at most.
const MOST_PARTS: usize = 1 << 13;

impl<T: Scalar> Buffer<T> {
    /// The weight that a matching gives each value.
    #[doc(hidden)]
    pub fn weights(&self) -> Result<Vec<u16>> {
        let weights = self.device().unwritten(self.len())?;
        let kernel = WeighValues { values: self.ptr(), weights: weights.ptr() };
        // SAFETY: both buffers have this length.
        unsafe { Launch::new(kernel, self.len()).run(self.device())? };
        weights.to_vec()
    }
}

impl DevicePattern {
    /// The matrix with these values, and its scalar rows.
    fn with_values<T: Scalar>(&self, values: &Buffer<T>) -> Result<(Compressed<T>, usize)> {
        let (row_starts, columns, size) = (self.row_starts(), self.columns(), self.block_size());
        values.expect("the buffer of values", columns.device(), columns.len() * size * size)?;
        let matrix = Compressed {
            row_starts: row_starts.ptr(),
            columns: columns.ptr(),
            values: values.ptr(),
        };
        Ok((matrix, (row_starts.len() - 1) * size))
    }

    /// That of all rows. Its hash is for a Hermitian matrix, or without `conjugates` a symmetric one.
    #[doc(hidden)]
    pub fn tally<T: Scalar>(&self, values: &Buffer<T>, conjugates: bool) -> Result<Tally> {
        let ((matrix, rows), device) = (self.with_values(values)?, values.device());
        let parts = rows.min(MOST_PARTS);
        let tallies = device.unwritten(parts)?;
        let kernel = TallyRows { matrix, rows, parts, conjugates, tallies: tallies.ptr() };
        // SAFETY: the pattern is checked, and so were the values just now.
        unsafe { Launch::new(kernel, parts).block_size(self.block_size()).run(device)? };
        Ok(tallies.to_vec()?.into_iter().fold(Tally::default(), Tally::and))
    }

    /// Whether it has that symmetry, within a tolerance that is relative to the diagonal.
    #[doc(hidden)]
    pub fn is_symmetric<T: Scalar>(
        &self,
        values: &Buffer<T>,
        conjugates: bool,
        tolerance: f64,
    ) -> Result<bool> {
        let ((matrix, rows), device) = (self.with_values(values)?, values.device());
        let result = device.zeros::<Sums>(1)?;
        let kernel = CountAsymmetry { matrix, conjugates, tolerance, result: result.ptr() };
        // SAFETY: as above.
        unsafe { Launch::new(kernel, rows).block_size(self.block_size()).run(device)? };
        Ok(result.first()?.0[0] == 0.0)
    }
}
