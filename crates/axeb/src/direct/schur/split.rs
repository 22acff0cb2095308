//! A matrix cut into the blocks of its interior (1) and of the chosen unknowns (2).

use std::ops::Range;

use axeb_core::{MAX_BLOCKS, memory, require};
use axeb_graph::ordering::{check_permutation, places_in};

use crate::{Cause, Scalar, SparseMatrix};

type Result<R> = std::result::Result<R, Cause>;

pub(super) struct Split<'a, T> {
    /// With both triangles, and shifted.
    pub whole: &'a SparseMatrix<T>,
    /// The caller's unknowns of the interior, ascending, and then the chosen ones; and the inverse.
    order: Vec<u32>,
    places: Vec<u32>,
    interior_len: usize,
}

impl<'a, T: Scalar> Split<'a, T> {
    pub fn new(whole: &'a SparseMatrix<T>, chosen: &[u32]) -> Result<Self> {
        let rows = whole.rows();
        let mut is_chosen: Vec<bool> = memory::zeros(rows)?;
        for &unknown in chosen {
            require!(
                (unknown as usize) < rows,
                "the unknown {unknown} is out of range: the matrix has {rows} rows, counted from 0"
            );
            let is_repeated = std::mem::replace(&mut is_chosen[unknown as usize], true);
            require!(!is_repeated, "the unknown {unknown} is chosen twice");
        }
        let mut order = Vec::new();
        memory::reserve(&mut order, rows)?;
        order.extend((0..rows as u32).filter(|&unknown| !is_chosen[unknown as usize]));
        order.extend(chosen);
        Ok(Self { whole, places: places_in(&order)?, order, interior_len: rows - chosen.len() })
    }

    pub fn interior(&self) -> &[u32] {
        &self.order[..self.interior_len]
    }

    pub fn chosen(&self) -> &[u32] {
        &self.order[self.interior_len..]
    }

    /// The stored entries of one of the caller's rows that land in some columns, as (column, value).
    fn row(&self, row: u32, columns: Range<usize>) -> impl Iterator<Item = (usize, T)> {
        let entries = self.whole.row(row as usize);
        let placed = entries.map(|(column, value)| (self.places[column] as usize, value));
        placed.filter(move |(column, _)| columns.contains(column))
    }

    /// Whether `A12` or `A21` stores an entry.
    pub fn is_coupled(&self) -> bool {
        let reaches = |rows: &[u32], columns: Range<usize>| {
            rows.iter().any(|&row| self.row(row, columns.clone()).next().is_some())
        };
        reaches(self.chosen(), 0..self.interior_len)
            || reaches(self.interior(), self.interior_len..self.order.len())
    }

    pub fn a11(&self) -> Result<SparseMatrix<T>> {
        self.leading(self.interior_len)
    }

    /// `[A11 A12; A21 0]`.
    pub fn bordered(&self) -> Result<SparseMatrix<T>> {
        self.leading(self.order.len())
    }

    /// So many rows and columns, without `A22` and without blocks.
    fn leading(&self, size: usize) -> Result<SparseMatrix<T>> {
        let stored = self.whole.values().len();
        require!(stored <= MAX_BLOCKS, "a Schur complement takes under 2^31 values, not {stored}");
        let mut starts: Vec<u32> = memory::zeros(size + 1)?;
        let (mut columns, mut values, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        memory::reserve(&mut columns, stored)?;
        memory::reserve(&mut values, stored)?;
        for (place, &row) in self.order[..size].iter().enumerate() {
            let end = if place < self.interior_len { size } else { self.interior_len };
            entries.clear();
            entries.extend(self.row(row, 0..end));
            entries.sort_unstable_by_key(|&(column, _)| column);
            columns.extend(entries.iter().map(|&(column, _)| column as u32));
            values.extend(entries.iter().map(|&(_, value)| value));
            starts[place + 1] = columns.len() as u32;
        }
        SparseMatrix::from_csr((size, size), starts, columns, values)
    }

    /// Adds `A22` to a matrix of its size, which is held column by column.
    pub fn add_a22(&self, matrix: &mut [T]) {
        let (first, size) = (self.interior_len, self.chosen().len());
        for (row, &unknown) in self.chosen().iter().enumerate() {
            for (column, value) in self.row(unknown, first..first + size) {
                let entry = &mut matrix[(column - first) * size + row];
                *entry = *entry + value;
            }
        }
    }

    /// The order in which a permutation of all unknowns takes those of `A11`.
    pub fn interior_order(&self, permutation: &[u32]) -> Result<Vec<u32>> {
        check_permutation(permutation, self.order.len())?;
        let mut order = memory::collect(permutation.iter().map(|&row| self.places[row as usize]))?;
        order.retain(|&place| (place as usize) < self.interior_len);
        Ok(order)
    }
}

/// The entries of a vector in some of its rows.
pub(super) fn gather<T: Scalar>(vector: &[T], rows: &[u32]) -> Result<Vec<T>> {
    memory::collect(rows.iter().map(|&row| vector[row as usize]))
}
