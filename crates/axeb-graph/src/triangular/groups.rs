//! Finds supernodes and chains: rows that one warp can solve without waiting in between.
//!
//! Where rows are short and levels wide, the groups are those that a GPU's own analysis finds:
//! consecutive rows of a chain. Otherwise a row joins the group of its nearest dependency if all
//! else that it needs is ready when that group starts, which never adds a level and needs no postorder.

use axeb_core::{Result, memory};
use axeb_kernels::simt::WARP;

use axeb_kernels::triangular::analysis::{GROUP_ROWS, SHORT_ROW, continues_chain};

use super::Rows;

/// Takes the place of [`GROUP_ROWS`] where levels are narrow, so that only their number counts.
const CHAIN_SIZE: u8 = 16;

/// Whether the levels have rows enough to fill a warp.
pub fn is_wide(rows: usize, levels: usize) -> bool {
    levels * WARP <= rows
}

/// A row's part in a group.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct Member {
    pub group: u32,
    /// The group's level.
    pub level: u32,
}

pub(super) struct Groups {
    pub members: Vec<Member>,
    /// How many rows joined each row's group before it.
    pub ranks: Vec<u8>,
    /// The rows of each group, in order, and where each group starts among them.
    rows: Vec<u32>,
    starts: Vec<u32>,
}

impl Groups {
    pub fn of(rows: &Rows) -> Result<Self> {
        if (0..rows.count()).all(|row| rows.row(row).len() <= SHORT_ROW) {
            let (groups, levels) = Self::of_chains(rows)?;
            if is_wide(rows.count(), levels) {
                return Ok(groups);
            }
        }
        let (groups, levels) = Self::gather(rows, GROUP_ROWS as u8)?;
        if is_wide(rows.count(), levels) {
            Ok(groups)
        } else {
            Ok(Self::gather(rows, CHAIN_SIZE)?.0)
        }
    }

    /// Also gives the number of levels.
    fn of_chains(rows: &Rows) -> Result<(Self, usize)> {
        let count = rows.count();
        let (mut members, mut ranks) = (memory::zeros::<Member>(count)?, memory::zeros(count)?);
        let (mut starts, mut first, mut levels) = (vec![0], 0, 0);
        memory::reserve(&mut starts, count)?;
        let len = |row: usize| if row < count { rows.row(row).len() } else { 0 };
        let continues = |row: usize| {
            rows.row(row).last().is_some_and(|entry| entry.column as usize + 1 == row)
                && continues_chain([row - 1, row, row + 1].map(len))
        };
        while first < count {
            let limit = count.min(first + GROUP_ROWS);
            let end = (first + 1..limit).find(|&row| !continues(row)).unwrap_or(limit);
            let columns =
                (first..end).flat_map(|row| rows.row(row)).map(|entry| entry.column as usize);
            let after =
                columns.filter(|&column| column < first).map(|column| members[column].level + 1);
            let member = Member { group: starts.len() as u32 - 1, level: after.max().unwrap_or(0) };
            for row in first..end {
                (members[row], ranks[row]) = (member, (row - first) as u8);
            }
            starts.push(end as u32);
            (first, levels) = (end, levels.max(member.level as usize + 1));
        }
        Ok((Self { members, ranks, rows: memory::collect(0..count as u32)?, starts }, levels))
    }

    /// Beyond `sparse_size`, a row joins only if it depends on most of the group. Also gives the
    /// number of levels.
    fn gather(rows: &Rows, sparse_size: u8) -> Result<(Self, usize)> {
        let count = rows.count();
        let (mut members, mut ranks) = (memory::zeros::<Member>(count)?, memory::zeros(count)?);
        let mut sizes: Vec<u32> = memory::zeros(count + 1)?;
        let (mut groups, mut levels) = (0, 0);
        for row in 0..count {
            let mut own = Member { group: groups, level: 0 };
            if let Some(nearest) = rows.row(row).last() {
                let host = members[nearest.column as usize];
                let (mut inside, mut ready) = (0, 0);
                for other in rows.row(row).iter().map(|entry| members[entry.column as usize]) {
                    let is_inside = other.group == host.group;
                    inside += u32::from(is_inside);
                    ready = ready.max(if is_inside { 0 } else { other.level + 1 });
                }
                let size = sizes[host.group as usize];
                let has_room =
                    size < sparse_size.into() || (2 * inside > size && size < WARP as u32);
                own.level = ready.max(host.level + 1);
                if has_room && ready <= host.level {
                    own = host;
                }
            }
            (members[row], ranks[row]) = (own, sizes[own.group as usize] as u8);
            sizes[own.group as usize] += 1;
            groups += u32::from(own.group == groups);
            levels = levels.max(own.level as usize + 1);
        }
        sizes.truncate(groups as usize + 1);
        let mut starts = sizes;
        let mut rows: Vec<u32> = memory::zeros(crate::counts_to_starts(&mut starts))?;
        for (row, (member, &rank)) in members.iter().zip(&ranks).enumerate() {
            rows[starts[member.group as usize] as usize + usize::from(rank)] = row as u32;
        }
        Ok((Self { members, ranks, rows, starts }, levels))
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn rows(&self, group: usize) -> &[u32] {
        &self.rows[self.starts[group] as usize..self.starts[group + 1] as usize]
    }
}
