//! The work on the pattern, which serves any device and scalar type.

mod border;
mod bundles;
mod entries;
mod inbox;
mod pivoting;
mod supernodes;
mod tree;

use std::sync::Arc;

use axeb_core::{Cancel, Pattern, Result, memory, require};
use axeb_graph::elimination::{Costs, Elimination, Graph, OrderChoice, OrderKind};
use axeb_graph::ordering::{check_permutation, places_in};
use axeb_kernels::frontal::Form;

use crate::sides::{Numbering, address_of};
pub use border::Border;
pub(crate) use entries::Entries;
pub(crate) use inbox::Inbox;
pub use pivoting::Pivoting;
use supernodes::Supernodes;
pub(crate) use tree::{Front, Tree, rows_before};

/// An order, and the fronts of the factor in that order.
pub struct Symbolic {
    /// What it was made for.
    pub pivoting: Pivoting,
    /// How the order was found.
    pub kind: OrderKind,
    /// The entries of the factor, without the zeros that fronts add. LU has those of `L` and `U`.
    pub factor_entries: u64,
    /// The sum of the squares of its columns' lengths, which LU has twice.
    pub flops: f64,
    /// The values that the pattern stores.
    pub(crate) stored_values: usize,
    /// The caller's column for each of the factor.
    pub(crate) order: Vec<u32>,
    /// The same for the rows, unless that is `order`.
    pub(crate) row_order: Vec<u32>,
    /// An order that the caller has fixed is shown as it is, though the fronts take the columns in
    /// an equivalent one. This then has the number that each column is shown under.
    pub(crate) shown: Vec<u32>,
    pub(crate) tree: Tree,
    pub(crate) entries: Entries,
    pub(crate) inbox: Inbox,
}

impl Symbolic {
    /// Analyses a square pattern that holds both triangles. A given order is of the scalar columns.
    pub fn new(
        (pattern, block_size): (&Pattern, usize),
        pivoting: Pivoting,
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
        let given = if let OrderChoice::Given(order) = choice { Some(order) } else { None };
        given.map(|order| check_permutation(order, rows)).transpose()?;
        let node_size = if given.is_none() && pivoting.keeps_graph() { block_size } else { 1 };
        let costs = Costs { block_size: node_size, is_for_gpu };
        let (ordered, transposed) = crate::both(
            stored,
            || Ordered::new((pattern, block_size), &pivoting, choice, costs, cancel),
            || (pivoting.form == Form::General).then(|| pattern.transposed()).transpose(),
        );
        let (Ordered { elimination, order, tree }, transposed) = (ordered?, transposed?);
        let moved = if pivoting.rows.is_empty() { &[][..] } else { &order };
        let row_order =
            memory::collect(moved.iter().map(|&column| pivoting.rows[column as usize]))?;
        let (entries, inbox) = crate::both(
            stored,
            || {
                Entries::new(
                    (pattern, block_size),
                    transposed.as_ref(),
                    [&row_order, &order],
                    &tree,
                )
            },
            || Inbox::new(&tree, rows),
        );
        let sides = pivoting.form.sides() as u64;
        Ok(Arc::new(Self {
            pivoting,
            kind: elimination.kind,
            factor_entries: sides * elimination.entries(node_size) - (sides - 1) * rows as u64,
            flops: sides as f64 * elimination.flops(node_size),
            stored_values: stored,
            shown: shown_numbers(&order, elimination.kind, given)?,
            order,
            row_order,
            tree,
            entries: entries?,
            inbox: inbox?,
        }))
    }

    /// The kind of factorisation.
    pub fn form(&self) -> Form {
        self.pivoting.form
    }

    /// The caller's row for each of the factor.
    pub(crate) fn row_order(&self) -> &[u32] {
        if self.row_order.is_empty() { &self.order } else { &self.row_order }
    }

    /// That of a factor in host memory.
    pub(crate) fn numbering(&self, scales: &[Vec<f64>; 2]) -> Numbering {
        Numbering {
            form: self.form(),
            len: self.rows(),
            orders: [self.row_order(), &self.order].map(address_of),
            scales: scales.each_ref().map(|scales| address_of(scales)),
            shown: address_of(&self.shown),
        }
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

/// The columns in their order, and their fronts.
struct Ordered {
    elimination: Elimination,
    order: Vec<u32>,
    tree: Tree,
}

impl Ordered {
    fn new(
        (pattern, block_size): (&Pattern, usize),
        pivoting: &Pivoting,
        choice: OrderChoice,
        costs: Costs,
        cancel: &Cancel,
    ) -> Result<Self> {
        let size = costs.block_size;
        let graph = match size == block_size && pivoting.rows.is_empty() {
            true => Graph::of(pattern)?,
            false => Graph::of(&scalar_pattern(pattern, block_size, pivoting)?)?,
        };
        let elimination = match pivoting.pairs.is_empty() {
            true => Elimination::new(&graph, choice, costs, cancel)?,
            false => Elimination::with_pairs(&graph, &pivoting.pairs, choice, costs, cancel)?,
        };
        cancel.check()?;
        let mut supernodes = Supernodes::relaxed(&elimination, size)?;
        supernodes.keep_in_windows(&pivoting.pairs)?;
        supernodes.bundle_leaves(&graph, size)?;
        let tree = Tree::new(&graph, &supernodes, size)?;
        cancel.check()?;
        let nodes = supernodes.order;
        let scalar = |column: usize| nodes[column / size] * size as u32 + (column % size) as u32;
        let order =
            if size == 1 { nodes } else { memory::collect((0..nodes.len() * size).map(scalar))? };
        Ok(Self { elimination, order, tree })
    }
}

fn shown_numbers(order: &[u32], kind: OrderKind, given: Option<&[u32]>) -> Result<Vec<u32>> {
    match given.map(places_in).transpose()? {
        Some(places) => memory::collect(order.iter().map(|&row| places[row as usize])),
        None if kind == OrderKind::Natural => memory::collect(order.iter().copied()),
        None => Ok(Vec::new()),
    }
}

/// Each entry of each block, with each row in the place of its column.
fn scalar_pattern(pattern: &Pattern, size: usize, pivoting: &Pivoting) -> Result<Pattern> {
    let rows = pattern.rows() * size;
    let (mut starts, mut columns) = (memory::zeros::<u32>(rows + 1)?, Vec::new());
    memory::reserve(&mut columns, pattern.columns().len() * size * size)?;
    for row in 0..rows {
        let firsts =
            pattern.row(pivoting.row_of(row) / size).iter().map(|&block| block * size as u32);
        columns.extend(firsts.flat_map(|first| first..first + size as u32));
        starts[row + 1] = columns.len() as u32;
    }
    Pattern::from_sorted_rows(rows, starts, columns)
}
