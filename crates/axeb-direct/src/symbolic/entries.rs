//! Where the matrix's entries go in the fronts.

use std::ops::Range;

use axeb_core::{Pattern, Result, memory};
use axeb_graph::counts_to_starts;
use axeb_graph::ordering::places_in;
use axeb_kernels::frontal::FrontEntry;
use rayon::prelude::*;

use super::Tree;
use crate::cut_up;

/// Fewer rows, or entries, are not worth another thread.
const SHARE_ROWS: usize = 1 << 11;
const SHARE_ENTRIES: usize = 1 << 13;

/// The columns of the first side, and then those of the second, which has no diagonal. The last
/// side is read from the caller's rows.
pub(crate) struct Entries {
    /// Each column's first entry, and the end of the last.
    pub starts: Vec<u32>,
    pub list: Vec<FrontEntry>,
}

impl Entries {
    /// There are two sides if the pattern's transpose is given. `row_order` may be left empty.
    pub(super) fn new(
        (pattern, size): (&Pattern, usize),
        transposed: Option<&(Pattern, Vec<u32>)>,
        [row_order, order]: [&[u32]; 2],
        tree: &Tree,
    ) -> Result<Self> {
        let (places, row_places) = (places_in(order)?, places_in(row_order)?);
        let (row_order, row_places) =
            if row_order.is_empty() { (order, &places) } else { (row_order, &row_places) };
        let by_columns = transposed.map(|(pattern, sources)| Lines {
            pattern,
            size,
            sources,
            order,
            own_places: &places,
            other_places: row_places,
            gap: 0,
        });
        let by_rows = Lines {
            pattern,
            size,
            sources: &[],
            order: row_order,
            own_places: row_places,
            other_places: &places,
            gap: transposed.is_some().into(),
        };
        let (sides, len) = (Vec::from_iter(by_columns.into_iter().chain([by_rows])), order.len());

        let mut starts: Vec<u32> = memory::zeros(sides.len() * len + 1)?;
        for (side, lines) in sides.iter().enumerate() {
            lines.count(&mut starts[side * len..][..len])?;
        }
        let mut list = memory::zeros(counts_to_starts(&mut starts))?;
        for (side, lines) in sides.iter().enumerate() {
            let starts = &starts[side * len..];
            lines.place(tree, starts, &mut list[starts[0] as usize..])?;
        }
        Ok(Self { starts, list })
    }

    pub fn of_column(&self, column: usize) -> &[FrontEntry] {
        &self.list[self.starts[column] as usize..self.starts[column + 1] as usize]
    }
}

/// The caller's scalar rows, or columns, that one side is read from.
struct Lines<'a> {
    pattern: &'a Pattern,
    size: usize,
    /// For columns, the caller's block for each of the pattern's.
    sources: &'a [u32],
    /// The line for each column of the side, and the inverse.
    order: &'a [u32],
    own_places: &'a [u32],
    /// The side's row for each index within a line.
    other_places: &'a [u32],
    /// How far below the diagonal the side begins.
    gap: u32,
}

impl Lines<'_> {
    fn count(&self, lens: &mut [u32]) -> Result<()> {
        let mut counts: Vec<u32> = memory::zeros(lens.len())?;
        counts.par_iter_mut().enumerate().with_min_len(SHARE_ROWS).for_each(|(line, count)| {
            let top = self.own_places[line] + self.gap;
            self.for_each_entry(line, |place, _| *count += u32::from(place >= top));
        });
        let work = lens.par_iter_mut().zip(self.order).with_min_len(SHARE_ROWS);
        work.for_each(|(len, &line)| *len = counts[line as usize]);
        Ok(())
    }

    fn place(&self, tree: &Tree, starts: &[u32], list: &mut [FrontEntry]) -> Result<()> {
        let len = |columns: Range<usize>| (starts[columns.end] - starts[columns.start]) as usize;
        let share = SHARE_ENTRIES * tree.fronts.len() / len(0..self.order.len()).max(1);
        let parts = cut_up(list, tree.fronts.iter().map(|front| len(front.columns())))?;
        let work = tree.fronts.par_iter().zip(parts).with_min_len(share);
        work.for_each(|(front, entries)| {
            let (mut row_of, mut next) = (tree.row_finder(front), 0);
            for (pivot, column) in front.columns().enumerate() {
                self.for_each_entry(self.order[column] as usize, |place, source| {
                    if place >= column as u32 + self.gap {
                        entries[next] = FrontEntry::new(row_of(place), pivot, source as u32);
                        next += 1;
                    }
                });
            }
        });
        Ok(())
    }

    /// Gives the side's row, and the place among the values, of each entry of a line.
    fn for_each_entry(&self, line: usize, mut visit: impl FnMut(u32, usize)) {
        let Self { pattern, size, sources, other_places: places, .. } = *self;
        let source = |block: usize| sources.get(block).map_or(block, |&source| source as usize);
        let blocks =
            |block_line| pattern.entries(block_line).map(source).zip(pattern.row(block_line));
        if size == 1 {
            return blocks(line).for_each(|(source, &other)| visit(places[other as usize], source));
        }
        let [between, along] = if sources.is_empty() { [size, 1] } else { [1, size] };
        for (block, &other) in blocks(line / size) {
            let first = block * size * size + line % size * between;
            let own = places[other as usize * size..][..size].iter().enumerate();
            own.for_each(|(within, &place)| visit(place, first + within * along));
        }
    }
}
