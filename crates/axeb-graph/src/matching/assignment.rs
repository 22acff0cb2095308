//! The matching of rows to columns with the largest product of moduli (Duff and Koster).
//!
//! Its dual variables are scales under which matched entries are 1, and no others are larger.

use axeb_core::random::Random;
use axeb_core::{Cancel, Result, memory};

use super::Deficiency;
use super::auction::auction;
use super::magnitudes::{EMPTY, Magnitudes};
use super::scales::{Scales, column_scales};
use super::search::Search;
use crate::elimination::arrays::{NONE, select};

/// A hub has this many times the entries of a mean row.
const HUB_RATIO: usize = 16;
/// The rows that a search may scan in the first pass.
const SHORT_SEARCH: usize = 64;

/// The rows that a greedy start leaves.
struct Free {
    ordinary: Vec<u32>,
    /// These are matched last, or every search might pass through them.
    hubs: Vec<u32>,
}

/// A matching with as many entries as any.
pub struct Assignment {
    /// The row of each column, or [`NONE`].
    pub rows: Vec<u32>,
    /// The column of each row, or [`NONE`].
    pub columns: Vec<u32>,
    pub scales: Scales,
}

impl Assignment {
    /// The best matching, from the scales that equilibrate `a`.
    pub fn best(a: Magnitudes, plain: Scales, cancel: &Cancel) -> Result<Self> {
        let (found, free) = Self::greedy(a, plain)?;
        found.completed(a, free, cancel)
    }

    /// One that is sooner found, in which scaled entries may exceed 1 by an auction's margin.
    pub fn nearly_best(a: Magnitudes, plain: &Scales, cancel: &Cancel) -> Result<Self> {
        let (mut found, Free { ordinary, hubs }) = Self::greedy(a, plain.try_clone()?)?;
        if auction(a, &mut found, ordinary, cancel)? {
            found.completed(a, Free { ordinary: Vec::new(), hubs }, cancel)
        } else {
            Self::best(a, plain.try_clone()?, cancel)
        }
    }

    /// Matches entries that are scaled to 1 already, the diagonal first.
    fn greedy(a: Magnitudes, scales: Scales) -> Result<(Self, Free)> {
        let unmatched = || memory::collect(std::iter::repeat_n(NONE, a.len()));
        let mut found = Self { rows: unmatched()?, columns: unmatched()?, scales };
        let longest = HUB_RATIO * a.mean_row_len();
        let is_hub = |row: u32| a.row_len(row) > longest;
        let hubs = select(a.len(), |row| is_hub(row as u32))?;
        if !hubs.is_empty() {
            found.scale_hubs_last(a, &hubs, is_hub)?;
        }
        let mut ordinary = select(a.len(), |row| !is_hub(row as u32))?;
        ordinary.retain(|&row| !found.take_diagonal(a, row));
        ordinary.retain(|&row| !found.take_any(a, row));
        Ok((found, Free { ordinary, hubs }))
    }

    /// Matches every free row that can be, by shortest paths.
    fn completed(mut self, a: Magnitudes, free: Free, cancel: &Cancel) -> Result<Self> {
        let Free { ordinary, hubs } = free;
        if ordinary.is_empty() && hubs.is_empty() {
            return Ok(self);
        }
        let mut search = Search::new(a)?;
        let mut postponed = Vec::new();
        for row in ordinary {
            cancel.check()?;
            if !search.decide(&mut self, row, SHORT_SEARCH)? {
                memory::reserve(&mut postponed, 1)?;
                postponed.push(row);
            }
        }
        // Along a chain, each search could cover all those before it. At random it is n log n.
        shuffle(&mut postponed);
        for row in postponed.into_iter().chain(hubs) {
            cancel.check()?;
            search.decide(&mut self, row, usize::MAX)?;
        }
        search.repair_dead(&mut self)?;
        self.scale_unmatched(a)?;
        Ok(self)
    }

    pub fn deficiency(&self) -> Option<Deficiency> {
        let unmatched = self.columns.iter().position(|&column| column == NONE)?;
        let empty = self.scales.rows.iter().position(|&scale| scale == EMPTY);
        let rank = self.columns.iter().filter(|&&column| column != NONE).count();
        Some(Deficiency { rank, row: empty.unwrap_or(unmatched) })
    }

    #[inline]
    pub fn join(&mut self, row: u32, column: u32) {
        self.rows[column as usize] = row;
        self.columns[row as usize] = column;
    }

    /// Scales a matched column down and its row up, which leaves their entry as it is.
    #[inline]
    pub fn shift(&mut self, column: u32, by: i64) {
        self.scales.columns[column as usize] -= by;
        self.scales.rows[self.rows[column as usize] as usize] += by;
    }

    /// Gives each column its largest entry outside the hubs, where it can be matched early.
    fn scale_hubs_last(
        &mut self,
        a: Magnitudes,
        hubs: &[u32],
        is_hub: impl Fn(u32) -> bool + Sync,
    ) -> Result<()> {
        let Scales { rows, columns } = &mut self.scales;
        let without_hubs = column_scales(a, rows, |row| !is_hub(row))?;
        for (scale, without_hubs) in columns.iter_mut().zip(without_hubs) {
            *scale = without_hubs.max(*scale);
        }
        for &hub in hubs {
            rows[hub as usize] = a.row_scale(hub, |column| columns[column]);
        }
        Ok(())
    }

    /// Whether an entry is 1 when scaled, and its column is free.
    #[inline]
    fn is_available(&self, row: u32, column: usize, size: i64) -> bool {
        let scaled = self.scales.rows[row as usize].saturating_add(size);
        scaled.saturating_add(self.scales.columns[column]) == 0 && self.rows[column] == NONE
    }

    fn take_diagonal(&mut self, a: Magnitudes, row: u32) -> bool {
        let is_taken =
            a.diagonal(row).is_some_and(|size| self.is_available(row, row as usize, size));
        if is_taken {
            self.join(row, row);
        }
        is_taken
    }

    fn take_any(&mut self, a: Magnitudes, row: u32) -> bool {
        let mut is_taken = false;
        a.for_each(row, |column, size| {
            if !is_taken && self.is_available(row, column, size) {
                self.join(row, column as u32);
                is_taken = true;
            }
        });
        is_taken
    }

    /// Brings the largest entry of each unmatched row and column to 1. The two never meet.
    fn scale_unmatched(&mut self, a: Magnitudes) -> Result<()> {
        if !self.columns.contains(&NONE) {
            return Ok(());
        }
        let Scales { rows, columns } = &mut self.scales;
        for row in (0..a.len()).filter(|&row| self.columns[row] == NONE) {
            rows[row] = a.row_scale(row as u32, |column| columns[column]);
        }
        let equilibrating = column_scales(a, rows, |_| true)?;
        for column in (0..a.len()).filter(|&column| self.rows[column] == NONE) {
            columns[column] = equilibrating[column];
        }
        Ok(())
    }
}

fn shuffle(rows: &mut [u32]) {
    let mut random = Random::new(0);
    for last in 1..rows.len() {
        rows.swap(last, random.below(last + 1));
    }
}
