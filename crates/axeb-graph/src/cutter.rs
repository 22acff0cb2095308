//! Cuts the rows that a tile has in a level into slices for a GPU.

use axeb_core::{Result, memory};
use rayon::prelude::*;

use crate::{Group, Levels};

/// Rows up to this long share a slice whatever their lengths.
const SHORT_ROW: u32 = 4;
/// A group of fewer rows is sorted by one thread.
const SHARE_ROWS: usize = 1 << 13;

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

/// The reverse, where a class has only one pair of lengths.
fn lengths_in(class: u32) -> Option<(u32, u32)> {
    let (lower, upper) = (class >> 16, class & u32::from(u16::MAX));
    (class > 0 && lower.max(upper) < u16::MAX.into()).then_some((lower, upper))
}

/// The complement of each row's class above the row itself, which puts long rows first.
fn sorted_keys(levels: &Levels, rows: &[u32]) -> Vec<u64> {
    let key =
        |&row: &u32| u64::from(!length_class(levels.lengths(row as usize))) << 32 | u64::from(row);
    let mut keys: Vec<u64> = rows.par_iter().with_min_len(SHARE_ROWS / 2).map(key).collect();
    match keys.len() {
        ..SHARE_ROWS => keys.sort_unstable(),
        _ => keys.par_sort_unstable(),
    }
    keys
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
        let pieces = groups.into_par_iter().fold(Vec::new, |mut shapes, (group, rows)| {
            let empty = Shape { tile: group.tile, level: group.level, ..Shape::default() };
            let lengths = |row: &u32| levels.lengths(*row as usize);
            if rows.iter().all(|row| length_class(lengths(row)) == 0) {
                self.cut(empty, rows.iter().map(lengths), &mut shapes);
                return shapes;
            }
            let keys = sorted_keys(levels, rows);
            rows.iter_mut().zip(&keys).for_each(|(row, &key)| *row = key as u32);
            // The keys spare a second look at rows that now lie anywhere.
            let of_key = |&key: &u64| {
                lengths_in(!(key >> 32) as u32).unwrap_or_else(|| lengths(&(key as u32)))
            };
            self.cut(empty, keys.iter().map(of_key), &mut shapes);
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
        // The most rows of a slice whose longest side is so long.
        let (mut longest, mut room) = (0, self.slice_rows);
        for (lower, upper) in lengths {
            let alone = Shape { rows: 1, lower, upper, ..empty };
            let (lower, upper) = (open.lower.max(lower), open.upper.max(upper));
            if lower.max(upper) != longest {
                longest = lower.max(upper);
                room = self.slice_rows / longest.div_ceil(self.long_row).next_power_of_two();
            }
            shortest = shortest.min(alone.lower + alone.upper);
            let is_even = (lower + upper).div_ceil(2) <= shortest.max(SHORT_ROW);
            if open.rows == 0 || (open.rows < room && is_even) {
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
