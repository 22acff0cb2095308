//! The transpose of a pattern, with its rows sorted.

use axeb_core::Result;
use axeb_device::{Buffer, Launch};
use axeb_kernels::amg::{CountColumns, RankEntries, Rows, ScatterEntries};
use rayon::prelude::*;

use crate::store::{Pattern, Store};

/// A GPU sorts a row in time that grows as the square of its length.
const LONGEST_ROW: usize = 1 << 16;

/// The transpose of a pattern with `count` columns, and the entry that each of its own comes from. It is
/// `None` if a column is too long.
pub(crate) fn transpose(
    store: &Store,
    pattern: &Pattern,
    count: usize,
) -> Result<Option<(Pattern, Buffer<u32>)>> {
    let mut starts = store.lasting::<u32>(count + 1)?;
    let (columns, sources) = (store.lasting(pattern.len)?, store.lasting(pattern.len)?);
    starts.clear()?;
    let sort = if store.device.gpu_info().is_some() { on_gpu } else { on_cpu };
    // SAFETY: the crate's.
    let is_sorted = unsafe { sort(store, pattern, &mut starts, [&columns, &sources])? };
    Ok(is_sorted.then(|| (Pattern::new(starts, columns), sources)))
}

unsafe fn on_gpu(
    store: &Store,
    pattern: &Pattern,
    starts: &mut Buffer<u32>,
    [columns, sources]: [&Buffer<u32>; 2],
) -> Result<bool> {
    let room = || store.passing::<u32>(pattern.len);
    let (unsorted, origins, count) = (room()?, room()?, starts.len() - 1);
    // Until the last pass, `sources` holds the places.
    let (rows, places, result) = (pattern.rows, sources.ptr(), store.result.ptr());
    let counting = CountColumns { columns: rows.columns, counts: starts.ptr(), places, result };
    let unsorted = Rows { starts: starts.ptr(), columns: unsorted.ptr() };
    let scattered = ScatterEntries { rows, places, unsorted, sources: origins.ptr() };
    let lanes_log = pattern.len.div_ceil(2 * count).next_power_of_two().ilog2();
    let ranking = RankEntries { scattered, columns: columns.ptr(), sources: places, lanes_log };
    // SAFETY: the caller's contract.
    unsafe {
        Launch::new(counting, pattern.len).run(store.device)?;
        if store.count()? > LONGEST_ROW {
            return Ok(false);
        }
        starts.scan(false)?;
        Launch::new(scattered, pattern.count).run(store.device)?;
        Launch::new(ranking, count << lanes_log).run(store.device)?;
    }
    Ok(true)
}

/// Each task takes a run of rows, and has a cursor of its own in each column.
unsafe fn on_cpu(
    _: &Store,
    pattern: &Pattern,
    starts: &mut Buffer<u32>,
    [columns, sources]: [&Buffer<u32>; 2],
) -> Result<bool> {
    let (rows, count, starts) = (pattern.rows, starts.len() - 1, starts.ptr());
    let tasks = (pattern.len / count / 4).clamp(1, rayon::current_num_threads());
    let run = |task: usize| pattern.count * task / tasks..pattern.count * (task + 1) / tasks;
    // SAFETY, throughout: the caller's contract, and no two cursors meet.
    let for_each_entry = |task: usize, visit: &mut dyn FnMut(usize, std::ops::Range<usize>)| {
        run(task).for_each(|row| visit(row, unsafe { rows.entries(row) }));
    };
    let column_of = |entry: usize| unsafe { rows.columns.index(entry) };
    let counted = (0..tasks).into_par_iter().map(|task| {
        let mut counts: Vec<u32> = axeb_core::memory::zeros(count)?;
        for_each_entry(task, &mut |_, entries| {
            entries.for_each(|entry| counts[column_of(entry)] += 1)
        });
        Ok(counts)
    });
    let (mut cursors, mut total) = (counted.collect::<Result<Vec<_>>>()?, 0);
    for column in 0..count {
        let first = total;
        cursors.iter_mut().for_each(|own| total += std::mem::replace(&mut own[column], total));
        if (total - first) as usize > LONGEST_ROW {
            return Ok(false);
        }
        unsafe { starts.set(column + 1, total) };
    }
    let (columns, sources) = (columns.ptr(), sources.ptr());
    cursors.into_par_iter().enumerate().for_each(|(task, mut cursors)| {
        for_each_entry(task, &mut |row, entries| {
            for entry in entries {
                let cursor = &mut cursors[column_of(entry)];
                unsafe {
                    columns.set(*cursor as usize, row as u32);
                    sources.set(*cursor as usize, entry as u32);
                }
                *cursor += 1;
            }
        });
    });
    Ok(true)
}
