//! The undirected graph of a square pattern.

use axeb_core::{Pattern, Result, memory};

/// For each row, the other rows that it refers to or that refer to it, in ascending order.
pub(crate) struct Neighbors {
    starts: Vec<usize>,
    rows: Vec<u32>,
}

impl Neighbors {
    pub fn of(pattern: &Pattern) -> Result<Self> {
        let mut ends: Vec<u32> = memory::zeros(pattern.rows())?;
        pattern.columns().iter().for_each(|&column| ends[column as usize] += 1);
        let mut referrers: Vec<u32> = memory::zeros(crate::counts_to_starts(&mut ends))?;
        for row in 0..pattern.rows() {
            for &column in pattern.row(row) {
                referrers[ends[column as usize] as usize] = row as u32;
                ends[column as usize] += 1;
            }
        }

        let mut graph = Self { starts: memory::zeros(pattern.rows() + 1)?, rows: Vec::new() };
        let (mut both, mut start) = (Vec::new(), 0);
        for (row, &end) in ends.iter().enumerate() {
            both.clear();
            both.extend_from_slice(pattern.row(row));
            both.extend_from_slice(&referrers[start..end as usize]);
            // A stable sort merges the two sorted halves in one pass.
            both.sort();
            both.dedup();
            memory::reserve(&mut graph.rows, both.len())?;
            graph.rows.extend(both.iter().filter(|&&other| other as usize != row));
            (graph.starts[row + 1], start) = (graph.rows.len(), end as usize);
        }
        Ok(graph)
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn around(&self, row: u32) -> &[u32] {
        &self.rows[self.starts[row as usize]..self.starts[row as usize + 1]]
    }
}
