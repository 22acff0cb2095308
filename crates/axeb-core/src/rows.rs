//! Compressed rows in the making: shared out among threads, sorted, and their duplicates summed.

use std::ops::Range;

use rayon::prelude::*;

use crate::{Pattern, Result, Scalar, memory};

/// A thread needs this many entries to be worth waking.
pub(crate) const TASK_ENTRIES: usize = 1 << 17;

pub(crate) fn task_count(entries: usize) -> usize {
    match entries / TASK_ENTRIES {
        0 | 1 => 1,
        tasks => tasks.min(rayon::current_num_threads()),
    }
}

/// Sorts items by keys below `len`, stably: `put` is told the place of each. It returns where each key's items
/// start, and where the last ones end.
pub fn group_by_key<I>(
    len: usize,
    items: impl Iterator<Item = (u32, I)> + Clone,
    mut put: impl FnMut(usize, I),
) -> Result<Vec<u32>> {
    // Each start lies one place late, until filling its group has made it that of the next.
    let mut starts: Vec<u32> = memory::zeros(len + 2)?;
    items.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
    (1..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
    items.for_each(|(key, item)| {
        let next = &mut starts[key as usize + 1];
        put(*next as usize, item);
        *next += 1;
    });
    starts.pop();
    Ok(starts)
}

/// The place of the first item that fails a test.
pub fn first_failing<T: Sync>(items: &[T], passes: impl Fn(&T) -> bool + Sync) -> Option<usize> {
    let all_pass = |chunk: &[T]| chunk.iter().fold(true, |all, item| all & passes(item));
    if items.par_chunks(2 * TASK_ENTRIES).all(all_pass) {
        return None;
    }
    items.iter().position(|item| !passes(item))
}

/// Some consecutive rows, with their blocks.
pub(crate) struct Part<'a, T> {
    pub rows: Range<usize>,
    pub first_block: usize,
    pub columns: &'a mut [u32],
    pub values: &'a mut [T],
}

/// Parts with about as many blocks each. `starts` has the start of each row, and no end.
pub(crate) fn split_rows<'a, T>(
    starts: &[u32],
    count: usize,
    mut columns: &'a mut [u32],
    mut values: &'a mut [T],
    block_len: usize,
) -> Vec<Part<'a, T>> {
    let (total, mut parts) = (columns.len(), Vec::new());
    let (mut first_row, mut first_block) = (0, 0);
    for part in 1..=count {
        let end_row = match part < count {
            true => starts.partition_point(|&start| (start as usize) < total / count * part),
            false => starts.len(),
        };
        let blocks = starts.get(end_row).map_or(total, |&start| start as usize) - first_block;
        let (own_columns, own_values);
        (own_columns, columns) = columns.split_at_mut(blocks);
        (own_values, values) = values.split_at_mut(blocks * block_len);
        let rows = first_row..end_row;
        parts.push(Part { rows, first_block, columns: own_columns, values: own_values });
        (first_row, first_block) = (end_row, first_block + blocks);
    }
    parts
}

/// Each part's own of the elements that there are, one for each row.
pub(crate) fn share_cursors<'a, T>(
    mut cursors: &'a mut [u32],
    parts: &[Part<T>],
) -> Vec<&'a mut [u32]> {
    let own = |part: &Part<T>| cursors.split_off_mut(..part.rows.len());
    parts.iter().map(own).collect::<Option<_>>().expect("the parts cover the rows")
}

/// Makes the columns of each row ascend, in place. Duplicates are summed in the order given.
pub(crate) fn tidy<T: Scalar>(
    pattern: &mut Pattern,
    values: &mut Vec<T>,
    block_len: usize,
) -> Result<()> {
    let Pattern { row_starts, columns, .. } = pattern;
    let (starts, tasks) = (&row_starts[..row_starts.len() - 1], task_count(columns.len()));
    let parts = split_rows(starts, tasks, columns, values, block_len).into_par_iter();
    let sorted = parts.map(|part| sort_rows(part, row_starts, block_len));
    if sorted.try_reduce(|| false, |a, b| Ok(a || b))? {
        sum_duplicates(pattern, values, block_len);
    }
    Ok(())
}

/// A stable sort of each row. Returns whether any repeats a column.
fn sort_rows<T: Scalar>(part: Part<T>, row_starts: &[u32], block_len: usize) -> Result<bool> {
    let ascends = |columns: &[u32]| columns.is_sorted_by(|a, b| a < b);
    let (mut keys, mut unsorted, mut has_duplicates) = (Vec::new(), Vec::new(), false);
    for row in part.rows {
        let [start, end] = [row, row + 1].map(|row| row_starts[row] as usize - part.first_block);
        let columns = &mut part.columns[start..end];
        if ascends(columns) {
            continue;
        }
        let values = &mut part.values[start * block_len..end * block_len];
        keys.clear();
        unsorted.clear();
        memory::reserve(&mut keys, columns.len())?;
        memory::reserve(&mut unsorted, values.len())?;
        // A key is a column, and below it the place that it came from.
        keys.extend(
            columns.iter().zip(0..).map(|(&column, place)| (u64::from(column) << 32) | place),
        );
        unsorted.extend_from_slice(values);
        keys.sort_unstable();
        for (place, &key) in keys.iter().enumerate() {
            columns[place] = (key >> 32) as u32;
            for within in 0..block_len {
                values[place * block_len + within] =
                    unsorted[key as u32 as usize * block_len + within];
            }
        }
        has_duplicates |= !ascends(columns);
    }
    Ok(has_duplicates)
}

fn sum_duplicates<T: Scalar>(pattern: &mut Pattern, values: &mut Vec<T>, block_len: usize) {
    let Pattern { row_starts, columns, .. } = pattern;
    let (mut start, mut kept) = (0, 0);
    for end in &mut row_starts[1..] {
        let first_kept = kept;
        for block in start..*end as usize {
            let is_new = kept == first_kept || columns[block] != columns[kept - 1];
            kept += usize::from(is_new);
            columns[kept - 1] = columns[block];
            for within in 0..block_len {
                let value = values[block * block_len + within];
                let sum = &mut values[(kept - 1) * block_len + within];
                *sum = if is_new { value } else { *sum + value };
            }
        }
        start = std::mem::replace(end, kept as u32) as usize;
    }
    columns.truncate(kept);
    columns.shrink_to_fit();
    values.truncate(kept * block_len);
    values.shrink_to_fit();
}
