//! The subdomain of each row.

use axeb_comm::{Communicator, Shares};
use axeb_core::{memory, require};
use axeb_graph::partition::{contiguous, grid, kway};
use axeb_schwarz::own_graph;

use crate::{Cause, Options, Partition, Pattern, Scalar, SparseMatrix};

type Result<R> = std::result::Result<R, Cause>;

/// In one process, unless the caller says. Several ranks have one each.
const DEFAULT_SUBDOMAINS: usize = 4;

/// The subdomain of each block row of a square matrix, as the options ask, for so many ranks. A program
/// that has the whole matrix can deal its rows out by these.
#[inline(never)]
pub fn partition<T: Scalar>(
    a: &SparseMatrix<T>,
    options: &Options,
    ranks: usize,
) -> crate::Result<Vec<u32>> {
    let count = subdomain_count(options, ranks);
    Ok(labels((a.square_pattern()?, a.block_size()), 0, count, options)?)
}

fn subdomain_count(options: &Options, ranks: usize) -> usize {
    let default = if ranks > 1 { ranks } else { DEFAULT_SUBDOMAINS };
    options.subdomains.map_or(default, |count| count as usize)
}

/// Those of a rank's rows, which are cut into its share of the subdomains. All ranks call it.
pub(super) fn of_rank(
    ranks: &Communicator,
    rows: (&Pattern, usize),
    options: &Options,
) -> Result<Vec<u32>> {
    let count = subdomain_count(options, ranks.size()).max(ranks.size());
    let [first, end] = [0, 1].map(|next| ((ranks.rank() + next) * count).div_ceil(ranks.size()));
    let mut labels =
        labels(rows, Shares::new(ranks, rows.0.rows())?.own().start, end - first, options)?;
    if options.parts.is_none() {
        labels.iter_mut().for_each(|label| *label += first as u32);
    }
    Ok(labels)
}

/// `first` is the global number of the first row.
fn labels(
    (rows, size): (&Pattern, usize),
    first: usize,
    count: usize,
    options: &Options,
) -> Result<Vec<u32>> {
    if let Some(parts) = &options.parts {
        return given(parts, rows.rows(), size);
    }
    match (options.partition, count.min(rows.rows())) {
        (Partition::Contiguous, count) | (_, count @ ..=1) => contiguous(rows.rows(), count),
        (Partition::Grid, count) => grid(&own_graph(rows, first)?, count),
        (_, count) => kway(&own_graph(rows, first)?, count, &options.cancel),
    }
}

/// From a label for each block row, or for each scalar row. A block row goes with its first.
fn given(parts: &[u32], block_rows: usize, size: usize) -> Result<Vec<u32>> {
    let (len, rows) = (parts.len(), block_rows * size);
    let blocks = if size > 1 { format!(", in {block_rows} block rows") } else { String::new() };
    require!(
        len == block_rows || len == rows,
        "the partition has {len} entries, but there are {rows} rows{blocks}"
    );
    memory::collect(parts.iter().copied().step_by(if len == rows { size } else { 1 }))
}
