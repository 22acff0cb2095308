//! One triangle of a matrix, renumbered so that it is lower triangular and scalar.

use std::ops::Range;

use axeb_core::{Error, Pattern, Result, memory};
use axeb_kernels::triangular::{Entry, Reading, StoredRow, Triangle, source};
use rayon::prelude::*;

/// Rows are shared among threads in pieces of this many.
const CHUNK_ROWS: usize = 1 << 10;
/// Fewer entries are not worth another thread.
pub(super) const SHARE_ENTRIES: usize = 1 << 16;

/// The rows in the order of substitution. Each refers to earlier ones, in ascending order.
pub struct Rows {
    starts: Vec<u32>,
    entries: Vec<Entry>,
    /// The source of each diagonal entry.
    pub(super) diagonal: Vec<u32>,
    /// The places of the values that must be 0.
    pub(super) strays: Vec<u32>,
    /// Whether the first row here is the caller's last.
    pub(super) is_reversed: bool,
}

fn stored_row(pattern: &Pattern, block_size: usize, row: usize) -> StoredRow<'_> {
    let block_row = if block_size == 1 { row } else { row / block_size };
    let first_block = pattern.entries(block_row).start;
    StoredRow { blocks: pattern.row(block_row), first_block, block_size, row }
}

impl Rows {
    /// Reads a square pattern whose values have places below [`source::END`]. A diagonal entry that is needed and missing is an error.
    pub fn read(pattern: &Pattern, block_size: usize, reading: Reading) -> Result<Self> {
        let (count, is_reversed) =
            (pattern.rows() * block_size, reading.triangle == Triangle::Upper);
        let renumber = |row: usize| if is_reversed { count - 1 - row } else { row };
        let stored_row = |row| stored_row(pattern, block_size, renumber(row));

        let (mut starts, mut diagonal) = (memory::zeros(count + 1)?, memory::zeros(count)?);
        let rows = starts.par_iter_mut().zip(&mut diagonal).enumerate().with_min_len(CHUNK_ROWS);
        let measure = |(row, (length, diagonal)): (usize, (&mut u32, &mut u32))| {
            let parts = stored_row(row).parts(reading);
            (*length, *diagonal) = (parts.inside.len() as u32, parts.diagonal);
            parts.strays.len()
        };
        let stray_count: usize = rows.map(measure).sum();
        let missing = diagonal.par_iter().positions(|&place| place == source::ZERO);
        if let Some(row) = missing.map(renumber).min() {
            return Err(Error::SingularTriangle { row });
        }

        let mut entries = memory::zeros(crate::counts_to_starts(&mut starts))?;
        for_each_row(&starts, &mut entries, |row, entries| {
            let row = stored_row(row);
            for (entry, index) in entries.iter_mut().zip(row.parts(reading).inside) {
                let stored = row.entry(index);
                *entry = Entry { column: renumber(stored.column as usize) as u32, ..stored };
            }
            if is_reversed {
                entries.reverse();
            }
        });
        let mut strays = Vec::new();
        memory::reserve(&mut strays, stray_count)?;
        for row in (0..count).take_while(|_| stray_count > 0).map(stored_row) {
            strays.extend(row.parts(reading).strays.map(|index| row.entry(index).source));
        }
        Ok(Self { starts, entries, diagonal, strays, is_reversed })
    }

    /// The transpose, whose substitution runs the other way.
    pub fn transposed(&self) -> Result<Self> {
        let count = self.count();
        let shares = (self.entries.len() / SHARE_ENTRIES).clamp(1, rayon::current_num_threads());
        let mut starts: Vec<u32> = memory::zeros(count + 1)?;
        let share_rows = count.div_ceil(shares).max(1);
        starts[..count].par_chunks_mut(share_rows).enumerate().for_each(|(share, lengths)| {
            let first = share * share_rows;
            self.visit_transposed(first..first + lengths.len(), |row, _| lengths[row - first] += 1);
        });
        let mut entries = memory::zeros(crate::counts_to_starts(&mut starts))?;
        let share_entries = entries.len().div_ceil(shares);
        cut(&starts, &mut entries, share_entries).into_par_iter().try_for_each(
            |(rows, entries)| {
                let first = starts[rows.start];
                let mut cursors =
                    memory::collect(starts[rows.clone()].iter().map(|start| start - first))?;
                self.visit_transposed(rows.clone(), |row, entry| {
                    let cursor = &mut cursors[row - rows.start];
                    entries[*cursor as usize] = entry;
                    *cursor += 1;
                });
                Ok::<_, Error>(())
            },
        )?;
        Ok(Self {
            starts,
            entries,
            diagonal: memory::collect(self.diagonal.iter().rev().copied())?,
            strays: memory::collect(self.strays.iter().copied())?,
            is_reversed: !self.is_reversed,
        })
    }

    /// Calls `visit` on the entries of some rows of the transpose, those of each row in order.
    fn visit_transposed(&self, rows: Range<usize>, mut visit: impl FnMut(usize, Entry)) {
        let count = self.count();
        let columns = (count - rows.end) as u32..(count - rows.start) as u32;
        for row in (columns.start as usize..count).rev() {
            let entries = self.row(row);
            if entries.first().is_none_or(|first| first.column >= columns.end) {
                continue;
            }
            let skipped = entries.partition_point(|entry| entry.column < columns.start);
            for entry in entries[skipped..].iter().take_while(|entry| entry.column < columns.end) {
                let mirrored = Entry { column: (count - 1 - row) as u32, ..*entry };
                visit(count - 1 - entry.column as usize, mirrored);
            }
        }
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.diagonal.len()
    }

    pub(super) fn row(&self, row: usize) -> &[Entry] {
        &self.entries[self.starts[row] as usize..self.starts[row + 1] as usize]
    }

    /// The caller's number for a row, and the reverse.
    pub(super) fn renumber(&self, row: usize) -> usize {
        if self.is_reversed { self.count() - 1 - row } else { row }
    }
}

/// Cuts rows, whose `items` are delimited by `starts`, into ranges of about `len` items each.
fn cut<'a, E>(
    starts: &[u32],
    mut items: &'a mut [E],
    len: usize,
) -> Vec<(Range<usize>, &'a mut [E])> {
    let (count, mut first, mut pieces) = (starts.len() - 1, 0, Vec::new());
    while first < count {
        let is_inside = |&start: &u32| ((start - starts[first]) as usize) < len.max(1);
        let end = first + starts[first..count].partition_point(is_inside);
        let own = items.split_off_mut(..(starts[end] - starts[first]) as usize);
        pieces.push((first..end, own.expect("the starts end with the items")));
        first = end;
    }
    pieces
}

/// Calls `fill` in parallel on each row's part of `items`, which `starts` delimits.
pub(super) fn for_each_row<E: Send>(
    starts: &[u32],
    items: &mut [E],
    fill: impl Fn(usize, &mut [E]) + Sync,
) {
    cut(starts, items, SHARE_ENTRIES).into_par_iter().for_each(|(rows, items)| {
        let offset = |row: usize| (starts[row] - starts[rows.start]) as usize;
        rows.clone().for_each(|row| fill(row, &mut items[offset(row)..offset(row + 1)]));
    });
}
