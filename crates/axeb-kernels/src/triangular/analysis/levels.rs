//! Cuts chains into groups, and finds the level of each.

use bytemuck::{Pod, Zeroable};

use super::{GROUP_ROWS, ShortRows};
use crate::block::BlockSize;
use crate::ilu::Queue;
use crate::kernel::declare;
use crate::simt::WARP;
use crate::triangular::ways_log;
use crate::wavefront::Wavefront;
use crate::{Kernel, Ptr, Sums};

/// Consecutive rows of a chain.
#[repr(C, align(16))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Group {
    pub(super) first_row: u32,
    first_link: u32,
    links: u32,
    pub(super) size: u8,
    pub(super) size_log: u8,
    pub(super) ways_log: u8,
    /// The most outside entries of any lane.
    pub(super) width: u8,
}

/// An item is a row.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct EndGroups {
    /// The first row of each row's chain.
    pub heads: Ptr<u32>,
    /// Receives 1 for the last row of each group, and otherwise 0.
    pub ends: Ptr<u32>,
    /// The number of rows.
    pub rows: usize,
}

impl Kernel for EndGroups {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, row: usize, _: &mut Sums) {
        let next = row + 1;
        let ends = next == self.rows || (next - self.heads.index(next)).is_multiple_of(GROUP_ROWS);
        self.ends.set(row, ends.into());
    }
}

declare!("triangular_groups": EndGroups);

/// An item is a row. The first of each group does the work.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LinkGroups {
    /// The rows.
    pub rows: ShortRows,
    /// Each row's group, and then the number of groups.
    pub group_of: Ptr<u32>,
    /// Receives the groups.
    pub groups: Ptr<Group>,
    /// As long as the entries. Receives the other groups that each one depends on.
    pub links: Ptr<u32>,
}

impl Kernel for LinkGroups {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, first: usize, _: &mut Sums) {
        let (ShortRows { starts, entries, .. }, own) = (self.rows, self.group_of.get(first));
        if first > 0 && self.group_of.get(first - 1) == own {
            return;
        }
        let links = self.links.at(starts.index(first));
        let (mut size, mut count, mut longest) = (0, 0, 0);
        while self.group_of.get(first + size) == own {
            let mut outside = 0;
            for place in starts.index(first + size)..starts.index(first + size + 1) {
                let other = self.group_of.get(entries.get(place).column as usize);
                outside += usize::from(other != own);
                if other != own && (0..count).rev().all(|link| links.get(link) != other) {
                    links.set(count, other);
                    count += 1;
                }
            }
            (size, longest) = (size + 1, longest.max(outside));
        }
        let size_log = size.next_power_of_two().trailing_zeros();
        let ways_log = ways_log(longest, WARP >> size_log);
        let group = Group {
            first_row: first as u32,
            first_link: starts.get(first),
            links: count as u32,
            size: size as u8,
            size_log: size_log as u8,
            ways_log,
            width: ((longest + (1 << ways_log) - 1) >> ways_log) as u8,
        };
        self.groups.set(own as usize, group);
    }
}

declare!("triangular_links": LinkGroups);

/// Runs a wavefront through the groups.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindLevels {
    /// The groups.
    pub groups: Ptr<Group>,
    /// Their number.
    pub count: Ptr<u32>,
    /// What they depend on.
    pub links: Ptr<u32>,
    /// Pending at first. Receives the level of each group.
    pub levels: Ptr<u32>,
    /// Those of a [`Queue`].
    pub tickets: Ptr<u32>,
    /// Receives the numbers of levels and of groups.
    pub result: Ptr<Sums>,
}

impl Kernel for FindLevels {
    const SUMS: usize = 1;
    const MAXIMA: usize = 1;

    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, sums: &mut Sums) {
        let (count, mut deepest) = (self.count.index(0), 0);
        let queue = Queue { slices: Ptr::NULL, len: count.div_ceil(WARP), tickets: self.tickets };
        while let Some(turn) = queue.claim(queue.len) {
            let (depths, first_of_warp) = (self.levels.cast::<f32>(), turn * WARP);
            let wavefront = Wavefront { links: self.links, depths, first_of_warp, count };
            let Group { first_link, links, .. } = self.groups.get(wavefront.node());
            deepest = deepest.max(wavefront.search(first_link..first_link + links).to_bits());
        }
        sums.raise(0, f64::from(deepest + 1));
    }

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, Sums([total.0[0], self.count.get(0).into(), 0.0, 0.0]));
    }
}

declare!("triangular_levels": FindLevels);
