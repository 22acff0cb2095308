//! A rank's rows, and those of other ranks that its subdomains may overlap.

use std::ops::Range;

use axeb_comm::{Communicator, HaloPlan, Numbering, Shares};
use axeb_core::{Pattern, Result, memory};
use axeb_graph::elimination::Graph;

/// The graph of a rank's rows among themselves. `first` is the global number of the first.
pub fn own_graph(rows: &Pattern, first: usize) -> Result<Graph> {
    if rows.column_count() == rows.rows() {
        return Graph::of(rows);
    }
    let (mut starts, mut columns) = (memory::zeros(rows.rows() + 1)?, Vec::new());
    memory::reserve(&mut columns, rows.columns().len())?;
    for row in 0..rows.rows() {
        let own = rows.row(row).iter().map(|column| column.wrapping_sub(first as u32));
        columns.extend(own.filter(|&column| (column as usize) < rows.rows()));
        starts[row + 1] = columns.len() as u32;
    }
    Graph::of(&Pattern::from_sorted_rows(rows.rows(), starts, columns)?)
}

/// A row of another rank's.
struct Fetched {
    row: u32,
    /// Its first block there.
    first_block: u32,
    columns: Vec<u32>,
}

/// Its blocks are numbered as its nodes are: first the rank's own, then those of the ghosts.
pub(crate) struct Reach<'a> {
    pub own: &'a Pattern,
    pub numbering: Numbering,
    /// The rows of the ghosts. Like the rank's own, they have global columns.
    pub ghosts: Pattern,
    /// How their values come.
    pub values: HaloPlan,
}

impl<'a> Reach<'a> {
    /// Fetches the rows that are up to `overlap` steps away. All ranks call it.
    pub fn new(
        ranks: &Communicator,
        shares: &Shares,
        own: &'a Pattern,
        overlap: usize,
    ) -> Result<Self> {
        let (mut fetched, mut frontier) = (Vec::new(), shares.foreign(own.columns())?);
        for _ in 0..overlap {
            if !ranks.any(!frontier.is_empty())? {
                break;
            }
            let layer = fetch(ranks, shares, own, &frontier)?;
            frontier = shares.foreign(&all_columns(&layer)?)?;
            fetched.extend(layer);
            fetched.sort_by_key(|fetched| fetched.row);
            frontier
                .retain(|row| fetched.binary_search_by_key(row, |fetched| fetched.row).is_err());
        }

        let numbering = Numbering::new(shares, memory::collect(fetched.iter().map(|own| own.row))?);
        let mut starts = memory::zeros(fetched.len() + 1)?;
        (0..fetched.len())
            .for_each(|row| starts[row + 1] = starts[row] + fetched[row].columns.len() as u32);
        let mut rest = fetched.iter();
        let blocks_of = |rows: &Vec<u32>| {
            let rows = rest.by_ref().take(rows.len());
            rows.flat_map(|own| (own.first_block..).take(own.columns.len())).collect()
        };
        let wanted = shares.by_owner(&numbering.ghosts)?.iter().map(blocks_of).collect();
        Ok(Self {
            own,
            numbering,
            ghosts: Pattern::from_sorted_rows(shares.total(), starts, all_columns(&fetched)?)?,
            values: HaloPlan::wanting(ranks, wanted)?,
        })
    }

    /// The blocks of a node's row, and their global columns.
    #[inline]
    pub fn row(&self, node: u32) -> (Range<u32>, &[u32]) {
        let (pattern, row, before) = match (node as usize).checked_sub(self.own.rows()) {
            None => (self.own, node as usize, 0),
            Some(ghost) => (&self.ghosts, ghost, self.own.columns().len()),
        };
        let entries = pattern.entries(row);
        ((before + entries.start) as u32..(before + entries.end) as u32, pattern.row(row))
    }
}

fn all_columns(rows: &[Fetched]) -> Result<Vec<u32>> {
    let mut columns = Vec::new();
    memory::reserve(&mut columns, rows.iter().map(|row| row.columns.len()).sum())?;
    columns.extend(rows.iter().flat_map(|row| &row.columns));
    Ok(columns)
}

/// A reply has each row's first block, its length and its columns.
fn fetch(
    ranks: &Communicator,
    shares: &Shares,
    own: &Pattern,
    wanted: &[u32],
) -> Result<Vec<Fetched>> {
    let reply = |rows: &Vec<u32>| {
        let mut reply = Vec::new();
        for entries in rows.iter().map(|&row| own.entries(row as usize)) {
            memory::reserve(&mut reply, entries.len() + 2)?;
            reply.extend(
                [entries.start as u32, entries.len() as u32].iter().chain(&own.columns()[entries]),
            );
        }
        Ok(reply)
    };
    let replies = ranks.deal(shares.by_owner(wanted)?)?.iter().map(reply).collect::<Result<_>>()?;
    let mut words = ranks.deal::<u32>(replies)?.into_iter().flatten();
    memory::collect(wanted.iter().map(|&row| {
        let [first_block, len] = [(); 2].map(|()| words.next().expect("each row has a reply"));
        Fetched { row, first_block, columns: words.by_ref().take(len as usize).collect() }
    }))
}
