//! Which device has which columns: tiles of them go to each in turn.

use std::ops::Range;

/// By default each device gets about so many tiles, within these widths.
const TILES_EACH: usize = 8;
const TILE_COLUMNS: [usize; 2] = [64, 512];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Deal {
    pub columns: usize,
    pub devices: usize,
    pub tile: usize,
}

/// Consecutive columns on one device.
#[derive(Clone)]
pub(crate) struct Run {
    pub owner: usize,
    /// Their numbers in the matrix, and among those of their device.
    pub columns: Range<usize>,
    pub local: Range<usize>,
}

impl Deal {
    /// A single device has one tile.
    pub fn new(columns: usize, devices: usize, tile: Option<usize>) -> Self {
        let [least, most] = TILE_COLUMNS;
        let usual = (columns / (TILES_EACH * devices)).next_multiple_of(least).clamp(least, most);
        let tile = if devices == 1 { columns } else { tile.unwrap_or(usual).min(columns) };
        Self { columns, devices, tile: tile.max(1) }
    }

    /// How many of the columns before this one a device has.
    pub fn local(&self, device: usize, column: usize) -> usize {
        let round = self.tile * self.devices;
        let within = (column % round).saturating_sub(device * self.tile);
        column / round * self.tile + within.min(self.tile)
    }

    /// How many columns a device has.
    pub fn share(&self, device: usize) -> usize {
        self.local(device, self.columns)
    }

    /// The longest run that starts these columns, which are not empty.
    pub fn first_run(&self, columns: Range<usize>) -> Run {
        let tile = columns.start / self.tile;
        let (owner, end) = (tile % self.devices, columns.end.min((tile + 1) * self.tile));
        let local = self.local(owner, columns.start)..self.local(owner, end);
        Run { owner, columns: columns.start..end, local }
    }

    /// Those that make up some columns.
    pub fn runs(self, columns: Range<usize>) -> impl DoubleEndedIterator<Item = Run> {
        let end = if columns.is_empty() { 0 } else { columns.end.div_ceil(self.tile) };
        (columns.start / self.tile..end)
            .map(move |tile| self.first_run(columns.start.max(tile * self.tile)..columns.end))
    }

    /// Those among them that a device has.
    pub fn runs_of(self, device: usize, columns: Range<usize>) -> impl Iterator<Item = Run> {
        self.runs(columns).filter(move |run| run.owner == device)
    }
}
