//! Writes the units of each slice into the arrays of a schedule.

use axeb_kernels::sliced::PADDING;
use axeb_kernels::triangular::{Shape, Slice, source};
use rayon::prelude::*;

use super::Schedule;
use super::groups::Groups;
use super::schedule::Names;
use super::units::{Batch, Target, Unit};

/// A thread fills this many slices at a time.
const BATCH_SLICES: usize = 64;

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
        let total = |which: usize| slices.iter().map(|slice| slice.shape().extents()[which]).sum();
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

pub(super) struct Filler<'a> {
    pub names: Names<'a>,
    pub groups: &'a Groups,
    pub batches: &'a [Batch],
    /// The number of each batch's first partial sum.
    pub first_sums: &'a [u32],
}

impl Filler<'_> {
    pub fn fill(&self, schedule: &mut Schedule, slices: &[Slice], contents: &[&[Unit]]) {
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
                    let slot = shape.slot(index, turn);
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
