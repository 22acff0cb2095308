//! Packs ordered rows into slices, and lays out their slots.

use axeb_core::{Result, memory, require};

use crate::cutter::{Cutter, Shape};
use crate::relay::Relay;
use crate::tiling::in_level_order;
use crate::{GpuShape, Levels};

/// In a tile, a lane takes up to this many entries of a row before spare lanes are made for it.
const LONG_ROW: u32 = 64;

/// A row order, cut into slices. Each table ends with the end of its last item.
#[derive(Debug, Default)]
pub struct Slices {
    /// The row at each position.
    pub order: Vec<u32>,
    /// Each slice's first position.
    pub positions: Vec<u32>,
    /// The first slot of each slice's lower part.
    pub lower_slots: Vec<u32>,
    /// The first slot of each slice's upper part. These follow all lower parts.
    pub upper_slots: Vec<u32>,
    /// For a GPU that sweeps in tiles: the slices that have rows, by level. Otherwise empty, as
    /// all do, and are in that order.
    pub by_level: Vec<u32>,
    /// For a GPU: the most slices in any level.
    pub widest_level: usize,
    /// For a GPU that sweeps in tiles: each tile's first slice. Otherwise empty.
    pub tiles: Vec<u32>,
    /// The slices in each step of a tile. Empty slices fill up the last step of a level.
    pub step_slices: usize,
}

impl Slices {
    /// One slice for each row, with no padding.
    pub fn for_cpu(levels: &Levels, order: Vec<u32>) -> Result<Self> {
        let shapes = order.iter().map(|&row| {
            let (lower, upper) = levels.lengths(row as usize);
            Shape { rows: 1, lower, upper, ..Shape::default() }
        });
        let slices = Self::from_shapes(shapes)?;
        Ok(Self { order, ..slices })
    }

    /// Slices of rows of one tile and level.
    pub fn for_gpu(levels: &Levels, gpu: GpuShape) -> Result<Self> {
        let relay = Relay::choose(levels, gpu)?;
        let step_slices = relay.as_ref().map(|relay| relay.step_slices);
        let (groups, mut order) = match relay {
            Some(Relay { tiling, .. }) => (tiling.groups()?, tiling.order()?),
            None => in_level_order(levels)?,
        };
        let cutter = Cutter {
            slice_rows: gpu.slice_rows as u32,
            long_row: if step_slices.is_some() { LONG_ROW } else { gpu.polled_entries as u32 },
            step_slices: step_slices.unwrap_or(1),
        };
        let shapes = cutter.shape_groups(levels, &groups, &mut order)?;
        let mut slices = Self { order, ..Self::from_shapes(shapes.iter().copied())? };
        slices.sort_by_level(&shapes, levels.count())?;
        if let Some(step_slices) = step_slices {
            let starts_tile =
                |&slice: &usize| slice == 0 || shapes[slice].tile != shapes[slice - 1].tile;
            let starts = (0..shapes.len()).filter(starts_tile).chain([shapes.len()]);
            slices.tiles = starts.map(|slice| slice as u32).collect();
            slices.step_slices = step_slices;
        } else {
            slices.by_level.clear();
        }
        Ok(slices)
    }

    /// The most slots in any slice, diagonal ones included, and the most lower slots in any.
    pub fn fullest(&self) -> (usize, usize) {
        let size = |starts: &[u32], slice: usize| (starts[slice + 1] - starts[slice]) as usize;
        (0..self.positions.len() - 1).fold((0, 0), |(most, most_lower), slice| {
            let lower = size(&self.lower_slots, slice);
            let all = lower + size(&self.positions, slice) + size(&self.upper_slots, slice);
            (most.max(all), most_lower.max(lower))
        })
    }

    fn sort_by_level(&mut self, shapes: &[Shape], level_count: usize) -> Result<()> {
        let filled = || shapes.iter().enumerate().filter(|(_, shape)| shape.rows > 0);
        let mut cursors: Vec<u32> = memory::zeros(level_count)?;
        filled().for_each(|(_, shape)| cursors[shape.level as usize] += 1);
        self.widest_level = cursors.iter().max().map_or(0, |&count| count as usize);
        self.by_level = memory::zeros(crate::counts_to_starts(&mut cursors))?;
        for (slice, shape) in filled() {
            let cursor = &mut cursors[shape.level as usize];
            self.by_level[*cursor as usize] = slice as u32;
            *cursor += 1;
        }
        Ok(())
    }

    fn from_shapes(shapes: impl ExactSizeIterator<Item = Shape>) -> Result<Self> {
        let table = || memory::zeros::<u32>(shapes.len() + 1);
        let (mut positions, mut lower_slots, mut upper_slots) = (table()?, table()?, table()?);
        let (mut rows, mut lower, mut upper) = (0, 0, 0);
        for (end, shape) in (1..).zip(shapes) {
            rows += u64::from(shape.rows);
            lower += u64::from(shape.rows) * u64::from(shape.lower);
            upper += u64::from(shape.rows) * u64::from(shape.upper);
            positions[end] = rows as u32;
            lower_slots[end] = lower as u32;
            upper_slots[end] = upper as u32;
        }
        let slots = (rows + lower + upper).max(positions.len() as u64);
        require!(slots < u32::MAX.into(), "with padding, the matrix needs over 2^32 block slots");
        upper_slots.iter_mut().for_each(|slot| *slot += lower as u32);
        Ok(Self { positions, lower_slots, upper_slots, ..Self::default() })
    }
}
