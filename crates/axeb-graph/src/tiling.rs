//! Deals the rows out to tiles, each of which one worker sweeps level by level.
//!
//! The rows are cut into bands of consecutive numbers, and each band into strands by its second
//! depth. On a grid that gives pencils. A row then depends only on its own and earlier tiles.

use std::ops::Range;

use axeb_core::{Result, memory};
use rayon::prelude::*;

use crate::levels::{LEVEL, Levels, RUN, WINDOW_ROWS};

/// Fewer rows are not worth another thread: in all, and in a level.
const SHARE_ROWS: usize = 1 << 15;
const WIDE_LEVEL: usize = 64;

/// The rows that one tile has in one level.
#[derive(Clone, Debug)]
pub struct Group {
    /// The tile.
    pub tile: u32,
    /// The level.
    pub level: u32,
    /// Where its rows are in [`Tiling::order`].
    pub positions: Range<u32>,
}

/// A choice of tiles, with the size of every group.
pub struct Tiling<'a> {
    levels: &'a Levels,
    band_rows: usize,
    strands: usize,
    /// The strand of each second depth.
    strand_of: Vec<u32>,
    /// Rows by tile, then by level.
    counts: Vec<u32>,
}

impl<'a> Tiling<'a> {
    /// Up to `bands` tiles. Their number should not exceed the mean width of a level, as each has
    /// a count for every level.
    pub fn in_bands(levels: &'a Levels, bands: usize) -> Result<Self> {
        Self::new(levels, bands, 1, memory::zeros(levels.count)?)
    }

    /// Up to `bands * strands` tiles, given the histogram of the second depth.
    pub(crate) fn in_strands(
        levels: &'a Levels,
        bands: usize,
        strands: usize,
        runs: &[u32],
    ) -> Result<Self> {
        Self::new(levels, bands, strands, equal_shares(runs.to_vec(), levels.rows(), strands))
    }

    fn new(levels: &'a Levels, bands: usize, strands: usize, strand_of: Vec<u32>) -> Result<Self> {
        let band_rows = levels.rows().div_ceil(bands).max(1);
        let mut tiling = Self { levels, band_rows, strands, strand_of, counts: Vec::new() };
        let mut counts = memory::zeros(levels.rows().div_ceil(band_rows) * tiling.band_groups())?;
        counts.par_chunks_mut(tiling.band_groups()).enumerate().for_each(|(band, counts)| {
            let rows = band * band_rows..levels.rows().min((band + 1) * band_rows);
            if tiling.keeps_order() {
                let lens =
                    rows.step_by(WINDOW_ROWS).map(|top| WINDOW_ROWS.min(levels.rows() - top));
                return counts.iter_mut().zip(lens).for_each(|(count, len)| *count = len as u32);
            }
            rows.for_each(|row| counts[tiling.group_in_band(row)] += 1);
        });
        tiling.counts = counts;
        Ok(tiling)
    }

    /// Whether it is one tile of windows, so that no row need be looked at.
    fn keeps_order(&self) -> bool {
        self.levels.is_in_windows && self.strands == 1 && self.band_rows >= self.levels.rows()
    }

    fn band_groups(&self) -> usize {
        (self.strands * self.levels.count).max(1)
    }

    fn group_in_band(&self, row: usize) -> usize {
        let depth = self.levels.depths(row);
        self.strand_of[depth[RUN] as usize] as usize * self.levels.count + depth[LEVEL] as usize
    }

    /// For each level, the most rows that any tile has in it.
    pub(crate) fn fullest_groups(&self) -> Vec<u32> {
        let mut fullest = vec![0; self.levels.count];
        for tile in self.counts.chunks(self.levels.count.max(1)) {
            fullest.iter_mut().zip(tile).for_each(|(most, &count)| *most = count.max(*most));
        }
        fullest
    }

    /// The groups that have rows, by tile and then by level.
    pub fn groups(&self) -> Result<Vec<Group>> {
        let (mut groups, mut start) = (Vec::new(), 0);
        for (index, &count) in self.counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            let (tile, level) = (index / self.levels.count, index % self.levels.count);
            memory::reserve(&mut groups, 1)?;
            groups.push(Group {
                tile: tile as u32,
                level: level as u32,
                positions: start..start + count,
            });
            start += count;
        }
        Ok(groups)
    }

    /// The rows, group after group, and ascending within each.
    pub fn order(mut self) -> Result<Vec<u32>> {
        let mut order: Vec<u32> = memory::zeros(self.levels.rows())?;
        if self.keeps_order() {
            let places = order.par_iter_mut().enumerate().with_min_len(WINDOW_ROWS);
            places.for_each(|(row, place)| *place = row as u32);
            return Ok(order);
        }
        let mut cursors = std::mem::take(&mut self.counts);
        let bands =
            order.par_chunks_mut(self.band_rows).zip(cursors.par_chunks_mut(self.band_groups()));
        bands.enumerate().for_each(|(band, (order, cursors))| {
            crate::counts_to_starts(cursors);
            for row in (band * self.band_rows..).take(order.len()) {
                let cursor = &mut cursors[self.group_in_band(row)];
                order[*cursor as usize] = row as u32;
                *cursor += 1;
            }
        });
        Ok(order)
    }
}

/// The groups and the order of a single tile. Bands share the sorting among the cores.
pub(crate) fn in_level_order(levels: &Levels) -> Result<(Vec<Group>, Vec<u32>)> {
    let shares = (levels.rows() / SHARE_ROWS).min(levels.mean_width() / WIDE_LEVEL);
    let bands = if levels.is_in_windows { 1 } else { shares.max(1) };
    let tiling = Tiling::in_bands(levels, bands)?;
    let (mut pieces, by_bands) = (tiling.groups()?, tiling.order()?);
    if bands == 1 {
        return Ok((pieces, by_bands));
    }
    pieces.sort_by_key(|piece| piece.level);
    let mut order: Vec<u32> = memory::zeros(by_bands.len())?;
    let (mut groups, mut targets, mut rest) = (Vec::new(), Vec::new(), &mut order[..]);
    for pieces in pieces.chunk_by(|a, b| a.level == b.level) {
        let len: usize = pieces.iter().map(|piece| piece.positions.len()).sum();
        let start = (by_bands.len() - rest.len()) as u32;
        let group = Group { tile: 0, level: pieces[0].level, positions: start..start + len as u32 };
        memory::push(&mut groups, group)?;
        memory::push(&mut targets, (pieces, rest.split_off_mut(..len).expect("the levels fit")))?;
    }
    targets.into_par_iter().for_each(|(pieces, mut target)| {
        for Group { positions, .. } in pieces {
            let rows = &by_bands[positions.start as usize..positions.end as usize];
            target.split_off_mut(..rows.len()).expect("the pieces fit").copy_from_slice(rows);
        }
    });
    Ok((groups, order))
}

/// Turns a histogram into the share that each bin's middle falls in.
fn equal_shares(mut bins: Vec<u32>, total: usize, shares: usize) -> Vec<u32> {
    let mut before = 0;
    for bin in &mut bins {
        let count = *bin as usize;
        *bin = ((before + count / 2) * shares / total).min(shares - 1) as u32;
        before += count;
    }
    bins
}
