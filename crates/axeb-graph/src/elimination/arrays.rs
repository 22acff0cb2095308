//! Parallel passes over arrays with an item for each node.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use axeb_core::random::Random;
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

/// A few random nodes, by which to judge a graph.
pub fn samples(len: usize) -> impl Iterator<Item = u32> {
    let mut random = Random::new(0);
    (0..len.div_ceil(8).min(256)).map(move |_| random.below(len) as u32)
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
    places_among(order, order.len())
}

/// The place in `kept` of each node below `len`, or [`NONE`].
pub fn places_among(kept: &[u32], len: usize) -> Result<Vec<u32>> {
    let places = tabulate(len, |_| AtomicU32::new(NONE))?;
    nodes(kept.len()).for_each(|at| places[kept[at as usize] as usize].store(at, Relaxed));
    Ok(unshared(places))
}

/// The items of some nodes.
pub fn gather(items: &[u32], nodes: &[u32]) -> Result<Vec<u32>> {
    tabulate(nodes.len(), |at| items[nodes[at as usize] as usize])
}

/// The nodes below `len` that pass a test, in ascending order.
pub fn select(len: usize, is_kept: impl Fn(usize) -> bool) -> Result<Vec<u32>> {
    let (mut kept, mut count) = (memory::zeros(len)?, 0);
    for node in 0..len {
        kept[count] = node as u32;
        count += usize::from(is_kept(node));
    }
    kept.truncate(count);
    Ok(kept)
}

/// Appends the nodes that pass a test, without a branch on it.
#[inline]
pub fn extend_if(
    kept: &mut Vec<u32>,
    nodes: &[u32],
    mut is_kept: impl FnMut(u32) -> bool,
) -> Result<()> {
    let mut end = kept.len();
    memory::reserve(kept, nodes.len())?;
    kept.extend(nodes.iter().map(|_| 0));
    for &node in nodes {
        kept[end] = node;
        end += usize::from(is_kept(node));
    }
    kept.truncate(end);
    Ok(())
}
