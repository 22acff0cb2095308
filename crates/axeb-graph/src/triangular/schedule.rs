//! Lays out the lines of a triangle in the order of the work.

use axeb_core::{Result, memory, require};
use axeb_kernels::simt::WARP;
use axeb_kernels::sliced::PADDING;
use axeb_kernels::triangular::{Shape, Slice, source};
use rayon::prelude::*;

use super::Rows;
use super::groups::Groups;
use super::rows::for_each_row;
use super::units::{Batch, Target, Unit};

/// A thread fills this many slices at a time.
const BATCH_SLICES: usize = 64;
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
    /// For a GPU.
    Slices {
        /// In the order of the work.
        slices: Vec<Slice>,

        /// The unknowns beyond the rows.
        partial_sums: usize,

        /// The most slices in any level.
        widest_level: usize,
    },
}

/// The caller's unknown for each row.
#[derive(Clone, Copy)]
struct Names<'a>(&'a Rows, Option<&'a [u32]>);

impl Names<'_> {
    fn of(self, row: u32) -> u32 {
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
        Ok(Self { work: Work::Slices { slices, partial_sums, widest_level }, ..schedule })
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

/// The slots, lines and inside entries of a slice.
fn extents(shape: Shape) -> [usize; 3] {
    [shape.lanes * shape.width, shape.lines(), shape.lines() * shape.steps].map(|len| len as usize)
}

/// Gives each slice its place. Also returns the [`extents`] of all.
fn place(contents: &[&[Unit]]) -> Result<(Vec<Slice>, [usize; 3])> {
    let mut ends = [0; 3];
    let slices = memory::collect(contents.iter().map(|units| {
        let most = |of: fn(&Unit) -> u8| units.iter().map(of).max().map_or(0, u32::from);
        let (size_log, ways_log) = (units[0].size_log.into(), units[0].ways_log.into());
        let lanes = (units.len() as u32) << (size_log + ways_log);
        let (width, steps) = (most(|unit| unit.width), most(|unit| unit.size - 1));
        let shape = Shape { lanes, width, steps, size_log, ways_log };
        let slice = Slice::new(ends.map(|end| end as u32), shape);
        ends.iter_mut().zip(extents(shape)).for_each(|(end, len)| *end += len);
        slice
    }))?;
    require!(
        ends.iter().all(|&end| end < source::END as usize),
        "with padding, the triangle needs over 2^32 slots"
    );
    require!(slices.len() <= MOST_SLICES, "the triangle needs over {MOST_SLICES} slices");
    Ok((slices, ends))
}

/// The parts of a schedule's arrays that belong to some slices.
struct Parts<'a> {
    columns: &'a mut [u32],
    slots: &'a mut [u32],
    targets: &'a mut [u32],
    diagonal: &'a mut [u32],
    insides: &'a mut [u32],
}

impl<'a> Parts<'a> {
    /// Splits off the parts of the first slices.
    fn take(&mut self, slices: &[Slice]) -> Self {
        let total = |which: usize| slices.iter().map(|slice| extents(slice.shape())[which]).sum();
        let take = |array: &mut &'a mut [u32], len: usize| {
            array.split_off_mut(..len).expect("the arrays were sized for the slices")
        };
        let (slots, lines, insides) = (total(0), total(1), total(2));
        Self {
            columns: take(&mut self.columns, slots),
            slots: take(&mut self.slots, slots),
            targets: take(&mut self.targets, lines),
            diagonal: take(&mut self.diagonal, lines),
            insides: take(&mut self.insides, insides),
        }
    }
}

struct Filler<'a> {
    names: Names<'a>,
    groups: &'a Groups,
    batches: &'a [Batch],
    /// The number of each batch's first partial sum.
    first_sums: &'a [u32],
}

impl Filler<'_> {
    fn fill(&self, schedule: &mut Schedule, slices: &[Slice], contents: &[&[Unit]]) {
        let Schedule { targets, columns, sources, first_diagonal, .. } = schedule;
        let (entries, diagonal) = sources.split_at_mut(*first_diagonal);
        let (slots, insides) = entries.split_at_mut(columns.len());
        let mut rest = Parts { columns, slots, targets, diagonal, insides };
        let shares: Vec<Parts> =
            slices.chunks(BATCH_SLICES).map(|slices| rest.take(slices)).collect();
        let work = slices.par_chunks(BATCH_SLICES).zip(contents.par_chunks(BATCH_SLICES));
        work.zip(shares).for_each(|((slices, contents), mut parts)| {
            for (&slice, units) in slices.iter().zip(contents) {
                self.fill_slice(parts.take(&[slice]), slice.shape(), units);
            }
        });
    }

    fn fill_slice(&self, parts: Parts, shape: Shape, units: &[Unit]) {
        let Parts { columns, slots, targets, diagonal, insides } = parts;
        let Names(rows, _) = self.names;
        columns.fill(PADDING);
        targets.fill(PADDING);
        slots.fill(source::ZERO);
        insides.fill(source::ZERO);
        diagonal.fill(source::ONE);
        for (place, unit) in units.iter().enumerate() {
            let batch = &self.batches[unit.batch as usize];
            let sum_name =
                |sum: u32| rows.count() as u32 + self.first_sums[unit.batch as usize] + sum;
            let lines = &batch.lines[unit.first_line as usize..][..unit.size.into()];
            for (index, line) in (place << shape.size_log..).zip(lines) {
                let entries =
                    &batch.entries[line.entries.start as usize..line.entries.end as usize];
                for (turn, entry) in entries.iter().enumerate() {
                    let lane = (index << shape.ways_log) + turn % (1 << shape.ways_log);
                    let slot = (turn >> shape.ways_log) * shape.lanes as usize + lane;
                    let is_sum = entry.source == source::MINUS_ONE;
                    columns[slot] =
                        if is_sum { sum_name(entry.column) } else { self.names.of(entry.column) };
                    slots[slot] = entry.source;
                }
                targets[index] = match line.target {
                    Target::PartialSum(sum) => sum_name(sum),
                    Target::Row(row) => {
                        diagonal[index] = rows.diagonal[row as usize];
                        for (rank, source) in self.inside_entries(row as usize) {
                            insides[rank * shape.lines() as usize + index] = source;
                        }
                        self.names.of(row)
                    }
                };
            }
        }
    }

    /// The rank and the source of each entry that a row has within its group.
    fn inside_entries(&self, row: usize) -> impl Iterator<Item = (usize, u32)> {
        let (Names(rows, _), Groups { members, ranks, .. }) = (self.names, self.groups);
        let group = members[row].group;
        let first = self.groups.rows(group as usize)[0];
        let near = rows.row(row).iter().rev().take_while(move |entry| entry.column >= first);
        near.filter(move |entry| members[entry.column as usize].group == group)
            .map(|entry| (ranks[entry.column as usize].into(), entry.source))
    }
}
