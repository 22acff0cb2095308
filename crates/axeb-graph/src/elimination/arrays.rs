//! Parallel passes over arrays with an item for each node.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use axeb_core::random::Random;
use axeb_core::{Result, memory};
use bytemuck::Zeroable;
use rayon::prelude::*;

use crate::graph::{CHUNK, Graph};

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

/// The place of each row in an order: the inverse of that permutation.
pub fn places_in(order: &[u32]) -> Result<Vec<u32>> {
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

/// The graph on some of the nodes, numbered by their places.
pub fn induced(graph: &Graph, nodes: &[u32]) -> Result<Graph> {
    graph.induced(nodes, &places_among(nodes, graph.len())?)
}

/// The nodes below `len` that pass a test, in ascending order.
pub fn select(len: usize, is_kept: impl Fn(usize) -> bool + Sync) -> Result<Vec<u32>> {
    const SPAN: usize = 8 * CHUNK;
    let mut kept: Vec<u32> = memory::zeros(len)?;
    let counts: Vec<usize> = (kept.par_chunks_mut(SPAN).enumerate())
        .map(|(span, kept)| {
            (span * SPAN..span * SPAN + kept.len()).fold(0, |count, node| {
                kept[count] = node as u32;
                count + usize::from(is_kept(node))
            })
        })
        .collect();
    let mut end = 0;
    for (span, count) in counts.into_iter().enumerate() {
        kept.copy_within(span * SPAN..span * SPAN + count, end);
        end += count;
    }
    kept.truncate(end);
    Ok(kept)
}

/// Of the nodes from place `first` on, keeps those that pass a test, without a branch on it.
/// Returns the new length.
#[inline]
pub fn retain_from(
    nodes: &mut Vec<u32>,
    first: usize,
    mut is_kept: impl FnMut(u32) -> bool,
) -> usize {
    let mut end = first;
    for at in first..nodes.len() {
        let node = nodes[at];
        nodes[end] = node;
        end += usize::from(is_kept(node));
    }
    nodes.truncate(end);
    end
}

/// Appends the nodes that pass a test.
#[inline]
pub fn extend_if(
    kept: &mut Vec<u32>,
    nodes: &[u32],
    is_kept: impl FnMut(u32) -> bool,
) -> Result<()> {
    let first = kept.len();
    memory::reserve(kept, nodes.len())?;
    kept.extend_from_slice(nodes);
    retain_from(kept, first, is_kept);
    Ok(())
}
