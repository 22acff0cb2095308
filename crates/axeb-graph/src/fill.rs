//! The pattern of ILU(k).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use axeb_core::{Cancel, MAX_BLOCKS, Pattern, Result, memory, require};

const ABSENT: u32 = u32::MAX;

/// A square pattern with its diagonal, and with the fill of up to `most_level`.
///
/// Its own entries have level 0. Eliminating `(i, k)` with `(k, j)` gives `(i, j)` the sum of their
/// levels plus 1, unless it has less.
pub fn with_fill(pattern: &Pattern, most_level: u32, cancel: &Cancel) -> Result<Pattern> {
    let rows = pattern.rows();
    let mut filled = Filled {
        row_starts: memory::zeros(rows + 1)?,
        upper_starts: memory::zeros(rows)?,
        columns: Vec::new(),
        levels: Vec::new(),
    };
    // The current row: the level of each column, and the columns that are yet to be taken.
    let mut level_of = memory::collect(std::iter::repeat_n(ABSENT, rows))?;
    let mut waiting = BinaryHeap::new();
    for row in 0..rows {
        cancel.check()?;
        for &column in pattern.row(row).iter().chain(&[row as u32]) {
            if std::mem::replace(&mut level_of[column as usize], 0) == ABSENT {
                waiting.push(Reverse(column));
            }
        }
        while let Some(Reverse(column)) = waiting.pop() {
            // Only rows before it change an entry, so its level is final.
            let level = std::mem::replace(&mut level_of[column as usize], ABSENT);
            filled.push(row, column, level)?;
            if column as usize >= row || level >= most_level {
                continue;
            }
            for (target, upper_level) in filled.upper(column as usize) {
                let (known, new_level) = (&mut level_of[target as usize], level + upper_level + 1);
                if new_level <= most_level {
                    if *known == ABSENT {
                        waiting.push(Reverse(target));
                    }
                    *known = new_level.min(*known);
                }
            }
        }
    }
    Pattern::from_sorted_rows(rows, filled.row_starts, filled.columns)
}

/// The rows so far.
struct Filled {
    row_starts: Vec<u32>,
    upper_starts: Vec<u32>,
    columns: Vec<u32>,
    levels: Vec<u32>,
}

impl Filled {
    fn push(&mut self, row: usize, column: u32, level: u32) -> Result<()> {
        require!(
            self.columns.len() < MAX_BLOCKS,
            "with fill the factor has over {MAX_BLOCKS} blocks: use a lower fill level"
        );
        memory::reserve(&mut self.columns, 1)?;
        memory::reserve(&mut self.levels, 1)?;
        self.columns.push(column);
        self.levels.push(level);
        self.row_starts[row + 1] = self.columns.len() as u32;
        if column as usize == row {
            self.upper_starts[row] = self.columns.len() as u32;
        }
        Ok(())
    }

    /// The columns and levels right of a finished row's diagonal.
    fn upper(&self, row: usize) -> impl Iterator<Item = (u32, u32)> {
        let entries = self.upper_starts[row] as usize..self.row_starts[row + 1] as usize;
        self.columns[entries.clone()].iter().copied().zip(self.levels[entries].iter().copied())
    }
}
