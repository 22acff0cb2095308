//! Joins columns into supernodes, at the price of some stored zeros.

use std::cmp::Reverse;

use axeb_core::{Result, memory};
use axeb_graph::elimination::{Elimination, NO_PARENT};
use axeb_graph::matching::Pair;
use axeb_kernels::frontal::WINDOW;
use rayon::prelude::*;

/// Fewer are not worth another thread.
const SHARE_NODES: usize = 1 << 14;
/// A supernode may store this many zeros, or this share of its entries.
const FREE_ZEROS: u64 = 128;
const ZERO_SHARE: f64 = 0.03;
/// A child with more pivots stays apart from its parent if a sibling can be factored beside it.
const CONCURRENT_PIVOTS: u64 = 64;

/// Sizes count the nodes of the graph.
#[derive(Clone, Copy)]
pub(super) struct Supernode {
    pub first: u32,
    pub pivots: u32,
    pub below: u32,
    pub parent: u32,
}

pub(super) struct Supernodes {
    /// In postorder.
    pub list: Vec<Supernode>,
    /// The node at each place, with each supernode's together, and the inverse.
    pub order: Vec<u32>,
    pub places: Vec<u32>,
}

/// A supernode whose parent is still to come.
#[derive(Clone, Copy)]
struct Open {
    last: u32,
    pivots: u64,
    below: u64,
    zeros: u64,
    /// The columns of its whole subtree.
    subtree: u64,
}

struct Merger {
    /// For each column, a later one of its supernode; or itself, if it is the last.
    joins: Vec<u32>,
    node_size: u64,
}

impl Merger {
    /// Puts `other` before `host`, if the zeros are few enough.
    fn try_merge(&mut self, host: &mut Open, other: &Open) -> bool {
        let added = other.pivots * (host.pivots + host.below - other.below);
        let (pivots, zeros) = (host.pivots + other.pivots, host.zeros + other.zeros + added);
        let entries = pivots * (pivots + 1) / 2 + pivots * host.below;
        let is_cheap = added == 0
            || zeros.saturating_mul(self.node_size.pow(2)) <= FREE_ZEROS
            || zeros as f64 <= ZERO_SHARE * entries as f64;
        if is_cheap {
            (host.pivots, host.zeros) = (pivots, zeros);
            self.joins[other.last as usize] = host.last;
        }
        is_cheap
    }

    fn take_children(&mut self, parent: &mut Open, children: &mut [Open]) {
        children.sort_by_key(|child| Reverse(child.below));
        parent.subtree += children.iter().map(|child| child.subtree).sum::<u64>();
        let mut twin = None;
        for child in children {
            let beside = parent.subtree - 1 - child.subtree;
            let has_company =
                child.pivots * self.node_size > CONCURRENT_PIVOTS && beside > child.pivots;
            let is_merged = !has_company && self.try_merge(parent, child);
            if !is_merged && child.below == parent.below + 1 {
                self.take_twin(&mut twin, *child);
            }
        }
    }

    /// Merges siblings that have the same rows below them, and no children.
    fn take_twin(&mut self, earlier: &mut Option<Open>, mut sibling: Open) {
        if sibling.subtree > sibling.pivots {
            return;
        }
        if let Some(earlier) =
            earlier.filter(|earlier| (earlier.pivots * sibling.pivots) <= FREE_ZEROS)
        {
            self.try_merge(&mut sibling, &earlier);
        }
        *earlier = Some(sibling);
    }
}

impl Supernodes {
    pub fn relaxed(elimination: &Elimination, node_size: usize) -> Result<Self> {
        let Elimination { parents, counts, .. } = elimination;
        let joins = memory::collect(0..parents.len() as u32)?;
        let (mut merger, mut open) =
            (Merger { joins, node_size: node_size as u64 }, Vec::<Open>::new());
        for (last, &count) in (0..).zip(counts) {
            let mut own =
                Open { last, pivots: 1, below: u64::from(count) - 1, zeros: 0, subtree: 1 };
            let is_child = |other: &&Open| parents[other.last as usize] == last;
            let first_child = open.len() - open.iter().rev().take_while(is_child).count();
            merger.take_children(&mut own, &mut open[first_child..]);
            open.truncate(first_child);
            memory::reserve(&mut open, 1)?;
            open.push(own);
        }
        let mut twin = None;
        open.into_iter().for_each(|root| merger.take_twin(&mut twin, root));
        Self::number(elimination, merger.joins)
    }

    /// A block that would lie across two windows changes places with the last single column before it.
    pub fn keep_in_windows(&mut self, pairs: &[Pair]) -> Result<()> {
        if pairs.is_empty() {
            return Ok(());
        }
        let mut ends_block: Vec<bool> = memory::zeros(self.order.len())?;
        pairs.iter().for_each(|pair| ends_block[pair.second as usize] = pair.is_block);
        for &Supernode { first, pivots, .. } in &self.list {
            for next_window in (first as usize..(first + pivots) as usize).step_by(WINDOW).skip(1) {
                let mut single = next_window;
                while ends_block[self.order[single] as usize] {
                    single -= 2;
                }
                self.order[single..=next_window].rotate_left(1);
                (single..=next_window)
                    .for_each(|place| self.places[self.order[place] as usize] = place as u32);
            }
        }
        Ok(())
    }

    fn number(elimination: &Elimination, joins: Vec<u32>) -> Result<Self> {
        let Elimination { parents, counts, order: nodes, .. } = elimination;
        let count = (0..).zip(&joins).filter(|(column, join)| column == *join).count();
        let blank = Supernode { first: 0, pivots: 0, below: 0, parent: NO_PARENT };
        let mut list = memory::collect(std::iter::repeat_n(blank, count))?;
        // From the end, each column's join gives way to the number of its supernode.
        let (mut owners, mut next) = (joins, count);
        for column in (0..owners.len()).rev() {
            owners[column] = if owners[column] as usize == column {
                next -= 1;
                let parent = owners.get(parents[column] as usize).copied().unwrap_or(NO_PARENT);
                list[next] = Supernode { below: counts[column] - 1, parent, ..blank };
                next as u32
            } else {
                owners[owners[column] as usize]
            };
            list[owners[column] as usize].pivots += 1;
        }

        let mut end = 0;
        for supernode in &mut list {
            end += supernode.pivots;
            supernode.first = end;
        }
        // And that number to the column's new place.
        let (mut order, mut places) =
            (memory::zeros(nodes.len())?, memory::zeros::<u32>(nodes.len())?);
        for (&node, owner) in nodes.iter().zip(&mut owners).rev() {
            let place = &mut list[*owner as usize].first;
            *place -= 1;
            (order[*place as usize], *owner) = (node, *place);
        }
        let columns = places.par_iter_mut().zip(&elimination.places).with_min_len(SHARE_NODES);
        columns.for_each(|(place, &column)| *place = owners[column as usize]);
        Ok(Self { list, order, places })
    }
}
