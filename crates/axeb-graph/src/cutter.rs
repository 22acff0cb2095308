//! Cuts the rows that a tile has in a level into slices for a GPU.

use axeb_core::{Result, memory};
use rayon::prelude::*;

use crate::{Group, Levels};

/// Rows up to this long share a slice whatever their lengths.
const SHORT_ROW: u32 = 4;

/// A slice's rows, and the most entries that any has on each side of the diagonal.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape {
    pub tile: u32,
    pub level: u32,
    pub rows: u32,
    pub lower: u32,
    pub upper: u32,
}

/// What rows are sorted by. Short ones have 0 and keep their order, which keeps their neighbours close.
fn length_class((lower, upper): (u32, u32)) -> u32 {
    let most = u32::from(u16::MAX);
    if lower.max(upper) > SHORT_ROW { lower.min(most) << 16 | upper.min(most) } else { 0 }
}

pub(crate) struct Cutter {
    /// The most rows in a slice.
    pub slice_rows: u32,
    /// Rows longer than this get narrower slices, whose spare lanes share their work.
    pub long_row: u32,
    /// Empty slices round each group up to a multiple of this.
    pub step_slices: usize,
}

impl Cutter {
    /// Sorts each group's rows by length, and cuts them into slices.
    pub fn shape_groups(
        &self,
        levels: &Levels,
        groups: &[Group],
        mut order: &mut [u32],
    ) -> Result<Vec<Shape>> {
        let groups = memory::collect(groups.iter().map(|group| {
            let rows = order.split_off_mut(..group.positions.len());
            (group, rows.expect("the groups cover the order"))
        }))?;
        let lengths = |row: &u32| levels.lengths(*row as usize);
        let pieces = groups.into_par_iter().fold(Vec::new, |mut shapes, (group, rows)| {
            if rows.iter().any(|row| length_class(lengths(row)) > 0) {
                let key =
                    |row: &u32| u64::from(!length_class(lengths(row))) << 32 | u64::from(*row);
                let mut keys = Vec::from_iter(rows.iter().map(key));
                keys.sort_unstable();
                rows.iter_mut().zip(keys).for_each(|(row, key)| *row = key as u32);
            }
            let empty = Shape { tile: group.tile, level: group.level, ..Shape::default() };
            self.cut(empty, rows.iter().map(lengths), &mut shapes);
            shapes
        });
        Ok(pieces.collect::<Vec<_>>().concat())
    }

    /// Appends slices for rows of these lengths. A row starts a new slice rather than have any row
    /// padded to more than double its length.
    fn cut(
        &self,
        empty: Shape,
        lengths: impl Iterator<Item = (u32, u32)>,
        shapes: &mut Vec<Shape>,
    ) {
        let (mut open, mut shortest) = (empty, u32::MAX);
        for (lower, upper) in lengths {
            let alone = Shape { rows: 1, lower, upper, ..empty };
            let (lower, upper) = (open.lower.max(lower), open.upper.max(upper));
            let ways = lower.max(upper).div_ceil(self.long_row).next_power_of_two();
            let has_room = open.rows < self.slice_rows / ways;
            shortest = shortest.min(alone.lower + alone.upper);
            let is_even = (lower + upper).div_ceil(2) <= shortest.max(SHORT_ROW);
            if open.rows == 0 || (has_room && is_even) {
                open = Shape { rows: open.rows + 1, lower, upper, ..empty };
            } else {
                shapes.push(open);
                (open, shortest) = (alone, alone.lower + alone.upper);
            }
        }
        shapes.push(open);
        shapes.resize(shapes.len().next_multiple_of(self.step_slices), empty);
    }
}
