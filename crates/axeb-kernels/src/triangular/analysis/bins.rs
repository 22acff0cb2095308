//! Sorts groups into bins, and writes them into slices.

use bytemuck::{Pod, Zeroable};

use super::{GROUP_ROWS, Group, SHORT_ROW, ShortRows};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::simt::{self, WARP};
use crate::sliced::PADDING;
use crate::triangular::{LANE_ENTRIES, Shape, Slice, source};
use crate::{Kernel, Ptr, Sums};

/// Widths within a step of this size share a bin.
const WIDTH_STEP: usize = 3;
const WIDTHS: usize = LANE_ENTRIES.div_ceil(WIDTH_STEP);
const WAYS: usize = (SHORT_ROW / LANE_ENTRIES).ilog2() as usize + 1;
const SIZES: usize = GROUP_ROWS.ilog2() as usize + 1;
/// The bins of each level.
pub const LEVEL_BINS: usize = SIZES * WAYS * WIDTHS;

#[inline(always)]
fn bin_of(group: Group, level: usize) -> usize {
    let kind = (level * SIZES + usize::from(group.size_log)) * WAYS + usize::from(group.ways_log);
    kind * WIDTHS + usize::from(group.width.saturating_sub(1)) / WIDTH_STEP
}

/// What a bin holds.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Bin {
    /// The number of groups.
    pub groups: u32,
    /// The largest of their widths.
    pub width: u32,
}

impl Bin {
    /// The shape that bin `number` would have as one slice.
    #[inline(always)]
    pub fn shape(self, number: usize) -> Shape {
        let (size_log, ways_log) = (number / WIDTHS / WAYS % SIZES, number / WIDTHS % WAYS);
        Shape {
            lanes: self.groups << (size_log + ways_log),
            width: self.width,
            steps: (1 << size_log) - 1,
            size_log: size_log as u32,
            ways_log: ways_log as u32,
        }
    }
}

/// Where a bin starts.
#[repr(C, align(16))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct BinPlace {
    /// Its first slice.
    pub slice: u32,
    /// Its first slot, line and inside entry.
    pub firsts: [u32; 3],
}

/// An item is a group.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CountBins {
    /// The groups.
    pub groups: Ptr<Group>,
    /// Their levels.
    pub levels: Ptr<u32>,
    /// The bins, which start out 0.
    pub bins: Ptr<Bin>,
    /// Receives each group's rank in its bin.
    pub ranks: Ptr<u32>,
}

impl Kernel for CountBins {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        let group = self.groups.get(index);
        let bin = self.bins.at(bin_of(group, self.levels.index(index))).0;
        let width = Ptr(&raw mut (*bin).width);
        // Atomics on one bin take turns, and few would change it.
        if simt::load_relaxed(width.cast::<f32>()).to_bits() < group.width.into() {
            simt::atomic_max(width, group.width.into());
        }
        self.ranks.set(index, simt::atomic_add(Ptr(&raw mut (*bin).groups), 1));
    }
}

declare!("triangular_bins": CountBins);

/// A group has [`GROUP_ROWS`] items, one for each line that it may have.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FillSlices {
    /// The rows.
    pub rows: ShortRows,
    /// Optional: the unknown that each of the caller's rows gives.
    pub permutation: Ptr<u32>,
    /// What has been counted.
    pub counted: CountBins,
    /// Where each bin starts.
    pub places: Ptr<BinPlace>,
    /// Receives the slices.
    pub slices: Ptr<Slice>,
    /// Receives each line's unknown.
    pub targets: Ptr<u32>,
    /// Receives each slot's unknown.
    pub columns: Ptr<u32>,
    /// Receives the source of each slot.
    pub slots: Ptr<u32>,
    /// The same for each inside entry.
    pub insides: Ptr<u32>,
    /// The same for each line's diagonal entry.
    pub diagonal: Ptr<u32>,
}

impl FillSlices {
    #[inline(always)]
    unsafe fn name(&self, row: usize) -> u32 {
        let row = self.rows.renumber(row);
        if self.permutation.is_given() { self.permutation.get(row) } else { row as u32 }
    }

    /// The slice of a group, its number, and the group's first line in it.
    #[inline(always)]
    unsafe fn slice_of(&self, index: usize, group: Group) -> (Slice, usize, usize) {
        let number = bin_of(group, self.counted.levels.index(index));
        let (whole, place) = (self.counted.bins.get(number).shape(number), self.places.get(number));
        let lane = self.counted.ranks.get(index) << (whole.size_log + whole.ways_log);
        let lanes_before = lane / WARP as u32 * WARP as u32;
        let before = Shape { lanes: lanes_before, ..whole }.extents();
        let first = |which: usize| place.firsts[which] + before[which] as u32;
        let shape = Shape { lanes: (whole.lanes - lanes_before).min(WARP as u32), ..whole };
        (
            Slice::new([first(0), first(1), first(2)], shape),
            place.slice as usize + lane as usize / WARP,
            (lane as usize % WARP) >> whole.ways_log,
        )
    }
}

impl Kernel for FillSlices {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, item: usize, _: &mut Sums) {
        let (index, member) = (item / GROUP_ROWS, item % GROUP_ROWS);
        let group = self.counted.groups.get(index);
        if member >> group.size_log > 0 {
            return;
        }
        let (slice, number, first_line) = self.slice_of(index, group);
        let (shape, line) = (slice.shape(), first_line + member);
        if line == 0 {
            self.slices.set(number, slice);
        }
        let ShortRows { starts, entries, diagonal, .. } = self.rows;
        let row = group.first_row as usize + member;
        let (target, on_diagonal, mut next, end) = match member < group.size.into() {
            true => (self.name(row), diagonal.get(row), starts.index(row), starts.index(row + 1)),
            false => (PADDING, source::ONE, 0, 0),
        };
        self.targets.set(slice.first_line as usize + line, target);
        self.diagonal.set(slice.first_line as usize + line, on_diagonal);

        let mut take_if = |is_wanted: &dyn Fn(u32) -> bool| {
            let entry = (next < end).then(|| entries.get(next));
            entry.filter(|entry| is_wanted(entry.column)).inspect(|_| next += 1)
        };
        for turn in 0..(shape.width as usize) << shape.ways_log {
            let slot = slice.first_slot as usize + shape.slot(line, turn);
            let entry = take_if(&|column| column < group.first_row);
            self.columns.set(slot, entry.map_or(PADDING, |entry| self.name(entry.column as usize)));
            self.slots.set(slot, entry.map_or(source::ZERO, |entry| entry.source));
        }
        for step in 0..shape.steps {
            let place = (slice.first_inside + step * shape.lines()) as usize + line;
            let entry = take_if(&|column| column == group.first_row + step);
            self.insides.set(place, entry.map_or(source::ZERO, |entry| entry.source));
        }
    }
}

declare!("triangular_fill": FillSlices);
