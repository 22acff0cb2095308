//! Where the matrix's entries go in the fronts.

use axeb_core::{Pattern, Result, memory};
use axeb_graph::counts_to_starts;
use axeb_graph::ordering::places_in;
use axeb_kernels::frontal::FrontEntry;
use rayon::prelude::*;

use super::Tree;
use crate::cut_up;

/// Fewer rows, or fronts, are not worth another thread.
const SHARE_ROWS: usize = 1 << 11;
const SHARE_FRONTS: usize = 1 << 6;

/// Column `j` of the permuted matrix is read from the caller's row, and conjugated.
pub(crate) struct Entries {
    /// Each column's first entry, and the end of the last.
    pub starts: Vec<u32>,
    pub list: Vec<FrontEntry>,
}

impl Entries {
    pub(super) fn new(
        (pattern, size): (&Pattern, usize),
        order: &[u32],
        tree: &Tree,
    ) -> Result<Self> {
        let places = places_in(order)?;
        let rows = PlacedRows { pattern, size, places: &places };

        let mut counts: Vec<u32> = memory::zeros(order.len())?;
        counts.par_iter_mut().enumerate().with_min_len(SHARE_ROWS).for_each(|(row, count)| {
            let own = places[row];
            rows.for_each_entry(row, |place, _| *count += u32::from(place >= own));
        });
        let mut starts: Vec<u32> = memory::zeros(order.len() + 1)?;
        let work = starts.par_iter_mut().zip(order).with_min_len(SHARE_ROWS);
        work.for_each(|(len, &row)| *len = counts[row as usize]);

        let mut list = memory::zeros(counts_to_starts(&mut starts))?;
        let len = |columns: std::ops::Range<usize>| {
            (starts[columns.end] - starts[columns.start]) as usize
        };
        let parts = cut_up(&mut list, tree.fronts.iter().map(|front| len(front.columns())))?;
        tree.fronts.par_iter().zip(parts).with_min_len(SHARE_FRONTS).for_each(
            |(front, entries)| {
                let (mut row_of, mut next) = (tree.row_finder(front), 0);
                for (pivot, column) in front.columns().enumerate() {
                    rows.for_each_entry(order[column] as usize, |place, source| {
                        if place as usize >= column {
                            entries[next] = FrontEntry::new(row_of(place), pivot, source as u32);
                            next += 1;
                        }
                    });
                }
            },
        );
        Ok(Self { starts, list })
    }

    pub fn of_column(&self, column: usize) -> &[FrontEntry] {
        &self.list[self.starts[column] as usize..self.starts[column + 1] as usize]
    }
}

struct PlacedRows<'a> {
    pattern: &'a Pattern,
    size: usize,
    places: &'a [u32],
}

impl PlacedRows<'_> {
    /// Gives the factor's column, and the place among the values, of each entry of a scalar row.
    fn for_each_entry(&self, row: usize, mut visit: impl FnMut(u32, usize)) {
        let Self { pattern, size, places } = *self;
        let blocks = |block_row| pattern.entries(block_row).zip(pattern.row(block_row));
        if size == 1 {
            return blocks(row)
                .for_each(|(source, &column)| visit(places[column as usize], source));
        }
        for (block, &column) in blocks(row / size) {
            let own = places[column as usize * size..][..size].iter();
            own.zip((block * size + row % size) * size..)
                .for_each(|(&place, source)| visit(place, source));
        }
    }
}
