//! One-sided communication, in one passive epoch.
//!
//! Only accumulating calls may touch the same memory at once, and only with one operation. The
//! bindings have no `MPI_REPLACE`, so it is exclusive or: a write applies the change since the last,
//! and a read applies zeros.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_int;

use axeb_comm::Window;
use axeb_core::Result;
use mpi::ffi;

use crate::{check, count, output};

pub(crate) struct MpiWindow {
    handle: ffi::MPI_Win,
    rank: c_int,
    /// What was last written to each rank and place.
    written: RefCell<HashMap<(usize, usize), Vec<u64>>>,
}

// SAFETY, throughout: the handles are live, and each buffer is as long as MPI is told.
impl MpiWindow {
    /// The communicator is live.
    pub unsafe fn new(ranks: ffi::MPI_Comm, rank: usize, len: usize) -> Result<Self> {
        let (unit, mut first) = (size_of::<f64>(), std::ptr::null_mut::<f64>());
        unsafe {
            let handle = output("MPI_Win_allocate", |window| {
                let (bytes, place) = ((len * unit) as ffi::MPI_Aint, (&raw mut first).cast());
                ffi::MPI_Win_allocate(
                    bytes,
                    unit as c_int,
                    ffi::RSMPI_INFO_NULL,
                    ranks,
                    place,
                    window,
                )
            })?;
            check(
                "MPI_Win_lock_all",
                ffi::MPI_Win_lock_all(ffi::MPI_MODE_NOCHECK as c_int, handle),
            )?;
            first.write_bytes(0, len);
            check("MPI_Win_sync", ffi::MPI_Win_sync(handle))?;
            check("MPI_Barrier", ffi::MPI_Barrier(ranks))?;
            Ok(Self { handle, rank: rank as c_int, written: RefCell::default() })
        }
    }
}

// SAFETY, throughout: as above.
impl Window for MpiWindow {
    fn put(&self, rank: usize, first: usize, numbers: &[f64]) -> Result<()> {
        let mut written = self.written.borrow_mut();
        let last = written.entry((rank, first)).or_insert_with(|| vec![0; numbers.len()]);
        assert_eq!(last.len(), numbers.len());
        let change =
            |(last, new): (&mut u64, &f64)| std::mem::replace(last, new.to_bits()) ^ new.to_bits();
        let changes: Vec<u64> = last.iter_mut().zip(numbers).map(change).collect();
        let (rank, first, len) = (rank as c_int, first as ffi::MPI_Aint, count(numbers.len())?);
        unsafe {
            let (from, word, xor) = (changes.as_ptr().cast(), ffi::RSMPI_UINT64_T, ffi::RSMPI_BXOR);
            check(
                "MPI_Accumulate",
                ffi::MPI_Accumulate(from, len, word, rank, first, len, word, xor, self.handle),
            )?;
            check("MPI_Win_flush_local", ffi::MPI_Win_flush_local(rank, self.handle))
        }
    }

    fn read(&self, first: usize, numbers: &mut [f64]) -> Result<()> {
        let (zeros, to) = (vec![0u64; numbers.len()], numbers.as_mut_ptr().cast());
        let (first, len) = (first as ffi::MPI_Aint, count(numbers.len())?);
        unsafe {
            let (from, word, xor) = (zeros.as_ptr().cast(), ffi::RSMPI_UINT64_T, ffi::RSMPI_BXOR);
            let code = ffi::MPI_Get_accumulate(
                from,
                len,
                word,
                to,
                len,
                word,
                self.rank,
                first,
                len,
                word,
                xor,
                self.handle,
            );
            check("MPI_Get_accumulate", code)?;
            check("MPI_Win_flush_local", ffi::MPI_Win_flush_local(self.rank, self.handle))
        }
    }
}

impl Drop for MpiWindow {
    fn drop(&mut self) {
        // SAFETY: the window is ours, and all ranks drop theirs together.
        unsafe {
            ffi::MPI_Win_unlock_all(self.handle);
            ffi::MPI_Win_free(&mut self.handle);
        }
    }
}
