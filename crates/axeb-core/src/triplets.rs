//! Compressed rows from scalar entries in any order: a stable counting sort.
//!
//! Each thread owns a range of rows, and looks at the segments of the list that touch it. So nothing
//! is shared, and entries that are roughly in order are looked at about once.
//! Entries in random order would each miss the cache, so they are sorted into bands of rows first.

use std::ops::Range;
use std::slice::ChunksMut;

use rayon::prelude::*;

use crate::nearby::{WINDOWS, sort_in_place};
use crate::pattern::check_block_count;
use crate::rows::{Part, TASK_ENTRIES, share_cursors, split_rows, task_count};
use crate::{Error, Result, Scalar, SparseMatrix, check_shape, memory, require};

const SEGMENT_ENTRIES: usize = 1 << 10;
/// So many places can be written in any order at the speed of the last cache.
const CACHED_ENTRIES: f64 = 1e6;
/// So many fit twice in a core's own cache.
const BAND_ENTRIES: f64 = 3e4;

/// One scalar entry, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Triplet<T> {
    /// Its row.
    pub row: u32,
    /// Its column.
    pub column: u32,
    /// Its value.
    pub value: T,
}

impl<T> Triplet<T> {
    /// The entry `A[row, column] = value`.
    pub fn new(row: u32, column: u32, value: T) -> Self {
        Self { row, column, value }
    }
}

/// `entry(0), ..., entry(len - 1)`.
pub(crate) struct Entries<F> {
    pub len: usize,
    pub entry: F,
}

pub(crate) fn assemble<T: Scalar, F: Fn(usize) -> Triplet<T> + Sync>(
    shape: (usize, usize),
    entries: &Entries<F>,
    mirror: Option<impl Fn(T) -> T + Sync>,
) -> Result<SparseMatrix<T>> {
    check_shape(shape)?;
    let list = Sorter { entries, spans: entries.spans(shape)?, mirror };
    let bits = list.band_bits(shape.0);
    let (row_starts, columns, values) =
        list.sort(shape.0, bits, list.band_starts(shape.0, bits)?)?;
    SparseMatrix::from_csr(shape, row_starts, columns, values)
}

/// An error unless there are as many row and column indices as values.
pub fn check_coordinate_counts(rows: usize, columns: usize, values: usize) -> Result<()> {
    require!(
        rows == values && columns == values,
        "there are {values} values, but {rows} row and {columns} column indices"
    );
    Ok(())
}

/// [`assemble`] for three arrays of one length. The last two become the matrix's, where that saves memory.
pub(crate) fn assemble_arrays<T: Scalar>(
    shape: (usize, usize),
    rows: &[u32],
    mut columns: Vec<u32>,
    mut values: Vec<T>,
) -> Result<SparseMatrix<T>> {
    check_shape(shape)?;
    let (len, tasks) = (rows.len(), task_count(rows.len()));
    let (listed_columns, listed_values) = (&columns[..len], &values[..len]);
    let entry = move |index| Triplet::new(rows[index], listed_columns[index], listed_values[index]);
    let entries = Entries { len, entry };
    let list =
        Sorter { entries: &entries, spans: entries.spans(shape)?, mirror: None::<fn(T) -> T> };
    let bits = list.band_bits(shape.0);
    let (mut starts, total) = list.band_starts(shape.0, bits)?;
    match (bits == 0).then(|| list.reach(&starts[1..])) {
        Some(reach) if 2 * WINDOWS * reach * tasks <= len => {
            sort_in_place(rows, (&mut columns, &mut values), &mut starts[1..], reach, tasks)?;
        }
        _ => (starts, columns, values) = list.sort(shape.0, bits, (starts, total))?,
    }
    SparseMatrix::from_csr(shape, starts, columns, values)
}

/// Turns lengths into starts, and returns the total.
fn accumulate(lengths: &mut [u32]) -> usize {
    let mut total = 0;
    for start in lengths {
        total += std::mem::replace(start, total as u32) as usize;
    }
    total
}

/// Sorts the entries of each band of a part by row, and writes where each row ends.
fn sort_bands<T: Scalar>(
    part: Part<T>,
    band_ends: &[u32],
    rows_in_band: &[u16],
    row_ends: ChunksMut<u32>,
) -> Result<()> {
    let (mut unsorted, mut start) = (Vec::new(), 0);
    for (&end, cursors) in band_ends.iter().zip(row_ends) {
        let band = start..end as usize - part.first_block;
        let rows = &rows_in_band[band.clone()];
        rows.iter().for_each(|&row| cursors[usize::from(row)] += 1);
        accumulate(cursors);
        unsorted.clear();
        memory::reserve(&mut unsorted, band.len())?;
        unsorted.extend(band.clone().map(|place| (part.columns[place], part.values[place])));
        for (&row, &entry) in rows.iter().zip(&unsorted) {
            let cursor = &mut cursors[usize::from(row)];
            let place = start + *cursor as usize;
            (part.columns[place], part.values[place]) = entry;
            *cursor += 1;
        }
        cursors.iter_mut().for_each(|end| *end += (part.first_block + start) as u32);
        start = band.end;
    }
    Ok(())
}

/// The rows, and the columns, that a segment touches.
type Span = [Range<usize>; 2];

impl<T, F: Fn(usize) -> Triplet<T> + Sync> Entries<F> {
    fn segment(&self, index: usize) -> Range<usize> {
        index * SEGMENT_ENTRIES..self.len.min((index + 1) * SEGMENT_ENTRIES)
    }

    /// An entry outside the shape is an error.
    fn spans(&self, (rows, columns): (usize, usize)) -> Result<Vec<Span>> {
        let span_of = |segment| {
            let (mut least, mut most) = ([u32::MAX; 2], [0; 2]);
            for Triplet { row, column, .. } in self.segment(segment).map(&self.entry) {
                least = [least[0].min(row), least[1].min(column)];
                most = [most[0].max(row), most[1].max(column)];
            }
            [0, 1].map(|side| least[side] as usize..most[side] as usize + 1)
        };
        let segments = (0..self.len.div_ceil(SEGMENT_ENTRIES)).into_par_iter();
        let spans: Vec<Span> =
            segments.with_min_len(TASK_ENTRIES / SEGMENT_ENTRIES).map(span_of).collect();
        let stray = spans.iter().position(|span| span[0].end > rows || span[1].end > columns);
        let mut suspects = stray.into_iter().flat_map(|index| self.segment(index)).map(&self.entry);
        match suspects.find(|entry| entry.row as usize >= rows || entry.column as usize >= columns)
        {
            None => Ok(spans),
            Some(Triplet { row, column, .. }) => Err(Error::Invalid(format!(
                "the entry in row {row}, column {column} lies outside a {rows} x {columns} matrix \
                 counted from 0"
            ))),
        }
    }
}

struct Sorter<'a, F, M> {
    entries: &'a Entries<F>,
    spans: Vec<Span>,
    mirror: Option<M>,
}

impl<T: Scalar, F: Fn(usize) -> Triplet<T> + Sync, M: Fn(T) -> T + Sync> Sorter<'_, F, M> {
    /// Bands have `1 << bits` rows: one, unless a typical segment is scattered too widely.
    fn band_bits(&self, rows: usize) -> u32 {
        let spanned: usize = self.spans.iter().map(|span| span[0].len()).sum();
        let row_entries = self.entries.len as f64 / rows as f64;
        if spanned as f64 * row_entries <= self.spans.len() as f64 * CACHED_ENTRIES {
            return 0;
        }
        ((BAND_ENTRIES / row_entries) as usize).checked_ilog2().unwrap_or(0).min(u16::BITS)
    }

    /// No entry lies further than this from its place, given the start of each row.
    fn reach(&self, starts: &[u32]) -> usize {
        let start_of =
            |row: usize| starts.get(row).map_or(self.entries.len, |&start| start as usize);
        let reach_of = |(segment, [rows, _]): (usize, &Span)| {
            let listed = self.entries.segment(segment);
            start_of(rows.end).abs_diff(listed.start).max(listed.end.abs_diff(start_of(rows.start)))
        };
        self.spans.iter().enumerate().map(reach_of).fold(1, usize::max)
    }

    /// The start of each band, after one unused element, and the number of entries.
    fn band_starts(&self, rows: usize, bits: u32) -> Result<(Vec<u32>, usize)> {
        let bands = rows.div_ceil(1 << bits);
        let mut starts: Vec<u32> = memory::zeros(bands + 1)?;
        let task_bands = bands.div_ceil(task_count(self.entries.len)).max(1);
        starts[1..].par_chunks_mut(task_bands).enumerate().for_each(|(task, lengths)| {
            let first = task * task_bands;
            self.visit(first << bits..(first + lengths.len()) << bits, |entry| {
                let length = &mut lengths[(entry.row >> bits) as usize - first];
                *length = length.saturating_add(1);
            });
        });
        let total = accumulate(&mut starts[1..]);
        check_block_count(total)?;
        Ok((starts, total))
    }

    /// The row starts, columns and values.
    fn sort(
        &self,
        rows: usize,
        bits: u32,
        (mut band_starts, total): (Vec<u32>, usize),
    ) -> Result<(Vec<u32>, Vec<u32>, Vec<T>)> {
        let (mut columns, mut values) = (memory::zeros(total)?, memory::zeros(total)?);
        let is_banded = bits > 0;
        let mut row_starts = memory::zeros(if is_banded { rows + 1 } else { 1 })?;
        // Element `band + 1` is the band's next free place, and so at last its end.
        let (cursors, mut row_ends) = (&mut band_starts[1..], &mut row_starts[1..]);
        let parts = split_rows(cursors, task_count(self.entries.len), &mut columns, &mut values, 1);
        let own_ends = |part: &Part<T>| {
            let own_rows = row_ends.len().min(part.rows.len() << bits);
            row_ends.split_off_mut(..own_rows).expect("there are so many")
        };
        let row_ends: Vec<_> = parts.iter().map(own_ends).collect();
        let shares = (share_cursors(cursors, &parts), row_ends, parts);
        shares.into_par_iter().try_for_each(|(cursors, row_ends, part)| {
            let mut rows_in_band = memory::zeros(if is_banded { part.columns.len() } else { 0 })?;
            self.visit(
                part.rows.start << bits..part.rows.end << bits,
                |Triplet { row, column, value }| {
                    let cursor = &mut cursors[(row >> bits) as usize - part.rows.start];
                    let place = *cursor as usize - part.first_block;
                    *cursor += 1;
                    (part.columns[place], part.values[place]) = (column, value);
                    if is_banded {
                        rows_in_band[place] = (row % (1 << bits)) as u16;
                    }
                },
            );
            match is_banded {
                true => sort_bands(part, cursors, &rows_in_band, row_ends.chunks_mut(1 << bits)),
                false => Ok(()),
            }
        })?;
        Ok((if is_banded { row_starts } else { band_starts }, columns, values))
    }

    /// Visits what falls in some rows, in the order of the list.
    #[inline]
    fn visit(&self, rows: Range<usize>, mut visit: impl FnMut(Triplet<T>)) {
        let entry = &self.entries.entry;
        let mut chosen = [0; SEGMENT_ENTRIES];
        let touches = |span: &Range<usize>| span.start < rows.end && rows.start < span.end;
        let holds = |span: &Range<usize>| rows.start <= span.start && span.end <= rows.end;
        let is_own = |row: u32| (row as usize).wrapping_sub(rows.start) < rows.len();
        for (segment, span) in self.spans.iter().enumerate() {
            let is_relevant = touches(&span[0]) || (self.mirror.is_some() && touches(&span[1]));
            if !is_relevant {
                continue;
            }
            if holds(&span[0]) && (self.mirror.is_none() || holds(&span[1])) {
                for entry in self.entries.segment(segment).map(entry) {
                    if let Some(mirror) = self.mirror.as_ref().filter(|_| entry.row != entry.column)
                    {
                        visit(Triplet::new(entry.column, entry.row, mirror(entry.value)));
                    }
                    visit(entry);
                }
                continue;
            }
            // Chosen without a branch, which entries in random order would defeat.
            let mut count = 0;
            for index in self.entries.segment(segment) {
                let Triplet { row, column, .. } = entry(index);
                chosen[count] = index;
                count += usize::from(is_own(row) | (self.mirror.is_some() & is_own(column)));
            }
            for &index in &chosen[..count] {
                let Triplet { row, column, value } = entry(index);
                if let Some(mirror) = &self.mirror {
                    if row != column && is_own(column) {
                        visit(Triplet::new(column, row, mirror(value)));
                    }
                    if !is_own(row) {
                        continue;
                    }
                }
                visit(Triplet::new(row, column, value));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn bands_of_any_height_give_a_stable_sort(
            places in prop::collection::vec((0..70u32, 0..70u32), 0..3000),
            bits in 0..9u32,
            is_mirrored: bool,
        ) {
            let entry = |index: usize| Triplet::new(places[index].0, places[index].1, index as f64);
            let entries = Entries { len: places.len(), entry };
            let mirror = is_mirrored.then_some(|value: f64| -value);
            let list = Sorter { entries: &entries, spans: entries.spans((70, 70))?, mirror };
            let (starts, columns, values) = list.sort(70, bits, list.band_starts(70, bits)?)?;

            let mut expected = Vec::new();
            for Triplet { row, column, value } in (0..places.len()).map(entry) {
                expected.push((row, column, value));
                expected.extend((is_mirrored && row != column).then_some((column, row, -value)));
            }
            expected.sort_by_key(|entry| entry.0);
            let rows = (0..70).flat_map(|row| (starts[row]..starts[row + 1]).map(move |_| row as u32));
            let sorted: Vec<_> =
                rows.enumerate().map(|(place, row)| (row, columns[place], values[place])).collect();
            prop_assert_eq!((starts.len(), sorted), (71, expected));
        }

        #[test]
        fn sorting_in_place_gives_what_a_copy_does(
            shifts in prop::collection::vec(0..400u32, 0..20_000),
            (row_entries, width, tasks) in (1..40u32, 1..400u32, 1..9usize),
        ) {
            let rows: Vec<u32> =
                shifts.iter().zip(0..).map(|(shift, index)| index / row_entries + shift % width).collect();
            let (len, size) = (rows.len(), 21_000);
            let entry = |index: usize| Triplet::new(rows[index], index as u32, index as f64);
            let (entries, mirror) = (Entries { len, entry }, None::<fn(f64) -> f64>);
            let list = Sorter { entries: &entries, spans: entries.spans((size, size))?, mirror };
            let (mut starts, total) = list.band_starts(size, 0)?;
            let expected = list.sort(size, 0, (starts.clone(), total))?;

            let (mut columns, mut values): (Vec<_>, Vec<_>) =
                (0..len as u32).map(|index| (index, f64::from(index))).unzip();
            let reach = list.reach(&starts[1..]);
            sort_in_place(&rows, (&mut columns, &mut values), &mut starts[1..], reach, tasks)?;
            prop_assert!((starts, columns, values) == expected);
        }
    }
}
