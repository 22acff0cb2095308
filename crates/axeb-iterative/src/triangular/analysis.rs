//! Schedules a triangle of short rows on the GPU: the launches of `axeb_kernels::triangular::analysis`.
//!
//! SAFETY, throughout: each kernel is given buffers that were sized here for it.

use axeb_core::{Result, memory};
use axeb_device::{Budget, Buffer, Device, DevicePattern, Launch};
use axeb_graph::triangular::{Outline, Reading, Schedule, Triangle, is_wide};
use axeb_kernels::entry::Declared;
use axeb_kernels::ilu::Queue;
use axeb_kernels::simt::{PENDING_BYTE, WARP};
use axeb_kernels::triangular::analysis::{
    Bin, BinPlace, CountBins, CountEntries, EndGroups, FillSlices, FindChains, FindLevels,
    GROUP_ROWS, GatherEntries, Group, LEVEL_BINS, LinkGroups, SHORT_ROW, ShortRows, StoredTriangle,
};
use axeb_kernels::triangular::{Entry, Slice};
use axeb_kernels::{Ptr, Sums};

use super::GivenPattern;
use crate::depths::wavefront_grid;

/// With this much for each stored value and each row, the analysis and the solver both fit.
const AMPLE_BYTES: usize = 256;

/// A [`Schedule`] that a GPU has made.
pub(super) struct DeviceSchedule {
    pub slices: Buffer<Slice>,
    pub outline: Outline,
    pub targets: Buffer<u32>,
    pub columns: Buffer<u32>,
    pub sources: Buffer<u32>,
    pub first_diagonal: usize,
}

/// The caller's pattern and permutation, on the GPU.
pub(super) struct Analysis {
    device: Device,
    pattern: DevicePattern,
    permutation: Buffer<u32>,
    result: Buffer<Sums>,
}

/// The memory of [`ShortRows`], and the places of the entries that must be 0.
struct Rows {
    starts: Buffer<u32>,
    entries: Buffer<Entry>,
    diagonal: Buffer<u32>,
    strays: Buffer<u32>,
    is_reversed: bool,
}

impl Rows {
    fn view(&self) -> ShortRows {
        ShortRows {
            starts: self.starts.ptr(),
            entries: self.entries.ptr(),
            diagonal: self.diagonal.ptr(),
            count: self.diagonal.len(),
            is_reversed: self.is_reversed,
        }
    }
}

struct Groups {
    groups: Buffer<Group>,
    levels: Buffer<u32>,
    count: usize,
    level_count: usize,
}

impl Analysis {
    /// `None` where the host had better do it: the triangle is small, its rows are long, or memory
    /// is tight. Solves give the same bits either way.
    pub fn begin(
        device: &Device,
        budget: Budget,
        given: &GivenPattern,
        permutation: Option<&[u32]>,
    ) -> Result<Option<Self>> {
        let (rows, stored) = given.size();
        let is_large = device.gpu_info().is_some_and(|gpu| rows >= gpu.multiprocessors * WARP);
        let may_be_short = stored <= rows * 2 * SHORT_ROW && rows <= u32::MAX as usize / WARP;
        if !is_large
            || !may_be_short
            || stored == 0
            || !device.has_room(AMPLE_BYTES * (stored + rows), budget)?
        {
            return Ok(None);
        }
        Ok(Some(Self {
            device: device.clone(),
            pattern: match given {
                GivenPattern::Host(pattern, block_size) => {
                    DevicePattern::upload(device, pattern, *block_size)?
                }
                GivenPattern::Device(pattern) => pattern.clone(),
            },
            permutation: device.upload(permutation.unwrap_or_default())?,
            result: device.unwritten(1)?,
        }))
    }

    /// `None` if a row is long or lacks its diagonal entry, or the levels are narrow.
    pub fn schedule(
        &self,
        reading: Reading,
        is_transposed: bool,
    ) -> Result<Option<DeviceSchedule>> {
        let Some(rows) = self.read(reading, is_transposed)? else { return Ok(None) };
        let groups = self.group(&rows)?;
        is_wide(self.rows(), groups.level_count).then(|| self.fill(&rows, &groups)).transpose()
    }

    fn rows(&self) -> usize {
        (self.pattern.row_starts().len() - 1) * self.pattern.block_size()
    }

    unsafe fn run(&self, kernel: impl Declared, items: usize) -> Result<()> {
        unsafe { Launch::new(kernel, items).run(&self.device) }
    }

    fn read(&self, reading: Reading, is_transposed: bool) -> Result<Option<Rows>> {
        let (device, count) = (&self.device, self.rows());
        let stored = StoredTriangle {
            row_starts: self.pattern.row_starts().ptr(),
            columns: self.pattern.columns().ptr(),
            block_size: self.pattern.block_size(),
            reading,
            is_transposed,
        };
        let mut rows = Rows {
            starts: device.zeros(count + 1)?,
            entries: device.unwritten(0)?,
            diagonal: device.unwritten(count)?,
            strays: device.unwritten(0)?,
            is_reversed: (reading.triangle == Triangle::Upper) != is_transposed,
        };
        let mut stray_counts = device.unwritten(count)?;
        let (stray_starts, result) = (stray_counts.ptr(), self.result.ptr());
        unsafe {
            self.run(CountEntries { stored, rows: rows.view(), stray_starts, result }, count)?
        };
        let [0, entries, strays, _] = self.result.first()?.0.map(|sum| sum as usize) else {
            return Ok(None);
        };
        rows.starts.scan(false)?;
        if strays > 0 {
            stray_counts.scan(false)?;
        }
        (rows.entries, rows.strays) = (device.unwritten(entries)?, device.unwritten(strays)?);
        let cursors = device.zeros(if is_transposed { count } else { 0 })?;
        let gather = GatherEntries {
            stored,
            rows: rows.view(),
            cursors: cursors.ptr(),
            stray_starts,
            strays: rows.strays.ptr(),
        };
        unsafe { self.run(gather, count)? };
        Ok(Some(rows))
    }

    /// Each row's group, and then the number of groups.
    fn number_groups(&self, rows: ShortRows) -> Result<Buffer<u32>> {
        let (mut heads, mut ends) =
            (self.device.zeros(rows.count)?, self.device.zeros(rows.count + 1)?);
        unsafe { self.run(FindChains { rows, heads: heads.ptr() }, rows.count)? };
        heads.scan(true)?;
        let kernel = EndGroups { heads: heads.ptr(), ends: ends.ptr(), rows: rows.count };
        unsafe { self.run(kernel, rows.count)? };
        ends.scan(false)?;
        Ok(ends)
    }

    fn group(&self, rows: &Rows) -> Result<Groups> {
        let (device, most) = (&self.device, self.rows());
        let group_of = self.number_groups(rows.view())?;
        let (groups, links) = (device.unwritten(most)?, device.unwritten(rows.entries.len())?);
        let link = LinkGroups {
            rows: rows.view(),
            group_of: group_of.ptr(),
            groups: groups.ptr(),
            links: links.ptr(),
        };
        unsafe { self.run(link, most)? };

        let (mut levels, tickets) = (device.unwritten(most)?, device.zeros(Queue::TICKET_WORDS)?);
        levels.fill_bytes(0..most, PENDING_BYTE)?;
        let search = FindLevels {
            groups: groups.ptr(),
            count: group_of.ptr().at(most),
            links: links.ptr(),
            levels: levels.ptr(),
            tickets: tickets.ptr(),
            result: self.result.ptr(),
        };
        unsafe { Launch::new(search, 0).run_grid(device, |gpu| wavefront_grid(gpu, most))? };
        let [level_count, count, ..] = self.result.first()?.0.map(|sum| sum as usize);
        Ok(Groups { groups, levels, count, level_count })
    }

    fn fill(&self, rows: &Rows, groups: &Groups) -> Result<DeviceSchedule> {
        let device = &self.device;
        let (bins, ranks) =
            (device.zeros(groups.level_count * LEVEL_BINS)?, device.unwritten(groups.count)?);
        let counted = CountBins {
            groups: groups.groups.ptr(),
            levels: groups.levels.ptr(),
            bins: bins.ptr(),
            ranks: ranks.ptr(),
        };
        unsafe { self.run(counted, groups.count)? };
        let (mut places, outline) = place_bins(&bins.to_vec()?)?;
        let end = places.pop().expect("the places have an end");
        let ([slots, lines, insides], places) =
            (end.firsts.map(|len| len as usize), device.upload(&places)?);

        let first_diagonal = slots + insides;
        let mut schedule = DeviceSchedule {
            slices: device.unwritten(end.slice as usize)?,
            outline,
            targets: device.unwritten(lines)?,
            columns: device.unwritten(slots)?,
            sources: device.unwritten(first_diagonal + lines + rows.strays.len())?,
            first_diagonal,
        };
        schedule.sources.copy_range(first_diagonal + lines, &rows.strays, 0..rows.strays.len())?;
        let sources: Ptr<u32> = schedule.sources.ptr();
        let fill = FillSlices {
            rows: rows.view(),
            permutation: self.permutation.ptr(),
            counted,
            places: places.ptr(),
            slices: schedule.slices.ptr(),
            targets: schedule.targets.ptr(),
            columns: schedule.columns.ptr(),
            slots: sources,
            insides: sources.at(slots),
            diagonal: sources.at(first_diagonal),
        };
        unsafe { self.run(fill, groups.count * GROUP_ROWS)? };
        Ok(schedule)
    }
}

/// Where each bin starts, and where the last one ends.
fn place_bins(bins: &[Bin]) -> Result<(Vec<BinPlace>, Outline)> {
    let (mut places, mut outline) = (memory::zeros(bins.len() + 1)?, Outline::default());
    let (mut slices, mut ends, mut first_of_level) = (0, [0; 3], 0);
    for (number, bin) in bins.iter().enumerate() {
        if number % LEVEL_BINS == 0 {
            first_of_level = slices;
        }
        if bin.groups > 0 {
            let shape = bin.shape(number);
            slices += (shape.lanes as usize).div_ceil(WARP);
            ends.iter_mut().zip(shape.extents()).for_each(|(end, len)| *end += len);
            outline.widest_level = outline.widest_level.max(slices - first_of_level);
            outline.most_steps = outline.most_steps.max(shape.steps);
        }
        places[number + 1] = BinPlace { slice: slices as u32, firsts: ends.map(|end| end as u32) };
    }
    Schedule::check_size(slices, ends)?;
    Ok((places, outline))
}
