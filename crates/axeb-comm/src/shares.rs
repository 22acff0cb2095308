//! Which rank has which rows, and a rank's numbers for those of others.

use std::ops::Range;

use axeb_core::{MAX_ROWS, Pattern, Result, memory, require};

use crate::{Communicator, HaloPlan};

/// Each rank has a run of rows, which follows that of the rank before.
#[derive(Clone, Debug)]
pub struct Shares {
    starts: Vec<usize>,
    rank: usize,
}

impl Shares {
    /// All ranks call it, each with its own number of rows.
    pub fn new(ranks: &Communicator, rows: usize) -> Result<Self> {
        let mut starts = vec![0];
        for count in ranks.concatenate(vec![rows])? {
            starts.push(starts[starts.len() - 1] + count);
        }
        let total = starts[ranks.size()];
        require!(total <= MAX_ROWS, "{total} rows in all are past the limit of {MAX_ROWS}");
        Ok(Self { starts, rank: ranks.rank() })
    }

    /// The rows of all ranks.
    pub fn total(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Those of this one.
    pub fn own(&self) -> Range<usize> {
        self.starts[self.rank]..self.starts[self.rank + 1]
    }

    /// The rank that has a row.
    pub fn owner(&self, row: usize) -> usize {
        self.starts.partition_point(|&start| start <= row) - 1
    }

    /// For each rank, its own numbers for those of some ascending rows that it has.
    pub fn by_owner(&self, rows: &[u32]) -> Result<Vec<Vec<u32>>> {
        let place = |start: usize| rows.partition_point(|&row| (row as usize) < start);
        let of_rank = |ends: &[usize]| {
            let own = rows[place(ends[0])..place(ends[1])].iter();
            memory::collect(own.map(|&row| row - ends[0] as u32))
        };
        self.starts.windows(2).map(of_rank).collect()
    }

    /// The columns that other ranks have the rows of, ascending and each once.
    pub fn foreign(&self, columns: &[u32]) -> Result<Vec<u32>> {
        let (own, mut foreign) = (self.own(), Vec::new());
        for &column in columns.iter().filter(|&&column| !own.contains(&(column as usize))) {
            memory::push(&mut foreign, column)?;
        }
        foreign.sort_unstable();
        foreign.dedup();
        Ok(foreign)
    }
}

/// A rank's numbers for nodes: first its own, and then its *ghosts*, which other ranks have.
pub struct Numbering {
    /// The rows of each rank.
    pub shares: Shares,
    own: Range<u32>,
    /// Their global numbers, ascending.
    pub ghosts: Vec<u32>,
}

impl Numbering {
    /// For these ascending ghosts.
    pub fn new(shares: &Shares, ghosts: Vec<u32>) -> Self {
        let own = shares.own();
        Self { shares: shares.clone(), own: own.start as u32..own.end as u32, ghosts }
    }

    /// For the columns of a rank's rows.
    pub fn of_columns(shares: &Shares, rows: &Pattern) -> Result<Self> {
        Ok(Self::new(shares, shares.foreign(rows.columns())?))
    }

    /// The number of its own nodes.
    #[inline]
    pub fn own_len(&self) -> usize {
        self.own.len()
    }

    /// The number of all its nodes.
    #[inline]
    pub fn nodes(&self) -> usize {
        self.own.len() + self.ghosts.len()
    }

    /// Its number for a node, if that is its own or a ghost.
    #[inline]
    pub fn find(&self, global: u32) -> Option<u32> {
        let own = global.wrapping_sub(self.own.start);
        if (own as usize) < self.own.len() {
            return Some(own);
        }
        self.ghosts.binary_search(&global).ok().map(|ghost| (self.own.len() + ghost) as u32)
    }

    /// The same for a node that is one or the other.
    #[inline]
    pub fn local(&self, global: u32) -> u32 {
        self.find(global).expect("the ghosts cover the columns")
    }

    /// The inverse.
    #[inline]
    pub fn global(&self, local: u32) -> u32 {
        match (local as usize).checked_sub(self.own.len()) {
            None => self.own.start + local,
            Some(ghost) => self.ghosts[ghost],
        }
    }

    /// How its ghosts come from their owners. All ranks call it.
    pub fn halo_plan(&self, ranks: &Communicator) -> Result<HaloPlan> {
        HaloPlan::wanting(ranks, self.shares.by_owner(&self.ghosts)?)
    }
}
