//! Converts and checks a compressed-row pattern that is on a device.

use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Sums};

/// An item is a row of a square pattern. Nothing outside the two arrays is read, whatever they hold.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CheckPattern {
    /// Each row's first entry, and the end of the last.
    pub row_starts: Ptr<u32>,
    /// The column of each entry.
    pub columns: Ptr<u32>,
    /// The number of rows.
    pub rows: usize,
    /// The number of entries.
    pub len: usize,
    /// Receives 0 if the rows cover the entries, and the columns of each ascend and are in range.
    pub result: Ptr<Sums>,
}

impl Kernel for CheckPattern {
    const SUMS: usize = 1;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, row: usize, sums: &mut Sums) {
        let (first, end) = (self.row_starts.index(row), self.row_starts.index(row + 1));
        let has_ends = (row > 0 || first == 0) && (row + 1 < self.rows || end == self.len);
        if !has_ends || first > end || end > self.len {
            return sums.raise(0, 1.0);
        }
        let (mut least, mut is_sound) = (0, true);
        for entry in first..end {
            let column = self.columns.index(entry);
            is_sound &= (least..self.rows).contains(&column);
            least = column + 1;
        }
        sums.raise(0, f64::from(u8::from(!is_sound)));
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("check_pattern": CheckPattern);

/// Turns signed integers into indices that count from 0. One that is out of range becomes `u32::MAX`,
/// which [`CheckPattern`] refuses. An item is an index.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RebaseIndices {
    /// Of type `i64` if `is_wide`.
    pub given: Ptr<i32>,
    /// Whether they have 64 bits.
    pub is_wide: bool,
    /// What they count from.
    pub base: u32,
    /// Receives them.
    pub indices: Ptr<u32>,
}

impl Kernel for RebaseIndices {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, place: usize, _: &mut Sums) {
        let given = match self.is_wide {
            true => self.given.cast::<i64>().get(place),
            false => self.given.get(place).into(),
        };
        let index = given.wrapping_sub(self.base.into());
        self.indices.set(place, u32::try_from(index).unwrap_or(u32::MAX));
    }
}

declare!("rebase_indices": RebaseIndices);
