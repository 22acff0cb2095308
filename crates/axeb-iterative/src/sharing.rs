//! The host's work on one rank's rows of a matrix that several share.
//!
//! *Border* rows have a column of another rank's. The others are the *interior*, which can be multiplied
//! while the ghosts are on their way. The *rim* is a small square matrix on the border rows and their
//! columns, in which only the border rows have entries. So each row is whole in one of the two.

use std::sync::Arc;

use axeb_comm::{Communicator, HaloPlan, Lists, Numbering, Shares};
use axeb_core::{Pattern, Result, Scalar, SparseMatrix, memory};

/// Some of the rows, as a square pattern.
pub(crate) struct Selected {
    pub pattern: Arc<Pattern>,
    /// The caller's block for each of its own.
    pub blocks: Arc<Lists>,
}

impl Selected {
    /// `rows` has the caller's row for each of its own that is not empty.
    fn new(
        given: &Pattern,
        rows: impl ExactSizeIterator<Item = Option<usize>> + Clone,
        number: impl Fn(u32) -> u32,
    ) -> Result<Self> {
        let len = rows.len();
        let (mut starts, mut columns, mut blocks) =
            (memory::zeros(len + 1)?, Vec::new(), Vec::new());
        let count = rows.clone().flatten().map(|row| given.row(row).len()).sum();
        memory::reserve(&mut columns, count)?;
        memory::reserve(&mut blocks, count)?;
        for (end, row) in starts[1..].iter_mut().zip(rows) {
            let entries = row.map_or(0..0, |row| given.entries(row));
            columns.extend(given.columns()[entries.clone()].iter().map(|&column| number(column)));
            blocks.extend(entries.start as u32..entries.end as u32);
            *end = columns.len() as u32;
        }
        Ok(Self {
            pattern: Arc::new(Pattern::from_sorted_rows(len, starts, columns)?),
            blocks: Lists::picking(blocks).into(),
        })
    }
}

/// How a rank's rows fit among those of the others.
pub struct Sharing {
    pub(crate) ranks: Communicator,
    pub(crate) given: Arc<Pattern>,
    pub(crate) numbering: Numbering,
    pub(crate) halo: HaloPlan,
    pub(crate) interior: Selected,
    pub(crate) rim: Selected,
    /// The global number of each node of the rim.
    pub(crate) rim_nodes: Vec<u32>,
    /// Those of its nodes that are border rows.
    pub(crate) border: Vec<u32>,
}

impl Sharing {
    /// For this rank's rows, whose columns are numbered globally. All ranks call it.
    pub fn new(ranks: &Communicator, shares: &Shares, rows: &Arc<Pattern>) -> Result<Self> {
        let (own, numbering) = (shares.own(), Numbering::of_columns(shares, rows)?);
        let is_border = |row: usize| {
            let ends = [rows.row(row).first(), rows.row(row).last()];
            ends.into_iter().flatten().any(|&column| !own.contains(&(column as usize)))
        };
        let inner = (0..rows.rows()).map(|row| (!is_border(row)).then_some(row));
        let interior = Selected::new(rows, inner, |column| column - own.start as u32)?;

        let mut rim_nodes = Vec::new();
        for row in (0..rows.rows()).filter(|&row| is_border(row)) {
            memory::reserve(&mut rim_nodes, rows.row(row).len() + 1)?;
            rim_nodes.extend(rows.row(row).iter().chain(&[(own.start + row) as u32]));
        }
        rim_nodes.sort_unstable();
        rim_nodes.dedup();
        let border_row = |&node: &u32| {
            own.contains(&(node as usize))
                .then(|| node as usize - own.start)
                .filter(|&row| is_border(row))
        };
        let place = |column| rim_nodes.partition_point(|&node| node < column) as u32;
        Ok(Self {
            ranks: ranks.clone(),
            given: Arc::clone(rows),
            halo: numbering.halo_plan(ranks)?,
            numbering,
            interior,
            rim: Selected::new(rows, rim_nodes.iter().map(border_row), place)?,
            border: (0..)
                .zip(&rim_nodes)
                .filter_map(|(at, node)| border_row(node).and(Some(at)))
                .collect(),
            rim_nodes,
        })
    }

    /// The ranks.
    pub fn ranks(&self) -> &Communicator {
        &self.ranks
    }

    /// The pattern of this rank's rows.
    pub fn given(&self) -> &Arc<Pattern> {
        &self.given
    }

    /// Zeros on the pattern of the interior.
    pub fn interior<T: Scalar>(&self, block_size: usize) -> Result<SparseMatrix<T>> {
        SparseMatrix::zeros_on(Arc::clone(&self.interior.pattern), block_size)
    }
}
