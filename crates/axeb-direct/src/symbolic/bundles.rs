//! Joins tiny leaves that have the same parent.
//!
//! A slack variable, or a control, hangs on one row of a separator. As fronts of their own, thousands
//! of them would each be looked at by every tile of the parent.

use axeb_core::{Result, memory};
use axeb_graph::elimination::{Graph, NO_PARENT};
use axeb_kernels::frontal::WINDOW;

use super::supernodes::{Supernode, Supernodes};

/// A parent with fewer children is left alone.
const CROWD: u32 = 16;
/// A leaf with more scalar rows is not tiny.
const TINY_ROWS: usize = 12;

impl Supernodes {
    /// A bundle has at most a window of pivots, and as many other rows.
    pub fn bundle_leaves(&mut self, graph: &Graph, node_size: usize) -> Result<()> {
        let mut children: Vec<u32> = memory::zeros(self.list.len())?;
        let parents = self.list.iter().map(|supernode| supernode.parent);
        parents
            .filter(|&parent| parent != NO_PARENT)
            .for_each(|parent| children[parent as usize] += 1);
        if children.iter().all(|&count| count < CROWD) {
            return Ok(());
        }
        let (mut numbers, mut kept) = (memory::zeros::<u32>(self.list.len())?, 0);
        // The other rows of the last one that was kept, if it can take more.
        let (mut open, mut rows) = (Vec::new(), Vec::new());
        for number in 0..self.list.len() {
            let own = self.list[number];
            let is_tiny = children[number] == 0
                && (own.pivots + own.below) as usize * node_size <= TINY_ROWS
                && children.get(own.parent as usize).is_some_and(|&count| count >= CROWD);
            let joins =
                is_tiny && !open.is_empty() && self.list[kept - 1].parent == own.parent && {
                    self.list_rows(graph, own, &open, &mut rows);
                    rows.len().max((self.list[kept - 1].pivots + own.pivots) as usize) * node_size
                        <= WINDOW
                };
            if joins {
                self.list[kept - 1].pivots += own.pivots;
                self.list[kept - 1].below = rows.len() as u32;
                std::mem::swap(&mut open, &mut rows);
            } else {
                open.clear();
                if is_tiny {
                    self.list_rows(graph, own, &[], &mut open);
                }
                (self.list[kept], numbers[number]) = (own, kept as u32);
                kept += 1;
            }
        }
        self.list.truncate(kept);
        for Supernode { parent, .. } in &mut self.list {
            *parent = numbers.get(*parent as usize).copied().unwrap_or(NO_PARENT);
        }
        Ok(())
    }

    /// The rows below a leaf, which are its later neighbours, and some others.
    fn list_rows(&self, graph: &Graph, leaf: Supernode, others: &[u32], rows: &mut Vec<u32>) {
        let end = leaf.first + leaf.pivots;
        let around = self.order[leaf.first as usize..end as usize]
            .iter()
            .flat_map(|&node| graph.around(node));
        rows.clear();
        rows.extend(others);
        for place in around.map(|&node| self.places[node as usize]) {
            if place >= end && !rows.contains(&place) {
                rows.push(place);
            }
        }
    }
}
