//! Lays out the lines of a triangle in the order of the work.

use axeb_core::{Result, memory, require};
use axeb_kernels::simt::WARP;
use axeb_kernels::triangular::{Shape, Slice, source};
use rayon::prelude::*;

use super::Rows;
use super::fill::Filler;
use super::groups::Groups;
use super::rows::for_each_row;
use super::units::{Batch, Unit};

/// The pieces of all slices must have 31-bit tickets.
const MOST_SLICES: usize = 1 << 27;

/// The index arrays of a substitution.
pub struct Schedule {
    /// How the lines are grouped.
    pub work: Work,
    /// For each line, its unknown.
    pub targets: Vec<u32>,
    /// For each slot, its unknown.
    pub columns: Vec<u32>,
    /// Where each value comes from: the slots, the inside entries, and each line's diagonal entry.
    /// The entries that must be 0 follow.
    pub sources: Vec<u32>,
    /// The first diagonal entry among the sources.
    pub first_diagonal: usize,
}

/// How the lines are grouped.
pub enum Work {
    /// For the CPU: each line's first slot, and the end of the last.
    Rows(Vec<u32>),
    /// For a GPU: the slices, in the order of the work.
    Slices(Vec<Slice>, Outline),
}

/// What a launch needs to know of the slices.
#[derive(Clone, Copy, Default)]
pub struct Outline {
    /// The unknowns beyond the rows.
    pub partial_sums: usize,
    /// The most slices in any level.
    pub widest_level: usize,
    /// The most steps of any slice.
    pub most_steps: u32,
}

/// The caller's unknown for each row.
#[derive(Clone, Copy)]
pub(super) struct Names<'a>(pub &'a Rows, pub Option<&'a [u32]>);

impl Names<'_> {
    pub fn of(self, row: u32) -> u32 {
        let Self(rows, permutation) = self;
        let row = rows.renumber(row as usize);
        permutation.map_or(row as u32, |permutation| permutation[row])
    }
}

impl Schedule {
    /// A line for each row. `order` has the block rows in an order that suits a lower triangle.
    /// Row `i` gives unknown `permutation[i]`.
    pub fn for_cpu(rows: &Rows, order: &[u32], permutation: Option<&[u32]>) -> Result<Self> {
        let (count, names) = (rows.count(), Names(rows, permutation));
        let size = count / order.len().max(1);
        let row_of = |line: usize| {
            let position = rows.renumber(line);
            rows.renumber(order[position / size] as usize * size + position % size)
        };
        let lines = memory::collect((0..count).map(|line| row_of(line) as u32))?;
        let mut starts: Vec<u32> = memory::zeros(count + 1)?;
        starts
            .iter_mut()
            .zip(&lines)
            .for_each(|(len, &row)| *len = rows.row(row as usize).len() as u32);
        let slots = crate::counts_to_starts(&mut starts);

        let mut schedule = Self::with_room(rows, Work::Rows(Vec::new()), [slots, count, 0])?;
        let entries = |line: usize| rows.row(lines[line] as usize);
        for_each_row(&starts, &mut schedule.columns, |line, columns| {
            columns
                .iter_mut()
                .zip(entries(line))
                .for_each(|(to, entry)| *to = names.of(entry.column));
        });
        for_each_row(&starts, &mut schedule.sources[..slots], |line, sources| {
            sources.iter_mut().zip(entries(line)).for_each(|(to, entry)| *to = entry.source);
        });
        for (line, &row) in lines.iter().enumerate() {
            schedule.targets[line] = names.of(row);
            schedule.sources[slots + line] = rows.diagonal[row as usize];
        }
        Ok(Self { work: Work::Rows(starts), ..schedule })
    }

    /// Slices of groups and partial sums. Row `i` gives unknown `permutation[i]`.
    pub fn for_gpu(rows: &Rows, permutation: Option<&[u32]>) -> Result<Self> {
        let groups = Groups::of(rows)?;
        let batches = Batch::all(rows, &groups)?;
        let mut first_sums =
            memory::collect(batches.iter().map(|batch| batch.partial_sums.len() as u32))?;
        let partial_sums = crate::counts_to_starts(&mut first_sums);

        let mut units = Vec::new();
        memory::reserve(&mut units, groups.count() + partial_sums)?;
        units.extend(batches.iter().flat_map(|batch| &batch.units));
        units.par_sort_unstable();
        let contents = cut_into_slices(&units)?;
        let (slices, ends) = place(&contents)?;

        let levels = contents.chunk_by(|a, b| a[0].stage.level == b[0].stage.level);
        let widest_level = levels.map(<[_]>::len).max().unwrap_or(0);
        let mut schedule = Self::with_room(rows, Work::Rows(Vec::new()), ends)?;
        let filler = Filler {
            names: Names(rows, permutation),
            groups: &groups,
            batches: &batches,
            first_sums: &first_sums,
        };
        filler.fill(&mut schedule, &slices, &contents);
        let most_steps = slices.iter().map(|slice| slice.shape().steps).max().unwrap_or(0);
        let outline = Outline { partial_sums, widest_level, most_steps };
        Ok(Self { work: Work::Slices(slices, outline), ..schedule })
    }

    /// An error unless so many slices, with these [`Shape::extents`] in all, can be indexed.
    pub fn check_size(slices: usize, extents: [usize; 3]) -> Result<()> {
        require!(
            extents.iter().all(|&end| end < source::END as usize),
            "with padding, the triangle needs over 2^32 slots"
        );
        require!(slices <= MOST_SLICES, "the triangle needs over {MOST_SLICES} slices");
        Ok(())
    }

    fn with_room(rows: &Rows, work: Work, [slots, lines, insides]: [usize; 3]) -> Result<Self> {
        let first_diagonal = slots + insides;
        let mut sources = memory::zeros(first_diagonal + lines + rows.strays.len())?;
        sources[first_diagonal + lines..].copy_from_slice(&rows.strays);
        let (targets, columns) = (memory::zeros(lines)?, memory::zeros(slots)?);
        Ok(Self { work, targets, columns, sources, first_diagonal })
    }
}

/// Packs sorted units of one stage and shape into warps.
fn cut_into_slices(units: &[Unit]) -> Result<Vec<&[Unit]>> {
    let kind = |unit: &Unit| (unit.stage, unit.size_log, unit.ways_log);
    let mut slices = Vec::new();
    for alike in units.chunk_by(|a, b| kind(a) == kind(b)) {
        let pieces = alike.chunks(WARP >> (alike[0].size_log + alike[0].ways_log));
        memory::reserve(&mut slices, pieces.len())?;
        slices.extend(pieces);
    }
    Ok(slices)
}

/// Gives each slice its place. Also returns the [`Shape::extents`] of all.
fn place(contents: &[&[Unit]]) -> Result<(Vec<Slice>, [usize; 3])> {
    let mut ends = [0; 3];
    let slices = memory::collect(contents.iter().map(|units| {
        let most = |of: fn(&Unit) -> u8| units.iter().map(of).max().map_or(0, u32::from);
        let (size_log, ways_log) = (units[0].size_log.into(), units[0].ways_log.into());
        let lanes = (units.len() as u32) << (size_log + ways_log);
        let (width, steps) = (most(|unit| unit.width), most(|unit| unit.size - 1));
        let shape = Shape { lanes, width, steps, size_log, ways_log };
        let slice = Slice::new(ends.map(|end| end as u32), shape);
        ends.iter_mut().zip(shape.extents()).for_each(|(end, len)| *end += len);
        slice
    }))?;
    Schedule::check_size(slices.len(), ends)?;
    Ok((slices, ends))
}
