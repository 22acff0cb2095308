//! The work on the pattern, which serves any device and scalar type.

mod entries;
mod inbox;
mod supernodes;
mod tree;

use std::sync::Arc;

use axeb_core::{Cancel, Pattern, Result, memory, require};
use axeb_graph::elimination::{Costs, Elimination, Graph, OrderChoice, OrderKind};
use axeb_graph::ordering::{check_permutation, places_in};

pub(crate) use entries::Entries;
pub(crate) use inbox::Inbox;
use supernodes::Supernodes;
pub(crate) use tree::{Front, Tree, rows_before};

/// An order, and the fronts of the factor in that order.
pub struct Symbolic {
    /// How the order was found.
    pub kind: OrderKind,
    /// The entries of the factor, without the zeros that fronts add.
    pub factor_entries: u64,
    /// The sum of the squares of its columns' lengths.
    pub flops: f64,
    /// The values that the pattern stores.
    pub(crate) stored_values: usize,
    /// The caller's row for each column of the factor.
    pub(crate) order: Vec<u32>,
    /// An order that the caller has fixed is shown as it is, though the fronts take the columns in
    /// an equivalent one. This then has the number that each column is shown under.
    pub(crate) shown: Vec<u32>,
    pub(crate) tree: Tree,
    pub(crate) entries: Entries,
    pub(crate) inbox: Inbox,
}

impl Symbolic {
    /// Analyses a square pattern that holds both triangles. A given order is of the scalar rows.
    pub fn new(
        (pattern, block_size): (&Pattern, usize),
        choice: OrderChoice,
        is_for_gpu: bool,
        cancel: &Cancel,
    ) -> Result<Arc<Self>> {
        let (rows, stored) =
            (pattern.rows() * block_size, pattern.columns().len() * block_size.pow(2));
        require!(
            stored < u32::MAX as usize,
            "a factorisation takes under 2^32 stored values, not {stored}"
        );
        let (graph, node_size) = match choice {
            OrderChoice::Given(order) => {
                check_permutation(order, rows)?;
                (Graph::of(&scalar_pattern(pattern, block_size)?)?, 1)
            }
            _ => (Graph::of(pattern)?, block_size),
        };
        let given = if let OrderChoice::Given(order) = choice { Some(order) } else { None };
        let elimination =
            Elimination::new(&graph, choice, Costs { block_size: node_size, is_for_gpu }, cancel)?;
        cancel.check()?;

        let supernodes = Supernodes::relaxed(&elimination, node_size)?;
        let tree = Tree::new(&graph, &supernodes, node_size)?;
        cancel.check()?;
        let scalar = |column: usize| {
            supernodes.order[column / node_size] * node_size as u32 + (column % node_size) as u32
        };
        let order =
            if node_size == 1 { supernodes.order } else { memory::collect((0..rows).map(scalar))? };
        let (entries, inbox) = rayon::join(
            || Entries::new((pattern, block_size), &order, &tree),
            || Inbox::new(&tree, rows),
        );
        Ok(Arc::new(Self {
            kind: elimination.kind,
            factor_entries: elimination.entries(node_size),
            flops: elimination.flops(node_size),
            stored_values: stored,
            shown: shown_numbers(&order, elimination.kind, given)?,
            order,
            tree,
            entries: entries?,
            inbox: inbox?,
        }))
    }

    /// The number of scalar rows.
    pub fn rows(&self) -> usize {
        self.order.len()
    }

    /// The depth of the tree of fronts.
    pub fn levels(&self) -> usize {
        self.tree.levels().len()
    }

    /// The `p` for which the factor is that of `A(p, p)`.
    pub fn permutation(&self) -> Result<Vec<u32>> {
        let mut permutation = memory::zeros(self.rows())?;
        (0..).zip(&self.order).for_each(|(column, &row)| permutation[self.shown_as(column)] = row);
        Ok(permutation)
    }

    pub(crate) fn shown_as(&self, column: usize) -> usize {
        self.shown.get(column).map_or(column, |&shown| shown as usize)
    }
}

fn shown_numbers(order: &[u32], kind: OrderKind, given: Option<&[u32]>) -> Result<Vec<u32>> {
    match given.map(places_in).transpose()? {
        Some(places) => memory::collect(order.iter().map(|&row| places[row as usize])),
        None if kind == OrderKind::Natural => memory::collect(order.iter().copied()),
        None => Ok(Vec::new()),
    }
}

/// Each entry of each block.
fn scalar_pattern(pattern: &Pattern, size: usize) -> Result<Pattern> {
    let rows = pattern.rows() * size;
    let (mut starts, mut columns) = (memory::zeros::<u32>(rows + 1)?, Vec::new());
    memory::reserve(&mut columns, pattern.columns().len() * size * size)?;
    for row in 0..rows {
        let firsts = pattern.row(row / size).iter().map(|&block| block * size as u32);
        columns.extend(firsts.flat_map(|first| first..first + size as u32));
        starts[row + 1] = columns.len() as u32;
    }
    Pattern::from_sorted_rows(rows, starts, columns)
}
