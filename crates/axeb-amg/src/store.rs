//! The memory of a hierarchy. Its size follows from the values, so no rehearsal can count it.

use std::cell::Cell;

use axeb_core::{Bound, Error, Result, Shortage};
use axeb_device::{Buffer, Device, Launch, footprint};
use axeb_kernels::amg::{Blocks, Rows};
use axeb_kernels::entry::Declared;
use axeb_kernels::simt::WARP;
use axeb_kernels::{Ptr, Scalar, Sums};
use bytemuck::Pod;

/// A GPU has work for all its lanes from about so many.
pub(crate) const BUSY_LANES: usize = 1 << 17;

/// Takes memory up to a limit, and runs kernels, during one set-up.
pub(crate) struct Store<'a> {
    pub device: &'a Device,
    /// Where a kernel leaves what the host reads at once.
    pub result: &'a Buffer<Sums>,
    /// What the owner holds beside, and the most in all.
    pub held_bytes: usize,
    pub most_bytes: usize,
    /// What has been taken for good, and for the present level's set-up alone.
    pub lasting_bytes: Cell<usize>,
    pub passing_bytes: Cell<usize>,
    pub peak_bytes: Cell<usize>,
}

impl Store<'_> {
    /// Memory that holds anything, and is kept.
    pub fn lasting<E: Pod>(&self, len: usize) -> Result<Buffer<E>> {
        self.take(len, &self.lasting_bytes)
    }

    /// The same for memory that is dropped when the level is set up.
    pub fn passing<E: Pod>(&self, len: usize) -> Result<Buffer<E>> {
        self.take(len, &self.passing_bytes)
    }

    fn take<E: Pod>(&self, len: usize, account: &Cell<usize>) -> Result<Buffer<E>> {
        account.update(|bytes| bytes.saturating_add(footprint(len.saturating_mul(size_of::<E>()))));
        let taken = self.lasting_bytes.get().saturating_add(self.passing_bytes.get());
        let (needed, available) = (taken.saturating_add(self.held_bytes), self.most_bytes);
        if needed > available {
            return Err(Error::OutOfGpuMemory {
                operation: "adding a level of multigrid, of which more may follow".to_owned(),
                shortage: Some(Shortage { needed, available, bound: Bound::Budget }),
            });
        }
        self.peak_bytes.update(|peak| peak.max(taken));
        self.device.unwritten(len)
    }

    /// Makes the lengths of rows, and one more element, their starts. Returns the total.
    pub fn accumulate(&self, lengths: &mut Buffer<u32>) -> Result<usize> {
        let (last, mut total) = (lengths.len() - 1, [0]);
        lengths.fill_bytes(last..last + 1, 0)?;
        lengths.scan(false)?;
        lengths.read_at(last, &mut total)?;
        Ok(total[0] as usize)
    }

    /// Waits, and reads the first slot of the result.
    pub fn count(&self) -> Result<usize> {
        Ok(self.result.first()?.0[0] as usize)
    }
}

/// A launch with `1 << lanes_log` lanes for each item.
pub(crate) fn in_teams<K: Declared>(kernel: K, items: usize, lanes_log: u32) -> Launch<K> {
    Launch::new(kernel, items).threads_per_item(1 << lanes_log)
}

/// Compressed rows on a device.
pub(crate) struct Pattern {
    pub rows: Rows,
    /// The number of rows.
    pub count: usize,
    /// The number of entries.
    pub len: usize,
    /// Unless they are the caller's.
    pub _arrays: Option<[Buffer<u32>; 2]>,
}

impl Pattern {
    pub fn new(starts: Buffer<u32>, columns: Buffer<u32>) -> Self {
        Self {
            rows: Rows { starts: starts.ptr(), columns: columns.ptr() },
            count: starts.len() - 1,
            len: columns.len(),
            _arrays: Some([starts, columns]),
        }
    }

    /// Waits, and reads the starts and the columns.
    pub fn to_host(&self, device: &Device) -> Result<[Vec<u32>; 2]> {
        // SAFETY: the arrays have these lengths, and outlive the copies.
        let read = |first: Ptr<u32>, len| unsafe { Buffer::borrow(device, first.0, len)?.to_vec() };
        Ok([read(self.rows.starts, self.count + 1)?, read(self.rows.columns, self.len)?])
    }

    pub fn with<T: Scalar>(&self, values: Ptr<T>, (height, width): (usize, usize)) -> Blocks<T> {
        Blocks { rows: self.rows, values, height, width }
    }

    /// The logarithm of the lanes for each of so many items, each of which goes through an average
    /// row. A lane takes about `each` entries, or fewer if there would be too few lanes.
    pub fn lanes_log(&self, items: usize, each: usize) -> u32 {
        let lanes_for =
            |each: usize| self.len.div_ceil(each * self.count.max(1)).next_power_of_two();
        let busy = BUSY_LANES.div_ceil(items.max(1)).next_power_of_two();
        lanes_for(each).max(busy.min(lanes_for(1))).min(WARP).ilog2()
    }
}
