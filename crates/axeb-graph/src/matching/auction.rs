//! Bertsekas's auction, which finds a matching of nearly the largest product.
//!
//! A free row takes its best column from whichever row holds it, and scales that column down until
//! it is a little worse than the second best. That margin breaks up the plateaus of equal entries
//! that exact searches cross again and again.

use std::collections::VecDeque;

use axeb_core::{Cancel, Result};

use super::assignment::Assignment;
use super::magnitudes::{EMPTY, Magnitudes, OCTAVE};
use crate::elimination::arrays::NONE;

/// How far a scaled entry may exceed the matched one of its row.
const MARGIN: i64 = OCTAVE / 2;
/// The most that a bid adds to the margin, which keeps the scales near those it started from.
const LARGEST_BID: i64 = 4 * OCTAVE;
/// A round reads as much as this many passes over the matrix.
const PASSES_PER_ROUND: usize = 6;
/// It must match one in this many of the free rows.
const LEAST_PROGRESS: usize = 16;

/// Matches all the `free` rows. If it stalls, as on every singular matrix, it returns false, and
/// the scales are of no more use.
pub fn auction(
    a: Magnitudes,
    found: &mut Assignment,
    free: Vec<u32>,
    cancel: &Cancel,
) -> Result<bool> {
    let mut free = VecDeque::from(free);
    loop {
        let (before, mut read) = (free.len(), 0);
        while read < PASSES_PER_ROUND * a.len() * a.mean_row_len().max(1) {
            cancel.check()?;
            let Some(row) = free.pop_front() else { return Ok(true) };
            if found.scales.rows[row as usize] == EMPTY {
                return Ok(false);
            }
            free.extend(bid(a, found, row));
            read += a.row_len(row);
        }
        if (before - free.len()) * LEAST_PROGRESS <= before {
            return Ok(free.is_empty());
        }
    }
}

/// Matches a row that is not empty. Returns the row that it displaces.
#[inline]
fn bid(a: Magnitudes, found: &mut Assignment, row: u32) -> Option<u32> {
    let (mut best, mut second, mut column) = (EMPTY, EMPTY, 0);
    a.for_each(row, |at, size| {
        // The last bit lets a free column win a tie.
        let worth = 2 * (size + found.scales.columns[at]) + i64::from(found.rows[at] == NONE);
        second = second.max(best.min(worth));
        if worth > best {
            (best, column) = (worth, at);
        }
    });
    let (best, second, holder) = (best >> 1, second >> 1, found.rows[column]);
    found.join(row, column as u32);
    found.scales.rows[row as usize] = -best;
    if holder == NONE {
        return None;
    }
    found.columns[holder as usize] = NONE;
    found.shift(column as u32, (best - second).min(LARGEST_BID) + MARGIN);
    Some(holder)
}
