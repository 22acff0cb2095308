//! Turns groups into units that fit a warp, by splitting partial sums off their long rows.

use std::ops::Range;

use axeb_core::{Result, memory};
use axeb_kernels::simt::WARP;
use axeb_kernels::triangular::{Entry, LANE_ENTRIES, source, ways_log};

use rayon::prelude::*;

use super::Rows;
use super::groups::Groups;
use super::rows::SHARE_ENTRIES;

/// The entries that a warp takes at once.
const WARP_ENTRIES: usize = WARP * LANE_ENTRIES;
/// The phase of groups. A partial sum's is its depth, which is far below.
const LAST_PHASE: u8 = u8::MAX;

/// When a unit can run. It depends only on units of earlier stages.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stage {
    pub level: u32,
    phase: u8,
}

/// A group or a partial sum. The order of the fields is that of the work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Unit {
    pub stage: Stage,
    pub size_log: u8,
    pub ways_log: u8,
    /// The most outside entries of any lane.
    pub width: u8,
    /// The number of lines.
    pub size: u8,
    /// Its [`Batch`], and its first line there.
    pub batch: u32,
    pub first_line: u32,
}

/// What a line gives.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Row(u32),
    /// By its number within the batch.
    PartialSum(u32),
}

pub(super) struct Line {
    pub target: Target,
    /// Its outside entries. One whose source is -1 refers to a partial sum of the batch.
    pub entries: Range<u32>,
}

/// The units of some consecutive groups, which one thread makes.
#[derive(Default)]
pub(super) struct Batch {
    pub units: Vec<Unit>,
    pub lines: Vec<Line>,
    pub entries: Vec<Entry>,
    /// The stage of each partial sum.
    pub partial_sums: Vec<Stage>,
    number: u32,
}

impl Batch {
    /// The units of all groups, in batches of about equal work.
    pub fn all(rows: &Rows, groups: &Groups) -> Result<Vec<Self>> {
        let (mut ranges, mut first, mut work) = (Vec::new(), 0, 0);
        for group in 0..groups.count() {
            work += groups
                .rows(group)
                .iter()
                .map(|&row| 1 + rows.row(row as usize).len())
                .sum::<usize>();
            if work >= SHARE_ENTRIES || group + 1 == groups.count() {
                ranges.push((first..group + 1, work));
                (first, work) = (group + 1, 0);
            }
        }
        let batch = |(number, (range, work))| Self::new(number, rows, groups, range, work);
        ranges.into_par_iter().enumerate().map(batch).collect()
    }

    fn new(
        number: usize,
        rows: &Rows,
        groups: &Groups,
        range: Range<usize>,
        work: usize,
    ) -> Result<Self> {
        let mut batch = Self { number: number as u32, ..Self::default() };
        memory::reserve(&mut batch.entries, work + work / WARP)?;
        let mut outsides: [Vec<Entry>; WARP] = Default::default();
        for group in range {
            let members = groups.rows(group);
            for (outside, &row) in outsides.iter_mut().zip(members) {
                let entries = rows.row(row as usize);
                let is_outside =
                    |entry: &&Entry| groups.members[entry.column as usize].group != group as u32;
                outside.clear();
                memory::reserve(outside, entries.len())?;
                outside.extend(entries.iter().filter(is_outside));
            }
            batch.add_group(groups, members, &mut outsides[..members.len()])?;
        }
        Ok(batch)
    }

    fn add_group(
        &mut self,
        groups: &Groups,
        rows: &[u32],
        outsides: &mut [Vec<Entry>],
    ) -> Result<()> {
        let longest = outsides.iter().map(Vec::len).max().unwrap_or(0);
        let ways_log = ways_log(longest, WARP / rows.len().next_power_of_two());
        for outside in outsides.iter_mut() {
            self.shorten(groups, outside, LANE_ENTRIES << ways_log)?;
        }
        let stage = Stage { level: groups.members[rows[0] as usize].level, phase: LAST_PHASE };
        let lines =
            rows.iter().zip(&*outsides).map(|(&row, outside)| (Target::Row(row), &outside[..]));
        self.add_unit(stage, ways_log, lines)
    }

    /// Replaces entries by partial sums, the farthest first, until `most` are left. The nearest
    /// entries are the last to be ready, and so get the shortest way.
    fn shorten(&mut self, groups: &Groups, entries: &mut Vec<Entry>, most: usize) -> Result<()> {
        while entries.len() > most {
            // The list is now `entries[..sums]` and `entries[next..]`.
            let (mut sums, mut next) = (0, 0);
            while let left = entries.len() - next
                && let taken @ 2.. =
                    (sums + left + 1).saturating_sub(most).min(left).min(WARP_ENTRIES)
            {
                entries[sums] = self.add_partial_sum(groups, &entries[next..][..taken])?;
                (sums, next) = (sums + 1, next + taken);
            }
            entries.drain(sums..next);
        }
        Ok(())
    }

    /// Returns the entry that stands for `entries`. Like any line, it gives minus their sum.
    fn add_partial_sum(&mut self, groups: &Groups, entries: &[Entry]) -> Result<Entry> {
        let after = |entry: &Entry| match entry.source {
            source::MINUS_ONE => {
                let Stage { level, phase } = self.partial_sums[entry.column as usize];
                Stage { level, phase: phase + 1 }
            }
            _ => Stage { level: groups.members[entry.column as usize].level + 1, phase: 0 },
        };
        let stage = entries.iter().map(after).max().unwrap_or_default();
        let number = self.partial_sums.len() as u32;
        memory::reserve(&mut self.partial_sums, 1)?;
        self.partial_sums.push(stage);
        let line = (Target::PartialSum(number), entries);
        self.add_unit(stage, ways_log(entries.len(), WARP), [line].into_iter())?;
        Ok(Entry { column: number, source: source::MINUS_ONE })
    }

    fn add_unit<'a>(
        &mut self,
        stage: Stage,
        ways_log: u8,
        lines: impl ExactSizeIterator<Item = (Target, &'a [Entry])>,
    ) -> Result<()> {
        let (size, first_line, mut longest) = (lines.len(), self.lines.len() as u32, 0);
        memory::reserve(&mut self.lines, size)?;
        for (target, entries) in lines {
            memory::reserve(&mut self.entries, entries.len())?;
            let first = self.entries.len() as u32;
            self.entries.extend_from_slice(entries);
            self.lines.push(Line { target, entries: first..self.entries.len() as u32 });
            longest = longest.max(entries.len());
        }
        memory::reserve(&mut self.units, 1)?;
        self.units.push(Unit {
            stage,
            size_log: size.next_power_of_two().ilog2() as u8,
            ways_log,
            width: longest.div_ceil(1 << ways_log) as u8,
            size: size as u8,
            batch: self.number,
            first_line,
        });
        Ok(())
    }
}
