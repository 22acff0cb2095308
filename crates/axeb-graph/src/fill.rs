//! The pattern of ILU(k).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use axeb_core::{Cancel, MAX_BLOCKS, Pattern, Result, memory, require};

const ABSENT: u32 = u32::MAX;
/// Fill may multiply the blocks by this much, or bring them to the second number. Beyond that the
/// factor is on its way to being dense.
const MOST_GROWTH: usize = 64;
const ALWAYS_ALLOWED: usize = 1 << 18;

/// A square pattern with its diagonal, and with the fill of up to `most_level`.
///
/// Its own entries have level 0. Eliminating `(i, k)` with `(k, j)` gives `(i, j)` the sum of their
/// levels plus 1, unless it has less.
pub fn with_fill(pattern: &Pattern, most_level: u32, cancel: &Cancel) -> Result<Pattern> {
    let rows = pattern.rows();
    let limit = (MOST_GROWTH * (pattern.columns().len() + rows)).clamp(ALWAYS_ALLOWED, MAX_BLOCKS);
    let check = |blocks: usize| {
        require!(
            blocks <= limit,
            "with fill the factor has over {limit} blocks: use a lower fill level, or the ordering rcm"
        );
        Ok::<_, axeb_core::Error>(())
    };
    if most_level > 0 {
        check(largest_clique(pattern)?)?;
    }
    let (mut row_starts, mut columns) = (memory::zeros(rows + 1)?, Vec::new());
    // The entries right of each diagonal that can cause fill, as (level, column), in that order.
    let (mut upper_starts, mut uppers) = (memory::zeros::<usize>(rows + 1)?, Vec::new());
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
            check(columns.len() + 1)?;
            memory::reserve(&mut columns, 1)?;
            columns.push(column);
            let pivot = column as usize;
            if pivot > row && level < most_level {
                memory::reserve(&mut uppers, 1)?;
                uppers.push((level, column));
            } else if pivot < row {
                let entries = uppers[upper_starts[pivot]..upper_starts[pivot + 1]].iter();
                for &(upper_level, target) in
                    entries.take_while(|entry| level + entry.0 < most_level)
                {
                    let known = &mut level_of[target as usize];
                    if *known == ABSENT {
                        waiting.push(Reverse(target));
                    }
                    *known = (level + upper_level + 1).min(*known);
                }
            }
        }
        uppers[upper_starts[row]..].sort_unstable();
        (row_starts[row + 1], upper_starts[row + 1]) = (columns.len() as u32, uppers.len());
    }
    Pattern::from_sorted_rows(rows, row_starts, columns)
}

/// The most blocks that one pivot's column and row fill at level 1.
fn largest_clique(pattern: &Pattern) -> Result<usize> {
    let mut below: Vec<usize> = memory::zeros(pattern.rows())?;
    let mut largest = 0;
    for row in (0..pattern.rows()).rev() {
        let columns = pattern.row(row).iter().map(|&column| column as usize);
        columns.clone().filter(|&column| column < row).for_each(|column| below[column] += 1);
        largest = largest.max(below[row] * columns.filter(|&column| column > row).count());
    }
    Ok(largest)
}
