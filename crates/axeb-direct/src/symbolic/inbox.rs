//! The slots through which a forward substitution passes values to later rows.

use axeb_core::{Result, memory};
use axeb_graph::counts_to_starts;

use super::Tree;

/// A row has a slot for each front that holds it below its pivots, the deepest front's first.
pub(crate) struct Inbox {
    /// Each row's first slot, and the end of the last.
    pub starts: Vec<u32>,
    /// That of each of [`Tree::below`].
    pub slots: Vec<u32>,
}

impl Inbox {
    pub(super) fn new(tree: &Tree, rows: usize) -> Result<Self> {
        let (mut starts, mut slots) =
            (memory::zeros::<u32>(rows + 2)?, memory::zeros(tree.below.len())?);
        // Each start lies one place late, until filling its row has made it that of the next.
        tree.below.iter().for_each(|&row| starts[row as usize + 1] += 1);
        counts_to_starts(&mut starts);
        for (slot, &row) in slots.iter_mut().zip(&tree.below).rev() {
            *slot = starts[row as usize + 1];
            starts[row as usize + 1] += 1;
        }
        starts.pop();
        Ok(Self { starts, slots })
    }
}
