//! The entries of a sparse matrix as a file lists them, and the matrix that they make.

use std::ops::Range;

use axeb_core::{
    MAX_BLOCKS, Scalar, SparseMatrix, Triplet, check_coordinate_counts, memory, require,
};
use rayon::prelude::*;

use crate::error::{Fault, Result};
use crate::limits::{borne_out_by, check_declared_shape, extend_towards};
use crate::parallel::tabulate;
use crate::text::Batch;

const CHECKED_PER_TASK: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

impl Symmetry {
    /// `A[j, i]`, given `A[i, j]` of a matrix that is not general.
    pub fn mirror<T: Scalar>(self, value: T) -> T {
        match self {
            Self::General | Self::Symmetric => value,
            Self::Skew => -value,
            Self::Hermitian => value.conj(),
        }
    }

    pub fn check_shape(self, (rows, columns): (usize, usize)) -> Result<()> {
        require!(
            self == Self::General || rows == columns,
            "a matrix with a symmetry must be square, not {rows} x {columns}"
        );
        Ok(())
    }
}

/// Three arrays of one length, counted from 0. Entries that come row by row, as SciPy, Dune and axeb
/// write them, keep the last two.
pub struct Coordinates<T> {
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<T>,
}

impl<T: Scalar> Batch for Coordinates<T> {
    fn with_room_for(len: usize) -> Result<Self> {
        let (rows, columns) = (Vec::with_room_for(len)?, Vec::with_room_for(len)?);
        Ok(Self { rows, columns, values: Vec::with_room_for(len)? })
    }
}

fn ascends(indices: &[u32]) -> bool {
    (0..indices.len().div_ceil(CHECKED_PER_TASK)).into_par_iter().all(|task| {
        let first = task * CHECKED_PER_TASK;
        indices[first..indices.len().min(first + CHECKED_PER_TASK + 1)].is_sorted()
    })
}

/// Where each of `count` lines starts and the last ends, given the line of each entry in ascending order.
fn starts_of(lines: &[u32], count: usize) -> axeb_core::Result<Vec<u32>> {
    let mut starts: Vec<u32> = memory::zeros(count + 1)?;
    starts[1..].par_chunks_mut(CHECKED_PER_TASK).enumerate().for_each(|(task, ends)| {
        let first = task * CHECKED_PER_TASK;
        let start_of = |line: usize| lines.partition_point(|&other| (other as usize) < line);
        let own = start_of(first)..start_of(first + ends.len());
        let mut last = own.start as u32;
        own.for_each(|entry| ends[lines[entry] as usize - first] = entry as u32 + 1);
        // An empty line ends where the one before it does.
        for end in ends {
            last = last.max(*end);
            *end = last;
        }
    });
    Ok(starts)
}

impl<T: Scalar> Coordinates<T> {
    pub fn new() -> Self {
        Self { rows: Vec::new(), columns: Vec::new(), values: Vec::new() }
    }

    /// From compressed columns, counted from 0.
    pub fn from_columns(starts: &[u32], rows: Vec<u32>, values: Vec<T>) -> Result<Self> {
        let mut columns: Vec<u32> = memory::zeros(rows.len())?;
        for (column, entries) in stretches(starts, rows.len())?.enumerate() {
            columns[entries].fill(column as u32);
        }
        Ok(Self { rows, columns, values })
    }

    #[inline(always)]
    pub fn push(&mut self, row: u32, column: u32, value: T) -> Result<()> {
        memory::push(&mut self.rows, row)?;
        memory::push(&mut self.columns, column)?;
        Ok(memory::push(&mut self.values, value)?)
    }

    /// Appends some of `declared` entries.
    pub fn extend(&mut self, more: &Self, declared: usize) -> Result<()> {
        extend_towards(&mut self.rows, &more.rows, declared)?;
        extend_towards(&mut self.columns, &more.columns, declared)?;
        Ok(extend_towards(&mut self.values, &more.values, declared)?)
    }

    /// Duplicates are summed. Messages count from `first_index`.
    pub fn into_matrix(
        self,
        shape: (usize, usize),
        block_size: usize,
        symmetry: Symmetry,
        first_index: usize,
    ) -> Result<SparseMatrix<T>> {
        let len = self.values.len();
        check_coordinate_counts(self.rows.len(), self.columns.len(), len)?;
        check_declared_shape(shape, len)?;
        symmetry.check_shape(shape)?;
        let matrix = if symmetry == Symmetry::General && self.are_blocks_by_row(shape, block_size) {
            self.into_blocks(shape, block_size)
        } else {
            if symmetry != Symmetry::General {
                self.check_none_is_mirrored()?;
            }
            self.check_block_padding(block_size)?;
            self.into_scalars(shape, symmetry).and_then(|scalars| match block_size {
                1 => Ok(scalars),
                _ => scalars.with_block_size(block_size),
            })
        };
        Ok(matrix.map_err(|error| error.counting_from(first_index))?)
    }

    fn places(&self) -> impl Iterator<Item = (u32, u32)> {
        self.rows.iter().copied().zip(self.columns.iter().copied())
    }

    fn into_scalars(
        mut self,
        shape: (usize, usize),
        symmetry: Symmetry,
    ) -> axeb_core::Result<SparseMatrix<T>> {
        let len = self.values.len();
        let is_inside = self.columns.last().is_some_and(|&last| (last as usize) < shape.1);
        let is_plain = symmetry == Symmetry::General && shape.0 == shape.1 && len <= MAX_BLOCKS;
        if is_plain && is_inside && ascends(&self.columns) {
            // With a symmetric pattern, the columns become the rows where they are.
            let starts = starts_of(&self.columns, shape.1)?;
            if self.exchange_mirror_images(&starts)? {
                return SparseMatrix::from_csr(shape, starts, self.rows, self.values);
            }
            self.exchange_mirror_images(&starts)?;
        }
        if symmetry == Symmetry::General {
            return SparseMatrix::from_coordinates(shape, &self.rows, self.columns, self.values);
        }
        let (rows, columns, values) = (&self.rows[..len], &self.columns[..len], &self.values[..]);
        let entry = move |index: usize| Triplet::new(rows[index], columns[index], values[index]);
        SparseMatrix::from_mirrored_entries(shape.0, len, entry, |value| symmetry.mirror(value))
    }

    /// For entries in columns with these starts. It returns false at the first that has no mirror image,
    /// and a second call undoes the first.
    fn exchange_mirror_images(&mut self, starts: &[u32]) -> axeb_core::Result<bool> {
        // The first entry of each column that has not been exchanged.
        let mut next = memory::collect(starts[..starts.len() - 1].iter().copied())?;
        for column in 0..next.len() {
            for entry in next[column] as usize..starts[column + 1] as usize {
                let row = self.rows[entry] as usize;
                if row == column {
                    continue;
                }
                let Some(image) = next.get_mut(row).filter(|image| {
                    row > column
                        && **image < starts[row + 1]
                        && self.rows[**image as usize] == column as u32
                }) else {
                    return Ok(false);
                };
                self.values.swap(entry, *image as usize);
                *image += 1;
            }
        }
        Ok(true)
    }

    /// Whether they are whole row-major blocks, one row of blocks after another.
    fn are_blocks_by_row(&self, shape: (usize, usize), size: usize) -> bool {
        let (len, block_len) = (self.rows.len(), size.saturating_mul(size));
        if !len.is_multiple_of(block_len) || len / block_len > MAX_BLOCKS {
            return false;
        }
        if self.rows.last().is_some_and(|&last| last as usize >= shape.0) {
            return false;
        }
        let is_whole = |first: usize| {
            let (top, left) = (self.rows[first] as usize, self.columns[first] as usize);
            let places =
                (top..top + size).flat_map(|row| (left..left + size).map(move |j| (row, j)));
            let found = (first..).map(|k| (self.rows[k] as usize, self.columns[k] as usize));
            top.is_multiple_of(size)
                && left.is_multiple_of(size)
                && places.eq(found.take(block_len))
        };
        let blocks = (0..len / block_len).into_par_iter().with_min_len(CHECKED_PER_TASK);
        match size {
            1 => ascends(&self.rows),
            _ => blocks.map(|block| block * block_len).all(|first| {
                is_whole(first) && (first == 0 || self.rows[first - block_len] <= self.rows[first])
            }),
        }
    }

    /// The matrix of entries that pass `are_blocks_by_row`.
    fn into_blocks(self, shape: (usize, usize), size: usize) -> axeb_core::Result<SparseMatrix<T>> {
        let Self { mut rows, mut columns, values } = self;
        if size > 1 {
            let block_len = size.saturating_mul(size);
            let of_blocks = |indices: &[u32]| {
                tabulate(indices.len() / block_len, |block| {
                    indices[block * block_len] / size as u32
                })
            };
            (rows, columns) = (of_blocks(&rows)?, of_blocks(&columns)?);
        }
        SparseMatrix::from_bsr(shape, size, starts_of(&rows, shape.0 / size)?, columns, values)
    }

    /// Either triangle may hold an entry, but if both did, mirroring would double it.
    fn check_none_is_mirrored(&self) -> Result<()> {
        let chunks = || {
            let [rows, columns] =
                [&self.rows, &self.columns].map(|all| all.par_chunks(CHECKED_PER_TASK));
            rows.zip(columns)
        };
        let any_above = |rows: &[u32], columns: &[u32]| {
            rows.iter().zip(columns).fold(false, |any, (row, column)| any | (row < column))
        };
        if !chunks().any(|(rows, columns)| any_above(rows, columns))
            || !chunks().any(|(rows, columns)| any_above(columns, rows))
        {
            return Ok(());
        }
        let lower = distinct(self.places().filter(|(row, column)| row > column))?;
        let is_mirrored = |&(row, column): &(u32, u32)| lower.binary_search(&(column, row)).is_ok();
        let Some((row, column)) = self.places().find(is_mirrored) else { return Ok(()) };
        let (i, j) = (row + 1, column + 1);
        Err(Fault::invalid(format!(
            "entries ({i}, {j}) and ({j}, {i}) are both stored, but the header's symmetry implies one \
             from the other: store one triangle, or declare the matrix general"
        )))
    }

    /// A block is stored whole, so a large block size could turn a few entries into gigabytes.
    fn check_block_padding(&self, block_size: usize) -> Result<()> {
        let values_in =
            |blocks: usize| blocks.saturating_mul(block_size).saturating_mul(block_size);
        let (len, limit) = (self.rows.len(), borne_out_by(self.rows.len()));
        if values_in(len) <= limit {
            return Ok(());
        }
        // The block size divides a size that is not 0, so it fits.
        let size = block_size as u32;
        let values = values_in(distinct(self.places().map(|(i, j)| (i / size, j / size)))?.len());
        require!(
            values <= limit,
            "the ISTL_STRUCT block size {size} would pad an entry count of {len} to {values} stored \
             values, past the limit of {limit}"
        );
        Ok(())
    }
}

/// The entries of each column, from where each starts and where the last one ends.
pub fn stretches(starts: &[u32], len: usize) -> Result<impl Iterator<Item = Range<usize>>> {
    require!(
        starts.first() == Some(&0)
            && starts.is_sorted()
            && starts[starts.len() - 1] as usize == len,
        "the starts of the rows or columns must rise from the first entry to the end of all {len}"
    );
    Ok(starts.windows(2).map(|ends| ends[0] as usize..ends[1] as usize))
}

/// Sorted, with each place once.
fn distinct(places: impl Iterator<Item = (u32, u32)>) -> Result<Vec<(u32, u32)>> {
    let mut distinct = Vec::new();
    for place in places {
        if distinct.last() != Some(&place) {
            memory::push(&mut distinct, place)?;
        }
    }
    distinct.par_sort_unstable();
    distinct.dedup();
    Ok(distinct)
}
