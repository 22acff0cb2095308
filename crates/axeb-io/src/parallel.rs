//! Work for all threads.

use std::collections::BTreeMap;
use std::sync::Mutex;

use axeb_core::{lock, memory};
use bytemuck::Pod;
use rayon::prelude::*;

/// Past so many results that wait to be collected, the threads wait too.
const WAITING_PER_THREAD: usize = 8;

/// `item(0), ..., item(len - 1)`.
pub fn tabulate<T: Pod + Send>(
    len: usize,
    item: impl Fn(usize) -> T + Sync,
) -> axeb_core::Result<Vec<T>> {
    let mut items = memory::zeros(len)?;
    items.par_iter_mut().enumerate().for_each(|(index, out)| *out = item(index));
    Ok(items)
}

/// The columns of the matrix `item(row, column)`. A few are filled together, so that a source that is
/// stored by rows is read a cache line at a time.
pub fn by_columns<T: Pod + Send>(
    rows: usize,
    columns: usize,
    item: impl Fn(usize, usize) -> T + Sync,
) -> axeb_core::Result<Vec<T>> {
    const BAND: usize = 8;
    let mut items = memory::zeros(rows * columns)?;
    items.par_chunks_mut((BAND * rows).max(1)).enumerate().for_each(|(band, out)| {
        let width = out.len() / rows;
        for row in 0..rows {
            (0..width)
                .for_each(|within| out[within * rows + row] = item(row, band * BAND + within));
        }
    });
    Ok(items)
}

/// Does `work` on each item, on all threads, and hands the results to `collect` in order. The error
/// is that of the first item that fails. A thread works on the item that it has just drawn, so that
/// is still in its cache.
pub fn map_in_order<I: Send, R: Send, E: Send, C: FnMut(R) -> Result<(), E> + Send>(
    items: impl Iterator<Item = I> + Send,
    work: impl Fn(I) -> R + Sync,
    collect: C,
) -> Result<(), E> {
    let (waiting, collector) = (Mutex::new(BTreeMap::new()), Mutex::new((0, collect)));
    let drain = |(next, collect): &mut (usize, C)| {
        let take = |index: usize| lock(&waiting).remove(&index);
        while let Some(result) = take(*next) {
            collect(result)?;
            *next += 1;
        }
        Ok(())
    };
    let most_waiting = WAITING_PER_THREAD * rayon::current_num_threads();
    items.enumerate().par_bridge().try_for_each(|(index, item)| {
        let result = work(item);
        lock(&waiting).insert(index, result);
        // Collecting can be slow, as it touches new pages. The other threads go on meanwhile.
        match collector.try_lock() {
            Ok(mut collector) => drain(&mut collector),
            Err(_) if lock(&waiting).len() <= most_waiting => Ok(()),
            Err(_) => drain(&mut lock(&collector)),
        }
    })?;
    drain(&mut lock(&collector))
}
