//! Parallel passes over arrays with an item for each node.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use axeb_core::{Result, memory};
use bytemuck::Zeroable;
use rayon::prelude::*;

use crate::graph::CHUNK;

/// No node.
pub const NONE: u32 = u32::MAX;

/// The numbers below `len`, in parallel.
pub fn nodes(len: usize) -> impl IndexedParallelIterator<Item = u32> {
    (0..len as u32).into_par_iter().with_min_len(CHUNK)
}

/// The item of each node.
pub fn tabulate<T: Zeroable + Send>(len: usize, item: impl Fn(u32) -> T + Sync) -> Result<Vec<T>> {
    let mut items = memory::zeros(len)?;
    items.par_chunks_mut(CHUNK).enumerate().for_each(|(chunk, items)| {
        for (slot, node) in items.iter_mut().zip((chunk * CHUNK) as u32..) {
            *slot = item(node);
        }
    });
    Ok(items)
}

/// Zeros that several threads may write.
pub fn shared_zeros(len: usize) -> Result<Vec<AtomicU32>> {
    memory::zeros(len)
}

/// The same numbers in the same allocation.
pub fn unshared(numbers: Vec<AtomicU32>) -> Vec<u32> {
    numbers.into_iter().map(AtomicU32::into_inner).collect()
}

/// The inverse of a permutation.
pub fn inverse(order: &[u32]) -> Result<Vec<u32>> {
    let places = shared_zeros(order.len())?;
    nodes(order.len()).for_each(|at| places[order[at as usize] as usize].store(at, Relaxed));
    Ok(unshared(places))
}
