//! Shortest augmenting paths, by Dijkstra's method.
//!
//! The length of an entry is its *slack*, `-log |r_i a_ij c_j|`. That of a matched entry is 0. An
//! auction leaves some a little below 0: they count as 0, and get no lower.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use axeb_core::{Result, memory};

use super::assignment::Assignment;
use super::magnitudes::Magnitudes;
use super::scales::Scales;
use crate::elimination::arrays::NONE;

const UNREACHED: i64 = i64::MAX;
/// The distance of a column that leads to no free one. No path improves on it.
const DEAD: i64 = i64::MIN;

/// The work space of the searches on one matrix. Each resets only what it touched.
pub struct Search<'a> {
    a: Magnitudes<'a>,
    distances: Vec<i64>,
    /// The row before each column on its shortest path.
    sources: Vec<u32>,
    /// The matched columns that have been reached.
    reached: Vec<u32>,
    /// Those whose distance is final, nearest first. Ties go here at once, and so breadth first.
    settled: Vec<u32>,
    waiting: BinaryHeap<Reverse<(i64, u32)>>,
    nearest_free: End,
    /// The columns of each failed search, and where each search's start.
    dead: Vec<u32>,
    dead_starts: Vec<u32>,
}

/// The last entry of an augmenting path.
#[derive(Clone, Copy)]
struct End {
    distance: i64,
    row: u32,
    column: u32,
}

const NO_END: End = End { distance: UNREACHED, row: NONE, column: NONE };

impl<'a> Search<'a> {
    pub fn new(a: Magnitudes<'a>) -> Result<Self> {
        let list = || {
            let mut list = Vec::new();
            memory::reserve(&mut list, a.len()).map(|()| list)
        };
        Ok(Self {
            a,
            distances: memory::collect(std::iter::repeat_n(UNREACHED, a.len()))?,
            sources: memory::zeros(a.len())?,
            reached: list()?,
            settled: list()?,
            waiting: BinaryHeap::new(),
            nearest_free: NO_END,
            dead: Vec::new(),
            dead_starts: Vec::new(),
        })
    }

    /// Matches the free row `root`, or proves that it cannot be. Returns false, with nothing
    /// changed, if that takes more than `most_rows` other rows.
    pub fn decide(&mut self, found: &mut Assignment, root: u32, most_rows: usize) -> Result<bool> {
        self.scan(found, root, 0)?;
        let mut scanned = 0;
        while let Some(column) = self.next_column(scanned) {
            if scanned == most_rows {
                self.reset();
                return Ok(false);
            }
            self.scan(found, found.rows[column], self.distances[column])?;
            scanned += 1;
        }
        if self.nearest_free.distance == UNREACHED {
            self.bury()?;
        } else {
            self.rescale(found, root);
            self.augment(found);
        }
        self.reset();
        Ok(true)
    }

    /// Follows the entries of a row that lies at `distance`.
    #[inline]
    fn scan(&mut self, found: &Assignment, row: u32, distance: i64) -> Result<()> {
        let len = self.a.row_len(row);
        let bytes = (self.waiting.len() + len) * size_of::<(i64, u32)>();
        self.waiting.try_reserve(len).map_err(|_| memory::refused(bytes))?;
        let (a, row_scale) = (self.a, found.scales.rows[row as usize]);
        a.for_each(row, |at, size| {
            let slack = -(row_scale + size + found.scales.columns[at]);
            let (column, through) = (at as u32, distance + slack.max(0));
            let bound = self.nearest_free.distance;
            if through > bound {
                return;
            }
            if found.rows[at] == NONE {
                if through < bound || column == row {
                    self.nearest_free = End { distance: through, row, column };
                }
            } else if through < bound && through < self.distances[at] {
                if self.distances[at] == UNREACHED {
                    self.reached.push(column);
                }
                (self.distances[at], self.sources[at]) = (through, row);
                if through == distance {
                    self.settled.push(column);
                } else {
                    self.waiting.push(Reverse((through, column)));
                }
            }
        });
        Ok(())
    }

    /// The nearest column after the first `scanned`, unless a free one is as near.
    #[inline]
    fn next_column(&mut self, scanned: usize) -> Option<usize> {
        while scanned == self.settled.len() {
            let &Reverse((distance, column)) = self.waiting.peek()?;
            if distance >= self.nearest_free.distance {
                return None;
            }
            self.waiting.pop();
            if distance == self.distances[column as usize] {
                self.settled.push(column);
            }
        }
        let column = self.settled[scanned] as usize;
        (self.distances[column] < self.nearest_free.distance).then_some(column)
    }

    /// Takes the slack out of the shortest path.
    fn rescale(&self, found: &mut Assignment, root: u32) {
        let length = self.nearest_free.distance;
        found.scales.rows[root as usize] += length;
        for &column in &self.settled {
            found.shift(column, length - self.distances[column as usize]);
        }
    }

    fn augment(&self, found: &mut Assignment) {
        let End { mut row, mut column, .. } = self.nearest_free;
        loop {
            let freed = found.columns[row as usize];
            found.join(row, column);
            if freed == NONE {
                return;
            }
            (row, column) = (self.sources[freed as usize], freed);
        }
    }

    /// No later path can leave the columns of a failed search, so none need enter them.
    fn bury(&mut self) -> Result<()> {
        memory::reserve(&mut self.dead_starts, 1)?;
        memory::reserve(&mut self.dead, self.reached.len())?;
        self.dead_starts.push(self.dead.len() as u32);
        for column in self.reached.drain(..) {
            self.distances[column as usize] = DEAD;
            self.dead.push(column);
        }
        Ok(())
    }

    fn reset(&mut self) {
        for column in self.reached.drain(..) {
            self.distances[column as usize] = UNREACHED;
        }
        self.settled.clear();
        self.waiting.clear();
        self.nearest_free = NO_END;
    }

    /// Scales down the dead columns, whose entries later searches ignored and may have raised past 1.
    /// The rows of a failed search reach only its own and earlier columns, so the last goes first.
    pub fn repair_dead(&self, found: &mut Assignment) -> Result<()> {
        if self.dead.is_empty() {
            return Ok(());
        }
        let mut excess: Vec<i64> = memory::zeros(self.a.len())?;
        let note_row = |excess: &mut [i64], scales: &Scales, row: u32| {
            self.a.for_each(row, |column, size| {
                let scaled = scales.rows[row as usize] + size + scales.columns[column];
                excess[column] = excess[column].max(scaled);
            });
        };
        for (&row, &distance) in found.rows.iter().zip(&self.distances) {
            if row != NONE && distance != DEAD {
                note_row(&mut excess, &found.scales, row);
            }
        }
        let mut earlier = &self.dead[..];
        for &start in self.dead_starts.iter().rev() {
            let columns;
            (earlier, columns) = earlier.split_at(start as usize);
            let shift = columns.iter().map(|&column| excess[column as usize]).fold(0, i64::max);
            for &column in columns {
                found.shift(column, shift);
                note_row(&mut excess, &found.scales, found.rows[column as usize]);
            }
        }
        Ok(())
    }
}
