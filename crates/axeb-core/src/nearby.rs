//! Sorts entries by row in their own arrays, when none has far to go: a band that is listed by columns.
//!
//! No entry moves more than `reach` places. So a thread can overwrite its part of the arrays as it
//! goes, as long as it has copied out the next `reach` entries.

use std::ops::Range;

use rayon::prelude::*;

use crate::rows::{Part, share_cursors, split_rows};
use crate::{Result, Scalar, memory};

/// The windows that a thread holds at once: the one in hand, the next, and the one past its part.
pub(crate) const WINDOWS: usize = 3;

/// A copy of some consecutive entries.
struct Window<T> {
    first: usize,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T: Scalar> Window<T> {
    fn with_room_for(len: usize) -> Result<Self> {
        let mut window = Self { first: 0, columns: Vec::new(), values: Vec::new() };
        memory::reserve(&mut window.columns, len)?;
        memory::reserve(&mut window.values, len)?;
        Ok(window)
    }

    fn append(&mut self, part: &Part<T>, entries: Range<usize>) {
        let end = part.columns.len();
        let within = |entry: usize| entry.saturating_sub(part.first_block).min(end);
        let own = within(entries.start)..within(entries.end);
        self.columns.extend_from_slice(&part.columns[own.clone()]);
        self.values.extend_from_slice(&part.values[own]);
    }

    /// Takes those of some entries that lie in the parts.
    fn copy(&mut self, parts: &[Part<T>], entries: Range<usize>) {
        self.first = entries.start;
        self.columns.clear();
        self.values.clear();
        parts.iter().for_each(|part| self.append(part, entries.clone()));
    }

    /// Puts those in the part's rows in their places.
    fn scatter(&self, rows: &[u32], cursors: &mut [u32], part: &mut Part<T>) {
        let entries = self.columns.iter().zip(&self.values);
        for (&row, (&column, &value)) in rows[self.first..].iter().zip(entries) {
            if let Some(cursor) = cursors.get_mut((row as usize).wrapping_sub(part.rows.start)) {
                let place = *cursor as usize - part.first_block;
                *cursor += 1;
                (part.columns[place], part.values[place]) = (column, value);
            }
        }
    }
}

/// A stable sort. `cursors` has the start of each row, and receives its end.
pub(crate) fn sort_in_place<T: Scalar>(
    rows: &[u32],
    (columns, values): (&mut [u32], &mut [T]),
    cursors: &mut [u32],
    reach: usize,
    tasks: usize,
) -> Result<()> {
    let parts = split_rows(cursors, tasks, columns, values, 1);
    let mut margins = Vec::new();
    for part in &parts {
        let (start, end) = (part.first_block, part.first_block + part.columns.len());
        let (mut before, mut after) =
            (Window::with_room_for(reach)?, Window::with_room_for(reach)?);
        before.copy(&parts, start.saturating_sub(reach)..start);
        after.copy(&parts, end..end + reach);
        margins.push((before, after));
    }
    let shares = share_cursors(cursors, &parts);
    (parts, shares, margins).into_par_iter().try_for_each(|(mut part, cursors, margins)| {
        let ((mut current, after), mut next) = (margins, Window::with_room_for(reach)?);
        let end = part.first_block + part.columns.len();
        for first in (part.first_block..end).step_by(reach) {
            next.copy(std::slice::from_ref(&part), first..first + reach);
            current.scatter(rows, cursors, &mut part);
            std::mem::swap(&mut current, &mut next);
        }
        current.scatter(rows, cursors, &mut part);
        after.scatter(rows, cursors, &mut part);
        Ok(())
    })
}
