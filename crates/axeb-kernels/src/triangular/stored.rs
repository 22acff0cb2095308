//! Finds a triangle's entries in the caller's rows.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::source;
use crate::ptr::quotient;

/// A side of the diagonal.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Triangle {
    /// On and below it.
    Lower,
    /// On and above it.
    Upper,
}

/// Which stored entries make a triangular matrix.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// The side that counts.
    pub triangle: Triangle,
    /// Whether the diagonal is taken as ones, whatever is stored there.
    pub unit_diagonal: bool,
    /// Whether the other side may hold anything. Otherwise it may hold only zeros.
    pub ignore_other_side: bool,
}

/// An entry off the diagonal.
#[repr(C, align(8))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Entry {
    /// The row that it refers to.
    pub column: u32,
    /// Its place among the caller's values, or a [`source`].
    pub source: u32,
}

/// A scalar row of the caller's, whose stored entries are counted from its left end.
#[derive(Clone, Copy)]
pub struct StoredRow<'a> {
    /// The columns of its blocks.
    pub blocks: &'a [u32],
    /// The number of its first block.
    pub first_block: usize,
    /// The size of a block.
    pub block_size: usize,
    /// Its number.
    pub row: usize,
}

/// The parts of a [`StoredRow`].
pub struct Parts {
    /// The entries in the triangle, off the diagonal.
    pub inside: Range<usize>,
    /// The source of the diagonal entry: [`source::ZERO`] if it is needed and missing.
    pub diagonal: u32,
    /// The entries that must be 0.
    pub strays: Range<usize>,
}

impl StoredRow<'_> {
    /// One of its entries.
    #[inline(always)]
    pub fn entry(&self, index: usize) -> Entry {
        let column_of = |block| self.blocks.get(block).map_or(0, |&column: &u32| column as usize);
        let (column, source) = match self.block_size {
            1 => (column_of(index), self.first_block + index),
            size => {
                let block = quotient(index, size);
                let (down, across) =
                    (self.row - quotient(self.row, size) * size, index - block * size);
                let first = ((self.first_block + block) * size + down) * size;
                (column_of(block) * size + across, first + across)
            }
        };
        Entry { column: column as u32, source: source as u32 }
    }

    /// Splits it at the diagonal.
    #[inline(always)]
    pub fn parts(&self, reading: Reading) -> Parts {
        let size = self.block_size;
        let before = self.blocks.partition_point(|&block| (block as usize + 1) * size <= self.row);
        let (on, stored) = match self.blocks.get(before).map(|&block| block as usize * size) {
            Some(first) if first <= self.row => {
                let index = before * size + (self.row - first);
                (index..index + 1, self.entry(index).source)
            }
            _ => (before * size..before * size, source::ZERO),
        };
        let (left, right) = (0..on.start, on.end..self.blocks.len() * size);
        let (inside, outside) =
            if reading.triangle == Triangle::Lower { (left, right) } else { (right, left) };
        Parts {
            inside,
            diagonal: if reading.unit_diagonal { source::ONE } else { stored },
            strays: if reading.ignore_other_side { 0..0 } else { outside },
        }
    }
}
